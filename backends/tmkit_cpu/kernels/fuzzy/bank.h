/* The fuzzy bank in memory. A clause has the automata of the plain literals and then those of the
 * negated ones, each half padded to whole words with state 0. An automaton's place is its *slot*.
 */
#ifndef TMKIT_CPU_FUZZY_BANK_H
#define TMKIT_CPU_FUZZY_BANK_H

#include "base/dropout.h"
#include "base/requests.h"
#include "base/scratch.h"

#define FUZZY_ABILITIES TMKIT_CAN_MANY_SITES

typedef struct {
    int64_t n_clauses, n_features, first_clause;
    int64_t feature_words, half; /* `half` is the slot of the first negated literal */
    int64_t full_output, include_limit, states_num;
    int32_t threads;
    uint8_t *states;
    uint32_t *salts; /* one for each draw of Type Ib */
    scratch memory;
} fuzzy_bank;

typedef struct {
    int64_t widest, forget_count; /* a clause as wide as `widest` stops growing */
} fuzzy_rule;

static bool read_fuzzy_rule(const fuzzy_bank *bank, const tmkit_rule *given, fuzzy_rule *rule) {
    return read_setting(given->settings, "L", 0, INT64_MAX, &rule->widest) &&
           read_setting(given->settings, "forget_count", 0, bank->n_features, &rule->forget_count);
}

INLINE uint8_t *fuzzy_automata(const fuzzy_bank *bank, int64_t clause) {
    return bank->states + 2 * bank->half * clause;
}

/* The slots that hold a literal which is not dropped, as a bit set. */
static void mark_fuzzy_slots(const fuzzy_bank *bank, const literal_dropout *dropout,
                             uint64_t *movable) {
    memset(movable, 0xFF, 16 * bank->feature_words);
    for (int64_t negated = 0; negated < 2; negated++, movable += bank->feature_words) {
        movable[bank->feature_words - 1] >>= bank->half - bank->n_features;
        for (int64_t f = 0; drops_any(dropout) && f < bank->n_features; f++)
            movable[f / 64] ^= (uint64_t)is_dropped(dropout, negated * bank->n_features + f)
                               << f % 64;
    }
}

static void destroy_fuzzy(tmkit_bank *opaque) {
    release(&((fuzzy_bank *)opaque)->memory);
    free(opaque);
}

static tmkit_status create_fuzzy(const tmkit_bank_spec *spec, tmkit_bank **created) {
    fuzzy_bank b = {spec->n_clauses, spec->n_features, spec->first_clause,
                    .threads = spec->threads};
    if (!read_setting(spec->settings, "LF", 1, INT16_MAX, &b.full_output) ||
        !read_setting(spec->settings, "states_num", 2, 256, &b.states_num) ||
        !read_setting(spec->settings, "include_limit", 1, b.states_num - 1, &b.include_limit))
        return TMKIT_FAILED;
    b.feature_words = CEIL_DIV(b.n_features, 64);
    b.half = 64 * b.feature_words;
    b.states = take_bytes(&b.memory, b.n_clauses, 2 * b.half);
    b.salts = TAKE(&b.memory, uint32_t, 2 * b.half);
    fuzzy_bank *bank = b.memory.failed ? NULL : malloc(sizeof b);
    if (!bank) {
        release(&b.memory);
        return TMKIT_NO_MEMORY;
    }
    for (int64_t i = 0; i < 2 * b.half; i++) b.salts[i] = tmkit_salt((uint32_t)i);
    *bank = b;
    *created = (tmkit_bank *)bank;
    return TMKIT_OK;
}

static tmkit_status import_fuzzy(tmkit_bank *opaque, const void *arrays) {
    const fuzzy_bank *bank = (fuzzy_bank *)opaque;
    const int64_t n_halves = 2 * bank->n_clauses, used = bank->n_features;
    const uint8_t *states = array_named(arrays, "ta_state", n_halves * used);
    if (!states) return TMKIT_FAILED;
    for (int64_t i = 0; i < n_halves; i++) {
        memcpy(bank->states + i * bank->half, states + i * used, used);
        memset(bank->states + i * bank->half + used, 0, bank->half - used);
    }
    return TMKIT_OK;
}

static tmkit_status export_fuzzy(tmkit_bank *opaque, void *arrays) {
    const fuzzy_bank *bank = (fuzzy_bank *)opaque;
    const int64_t n_halves = 2 * bank->n_clauses, used = bank->n_features;
    uint8_t *states = array_named(arrays, "ta_state", n_halves * used);
    if (!states) return TMKIT_FAILED;
    for (int64_t i = 0; i < n_halves; i++)
        memcpy(states + i * used, bank->states + i * bank->half, used);
    return TMKIT_OK;
}

#endif
