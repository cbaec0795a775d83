/* Sums over the rows on which rules fire. A plane holds one bit for each row, 64 to a word.
 *
 * A whole number for each row is given as planes too, one for each of its binary digits. Its sum
 * over a rule's rows is then a few population counts: exact, and so the same on every processor.
 */
#ifndef TMKIT_REFIT_PLANES_H
#define TMKIT_REFIT_PLANES_H

#include <stdint.h>

#define WORDS_AT_A_TIME 256 /* of every digit, which together stay in the nearest cache */

/* Adds to sums[j] the values of the rows that are in both `within` and plane chosen[j]. */
static inline __attribute__((always_inline)) void
sum_rows_with(const uint64_t *planes, const int64_t *chosen, int64_t n_chosen,
              const uint64_t *within, const uint64_t *digits, int n_digits, int64_t n_words,
              int64_t *sums) {
    uint64_t counted[4][WORDS_AT_A_TIME];
    for (int64_t first = 0; first < n_words; first += WORDS_AT_A_TIME) {
        int64_t count = n_words - first < WORDS_AT_A_TIME ? n_words - first : WORDS_AT_A_TIME;
        for (int digit = 0; digit < n_digits; digit += 4) {
            for (int d = 0; d < 4; d++)
                for (int64_t w = 0; w < count; w++)
                    counted[d][w] = digits[(digit + d) * n_words + first + w] & within[first + w];
            for (int64_t j = 0; j < n_chosen; j++) {
                const uint64_t *plane = planes + chosen[j] * n_words + first;
                int64_t sum = 0;
                for (int64_t w = 0; w < count; w++)
                    for (int d = 0; d < 4; d++)
                        sum += (int64_t)__builtin_popcountll(plane[w] & counted[d][w]) << d;
                sums[j] += sum << digit;
            }
        }
    }
}

static inline __attribute__((always_inline)) int64_t count_both_with(const uint64_t *one,
                                                                     const uint64_t *other,
                                                                     int64_t n_words) {
    int64_t count = 0;
    for (int64_t w = 0; w < n_words; w++) count += __builtin_popcountll(one[w] & other[w]);
    return count;
}

/* The same two functions, compiled for an instruction set. */
#define LEVEL(how, target)                                                                         \
    target static void sum_rows_##how(                                                             \
        const uint64_t *planes, const int64_t *chosen, int64_t n_chosen, const uint64_t *within,   \
        const uint64_t *digits, int n_digits, int64_t n_words, int64_t *sums) {                    \
        sum_rows_with(planes, chosen, n_chosen, within, digits, n_digits, n_words, sums);          \
    }                                                                                              \
    target static int64_t count_both_##how(const uint64_t *one, const uint64_t *other,             \
                                           int64_t n_words) {                                      \
        return count_both_with(one, other, n_words);                                               \
    }

#ifdef __x86_64__
#define AT_EVERY_LEVEL(define)                                                                     \
    define(plainly, ) define(by_word, __attribute__((target("popcnt"))))                           \
        define(by_vector, __attribute__((target("popcnt,avx512f,avx512vl,avx512vpopcntdq"))))
#define AT(level, name)                                                                            \
    (level == 2 ? name##_by_vector : level == 1 ? name##_by_word : name##_plainly)

static int best_level(void) {
    if (__builtin_cpu_supports("avx512vpopcntdq") && __builtin_cpu_supports("avx512vl")) return 2;
    return __builtin_cpu_supports("popcnt") ? 1 : 0;
}
#else
#define AT_EVERY_LEVEL(define) define(plainly, )
#define AT(level, name) ((void)level, name##_plainly)
static int best_level(void) { return 0; }
#endif

AT_EVERY_LEVEL(LEVEL)

/* `n_digits` is a multiple of 4. */
static void sum_rows(int level, const uint64_t *planes, const int64_t *chosen, int64_t n_chosen,
                     const uint64_t *within, const uint64_t *digits, int n_digits, int64_t n_words,
                     int64_t *sums) {
    AT(level, sum_rows)(planes, chosen, n_chosen, within, digits, n_digits, n_words, sums);
}

static int64_t count_both(int level, const uint64_t *one, const uint64_t *other, int64_t n_words) {
    return AT(level, count_both)(one, other, n_words);
}

/* Swaps the rows and columns of a 64 by 64 square of bits. */
static void transpose_square(uint64_t square[64]) {
    uint64_t mask = 0xFFFFFFFFu;
    for (int half = 32; half; half >>= 1, mask ^= mask << half)
        for (int first = 0; first < 64; first += 2 * half)
            for (int k = first; k < first + half; k++) {
                uint64_t differing = ((square[k] >> half) ^ square[k + half]) & mask;
                square[k] ^= differing << half;
                square[k + half] ^= differing;
            }
}

/* Packed rows of `row_words` words become `n_planes` planes. */
static void rows_to_planes(const uint64_t *rows, int64_t n_rows, int64_t row_words,
                           uint64_t *planes, int64_t n_planes, int64_t n_words) {
    uint64_t square[64];
    for (int64_t w = 0; 64 * w < n_rows; w++)
        for (int64_t column = 0; 64 * column < n_planes; column++) {
            for (int64_t k = 0, row = 64 * w; k < 64; k++, row++)
                square[k] = row < n_rows ? rows[row * row_words + column] : 0;
            transpose_square(square);
            for (int64_t k = 0, plane = 64 * column; k < 64 && plane < n_planes; k++, plane++)
                planes[plane * n_words + w] = square[k];
        }
}

#endif
