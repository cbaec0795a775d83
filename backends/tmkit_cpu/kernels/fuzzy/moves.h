/* Feedback to one fuzzy clause. */
#ifndef TMKIT_CPU_FUZZY_MOVES_H
#define TMKIT_CPU_FUZZY_MOVES_H

#include "base/automata.h"
#include "base/shuffles.h"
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
    bool drops;        /* whether any literal is not */
    fuzzy_event *events;
    uint32_t *draws; /* the slots that one Type Ib event lowers */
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
    m.draws = TAKE(memory, uint32_t, ROUND_UP(2 * rule.forget_count, INT_LANES));
    m.drawn = TAKE(memory, uint8_t, n_slots);
    m.often_drawn = TAKE(memory, int32_t, n_slots);
    m.crossings = TAKE(memory, uint32_t, n_slots + 1);
    if (memory->failed) return m;
    memset(m.drawn, 0, n_slots);
    memset(m.often_drawn, 0, n_slots * sizeof *m.often_drawn);
    return m;
}

static void drop_from_moves(fuzzy_mover *m, literal_dropout dropout) {
    mark_fuzzy_slots(m->bank, &dropout, m->movable);
    m->drops = drops_any(&dropout);
}

/* Even draws pick a plain literal, and odd ones a negated one. */
INLINE void draw_slots(const fuzzy_mover *m, uint64_t key) {
    const fuzzy_bank *bank = m->bank;
    const uints halves = (uints)(NO_SITES + ((uint64_t)bank->half << 32));
    const uints *salts = (const uints *)bank->salts;
    const uint32_t n_features = (uint32_t)bank->n_features;
    uints *draws = (uints *)m->draws;
    for (int64_t i = 0, end = CEIL_DIV(2 * m->rule.forget_count, INT_LANES); i < end; i++)
        draws[i] =
            scale_words(draw_words(salts[i], (uint32_t)key, multiplier_of(key)), n_features) +
            halves;
}

INLINE void lower_drawn(fuzzy_mover *m, uint8_t *restrict automata, const bool drops) {
    const uint32_t limit = (uint32_t)m->bank->include_limit, *draws = m->draws;
    const uint64_t *movable = m->movable;
    uint32_t *crossing = m->crossings + m->n_crossings;
    for (const uint32_t *end = draws + 2 * m->rule.forget_count; draws < end; draws += 2)
        for (int negated = 0; negated < 2; negated++) {
            const uint32_t slot = draws[negated], state = automata[slot];
            const bool moves = !drops || movable[slot / 64] >> slot % 64 & 1;
            automata[slot] = (uint8_t)(state - (moves & (state != 0)));
            *crossing = slot;
            crossing += moves & (state == limit);
        }
    m->n_crossings = crossing - m->crossings;
}

INLINE void forget_at_random(fuzzy_mover *m, uint8_t *automata, uint64_t key) {
    draw_slots(m, key);
    if (m->drops) lower_drawn(m, automata, true);
    else lower_drawn(m, automata, false);
}

INLINE bool may_grow(const fuzzy_mover *m, const uint8_t *automata) {
    const fuzzy_bank *bank = m->bank;
    int64_t width = 0;
    for (int64_t at = 0; at < bank->half && width < m->rule.widest; at += 64)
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

/* What `sweep_fuzzy` does for one event that moves only the excluded literals that are false: up
 * for Type II, and down for Type Ia on a clause that cannot grow. */
INLINE void sweep_excluded(fuzzy_mover *m, uint8_t *restrict automata, const uint64_t *features,
                           const bool up) {
    const int64_t n_words = m->bank->feature_words;
    const uint64_t *movable = m->movable;
    const bytes highest = all_bytes(m->bank->include_limit - 1);
    uint32_t *crossing = m->crossings;
    for (int64_t word = 0; word < n_words; word++)
        for (int negated = 0; negated < 2; negated++) {
            const int64_t at = negated * n_words + word;
            const uint64_t false_bits = (negated ? features[word] : ~features[word]) & movable[at];
            uint64_t crossed = 0;
            for (int lane = 0; lane < 64; lane += BYTE_LANES) {
                bytes *states = (bytes *)(automata + 64 * at + lane), before = *states;
                const flags is_false = flags_of(false_bits >> lane);
                const flags moves = is_false & at_most(before, highest);
                *states = up ? step_up(before, moves) : step_down(before, moves);
                if (up) crossed |= bits_of(equal_where(is_false, before, highest)) << lane;
            }
            FOR_EACH_BIT(bit, crossed) *crossing++ = (uint32_t)(64 * at + bit);
        }
    m->n_crossings = crossing - m->crossings;
}

static void move_on_one_event(fuzzy_mover *m, uint8_t *automata, int type,
                              const uint64_t *features) {
    if (type == TMKIT_TYPE_II) sweep_excluded(m, automata, features, true);
    else if (!may_grow(m, automata)) sweep_excluded(m, automata, features, false);
    else sweep_fuzzy(m, automata, &(fuzzy_event){TMKIT_TYPE_IA, 0, features}, 1, true, NOT_DRAWN);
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
        if (e.type != TMKIT_TYPE_IB) {
            m->events[kept++] = e;
            continue;
        }
        draw_slots(m, e.key);
        for (int64_t draw = 0; draw < n_draws; draw++)
            if (wide) m->often_drawn[m->draws[draw]]++;
            else m->drawn[m->draws[draw]]++;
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
