/* Forgetting, put off until it matters.
 *
 * Most events are Type Ib, which only lowers states. An excluded literal then stays excluded, so
 * its state is of no interest until an event comes that may raise it. A *watched* clause therefore
 * applies Type Ib to a list of its included literals alone, and keeps a *ticket* for it. Its
 * automata *owe* those events, and pay them all at the next other one, in one trip from memory.
 *
 * Within a span, the automata and the ordinary list of a watched clause fall behind; its size does
 * not. Both catch up before the span ends, so no other kernel needs to know.
 */
#ifndef TMKIT_CPU_STANDARD_BACKLOG_H
#define TMKIT_CPU_STANDARD_BACKLOG_H

#include "base/planes.h"
#include "learning/learner.h"
#include "learning/policy.h"
#include "standard/bank.h"
#include "standard/limits.h"
#include "standard/match/narrow.h"
#include "standard/moves.h"

enum { MOST_OWED = 24, MOST_WATCH_LINES = 15 };
enum { MOST_HIDDEN_IN_BACKLOG = 8 }; /* literals of one example, each of which is paid singly */

/* How a span's owed events are paid. */
typedef struct {
    const learning_job *job;
    int64_t forget_chance;
    limits limits;
} backlog_terms;

/* A ticket is the event's key, unless examples hide literals. Then it names the lesson. */
INLINE uint64_t lesson_ticket(int64_t position, int64_t output) {
    return (uint64_t)position << 32 | (uint32_t)output;
}

INLINE uint64_t ticket_key(const backlog_terms *terms, int64_t clause, uint64_t ticket) {
    if (!terms->limits.hides) return ticket;
    const learning_job *job = terms->job;
    const uint64_t example = job->span->first_example + (ticket >> 32);
    return tmkit_derive(lesson_key(job->move_stream, example, (uint32_t)ticket),
                        job->first_clause + clause);
}

INLINE const int32_t *ticket_hidden(const backlog_terms *terms, uint64_t ticket) {
    return hidden_at(terms->job, ticket >> 32);
}

INLINE bool ticket_hides(const backlog_terms *terms, uint64_t ticket, int64_t literal) {
    bool hides = false;
    for (int64_t i = 0; i < terms->job->n_hidden; i++)
        hides |= ticket_hidden(terms, ticket)[i] == literal;
    return hides;
}

/* In whole cache lines. A lost literal leaves a gap, which reads as the padding of any list. */
typedef struct {
    uint16_t *literals;
    uint16_t *salts; /* the upper half; the lower is the literal's number over four */
    /* 1 for the lowest included state, and 0 in a gap. It is in the byte that the literal's draw
     * has in its half of a word. */
    uint16_t *heights;
} watch_list;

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
    /* An odd number of lines, as for the ordinary lists. */
    const int64_t n_lines = MIN(MOST_WATCH_LINES, bank->literal_words / 6 | 1);
    scratch *memory = &bank->backlog_memory;
    account *accounts = TAKE(memory, account, bank->n_clauses);
    bank->watch_capacity = n_lines * LINE_LITERALS;
    bank->watch_lists = take_bytes(memory, bank->n_clauses, 3 * n_lines * CACHE_LINE);
    bank->owed = take_bytes(memory, bank->n_clauses, 8 * MOST_OWED);
    if (!memory->failed) bank->accounts = memset(accounts, 0, bank->n_clauses * sizeof(account));
    else release(memory);
    memory->failed = false;
    return bank->accounts;
}

INLINE watch_list watch_list_of(const tmkit_bank *bank, int64_t clause) {
    uint16_t *start = bank->watch_lists + 3 * clause * bank->watch_capacity;
    return (watch_list){start, start + bank->watch_capacity, start + 2 * bank->watch_capacity};
}

INLINE void prefetch_entries(const tmkit_bank *bank, int64_t clause, const uint16_t *entries) {
    __builtin_prefetch(entries);
    __builtin_prefetch(entries +
                       (bank->accounts[clause].n_entries > LINE_LITERALS) * LINE_LITERALS);
}

