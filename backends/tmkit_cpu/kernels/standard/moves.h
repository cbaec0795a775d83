/* Feedback to one clause: gather its events of a commit, move its automata, and settle. */
#ifndef TMKIT_CPU_STANDARD_MOVES_H
#define TMKIT_CPU_STANDARD_MOVES_H

#include "base/requests.h"
#include "standard/bank.h"
#include "standard/limits.h"

/* The events of one clause, by type. */
typedef struct {
    event *of[3];
    int64_t count[3];
} event_lists;

/* The literals of one word that crossed the boundary. */
typedef struct {
    int64_t word;
    uint64_t gained, lost;
} crossing;

typedef struct {
    event_lists events;
    crossing *crossings;
    int64_t n_crossings;
    uint64_t *newcomers; /* for the hard budget */
    limits limits;
    uint64_t *all_shown; /* with limits: what an event is shown if nothing is hidden */
} mover;

static mover take_mover(scratch *memory, const tmkit_bank *bank, const tmkit_rule *rule,
                        int64_t most_events, bool hides) {
    mover m = {.limits = limits_of(bank, rule, hides)};
    if (m.limits.any) m.all_shown = TAKE(memory, uint64_t, m.limits.n_words);
    if (m.all_shown) mark_shown(&m.limits, NULL, 0, m.all_shown);
    for (int type = 0; type < 3; type++) m.events.of[type] = TAKE(memory, event, most_events);
    m.crossings = TAKE(memory, crossing,
                       bank->literal_words + 2 * rule->n_ranges + 1); /* ranges share words */
    m.newcomers = TAKE(memory, uint64_t, rule->hard_budget ? bank->n_literals : 0);
    return m;
}

INLINE bool over_budget(const tmkit_bank *bank, const tmkit_rule *rule, int64_t clause) {
    return (uint64_t)bank->sizes[clause] > (uint64_t)rule->budget; /* none is -1, and so huge */
}

INLINE void add_event(mover *m, int type, bool is_over_budget, event e) {
    if (type == TMKIT_TYPE_IA && is_over_budget) type = TMKIT_TYPE_IB;
    m->events.of[type][m->events.count[type]] = e;
    m->events.count[type] += type != TMKIT_TYPE_IB || e.can_hit;
}

/* A sweep notes the crossings of 64 words at fixed places, and only then appends them. Appending
 * as it goes would make every store's address wait for the word before. */
INLINE void append_crossings(mover *m, int64_t end_word, int64_t count, uint64_t crossed,
                             const uint64_t *gained, const uint64_t *lost) {
    FOR_EACH_BIT(from_end, crossed) {
        int64_t i = count - 1 - from_end;
        m->crossings[m->n_crossings++] =
            (crossing){end_word - 1 - from_end, gained ? gained[i] : 0, lost ? lost[i] : 0};
    }
}

/* The words that a sweep goes through. Here and below, `lim` is NULL where there are no limits. */
INLINE int64_t words_to_sweep(const tmkit_bank *bank, const limits *lim) {
    return lim ? lim->n_words : bank->literal_words;
}

/* Type Ib on the 64 states from `at`. Returns the literals lost. */
INLINE uint64_t forget_word(uint8_t *automata, const uint8_t *salts, int64_t at, const event *e,
                            bytes boundary, const limits *lim) {
    const uint64_t shown = lim ? e->shown[(uint64_t)at / 64] : 0;
    uint64_t lost = 0;
    for (int lane = 0; lane < 64; lane += BYTE_LANES) {
        bytes *states = (bytes *)(automata + at + lane);
        flags hit = hits(e, *(const uints *)(salts + at + lane));
        if (lim) hit &= free_lanes(lim, *states, shown >> lane);
        lost |= bits_of(equal_where(hit, *states, boundary)) << lane;
        *states = step_down(*states, hit);
    }
    return lost;
}

