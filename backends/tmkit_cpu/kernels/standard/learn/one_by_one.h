/* Learning from large images, large tables and graphs, which fill the planes with their own sites.
 */
#ifndef TMKIT_CPU_STANDARD_LEARN_ONE_BY_ONE_H
#define TMKIT_CPU_STANDARD_LEARN_ONE_BY_ONE_H

#include "learning/learner.h"
#include "learning/policy.h"
#include "learning/sharing.h"
#include "learning/team.h"
#include "sites/many_sites.h"
#include "standard/bank.h"
#include "standard/checks.h"
#include "standard/learn/learner.h"
#include "standard/match/many_sites.h"
#include "standard/match/patches.h"
#include "standard/moves.h"

typedef struct {
    standard_learner base;
    site_matcher sites;
} site_learner;

static void take_site_memory(learner *l, scratch *memory) {
    site_learner *s = (site_learner *)l;
    const learning_job *job = &l->job;
    take_standard_memory(&s->base, memory);
    const site_tiles tiles =
        take_site_tiles(memory, job->geometry, job->bank->n_features, job->span->rows, 0,
                        job->span->n_examples, l->longest_commit);
    s->sites = take_site_matcher(memory, job->bank, tiles, s->base.movable, l->n_cells);
    if (is_graph(&tiles)) s->base.nodes = &s->sites.tiles.nodes;
}

static void drop_site_literals(learner *l, uint64_t key) {
    site_learner *s = (site_learner *)l;
    draw_movable_literals(&s->base, key);
    for (int64_t block = 0; block < l->n_blocks; block++)
        for (int64_t column = 0; column < l->n_columns; column++)
            compile_clause(&s->sites, block * l->stride + column,
                           first_clause_of(l, block) + column);
}

STEP int64_t move_to_sites(learner *l, UNUSED int64_t place, int64_t row) {
    site_learner *s = (site_learner *)l;
    s->base.example = open_example(&s->sites, row);
    return 0;
}

STEP int64_t votes_on_sites(learner *l, int64_t output, int64_t place, bool first_of_example) {
    if (first_of_example || !l->job.table->shared) {
        const int64_t block = block_of(l, output), first = block * l->stride;
        fire_clauses(&((site_learner *)l)->sites, first, first_clause_of(l, block), l->n_columns,
                     l->fired + first);
        for (int64_t cell = first; cell < first + l->n_columns; cell += INT_LANES)
            *(uints *)(l->fired + cell) &= *(const uints *)(l->kept + cell);
    }
    return partial_votes(l, output, place);
}

STEP void note_site_lesson(learner *l, const lesson *it, int64_t position, UNUSED int64_t place,
                           bool any_firing) {
    site_learner *s = (site_learner *)l;
    if (!any_firing) return;
    const int64_t block = block_of(l, it->output), n_picks = list_picks(&s->base, it, position);
    pick_sites(&s->sites, block * l->stride, first_clause_of(l, block), s->base.picks, n_picks,
               s->base.teachers[it->number].sites);
}

STEP void teach_on_sites(learner *l, int64_t block, int64_t column, int64_t next_column,
                         const lesson *const *lessons, int64_t n_lessons, uint64_t repair_key) {
    site_learner *s = (site_learner *)l;
    tmkit_bank *bank = l->job.bank;
    const int64_t clause = first_clause_of(l, block) + column, next = clause - column + next_column;
    for (int line = 0; line < 3; line++) __builtin_prefetch(list_of(bank, next) + 16 * line);
    move_automata(&s->base, clause, column, automata_of(bank, next), lessons, n_lessons, true);
    if (!s->base.mover.n_crossings) return;
    settle_clause(bank, &s->base.mover, clause, l->job.rule, repair_key);
    compile_clause(&s->sites, block * l->stride + column, clause);
}

STEP void end_site_commit(learner *l, UNUSED team *t) {
    close_examples(&((site_learner *)l)->sites.tiles);
}

static uint64_t digest_compiled(const site_matcher *m, int64_t cell, int64_t clause) {
    const int64_t capacity = m->bank->list_capacity;
    if (!is_graph(&m->tiles)) {
        const list_summary summary = m->conv.summaries[cell];
        return digest_list(m->conv.lists + cell * capacity, summary.size) + summary.partial;
    }
    const int64_t depth = m->tiles.geometry->graphs->depth;
    uint64_t digest = 0;
    for (int64_t list = clause * depth; list < (clause + 1) * depth; list++) {
        const int32_t size = m->graph.sizes[list];
        digest = digest_of(digest + size) + digest_list(m->graph.lists + list * capacity, size);
    }
    return digest;
}

static void check_on_sites(learner *l, int64_t block) {
    site_matcher *m = &((site_learner *)l)->sites;
    for (int64_t column = 0; column < l->n_columns; column++) {
        const int64_t clause = first_clause_of(l, block) + column,
                      cell = block * l->stride + column;
        check_clause(l->job.bank, clause, 0, false);
        const uint64_t before = digest_compiled(m, cell, clause);
        compile_clause(m, cell, clause);
        expect_fresh(digest_compiled(m, cell, clause) == before, "compiled list of clause", clause);
    }
}

static const kind_steps SITE_STEPS = {
    .lookahead = PLANE_SITES,
    .take_memory = take_site_memory,
    .drop_literals = drop_site_literals,
    .move_to = move_to_sites,
    .votes = votes_on_sites,
    .note_lesson = note_site_lesson,
    .teach = teach_on_sites,
    .check = IF_CHECKING(check_on_sites),
    .end_commit = end_site_commit,
};

static void learn_one_by_one(shared_span *shared, team *t) {
    site_learner s = {0};
    learn_on_thread(&SITE_STEPS, (learner *)&s, shared, t);
}

#endif
