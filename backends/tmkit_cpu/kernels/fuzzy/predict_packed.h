/* Prediction by a few clauses on wide rows, which are matched as they are packed.
 *
 * Making planes costs the same for any number of clauses. Here each clause makes a pass over a row
 * instead, and a few such passes take no longer than the row takes to come from memory.
 */
#ifndef TMKIT_CPU_FUZZY_PREDICT_PACKED_H
#define TMKIT_CPU_FUZZY_PREDICT_PACKED_H

#include "base/adders.h"
#include "base/checks.h"
#include "base/shuffles.h"
#include "fuzzy/bank.h"
#include "fuzzy/primitives.h"
#include "fuzzy/sums.h"
#include "threads/pieces.h"
#include "threads/threads.h"

/* What a clause asks of a vector of features. */
typedef struct {
    plane tested, wanted;
} feature_test;

typedef struct {
    const fuzzy_bank *bank;
    const tmkit_vote_table *table;
    const uint64_t *bits;
    int64_t *votes;
    int64_t n_vectors;   /* of a row. The last ends with the row, and may overlap the one before */
    feature_test *tests; /* [clause][vector] */
    int64_t *best;       /* by clause: LF, less the features that it includes both ways */
    output_range *voted; /* by clause */
} packed_prediction;

/* For one clause and one row. */
INLINE double packed_cycles(const fuzzy_bank *bank) {
    return 25 + 3.4 * bank->feature_words / PLANE_WORDS;
}

static bool predicts_packed(const fuzzy_bank *bank, const tmkit_geometry *geometry) {
    const double planing_cycles = 5.0 * bank->feature_words;
    return geometry->kind == TMKIT_GEOMETRY_FLAT && bank->feature_words >= PLANE_WORDS &&
           bank->n_clauses * packed_cycles(bank) < planing_cycles;
}

/* `included` is as `include_fuzzy_bits` leaves it. */
static void write_tests(const packed_prediction *it, int64_t clause, const uint64_t *included) {
    const int64_t n_words = it->bank->feature_words;
    feature_test *tests = it->tests + clause * it->n_vectors;
    memset(tests, 0, it->n_vectors * sizeof *tests);
    it->best[clause] = it->bank->full_output;
    for (int64_t word = 0; word < n_words; word++) {
        const int64_t vector = word / PLANE_WORDS;
        const int64_t lane = word - MIN(vector * PLANE_WORDS, n_words - PLANE_WORDS);
        const uint64_t plain = included[word], negated = included[n_words + word];
        tests[vector].tested[lane] = plain ^ negated;
        tests[vector].wanted[lane] = plain;
        it->best[clause] -= __builtin_popcountll(plain & negated);
    }
}

INLINE plane failing(const feature_test *test, const uint64_t *features) {
    plane given;
    memcpy(&given, features, sizeof given);
    return (given ^ test->wanted) & test->tested;
}

enum { AT_ONCE = LEVEL == LEVEL_AVX512 ? 4 : 2 }; /* rows, which share the loads of the tests */

/* Carry-save adders leave only one vector in eight to have its bits counted. */
INLINE void count_failures(const feature_test *tests, const uint64_t *const *rows, int64_t n_words,
                           int64_t *counts) {
    const int64_t last = n_words - PLANE_WORDS;
    plane low[AT_ONCE][3] = {0}, eights[AT_ONCE] = {0};
    int64_t word = 0;
    for (; word + 7 * PLANE_WORDS < last; word += 8 * PLANE_WORDS, tests += 8) {
        plane twos[AT_ONCE][2], fours[AT_ONCE][2];
#pragma GCC unroll 4
        for (int pair = 0; pair < 4; pair++)
#pragma GCC unroll 4
            for (int r = 0; r < AT_ONCE; r++) {
                const uint64_t *features = rows[r] + word + 2 * pair * PLANE_WORDS;
                twos[r][pair % 2] =
                    carry_save(&low[r][0], failing(tests + 2 * pair, features),
                               failing(tests + 2 * pair + 1, features + PLANE_WORDS));
                if (pair % 2) fours[r][pair / 2] = carry_save(&low[r][1], twos[r][0], twos[r][1]);
            }
#pragma GCC unroll 4
        for (int r = 0; r < AT_ONCE; r++)
            eights[r] += sum_bytes(count_bits(carry_save(&low[r][2], fours[r][0], fours[r][1]), 8));
    }
    bytes rest[AT_ONCE];
#pragma GCC unroll 4
    for (int r = 0; r < AT_ONCE; r++)
        rest[r] = count_bits(low[r][0], 1) + count_bits(low[r][1], 2) + count_bits(low[r][2], 4);
    for (; word < n_words; word += PLANE_WORDS, tests++)
#pragma GCC unroll 4
        for (int r = 0; r < AT_ONCE; r++)
            rest[r] += count_bits(failing(tests, rows[r] + MIN(word, last)), 1);
#pragma GCC unroll 4
    for (int r = 0; r < AT_ONCE; r += 2) {
        const uint64_t both = sum_words(eights[r] + sum_bytes(rest[r]) +
                                        ((eights[r + 1] + sum_bytes(rest[r + 1])) << 32));
        counts[r] = (uint32_t)both, counts[r + 1] = both >> 32;
    }
}

