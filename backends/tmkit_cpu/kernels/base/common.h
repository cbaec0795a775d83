/* The standard headers, the ABI and the macros that all kernels use.
 *
 * Words used throughout: a *site* is a place where a clause can match: a row, a patch, the window
 * around a pixel, or a node. A *row* is always one of the data; what a clause has are its automata.
 * A *word* has 64 bits, except in the ABI's `tmkit_word`. A *lane* is one element of a vector, and
 * a *line* is a cache line.
 */
#ifndef TMKIT_CPU_BASE_COMMON_H
#define TMKIT_CPU_BASE_COMMON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "tmkit_abi.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "tmkit needs a little-endian processor."
#endif

#define INLINE static inline __attribute__((always_inline))
#define APART static __attribute__((noinline)) /* for a rare path beside a hot one */
#define UNUSED __attribute__((unused))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
#define ROUND_UP(a, b) (CEIL_DIV(a, b) * (b))

#define FOR_EACH_BIT(bit, mask)                                                                    \
    for (uint64_t rest_ = (mask), bit; rest_ && (bit = __builtin_ctzll(rest_), 1);                 \
         rest_ &= rest_ - 1)

#endif
