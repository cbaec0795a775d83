/* Learning from small images, which are matched a slice of 32 at a time.
 *
 * A clause is matched again only when a change could alter an image that is still to come.
 */
#ifndef TMKIT_CPU_STANDARD_LEARN_SMALL_IMAGES_H
#define TMKIT_CPU_STANDARD_LEARN_SMALL_IMAGES_H

#include "learning/learner.h"
#include "learning/lessons.h"
#include "learning/sharing.h"
#include "learning/team.h"
#include "sites/images.h"
#include "sites/patch_cutter.h"
#include "sites/regions.h"
#include "sites/rows.h"
#include "sites/slices.h"
#include "sites/window.h"
#include "standard/bank.h"
#include "standard/checks.h"
#include "standard/learn/by_type.h"
#include "standard/learn/learner.h"
#include "standard/learn/unlisted.h"
#include "standard/match/many_sites.h"
#include "standard/match/pattern.h"
#include "standard/match/picker.h"
#include "standard/match/slices.h"
#include "standard/moves.h"

typedef struct {
    standard_learner base;
    plane *planes;
    slice_matcher matcher;
    patch_picker picker;
    patch_cutter cutter;
    bool *unlisted;
    changed_clauses changed;
    uint32_t to_come; /* the slice's later images, for which alone `fired` is kept true */
} slice_learner;

/* Each change to a clause costs a match on the whole slice. Where an image has many channels and
 * serves many clauses, it is sooner matched by itself while the clauses are *restless*. */
static bool learns_on_slices(tmkit_bank *bank, const learning_job *job) {
    enum { MANY_CHANNELS = 8, FEWEST_PATCHES = 32, ENOUGH_IMAGES = 16, CALM_IMAGES = 20 };
    if (!suits_slices(job->geometry)) return false;
    if (bank->n_matches >= ENOUGH_IMAGES * bank->n_clauses) {
        bank->restless = CALM_IMAGES * bank->n_changes > bank->n_matches;
        bank->n_changes = bank->n_matches = 0;
    }
    const tmkit_window *w = job->geometry->window;
    const bool one_by_one = bank->restless && w->channels >= MANY_CHANNELS &&
                            volume(w->grid) >= FEWEST_PATCHES &&
                            2 * job->table->clauses_per_output >= window_bits(w);
    if (one_by_one) note_path("too restless for slices");
    return !one_by_one;
}

static void take_slice_memory(learner *l, scratch *memory) {
    slice_learner *s = (slice_learner *)l;
    const tmkit_geometry *geometry = l->job.geometry;
    take_standard_memory(&s->base, memory);
    s->planes = take_planes(memory, image_bits(geometry->window));
    s->matcher = take_slice_matcher(memory, l->job.bank, geometry, s->base.movable, l->n_cells);
    s->picker = take_patch_picker(memory, geometry->window, s->matcher.images.shift);
    s->cutter = take_patch_cutter(memory, geometry->window);
    s->base.example.plan = &s->cutter;
    s->changed = take_changed_clauses(memory, l->job.bank);
    s->unlisted = take_unlisted(memory, l);
    l->forgets_apart = s->base.moves_evenly;
}

static void drop_slice_literals(learner *l, uint64_t key) {
    slice_learner *s = (slice_learner *)l;
    draw_movable_literals(&s->base, key);
    for (int64_t cell = 0; cell < l->n_cells; cell++) discard_pattern(&s->matcher, cell);
}

static void look_ahead_on_images(learner *l, const int64_t *rows, int64_t n_rows) {
    plane_images(l->job.geometry, rows, n_rows, ((slice_learner *)l)->planes);
}

STEP int64_t move_to_image(learner *l, int64_t place, int64_t row) {
    slice_learner *s = (slice_learner *)l;
    s->base.example.row = row;
    s->base.n_matches += l->n_cells;
    s->to_come = ~UINT32_C(1) << place % 32;
    if (l->slice == place / 32) return place;
    l->slice = place / 32;
    load_slice(&s->matcher.images, s->planes, l->slice);
    for (int64_t block = 0; block < l->n_blocks; block++) {
        const int64_t first = block * l->stride, end = first + l->n_columns;
        for (int64_t cell = first, clause = first_clause_of(l, block); cell < end;
             cell++, clause++) {
            prefetch_pattern(&s->matcher, MIN(cell + 4, end - 1));
            l->fired[cell] = l->kept[cell] ? match_slice(&s->matcher, cell, clause) : 0;
        }
    }
    return place;
}

STEP void note_image_lesson(learner *l, const lesson *it, int64_t position, UNUSED int64_t place,
                            bool any_firing) {
    slice_learner *s = (slice_learner *)l;
    if (!any_firing) return;
    const int64_t block = block_of(l, it->output), first_cell = block * l->stride;
    const site_pick *picks = s->base.picks, *end = picks + list_picks(&s->base, it, position);
    for (const site_pick *p = picks; p < end; p++)
        prefetch_pattern(&s->matcher, first_cell + p->column);
    show_image(&s->picker.image, l->job.geometry, s->base.example.row);
    for (const site_pick *p = picks; p < end; p++) {
        pattern spare;
        const int64_t clause = first_clause_of(l, block) + p->column;
        const pattern *region = pattern_of(&s->matcher, first_cell + p->column, clause, &spare);
        s->base.teachers[it->number].sites[p->column] = pick_patch(&s->picker, region, p->key);
    }
}