/* One Type Ib event, which is most of all feedback. `next_automata` is fetched on the way. */
INLINE void forget(const tmkit_bank *bank, mover *m, uint8_t *automata,
                   const uint8_t *next_automata, event e, const limits *lim) {
    const bytes boundary = all_bytes(bank->n_states);
    const uint8_t *salts = (const uint8_t *)bank->salts;
    for (int64_t first = 0; first < words_to_sweep(bank, lim); first += 64) {
        const int64_t count = MIN(64, words_to_sweep(bank, lim) - first);
        uint64_t lost[64], crossed = 0;
        for (int64_t i = 0, at = 64 * first; i < count; i++, at += 64) {
            __builtin_prefetch(next_automata + at, 0, 2);
            lost[i] = forget_word(automata, salts, at, &e, boundary, lim);
            crossed += crossed + (lost[i] != 0);
        }
        append_crossings(m, first + count, count, crossed, NULL, lost);
    }
}

INLINE int32_t count_forgotten(const tmkit_bank *bank, uint8_t *automata,
                               const uint8_t *next_automata, event e, const limits *lim,
                               uint64_t *lost) {
    const bytes boundary = all_bytes(bank->n_states);
    const uint8_t *salts = (const uint8_t *)bank->salts;
    int32_t n_lost = 0;
    for (int64_t at = 0, end = 64 * words_to_sweep(bank, lim); at < end; at += 64) {
        __builtin_prefetch(next_automata + at, 0, 2);
        n_lost +=
            __builtin_popcountll(*lost++ = forget_word(automata, salts, at, &e, boundary, lim));
    }
    return n_lost;
}

/* `forget`, for a caller that hides nothing. Writes the swept words of `lost`, and counts its bits.
 */
INLINE int32_t forget_and_count(const tmkit_bank *bank, const mover *m, uint8_t *automata,
                                const uint8_t *next_automata, event e, uint64_t *lost) {
    if (!m->limits.any) return count_forgotten(bank, automata, next_automata, e, NULL, lost);
    const limits lim = m->limits;
    e.shown = m->all_shown;
    return count_forgotten(bank, automata, next_automata, e, &lim, lost);
}

/* Type Ia or II on the 64 states from `at`. Returns the literals gained. The clause fired, so it
 * includes no false literal that is shown: it can lose none, and a push cannot pass the boundary.
 */
INLINE uint64_t reinforce_word(uint8_t *automata, const uint8_t *salts, int64_t at, const event *e,
                               uint64_t rising, uint64_t shown, bytes edge, bytes top,
                               const int type, const bool boost, const limits *lim) {
    uint64_t gained = 0;
    for (int lane = 0; lane < 64; lane += BYTE_LANES) {
        bytes *states = (bytes *)(automata + at + lane), after = *states;
        flags rises = flags_of(rising >> lane);
        if (lim) rises = free_lanes(lim, after, rising >> lane);
        if (type == TMKIT_TYPE_IA) {
            flags hit = hits(e, *(const uints *)(salts + at + lane));
            if (lim) hit &= free_lanes(lim, after, shown >> lane);
            after = step_down(after, boost ? hit : hit & ~rises);
            if (!boost) rises &= ~hit;
            after = choose(rises, smaller(saturating_add(*states, all_bytes(1)), top), after);
        } else {
            after = step_up(after, rises);
        }
        gained |= bits_of(equal_where(rises, *states, edge)) << lane;
        *states = after;
    }
    return gained;
}

