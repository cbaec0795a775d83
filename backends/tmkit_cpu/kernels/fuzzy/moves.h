/* Feedback to one fuzzy clause. */
#ifndef TMKIT_CPU_FUZZY_MOVES_H
#define TMKIT_CPU_FUZZY_MOVES_H

#include "base/automata.h"
#include "fuzzy/bank.h"

typedef struct {
    int type;
    uint64_t key;
    const uint64_t *features; /* unused for Type Ib */
} fuzzy_event;

typedef struct {
    const fuzzy_bank *bank;
    fuzzy_rule rule;
    uint64_t *movable; /* by slot */
    fuzzy_event *events;
    /* By slot, how often Type Ib drew it in a commit with other events. Zero between clauses. */
    uint8_t *drawn;
    int32_t *often_drawn;
    uint32_t *crossings; /* slots that were included or excluded */
    int64_t n_crossings;
} fuzzy_mover;

static fuzzy_mover take_fuzzy_mover(scratch *memory, const fuzzy_bank *bank, fuzzy_rule rule,
                                    int64_t most_events) {
    const int64_t n_slots = 2 * bank->half;
    fuzzy_mover m = {.bank = bank, .rule = rule};
    m.movable = TAKE(memory, uint64_t, 2 * bank->feature_words);
    m.events = TAKE(memory, fuzzy_event, most_events);
    m.drawn = TAKE(memory, uint8_t, n_slots);
    m.often_drawn = TAKE(memory, int32_t, n_slots);
    m.crossings = TAKE(memory, uint32_t, n_slots + 1);
    if (memory->failed) return m;
    memset(m.drawn, 0, n_slots);
    memset(m.often_drawn, 0, n_slots * sizeof *m.often_drawn);
    return m;
}

/* Even draws pick a plain literal, and odd ones a negated one. */
INLINE int64_t drawn_slot(const fuzzy_bank *bank, uint64_t key, int64_t draw) {
    uint32_t product = (bank->salts[draw] ^ (uint32_t)key) * multiplier_of(key);
    return (int64_t)((uint64_t)(product ^ product >> 16) * bank->n_features >> 32) +
           draw % 2 * bank->half;
}

INLINE void forget_at_random(fuzzy_mover *m, uint8_t *restrict automata, uint64_t key) {
    const fuzzy_bank *bank = m->bank;
    int64_t n = m->n_crossings;
    for (int64_t pair = 0; pair < m->rule.forget_count; pair++)
        for (int negated = 0; negated < 2; negated++) {
            const int64_t slot = drawn_slot(bank, key, 2 * pair + negated), state = automata[slot];
            const bool falls = (m->movable[slot / 64] >> slot % 64 & 1) & (state != 0);
            automata[slot] = (uint8_t)(state - falls);
            m->crossings[n] = (uint32_t)slot;
            n += falls & (state == bank->include_limit);
        }
    m->n_crossings = n;
}

INLINE bool may_grow(const fuzzy_mover *m, const uint8_t *automata) {
    const fuzzy_bank *bank = m->bank;
    int64_t width = 0;
    for (int64_t at = 0; at < bank->half; at += 64)
        width += __builtin_popcountll(states_from(automata + at, bank->include_limit) |
                                      states_from(automata + bank->half + at, bank->include_limit));
    return width < m->rule.widest;
}

INLINE move_counts count_fuzzy_moves(const fuzzy_event *events, int64_t n_events, int64_t feature,
                                     uint64_t flip, flags excluded, bool grows) {
    move_counts counts = {{0}, {0}, {0}};
    for (const fuzzy_event *e = events; e < events + n_events; e++) {
        const uint64_t true_bits = (e->features[feature / 64] ^ flip) >> feature % 64;
        if (e->type == TMKIT_TYPE_II) {
            counts.push = step_up(counts.push, flags_of(~true_bits));
        } else {
            if (grows) counts.up = step_up(counts.up, flags_of(true_bits));
            counts.down = step_up(counts.down, flags_of(~true_bits) & excluded);
        }
    }
    return counts;
}

typedef enum { NOT_DRAWN, DRAWN, WIDE } fuzzy_sweep;

