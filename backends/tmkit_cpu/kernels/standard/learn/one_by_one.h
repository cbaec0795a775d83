/* Learning from large images, large tables and graphs, which fill the planes with their own sites.
 *
 * A conv clause's list is amended in place: lost literals are struck out, and a few new ones
 * appended. Only a patch that teaches is ever cut out.
 */
#ifndef TMKIT_CPU_STANDARD_LEARN_ONE_BY_ONE_H
#define TMKIT_CPU_STANDARD_LEARN_ONE_BY_ONE_H

#include "base/lanes.h"
#include "learning/learner.h"
#include "learning/policy.h"
#include "learning/sharing.h"
#include "learning/team.h"
#include "sites/many_sites.h"
#include "sites/messages.h"
#include "standard/bank.h"
#include "standard/checks.h"
#include "standard/learn/by_type.h"
#include "standard/learn/learner.h"
#include "standard/learn/unlisted.h"
#include "standard/match/many_sites.h"
#include "standard/match/patches.h"
#include "standard/moves.h"

typedef struct {
    standard_learner base;
    site_matcher sites;
    bool *unlisted;
    changed_clauses changed;
} site_learner;

static void take_site_memory(learner *l, scratch *memory) {
    site_learner *s = (site_learner *)l;
    const learning_job *job = &l->job;
    take_standard_memory(&s->base, memory);
    site_tiles tiles =
        take_site_tiles(memory, job->geometry, job->bank->n_features, job->span->rows, 0,
                        job->span->n_examples, l->longest_commit);
    if (is_graph(&tiles) && l->team->size > 1) {
        share_messages(memory, &tiles.nodes, l->team->me, l->team->size);
        share_nodes(memory, &tiles.nodes, cycles_per_node_tile(job->bank));
    }
    s->sites = take_site_matcher(memory, job->bank, tiles, s->base.movable, l->n_cells);
    if (is_graph(&tiles)) s->base.nodes = &s->sites.tiles.nodes;
    s->unlisted = take_unlisted(memory, l);
    s->changed = take_changed_clauses(memory, job->bank);
    l->forgets_apart = s->base.moves_evenly && job->geometry->kind == TMKIT_GEOMETRY_PATCHES;
}

static void join_graph_team(site_learner *s) {
    const learner *l = (learner *)s;
    graph_matcher *g = &s->sites.graph;
    g->team = l->team;
    g->own = (clause_runs){l->first_column, l->n_columns, l->job.table->clauses_per_output,
                           g->bank->n_clauses};
    for (int64_t member = 0; member < l->team->size; member++) {
        const site_matcher *other = &((site_learner *)l->team->members[member])->sites;
        if (member == l->team->me) continue;
        meet_member(&s->sites.tiles.nodes, &other->tiles.nodes);
        if (member) continue;
        g->lists = other->graph.lists;
        g->sizes = other->graph.sizes;
        g->matches = other->graph.matches;
    }
}

static void drop_site_literals(learner *l, uint64_t key) {
    site_learner *s = (site_learner *)l;
    if (s->base.nodes && l->team->size > 1 && !s->sites.graph.team) join_graph_team(s);
    draw_movable_literals(&s->base, key);
    for (int64_t block = 0; block < l->n_blocks; block++)
        for (int64_t column = 0, first = first_clause_of(l, block); column < l->n_columns;
             column++) {
            if (!s->base.nodes)
                prefetch_automata(l->job.bank, first + MIN(column + 2, l->n_columns - 1));
            compile_clause(&s->sites, block * l->stride + column, first + column);
        }
}

