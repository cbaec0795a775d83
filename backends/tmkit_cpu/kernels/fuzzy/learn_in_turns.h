/* The fuzzy bank's learners of wide rows, for outputs that learn apart and all see every example.
 *
 * Making planes then costs about as much as one output's learning, and only one output's automata
 * stay in cache. So the outputs of a share take *turns* on the same planes, each going through the
 * whole lookahead.
 */
#ifndef TMKIT_CPU_FUZZY_LEARN_IN_TURNS_H
#define TMKIT_CPU_FUZZY_LEARN_IN_TURNS_H

#include "fuzzy/counters.h"
#include "fuzzy/learn_rows.h"
#include "fuzzy/learn_weighted.h"
#include "learning/sharing.h"
#include "learning/span.h"

/* Returns whether turns would share planes as widely as the plan does, and if so changes it. */
static bool plan_turns(thread_plan *plan, const learning_job *job) {
    enum { MOST_TURNS = 16 };
    const int64_t n_outputs = job->table->n_outputs;
    const int64_t rounds = CEIL_DIV(n_outputs, MOST_TURNS * plan->n_teams);
    const int64_t together = CEIL_DIV(n_outputs, rounds * plan->n_teams);
    if (!goes_in_bands((fuzzy_bank *)job->bank, job->geometry) || !plan->apart ||
        !teaches_every_output(job->teaching) || plan->threads > plan->n_teams ||
        MIN(job->span->commit_size, job->span->step_size) > PLANE_SITES ||
        together < MAX(2, plan->together))
        return false;
    plan->together = together;
    return true;
}

/* A turn is whole commits, and in it the learner has only the one output. */
INLINE void take_turns(const kind_steps *kind, learner *l, const agenda *a) {
    const learner share = *l;
    for (int64_t first = 0, end; first < a->count; first = end) {
        end = MIN(first + PLANE_SITES, a->count);
        while (end < a->count &&
               a->positions[end - 1] >= start_of_commit(l->job.span, a->positions[end]))
            end--;
        agenda turn = *a;
        turn.positions += first;
        turn.count = end - first;
        for (int64_t output = 0; output < share.n_outputs; output++) {
            l->first_output += output;
            l->weights += output * l->stride;
            l->salts += output * l->stride;
            l->n_outputs = l->n_blocks = 1;
            l->n_cells = l->stride;
            walk_examples(kind, l, &(team){.size = 1}, &turn);
            *l = share;
        }
    }
}

static void walk_in_turns(learner *l, const agenda *a) { take_turns(&FUZZY_STEPS, l, a); }

static void walk_weighted_in_turns(learner *l, const agenda *a) {
    take_turns(&WEIGHTED_STEPS, l, a);
}

static void learn_fuzzy_in_turns(shared_span *shared, team *t) {
    static const kind_steps steps = {.take_memory = take_fuzzy_memory, .walk = walk_in_turns};
    fuzzy_learner f = {0};
    learn_on_thread(&steps, &f.base, shared, t);
}

static void learn_weighted_in_turns(shared_span *shared, team *t) {
    static const kind_steps steps = {.take_memory = take_weighted_memory,
                                     .walk = walk_weighted_in_turns};
    weighted_learner w = {0};
    learn_on_thread(&steps, (learner *)&w, shared, t);
}

#endif
