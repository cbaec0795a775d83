/* Feedback, put off until it matters.
 *
 * Few of a clause's automata are near enough to the boundary to cross it soon. A watched clause
 * therefore applies an event to its watch list alone, and keeps a *ticket* for it. Its automata
 * *owe* those events, and pay them all in one trip from memory when the list's slack has run out.
 *
 * Within a span, the automata and the ordinary list of a watched clause fall behind; its size does
 * not. Both catch up before the span ends, so no other kernel needs to know.
 *
 * Tickets name lessons in a *ledger*. Under a hard budget, or with events from several examples in
 * one commit, a clause that fired takes its events at once. This *backlog* stays with the bank once
 * a span has used it, and takes up to three quarters of the automata's memory, or 3 KB a clause.
 */
#ifndef TMKIT_CPU_STANDARD_BACKLOG_H
#define TMKIT_CPU_STANDARD_BACKLOG_H

#include "base/lanes.h"
#include "learning/learner.h"
#include "learning/policy.h"
#include "standard/bank.h"
#include "standard/draws.h"
#include "standard/limits.h"
#include "standard/watch.h"

enum { MOST_HIDDEN_IN_BACKLOG = 8 }; /* literals of one example, each of which is paid singly */

/* A lesson's events of one type. A ticket is the number of one of these in the ledger. */
typedef struct {
    uint64_t move_key;
    int type;
    bool first;             /* no other lesson of its commit has moved these clauses yet */
    const uint64_t *rising; /* the literals that Type Ia or II may raise */
    const int32_t *hidden;  /* those that its example hides */
} debt;

/* What one learner's clauses owe, and the rule by which they pay. */
typedef struct {
    debt *debts;
    uint64_t *bits;
    int64_t n_debts, most_debts, words_used, padded_words;
    int64_t first_clause, forget_chance, n_hidden;
    bool boost;
    limits limits;
} ledger;

/* A few automata are swept sooner than a list is, and few lessons leave little to pay together.
 * Very many gain from a few lessons already. They must not wait for more: spans are sized by
 * time, so on a slow machine those without a backlog would never grow long enough to have one. */
static bool backlog_pays(const tmkit_bank *bank, int64_t lessons_per_clause) {
    const int64_t n_words = bank->literal_words;
    if (n_words < 16 || bank->n_literals > UINT16_MAX) return false;
    return lessons_per_clause >= (n_words >= 128 ? 4 : 4096 / n_words);
}

/* The memory stays with the bank, since making the lists anew would cost a tenth of each span. */
static bool open_backlog(tmkit_bank *bank) {
    if (bank->accounts) return true;
    scratch *memory = &bank->backlog_memory;
    account *accounts = TAKE(memory, account, bank->n_clauses);
    bank->watch_lines = MIN(MOST_WATCH_LINES, bank->literal_words / 6 | 1);
    bank->backlog = take_bytes(memory, bank->n_clauses, account_bytes(bank));
    if (!memory->failed) bank->accounts = memset(accounts, 0, bank->n_clauses * sizeof(account));
    else release(memory);
    memory->failed = false;
    return bank->accounts;
}

/* All must be paid whenever it is full, which should be seldom. But its bits must not crowd a few
 * clauses out of the cache. */
static ledger take_ledger(scratch *memory, const learning_job *job, limits lim, int64_t n_clauses) {
    ledger it = {.most_debts = MIN(4096, MAX(256, 2 * n_clauses)),
                 .padded_words = ROUND_UP(job->bank->literal_words + 1, TABLE_WORDS),
                 .first_clause = job->first_clause,
                 .forget_chance = job->rule->forget_chances[0],
                 .n_hidden = job->n_hidden,
                 .boost = job->rule->boost,
                 .limits = lim};
    it.debts = TAKE(memory, debt, it.most_debts);
    it.bits = take_bytes(memory, it.most_debts, 8 * it.padded_words);
    return it;
}

/* Returns the ticket. The ledger must have room. `shown` has the literals that may move. */
INLINE uint16_t enter_debt(ledger *book, debt d, const uint64_t *literals, const uint64_t *shown) {
    uint64_t *rising = book->bits + book->words_used;
    const uint64_t flip = -(uint64_t)(d.type == TMKIT_TYPE_II);
    const int64_t n_words = d.type == TMKIT_TYPE_IB ? 0 : book->limits.n_words;
    for (int64_t word = 0; word < n_words; word++)
        rising[word] = shown[word] & (literals[word] ^ flip);
    book->words_used += n_words ? book->padded_words : 0;
    d.rising = rising;
    book->debts[book->n_debts] = d;
    return (uint16_t)book->n_debts++;
}

