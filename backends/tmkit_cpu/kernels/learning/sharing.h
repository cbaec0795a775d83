/* How a span is shared among threads.
 *
 * Outputs that own their clauses, and whose lessons do not depend on each other's votes, learn
 * apart: each goes through the span alone, with its clauses in cache and no locks. The threads of a
 * *team* each take a range of the clauses, and add up their votes at each example. All threads are
 * one team if the outputs cannot learn apart, and teams form too if threads outnumber the outputs.
 * Lone threads finish whatever the teams leave.
 */
#ifndef TMKIT_CPU_LEARNING_SHARING_H
#define TMKIT_CPU_LEARNING_SHARING_H

#include "learning/gathering.h"
#include "learning/learner.h"
#include "learning/policy.h"
#include "learning/span.h"
#include "learning/team.h"
#include "learning/turns.h"
#include "threads/pieces.h"
#include "threads/threads.h"
#include "threads/workers.h"

typedef struct {
    int threads;
    int n_teams;
    bool apart;       /* a share has some of the outputs */
    int64_t together; /* if so, how many */
    double cycles;
    int64_t in_turns; /* how many outputs take turns on a lookahead: see turns.h. Else 0 */
} thread_plan;

/* For outputs that cannot learn apart. `per_wait` is about the cycles from one of an example's
 * `n_waits` to the next, which must repay the waiting. */
static thread_plan plan_one_team(const learning_job *job, int requested, double per_wait,
                                 int64_t n_waits) {
    const double cycles_worth_a_wait = 2000, in_all = per_wait * n_waits * job->span->n_examples;
    const int size = tmkit_cpu_threads_for(
        requested, job->table->clauses_per_output,
        MIN(per_wait / cycles_worth_a_wait, in_all / CYCLES_WORTH_A_THREAD), 1);
    return (thread_plan){size, 1, .together = job->table->n_outputs, .cycles = in_all};
}

/* `per_clause` is about the cycles that a clause costs for a lesson. */
static thread_plan plan_threads(const learning_job *job, int requested, double per_clause) {
    const tmkit_vote_table *table = job->table;
    const thread_plan as_one =
        plan_one_team(job, requested, 100 + table->clauses_per_output * per_clause, 1);
    if (table->shared || job->teaching->method == TMKIT_FOCUSED_NEGATIVE) return as_one;

    const int largest_team = as_one.threads;
    const double in_all = as_one.cycles;
    const int most = tmkit_cpu_threads_for(requested, table->n_outputs * largest_team, in_all,
                                           CYCLES_WORTH_A_THREAD);
    const int lone = (int)MIN(most, table->n_outputs);
    thread_plan plan = {lone, lone, .apart = true, .together = 1, .cycles = in_all};
    const double team_efficiency = 0.8;
    double shortest = 1; /* in the time that one thread takes for one output */
    for (int n_teams = lone; most > lone && n_teams; n_teams--) {
        const int size = MIN(largest_team, most / n_teams);
        const double time = CEIL_DIV(table->n_outputs, n_teams) / (size * team_efficiency);
        if (time < shortest) shortest = time, plan.n_teams = n_teams, plan.threads = n_teams * size;
    }
    return plan;
}

/* Outputs that all see every example can share its planes, as long as their clauses stay in cache.
 */
static void group_outputs(thread_plan *plan, const learning_job *job, int64_t bytes_per_clause) {
    enum { CACHE_BYTES = 1 << 19 };
    if (!plan->apart || !teaches_every_output(job->teaching)) return;
    const int64_t fitting = CACHE_BYTES / bytes_per_clause / job->table->clauses_per_output;
    const int64_t rounds = CEIL_DIV(job->table->n_outputs, MAX(1, fitting) * plan->n_teams);
    plan->together = CEIL_DIV(job->table->n_outputs, rounds * plan->n_teams);
}

/* Changes the plan if turns would share planes as widely as it does. */
static void plan_turns(thread_plan *plan, const learning_job *job, int64_t lookahead) {
    enum { MOST_TURNS = 16 }; /* of a thread, so that its outputs stay in the outermost cache */
    const int64_t n_outputs = job->table->n_outputs;
    const int64_t rounds = CEIL_DIV(n_outputs, MOST_TURNS * plan->n_teams);
    const int64_t each = CEIL_DIV(n_outputs, rounds * plan->n_teams);
    if (!plan->apart || !teaches_every_output(job->teaching) || plan->threads > plan->n_teams ||
        MIN(job->span->commit_size, job->span->step_size) > lookahead ||
        each < MAX(2, plan->together))
        return;
    plan->together = 1;
    plan->in_turns = each * plan->n_teams;
}