INLINE void prefetch_account(const tmkit_bank *bank, int64_t clause) {
    const watch_list list = watch_list_of(bank, clause);
    prefetch_entries(bank, clause, list.literals);
    prefetch_entries(bank, clause, list.salts);
    prefetch_entries(bank, clause, list.heights);
    __builtin_prefetch(bank->owed + clause * MOST_OWED + bank->accounts[clause].n_owed);
}

INLINE plane match_watched(const tmkit_bank *bank, const plane *planes, int64_t clause) {
    const uint16_t *literals = watch_list_of(bank, clause).literals;
    plane sites[2] = {ALL_SITES, ALL_SITES};
    for (int64_t done = 0; done < bank->accounts[clause].n_entries; done += LIST_GROUP)
        for (int i = 0; i < LIST_GROUP; i++) sites[i / 2 % 2] &= planes[literals[done + i]];
    return sites[0] & sites[1];
}

INLINE uint64_t match_watched_narrow(const tmkit_bank *bank, const narrow_sites *n,
                                     int64_t clause) {
    const uint16_t *literals = watch_list_of(bank, clause).literals;
    const uint16_t *end = literals + bank->accounts[clause].n_entries;
    uint64_t sites = n->all;
    do sites = match_literals(n->truths, literals, LINE_LITERALS / 2, sites);
    while ((literals += LINE_LITERALS / 2) < end);
    return sites;
}

INLINE void write_entry(const tmkit_bank *bank, watch_list list, int64_t at, uint32_t literal,
                        int32_t height) {
    list.literals[at] = (uint16_t)(height ? literal : bank->n_literals);
    list.salts[at] = (uint16_t)(bank->salts[literal / 4] >> 16);
    list.heights[at] = (uint16_t)(height << literal % 2 * 8);
}

/* The automata must owe nothing. A literal that they exclude leaves a gap. */
INLINE void copy_entry(const tmkit_bank *bank, const uint8_t *automata, watch_list list, int64_t at,
                       uint32_t literal) {
    write_entry(bank, list, at, literal, MAX(0, automata[literal] - bank->n_states + 1));
}

/* A list's last line is filled with gaps, and writing those takes a line of room. */
INLINE bool fits_watch_list(const tmkit_bank *bank, int64_t count) {
    return count + LINE_LITERALS <= bank->watch_capacity;
}

/* A line's length of gaps, from any place. */
INLINE void clear_entries(const tmkit_bank *bank, watch_list list, int64_t first) {
    const ushorts padding = (ushorts){0} + (uint16_t)bank->n_literals;
    for (int i = 0; i < LINE_LITERALS; i += SHORT_LANES)
        memcpy(list.literals + first + i, &padding, sizeof padding);
    memset(list.heights + first, 0, CACHE_LINE);
}

INLINE void end_list(tmkit_bank *bank, int64_t clause, int64_t count) {
    clear_entries(bank, watch_list_of(bank, clause), count);
    bank->accounts[clause] = (account){(uint16_t)count, .watch = LIST_BEHIND};
}

/* False if the clause is too long. */
static bool watch(tmkit_bank *bank, int64_t clause) {
    const int64_t size = bank->sizes[clause];
    if (!fits_watch_list(bank, size)) return false;
    uint32_t afresh[MOST_WATCH_LINES * LINE_LITERALS];
    const uint32_t *literals = size > bank->list_capacity ? afresh : list_of(bank, clause);
    if (literals == afresh) list_literals(bank, clause, afresh, 0);
    for (int64_t i = 0; i < size; i++)
        copy_entry(bank, automata_of(bank, clause), watch_list_of(bank, clause), i, literals[i]);
    end_list(bank, clause, size);
    return true;
}

/* For each literal, the half of its word that has its draw: `draw_words` in 16-bit parts. */
INLINE bytes draw_halves(ushorts literals, ushorts salts, event e) {
    const ushorts low = literals >> 2 ^ (uint16_t)e.key_low;
    const ushorts high = salts ^ (uint16_t)(e.key_low >> 16);
    const ushorts times = (ushorts){0} + (uint16_t)e.multiplier;
    const ushorts upper =
        multiply_high(low, times) + high * times + low * (uint16_t)(e.multiplier >> 16);
    return (bytes)(upper ^ (low * times & ((literals >> 1 & 1) - 1)));
}