/* One such event, with no literal dropped. */
INLINE void reinforce(const tmkit_bank *bank, mover *m, uint8_t *automata,
                      const uint8_t *next_automata, event e, const int type, const bool boost,
                      const limits *lim) {
    const bytes edge = all_bytes(bank->n_states - 1), top = all_bytes(2 * bank->n_states - 1);
    const uint8_t *salts = (const uint8_t *)bank->salts;
    const uint64_t *real = lim ? e.shown : bank->real_literals;
    for (int64_t first = 0; first < words_to_sweep(bank, lim); first += 64) {
        const int64_t count = MIN(64, words_to_sweep(bank, lim) - first);
        uint64_t gained[64], crossed = 0;
        for (int64_t i = 0, at = 64 * first; i < count; i++, at += 64) {
            __builtin_prefetch(next_automata + at, 0, 2);
            const uint64_t truths = e.literals[first + i], shown = real[first + i];
            const uint64_t rising = (type == TMKIT_TYPE_II ? ~truths : truths) & shown;
            gained[i] =
                reinforce_word(automata, salts, at, &e, rising, shown, edge, top, type, boost, lim);
            crossed += crossed + (gained[i] != 0);
        }
        append_crossings(m, first + count, count, crossed, gained, NULL);
    }
}

/* The same with no limits, given the literals that rise. Writes `gained`, and counts its bits. */
INLINE int32_t reinforce_and_count(const tmkit_bank *bank, uint8_t *automata,
                                   const uint8_t *next_automata, const event *e,
                                   const uint64_t *rising, const int type, const bool boost,
                                   uint64_t *gained) {
    const bytes edge = all_bytes(bank->n_states - 1), top = all_bytes(2 * bank->n_states - 1);
    const uint8_t *salts = (const uint8_t *)bank->salts;
    int32_t n_gained = 0;
    for (int64_t word = 0, end = bank->literal_words; word < end; word++) {
        __builtin_prefetch(next_automata + 64 * word, 0, 2);
        gained[word] = reinforce_word(automata, salts, 64 * word, e, rising[word], 0, edge, top,
                                      type, boost, NULL);
        n_gained += __builtin_popcountll(gained[word]);
    }
    return n_gained;
}

INLINE flags where_shown(flags lanes, const event *e, int64_t word, int lane, bool hides) {
    return hides ? lanes & flags_of(e->shown[word] >> lane) : lanes;
}

/* For at most 255 events in all, so that a byte can count them. */
INLINE move_counts count_moves(const event_lists *events, uints salts, int64_t word, int lane,
                               bool boost, bool hides) {
    move_counts counts = {{0}, {0}, {0}};
    for (int64_t i = 0; i < events->count[TMKIT_TYPE_IB]; i++) {
        const event *e = &events->of[TMKIT_TYPE_IB][i];
        counts.down = step_up(counts.down, where_shown(hits(e, salts), e, word, lane, hides));
    }
    for (int64_t i = 0; i < events->count[TMKIT_TYPE_IA]; i++) {
        const event *e = &events->of[TMKIT_TYPE_IA][i];
        flags is_true = flags_of(e->literals[word] >> lane);
        flags hit = flags_of(0), rises = is_true;
        if (e->can_hit) hit = hits(e, salts);
        if (!boost) rises &= ~hit;
        counts.up = step_up(counts.up, where_shown(rises, e, word, lane, hides));
        counts.down = step_up(counts.down, where_shown(hit & ~is_true, e, word, lane, hides));
    }
    for (int64_t i = 0; i < events->count[TMKIT_TYPE_II]; i++) {
        const event *e = &events->of[TMKIT_TYPE_II][i];
        const flags is_false = flags_of(~e->literals[word] >> lane);
        counts.push = step_up(counts.push, where_shown(is_false, e, word, lane, hides));
    }
    return counts;
}

