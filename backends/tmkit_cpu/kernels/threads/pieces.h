/* Work that threads claim a *piece* at a time, so that one that comes late just does less of it. */
#ifndef TMKIT_CPU_THREADS_PIECES_H
#define TMKIT_CPU_THREADS_PIECES_H

#include "base/common.h"
#include "threads/workers.h"

/* Waking a thread costs some microseconds, so less work than this stays on one. */
#define CYCLES_WORTH_A_THREAD 2e5

typedef struct pieces {
    int64_t next, end, step;
    /* Takes its own memory, and claims nothing if there is none. */
    void (*on_thread)(const void *context, struct pieces *work);
    const void *context;
} pieces;

/* Small enough to even out the threads, and no smaller. */
INLINE int64_t piece_length(int64_t count, int threads) {
    enum { PIECES_PER_THREAD = 8 };
    return MAX(1, threads > 1 ? count / threads / PIECES_PER_THREAD : count);
}

INLINE bool claim_piece(pieces *work, int64_t *first, int64_t *end) {
    *first = __atomic_fetch_add(&work->next, work->step, __ATOMIC_RELAXED);
    *end = MIN(*first + work->step, work->end);
    return *first < *end;
}

static void work_on_pieces(void *shared) {
    pieces *work = shared;
    if (__atomic_load_n(&work->next, __ATOMIC_RELAXED) < work->end)
        work->on_thread(work->context, work);
}

/* One thread with memory is enough to do it all. False if none had any, and nothing was done. */
static bool share_pieces(int threads, pieces work) {
    const tmkit_cpu_crew crew = tmkit_cpu_call_workers(threads - 1, work_on_pieces, &work);
    work_on_pieces(&work);
    tmkit_cpu_dismiss_workers(&crew);
    return work.next >= work.end;
}

#endif