typedef struct shared_span {
    const learning_job *job;
    thread_plan plan;
    void (*on_thread)(struct shared_span *shared, team *t); /* the kind's `learn_on_thread` */
    const int32_t *negatives;
    int64_t n_shares, shares_taken;
    int64_t *reached;   /* by share: the position that teams have learned up to */
    const team *caller; /* as a lone thread */
    tmkit_cpu_crew crew;
    bool begun;
} shared_span;

static void learn_in_team(void *context, team *t) {
    shared_span *shared = context;
    shared->on_thread(shared, t);
}

static void learn_alone(void *context) {
    shared_span *shared = context;
    if (__atomic_load_n(&shared->shares_taken, __ATOMIC_RELAXED) < shared->n_shares)
        shared->on_thread(shared, &(team){.size = 1});
}

/* Once the caller has the memory to finish alone, so that no span can fail halfway. */
static void begin_span(shared_span *shared) {
    const thread_plan *plan = &shared->plan;
    shared->begun = true;
    if (plan->threads > plan->n_teams)
        try_teams(plan->threads, plan->n_teams, plan->together, plan->cycles, learn_in_team,
                  shared);
    int64_t n_left = 0;
    for (int64_t share = 0; share < shared->n_shares; share++)
        n_left += shared->reached[share] < shared->job->span->n_examples;
    shared->crew = tmkit_cpu_call_workers((int)MIN(plan->threads, n_left) - 1, learn_alone, shared);
}

/* Teams take turns. Lone threads take what is left when they are ready. */
INLINE int64_t next_share(shared_span *shared, const team *t, int64_t round) {
    if (t->n_teams) return round * t->n_teams + t->number;
    return __atomic_fetch_add(&shared->shares_taken, 1, __ATOMIC_RELAXED);
}

/* `l` starts the kind's own learner, which is all zero. */
INLINE void learn_on_thread(const kind_steps *kind, learner *l, shared_span *shared, team *t) {
    const learning_job *job = shared->job;
    const int64_t n_outputs = shared->plan.together, n_examples = job->span->n_examples;
    const int64_t first_column = job->table->clauses_per_output * t->me / t->size;
    const int64_t end_column = job->table->clauses_per_output * (t->me + 1) / t->size;
    if (t->members) t->members[t->me] = l;

    scratch memory = {0};
    *l = take_learner(&memory, job, n_outputs, first_column, end_column - first_column);
    l->team = t;
    kind->take_memory(l, &memory);
    agenda a = {.negatives = shared->negatives};
    a.positions = TAKE(&memory, int64_t, n_examples);
    a.outputs = TAKE(&memory, int64_t, n_outputs);
    a.votes = TAKE(&memory, int64_t, n_outputs);
    int64_t n_failed = memory.failed;
    if (t->size > 1) add_up_votes(t, &n_failed, 1);
    if (!n_failed && t == shared->caller) begin_span(shared);
    if (!n_failed && kind->may_take_turns && shared->plan.in_turns) {
        take_turns(kind, l, &a, shared->reached, shared->plan.in_turns);
        __atomic_store_n(&shared->shares_taken, shared->n_shares, __ATOMIC_RELAXED);
    }
    bool cleared = false;
    for (int64_t round = 0, share;
         !n_failed && !t->leaving && (share = next_share(shared, t, round)) < shared->n_shares;
         round++) {
        const int64_t start = shared->reached[share];
        if (start == n_examples) continue;
        if (!cleared) clear_learner(l);
        cleared = true;
        const int64_t reached = learn_share(kind, l, t, &a, share * n_outputs, start);
        if (t->me == 0) shared->reached[share] = reached;
    }
    release(&memory);
}

static tmkit_status run_threads(const learning_job *job, thread_plan plan,
                                void (*on_thread)(shared_span *shared, team *t)) {
    if (job->teaching->method > TMKIT_EVERY_CLASS) return TMKIT_DECLINED;
    const int64_t n_examples = job->span->n_examples;
    team caller = {.size = 1};
    shared_span shared = {job, plan, on_thread, .caller = &caller};
    shared.n_shares = CEIL_DIV(job->table->n_outputs, plan.together);
    scratch memory = {0};
    shared.reached = TAKE(&memory, int64_t, shared.n_shares);
    int32_t *negatives =
        job->teaching->method == TMKIT_UNIFORM_NEGATIVE ? TAKE(&memory, int32_t, n_examples) : NULL;
    if (!memory.failed) {
        memset(shared.reached, 0, shared.n_shares * sizeof *shared.reached);
        for (int64_t position = 0; negatives && position < n_examples; position++)
            negatives[position] = uniform_negative(job, position);
        shared.negatives = negatives;
        on_thread(&shared, &caller);
        tmkit_cpu_dismiss_workers(&shared.crew);
    }
    release(&memory);
    return shared.begun ? TMKIT_OK : TMKIT_NO_MEMORY;
}

#endif