/* The entries that are neither hidden from an event nor at the high barrier. */
INLINE flags free_entries(const tmkit_bank *bank, const backlog_terms *terms, uint64_t ticket,
                          ushorts literals, bytes heights) {
    for (int64_t i = 0; terms->limits.hides && i < terms->job->n_hidden; i++)
        heights |= (bytes)(literals == (uint16_t)ticket_hidden(terms, ticket)[i]);
    return at_most(heights, all_bytes((uint8_t)(terms->limits.last_free - bank->n_states + 1)));
}

/* Type Ib for a watched clause, which must owe less than MOST_OWED. True if it lost a literal. */
INLINE bool forget_later(tmkit_bank *bank, int64_t clause, uint64_t key, uint64_t ticket,
                         const backlog_terms *terms, const bool limited) {
    const event e = make_event(key, terms->forget_chance, NULL);
    if (!e.can_hit) return false;
    const account a = bank->accounts[clause];
    const watch_list list = watch_list_of(bank, clause);
    const ushorts padding = (ushorts){0} + (uint16_t)bank->n_literals;
    bank->owed[clause * MOST_OWED + a.n_owed] = ticket;
    bank->accounts[clause] = (account){a.n_entries, a.n_owed + 1, LIST_BEHIND};
    int32_t n_lost = 0, *size = &bank->sizes[clause];
    int64_t i = 0;
    do {
        ushorts *literals = (ushorts *)(list.literals + i);
        bytes heights = *(bytes *)(list.heights + i);
        const bytes draws = draw_halves(*literals, *(ushorts *)(list.salts + i), e);
        flags hit = at_most(draws, all_bytes(e.highest_hit));
        if (limited) hit &= free_entries(bank, terms, ticket, *literals, heights);
        n_lost += __builtin_popcountll(bits_of(equal_where(hit, heights, all_bytes(1))));
        *(bytes *)(list.heights + i) = heights = step_down(heights, hit);
        *literals ^= (*literals ^ padding) & (ushorts)((ushorts)heights == 0);
    } while ((i += SHORT_LANES) < a.n_entries);
    *size -= n_lost;
    return n_lost;
}

/* Each vector of states is loaded and stored once for `n_events`. */
INLINE const uint8_t *pay_some(const tmkit_bank *bank, uint8_t *automata, const event *owed,
                               const int n_events, const uint8_t *ahead, int64_t stride,
                               const limits *lim) {
    const uint8_t *salts = (const uint8_t *)bank->salts;
    const int64_t n_words = words_to_sweep(bank, lim);
    event events[4];
    for (int i = 0; i < n_events; i++) events[i] = owed[i];
    for (int64_t at = 0; at < 64 * n_words; at += 64, ahead += stride * n_events) {
        __builtin_prefetch(ahead, 0, 2);
        for (int lane = 0; lane < 64; lane += BYTE_LANES) {
            const bytes before = *(bytes *)(automata + at + lane);
            bytes states = before;
            for (int i = 0; i < n_events; i++)
                states = step_down(states, hits(&events[i], *(const uints *)(salts + at + lane)));
            if (lim)
                states = choose(free_lanes(lim, before, ~UINT64_C(0)), stop_at_bottom(lim, states),
                                before);
            *(bytes *)(automata + at + lane) = states;
        }
    }
    return ahead;
}

INLINE void pay_events(const tmkit_bank *bank, uint8_t *automata, const event *next, int64_t left,
                       const uint8_t *ahead, const limits *lim) {
    const int64_t stride = 64 / (uint32_t)left;
    for (; left >= 4; left -= 4, next += 4)
        ahead = pay_some(bank, automata, next, 4, ahead, stride, lim);
    if (left == 3) pay_some(bank, automata, next, 3, ahead, stride, lim);
    if (left == 2) pay_some(bank, automata, next, 2, ahead, stride, lim);
    if (left == 1) pay_some(bank, automata, next, 1, ahead, stride, lim);
}

/* `hits`, for one literal. */
INLINE bool hits_literal(const tmkit_bank *bank, const event *e, uint32_t literal) {
    const uint32_t product = (bank->salts[literal / 4] ^ e->key_low) * e->multiplier;
    return (uint8_t)((product ^ product >> 16) >> literal % 4 * 8) <= e->highest_hit;
}

