/* The threads that help a call. They are offered work, and nobody waits for one to take it.
 *
 * An OpenMP region cannot end until all of its threads have run, and they spin meanwhile. On busy
 * cores that costs milliseconds a call, so the kernels keep threads of their own.
 *
 * A *crew* is the workers that were offered one call. An idle worker polls for about as long as it
 * last worked, and then sleeps; OMP_WAIT_POLICY has no effect on it.
 */
#ifndef TMKIT_CPU_WORKERS_H
#define TMKIT_CPU_WORKERS_H

#include <stdint.h>

typedef struct {
    struct tmkit_cpu_worker *first;
    int size;
    int64_t called_at;
} tmkit_cpu_crew;

/* Offer `work` to `count` workers, or to as many as the system will start. Any of them may run it
 * late or never, so the caller must be able to do it all. */
tmkit_cpu_crew tmkit_cpu_call_workers(int count, void (*work)(void *context), void *context);

/* Withdraw the offers that still stand, and wait for the workers that took theirs. */
void tmkit_cpu_dismiss_workers(const tmkit_cpu_crew *crew);

#endif
