/* Learning from rows with a table of sites, which are matched a slice of 32 at a time. */
#ifndef TMKIT_CPU_STANDARD_LEARN_TAPE_H
#define TMKIT_CPU_STANDARD_LEARN_TAPE_H

#include "learning/learner.h"
#include "learning/sharing.h"
#include "learning/team.h"
#include "sites/tape.h"
#include "standard/bank.h"
#include "standard/checks.h"
#include "standard/learn/learner.h"
#include "standard/learn/unlisted.h"
#include "standard/match/gather_pattern.h"
#include "standard/match/many_sites.h"
#include "standard/match/tape_slices.h"
#include "standard/moves.h"

typedef struct {
    standard_learner base;
    run_matcher matcher;
    bool *unlisted;
} tape_learner;

static void take_tape_memory(learner *l, scratch *memory) {
    tape_learner *s = (tape_learner *)l;
    take_standard_memory(&s->base, memory);
    take_run_matcher(&s->matcher, memory, l->job.bank, l->job.geometry, s->base.movable,
                     l->n_cells);
    s->unlisted = take_unlisted(memory, l);
    s->base.example.cutter = &s->matcher.base.tiles.cutter;
}

static void drop_tape_literals(learner *l, uint64_t key) {
    tape_learner *s = (tape_learner *)l;
    draw_movable_literals(&s->base, key);
    memset(s->matcher.patterns, 0, l->n_cells * sizeof(gather_pattern));
}

static void look_ahead_on_tape(learner *l, const int64_t *rows, int64_t n_rows) {
    plane_tape(&((tape_learner *)l)->matcher.base.tape, rows, n_rows);
}

STEP int64_t move_along_tape(learner *l, int64_t place, int64_t row) {
    tape_learner *s = (tape_learner *)l;
    run_matcher *m = &s->matcher;
    s->base.example.row = row;
    if (l->slice == place / 32) return place;
    l->slice = place / 32;
    load_tape_slice(&m->slice, &m->base.tape, l->slice);
    for (int64_t block = 0; block < l->n_blocks; block++) {
        const int64_t first = block * l->stride, end = first + l->n_columns;
        for (int64_t cell = first, clause = first_clause_of(l, block); cell < end;
             cell++, clause++) {
            prefetch_codes(m, MIN(cell + 4, end - 1));
            const gather_pattern p = kept_pattern(m, cell, clause);
            l->fired[cell] = l->kept[cell] ? match_tape_slice(m, &p) : 0;
        }
    }
    return place;
}

STEP void note_tape_lesson(learner *l, const lesson *it, int64_t position, int64_t place,
                           bool any_firing) {
    tape_learner *s = (tape_learner *)l;
    if (!any_firing) return;
    const int64_t block = block_of(l, it->output), first_cell = block * l->stride;
    const site_pick *picks = s->base.picks, *end = picks + list_picks(&s->base, it, position);
    for (const site_pick *p = picks; p < end; p++)
        prefetch_codes(&s->matcher, first_cell + p->column);
    for (const site_pick *p = picks; p < end; p++) {
        const gather_pattern kept = kept_pattern(&s->matcher, first_cell + p->column,
                                                 first_clause_of(l, block) + p->column);
        s->base.teachers[it->number].sites[p->column] =
            pick_on_tape(&s->matcher, &kept, place, p->key);
    }
}

STEP void teach_on_tape(learner *l, int64_t block, int64_t column, int64_t next_column,
                        const lesson *const *lessons, int64_t n_lessons, uint64_t repair_key) {
    tape_learner *s = (tape_learner *)l;
    tmkit_bank *bank = l->job.bank;
    run_matcher *m = &s->matcher;
    const int64_t clause = first_clause_of(l, block) + column, cell = block * l->stride + column;
    prefetch_codes(m, cell - column + next_column);
    move_automata(&s->base, clause, column, automata_of(bank, clause - column + next_column),
                  lessons, n_lessons, true);
    if (!s->base.mover.n_crossings) return;
    resize_clause(bank, &s->base.mover, clause, l->job.rule, repair_key);
    s->base.mover.n_crossings = 0;
    s->unlisted[cell] = true;
    const gather_pattern p = read_gather_pattern(&m->base.reader, clause);
    if (m->patterns[cell].codes && is_same_pattern(&m->patterns[cell], &p)) return;
    l->fired[cell] = match_tape_slice(m, &p);
    keep_pattern(m, cell, &p);
}

static void end_tape_share(learner *l) { relist_unlisted(l, ((tape_learner *)l)->unlisted); }

static void check_on_tape(learner *l, int64_t block) {
    const tape_learner *s = (tape_learner *)l;
    for (int64_t column = 0; column < l->n_columns; column++) {
        const int64_t clause = first_clause_of(l, block) + column,
                      cell = block * l->stride + column;
        check_clause(l->job.bank, clause, 0, s->unlisted[cell]);
        const gather_pattern fresh = read_gather_pattern(&s->matcher.base.reader, clause);
        const gather_pattern *kept = &s->matcher.patterns[cell];
        expect_fresh(!kept->codes || is_same_pattern(kept, &fresh), "pattern of clause", clause);
        expect_fresh(l->fired[cell] == (match_tape_slice(&s->matcher, &fresh) & l->kept[cell]),
                     "matches of clause", clause);
    }
}

static const kind_steps TAPE_STEPS = {
    .lookahead = PLANE_SITES,
    .take_memory = take_tape_memory,
    .drop_literals = drop_tape_literals,
    .look_ahead = look_ahead_on_tape,
    .move_to = move_along_tape,
    .note_lesson = note_tape_lesson,
    .teach = teach_on_tape,
    .check = IF_CHECKING(check_on_tape),
    .end_share = end_tape_share,
};

static void learn_on_tape(shared_span *shared, team *t) {
    tape_learner s = {0};
    learn_on_thread(&TAPE_STEPS, (learner *)&s, shared, t);
}

#endif
