/* Votes for a plane of examples with any weights, as sums by output and then by example. */
#ifndef TMKIT_CPU_FUZZY_SUMS_H
#define TMKIT_CPU_FUZZY_SUMS_H

#include "fuzzy/bank.h"
#include "fuzzy/misses.h"

typedef struct {
    int64_t first, end, column;
} output_range;

INLINE output_range outputs_of_clause(const tmkit_vote_table *table, int64_t clause) {
    if (table->shared) return (output_range){0, table->n_outputs, clause};
    const int64_t output = clause / table->clauses_per_output;
    return (output_range){output, output + 1, clause % table->clauses_per_output};
}

/* One clause's output on one example. */
INLINE void add_score(const tmkit_vote_table *table, output_range voted, int64_t score,
                      int64_t *votes) {
    for (int64_t output = voted.first; output < voted.end; output++)
        votes[output] += score * table->weights[output * table->clauses_per_output + voted.column];
}

static int64_t *take_sums(scratch *memory, const tmkit_vote_table *table) {
    int64_t *sums = take_bytes(memory, table->n_outputs, 8 * PLANE_SITES);
    return sums ? memset(sums, 0, table->n_outputs * 8 * PLANE_SITES) : NULL;
}

/* Only the `score_bits` of the clause's counter are read. */
INLINE void spell_scores(const fuzzy_bank *bank, const plane *fires, const plane *counter,
                         int64_t n_rows, int32_t *scores) {
    memset(scores, 0, ROUND_UP(n_rows, 32) * sizeof *scores);
    add_where(scores, fires, 1, 0, n_rows);
    for (int bit = 0; bit < score_bits(bank); bit++) {
        const plane more = *fires & ~counter[bit];
        add_where(scores, &more, 1 << bit, 0, n_rows);
    }
}

static void add_to_sums(const fuzzy_bank *bank, const tmkit_vote_table *table, int64_t clause,
                        const plane *fires, const plane *counter, int64_t n_rows, int64_t *sums) {
    if (!has_any_site(*fires)) return;
    _Alignas(ints) int32_t scores[PLANE_SITES];
    spell_scores(bank, fires, counter, n_rows, scores);
    const output_range voted = outputs_of_clause(table, clause);
    for (int64_t output = voted.first; output < voted.end; output++) {
        const int32_t weight = table->weights[output * table->clauses_per_output + voted.column];
        for (int64_t row = 0; row < n_rows; row++)
            sums[output * PLANE_SITES + row] += (int64_t)weight * scores[row];
    }
}

/* Leaves the sums at zero. */
static void move_sums(int64_t *sums, int64_t n_outputs, int64_t n_rows, int64_t *votes) {
    for (int64_t output = 0; output < n_outputs; output++, sums += PLANE_SITES)
        for (int64_t row = 0; row < n_rows; row++)
            votes[row * n_outputs + output] = sums[row], sums[row] = 0;
}

#endif