typedef struct {
    int32_t literal, state;
} paid_literal;

/* The hidden literals that a sweep would lower too far, with their right states. Returns how many.
 */
INLINE int64_t pay_hidden(const tmkit_bank *bank, int64_t clause, const backlog_terms *terms,
                          const event *owed, paid_literal *paid) {
    const limits *lim = &terms->limits;
    const uint64_t *tickets = bank->owed + clause * MOST_OWED;
    const int64_t n_owed = bank->accounts[clause].n_owed;
    int64_t count = 0;
    for (int64_t i = 0; i < n_owed; i++)
        for (int64_t place = 0; place < terms->job->n_hidden; place++) {
            const int32_t literal = ticket_hidden(terms, tickets[i])[place];
            if (literal < 0 || literal >= lim->n_literals) continue;
            const int32_t state = automata_of(bank, clause)[literal];
            paid[count] = (paid_literal){literal, state};
            count += (int)hits_literal(bank, &owed[i], literal) & (state > lim->bottom) &
                     is_free(lim, state);
        }
    for (paid_literal *it = paid; it < paid + count; it++) {
        for (int64_t i = 0; i < n_owed; i++)
            it->state -= (int)hits_literal(bank, &owed[i], it->literal) &
                         !ticket_hides(terms, tickets[i], it->literal);
        it->state = MAX(it->state, lim->bottom);
    }
    return count;
}

/* The sweep heeds only the barriers. The few other literals that it moves wrongly are put right. */
APART void pay_within_limits(const tmkit_bank *bank, int64_t clause, const backlog_terms *terms,
                             const uint8_t *next_automata) {
    const limits lim = terms->limits;
    const int64_t n_owed = bank->accounts[clause].n_owed, last_word = lim.n_words - 1;
    event owed[MOST_OWED];
    for (int64_t i = 0; i < n_owed; i++)
        owed[i] = make_event(ticket_key(terms, clause, bank->owed[clause * MOST_OWED + i]),
                             terms->forget_chance, NULL);
    paid_literal paid[MOST_OWED * MOST_HIDDEN_IN_BACKLOG];
    const int64_t n_paid = lim.hides ? pay_hidden(bank, clause, terms, owed, paid) : 0;
    uint8_t *automata = automata_of(bank, clause);
    bytes *last = (bytes *)(automata + 64 * last_word), before[64 / BYTE_LANES];
    memcpy(before, last, sizeof before);
    pay_events(bank, automata, owed, n_owed, next_automata, &lim);
    for (int i = 0; i < 64 / BYTE_LANES; i++)
        last[i] =
            choose(flags_of(moving_bits(&lim, last_word) >> i * BYTE_LANES), last[i], before[i]);
    for (int64_t i = 0; i < n_paid; i++) automata[paid[i].literal] = (uint8_t)paid[i].state;
}

/* Bring a clause's automata up to date. `next_automata` is fetched on the way, at an even pace. */
static void pay(tmkit_bank *bank, int64_t clause, const backlog_terms *terms,
                const uint8_t *next_automata) {
    const int64_t n_owed = bank->accounts[clause].n_owed;
    if (!n_owed) return;
    if (terms->limits.any) {
        pay_within_limits(bank, clause, terms, next_automata);
    } else {
        event owed[MOST_OWED];
        for (int64_t i = 0; i < n_owed; i++)
            owed[i] = make_event(bank->owed[clause * MOST_OWED + i], terms->forget_chance, NULL);
        pay_events(bank, automata_of(bank, clause), owed, n_owed, next_automata, NULL);
    }
    bank->accounts[clause].n_owed = 0;
}