INLINE bool debt_hides(const ledger *book, const debt *d, int64_t literal) {
    bool hides = false;
    for (int64_t i = 0; i < book->n_hidden; i++) hides |= d->hidden[i] == literal;
    return hides;
}

enum { FEW_DRAWS = 3 };
_Static_assert((int)MOST_OWED <= MOST_DRAWS, "a payment draws for all its events at once");

/* What an event does to states. Type II is a RAISE, and so is Type Ia that can hit nothing. A PUSH
 * is a Type II that needs no ceiling: the clause fired, so its false literals are still excluded.
 */
enum { FORGET, PUSH, RAISE, REWARD, BOOSTED_REWARD };

INLINE int effect_of(const ledger *book, int type) {
    if (type == TMKIT_TYPE_IA) return book->boost ? BOOSTED_REWARD : REWARD;
    return type == TMKIT_TYPE_IB ? FORGET : RAISE;
}

/* The state that events of a type raise no further. */
INLINE bytes ceiling_of(const tmkit_bank *bank, int type) {
    return all_bytes((uint8_t)(type == TMKIT_TYPE_II ? bank->n_states : 2 * bank->n_states - 1));
}

INLINE bytes affected(bytes before, const int effect, flags hit, flags rising, bytes ceiling,
                      const limits *lim) {
    bytes after = effect == PUSH    ? step_up(before, rising)
                  : effect == RAISE ? step_up_to(before, rising, ceiling)
                                    : step_down(before, hit);
    if (effect == REWARD || effect == BOOSTED_REWARD) {
        const bytes raised = saturating_add(before, all_bytes(1));
        after = choose(rising, effect == REWARD ? choose(hit, before, raised) : raised, after);
        after = smaller(after, ceiling);
    }
    return lim ? choose(free_lanes(lim, before, ~UINT64_C(0)), after, before) : after;
}

INLINE flags lane_flags(ushorts lanes) { return at_most(all_bytes(128), (bytes)lanes); }

/* One event for a watch list. Its literals go to `out` as `copy_included` leaves them, and are
 * counted. */
INLINE int32_t affect_list(const tmkit_bank *bank, int64_t clause, int64_t n_groups,
                           const int effect, const debt *d, int64_t n_hidden, const halved_event *e,
                           bytes ceiling, uint16_t *out, const limits *lim) {
    const int64_t n_words = lim ? lim->n_words : bank->literal_words;
    watch_line *line = watch_list_of(bank, clause);
    int32_t size = 0;
    for (; n_groups > 0; n_groups -= LINE_LITERALS / LIST_GROUP, line++) {
        ushorts rising[LINE_LITERALS / SHORT_LANES] = {0};
        if (effect != FORGET) look_up_bits(d->rising, n_words, line->literals, rising);
        for (int i = 0; i < LINE_LITERALS / SHORT_LANES; i++, out += SHORT_LANES) {
            const ushorts literals = ((ushorts *)line->literals)[i];
            flags hit = hits_halves(e, literals, ((ushorts *)line->salts)[i]);
            for (int64_t h = 0; lim && effect != RAISE && h < n_hidden; h++)
                hit &= lane_flags((ushorts)(literals != (uint16_t)d->hidden[h]));
            bytes *states = (bytes *)line->states + i;
            const bytes after = *states =
                affected(*states, effect, hit, lane_flags(rising[i]), ceiling, lim);
            size += copy_included(bank, literals, after, out);
        }
    }
    return size;
}

/* Bit i is for the last clause but i. */
typedef struct {
    uint64_t changed; /* its literals may have, and are in its row of `included` */
    uint64_t due;     /* its list could not take the event, so it must pay now */
} outcomes;

