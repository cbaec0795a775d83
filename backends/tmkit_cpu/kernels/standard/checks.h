/* The standard bank's caches against its automata, for a build that checks them. */
#ifndef TMKIT_CPU_STANDARD_CHECKS_H
#define TMKIT_CPU_STANDARD_CHECKS_H

#include "base/checks.h"
#include "standard/backlog.h"
#include "standard/bank.h"
#include "standard/match/narrow.h"
#include "standard/predict/few_rows.h"

/* An automaton's state once it has paid what it owes. `terms` may be NULL if nothing is owed. */
static int32_t paid_state(const tmkit_bank *bank, int64_t clause, int64_t literal,
                          const backlog_terms *terms) {
    int32_t state = state_at(automata_of(bank, clause), bank->state_bytes, literal);
    for (int64_t i = 0; terms && bank->accounts && i < bank->accounts[clause].n_owed; i++) {
        const uint64_t ticket = bank->owed[clause * MOST_OWED + i];
        if (literal < terms->limits.n_literals && is_free(&terms->limits, state) &&
            !ticket_hides(terms, ticket, literal))
            state -= tmkit_literal_hit(ticket_key(terms, clause, ticket), (uint32_t)literal,
                                       terms->forget_chance);
    }
    return MAX(state, 0);
}

/* `included_bits`, likewise. */
static uint64_t paid_bits(const tmkit_bank *bank, int64_t clause, int64_t word,
                          const backlog_terms *terms) {
    uint64_t bits = included_bits(bank, automata_of(bank, clause), word);
    FOR_EACH_BIT(bit, bank->accounts && bank->accounts[clause].n_owed ? bits : 0)
        if (paid_state(bank, clause, 64 * word + bit, terms) < bank->n_states)
            bits ^= UINT64_C(1) << bit;
    return bits;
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

static bool watch_list_is_fresh(const tmkit_bank *bank, int64_t clause, uint64_t digest,
                                const backlog_terms *terms) {
    const watch_list list = watch_list_of(bank, clause);
    const int64_t n_entries = bank->accounts[clause].n_entries;
    for (int64_t i = 0; i < ROUND_UP(MAX(1, n_entries), LINE_LITERALS); i++) {
        const int64_t literal = list.literals[i];
        if (literal == bank->n_literals && !list.heights[i]) continue;
        if (literal >= bank->n_literals || i >= n_entries) return false;
        const int32_t height = paid_state(bank, clause, literal, terms) - bank->n_states + 1;
        if (height < 1 || list.heights[i] != height << literal % 2 * 8 ||
            list.salts[i] != bank->salts[literal / 4] >> 16)
            return false;
        digest -= digest_of(literal);
    }
    return !digest;
}

/* `unlisted` says that a learner has put off the clause's list and lines until its share ends. */
static void check_clause(const tmkit_bank *bank, int64_t clause, const backlog_terms *terms,
                         bool unlisted) {
    const account a = bank->accounts ? bank->accounts[clause] : (account){.watch = UNWATCHED};
    expect_fresh(!a.n_owed || a.watch == LIST_BEHIND, "backlog of clause", clause);
    int64_t size = 0;
    uint64_t digest = 0;
    for (int64_t word = 0; word < bank->literal_words; word++)
        FOR_EACH_BIT(bit, paid_bits(bank, clause, word, terms))
            size++, digest += digest_of(64 * word + bit);
    expect_fresh(bank->sizes[clause] == size, "size of clause", clause);
    if (a.watch != UNWATCHED)
        expect_fresh(watch_list_is_fresh(bank, clause, digest, terms), "watch list of clause",
                     clause);
    if (unlisted || a.watch == LIST_BEHIND) return;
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
        expect_fresh(!bank->accounts || bank->accounts[clause].watch != LIST_BEHIND,
                     "backlog of clause", clause);
        check_clause(bank, clause, NULL, false);
        if (bank->settled && bank->holders)
            expect_fresh(holders_are_fresh(bank, clause), "holder index of clause", clause);
    }
}

#endif
