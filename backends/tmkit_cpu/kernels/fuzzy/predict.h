/* The fuzzy bank's `predict_span`. An empty clause outputs LF, whether learning or not. */
#ifndef TMKIT_CPU_FUZZY_PREDICT_H
#define TMKIT_CPU_FUZZY_PREDICT_H

#include "fuzzy/bank.h"
#include "fuzzy/misses.h"
#include "fuzzy/predict_images.h"
#include "fuzzy/predict_packed.h"
#include "fuzzy/predict_sites.h"
#include "fuzzy/primitives.h"
#include "fuzzy/sites.h"
#include "fuzzy/sums.h"
#include "threads/pieces.h"
#include "threads/threads.h"

/* A few rows do not repay their planes. */
static tmkit_status predict_few_fuzzy(const fuzzy_bank *bank, const uint64_t *bits, int64_t n_rows,
                                      const tmkit_vote_table *table, int64_t *votes) {
    scratch memory = {0};
    uint64_t *movable = TAKE(&memory, uint64_t, 2 * bank->feature_words);
    uint64_t *included = TAKE(&memory, uint64_t, 2 * bank->feature_words);
    if (!memory.failed) {
        mark_fuzzy_slots(bank, &(literal_dropout){0}, movable);
        memset(votes, 0, n_rows * table->n_outputs * sizeof *votes);
        for (int64_t clause = 0; clause < bank->n_clauses; clause++) {
            include_fuzzy_bits(bank, clause, movable, included);
            const output_range voted = outputs_of_clause(table, clause);
            for (int64_t row = 0; row < n_rows; row++)
                add_score(table, voted,
                          fuzzy_output(bank, included, bits + row * bank->feature_words),
                          votes + row * table->n_outputs);
        }
    }
    release(&memory);
    return memory.failed ? TMKIT_NO_MEMORY : TMKIT_OK;
}

/* Every clause's list of misses, end to end. */
typedef struct {
    int64_t *starts;
    uint32_t *planes;
} miss_lists;

static miss_lists list_all_misses(scratch *memory, const fuzzy_bank *bank) {
    miss_lists lists = {.starts = TAKE(memory, int64_t, bank->n_clauses + 1)};
    uint64_t *movable = TAKE(memory, uint64_t, 2 * bank->feature_words);
    int64_t room = (bank->n_clauses + 1) * MISS_GROUP;
    for (int64_t at = 0; at < 2 * bank->half * bank->n_clauses; at += 64)
        room += __builtin_popcountll(states_from(bank->states + at, bank->include_limit));
    lists.planes = TAKE(memory, uint32_t, room);
    if (memory->failed) return lists;
    mark_fuzzy_slots(bank, &(literal_dropout){0}, movable);
    lists.starts[0] = 0;
    for (int64_t clause = 0, end = 0; clause < bank->n_clauses; clause++)
        lists.starts[clause + 1] = end += list_misses(bank, clause, movable, lists.planes + end);
    return lists;
}

static void predict_fuzzy_tile(const miss_planes *m, const miss_lists *lists,
                               const tmkit_vote_table *table, int64_t n_rows, int64_t *votes) {
    for (int64_t output = 0, clause = 0; output < table->n_outputs; output++) {
        vote_counter sum;
        clear_votes(&sum, m->bank, table->clauses_per_output);
        for (int64_t column = 0; column < table->clauses_per_output; column++, clause++) {
            plane counter[MOST_COUNTER_BITS];
            const int64_t *start = lists->starts + clause;
            count_misses(m, lists->planes + start[0], start[1] - start[0], counter);
            add_clause_votes(&sum, counter, m->counter_bits, table->weights[clause]);
        }
        ints numbers[PLANE_SITES / INT_LANES];
        spell_votes(&sum, n_rows, (int32_t *)numbers);
        for (int64_t row = 0; row < n_rows; row++)
            votes[row * table->n_outputs + output] = ((int32_t *)numbers)[row];
    }
}

static void predict_weighted_tile(const miss_planes *m, const miss_lists *lists,
                                  const tmkit_vote_table *table, int64_t n_rows, int64_t *sums,
                                  int64_t *votes) {
    for (int64_t clause = 0; clause < m->bank->n_clauses; clause++) {
        plane counter[MOST_COUNTER_BITS];
        const int64_t *start = lists->starts + clause;
        count_misses(m, lists->planes + start[0], start[1] - start[0], counter);
        add_to_sums(m->bank, table, clause, &counter[m->counter_bits - 1], counter, n_rows, sums);
    }
    move_sums(sums, table->n_outputs, n_rows, votes);
}

typedef struct {
    const fuzzy_bank *bank;
    const miss_lists *lists;
    const tmkit_vote_table *table;
    const tmkit_geometry *geometry;
    int64_t start;
    int64_t *votes;
} fuzzy_prediction;

static void predict_fuzzy_on_thread(const void *context, pieces *tiles) {
    const fuzzy_prediction *it = context;
    scratch memory = {0};
    const miss_planes m = take_miss_planes(&memory, it->bank, it->geometry);
    const bool weighted = !votes_fit_counter(it->bank, it->table);
    int64_t *sums = weighted ? take_sums(&memory, it->table) : NULL;
    for (int64_t first, end; !memory.failed && claim_piece(tiles, &first, &end);) {
        load_miss_planes(&m, NULL, it->start + first, end - first);
        int64_t *votes = it->votes + first * it->table->n_outputs;
        if (weighted) predict_weighted_tile(&m, it->lists, it->table, end - first, sums, votes);
        else predict_fuzzy_tile(&m, it->lists, it->table, end - first, votes);
    }
    release(&memory);
}

static tmkit_status predict_fuzzy_span(tmkit_bank *opaque, const tmkit_geometry *geometry,
                                       int64_t start, int64_t stop, const tmkit_vote_table *table,
                                       UNUSED int32_t learning, int64_t *votes) {
    enum { FEW_ROWS = 16 };
    const fuzzy_bank *bank = (fuzzy_bank *)opaque;
    if (!has_planes(geometry)) return TMKIT_DECLINED;
    if (has_many_sites(geometry)) {
        const scored_prediction it = {bank, table, geometry, start, stop, votes};
        return scores_across_images(&it) ? predict_fuzzy_images(&it) : predict_fuzzy_on_sites(&it);
    }
    const int64_t n_rows = stop - start, n_tiles = CEIL_DIV(n_rows, PLANE_SITES);
    if (geometry->kind == TMKIT_GEOMETRY_FLAT && n_rows <= FEW_ROWS)
        return predict_few_fuzzy(bank, geometry->bits + start * bank->feature_words, n_rows, table,
                                 votes);
    if (predicts_packed(bank, geometry))
        return predict_packed(bank, geometry->bits + start * bank->feature_words, n_rows, table,
                              votes);

    scratch shared = {0};
    const miss_lists lists = list_all_misses(&shared, bank);
    bool failed = shared.failed;
    if (!failed) {
        double cycles = 2.0 * n_tiles * (lists.starts[bank->n_clauses] + 50 * bank->n_clauses);
        int threads = tmkit_cpu_threads_for(bank->threads, n_tiles, cycles, CYCLES_WORTH_A_THREAD);
        const fuzzy_prediction it = {bank, &lists, table, geometry, start, votes};
        failed =
            !share_pieces(threads, (pieces){0, n_rows, PLANE_SITES, predict_fuzzy_on_thread, &it});
    }
    release(&shared);
    return failed ? TMKIT_NO_MEMORY : TMKIT_OK;
}

#endif
