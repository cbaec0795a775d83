/* How many threads a call gets. OpenMP's settings decide, and it appears nowhere else.
 * A build without OpenMP reads the same variables by itself. */
#ifndef TMKIT_CPU_THREADS_H
#define TMKIT_CPU_THREADS_H

#include <stdint.h>

/* Once, at import. `quota` caps the default thread count; 0 is no cap. */
void tmkit_cpu_init_threads(int quota);

/* Tests set this so that tiny models, too, take the threaded paths. */
extern int tmkit_cpu_always_split;
/* Tests set this to keep workers back, as busy cores do. At 0 they never start, and above that
 * they stop at that turn of a team until it gives up. Otherwise it is -1. */
extern _Atomic int tmkit_cpu_stall_at;

int tmkit_cpu_openmp_version(void); /* 0 in a build without it */
int tmkit_cpu_default_threads(void);

/* The threads worth starting for `pieces` of work that take about `cycles` in all, if each
 * thread must get at least `cycles_per_thread`. `requested` is 0 for the default. */
int tmkit_cpu_threads_for(int requested, int64_t pieces, double cycles, double cycles_per_thread);

/* After teams have `lost` some nanoseconds to waiting, none forms for a multiple of that. */
void tmkit_cpu_rest_teams(int64_t lost);
int tmkit_cpu_teams_are_resting(void);
int64_t tmkit_cpu_count_rests(void);

/* OMP_PROC_BIND ties the main thread to one place, and a new thread inherits that. This gives the
 * calling thread all of OpenMP's places. */
void tmkit_cpu_unbind_thread(void);

#endif
