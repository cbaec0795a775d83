/* One image's scores, and its lesson, for a table with a line of floats for each clause.
 *
 * Each lane is added up by itself and in a fixed order, so every processor gives the same floats.
 */
#ifndef TMKIT_REFIT_VOTES_H
#define TMKIT_REFIT_VOTES_H

#include <stdint.h>

#include "planes.h"

#define LANES 16
#define CHAINS 4 /* of additions, which do not wait for each other */

/* Lists the bits that are set, and returns their number. */
static inline int64_t list_fired(const uint64_t *row, int64_t n_words, int32_t *fired) {
    int64_t count = 0;
    for (int64_t w = 0; w < n_words; w++)
        for (uint64_t word = row[w]; word; word &= word - 1)
            fired[count++] = (int32_t)(64 * w) + __builtin_ctzll(word);
    return count;
}

static inline __attribute__((always_inline)) void
sum_lines_with(const float *table, const int32_t *fired, int64_t count, float *sums) {
    float chains[CHAINS][LANES] = {{0}};
    int64_t at = 0;
    for (; at + CHAINS <= count; at += CHAINS)
        for (int c = 0; c < CHAINS; c++) {
            const float *line = table + (int64_t)LANES * fired[at + c];
#pragma GCC unroll 1
            for (int k = 0; k < LANES; k++) chains[c][k] += line[k];
        }
    for (; at < count; at++)
        for (int k = 0; k < LANES; k++) chains[0][k] += table[(int64_t)LANES * fired[at] + k];
    for (int k = 0; k < LANES; k++)
        sums[k] = (chains[0][k] + chains[1][k]) + (chains[2][k] + chains[3][k]);
}

static inline __attribute__((always_inline)) void move_lines_with(float *restrict table,
                                                                  const int32_t *fired,
                                                                  int64_t count,
                                                                  const float *restrict change) {
    for (int64_t at = 0; at < count; at++) {
        float *line = table + (int64_t)LANES * fired[at];
#pragma GCC unroll 1
        for (int k = 0; k < LANES; k++) line[k] += change[k];
    }
}

#define LINES_LEVEL(how, target)                                                                   \
    target static void sum_lines_##how(const float *table, const int32_t *fired, int64_t count,    \
                                       float *sums) {                                              \
        sum_lines_with(table, fired, count, sums);                                                 \
    }                                                                                              \
    target static void move_lines_##how(float *table, const int32_t *fired, int64_t count,         \
                                        const float *change) {                                     \
        move_lines_with(table, fired, count, change);                                              \
    }

AT_EVERY_LEVEL(LINES_LEVEL)

static void sum_lines(int level, const float *table, const int32_t *fired, int64_t count,
                      float *sums) {
    AT(level, sum_lines)(table, fired, count, sums);
}

static void move_lines(int level, float *table, const int32_t *fired, int64_t count,
                       const float *change) {
    AT(level, move_lines)(table, fired, count, change);
}

#endif