INLINE void move_bytes(const tmkit_bank *bank, mover *m, uint8_t *automata,
                       const uint8_t *next_automata, const event_lists events,
                       const uint64_t *movable, bool boost, const limits *lim) {
    const bytes boundary = all_bytes(bank->n_states);
    const bytes top = all_bytes(lim ? lim->top : 2 * bank->n_states - 1);
    const uint8_t *salts = (const uint8_t *)bank->salts;
    for (int64_t first = 0; first < words_to_sweep(bank, lim); first += 64) {
        const int64_t count = MIN(64, words_to_sweep(bank, lim) - first);
        uint64_t gained[64], lost[64], crossed = 0;
        for (int64_t word = first; word < first + count; word++) {
            __builtin_prefetch(next_automata + 64 * word, 0, 2);
            uint64_t was = 0, now = 0, may_move = movable[word];
            if (lim) may_move &= moving_bits(lim, word);
            for (int lane = 0; lane < 64; lane += BYTE_LANES) {
                bytes *states = (bytes *)(automata + 64 * word + lane), before = *states;
                uints some_salts = *(const uints *)(salts + 64 * word + lane);
                move_counts counts =
                    count_moves(&events, some_salts, word, lane, boost, lim && lim->hides);
                bytes after = moved(before, counts, boundary, top);
                if (lim)
                    after = choose(free_lanes(lim, before, may_move >> lane),
                                   stop_at_bottom(lim, after), before);
                else if (may_move != ~UINT64_C(0))
                    after = choose(flags_of(may_move >> lane), after, before);
                was |= bits_of(at_most(boundary, before)) << lane;
                now |= bits_of(at_most(boundary, after)) << lane;
                *states = after;
            }
            gained[word - first] = now & ~was;
            lost[word - first] = was & ~now;
            crossed += crossed + (was != now);
        }
        append_crossings(m, first + count, count, crossed, gained, lost);
    }
}

/* Any number of events and any state width. */
INLINE void move_wide(const tmkit_bank *bank, mover *m, uint8_t *automata, const int width,
                      const uint64_t *movable, bool boost, const limits *lim) {
    enum { EVENTS_AT_A_TIME = 255 / 3 };
    const int64_t *count = m->events.count, most = MAX(count[0], MAX(count[1], count[2]));
    const int32_t boundary = bank->n_states;
    const int32_t bottom = lim ? lim->bottom : 0, top = lim ? lim->top : boundary - 1 + boundary;
    for (int64_t word = 0; word < words_to_sweep(bank, lim); word++) {
        const uint64_t moving = lim ? movable[word] & moving_bits(lim, word) : movable[word];
        int32_t net[64] = {0}, push[64] = {0};
        for (int64_t done = 0; done < most; done += EVENTS_AT_A_TIME) {
            event_lists some;
            for (int type = 0; type < 3; type++) {
                some.of[type] = m->events.of[type] + MIN(done, count[type]);
                some.count[type] = MIN(EVENTS_AT_A_TIME, count[type] - done);
            }
            union {
                bytes vectors[64 / BYTE_LANES];
                uint8_t lanes[64];
            } up, down, pushed;
            for (int lane = 0; lane < 64; lane += BYTE_LANES) {
                uints salts = *(const uints *)(bank->salts + 16 * word + lane / 4);
                move_counts counts =
                    count_moves(&some, salts, word, lane, boost, lim && lim->hides);
                flags may_move = flags_of(moving >> lane);
                up.vectors[lane / BYTE_LANES] = choose(may_move, counts.up, all_bytes(0));
                down.vectors[lane / BYTE_LANES] = choose(may_move, counts.down, all_bytes(0));
                pushed.vectors[lane / BYTE_LANES] = choose(may_move, counts.push, all_bytes(0));
            }
            for (int i = 0; i < 64; i++) {
                net[i] += up.lanes[i] - down.lanes[i];
                push[i] += pushed.lanes[i];
            }
        }
        uint8_t *states = automata + 64 * word * width;
        union {
            ints vectors[64 / INT_LANES];
            int32_t lanes[64];
        } before, after;
        for (int i = 0; i < 64; i++) {
            int32_t state = before.lanes[i] = state_at(states, width, i);
            int32_t move = net[i] + MIN(push[i], MAX(0, boundary - state));
            move = MAX(bottom - state, MIN(move, top - state));
            after.lanes[i] = state + (lim && !is_free(lim, state) ? 0 : move);
            set_state(states, width, i, after.lanes[i]);
        }
        uint64_t was = 0, now = 0;
        for (int i = 0; i < 64 / INT_LANES; i++) {
            was |= (uint64_t)sign_bits(before.vectors[i] >= boundary) << i * INT_LANES;
            now |= (uint64_t)sign_bits(after.vectors[i] >= boundary) << i * INT_LANES;
        }
        if (was != now) m->crossings[m->n_crossings++] = (crossing){word, now & ~was, was & ~now};
    }
}

