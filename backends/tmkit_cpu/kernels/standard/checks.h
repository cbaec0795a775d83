/* The standard bank's caches against its automata, for a build that checks them. */
#ifndef TMKIT_CPU_STANDARD_CHECKS_H
#define TMKIT_CPU_STANDARD_CHECKS_H

#include "base/checks.h"
#include "standard/backlog.h"
#include "standard/bank.h"
#include "standard/match/narrow.h"
#include "standard/predict/few_rows.h"

INLINE int64_t count_owed(const tmkit_bank *bank, int64_t clause) {
    return bank->accounts ? bank->accounts[clause].n_owed : 0;
}

/* An automaton's state once it has paid what it owes. `book` may be NULL if nothing is owed. */
static int32_t paid_state(const tmkit_bank *bank, int64_t clause, int64_t literal,
                          const ledger *book) {
    int32_t state = state_at(automata_of(bank, clause), bank->state_bytes, literal);
    for (int64_t i = 0; book && i < count_owed(bank, clause); i++) {
        const debt *d = &book->debts[tickets_of(bank, clause)[i]];
        const uint64_t key = tmkit_derive(d->move_key, book->first_clause + clause);
        if (literal >= book->limits.n_literals || !is_free(&book->limits, state) ||
            debt_hides(book, d, literal))
            continue;
        const bool rising = d->type != TMKIT_TYPE_IB && bit_at(d->rising, literal);
        const bool hit = tmkit_literal_hit(key, (uint32_t)literal, book->forget_chance);
        if (d->type == TMKIT_TYPE_II) state += rising && state < bank->n_states;
        else state += rising ? book->boost || !hit : -hit;
        state = MAX(0, MIN(state, 2 * bank->n_states - 1));
    }
    return state;
}

/* Which of one word's automata then have a state of `lowest` or more. */
static uint64_t paid_from(const tmkit_bank *bank, int64_t clause, int64_t word, int32_t lowest,
                          const ledger *book) {
    int32_t n_raising = 0;
    for (int64_t i = 0; book && i < count_owed(bank, clause); i++)
        n_raising += book->debts[tickets_of(bank, clause)[i]].type != TMKIT_TYPE_IB;
    uint64_t bits =
        states_from(automata_of(bank, clause) + 64 * word, (uint8_t)MAX(0, lowest - n_raising));
    FOR_EACH_BIT(bit, count_owed(bank, clause) ? bits : 0)
        if (paid_state(bank, clause, 64 * word + bit, book) < lowest) bits ^= UINT64_C(1) << bit;
    return bits;
}

/* `included_bits`, likewise. */
static uint64_t paid_bits(const tmkit_bank *bank, int64_t clause, int64_t word,
                          const ledger *book) {
    if (count_owed(bank, clause)) return paid_from(bank, clause, word, bank->n_states, book);
    return included_bits(bank, automata_of(bank, clause), word);
}

static bool list_is_fresh(const tmkit_bank *bank, int64_t clause, int64_t size, uint64_t digest) {
    if (size > bank->list_capacity) return true;
    const uint64_t padding = (bank->list_capacity - size) * digest_of(bank->n_literals);
    const uint32_t *list = list_of(bank, clause);
    return digest_list(list, size) == digest &&
           digest_list(list + size, bank->list_capacity - size) == padding;
}

/* Those of a long clause hold only some of its literals. */
static bool lines_are_fresh(const tmkit_bank *bank, int64_t clause, int64_t size, uint64_t digest) {
    if (!bank->has_lines[clause]) return true;
    const int64_t room = bank->lines_per_clause * LINE_LITERALS;
    for (int64_t i = 0; i < MIN(room, ROUND_UP(MAX(1, size), LINE_LITERALS)); i++) {
        const int64_t literal = line_of(bank, clause, i / LINE_LITERALS)[i % LINE_LITERALS];
        if (literal == bank->n_literals) continue;
        if (literal > bank->n_literals || paid_state(bank, clause, literal, NULL) < bank->n_states)
            return false;
        digest -= digest_of(literal);
    }
    return !digest || size > room;
}

