/* From a word of included literals to the codes of their tests. */
#ifndef TMKIT_CPU_STANDARD_MATCH_CODES_H
#define TMKIT_CPU_STANDARD_MATCH_CODES_H

#include "standard/bank.h"

/* Appends the code of each set bit, and returns the new end. `out` needs room for LIST_GROUP more.
 */
INLINE uint32_t *list_codes(const uint32_t *codes, uint64_t bits, uint32_t *out) {
    uint32_t *const end = out + __builtin_popcountll(bits);
    do { /* in groups, writing past the last, so that the loop's length is predictable */
        for (int i = 0; i < LIST_GROUP; i++, bits &= bits - 1) *out++ = codes[lowest_bit(bits)];
    } while (bits);
    return end;
}

#endif