INLINE outcomes put_off_as(const tmkit_bank *shared, int64_t first_clause, const uint32_t *columns,
                           int64_t count, const debt d, int64_t n_hidden, uint16_t ticket,
                           const int effect, const event_draws *draws, uint16_t *included,
                           const limits *lim) {
    /* With a copy, the compiler need not read its fields again after every store. */
    tmkit_bank copy = *shared, *bank = &copy;
    copy.accounts += first_clause, copy.sizes += first_clause;
    copy.backlog += first_clause * account_bytes(bank);
    const bytes ceiling = ceiling_of(bank, d.type);
    uint64_t changed = 0, due = 0;
    for (int64_t i = 0; i < count; i++, included += bank->watch_lines * LINE_LITERALS) {
        const int64_t clause = columns[i];
        prefetch_watch_list(bank, columns[i + FETCH_AHEAD], effect != RAISE);
        changed *= 2, due *= 2;
        const bool can_hit = effect != RAISE && draws->highest_hits[i] >= 0;
        if (effect == FORGET && !can_hit) continue;
        const halved_event e = effect == RAISE ? (halved_event){0} : halve_event(draws, i);
        account *a = &bank->accounts[clause];
        const int64_t n_owed = a->n_owed, slack = a->slack, n_groups = a->n_groups;
        tickets_of(bank, clause)[n_owed] = ticket;
        a->n_owed = (uint8_t)(n_owed + 1);
        if (effect != FORGET) a->slack = (uint8_t)(slack - 1);
        const bool fits = (n_owed < MOST_OWED - 1) & !!(effect == FORGET ? n_groups : slack);
        const int64_t n_moved = effect == FORGET ? n_groups : n_groups & -(int64_t)fits;
        const int32_t before = bank->sizes[clause];
        const int32_t size = can_hit ? affect_list(bank, clause, n_moved, effect, &d, n_hidden, &e,
                                                   ceiling, included, lim)
                                     : affect_list(bank, clause, n_moved, RAISE, &d, n_hidden, &e,
                                                   ceiling, included, lim);
        bank->sizes[clause] = before ^ ((size ^ before) & -fits);
        changed += size != before, due += !fits;
    }
    return (outcomes){changed & ~due, due};
}

/* Give up to MOST_DRAWS clauses a ticket, and their watch lists its event, with no branch on the
 * outcome. `columns` is followed by DRAWS_AT_A_TIME valid ones. */
APART outcomes put_off_events(const tmkit_bank *bank, const ledger *book, int64_t first_clause,
                              const uint32_t *columns, int64_t count, uint16_t ticket,
                              uint16_t *included) {
    const debt d = book->debts[ticket];
    const int effect = effect_of(book, d.type);
    event_draws draws;
    /* Vectors take long to multiply 64 bits, which only enough events repay. */
    const int64_t n_draws = effect == RAISE ? 0 : count;
    for (int i = 0; i < FEW_DRAWS && i < n_draws && n_draws <= FEW_DRAWS; i++)
        draw_event(&draws, i, d.move_key, book->first_clause + first_clause + columns[i],
                   book->forget_chance);
    for (int64_t first = 0; n_draws > FEW_DRAWS && first < n_draws; first += DRAWS_AT_A_TIME)
#pragma GCC unroll 1
        for (int i = 0; i < DRAWS_AT_A_TIME; i++)
            draw_event(&draws, first + i, d.move_key,
                       book->first_clause + first_clause + columns[first + i], book->forget_chance);
    const limits lim = book->limits;
#define WITH(effect, lim)                                                                          \
    put_off_as(bank, first_clause, columns, count, d, book->n_hidden, ticket, effect, &draws,      \
               included, lim)
#define AS(effect) (lim.any ? WITH(effect, &lim) : WITH(effect, NULL))
    if (effect == FORGET) return AS(FORGET);
    return effect == RAISE ? AS(RAISE) : effect == REWARD ? AS(REWARD) : AS(BOOSTED_REWARD);
#undef AS
#undef WITH
}

/* A clause's automata while they pay, and others that are fetched meanwhile at an even pace. */
typedef struct {
    uint8_t *automata;
    const uint8_t *salts, *ahead;
    int64_t n_words, stride; /* for each word of each event */
    const uint16_t *tickets;
    const ledger *book;
    const event_draws *draws;
} payment;

INLINE const debt *owed_debt(const payment *p, int64_t i) { return &p->book->debts[p->tickets[i]]; }

/* `hits`, for one literal. */
INLINE bool hits_literal(const payment *p, int64_t i, uint32_t literal) {
    const event e = drawn_event(p->draws, i);
    const uint32_t product = (((const uint32_t *)p->salts)[literal / 4] ^ e.key_low) * e.multiplier;
    return (uint8_t)((product ^ product >> 16) >> literal % 4 * 8) <= e.highest_hit;
}

