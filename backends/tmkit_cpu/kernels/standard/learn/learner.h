/* What all of the standard bank's learners share: the literals that may move, and the moves. */
#ifndef TMKIT_CPU_STANDARD_LEARN_LEARNER_H
#define TMKIT_CPU_STANDARD_LEARN_LEARNER_H

#include "learning/learner.h"
#include "learning/lessons.h"
#include "learning/policy.h"
#include "sites/many_sites.h"
#include "sites/nodes.h"
#include "standard/bank.h"
#include "standard/match/many_sites.h"
#include "standard/moves.h"

/* What teaches the clauses that fire in a lesson. */
typedef struct {
    uint64_t *literals; /* with many sites, spelled anew for each clause */
    uint64_t *shown;    /* for all its events; NULL unless examples hide literals */
    opened_example example;
    int32_t *sites; /* by column, for the chosen clauses that fired */
} teacher;

typedef struct {
    learner base;
    uint64_t *movable; /* the literals that are not dropped */
    uint64_t *movable_by_range;
    teacher *teachers; /* by lesson */
    mover mover;
    bool moves_evenly;

    /* For examples with many sites. */
    opened_example example;
    site_pick *picks;
    uint64_t *features;           /* of one site */
    const node_tiles *nodes;      /* of graphs */
    int64_t n_changes, n_matches; /* that the bank has not been told of */
} standard_learner;

/* Whether states are bytes, and all literals move by the same rule. */
static bool moves_evenly(const learning_job *job) {
    return job->bank->state_bytes == 1 && job->rule->n_ranges == 1 &&
           !job->span->drop_literal_chance;
}

static void take_standard_memory(standard_learner *s, scratch *memory) {
    const learner *l = &s->base;
    const learning_job *job = &l->job;
    const tmkit_bank *bank = job->bank;
    const int64_t most_picks = has_many_sites(job->geometry) ? l->n_columns : 0;
    s->moves_evenly = moves_evenly(job);
    s->movable = TAKE(memory, uint64_t, bank->literal_words);
    s->movable_by_range = take_bytes(memory, job->rule->n_ranges, 8 * bank->literal_words);
    s->picks = TAKE(memory, site_pick, most_picks);
    s->features = TAKE(memory, uint64_t, bank->feature_words);
    s->mover = take_mover(memory, bank, job->rule, l->most_lessons, job->hidden);
    s->teachers = TAKE(memory, teacher, l->most_lessons);
    int32_t *sites = take_bytes(memory, l->most_lessons, 4 * most_picks);
    uint64_t *literals = take_bytes(memory, l->most_lessons, 8 * bank->literal_words);
    const int64_t shown_words = s->mover.limits.n_words;
    uint64_t *shown = job->hidden ? take_bytes(memory, l->most_lessons, 8 * shown_words) : NULL;
    for (int64_t i = 0; !memory->failed && i < l->most_lessons; i++) {
        s->teachers[i].sites = sites + i * most_picks;
        s->teachers[i].literals = literals + i * bank->literal_words;
        s->teachers[i].shown = shown ? shown + i * shown_words : NULL;
    }
}

static void draw_movable_literals(standard_learner *s, uint64_t key) {
    const tmkit_bank *bank = s->base.job.bank;
    const tmkit_rule *rule = s->base.job.rule;
    const int64_t chance = s->base.job.span->drop_literal_chance;
    memcpy(s->movable, bank->real_literals, 8 * bank->literal_words);
    for (int64_t literal = 0; chance && literal < bank->n_literals; literal++)
        s->movable[literal / 64] ^= (uint64_t)tmkit_happens(key, (uint32_t)literal, chance)
                                    << literal % 64;
    for (int64_t range = 0; range < rule->n_ranges; range++) {
        uint64_t *movable = s->movable_by_range + range * bank->literal_words;
        if (rule->n_ranges > 1)
            mark_literals(bank, range ? rule->range_ends[range - 1] : 0, rule->range_ends[range],
                          NULL, movable);
        for (int64_t word = 0; word < bank->literal_words; word++)
            movable[word] = s->movable[word] & (rule->n_ranges > 1 ? movable[word] : ~UINT64_C(0));
    }
}

static void report_changes(standard_learner *s) {
    tmkit_bank *bank = s->base.job.bank;
    __atomic_fetch_add(&bank->n_changes, s->n_changes, __ATOMIC_RELAXED);
    __atomic_fetch_add(&bank->n_matches, s->n_matches, __ATOMIC_RELAXED);
    s->n_changes = s->n_matches = 0;
}

