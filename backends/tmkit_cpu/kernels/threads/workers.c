#include "threads/workers.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "threads/bell.h"
#include "threads/clock.h"
#include "threads/threads.h"

/* Only the step from OFFERED to WORKING and the one on to RESERVED are the worker's own. */
enum { FREE, RESERVED, OFFERED, WORKING };

enum { WORKER_ALIGNMENT = 128, STACK_BYTES = 8 << 20 };

/* Waking a sleeper takes tens of microseconds, so a thread stays awake for a wait that may be
 * short. It never does so for long beside its work, which bounds the processor time that is lost.
 */
#define SHORTEST_POLL (50 * MICROSECOND)
#define LONGEST_POLL (2 * MILLISECOND)

typedef struct tmkit_cpu_worker {
    _Alignas(WORKER_ALIGNMENT) atomic_int state;
    void (*work)(void *context);
    void *context;
    bell offered, finished;
    struct tmkit_cpu_worker *next_in_pool, *next_in_crew;
} worker;

/* Workers last as long as the process. Calls that overlap each reserve their own. */
static worker *_Atomic pool;

static int64_t end_of_poll(int64_t worked) {
    return now() + (worked < SHORTEST_POLL  ? SHORTEST_POLL
                    : worked > LONGEST_POLL ? LONGEST_POLL
                                            : worked);
}

static bool change_state(worker *w, int from, int to) {
    return atomic_compare_exchange_strong(&w->state, &from, to);
}

static void *serve(void *self) {
    worker *w = self;
    tmkit_cpu_unbind_thread();
    for (int64_t worked = 0;;) {
        for (const int64_t end = end_of_poll(worked); w->state != OFFERED && now() < end;)
            sched_yield();
        sleep_until(&w->offered, &w->state, OFFERED);
        worked = 0;
        if (tmkit_cpu_stall_at == 0 || !change_state(w, OFFERED, WORKING)) continue;
        const int64_t began = now();
        w->work(w->context);
        w->state = RESERVED;
        ring(&w->finished);
        worked = now() - began;
    }
    return NULL;
}

static bool start_thread(worker *w) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes)) return false;
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES); /* macOS and musl give little */
    /* The thread inherits this mask, and so leaves Ctrl-C and the like to Python's threads. */
    sigset_t blocked, before;
    sigfillset(&blocked);
    const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    pthread_t thread;
    const bool started = !pthread_create(&thread, &attributes, serve, w);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

/* A reserved one, or NULL if the system has no more threads to give. */
static worker *add_worker(void) {
    void *memory;
    if (posix_memalign(&memory, WORKER_ALIGNMENT, sizeof(worker))) return NULL;
    worker *w = memset(memory, 0, sizeof(worker));
    w->state = RESERVED;
    if (open_semaphore(&w->offered.rings)) {
        if (open_semaphore(&w->finished.rings)) {
            if (start_thread(w)) {
                w->next_in_pool = pool;
                while (!atomic_compare_exchange_weak(&pool, &w->next_in_pool, w)) continue;
                return w;
            }
            close_semaphore(&w->finished.rings);
        }
        close_semaphore(&w->offered.rings);
    }
    free(w);
    return NULL;
}

tmkit_cpu_crew tmkit_cpu_call_workers(int count, void (*work)(void *context), void *context) {
    tmkit_cpu_crew crew = {0};
    if (count < 1) return crew;
    for (worker *candidate = pool; crew.size < count; crew.size++) {
        while (candidate && !change_state(candidate, FREE, RESERVED))
            candidate = candidate->next_in_pool;
        worker *w = candidate ? candidate : add_worker();
        if (!w) break;
        w->next_in_crew = crew.first;
        crew.first = w;
        w->work = work;
        w->context = context;
        w->state = OFFERED;
        ring(&w->offered);
    }
    /* Or the caller would be done with a test's tiny model before any worker had started. */
    if (tmkit_cpu_always_split && tmkit_cpu_stall_at != 0)
        for (const worker *w = crew.first; w; w = w->next_in_crew)
            while (w->state == OFFERED) sched_yield();
    crew.called_at = now();
    return crew;
}

void tmkit_cpu_dismiss_workers(const tmkit_cpu_crew *crew) {
    if (!crew->size) return;
    for (worker *w = crew->first; w; w = w->next_in_crew) change_state(w, OFFERED, RESERVED);
    const int64_t end = end_of_poll((now() - crew->called_at) / 2);
    for (worker *w = crew->first, *next; w; w = next) {
        /* Without yielding, which would give a busy core away for a whole time slice. */
        while (w->state != RESERVED && now() < end) continue;
        sleep_until(&w->finished, &w->state, RESERVED);
        next = w->next_in_crew;
        w->state = FREE;
    }
}