INLINE void move_gathered(const tmkit_bank *bank, mover *m, uint8_t *automata,
                          const uint8_t *next_automata, const uint64_t *movable, bool boost,
                          const limits *lim) {
    int64_t *count = m->events.count, total = count[0] + count[1] + count[2];
    if (bank->state_bytes == 4) {
        move_wide(bank, m, automata, 4, movable, boost, lim);
    } else if (bank->state_bytes == 2) {
        move_wide(bank, m, automata, 2, movable, boost, lim);
    } else if (total > 255) {
        move_wide(bank, m, automata, 1, movable, boost, lim);
    } else if (total == 1) {
        /* Constant counts give each type a loop of its own. */
        const int type = count[TMKIT_TYPE_IB]   ? TMKIT_TYPE_IB
                         : count[TMKIT_TYPE_IA] ? TMKIT_TYPE_IA
                                                : TMKIT_TYPE_II;
        event e = *m->events.of[type];
#define MOVE(type)                                                                                 \
    move_bytes(bank, m, automata, next_automata, (event_lists){.of[type] = &e, .count[type] = 1},  \
               movable, boost, lim)
        if (type == TMKIT_TYPE_IB) MOVE(TMKIT_TYPE_IB);
        else if (type == TMKIT_TYPE_IA) MOVE(TMKIT_TYPE_IA);
        else MOVE(TMKIT_TYPE_II);
#undef MOVE
    } else if (total) {
        move_bytes(bank, m, automata, next_automata, m->events, movable, boost, lim);
    }
    count[0] = count[1] = count[2] = 0;
}

APART void move_clause_within_limits(const tmkit_bank *bank, mover *m, uint8_t *automata,
                                     const uint8_t *next_automata, const uint64_t *movable,
                                     bool boost) {
    const limits lim = m->limits;
    move_gathered(bank, m, automata, next_automata, movable, boost, &lim);
}

/* Carry out and clear the gathered events, on the literals in the bit set `movable`. */
static void move_clause(const tmkit_bank *bank, mover *m, uint8_t *automata,
                        const uint8_t *next_automata, const uint64_t *movable, bool boost) {
    if (m->limits.any) move_clause_within_limits(bank, m, automata, next_automata, movable, boost);
    else move_gathered(bank, m, automata, next_automata, movable, boost, NULL);
}

INLINE void move_by_type(const tmkit_bank *bank, mover *m, uint8_t *automata,
                         const uint8_t *next_automata, event e, int type, bool boost,
                         const limits *lim) {
    if (type == TMKIT_TYPE_IB) {
        if (e.can_hit) forget(bank, m, automata, next_automata, e, lim);
    } else if (type == TMKIT_TYPE_II) {
        reinforce(bank, m, automata, next_automata, e, TMKIT_TYPE_II, true, lim);
    } else if (e.can_hit) {
        if (boost) reinforce(bank, m, automata, next_automata, e, TMKIT_TYPE_IA, true, lim);
        else reinforce(bank, m, automata, next_automata, e, TMKIT_TYPE_IA, false, lim);
    } else {
        add_event(m, type, false, e);
        move_clause(bank, m, automata, next_automata, bank->real_literals, boost);
    }
}

APART void move_once_within_limits(const tmkit_bank *bank, mover *m, uint8_t *automata,
                                   const uint8_t *next_automata, const event *only, int type,
                                   bool boost) {
    const limits lim = m->limits;
    event e = *only;
    if (!lim.hides) e.shown = m->all_shown;
    move_by_type(bank, m, automata, next_automata, e, type, boost, &lim);
}