STEP void fetch_pattern(const learner *l, int64_t cell) {
    prefetch_pattern(&((const slice_learner *)l)->matcher, cell);
}

/* Then match those again whose change could alter an image still to come. */
INLINE void amend_patterns(learner *l, int64_t block, const changed_clauses *changed,
                           const bool grown) {
    slice_learner *s = (slice_learner *)l;
    const int64_t first_cell = block * l->stride, first_clause = first_clause_of(l, block);
    uint32_t *fired = l->fired + first_cell, stale[MOVED_AT_ONCE];
    int64_t count = 0;
    for (int64_t i = 0; i < changed->count; i++) {
        const int64_t column = stale[count] = changed->columns[i], cell = first_cell + column;
        const uint64_t *crossed = crossed_by(changed, i);
        s->unlisted[cell] = true;
        const bool differs =
            grown ? tighten_pattern(&s->matcher, cell, crossed)
                  : loosen_pattern(&s->matcher, cell, first_clause + column, crossed);
        count += differs & !!((grown ? fired[column] : ~fired[column]) & s->to_come);
    }
    for (int64_t i = 0; i < count; i++)
        fired[stale[i]] = match_slice(&s->matcher, first_cell + stale[i], first_clause + stale[i]);
}

static void loosen_patterns(learner *l, int64_t block, const changed_clauses *shrunk) {
    amend_patterns(l, block, shrunk, false);
}

static void tighten_patterns(learner *l, int64_t block, const changed_clauses *grown) {
    amend_patterns(l, block, grown, true);
}

static const follower PATTERN_FOLLOWER = {fetch_pattern, loosen_patterns, tighten_patterns};

STEP void teach_on_images(learner *l, int64_t block, int64_t column, int64_t next_column,
                          const lesson *const *lessons, int64_t n_lessons, uint64_t repair_key) {
    slice_learner *s = (slice_learner *)l;
    tmkit_bank *bank = l->job.bank;
    mover *m = &s->base.mover;
    const int64_t clause = first_clause_of(l, block) + column, cell = block * l->stride + column;
    prefetch_pattern(&s->matcher, cell - column + next_column);
    const uint8_t *next_automata = automata_of(bank, clause - column + next_column);
    const int type =
        move_automata(&s->base, clause, column, next_automata, lessons, n_lessons, true);
    if (!m->n_crossings) return;
    resize_clause(bank, m, clause, l->job.rule, repair_key);
    s->unlisted[cell] = true, s->base.n_changes++;
    if (type != MIXED_TYPES) {
        follow_one(&PATTERN_FOLLOWER, &s->base, block, column, type, &s->changed);
    } else {
        discard_pattern(&s->matcher, cell);
        if (s->to_come) l->fired[cell] = match_slice(&s->matcher, cell, clause);
    }
    m->n_crossings = 0;
}

STEP void forget_on_images(learner *l, int64_t block, const lesson *it, const uint32_t *columns,
                           int64_t count) {
    slice_learner *s = (slice_learner *)l;
    forget_by_type(&PATTERN_FOLLOWER, &s->base, block, it, columns, count, &s->changed);
}

static bool reinforce_on_images(learner *l, int64_t block, int64_t n_lessons) {
    slice_learner *s = (slice_learner *)l;
    reinforce_by_type(&PATTERN_FOLLOWER, &s->base, block, n_lessons, &s->changed);
    return false;
}

static void end_image_share(learner *l) {
    slice_learner *s = (slice_learner *)l;
    relist_unlisted(l, s->unlisted);
    report_changes(&s->base);
}

static bool patterns_agree(const pattern *a, const pattern *b) {
    return digest_list(a->tests, a->n_tests) == digest_list(b->tests, b->n_tests) &&
           !memcmp(a->first, b->first, sizeof a->first) &&
           !memcmp(a->last, b->last, sizeof a->last) &&
           !memcmp(a->bounds, b->bounds, sizeof a->bounds);
}

static void check_on_images(learner *l, int64_t block) {
    slice_learner *s = (slice_learner *)l;
    for (int64_t column = 0; column < l->n_columns; column++) {
        const int64_t clause = first_clause_of(l, block) + column,
                      cell = block * l->stride + column;
        check_clause(l->job.bank, clause, 0, s->unlisted[cell]);
        const pattern fresh = read_pattern(&s->matcher.reader, clause);
        const pattern *kept = &s->matcher.patterns[cell];
        expect_fresh(!kept->tests || patterns_agree(kept, &fresh), "pattern of clause", clause);
        expect_fresh(!(s->to_come & (l->fired[cell] ^ (match_pattern_on_slice(&s->matcher, &fresh) &
                                                       l->kept[cell]))),
                     "matches of clause", clause);
    }
}

static const kind_steps SLICE_STEPS = {
    .lookahead = PLANE_SITES,
    .take_memory = take_slice_memory,
    .drop_literals = drop_slice_literals,
    .look_ahead = look_ahead_on_images,
    .move_to = move_to_image,
    .note_lesson = note_image_lesson,
    .teach = teach_on_images,
    .check = IF_CHECKING(check_on_images),
    .teach_block = reinforce_on_images,
    .forget = forget_on_images,
    .end_share = end_image_share,
};

static void learn_on_small_images(shared_span *shared, team *t) {
    slice_learner s = {0};
    learn_on_thread(&SLICE_STEPS, (learner *)&s, shared, t);
}

#endif
