/* Predicting images and graphs with the fuzzy bank, one at a time. */
#ifndef TMKIT_CPU_FUZZY_PREDICT_SITES_H
#define TMKIT_CPU_FUZZY_PREDICT_SITES_H

#include "fuzzy/bank.h"
#include "fuzzy/misses.h"
#include "fuzzy/sites.h"
#include "sites/many_sites.h"
#include "threads/pieces.h"
#include "threads/threads.h"

typedef struct {
    const fuzzy_bank *bank;
    const tmkit_vote_table *table;
    const tmkit_geometry *geometry;
    int64_t start, stop;
    int64_t *votes;
} scored_prediction;

/* With all clauses listed. */
static site_scorer take_span_scorer(scratch *memory, const scored_prediction *it) {
    const fuzzy_bank *bank = it->bank;
    uint64_t *counted = TAKE(memory, uint64_t, 2 * bank->feature_words);
    const site_tiles tiles = take_site_tiles(memory, it->geometry, bank->n_features, NULL,
                                             it->start, it->stop - it->start, 1);
    site_scorer s = take_site_scorer(memory, bank, tiles, counted);
    if (memory->failed) return s;
    mark_fuzzy_slots(bank, &(literal_dropout){0}, counted);
    for (int64_t clause = 0; clause < bank->n_clauses; clause++) list_layers(&s, clause);
    return s;
}

INLINE const int32_t *score_example(site_scorer *s, int64_t example) {
    close_examples(&s->tiles);
    open_scored(s, example);
    return score_clauses(s, 0, s->bank->n_clauses);
}

static void predict_scored(const scored_prediction *it, site_scorer *s, int64_t example) {
    const tmkit_vote_table *table = it->table;
    const int64_t n_columns = table->clauses_per_output;
    const int32_t *scores = score_example(s, example);
    for (int64_t output = 0, first = 0; output < table->n_outputs; output++, first += n_columns)
        it->votes[(example - it->start) * table->n_outputs + output] = weighted_scores(
            table->weights + first, scores + (table->shared ? 0 : first), n_columns);
}

static void predict_scored_on_thread(const void *context, pieces *examples) {
    const scored_prediction *it = context;
    scratch memory = {0};
    site_scorer s = take_span_scorer(&memory, it);
    for (int64_t example, end; !memory.failed && claim_piece(examples, &example, &end);)
        for (; example < end; example++) predict_scored(it, &s, example);
    release(&memory);
}

static tmkit_status predict_fuzzy_on_sites(const scored_prediction *it) {
    const int64_t count = it->stop - it->start;
    const double cycles = count * (1000 + scoring_cycles(it->geometry) * it->bank->n_clauses);
    const int threads =
        tmkit_cpu_threads_for(it->bank->threads, count, cycles, CYCLES_WORTH_A_THREAD);
    const pieces all = {it->start, it->stop, piece_length(count, threads), predict_scored_on_thread,
                        it};
    return share_pieces(threads, all) ? TMKIT_OK : TMKIT_NO_MEMORY;
}

#endif