/* Events on which the clause fired, together with what Type Ib has drawn. */
INLINE void sweep_fuzzy(fuzzy_mover *m, uint8_t *restrict automata, const fuzzy_event *events,
                        int64_t n_events, bool grows, const fuzzy_sweep sweep) {
    const fuzzy_bank *bank = m->bank;
    const int64_t half = bank->half;
    const bytes boundary = all_bytes(bank->include_limit), top = all_bytes(bank->states_num - 1);
    for (int64_t negated = 0; negated < 2; negated++)
        for (int64_t feature = 0; feature < half; feature += BYTE_LANES) {
            const int64_t slot = negated * half + feature;
            bytes *states = (bytes *)(automata + slot), before = *states, after = before;
            const flags was = at_most(boundary, before);
            if (sweep == WIDE) {
                wide_counts sums = {{0}, {0}};
                for (int i = 0; i < BYTE_LANES; i++) sums.net[i] = -m->often_drawn[slot + i];
                for (int64_t done = 0; done < n_events; done += MOST_IN_A_BYTE)
                    add_counts(&sums, count_fuzzy_moves(events + done,
                                                        MIN(MOST_IN_A_BYTE, n_events - done),
                                                        feature, -negated, ~was, grows));
                move_widely(&after, &sums, bank->include_limit, bank->states_num - 1);
            } else {
                move_counts counts =
                    count_fuzzy_moves(events, n_events, feature, -negated, ~was, grows);
                if (sweep == DRAWN) counts.down += *(bytes *)(m->drawn + slot);
                after = moved(before, counts, boundary, top);
            }
            *states = after = choose(flags_of(m->movable[slot / 64] >> slot % 64), after, before);
            FOR_EACH_BIT(bit, bits_of(was ^ at_most(boundary, after)))
                m->crossings[m->n_crossings++] = (uint32_t)(slot + bit);
        }
}

static void move_on_one_event(fuzzy_mover *m, uint8_t *automata, int type,
                              const uint64_t *features) {
    /* Constant arguments give each case a loop of its own. */
    const fuzzy_event push = {TMKIT_TYPE_II, 0, features}, reinforce = {TMKIT_TYPE_IA, 0, features};
    if (type == TMKIT_TYPE_II) sweep_fuzzy(m, automata, &push, 1, false, NOT_DRAWN);
    else if (may_grow(m, automata)) sweep_fuzzy(m, automata, &reinforce, 1, true, NOT_DRAWN);
    else sweep_fuzzy(m, automata, &reinforce, 1, false, NOT_DRAWN);
}

static void move_on_many_events(fuzzy_mover *m, uint8_t *automata, int64_t n_events) {
    const int64_t n_slots = 2 * m->bank->half, n_draws = 2 * m->rule.forget_count;
    int64_t n_fired = 0;
    for (int64_t i = 0; i < n_events; i++) n_fired += m->events[i].type != TMKIT_TYPE_IB;
    if (!n_fired) { /* all moves are down, so they can saturate one by one */
        for (int64_t i = 0; i < n_events; i++) forget_at_random(m, automata, m->events[i].key);
        return;
    }
    const bool wide = n_fired + (n_events - n_fired) * m->rule.forget_count > MOST_IN_A_BYTE;
    for (int64_t i = 0, kept = 0; i < n_events; i++) {
        const fuzzy_event e = m->events[i];
        if (e.type != TMKIT_TYPE_IB) m->events[kept++] = e;
        for (int64_t draw = 0; e.type == TMKIT_TYPE_IB && draw < n_draws; draw++)
            if (wide) m->often_drawn[drawn_slot(m->bank, e.key, draw)]++;
            else m->drawn[drawn_slot(m->bank, e.key, draw)]++;
    }
    if (wide) sweep_fuzzy(m, automata, m->events, n_fired, may_grow(m, automata), WIDE);
    else sweep_fuzzy(m, automata, m->events, n_fired, may_grow(m, automata), DRAWN);
    if (wide) memset(m->often_drawn, 0, n_slots * sizeof *m->often_drawn);
    else memset(m->drawn, 0, n_slots);
}

/* Carry out the first of the mover's events, and list the crossings. */
INLINE void move_fuzzy_clause(fuzzy_mover *m, uint8_t *automata, int64_t n_events) {
    m->n_crossings = 0;
    if (n_events > 1) move_on_many_events(m, automata, n_events);
    else if (m->events->type == TMKIT_TYPE_IB) forget_at_random(m, automata, m->events->key);
    else move_on_one_event(m, automata, m->events->type, m->events->features);
}

#endif