/* A sweep heeds only the barriers. These are the hidden literals that it would lower too far. */
typedef struct {
    int64_t count;
    int32_t literals[4 * MOST_HIDDEN_IN_BACKLOG], states[4 * MOST_HIDDEN_IN_BACKLOG];
} spared;

/* For one event of any type, or up to four of Type Ib. */
INLINE void find_spared(const payment *p, int64_t first, int n_events, const limits *lim,
                        spared *out) {
    int64_t count = 0;
    for (int64_t i = first; i < first + n_events; i++)
        for (int64_t place = 0; place < p->book->n_hidden; place++) {
            const int32_t literal = out->literals[count] = owed_debt(p, i)->hidden[place];
            if (literal >= 0)
                count += (int)hits_literal(p, i, literal) & is_free(lim, p->automata[literal]);
        }
    for (int64_t at = 0; at < count; at++) {
        const int32_t literal = out->literals[at];
        int32_t state = p->automata[literal];
        for (int64_t i = first; i < first + n_events; i++)
            state -=
                (int)hits_literal(p, i, literal) & !debt_hides(p->book, owed_debt(p, i), literal);
        out->states[at] =
            literal < lim->n_literals ? MAX(state, lim->bottom) : p->automata[literal];
    }
    out->count = count;
}

INLINE void restore_spared(const payment *p, const spared *it) {
    for (int64_t at = 0; at < it->count; at++)
        p->automata[it->literals[at]] = (uint8_t)it->states[at];
}

INLINE void pay_one(payment *p, int64_t i, const int effect, bytes ceiling, const limits *lim) {
    const event e = drawn_event(p->draws, i);
    const uint64_t *rising = owed_debt(p, i)->rising;
    const bool spares = lim && lim->hides && effect != PUSH && effect != RAISE;
    spared hidden;
    if (spares) find_spared(p, i, 1, lim, &hidden);
    for (int64_t word = 0; word < p->n_words; word++, p->ahead += p->stride) {
        __builtin_prefetch(p->ahead);
        for (int lane = 0; lane < 64; lane += BYTE_LANES) {
            bytes *states = (bytes *)(p->automata + 64 * word + lane);
            const flags hit = hits(&e, *(const uints *)(p->salts + 64 * word + lane));
            *states = affected(*states, effect, hit, flags_of(rising[word] >> lane), ceiling, lim);
        }
    }
    if (spares) restore_spared(p, &hidden);
}

/* Type Ib. Each vector of states is loaded and stored once for `n_events`. */
INLINE void pay_some(payment *p, int64_t first, const int n_events, const limits *lim) {
    event events[4];
    for (int i = 0; i < n_events; i++) events[i] = drawn_event(p->draws, first + i);
    spared hidden;
    hidden.count = 0;
    if (lim && lim->hides) find_spared(p, first, n_events, lim, &hidden);
    const bool counts = LEVEL != LEVEL_AVX512 || lim; /* with masks, a step costs no more */
    for (int64_t word = 0; word < p->n_words; word++, p->ahead += p->stride * n_events) {
        __builtin_prefetch(p->ahead);
        for (int lane = 0; lane < 64; lane += BYTE_LANES) {
            bytes *states = (bytes *)(p->automata + 64 * word + lane), after = *states, down = {0};
            for (int i = 0; i < n_events; i++) {
                const flags hit = hits(&events[i], *(const uints *)(p->salts + 64 * word + lane));
                if (counts) down = step_up(down, hit);
                else after = step_down(after, hit);
            }
            if (lim)
                down = choose(at_most(after, all_bytes((uint8_t)lim->last_free)),
                              smaller(down, saturating_sub(after, all_bytes((uint8_t)lim->bottom))),
                              all_bytes(0));
            *states = counts ? saturating_sub(after, down) : after;
        }
    }
    restore_spared(p, &hidden);
}

