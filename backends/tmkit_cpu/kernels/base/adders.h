/* Carry-save adders, which count planes at two or three instructions each. */
#ifndef TMKIT_CPU_BASE_ADDERS_H
#define TMKIT_CPU_BASE_ADDERS_H

#include "base/planes.h"

/* Add a and b to *sum, and return the carry. */
INLINE plane carry_save(plane *sum, plane a, plane b) {
    const plane before = *sum;
#if LEVEL == LEVEL_AVX512
    *sum = (plane)_mm512_ternarylogic_epi64((__m512i)before, (__m512i)a, (__m512i)b, 0x96);
    return (plane)_mm512_ternarylogic_epi64((__m512i)a, (__m512i)b, (__m512i)*sum, 0xD4);
#else
    *sum = before ^ (a ^ b);
    return (a & b) | (before & (a ^ b));
#endif
}

/* Add four planes to the two lowest bits of `count`, and return the carry. */
INLINE plane add_four(plane *count, const plane *matches, const uint32_t *terms) {
    const plane first = carry_save(&count[0], matches[terms[0]], matches[terms[1]]);
    const plane second = carry_save(&count[0], matches[terms[2]], matches[terms[3]]);
    return carry_save(&count[1], first, second);
}

INLINE plane add_eight(plane *count, const plane *matches, const uint32_t *terms) {
    const plane first = add_four(count, matches, terms);
    return carry_save(&count[2], first, add_four(count, matches, terms + 4));
}

INLINE plane add_sixteen(plane *count, const plane *matches, const uint32_t *terms) {
    const plane first = add_eight(count, matches, terms);
    return carry_save(&count[3], first, add_eight(count, matches, terms + 8));
}

#endif
