/* What holds automata still: barriers, a rule of plain literals only, and hidden literals.
 *
 * Every sweep is compiled twice, with limits and without, so that a rule with none pays nothing.
 */
#ifndef TMKIT_CPU_STANDARD_LIMITS_H
#define TMKIT_CPU_STANDARD_LIMITS_H

#include "standard/bank.h"

typedef struct {
    bool any;
    bool hides;                    /* each event says which literals it is shown */
    int32_t first_free, last_free; /* the states that an automaton can leave */
    int32_t bottom, top;           /* those that it stops at */
    int64_t n_literals, n_words;   /* no later literal moves */
} limits;

static limits limits_of(const tmkit_bank *bank, const tmkit_rule *rule, bool hides) {
    const bool stated = TMKIT_HAS(tmkit_rule, rule, plain_only);
    const bool low = stated && rule->absorbs_low, high = stated && rule->absorbs_high;
    const bool plain = stated && rule->plain_only;
    limits it = {.any = low || high || plain || hides, .hides = hides};
    it.bottom = low ? rule->low_barrier : 0;
    it.top = high ? rule->high_barrier : bank->n_states - 1 + bank->n_states;
    it.first_free = it.bottom + low;
    it.last_free = it.top - high;
    it.n_literals = plain ? bank->n_features : bank->n_literals;
    it.n_words = CEIL_DIV(it.n_literals, 64);
    return it;
}

/* The literals of one of the first `n_words` that the rule lets move. */
INLINE uint64_t moving_bits(const limits *lim, int64_t word) {
    return ~UINT64_C(0) >> MAX(0, 64 * (word + 1) - lim->n_literals);
}

INLINE bool is_free(const limits *lim, int32_t state) {
    return (lim->first_free <= state) & (state <= lim->last_free);
}

/* Of the lanes whose bits are set in `shown`, those that no barrier holds. */
INLINE flags free_lanes(const limits *lim, bytes states, uint64_t shown) {
    return flags_of(shown) & at_most(states - (uint8_t)lim->first_free,
                                     all_bytes((uint8_t)(lim->last_free - lim->first_free)));
}

INLINE bytes stop_at_bottom(const limits *lim, bytes states) {
    return saturating_sub(states, all_bytes((uint8_t)lim->bottom)) + (uint8_t)lim->bottom;
}

/* `n_words` of bits for an example: the literals that move, but for those that it hides. */
static void mark_shown(const limits *lim, const int32_t *hidden, int64_t n_hidden,
                       uint64_t *shown) {
    memset(shown, 0xFF, 8 * lim->n_words);
    shown[lim->n_words - 1] = moving_bits(lim, lim->n_words - 1);
    for (const int32_t *it = hidden; n_hidden--; it++)
        if (0 <= *it && *it < lim->n_literals) shown[*it / 64] &= ~(UINT64_C(1) << *it % 64);
}

#endif
