/* Feedback to one sparse clause. */
#ifndef TMKIT_CPU_SPARSE_MOVES_H
#define TMKIT_CPU_SPARSE_MOVES_H

#include "sparse/active.h"
#include "sparse/bank.h"
#include "sparse/insertion.h"

typedef struct {
    int type;
    uint64_t key;
    sparse_lesson *lesson; /* unused for Type Ib */
} sparse_event;

typedef struct {
    const sparse_bank *bank;
    sparse_rule rule;
    literal_dropout dropout;
    sparse_event *events;
    inserter inserter;
} sparse_mover;

static sparse_mover take_sparse_mover(scratch *memory, const sparse_bank *bank, sparse_rule rule,
                                      int64_t most_events) {
    return (sparse_mover){bank, rule, .events = TAKE(memory, sparse_event, most_events),
                          .inserter = take_inserter(memory, bank)};
}

INLINE sparse_event make_sparse_event(const sparse_mover *m, int64_t clause, int type, uint64_t key,
                                      sparse_lesson *it) {
    const bool over = (uint64_t)m->bank->sizes[clause] > (uint64_t)m->rule.budget;
    return (sparse_event){type == TMKIT_TYPE_IA && over ? TMKIT_TYPE_IB : type, key, it};
}

/* A vector of a clause's slots. */
typedef struct {
    const int32_t *features;
    int64_t count; /* of those that can be in use, rounded up to INT_LANES */
    uint64_t negated, movable, included;
    uints salts;
} slot_group;

INLINE move_counts count_sparse_moves(const sparse_event *events, int64_t n_events,
                                      const slot_group *slots, bool boost, int64_t forget_chance) {
    move_counts counts = {{0}, {0}, {0}};
    for (const sparse_event *e = events; e < events + n_events; e++) {
        flags is_true = flags_of(0), hit = flags_of(0);
        if (e->type != TMKIT_TYPE_IB)
            is_true =
                flags_of(present_bits(e->lesson, slots->features, slots->count,
                                      e->type == TMKIT_TYPE_II ? slots->movable & ~slots->included
                                                               : slots->movable) ^
                         slots->negated);
        if (e->type == TMKIT_TYPE_II) {
            counts.push = step_up(counts.push, ~is_true);
            continue;
        }
        const event draws = make_event(e->key, forget_chance, NULL);
        if (draws.can_hit) hit = hits(&draws, slots->salts);
        counts.up = step_up(counts.up, boost ? is_true : is_true & ~hit);
        counts.down = step_up(counts.down, hit & ~is_true);
    }
    return counts;
}

static uint64_t dropped_slots(const sparse_mover *m, const int32_t *features, uint64_t negated,
                              uint64_t in_use) {
    uint64_t dropped = 0;
    FOR_EACH_BIT(bit, in_use)
        dropped |= (uint64_t)is_dropped(&m->dropout,
                                        (negated >> bit & 1) * m->bank->n_features + features[bit])
                   << bit;
    return dropped;
}

/* Returns whether any literal was included or excluded. */
INLINE bool sweep_slots(const sparse_mover *m, int64_t clause, const sparse_event *events,
                        int64_t n_events) {
    const sparse_bank copy = *m->bank, *bank = &copy; /* which no store to a state can change */
    const bytes boundary = all_bytes(SPARSE_BOUNDARY), top = all_bytes(UINT8_MAX), none = {0};
    const bytes lowest = all_bytes(SPARSE_BOUNDARY - bank->threshold);
    const int64_t first = first_slot(bank, clause, 0);
    const bool boost = m->rule.boost, drops = drops_any(&m->dropout);
    const int64_t chance = m->rule.forget_chance;
    const int32_t *all_features = bank->features + first;
    const uint32_t *salts = bank->salts;
    uint8_t *restrict automata = bank->states + first;
    uint64_t crossed = 0;
    int32_t size = 0;
    FOR_EACH_RUN(start, end, bank, clause)
        for (int64_t at = start; at < end; at += BYTE_LANES) {
            const uint64_t negated = negated_slots(bank, at);
            const int32_t *features = all_features + at;
            bytes before = *(bytes *)(automata + at), after = before;
            flags movable = at_most(all_bytes(1), before);
            if (drops) movable &= ~flags_of(dropped_slots(m, features, negated, bits_of(movable)));
            const slot_group slots = {features,
                                      MIN(BYTE_LANES, end - at),
                                      negated,
                                      bits_of(movable),
                                      bits_of(at_most(boundary, before)),
                                      *(const uints *)(salts + at / 4)};
            if (n_events <= MOST_IN_A_BYTE) {
                after = moved(before, count_sparse_moves(events, n_events, &slots, boost, chance),
                              boundary, top);
            } else {
                wide_counts sums = {{0}, {0}};
                for (int64_t done = 0; done < n_events; done += MOST_IN_A_BYTE)
                    add_counts(&sums, count_sparse_moves(events + done,
                                                         MIN(MOST_IN_A_BYTE, n_events - done),
                                                         &slots, boost, chance));
                move_widely(&after, &sums, SPARSE_BOUNDARY, UINT8_MAX);
            }
            after = choose(movable, after, before);
            *(bytes *)(automata + at) = choose(at_most(lowest, after), after, none);
            const uint64_t included = bits_of(at_most(boundary, after));
            crossed |= included ^ slots.included;
            size += __builtin_popcountll(included);
        }
    bank->sizes[clause] = size;
    return crossed;
}

static bool sweep_for_events(const sparse_mover *m, int64_t clause, int64_t n_events) {
    /* Constant arguments give the common cases loops of their own. */
    const sparse_event *e = m->events;
    if (n_events > 1) return sweep_slots(m, clause, e, n_events);
    if (e->type == TMKIT_TYPE_IA)
        return sweep_slots(m, clause, &(sparse_event){TMKIT_TYPE_IA, e->key, e->lesson}, 1);
    if (e->type == TMKIT_TYPE_IB)
        return sweep_slots(m, clause, &(sparse_event){TMKIT_TYPE_IB, e->key, NULL}, 1);
    return sweep_slots(m, clause, &(sparse_event){TMKIT_TYPE_II, e->key, e->lesson}, 1);
}

/* Carry out the first of the mover's events. Returns whether the clause must be matched again. */
INLINE bool move_sparse_clause(const sparse_mover *m, int64_t clause, int64_t n_events) {
    for (const sparse_event *e = m->events; e < m->events + n_events; e++)
        if (e->type == TMKIT_TYPE_IA && e->lesson->n_held) reduce_held(m->bank, clause, e->lesson);
    const bool crossed = sweep_for_events(m, clause, n_events);
    for (const sparse_event *e = m->events; e < m->events + n_events; e++)
        if (e->type == TMKIT_TYPE_II)
            insert_literals(&m->inserter, m->bank, clause, e->lesson, &m->dropout);
    return crossed;
}

#endif