STEP int64_t move_to_sites(learner *l, UNUSED int64_t place, int64_t row) {
    site_learner *s = (site_learner *)l;
    s->base.example = open_example(&s->sites, row);
    s->base.n_matches += l->n_cells;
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

STEP void fetch_list(const learner *l, int64_t cell) {
    prefetch_list(&((const site_learner *)l)->sites.conv, cell);
}

INLINE void amend_lists(learner *l, int64_t block, const changed_clauses *changed,
                        const bool grown) {
    site_learner *s = (site_learner *)l;
    const int64_t first_cell = block * l->stride, first_clause = first_clause_of(l, block);
    for (int64_t i = 0; i < changed->count; i++) {
        const int64_t cell = first_cell + changed->columns[i],
                      clause = first_clause + changed->columns[i];
        s->unlisted[cell] = true;
        if (grown) tighten_conv_clause(&s->sites.conv, cell, clause, crossed_by(changed, i));
        else loosen_conv_clause(&s->sites.conv, cell, clause, crossed_by(changed, i));
    }
}

static void loosen_lists(learner *l, int64_t block, const changed_clauses *shrunk) {
    amend_lists(l, block, shrunk, false);
}

static void tighten_lists(learner *l, int64_t block, const changed_clauses *grown) {
    amend_lists(l, block, grown, true);
}

static const follower LIST_FOLLOWER = {fetch_list, loosen_lists, tighten_lists};

STEP void teach_on_sites(learner *l, int64_t block, int64_t column, int64_t next_column,
                         const lesson *const *lessons, int64_t n_lessons, uint64_t repair_key) {
    site_learner *s = (site_learner *)l;
    tmkit_bank *bank = l->job.bank;
    const int64_t clause = first_clause_of(l, block) + column, next = clause - column + next_column;
    const int64_t cell = block * l->stride + column;
    mover *m = &s->base.mover;
    if (!s->base.nodes) prefetch_list(&s->sites.conv, cell - column + next_column);
    else
        for (int line = 0; line < 3; line++) __builtin_prefetch(list_of(bank, next) + 16 * line);
    const int type =
        move_automata(&s->base, clause, column, automata_of(bank, next), lessons, n_lessons, true);
    if (!m->n_crossings) return;
    if (s->base.nodes) {
        settle_clause(bank, m, clause, l->job.rule, repair_key);
        compile_clause(&s->sites, cell, clause);
        return;
    }
    resize_clause(bank, m, clause, l->job.rule, repair_key);
    s->unlisted[cell] = true, s->base.n_changes++;
    if (type == MIXED_TYPES || !l->forgets_apart) compile_clause(&s->sites, cell, clause);
    else follow_one(&LIST_FOLLOWER, &s->base, block, column, type, &s->changed);
    m->n_crossings = 0;
}

STEP void forget_on_patches(learner *l, int64_t block, const lesson *it, const uint32_t *columns,
                            int64_t count) {
    site_learner *s = (site_learner *)l;
    forget_by_type(&LIST_FOLLOWER, &s->base, block, it, columns, count, &s->changed);
}

static bool reinforce_on_patches(learner *l, int64_t block, int64_t n_lessons) {
    site_learner *s = (site_learner *)l;
    reinforce_by_type(&LIST_FOLLOWER, &s->base, block, n_lessons, &s->changed);
    return false;
}

/* A conv clause's own list is quicker to copy than its automata are to read, if it is whole. */
static void end_site_share(learner *l) {
    site_learner *s = (site_learner *)l;
    const conv_matcher *c = &s->sites.conv;
    tmkit_bank *bank = l->job.bank;
    for (int64_t block = 0; l->forgets_apart && block < l->n_blocks; block++)
        for (int64_t column = 0; column < l->n_columns; column++) {
            const int64_t cell = block * l->stride + column,
                          clause = first_clause_of(l, block) + column;
            if (!s->unlisted[cell] || c->partial[cell]) continue;
            const uint32_t *own = list_in_cell(c, cell), size = c->sizes[cell];
            uint32_t *list = list_of(bank, clause);
            const uint32_t padding = (uint32_t)bank->n_literals;
            for (uint32_t i = 0, end = bank->list_capacity; i < end; i += INT_LANES) {
                const uints real = (uints)(lane_numbers() + i < size);
                const uints some = *(const uints *)(own + (i < size ? i : 0)) / LISTED_SCALE;
                *(uints *)(list + i) = (some & real) | (padding & ~real);
            }
            set_size(bank, clause, (int32_t)size);
            s->unlisted[cell] = false;
        }
    relist_unlisted(l, s->unlisted);
    report_changes(&s->base);
}

STEP void end_site_commit(learner *l, UNUSED team *t) {
    close_examples(&((site_learner *)l)->sites.tiles);
}

static uint64_t digest_graph_lists(const site_matcher *m, int64_t clause) {
    const int64_t capacity = m->bank->list_capacity, depth = m->tiles.geometry->graphs->depth;
    uint64_t digest = 0;
    for (int64_t list = clause * depth; list < (clause + 1) * depth; list++) {
        const int32_t size = m->graph.sizes[list];
        digest = digest_of(digest + size) + digest_list(m->graph.lists + list * capacity, size);
    }
    return digest;
}

/* A partial list may have any of the clause's literals. */
static bool conv_list_is_fresh(const conv_matcher *c, int64_t cell, int64_t clause) {
    const tmkit_bank *bank = c->bank;
    const uint32_t *list = list_in_cell(c, cell), size = c->sizes[cell];
    const uint64_t *included = c->of_window.reader.included;
    read_included(&c->of_window.reader, clause);
    uint64_t digest = 0;
    for (int64_t word = 0; word < bank->literal_words; word++)
        FOR_EACH_BIT(bit, included[word]) digest += digest_of((64 * word + bit) * LISTED_SCALE);
    for (uint32_t i = 0; i < size + LIST_GROUP; i++) {
        const int64_t literal = list[i] / LISTED_SCALE;
        if (i < size ? !bit_at(included, literal) : literal != bank->n_literals) return false;
    }
    return c->partial[cell] || digest == digest_list(list, size);
}

static uint64_t digest_compiled(const site_matcher *m, int64_t cell, int64_t clause) {
    if (is_graph(&m->tiles)) return digest_graph_lists(m, clause);
    return digest_list(list_in_cell(&m->conv, cell), m->conv.sizes[cell]) + m->conv.partial[cell];
}

static bool compiled_is_fresh(site_matcher *m, int64_t cell, int64_t clause) {
    if (m->tiles.geometry->kind == TMKIT_GEOMETRY_PATCHES)
        return conv_list_is_fresh(&m->conv, cell, clause);
    const uint64_t before = digest_compiled(m, cell, clause);
    compile_clause(m, cell, clause);
    return digest_compiled(m, cell, clause) == before;
}

static void check_on_sites(learner *l, int64_t block) {
    site_learner *s = (site_learner *)l;
    for (int64_t column = 0; column < l->n_columns; column++) {
        const int64_t clause = first_clause_of(l, block) + column,
                      cell = block * l->stride + column;
        check_clause(l->job.bank, clause, 0, s->unlisted[cell]);
        expect_fresh(compiled_is_fresh(&s->sites, cell, clause), "compiled list of clause", clause);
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
    .teach_block = reinforce_on_patches,
    .end_commit = end_site_commit,
    .end_share = end_site_share,
    .forget = forget_on_patches,
};

static void learn_one_by_one(shared_span *shared, team *t) {
    site_learner s = {0};
    learn_on_thread(&SITE_STEPS, (learner *)&s, shared, t);
}

#endif
