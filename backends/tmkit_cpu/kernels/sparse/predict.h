/* The sparse bank's `predict_span` and `outputs_span`.
 *
 * Only the features that some clause includes get planes, so the size of the vocabulary costs
 * nothing. A few rows do not repay even those, and are matched on one index.
 */
#ifndef TMKIT_CPU_SPARSE_PREDICT_H
#define TMKIT_CPU_SPARSE_PREDICT_H

#include "sites/sparse_index.h"
#include "sites/sparse_rows.h"
#include "sparse/bank.h"
#include "sparse/match.h"
#include "threads/pieces.h"
#include "threads/threads.h"
#include "voting/tiles.h"
#include "voting/voters.h"

static bool predict_few_sparse(const sparse_bank *bank, const prediction_job *job) {
    const tmkit_vote_table *table = job->table;
    const sparse_rows data = {job->geometry->feature_starts, job->geometry->features};
    const int64_t n_rows = job->stop - job->start, per_output = table->clauses_per_output;
    scratch memory = {0};
    index_pool pool = take_index_pool(&memory, bank->n_features,
                                      data.starts[job->stop] - data.starts[job->start], 1);
    if (memory.failed) return false;
    const row_index index = index_rows(&pool, data, NULL, job->start, n_rows);
    const uint32_t real_rows = (uint32_t)((UINT64_C(1) << n_rows) - 1);
    if (!table->weights) memset(job->outputs, 0, n_rows * per_output * sizeof *job->outputs);
    else memset(job->votes, 0, n_rows * table->n_outputs * sizeof *job->votes);
    for (int64_t clause = 0; clause < bank->n_clauses; clause++) {
        if (!job->learning && !bank->sizes[clause]) continue;
        FOR_EACH_BIT(row, real_rows & match_sparse(bank, clause, &index, &(literal_dropout){0})) {
            if (!table->weights) {
                job->outputs[row * per_output + clause] = 1;
                continue;
            }
            int64_t *votes = job->votes + row * table->n_outputs;
            if (!table->shared) votes[clause / per_output] += table->weights[clause];
            for (int64_t output = 0; table->shared && output < table->n_outputs; output++)
                votes[output] += table->weights[output * per_output + clause];
        }
    }
    release(&memory);
    return true;
}

typedef struct {
    const sparse_bank *bank;
    feature_numbers *numbers;
} numbered_bank;

static int32_t list_numbered_literals(const void *context, int64_t clause, uint32_t *planes) {
    const numbered_bank *it = context;
    const sparse_bank *bank = it->bank;
    int32_t count = 0;
    const int64_t own = first_slot(bank, clause, 0);
    FOR_EACH_RUN(first, end, bank, clause)
        for (int64_t slot = first; slot < end; slot += 64)
            FOR_EACH_BIT(bit, states_from(bank->states + own + slot, SPARSE_BOUNDARY))
                planes[count++] =
                    2 * number_feature(it->numbers, bank->features[own + slot + bit]) +
                    (slot + (int64_t)bit >= bank->list_slots);
    return count;
}

typedef struct {
    const feature_numbers *numbers;
    const prediction_job *job;
    const program *program;
} sparse_prediction;

static void predict_sparse_on_thread(const void *context, pieces *tiles) {
    const sparse_prediction *it = context;
    const sparse_rows data = {it->job->geometry->feature_starts, it->job->geometry->features};
    scratch memory = {0};
    plane *planes = TAKE(&memory, plane, count_sparse_planes(it->numbers));
    plane *matches = take_matches(&memory, it->job->table);
    for (int64_t first, end; !memory.failed && claim_piece(tiles, &first, &end);) {
        plane_sparse_rows(it->numbers, data, first, end - first, planes);
        vote_on_tile(it->job, it->program, planes, matches, first);
    }
    release(&memory);
}

static bool predict_sparse_tiles(const sparse_bank *bank, const prediction_job *job) {
    int64_t n_literals = 0;
    for (int64_t clause = 0; clause < bank->n_clauses; clause++) n_literals += bank->sizes[clause];
    const int64_t most_features = MIN(n_literals, bank->n_features);
    scratch shared = {0};
    index_pool pool = take_index_pool(&shared, bank->n_features, most_features, 1);
    if (shared.failed) return false;
    feature_numbers numbers = {empty_index(&pool, most_features), 0};
    const clause_source source = {
        list_numbered_literals, &(numbered_bank){bank, &numbers},  bank->sizes,
        SPARSE_TRUE_PLANE,      (uint32_t)(2 * most_features + 1), job->learning};
    const program p = compile_program(&shared, &source, job->table);
    bool failed = shared.failed;
    if (!failed) {
        const int64_t n_tiles = CEIL_DIV(job->stop - job->start, PLANE_SITES);
        const double cycles = n_tiles * (2.0 * n_literals + 20.0 * (bank->n_clauses + PLANE_SITES));
        int threads = tmkit_cpu_threads_for(bank->threads, n_tiles, cycles, CYCLES_WORTH_A_THREAD);
        failed = !share_pieces(threads, (pieces){job->start, job->stop, PLANE_SITES,
                                                 predict_sparse_on_thread,
                                                 &(sparse_prediction){&numbers, job, &p}});
    }
    release(&shared);
    return !failed;
}

static tmkit_status predict_sparse(const sparse_bank *bank, const prediction_job *job) {
    if (CHECKS_CACHES) check_sparse_sizes(bank, 0, bank->n_clauses);
    if (job->start == job->stop) return TMKIT_OK;
    const bool done = job->stop - job->start <= INDEX_ROWS ? predict_few_sparse(bank, job)
                                                           : predict_sparse_tiles(bank, job);
    return done ? TMKIT_OK : TMKIT_NO_MEMORY;
}

static tmkit_status predict_sparse_span(tmkit_bank *bank, const tmkit_geometry *geometry,
                                        int64_t start, int64_t stop, const tmkit_vote_table *table,
                                        int32_t learning, int64_t *votes) {
    return predict_sparse((sparse_bank *)bank,
                          &(prediction_job){geometry, table, start, stop, learning, votes, NULL});
}

static tmkit_status sparse_outputs_span(tmkit_bank *bank, const tmkit_geometry *geometry,
                                        int64_t start, int64_t stop, int32_t learning,
                                        int32_t *outputs) {
    const tmkit_vote_table table = table_of_clauses(((sparse_bank *)bank)->n_clauses);
    return predict_sparse((sparse_bank *)bank, &(prediction_job){geometry, &table, start, stop,
                                                                 learning, NULL, outputs});
}

#endif
