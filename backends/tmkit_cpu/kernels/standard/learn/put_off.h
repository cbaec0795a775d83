/* A commit on rows with a backlog: a lesson's events go to the watch lists, one type at a time. */
#ifndef TMKIT_CPU_STANDARD_LEARN_PUT_OFF_H
#define TMKIT_CPU_STANDARD_LEARN_PUT_OFF_H

#include "base/checks.h"
#include "base/lanes.h"
#include "learning/learner.h"
#include "learning/lessons.h"
#include "standard/backlog.h"
#include "standard/bank.h"
#include "standard/learn/row_matches.h"
#include "standard/watch.h"

INLINE void prefetch_account(const tmkit_bank *bank, int64_t clause) {
    __builtin_prefetch(tickets_of(bank, clause));
    prefetch_watch_list(bank, clause, true);
}

/* Pay for the clauses in `due`, and watch them anew. */
static void renew_due(row_learner *r, int64_t block, int64_t count, bool size_tells) {
    learner *l = (learner *)r;
    tmkit_bank *bank = l->job.bank;
    const int64_t first_clause = first_clause_of(l, block);
    for (int64_t first = 0; first < count; first += LISTS_AT_A_TIME) {
        uint32_t changed[LISTS_AT_A_TIME];
        int64_t n_changed = 0;
        for (int64_t i = first; i < MIN(count, first + LISTS_AT_A_TIME); i++) {
            const int64_t clause = first_clause + r->due[i], size = bank->sizes[clause];
            const int64_t next = first_clause + r->due[MIN(i + 1, count - 1)];
            prefetch_account(bank, next);
            pay(bank, clause, &r->ledger, automata_of(bank, next));
            watch(bank, clause, r->ledger.limits.n_words, true);
            changed[n_changed] = r->due[i];
            n_changed += !size_tells | (bank->sizes[clause] != size);
        }
        rematch_columns(r, block, changed, n_changed);
    }
}

/* Match the columns whose rows of `included` have changed, with bits as in `outcomes`. */
APART void match_changed(row_learner *shared, int64_t block, const uint32_t *columns, int64_t count,
                         uint64_t changed) {
    const learner *l = (learner *)shared;
    const row_learner r = {
        .examples = shared->examples, .matches = shared->matches, .narrow = shared->narrow};
    account *accounts = l->job.bank->accounts + first_clause_of(l, block);
    const int64_t first_cell = block * l->stride, slice = l->slice;
    const int64_t pitch = l->job.bank->watch_lines * LINE_LITERALS;
    const uint16_t *included = shared->included;
    uint32_t *fired = l->fired;
    FOR_EACH_BIT(from_end, changed) {
        const int64_t i = count - 1 - from_end;
        accounts[columns[i]].unlisted = true;
        match_included(&r, first_cell + columns[i], included + i * pitch,
                       accounts[columns[i]].n_groups);
    }
    FOR_EACH_BIT(from_end, changed) {
        const int64_t cell = first_cell + columns[count - 1 - from_end];
        fired[cell] = slice_of(&r, cell, slice);
    }
    shared->n_changes += __builtin_popcountll(changed);
}

/* For clauses that fired, and have no other lesson for the same output in this commit. */
INLINE void learn_listed_weights(row_learner *r, const lesson *it, const uint32_t *columns,
                                 int64_t count) {
    const learner *l = (learner *)r;
    const tmkit_vote_table table = *l->job.table;
    const int64_t first = it->output * l->stride, direction = it->direction;
    for (int64_t i = 0; i < count; i++) {
        int32_t *weight = &l->weights[first + columns[i]];
        *weight = changed_weight(&table, *weight, direction);
        note_weight(r, first + columns[i]);
    }
}

