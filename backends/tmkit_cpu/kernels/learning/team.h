/* Threads that each hold a range of the clauses, and so must add up their votes.
 *
 * A member that loses its core holds up all the others. The leader therefore times its waits, and
 * gives up once the team has fallen behind what one thread would have done.
 */
#ifndef TMKIT_CPU_LEARNING_TEAM_H
#define TMKIT_CPU_LEARNING_TEAM_H

#include <sched.h>
#include <time.h>

#include "base/common.h"
#include "threads/clock.h"
#include "threads/threads.h"

/* A thread's partial votes, behind the number of the turn that they belong to. */
typedef struct {
    int64_t turn;
    int64_t leaving; /* only the leader sets it */
    int64_t votes[];
} ballot;

typedef struct {
    int64_t me, size, turn;
    int64_t number, n_teams; /* both 0 for a lone thread */
    uint8_t *ballots;        /* two per thread: a thread can be one turn ahead of the slowest */
    int64_t ballot_bytes;
    struct learner **members;
    int64_t began, waited, allowance;
    bool *given_up; /* by any team's leader */
    bool leaving;   /* all members learn of it in the same turn */
} team;

/* One thread would have had the leader's work once for each member. */
static int64_t time_lost(const team *t, int64_t time) {
    const int64_t elapsed = time - t->began;
    return elapsed - t->size * (elapsed - t->waited);
}

/* One step of a wait. The awaited thread may need this very core. */
static void give_way(int64_t waited) {
    if (waited < MILLISECOND) sched_yield();
    else nanosleep(&(struct timespec){.tv_nsec = 100 * MICROSECOND}, NULL);
}

static void await_late_ballot(team *t, const ballot *other) {
    enum { SPINS_BETWEEN_CLOCKS = 1 << 8 };
    /* Most of these waits end within a system call's time, so yielding at once would lengthen them.
     */
    for (int64_t began = now(), last = began, time;; last = time) {
        if (last - began > 3 * MICROSECOND) give_way(last - began);
        bool cast = false;
        for (int spins = 0; !cast && spins < SPINS_BETWEEN_CLOCKS; spins++)
            cast = __atomic_load_n(&other->turn, __ATOMIC_ACQUIRE) == t->turn;
        time = now();
        t->waited += time - last;
        if (t->me == 0 && time_lost(t, time) > t->allowance)
            __atomic_store_n(t->given_up, true, __ATOMIC_RELAXED);
        if (cast) return;
    }
}

INLINE ballot *ballot_of(const team *t, int64_t member) {
    return (ballot *)(t->ballots + (t->turn % 2 * t->size + member) * t->ballot_bytes);
}

static void cast_votes(team *t, const int64_t *votes, int64_t count) {
    t->turn++;
    ballot *own = ballot_of(t, t->me);
    while (t->turn == tmkit_cpu_stall_at && t->me &&
           !__atomic_load_n(t->given_up, __ATOMIC_RELAXED))
        sched_yield();
    t->leaving = t->me == 0 && __atomic_load_n(t->given_up, __ATOMIC_RELAXED);
    own->leaving = t->leaving;
    for (int64_t i = 0; i < count; i++) own->votes[i] = votes[i];
    __atomic_store_n(&own->turn, t->turn, __ATOMIC_RELEASE);
}

INLINE bool all_have_voted(const team *t) {
    for (int64_t member = 0; member < t->size; member++)
        if (__atomic_load_n(&ballot_of(t, member)->turn, __ATOMIC_RELAXED) != t->turn) return false;
    return true;
}

/* Add the others' votes to those that this thread has cast. */
static void collect_votes(team *t, int64_t *votes, int64_t count) {
    enum { SPINS_BEFORE_TIMING = 1 << 10 };
    for (int64_t member = 0; member < t->size; member++) {
        const ballot *other = ballot_of(t, member);
        if (member == t->me) continue;
        for (int64_t spins = 0; __atomic_load_n(&other->turn, __ATOMIC_ACQUIRE) != t->turn; spins++)
            if (spins == SPINS_BEFORE_TIMING) await_late_ballot(t, other);
        for (int64_t i = 0; i < count; i++) votes[i] += other->votes[i];
        t->leaving |= other->leaving;
    }
}

INLINE void add_up_votes(team *t, int64_t *votes, int64_t count) {
    cast_votes(t, votes, count);
    collect_votes(t, votes, count);
}

INLINE void wait_for_team(team *t) {
    if (t->size > 1) add_up_votes(t, NULL, 0);
}

#endif