/* List in `picks` the clauses of a lesson that need a site of the open example, and count them.
 * Type Ia needs none where it is over the budget. */
static int64_t list_picks(standard_learner *s, const lesson *it, int64_t position) {
    const learner *l = &s->base;
    const int64_t first_clause = l->job.first_clause + first_clause_of(l, block_of(l, it->output));
    const bool shared_draw = s->nodes && l->job.geometry->graphs->shared_node_draw;
    const uint64_t key = lesson_key(l->job.site_stream, l->job.span->first_example + position,
                                    shared_draw ? 0 : global_output(l, it->output));
    s->teachers[it->number].example = s->example;
    const int32_t *weights = l->weights + it->output * l->stride;
    int64_t n_picks = 0;
    for (int64_t word = 0; word < CEIL_DIV(l->stride, 64); word++)
        FOR_EACH_BIT(bit, ((column_bits *)it->chosen)[word] & ((column_bits *)it->fired)[word]) {
            const int64_t column = 64 * word + bit;
            s->picks[n_picks] = (site_pick){column, 0, tmkit_derive(key, first_clause + column)};
            n_picks +=
                ((weights[column] >= 0) != (it->direction > 0)) |
                !over_budget(l->job.bank, l->job.rule, first_clause - l->job.first_clause + column);
        }
    return n_picks;
}

static void spell_site(const standard_learner *s, const teacher *t, int64_t site) {
    site_features(s->base.job.geometry, s->nodes, t->example, site, s->features);
    spell_literals(s->base.job.bank, s->features, t->literals);
}

INLINE event teachers_event(const teacher *t, uint64_t key, int64_t forget_chance) {
    event e = make_event(key, forget_chance, t->literals);
    e.shown = t->shown;
    return e;
}

/* The type that stands for several events, or for one that did not treat all literals alike. */
enum { MIXED_TYPES = -1 };

static void move_by_range(standard_learner *s, int64_t clause, int64_t column,
                          const uint8_t *next_automata, const lesson *const *lessons,
                          int64_t n_lessons, bool many_sites) {
    learner *l = &s->base;
    tmkit_bank *bank = l->job.bank;
    const tmkit_rule *rule = l->job.rule;
    for (int64_t range = 0; range < rule->n_ranges; range++) {
        for (int64_t i = 0; i < n_lessons; i++) {
            const teacher *t = &s->teachers[lessons[i]->number];
            int type = event_type(l, lessons[i], column);
            if (type == TMKIT_TYPE_IA && over_budget(bank, rule, clause)) type = TMKIT_TYPE_IB;
            if (many_sites && type != TMKIT_TYPE_IB && range == 0)
                spell_site(s, t, t->sites[column]);
            uint64_t key = event_key(l, lessons[i], clause);
            add_event(&s->mover, type, false, teachers_event(t, key, rule->forget_chances[range]));
        }
        move_clause(bank, &s->mover, automata_of(bank, clause), next_automata,
                    s->movable_by_range + range * bank->literal_words, rule->boost);
    }
    learn_weights(l, column, lessons, n_lessons);
}

/* Give a clause's automata and weights their events, leaving crossings to settle. Returns their
 * type. */
INLINE int move_automata(standard_learner *s, int64_t clause, int64_t column,
                         const uint8_t *next_automata, const lesson *const *lessons,
                         int64_t n_lessons, const bool many_sites) {
    if (n_lessons > 1 || !s->moves_evenly) {
        move_by_range(s, clause, column, next_automata, lessons, n_lessons, many_sites);
        return MIXED_TYPES;
    }
    learner *l = &s->base;
    tmkit_bank *bank = l->job.bank;
    const tmkit_rule *rule = l->job.rule;
    const teacher *t = &s->teachers[lessons[0]->number];
    const event e = teachers_event(t, event_key(l, lessons[0], clause), rule->forget_chances[0]);
    int type = event_type(l, lessons[0], column);
    if (type != TMKIT_TYPE_IB) learn_weights(l, column, lessons, 1);
    if (over_budget(bank, rule, clause) && type == TMKIT_TYPE_IA) type = TMKIT_TYPE_IB;
    if (many_sites && type != TMKIT_TYPE_IB) spell_site(s, t, t->sites[column]);
    move_once(bank, &s->mover, automata_of(bank, clause), next_automata, &e, type, rule->boost);
    return rule->hard_budget ? MIXED_TYPES : type;
}

#endif