/* After moves on the automata of a watched clause, in place of `settle_clause`. */
INLINE void settle_watched(tmkit_bank *bank, mover *m, int64_t clause, const tmkit_rule *rule,
                           uint64_t repair_key) {
    const int64_t size = bank->sizes[clause], n_entries = bank->accounts[clause].n_entries;
    const size_change change = resize_clause(bank, m, clause, rule, repair_key);
    const crossing *end = m->crossings + m->n_crossings;
    m->n_crossings = 0;
    if (!fits_watch_list(bank, size + change.n_gained)) {
        unwatch(bank, clause);
        relist(bank, clause);
        return;
    }
    const uint8_t *automata = automata_of(bank, clause);
    const watch_list list = watch_list_of(bank, clause);
    int64_t count = 0;
    for (int64_t first = 0; first < n_entries; first += LINE_LITERALS)
        FOR_EACH_BIT(byte, states_from((uint8_t *)(list.heights + first), 1))
            copy_entry(bank, automata, list, count++, list.literals[first + byte / 2]);
    for (const crossing *c = m->crossings; c < end; c++)
        FOR_EACH_BIT(bit, c->gained)
            copy_entry(bank, automata, list, count++, (uint32_t)(64 * c->word + bit));
    end_list(bank, clause, count);
}

/* The same, but sooner, after a `reinforce` that raised all included literals or none. False if
 * the list must be made anew after all. */
INLINE bool amend_watched(tmkit_bank *bank, mover *m, int64_t clause, bool raised) {
    enum { MOST_GAPS = 12 };
    const crossing *end = m->crossings + m->n_crossings;
    int64_t size = bank->sizes[clause], n_entries = bank->accounts[clause].n_entries;
    for (const crossing *c = m->crossings; c < end; c++) size += __builtin_popcountll(c->gained);
    if (size + MOST_GAPS < n_entries || !fits_watch_list(bank, size)) return false;
    const watch_list list = watch_list_of(bank, clause);
    const bytes highest_to_rise = all_bytes((uint8_t)(m->limits.top - bank->n_states));
    for (int64_t i = 0; raised && i < n_entries; i += SHORT_LANES) {
        bytes *heights = (bytes *)(list.heights + i);
        *heights =
            step_up(*heights, at_most(all_bytes(1), *heights) & at_most(*heights, highest_to_rise));
    }
    for (int64_t i = ROUND_UP(MAX(1, n_entries), LINE_LITERALS); i < size; i += LINE_LITERALS)
        clear_entries(bank, list, i);
    n_entries = MAX(n_entries, size);
    int64_t line = -LINE_LITERALS;
    uint64_t gaps = 0;
    for (const crossing *c = m->crossings; c < end; c++)
        FOR_EACH_BIT(bit, c->gained) {
            while (!gaps) {
                line += LINE_LITERALS;
                const uint64_t taken = states_from((uint8_t *)(list.heights + line), 1);
                gaps = ~(taken | taken >> 1) & UINT64_C(0x5555555555555555);
            }
            write_entry(bank, list, line + lowest_bit(gaps) / 2, (uint32_t)(64 * c->word + bit), 1);
            gaps &= gaps - 1;
        }
    m->n_crossings = 0;
    bank->sizes[clause] = (int32_t)size;
    bank->accounts[clause] = (account){(uint16_t)n_entries, .watch = LIST_BEHIND};
    return true;
}

/* At the end of a span: bring the automata and ordinary lists of a run of clauses up to date. */
static void catch_up(tmkit_bank *bank, int64_t first, int64_t end, const backlog_terms *terms) {
    for (int64_t clause = first; clause < end; clause++) {
        if (bank->accounts[clause].watch != LIST_BEHIND) continue;
        const int64_t next = MIN(clause + 1, end - 1);
        prefetch_account(bank, next);
        pay(bank, clause, terms, automata_of(bank, next));
        bank->accounts[clause].watch = WATCHED;
        set_size(bank, clause, bank->sizes[clause]);
        if (bank->sizes[clause] > bank->list_capacity) continue;
        const watch_list list = watch_list_of(bank, clause);
        uint32_t *out = list_of(bank, clause);
        for (int64_t i = 0; i < bank->list_capacity; i += INT_LANES)
            *(uints *)(out + i) = (uints){0} + (uint32_t)bank->n_literals;
        for (int64_t line = 0; line < bank->accounts[clause].n_entries; line += LINE_LITERALS)
            FOR_EACH_BIT(byte, states_from((uint8_t *)(list.heights + line), 1))
                *out++ = list.literals[line + byte / 2];
    }
}

#endif
