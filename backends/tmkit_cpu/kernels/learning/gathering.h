/* Forming teams from the workers that come in time, and doing without them on busy cores. */
#ifndef TMKIT_CPU_LEARNING_GATHERING_H
#define TMKIT_CPU_LEARNING_GATHERING_H

#include "base/scratch.h"
#include "learning/team.h"
#include "threads/clock.h"
#include "threads/threads.h"
#include "threads/workers.h"

enum { ROLL_CLOSED = 1 << 30 };

typedef struct {
    void (*on_member)(void *context, team *t);
    void *context;
    team common;
    int roll;      /* the threads that have come, plus ROLL_CLOSED once no more may */
    int n_threads; /* those that made it; 0 until then */
    _Alignas(2 * CACHE_LINE) bool given_up; /* read at every turn */
} gathering;

static team take_seat(const gathering *g, int64_t index, int64_t n_threads) {
    team t = g->common;
    t.number = index * t.n_teams / n_threads;
    const int64_t leader = CEIL_DIV(t.number * n_threads, t.n_teams);
    t.me = index - leader;
    t.size = CEIL_DIV((t.number + 1) * n_threads, t.n_teams) - leader;
    t.ballots += 2 * leader * t.ballot_bytes;
    t.members += leader;
    t.began = now();
    return t;
}

static void answer_roll(void *shared) {
    gathering *g = shared;
    const int index = __atomic_fetch_add(&g->roll, 1, __ATOMIC_RELAXED);
    if (index >= ROLL_CLOSED) return;
    int n_threads;
    for (const int64_t began = now();
         !(n_threads = __atomic_load_n(&g->n_threads, __ATOMIC_ACQUIRE));)
        if (now() - began > 5 * MICROSECOND) give_way(now() - began);
    if (n_threads <= g->common.n_teams) return;
    team t = take_seat(g, index, n_threads);
    g->on_member(g->context, &t);
}

static int call_roll(gathering *g, const tmkit_cpu_crew *crew) {
    /* On a busy core, yielding costs a time slice, which only a long span can spare. */
    for (int64_t waited = 0;
         __atomic_load_n(&g->roll, __ATOMIC_RELAXED) <= crew->size && waited < g->common.allowance;
         waited = now() - crew->called_at)
        if (waited > 500 * MICROSECOND) give_way(waited);
    const int n_threads = __atomic_fetch_add(&g->roll, ROLL_CLOSED, __ATOMIC_RELAXED);
    __atomic_store_n(&g->n_threads, n_threads, __ATOMIC_RELEASE);
    return n_threads;
}

/* The time that teams may lose on work of about `cycles`: what a worker needs to wake, and a small
 * part of the work, so that a long span outlasts a passing hitch. */
static int64_t allowance_for(double cycles) {
    if (tmkit_cpu_always_split && tmkit_cpu_stall_at < 0) return INT64_MAX;
    const double cycles_per_nanosecond = 3, part = 1.0 / 16;
    return 150 * MICROSECOND +
           (int64_t)MIN(part * cycles / cycles_per_nanosecond, 20 * MILLISECOND);
}

/* Run `on_member` on up to `threads` threads, in teams that vote on `n_votes` sums. They may leave
 * any part of the work undone, or never form. */
static void try_teams(int threads, int n_teams, int64_t n_votes, double cycles,
                      void (*on_member)(void *context, team *t), void *context) {
    if (tmkit_cpu_teams_are_resting()) return;
    scratch memory = {0};
    gathering g = {on_member, context, .roll = 1};
    g.common = (team){.n_teams = n_teams, .allowance = allowance_for(cycles)};
    g.common.given_up = &g.given_up;
    g.common.ballot_bytes = ROUND_UP(sizeof(ballot) + 8 * n_votes, 2 * CACHE_LINE);
    g.common.ballots = take_bytes(&memory, 2 * threads, g.common.ballot_bytes);
    g.common.members = TAKE(&memory, struct learner *, threads);
    if (!memory.failed) {
        memset(g.common.ballots, 0, 2 * threads * g.common.ballot_bytes);
        const tmkit_cpu_crew crew = tmkit_cpu_call_workers(threads - 1, answer_roll, &g);
        const int n_threads = call_roll(&g, &crew);
        team t = take_seat(&g, 0, n_threads);
        if (n_threads > n_teams) on_member(context, &t);
        const int64_t worked = now() - t.began - t.waited;
        tmkit_cpu_dismiss_workers(&crew);
        /* The waits for workers to come and to go are lost too. */
        const int64_t lost = now() - crew.called_at - t.size * worked;
        if (g.given_up || lost >= t.allowance) tmkit_cpu_rest_teams(MAX(lost, t.allowance));
    }
    release(&memory);
}

#endif
