/* Predicting large images, large tables and graphs, which fill the planes with their own sites. */
#ifndef TMKIT_CPU_STANDARD_PREDICT_ONE_BY_ONE_H
#define TMKIT_CPU_STANDARD_PREDICT_ONE_BY_ONE_H

#include "sites/many_sites.h"
#include "standard/bank.h"
#include "standard/match/many_sites.h"
#include "threads/pieces.h"
#include "threads/threads.h"
#include "voting/tiles.h"

static void predict_example(const prediction_job *job, site_matcher *m, uint32_t *fired,
                            int64_t example) {
    const tmkit_bank *bank = m->bank;
    const tmkit_vote_table *table = job->table;
    close_examples(&m->tiles);
    open_example(m, example);
    fire_clauses(m, 0, 0, bank->n_clauses, fired);
    for (int64_t clause = 0; !job->learning && clause < bank->n_clauses; clause++)
        fired[clause] &= bank->sizes[clause] != 0;
    if (!table->weights) {
        memcpy(outputs_of_example(job, example), fired, bank->n_clauses * sizeof *fired);
        return;
    }
    for (int64_t output = 0; output < table->n_outputs; output++) {
        const int32_t *weights = table->weights + output * table->clauses_per_output;
        const uint32_t *own = fired + (table->shared ? 0 : output * table->clauses_per_output);
        int64_t sum = 0;
        for (int64_t column = 0; column < table->clauses_per_output; column++)
            sum += weights[column] & -(int32_t)own[column];
        job->votes[(example - job->start) * table->n_outputs + output] = sum;
    }
}

typedef struct {
    const tmkit_bank *bank;
    const prediction_job *job;
} site_prediction;

static void predict_examples_on_thread(const void *context, pieces *examples) {
    const site_prediction *it = context;
    const tmkit_bank *bank = it->bank;
    const prediction_job *job = it->job;
    scratch memory = {0};
    const site_tiles tiles = take_site_tiles(&memory, job->geometry, bank->n_features, NULL,
                                             job->start, job->stop - job->start, 1);
    site_matcher m = take_site_matcher(&memory, bank, tiles, bank->real_literals, bank->n_clauses);
    uint32_t *fired = TAKE(&memory, uint32_t, bank->n_clauses);
    if (!memory.failed) {
        for (int64_t clause = 0; clause < bank->n_clauses; clause++)
            compile_clause(&m, clause, clause);
        for (int64_t example, end; claim_piece(examples, &example, &end);)
            for (; example < end; example++) predict_example(job, &m, fired, example);
    }
    release(&memory);
}

static bool predict_one_by_one(const tmkit_bank *bank, const prediction_job *job) {
    const int64_t count = job->stop - job->start;
    double cycles = count * (1000 + matching_cycles(job->geometry) * bank->n_clauses);
    int threads = tmkit_cpu_threads_for(bank->threads, count, cycles, CYCLES_WORTH_A_THREAD);
    return share_pieces(threads,
                        (pieces){job->start, job->stop, piece_length(count, threads),
                                 predict_examples_on_thread, &(site_prediction){bank, job}});
}

#endif
