/* The fuzzy bank's learner of images and graphs, which fill the planes with their own sites. */
#ifndef TMKIT_CPU_FUZZY_LEARN_SITES_H
#define TMKIT_CPU_FUZZY_LEARN_SITES_H

#include "base/checks.h"
#include "fuzzy/bank.h"
#include "fuzzy/misses.h"
#include "fuzzy/moves.h"
#include "fuzzy/sites.h"
#include "learning/learner.h"
#include "learning/lessons.h"
#include "learning/policy.h"
#include "learning/sharing.h"
#include "learning/team.h"
#include "sites/many_sites.h"
#include "sites/messages.h"

typedef struct {
    learner base;
    fuzzy_mover mover;
    site_scorer scorer;
    int32_t *scores; /* by column, of the block that voted last; 0 for a dropped clause */
    best_pick *picks;
    opened_example example;
    opened_example *examples; /* by lesson */
    int32_t *sites;           /* [lesson][column], for the chosen clauses that fired */
    uint64_t *features;       /* of a site for each of one clause's events */
} scored_learner;

static void take_scored_memory(learner *l, scratch *memory) {
    scored_learner *s = (scored_learner *)l;
    const learning_job *job = &l->job;
    const fuzzy_bank *bank = (fuzzy_bank *)job->bank;
    fuzzy_rule rule;
    read_fuzzy_rule(bank, job->rule, &rule);
    s->mover = take_fuzzy_mover(memory, bank, rule, l->most_lessons);
    site_tiles tiles = take_site_tiles(memory, job->geometry, bank->n_features, job->span->rows, 0,
                                       job->span->n_examples, l->longest_commit);
    if (is_graph(&tiles) && l->team->size > 1)
        share_messages(memory, &tiles.nodes, l->team->me, l->team->size);
    s->scorer = take_site_scorer(memory, bank, tiles, s->mover.movable);
    s->scores = TAKE(memory, int32_t, l->n_columns);
    s->picks = TAKE(memory, best_pick, l->n_columns);
    s->examples = TAKE(memory, opened_example, l->most_lessons);
    s->sites = take_bytes(memory, l->most_lessons, 4 * l->n_columns);
    s->features = take_bytes(memory, l->most_lessons, 8 * bank->feature_words);
}

static void join_scoring_team(site_scorer *s, const learner *l) {
    s->team = l->team;
    s->own = (clause_runs){l->first_column, l->n_columns, l->job.table->clauses_per_output,
                           s->bank->n_clauses};
    for (int64_t member = 0; member < l->team->size; member++)
        if (member != l->team->me)
            meet_member(&s->tiles.nodes,
                        &((scored_learner *)l->team->members[member])->scorer.tiles.nodes);
}

static void drop_scored_literals(learner *l, uint64_t key) {
    scored_learner *s = (scored_learner *)l;
    if (s->scorer.tiles.nodes.n_members > 1 && !s->scorer.team) join_scoring_team(&s->scorer, l);
    drop_from_moves(&s->mover, (literal_dropout){NULL, key, l->job.span->drop_literal_chance});
    for (int64_t block = 0; block < l->n_blocks; block++)
        for (int64_t column = 0; column < l->n_columns; column++)
            list_layers(&s->scorer, first_clause_of(l, block) + column);
}

STEP int64_t move_to_scored(learner *l, UNUSED int64_t place, int64_t row) {
    scored_learner *s = (scored_learner *)l;
    s->example = open_scored(&s->scorer, row);
    return 0;
}

STEP int64_t scored_votes(learner *l, int64_t output, UNUSED int64_t place, bool first_of_example) {
    scored_learner *s = (scored_learner *)l;
    const int64_t n_columns = l->n_columns;
    if (first_of_example || !l->job.table->shared) {
        const int64_t block = block_of(l, output), first = block * l->stride;
        const int32_t *scores = score_clauses(&s->scorer, first_clause_of(l, block), n_columns);
        for (int64_t column = 0; column < n_columns; column++) {
            s->scores[column] = scores[column] & (int32_t)l->kept[first + column];
            l->fired[first + column] = s->scores[column] != 0;
        }
    }
    return weighted_scores(l->weights + output * l->stride, s->scores, n_columns);
}

