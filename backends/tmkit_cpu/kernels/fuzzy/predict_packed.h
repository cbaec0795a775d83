/* Prediction by a few clauses on wide rows, which are matched as they are packed.
 *
 * Making planes costs the same for any number of clauses. Here each clause makes a pass over a row
 * instead, and a few such passes take no longer than the row takes to come from memory.
 *
 * Each bit of a vector counts its false literals up to three. A row is counted again in full only
 * if one overflowed and the clause may still fire.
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
    /* A row's second vector starts at word `lead`, where that of the first row is aligned. The last
     * ends with the row. Each may overlap the one before. */
    int64_t lead, n_vectors;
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

INLINE int64_t start_of_vector(const packed_prediction *it, int64_t vector) {
    return MAX(0,
               MIN(it->lead + (vector - 1) * PLANE_WORDS, it->bank->feature_words - PLANE_WORDS));
}

/* `included` is as `include_fuzzy_bits` leaves it. */
static void write_tests(const packed_prediction *it, int64_t clause, const uint64_t *included) {
    const int64_t n_words = it->bank->feature_words;
    feature_test *tests = it->tests + clause * it->n_vectors;
    memset(tests, 0, it->n_vectors * sizeof *tests);
    it->best[clause] = it->bank->full_output;
    for (int64_t word = 0; word < n_words; word++) {
        const int64_t vector = (word + PLANE_WORDS - it->lead) / PLANE_WORDS;
        const int64_t lane = word - start_of_vector(it, vector);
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

/* Rows that lie far apart, since memory serves several streams faster than one. Each pass fetches
 * a part of what follows them, at an even pace. */
typedef struct {
    const uint64_t *rows[AT_ONCE];
    int64_t ahead, pace; /* in bytes */
} row_streams;

/* Each bit of a vector has a counter of its own, from 0 to 3. Unless `exact`, the fours are lost,
 * and it returns a bit for each row that had any. */
INLINE uint32_t count_failures(const packed_prediction *it, const feature_test *tests,
                               row_streams *streams, const bool exact, int64_t *counts) {
    const row_streams s = *streams;
    const int64_t last = it->bank->feature_words - PLANE_WORDS;
    const feature_test *end = tests + it->n_vectors;
    plane ones[AT_ONCE], twos[AT_ONCE] = {0}, fours[AT_ONCE] = {0};
    int64_t word = it->lead, ahead = s.ahead;
#define EACH_ROW _Pragma("GCC unroll 4") for (int r = 0; r < AT_ONCE; r++)
#define ADD_FOURS(carry)                                                                           \
    fours[r] = exact ? fours[r] + sum_bytes(count_bits(carry, 4)) : fours[r] | (carry)
    EACH_ROW ones[r] = failing(tests, s.rows[r]);
    for (tests++; word + 3 * PLANE_WORDS <= last;
         word += 4 * PLANE_WORDS, tests += 4, ahead += s.pace) {
        EACH_ROW {
            const uint64_t *features = s.rows[r] + word;
            __builtin_prefetch((const char *)s.rows[r] + ahead);
            plane pairs[2];
            for (int i = 0; i < 2; i++)
                pairs[i] =
                    carry_save(&ones[r], failing(tests + 2 * i, features + 2 * i * PLANE_WORDS),
                               failing(tests + 2 * i + 1, features + (2 * i + 1) * PLANE_WORDS));
            const plane carry = carry_save(&twos[r], pairs[0], pairs[1]);
            ADD_FOURS(carry);
        }
    }
    for (; tests < end; word += PLANE_WORDS, tests++) {
        EACH_ROW {
            const plane pair =
                carry_save(&ones[r], failing(tests, s.rows[r] + MIN(word, last)), NO_SITES);
            const plane carry = carry_save(&twos[r], pair, NO_SITES);
            ADD_FOURS(carry);
        }
    }
    streams->ahead = ahead;
    uint32_t overflowed = 0;
    plane sums[AT_ONCE];
    EACH_ROW {
        sums[r] = sum_bytes(count_bits(ones[r], 1) + count_bits(twos[r], 2));
        if (exact) sums[r] += fours[r];
        else overflowed |= (uint32_t)has_any_site(fours[r]) << r;
    }
#undef ADD_FOURS
#undef EACH_ROW
    for (int r = 0; r < AT_ONCE; r += 2) {
        const uint64_t both = sum_words(sums[r] + (sums[r + 1] << 32));
        counts[r] = (uint32_t)both, counts[r + 1] = both >> 32;
    }
    return overflowed;
}

APART void count_exactly(const packed_prediction *it, const feature_test *tests,
                         row_streams *streams, int64_t *counts) {
    note_path("failures counted exactly");
    count_failures(it, tests, streams, true, counts);
}

/* Failures that leave a clause any output are few, and seldom fill a counter. If they often do, the
 * rest of the rows are counted exactly at once. */
static void predict_packed_rows(const packed_prediction *it, int64_t first, int64_t end) {
    enum { COST_OF_A_RECOUNT = 4, FIRST_CREDIT = 64, NEAREST_FETCH = 1024 };
    const tmkit_vote_table table = *it->table;
    const int64_t n_words = it->bank->feature_words, n_clauses = it->bank->n_clauses;
    const int64_t n_steps = MAX(1, (n_words - it->lead) / (4 * PLANE_WORDS)) * n_clauses;
    const int64_t length = CEIL_DIV(end - first, AT_ONCE);
    row_streams streams = {.pace = MIN(CEIL_DIV(8 * n_words, n_steps), 4 * CACHE_LINE)};
    memset(it->votes + first * table.n_outputs, 0,
           (end - first) * table.n_outputs * sizeof *it->votes);
    for (int64_t row = first, credit = FIRST_CREDIT; row < first + length; row++) {
        for (int r = 0; r < AT_ONCE; r++)
            streams.rows[r] = it->bits + MIN(row + r * length, end - 1) * n_words;
        streams.ahead = MAX(8 * n_words, NEAREST_FETCH);
        for (int64_t clause = 0; clause < n_clauses; clause++) {
            const feature_test *tests = it->tests + clause * it->n_vectors;
            const int64_t best = it->best[clause];
            int64_t failures[AT_ONCE];
            uint32_t doubtful = 0;
            if (credit > 0) {
                const uint32_t overflowed = count_failures(it, tests, &streams, false, failures);
                for (int r = 0; r < AT_ONCE; r++)
                    doubtful |= overflowed >> r & (failures[r] < best);
                credit += doubtful ? -COST_OF_A_RECOUNT : 1;
            }
            if (doubtful || credit <= 0) count_exactly(it, tests, &streams, failures);
            for (int r = 0; r < AT_ONCE && row + r * length < end; r++)
                add_score(&table, it->voted[clause], MAX(best - failures[r], 0),
                          it->votes + (row + r * length) * table.n_outputs);
        }
    }
}

static void predict_packed_on_thread(const void *context, pieces *rows) {
    for (int64_t first, end; claim_piece(rows, &first, &end);)
        predict_packed_rows(context, first, end);
}

static tmkit_status predict_packed(const fuzzy_bank *bank, const uint64_t *bits, int64_t n_rows,
                                   const tmkit_vote_table *table, int64_t *votes) {
    note_path("packed fuzzy rows");
    scratch memory = {0};
    packed_prediction it = {bank, table, bits, votes,
                            .lead = PLANE_WORDS - (uintptr_t)bits % PLANE_BYTES / 8};
    it.n_vectors = 1 + CEIL_DIV(bank->feature_words - it.lead, PLANE_WORDS);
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
