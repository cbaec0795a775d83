/* Aligned memory that is taken in many allocations, checked once and freed together. */
#ifndef TMKIT_CPU_BASE_SCRATCH_H
#define TMKIT_CPU_BASE_SCRATCH_H

#include <sys/mman.h>

#include "base/common.h"

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20, MOST_ALLOCATIONS = 64 };

#ifdef __SANITIZE_ADDRESS__ /* padding would hide an overrun of up to a cache line */
#define PADDED_SIZE(size) ((size_t)(size))
#else
#define PADDED_SIZE(size) ROUND_UP((size_t)(size) + 1, CACHE_LINE)
#endif

typedef struct {
    void *allocations[MOST_ALLOCATIONS];
    int n_allocations;
    bool failed;
} scratch;

static void *take_bytes(scratch *memory, int64_t count, int64_t each) {
    int64_t size;
    void *allocation = NULL;
    if (memory->n_allocations == MOST_ALLOCATIONS || __builtin_mul_overflow(count, each, &size) ||
        posix_memalign(&allocation, size >= HUGE_PAGE ? HUGE_PAGE : CACHE_LINE,
                       PADDED_SIZE(size))) {
        memory->failed = true;
        return NULL;
    }
#ifdef MADV_HUGEPAGE
    /* Feedback jumps between clauses, and on small pages nearly every jump misses the TLB. */
    if (size >= HUGE_PAGE) madvise(allocation, size, MADV_HUGEPAGE);
#endif
    return memory->allocations[memory->n_allocations++] = allocation;
}

#define TAKE(memory, type, count) ((type *)take_bytes(memory, count, sizeof(type)))

static void release(scratch *memory) {
    while (memory->n_allocations) free(memory->allocations[--memory->n_allocations]);
}

#endif