/* Rows go in batches, and the next is fetched meanwhile as several streams, which memory serves
 * faster than one. */
enum { N_STREAMS = 8, STREAM_BYTES = 1 << 14 };

static void predict_packed_batch(const packed_prediction *it, int64_t first, int64_t end,
                                 int64_t n_following) {
    const tmkit_vote_table *table = it->table;
    const int64_t n_words = it->bank->feature_words, n_clauses = it->bank->n_clauses;
    const int64_t n_outputs = table->n_outputs;
    const char *next = (const char *)(it->bits + end * n_words);
    const int64_t stream_bytes = MIN(end - first, n_following) * 8 * n_words / N_STREAMS;
    const int64_t pace = CEIL_DIV(AT_ONCE * 8 * n_words / N_STREAMS, n_clauses);
    memset(it->votes + first * n_outputs, 0, (end - first) * n_outputs * sizeof *it->votes);
    for (int64_t row = first, fetched = 0, due = 0; row < end; row += AT_ONCE) {
        const uint64_t *rows[AT_ONCE];
        for (int r = 0; r < AT_ONCE; r++) rows[r] = it->bits + MIN(row + r, end - 1) * n_words;
        for (int64_t clause = 0; clause < n_clauses; clause++) {
            for (due = MIN(due + pace, stream_bytes); fetched < due; fetched += CACHE_LINE)
                for (int stream = 0; stream < N_STREAMS; stream++)
                    __builtin_prefetch(next + stream * stream_bytes + fetched, 0, 2);
            int64_t failures[AT_ONCE];
            count_failures(it->tests + clause * it->n_vectors, rows, n_words, failures);
            for (int r = 0; r < MIN(AT_ONCE, end - row); r++)
                add_score(table, it->voted[clause], MAX(it->best[clause] - failures[r], 0),
                          it->votes + (row + r) * n_outputs);
        }
    }
}

static void predict_packed_on_thread(const void *context, pieces *rows) {
    const packed_prediction *it = context;
    const int64_t batch =
        AT_ONCE * CEIL_DIV(N_STREAMS * STREAM_BYTES, AT_ONCE * 8 * it->bank->feature_words);
    for (int64_t first, end; claim_piece(rows, &first, &end);)
        for (int64_t next; first < end; first = next) {
            next = MIN(first + batch, end);
            predict_packed_batch(it, first, next, end - next);
        }
}

static tmkit_status predict_packed(const fuzzy_bank *bank, const uint64_t *bits, int64_t n_rows,
                                   const tmkit_vote_table *table, int64_t *votes) {
    note_path("packed fuzzy rows");
    scratch memory = {0};
    packed_prediction it = {bank, table, bits, votes,
                            .n_vectors = CEIL_DIV(bank->feature_words, PLANE_WORDS)};
    it.tests = TAKE(&memory, feature_test, bank->n_clauses * it.n_vectors);
    it.best = TAKE(&memory, int64_t, bank->n_clauses);
    it.voted = TAKE(&memory, output_range, bank->n_clauses);
    uint64_t *movable = TAKE(&memory, uint64_t, 2 * bank->feature_words);
    uint64_t *included = TAKE(&memory, uint64_t, 2 * bank->feature_words);
    if (!memory.failed) {
        mark_fuzzy_slots(bank, &(literal_dropout){0}, movable);
        for (int64_t clause = 0; clause < bank->n_clauses; clause++) {
            include_fuzzy_bits(bank, clause, movable, included);
            write_tests(&it, clause, included);
            it.voted[clause] = outputs_of_clause(table, clause);
        }
        const double cycles = packed_cycles(bank) * bank->n_clauses * n_rows;
        const int threads =
            tmkit_cpu_threads_for(bank->threads, n_rows, cycles, CYCLES_WORTH_A_THREAD);
        share_pieces(threads, (pieces){0, n_rows, piece_length(n_rows, threads),
                                       predict_packed_on_thread, &it});
    }
    release(&memory);
    return memory.failed ? TMKIT_NO_MEMORY : TMKIT_OK;
}

#endif