/* A few are listed one by one, and many by vectors. */
INLINE int64_t list_wanted(const row_learner *r, uint32_t *columns) {
    const int64_t n_words = CEIL_DIV(r->base.base.stride, 64);
    int64_t count = 0, n_wanted = 0;
    for (int64_t word = 0; word < n_words; word++)
        n_wanted += __builtin_popcountll(r->wanted[word]);
    for (int64_t word = 0; n_wanted < 4 + n_words / 4 && word < n_words; word++)
        FOR_EACH_BIT(bit, r->wanted[word]) columns[count++] = (uint32_t)(64 * word + bit);
    for (int64_t word = 0; count < n_wanted; word++) {
        const uint64_t wanted = r->wanted[word];
        for (int lane = 0; lane < 64; lane += INT_LANES)
            count += store_lanes(columns + count, lane_numbers() + (uint32_t)(64 * word + lane),
                                 wanted >> lane & ((1 << INT_LANES) - 1));
    }
    return count;
}

/* A lesson's events of one type, for the columns in `wanted`. `size_tells` is whether a clause
 * whose size they keep also keeps its literals. */
APART void put_off_wanted(row_learner *r, int64_t block, const lesson *it, int type,
                          bool size_tells) {
    learner *l = (learner *)r;
    tmkit_bank *bank = l->job.bank;
    ledger *book = &r->ledger;
    const int64_t first_clause = first_clause_of(l, block);
    uint32_t *columns = r->columns;
    const int64_t count = list_wanted(r, columns);
    memset(columns + count, 0, DRAWS_AT_A_TIME * sizeof *columns);
    for (int i = 0; i < MIN(count, FETCH_AHEAD); i++)
        prefetch_account(bank, first_clause + columns[i]);
    if (book->n_debts == book->most_debts) {
        for (int64_t i = 0; i < l->n_blocks; i++)
            pay_all(bank, first_clause_of(l, i), first_clause_of(l, i) + l->n_columns, book);
        book->n_debts = book->words_used = 0;
        note_path("ledger full");
    }
    if (type != TMKIT_TYPE_IB) learn_listed_weights(r, it, columns, count);
    const teacher *t = &r->base.teachers[it->number];
    const uint64_t *shown = t->shown           ? t->shown
                            : book->limits.any ? r->base.mover.all_shown
                                               : bank->real_literals;
    const debt d = {it->move_key, type, .first = it == l->of_block[0] || !r->in_turn,
                    .hidden = t->shown ? hidden_at(&l->job, it->position) : NULL};
    const uint16_t ticket = enter_debt(book, d, t->literals, shown);
    int64_t n_due = 0;
    for (int64_t first = 0; first < count; first += LISTS_AT_A_TIME) {
        const int64_t n = MIN(LISTS_AT_A_TIME, count - first);
        const uint32_t *some = columns + first;
        outcomes got = put_off_events(bank, book, first_clause, some, n, ticket, r->included);
        if (type != TMKIT_TYPE_IB && got.changed)
            note_path(type == TMKIT_TYPE_IA ? "reward put off" : "push put off");
        if (!size_tells) got.changed = ~got.due & ~UINT64_C(0) >> (64 - n);
        if (got.changed) match_changed(r, block, some, n, got.changed);
        FOR_EACH_BIT(i, got.due) r->due[n_due++] = some[n - 1 - i];
    }
    renew_due(r, block, n_due, size_tells);
}

/* The first `count` numbers that are above `bound`, as the bits of a word. */
INLINE uint64_t numbers_above(const int32_t *numbers, int64_t count, int32_t bound) {
    uint64_t bits = 0;
    int64_t i = 0;
    for (; i + INT_LANES <= MIN(64, count); i += INT_LANES) {
        ints some;
        memcpy(&some, numbers + i, sizeof some);
        bits |= (uint64_t)sign_bits(some > bound) << i;
    }
    for (; i < MIN(64, count); i++) bits |= (uint64_t)(numbers[i] > bound) << i;
    return bits;
}

/* Note the columns that are over their budget, and in `left` those whose events cannot be put off.
 * Returns whether any clause that fired has an event.
 *
 * A commit adds up a clause's moves before it bounds them. One after another they give the same if
 * they all lower states, or if they come from one example and its pushes go first and end at no
 * barrier. */