STEP void note_scored_lesson(learner *l, const lesson *it, int64_t position, UNUSED int64_t place,
                             bool any_firing) {
    scored_learner *s = (scored_learner *)l;
    if (!any_firing) return;
    const int64_t first = first_clause_of(l, block_of(l, it->output));
    const bool shared_draw =
        is_graph(&s->scorer.tiles) && l->job.geometry->graphs->shared_node_draw;
    const uint64_t key = lesson_key(l->job.site_stream, l->job.span->first_example + position,
                                    shared_draw ? 0 : global_output(l, it->output));
    int64_t n_picks = 0;
    for (int64_t word = 0; word < CEIL_DIV(l->stride, 64); word++)
        FOR_EACH_BIT(bit, ((column_bits *)it->chosen)[word] & ((column_bits *)it->fired)[word]) {
            const int64_t column = 64 * word + bit;
            s->picks[n_picks++] =
                (best_pick){column, 0, tmkit_derive(key, l->job.first_clause + first + column)};
        }
    s->examples[it->number] = s->example;
    pick_best_sites(&s->scorer, first, s->picks, n_picks, s->sites + it->number * l->n_columns);
}

STEP void teach_scored(learner *l, int64_t block, int64_t column, UNUSED int64_t next_column,
                       const lesson *const *lessons, int64_t n_lessons,
                       UNUSED uint64_t repair_key) {
    scored_learner *s = (scored_learner *)l;
    const site_tiles *tiles = &s->scorer.tiles;
    const int64_t clause = first_clause_of(l, block) + column;
    for (int64_t i = 0; i < n_lessons; i++) {
        const int64_t number = lessons[i]->number;
        const int type = event_type(l, lessons[i], column);
        uint64_t *features = s->features + i * s->mover.bank->feature_words;
        if (type != TMKIT_TYPE_IB)
            site_features(tiles->geometry, is_graph(tiles) ? &tiles->nodes : NULL,
                          s->examples[number], s->sites[number * l->n_columns + column], features);
        s->mover.events[i] = (fuzzy_event){type, event_key(l, lessons[i], clause), features};
    }
    move_fuzzy_clause(&s->mover, fuzzy_automata(s->mover.bank, clause), n_lessons);
    if (s->mover.n_crossings) list_layers(&s->scorer, clause);
    learn_weights(l, column, lessons, n_lessons);
}

STEP void end_scored_commit(learner *l, UNUSED team *t) {
    close_examples(&((scored_learner *)l)->scorer.tiles);
}

static void check_scored(learner *l, int64_t block) {
    const site_scorer *s = &((scored_learner *)l)->scorer;
    const int64_t first = first_clause_of(l, block);
    for (int64_t clause = first; clause < first + l->n_columns; clause++)
        for (int64_t layer = 0; layer < s->n_layers; layer++) {
            const int64_t n = list_layer(s, clause, layer);
            expect_fresh(
                n == s->lengths[clause * s->n_layers + layer] &&
                    (n > s->list_room || !memcmp(s->spare, layer_list(s, clause, layer), 4 * n)),
                "list of clause", clause);
        }
}

static const kind_steps SCORED_STEPS = {
    .lookahead = PLANE_SITES,
    .take_memory = take_scored_memory,
    .drop_literals = drop_scored_literals,
    .move_to = move_to_scored,
    .votes = scored_votes,
    .note_lesson = note_scored_lesson,
    .teach = teach_scored,
    .check = IF_CHECKING(check_scored),
    .end_commit = end_scored_commit,
};

static void learn_fuzzy_on_sites(shared_span *shared, team *t) {
    scored_learner s = {0};
    learn_on_thread(&SCORED_STEPS, &s.base, shared, t);
}

#endif
