/* The learner of rows and pixels, and its clauses' matches on the lookahead.
 *
 * Many outputs that share clauses vote from a 16-bit copy of the weights, for as long as those fit.
 */
#ifndef TMKIT_CPU_STANDARD_LEARN_ROW_MATCHES_H
#define TMKIT_CPU_STANDARD_LEARN_ROW_MATCHES_H

#include "learning/learner.h"
#include "sites/examples.h"
#include "standard/backlog.h"
#include "standard/bank.h"
#include "standard/learn/learner.h"
#include "standard/match/narrow.h"
#include "standard/match/planes.h"
#include "standard/watch.h"

enum { LISTS_AT_A_TIME = MOST_DRAWS }; /* few enough to stay in the nearest cache */

typedef struct {
    standard_learner base;
    example_planes examples;
    plane *matches;      /* by cell, over the lookahead; only a word each while it is narrow */
    narrow_sites narrow; /* has no sites unless matching goes 64 examples at a time */
    int64_t narrow_rows[64], n_narrow_rows;
    int64_t n_rows, n_changes; /* in this lookahead */

    bool has_backlog;
    bool in_turn; /* a clause may get several kinds of event from this commit, one after another */
    ledger ledger;
    uint16_t *included;                    /* rows of literals, from LISTS_AT_A_TIME watch lists */
    uint32_t *columns, *due;               /* those in `wanted`, and those of them that must pay */
    uint64_t *over_budget, *wanted, *left; /* bits by column; the last are left to `teach` */

    /* NULL unless many outputs vote with the same clauses: see `votes_on_rows`. */
    int16_t *short_weights, *firing;
    bool weights_are_short;
} row_learner;

/* After a change to one of the learner's weights. */
INLINE void note_weight(const row_learner *r, int64_t at) {
    if (r->short_weights) r->short_weights[at] = (int16_t)r->base.base.weights[at];
}

/* A cell's matches in one slice of the lookahead. */
INLINE uint32_t slice_of(const row_learner *r, int64_t cell, uint64_t slice) {
    const plane_slice *slices = (plane_slice *)r->matches;
    return r->narrow.all ? slices[2 * cell + slice % 2] : slices[PLANE_SITES / 32 * cell + slice];
}

INLINE uint16_t *included_row(const row_learner *r, int64_t row) {
    return r->included + row * r->base.base.job.bank->watch_lines * LINE_LITERALS;
}

/* From the clause's ordinary list or automata. */
INLINE void match_cell(row_learner *r, int64_t cell, int64_t clause) {
    tmkit_bank *bank = r->base.base.job.bank;
    uint64_t *word = (uint64_t *)r->matches + cell;
    if (!r->narrow.all) match_clause(bank, r->examples.planes, clause, &r->matches[cell]);
    /* A long clause's lines take a sweep to make, so they wait until they are read. */
    else if (!r->has_backlog && bank->sizes[clause] <= bank->list_capacity)
        *word = rematch_narrow(bank, &r->narrow, clause);
    else *word = match_without_lines(bank, r->narrow.truths, clause, r->narrow.all);
}

/* From a row of `included`, which should have been written well before: narrow loads that follow a
 * wide store at once must wait for it. */
INLINE void match_included(const row_learner *r, int64_t cell, const uint16_t *literals,
                           int64_t n_groups) {
    const uint16_t *end = literals + n_groups * LIST_GROUP;
    if (r->narrow.all) {
        uint64_t sites = r->narrow.all;
        do sites = match_literals(r->narrow.truths, literals, LINE_LITERALS / 2, sites);
        while ((literals += LINE_LITERALS / 2) < end);
        ((uint64_t *)r->matches)[cell] = sites;
        return;
    }
    const plane *planes = r->examples.planes;
    plane sites[2] = {ALL_SITES, ALL_SITES};
    do {
        for (int i = 0; i < LIST_GROUP; i++) sites[i / 2 % 2] &= planes[literals[i]];
    } while ((literals += LIST_GROUP) < end);
    r->matches[cell] = sites[0] & sites[1];
}

/* Whether a clause's watch list is all that lists its literals. */
INLINE bool only_watched(const tmkit_bank *bank, int64_t clause) {
    const account a = bank->accounts[clause];
    return a.unlisted || (a.n_groups && bank->sizes[clause] > bank->list_capacity);
}

/* With a backlog: up to LISTS_AT_A_TIME columns, each from the list that is up to date. */
static void match_columns(row_learner *r, int64_t block, const uint32_t *columns, int64_t count) {
    const learner *l = (learner *)r;
    const tmkit_bank *bank = l->job.bank;
    const int64_t first_cell = block * l->stride, first_clause = first_clause_of(l, block);
    const account *accounts = bank->accounts + first_clause;
    for (int64_t i = 0; i < count; i++)
        if (only_watched(bank, first_clause + columns[i]))
            copy_all_included(bank, first_clause + columns[i], included_row(r, i));
    for (int64_t i = 0; i < count; i++) {
        if (only_watched(bank, first_clause + columns[i]))
            match_included(r, first_cell + columns[i], included_row(r, i),
                           accounts[columns[i]].n_groups);
        else match_cell(r, first_cell + columns[i], first_clause + columns[i]);
    }
}

/* The same, for clauses that have just changed. */
static void rematch_columns(row_learner *r, int64_t block, const uint32_t *columns, int64_t count) {
    learner *l = (learner *)r;
    match_columns(r, block, columns, count);
    for (int64_t i = 0; i < count; i++) {
        const int64_t cell = block * l->stride + columns[i];
        l->fired[cell] = slice_of(r, cell, l->slice);
    }
    r->n_changes += count;
}

static void match_block_with_backlog(row_learner *r, int64_t block) {
    const learner *l = (learner *)r;
    tmkit_bank *bank = l->job.bank;
    const int64_t first_clause = first_clause_of(l, block);
    for (int64_t first = 0; first < l->n_columns; first += 8) {
        const int64_t count = MIN(8, l->n_columns - first);
        uint32_t columns[8];
        for (int64_t i = 0; i < count; i++) {
            const int64_t later = first_clause + MIN(first + i + 16, l->n_columns - 1);
            if (only_watched(bank, later)) prefetch_watch_list(bank, later, false);
            else prefetch_literals(bank, later);
            columns[i] = (uint32_t)(first + i);
        }
        match_columns(r, block, columns, count);
    }
}

static void match_cells(row_learner *r) {
    const learner *l = (learner *)r;
    tmkit_bank *bank = l->job.bank;
    for (int64_t block = 0; block < l->n_blocks; block++) {
        const int64_t first = first_clause_of(l, block), cell = block * l->stride;
        if (r->has_backlog) {
            match_block_with_backlog(r, block);
        } else if (r->narrow.all) {
            match_narrow(bank, &r->narrow, first, l->n_columns, (uint64_t *)r->matches + cell);
        } else {
            for (int64_t column = 0; column < l->n_columns; column++) {
                prefetch_literals(bank, first + MIN(column + 32, l->n_columns - 1));
                match_cell(r, cell + column, first + column);
            }
        }
    }
}

#endif