INLINE bool sort_columns(row_learner *r, int64_t block, int64_t n_lessons) {
    const learner *l = (learner *)r;
    const tmkit_rule *rule = l->job.rule;
    const lesson **lessons = l->of_block;
    const int32_t *sizes = l->job.bank->sizes + first_clause_of(l, block);
    const bool in_turn = r->in_turn = lessons[0]->position == lessons[n_lessons - 1]->position &&
                                      r->ledger.limits.last_free >= l->job.bank->n_states;
    const bool hard = rule->hard_budget, budgeted = rule->budget >= 0 && rule->budget < INT32_MAX;
    const int32_t budget = (int32_t)rule->budget;
    uint64_t any_firing = 0;
    for (int64_t word = 0, end = CEIL_DIV(l->stride, 64); word < end; word++) {
        uint64_t once = 0, twice = 0, firing = 0;
        for (int64_t i = 0; i < n_lessons; i++) {
            const uint64_t chosen = ((column_bits *)lessons[i]->chosen)[word];
            twice |= once & chosen, once |= chosen;
            firing |= chosen & ((column_bits *)lessons[i]->fired)[word];
        }
        const uint64_t left = r->left[word] = hard ? firing : in_turn ? 0 : firing & twice;
        any_firing |= firing & ~left;
        r->over_budget[word] =
            budgeted && !hard ? numbers_above(sizes + 64 * word, l->n_columns - 64 * word, budget)
                              : 0;
    }
    return any_firing;
}

/* Take the columns that get this type of event out of a lesson's `chosen`, and give it to them.
 * Type II must come first and Type Ib last, so that weights are read before they change. */
INLINE void put_off_type(row_learner *r, int64_t block, const lesson *it, const int type,
                         bool size_tells) {
    const learner *l = (learner *)r;
    column_bits *chosen = (column_bits *)it->chosen;
    const column_bits *fired = (column_bits *)it->fired;
    const uint64_t *left = r->left;
    const int32_t *weights = l->weights + it->output * l->stride;
    const uint64_t flip = -(uint64_t)(it->direction > 0);
    const int64_t stride = l->stride;
    uint64_t any = 0;
    for (int64_t word = 0; word < CEIL_DIV(stride, 64); word++) {
        uint64_t wanted = chosen[word] & ~left[word];
        if (type != TMKIT_TYPE_IB) wanted &= fired[word];
        if (type == TMKIT_TYPE_II)
            wanted &= numbers_above(weights + 64 * word, stride - 64 * word, -1) ^ flip;
        if (type == TMKIT_TYPE_IA) { /* over budget, it forgets instead, but its weight learns */
            FOR_EACH_BIT(bit, wanted & r->over_budget[word])
                learn_listed_weights(r, it, &(uint32_t){(uint32_t)(64 * word + bit)}, 1);
            wanted &= ~r->over_budget[word];
        }
        chosen[word] ^= wanted;
        any |= r->wanted[word] = wanted;
    }
    if (any) put_off_wanted(r, block, it, type, size_tells);
}

STEP bool put_off_on_rows(learner *l, int64_t block, int64_t n_lessons) {
    row_learner *r = (row_learner *)l;
    if (!r->has_backlog) return false;
    const bool any_firing = sort_columns(r, block, n_lessons);
    for (int64_t i = 0; any_firing && i < n_lessons; i++)
        put_off_type(r, block, l->of_block[i], TMKIT_TYPE_II, true);
    /* Only after a push can Type Ia find a false literal to lose. */
    for (int64_t i = 0; any_firing && i < n_lessons; i++)
        put_off_type(r, block, l->of_block[i], TMKIT_TYPE_IA, !r->in_turn || n_lessons == 1);
    for (int64_t i = 0; i < n_lessons; i++)
        put_off_type(r, block, l->of_block[i], TMKIT_TYPE_IB, true);
    uint64_t any_left = 0;
    for (int64_t word = 0; word < CEIL_DIV(l->stride, 64); word++) any_left |= r->left[word];
    if (any_left) note_path("backlog paid for a commit");
    return !any_left;
}

#endif
