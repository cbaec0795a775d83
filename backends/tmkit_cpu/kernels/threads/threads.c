#define _GNU_SOURCE /* for the affinity of threads */
#include "threads/threads.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "threads/clock.h"

#ifdef _OPENMP
#include <omp.h>
static void read_variables(void) {}
#else
/* What OpenMP would answer, except that threadpoolctl has no say. */
#define _OPENMP 0
static int asked_threads, thread_limit;

/* 0 unless the variable starts with a positive number. Any later ones are for nested regions. */
static int count_in(const char *variable) {
    const char *text = getenv(variable);
    const long count = text ? strtol(text, NULL, 10) : 0;
    return count < 1 ? 0 : count < INT_MAX ? (int)count : INT_MAX;
}

/* Once, since getenv is not safe beside a thread that sets a variable. */
static void read_variables(void) {
    asked_threads = count_in("OMP_NUM_THREADS");
    thread_limit = count_in("OMP_THREAD_LIMIT");
}

static int omp_get_num_procs(void) {
#ifdef __linux__
    cpu_set_t cores;
    if (!sched_getaffinity(0, sizeof cores, &cores)) return CPU_COUNT(&cores);
#endif
    const long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 1 ? (int)online : 1;
}

static int omp_get_max_threads(void) { return asked_threads ? asked_threads : omp_get_num_procs(); }
static int omp_get_thread_limit(void) { return thread_limit ? thread_limit : INT_MAX; }
#endif

int tmkit_cpu_always_split;
_Atomic int tmkit_cpu_stall_at = -1;
static int default_cap, forked;
static _Atomic int64_t end_of_rest, n_rests;

/* Workers do not survive a fork, and a child is usually one of many, so it keeps to one thread. */
static void note_fork(void) { forked = 1; }

void tmkit_cpu_init_threads(int quota) {
    default_cap = quota;
    read_variables();
    pthread_atfork(NULL, NULL, note_fork);
}

int tmkit_cpu_openmp_version(void) { return _OPENMP; }

/* Asked anew on every call, because threadpoolctl changes the answer. */
int tmkit_cpu_default_threads(void) {
    int threads = forked ? 1 : omp_get_max_threads();
    return default_cap && default_cap < threads ? default_cap : threads;
}

int tmkit_cpu_threads_for(int requested, int64_t pieces, double cycles, double cycles_per_thread) {
    if (forked) return 1;
    int64_t threads = requested ? requested : tmkit_cpu_default_threads();
    if (threads > pieces) threads = pieces;
    if (threads > omp_get_thread_limit()) threads = omp_get_thread_limit();
    if (!tmkit_cpu_always_split) {
        if (threads > cycles / cycles_per_thread) threads = (int64_t)(cycles / cycles_per_thread);
        if (threads > 1 && threads > omp_get_num_procs()) threads = omp_get_num_procs();
    }
    return threads > 1 ? (int)threads : 1;
}

/* So trying again and again on busy cores costs a small part of the time. The cap is for a process
 * that was suspended, whose loss says nothing about the cores. */
void tmkit_cpu_rest_teams(int64_t lost) {
    const int64_t rest = 12 * lost, longest = 1000 * MILLISECOND;
    end_of_rest = now() + (rest < longest ? rest : longest);
    n_rests++;
}

int tmkit_cpu_teams_are_resting(void) { return !tmkit_cpu_always_split && now() < end_of_rest; }
int64_t tmkit_cpu_count_rests(void) { return n_rests; }

void tmkit_cpu_unbind_thread(void) {
#if defined(__linux__) && _OPENMP >= 201511
    if (omp_get_proc_bind() == omp_proc_bind_false) return;
    cpu_set_t cores;
    CPU_ZERO(&cores);
    for (int place = 0, ids[CPU_SETSIZE]; place < omp_get_num_places(); place++) {
        const int count = omp_get_place_num_procs(place);
        if (count > CPU_SETSIZE) return;
        omp_get_place_proc_ids(place, ids);
        for (int i = 0; i < count; i++) CPU_SET(ids[i], &cores);
    }
    if (CPU_COUNT(&cores)) sched_setaffinity(0, sizeof cores, &cores);
#endif
}
