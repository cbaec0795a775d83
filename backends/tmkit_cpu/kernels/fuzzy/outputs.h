/* The fuzzy bank's `outputs_span`: the scores that its prediction would weigh. */
#ifndef TMKIT_CPU_FUZZY_OUTPUTS_H
#define TMKIT_CPU_FUZZY_OUTPUTS_H

#include "fuzzy/bank.h"
#include "fuzzy/misses.h"
#include "fuzzy/predict_images.h"
#include "fuzzy/predict_sites.h"
#include "fuzzy/sites.h"
#include "fuzzy/sums.h"
#include "threads/pieces.h"
#include "threads/threads.h"

typedef struct {
    scored_prediction examples; /* with no table or votes */
    int32_t *outputs;
} score_request;

INLINE int32_t *scores_of_example(const score_request *it, int64_t example) {
    return it->outputs + (example - it->examples.start) * it->examples.bank->n_clauses;
}

static void write_sites_scores(const void *context, pieces *examples) {
    const scored_prediction *it = context;
    const fuzzy_bank *bank = it->bank;
    scratch memory = {0};
    site_scorer s = take_span_scorer(&memory, it);
    for (int64_t example, end; !memory.failed && claim_piece(examples, &example, &end);)
        for (; example < end; example++)
            memcpy(scores_of_example(context, example), score_example(&s, example),
                   4 * bank->n_clauses);
    release(&memory);
}

enum { SCORED_AT_ONCE = 16 }; /* clauses, which fill a cache line of each example's outputs */

/* `scores` has PLANE_SITES for each of `count` clauses. */
static void write_scores(const int32_t *scores, int64_t count, int64_t n_rows, int64_t pitch,
                         int32_t *outputs) {
    for (int64_t row = 0; row < n_rows; row++, outputs += pitch)
        for (int64_t i = 0; i < count; i++) outputs[i] = scores[i * PLANE_SITES + row];
}

/* With planes across rows, pixels or small images. */
static void write_tiles_scores(const void *context, pieces *tiles) {
    const scored_prediction *it = context;
    const fuzzy_bank *bank = it->bank;
    const bool images = has_many_sites(it->geometry);
    scratch memory = {0};
    image_scorer s =
        images ? take_image_scorer(&memory, bank, it->geometry->window) : (image_scorer){0};
    const miss_planes m = images ? (miss_planes){0} : take_miss_planes(&memory, bank, it->geometry);
    uint64_t *counted = TAKE(&memory, uint64_t, 2 * bank->feature_words);
    int32_t *scores = take_bytes(&memory, SCORED_AT_ONCE, 4 * PLANE_SITES);
    if (counted) mark_fuzzy_slots(bank, &(literal_dropout){0}, counted);
    for (int64_t first, end; !memory.failed && claim_piece(tiles, &first, &end);) {
        int64_t rows[PLANE_SITES];
        for (int64_t row = first; row < end; row++) rows[row - first] = row;
        if (images) plane_images(it->geometry, rows, end - first, s.planes);
        else load_miss_planes(&m, NULL, first, end - first);
        for (int64_t clause = 0; clause < bank->n_clauses; clause++) {
            plane fires, counter[MOST_COUNTER_BITS];
            if (images) {
                read_image_clause(&s, clause);
                score_images(&s, &fires, counter);
            } else {
                count_misses(&m, m.list, list_misses(bank, clause, counted, m.list), counter);
                fires = counter[m.counter_bits - 1];
            }
            const int64_t place = clause % SCORED_AT_ONCE;
            spell_scores(bank, &fires, counter, end - first, scores + place * PLANE_SITES);
            if (place + 1 == SCORED_AT_ONCE || clause + 1 == bank->n_clauses)
                write_scores(scores, place + 1, end - first, bank->n_clauses,
                             scores_of_example(context, first) + clause - place);
        }
    }
    release(&memory);
}

static tmkit_status fuzzy_outputs_span(tmkit_bank *opaque, const tmkit_geometry *geometry,
                                       int64_t start, int64_t stop, UNUSED int32_t learning,
                                       int32_t *outputs) {
    enum { FEW_ROWS = 16 }; /* which do not repay their planes, and so are left to `evaluate` */
    const fuzzy_bank *bank = (fuzzy_bank *)opaque;
    const int64_t count = stop - start;
    if (!has_planes(geometry) || (geometry->kind == TMKIT_GEOMETRY_FLAT && count <= FEW_ROWS))
        return TMKIT_DECLINED;
    const score_request it = {{bank, .geometry = geometry, start, stop}, outputs};
    const bool many = has_many_sites(geometry), tiled = !many || scores_across_images(&it.examples);
    const double cycles = count * (many ? scoring_cycles(geometry) : 2.0) * bank->n_clauses;
    const int threads = tmkit_cpu_threads_for(
        bank->threads, tiled ? CEIL_DIV(count, PLANE_SITES) : count, cycles, CYCLES_WORTH_A_THREAD);
    const pieces all = {start, stop, tiled ? PLANE_SITES : piece_length(count, threads),
                        tiled ? write_tiles_scores : write_sites_scores, &it};
    return share_pieces(threads, all) ? TMKIT_OK : TMKIT_NO_MEMORY;
}

#endif