INLINE void pay_in_order(const tmkit_bank *bank, int64_t clause, const ledger *book,
                         const uint8_t *next_automata, const limits *lim) {
    const int64_t n_owed = bank->accounts[clause].n_owed;
    const uint16_t *tickets = tickets_of(bank, clause);
    const debt *debts = book->debts;
    event_draws draws;
    uint64_t raising = 0;
    memset(draws.keys + (n_owed - 1) / DRAWS_AT_A_TIME * DRAWS_AT_A_TIME, 0, 8 * DRAWS_AT_A_TIME);
    for (int64_t i = n_owed; i--;) {
        const debt *d = &debts[tickets[i]];
        __builtin_prefetch(d->rising);
        draws.keys[i] = d->move_key;
        raising += raising + (d->type != TMKIT_TYPE_IB);
    }
    for (int64_t first = 0; first < n_owed; first += DRAWS_AT_A_TIME)
#pragma GCC unroll 1
        for (int i = 0; i < DRAWS_AT_A_TIME; i++)
            draw_event(&draws, first + i, draws.keys[first + i], book->first_clause + clause,
                       book->forget_chance);
    payment p = {automata_of(bank, clause),
                 (const uint8_t *)bank->salts,
                 next_automata,
                 lim ? lim->n_words : bank->literal_words,
                 CEIL_DIV(64, (uint32_t)n_owed),
                 tickets,
                 book,
                 &draws};
    for (int64_t i = 0;; i++, raising &= raising - 1) {
        const int64_t end = MIN(n_owed, lowest_bit(raising));
        for (; end - i >= 4; i += 4) pay_some(&p, i, 4, lim);
        if (end - i == 3) pay_some(&p, i, 3, lim);
        if (end - i == 2) pay_some(&p, i, 2, lim);
        if (end - i == 1) pay_some(&p, i, 1, lim);
        if ((i = end) == n_owed) return;
        const debt *d = &debts[tickets[i]];
        const bytes ceiling = ceiling_of(bank, d->type);
        if (d->type == TMKIT_TYPE_II && d->first) pay_one(&p, i, PUSH, ceiling, lim);
        else if (d->type == TMKIT_TYPE_II || !drawn_event(&draws, i).can_hit)
            pay_one(&p, i, RAISE, ceiling, lim);
        else if (book->boost) pay_one(&p, i, BOOSTED_REWARD, ceiling, lim);
        else pay_one(&p, i, REWARD, ceiling, lim);
    }
}

APART void pay_within_limits(const tmkit_bank *bank, int64_t clause, const ledger *book,
                             const uint8_t *next_automata) {
    const limits lim = book->limits;
    /* The sweeps also lower the rest of the last word. */
    bytes *last = (bytes *)(automata_of(bank, clause) + 64 * (lim.n_words - 1)),
          before[64 / BYTE_LANES];
    memcpy(before, last, sizeof before);
    pay_in_order(bank, clause, book, next_automata, &lim);
    for (int i = 0; i < 64 / BYTE_LANES; i++)
        last[i] = choose(flags_of(moving_bits(&lim, lim.n_words - 1) >> i * BYTE_LANES), last[i],
                         before[i]);
}

/* Bring a clause's automata up to date. `next_automata` is fetched on the way. */
static void pay(tmkit_bank *bank, int64_t clause, const ledger *book,
                const uint8_t *next_automata) {
    if (!bank->accounts[clause].n_owed) return;
    if (book->limits.any) pay_within_limits(bank, clause, book, next_automata);
    else pay_in_order(bank, clause, book, next_automata, NULL);
    bank->accounts[clause].n_owed = 0;
}

static void pay_all(tmkit_bank *bank, int64_t first, int64_t end, const ledger *book) {
    for (int64_t clause = first; clause < end; clause++) {
        const int64_t next = MIN(clause + 1, end - 1);
        __builtin_prefetch(tickets_of(bank, next));
        pay(bank, clause, book, automata_of(bank, next));
    }
}

/* At the end of a span: bring the automata and ordinary lists of a run of clauses up to date. */
static void catch_up(tmkit_bank *bank, int64_t first, int64_t end, const ledger *book) {
    for (int64_t clause = first; clause < end; clause++) {
        account *a = &bank->accounts[clause];
        if (book->limits.any) a->slack = 0; /* another rule may move what was left out */
        if (!a->n_owed && !a->unlisted) continue;
        const int64_t next = MIN(clause + 1, end - 1);
        __builtin_prefetch(tickets_of(bank, next));
        prefetch_watch_list(bank, next, false);
        __builtin_prefetch(list_of(bank, next));
        pay(bank, clause, book, automata_of(bank, next));
        if (a->unlisted) list_watched(bank, clause);
    }
}

#endif