/* A clause's only event in a commit, where states are bytes and all literals move alike. */
static void move_once(const tmkit_bank *bank, mover *m, uint8_t *automata,
                      const uint8_t *next_automata, const event *only, int type, bool boost) {
    if (m->limits.any) move_once_within_limits(bank, m, automata, next_automata, only, type, boost);
    else move_by_type(bank, m, automata, next_automata, *only, type, boost, NULL);
}

/* Of the newly included literals, keep the `room` with the smallest words. */
static void repair_budget(const tmkit_bank *bank, mover *m, int64_t clause, int64_t room,
                          uint64_t repair_key) {
    uint64_t key = tmkit_derive(repair_key, bank->first_clause + clause);
    int64_t n = 0;
    for (const crossing *c = m->crossings; c < m->crossings + m->n_crossings; c++)
        FOR_EACH_BIT(bit, c->gained) {
            uint32_t literal = (uint32_t)(64 * c->word + bit);
            m->newcomers[n++] = (uint64_t)tmkit_word(key, literal) << 32 | literal;
        }
    if (room) qsort(m->newcomers, n, sizeof *m->newcomers, compare_keys);
    for (int64_t i = room; i < n; i++)
        set_state(automata_of(bank, clause), bank->state_bytes, (uint32_t)m->newcomers[i],
                  bank->n_states - 1);
}

INLINE void unlist(uint32_t *list, int32_t size, uint32_t literal, uint32_t padding) {
    uint32_t last = list[size - 1];
    for (int32_t i = 0; i < size; i += INT_LANES) {
        uints *part = (uints *)(list + i);
        *part ^= (uints)(*part == literal) & (literal ^ last);
    }
    list[size - 1] = padding;
}

typedef struct {
    int32_t n_gained, n_lost; /* by the crossings */
    bool repaired;            /* some of those gains were taken back */
} size_change;

/* After moves: enforce a hard budget, and bring the size up to date. */
INLINE size_change resize_clause(tmkit_bank *bank, mover *m, int64_t clause, const tmkit_rule *rule,
                                 uint64_t repair_key) {
    size_change change = {0};
    for (const crossing *c = m->crossings; c < m->crossings + m->n_crossings; c++) {
        change.n_gained += __builtin_popcountll(c->gained);
        change.n_lost += __builtin_popcountll(c->lost);
    }
    const int32_t n_kept = bank->sizes[clause] - change.n_lost;
    const int64_t room = MAX(0, rule->budget - n_kept);
    change.repaired = rule->hard_budget && rule->budget >= 0 && change.n_gained > room;
    if (change.repaired) repair_budget(bank, m, clause, room, repair_key);
    set_size(bank, clause, n_kept + (change.repaired ? (int32_t)room : change.n_gained));
    return change;
}

/* The same, and the list too. */
INLINE void settle_clause(tmkit_bank *bank, mover *m, int64_t clause, const tmkit_rule *rule,
                          uint64_t repair_key) {
    enum { MOST_TO_UNLIST = 12 }; /* past this, listing afresh is quicker */
    const crossing *end = m->crossings + m->n_crossings;
    int32_t size = bank->sizes[clause];
    const size_change change = resize_clause(bank, m, clause, rule, repair_key);
    const bool patchable = MAX(size, bank->sizes[clause]) <= bank->list_capacity &&
                           change.n_lost <= MOST_TO_UNLIST && !change.repaired;
    m->n_crossings = 0;
    if (!patchable) {
        relist(bank, clause);
        return;
    }
    uint32_t *list = list_of(bank, clause);
    for (const crossing *c = m->crossings; change.n_lost && c < end; c++)
        FOR_EACH_BIT(bit, c->lost)
            unlist(list, size--, (uint32_t)(64 * c->word + bit), (uint32_t)bank->n_literals);
    for (const crossing *c = m->crossings; change.n_gained && c < end; c++)
        FOR_EACH_BIT(bit, c->gained) list[size++] = (uint32_t)(64 * c->word + bit);
}

#endif
