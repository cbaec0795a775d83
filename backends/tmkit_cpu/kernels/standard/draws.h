/* The draws of many events, in a form that vectors can both make and load. */
#ifndef TMKIT_CPU_STANDARD_DRAWS_H
#define TMKIT_CPU_STANDARD_DRAWS_H

#include "base/automata.h"
#include "base/scratch.h"

enum { MOST_DRAWS = 64, DRAWS_AT_A_TIME = 8 };

typedef struct {
    _Alignas(CACHE_LINE) uint64_t keys[MOST_DRAWS]; /* with the multiplier as the upper half */
    int64_t highest_hits[MOST_DRAWS];               /* -1 if nothing can be hit */
} event_draws;

/* `clause` is its number in the whole machine. */
INLINE void draw_event(event_draws *draws, int64_t i, uint64_t move_key, uint64_t clause,
                       int64_t forget_chance) {
    const uint64_t key = tmkit_derive(move_key, clause);
    draws->keys[i] = key | UINT64_C(1) << 32;
    draws->highest_hits[i] = (int64_t)tmkit_hit_threshold(key, forget_chance) - 1;
}

/* Each part has its own load, which can fill a vector. */
INLINE event drawn_event(const event_draws *draws, int64_t i) {
    typedef uint32_t part __attribute__((may_alias));
    const part *key = (const part *)&draws->keys[i];
    return (event){.key_low = key[0],
                   .multiplier = key[1],
                   .highest_hit = *(const uint8_t *)&draws->highest_hits[i],
                   .can_hit = draws->highest_hits[i] >= 0};
}

/* An event in 16-bit parts. */
typedef struct {
    ushorts key[2], multiplier[2];
    bytes highest_hit;
} halved_event;

INLINE halved_event halve_event(const event_draws *draws, int64_t i) {
    typedef uint16_t part __attribute__((may_alias));
    const part *parts = (const part *)&draws->keys[i];
    const ushorts none = {0};
    return (halved_event){{none + parts[0], none + parts[1]},
                          {none + parts[2], none + parts[3]},
                          all_bytes(*(const uint8_t *)&draws->highest_hits[i])};
}

/* `hits`, in the half of each literal's word that has its draw. */
INLINE flags hits_halves(const halved_event *e, ushorts literals, ushorts salts) {
    const ushorts low = literals >> 2 ^ e->key[0], high = salts ^ e->key[1],
                  times = e->multiplier[0];
    const ushorts upper = multiply_high(low, times) + high * times + low * e->multiplier[1];
#if LEVEL == LEVEL_AVX512
    const ushorts lower = (ushorts)_mm512_maskz_mullo_epi16(
        _mm512_testn_epi16_mask((__m512i)literals, _mm512_set1_epi16(2)), (__m512i)low,
        (__m512i)times);
#else
    const ushorts lower = low * times & (ushorts)((literals & 2) == 0);
#endif
    return at_most((bytes)(upper ^ lower), e->highest_hit);
}

#endif