/* It has every automaton that could be included before its slack is out, and no other so high. */
static bool watch_list_is_fresh(const tmkit_bank *bank, int64_t clause, const ledger *book) {
    const watch_line *list = watch_list_of(bank, clause);
    const account a = bank->accounts[clause];
    const int32_t lowest = bank->n_states - a.slack;
    const int64_t n_moving = book && book->debts ? book->limits.n_literals : bank->n_literals;
    uint64_t digest = 0;
    for (int64_t word = 0; word < bank->literal_words; word++)
        FOR_EACH_BIT(bit, paid_from(bank, clause, word, lowest, book))
            digest += 64 * word + (int64_t)bit < n_moving ? digest_of(64 * word + bit) : 0;
    for (int64_t i = 0; i < LINE_LITERALS * lines_in(a.n_groups); i++) {
        const watch_line *line = &list[i / LINE_LITERALS];
        const int64_t at = i % LINE_LITERALS, literal = line->literals[at];
        const int32_t state = line->states[at] >> literal % 2 * 8 & 0xFF;
        if ((line->states[at] >> (8 - literal % 2 * 8) & 0xFF) >= lowest) return false;
        if (state < lowest || (literal >= n_moving && state < bank->n_states)) continue;
        if (literal >= n_moving || i >= a.n_groups * LIST_GROUP ||
            line->salts[at] != bank->salts[literal / 4] >> 16 ||
            state != paid_state(bank, clause, literal, book))
            return false;
        digest -= digest_of(literal);
    }
    return !digest;
}

/* `unlisted` says that a learner has put off the clause's list and lines until its share ends. */
static void check_clause(const tmkit_bank *bank, int64_t clause, const ledger *book,
                         bool unlisted) {
    const account a = bank->accounts ? bank->accounts[clause] : (account){0};
    expect_fresh(a.n_groups || !(a.n_owed || a.slack || a.unlisted), "backlog of clause", clause);
    int64_t size = 0;
    uint64_t digest = 0;
    for (int64_t word = 0; word < bank->literal_words; word++)
        FOR_EACH_BIT(bit, paid_bits(bank, clause, word, book))
            size++, digest += digest_of(64 * word + bit);
    expect_fresh(bank->sizes[clause] == size, "size of clause", clause);
    if (a.n_groups)
        expect_fresh(watch_list_is_fresh(bank, clause, book), "watch list of clause", clause);
    if (unlisted || a.unlisted) return;
    expect_fresh(list_is_fresh(bank, clause, size, digest), "list of clause", clause);
    expect_fresh(lines_are_fresh(bank, clause, size, digest), "lines of clause", clause);
}

static bool is_holder(const holders *it, int64_t clause) {
    return bit_at((const uint64_t *)it->planes, clause % HOLDER_CLAUSES);
}

static bool holders_are_fresh(const tmkit_bank *bank, int64_t clause) {
    const struct holder_index *index = bank->holders;
    const int64_t run = clause / HOLDER_CLAUSES;
    for (int64_t literal = 0; literal < bank->n_literals; literal++) {
        const bool included = paid_state(bank, clause, literal, NULL) >= bank->n_states;
        if (included != is_holder(&index->of[run * bank->n_literals + literal], clause) ||
            (included && !bit_at(index->held + run * bank->literal_words, literal)))
            return false;
    }
    return is_holder(&index->empty[run], clause) == !bank->sizes[clause];
}

/* Between calls, when nothing may be behind. */
static void check_bank(const tmkit_bank *bank) {
    for (int64_t clause = 0; clause < bank->n_clauses; clause++) {
        expect_fresh(!bank->accounts ||
                         !(count_owed(bank, clause) || bank->accounts[clause].unlisted),
                     "backlog of clause", clause);
        check_clause(bank, clause, NULL, false);
        if (bank->settled && bank->holders)
            expect_fresh(holders_are_fresh(bank, clause), "holder index of clause", clause);
    }
}

#endif
