/* A build with -DTMKIT_CHECK_CACHES compares every cache with the automata after each commit.
 *
 * The checks are compiled in any build, so that they cannot rot, and are dead code in the others.
 */
#ifndef TMKIT_CPU_BASE_CHECKS_H
#define TMKIT_CPU_BASE_CHECKS_H

#include <stdio.h>

#include "base/common.h"

#ifdef TMKIT_CHECK_CACHES
#define CHECKS_CACHES true
#else
#define CHECKS_CACHES false
#endif

/* For a check in a table, which would otherwise keep it in the build. */
#define IF_CHECKING(check) (CHECKS_CACHES ? check : NULL)

static void abort_with(const char *message) {
    fprintf(stderr, "%s\n", message);
    abort();
}

/* Tests replace this, to fail without ending the process. */
static void (*report_stale_cache)(const char *message) = abort_with;

/* `cache` and `number` read together, as in "list of clause" 3. */
static void expect_fresh(bool fresh, const char *cache, int64_t number) {
    if (fresh) return;
    char message[128];
    snprintf(message, sizeof message, "A cache disagrees with the automata: the %s %lld.", cache,
             (long long)number);
    report_stale_cache(message);
}

/* Tests set this, to learn which fast paths have run. */
static void (*report_path)(const char *name);

INLINE void note_path(const char *name) {
    if (CHECKS_CACHES && report_path) report_path(name);
}

/* Sums of these are equal for the same entries in any order, and else almost never. */
INLINE uint64_t digest_of(uint64_t entry) { return tmkit_derive(0, entry); }

static uint64_t digest_list(const uint32_t *entries, int64_t count) {
    uint64_t digest = 0;
    for (int64_t i = 0; i < count; i++) digest += digest_of(entries[i]);
    return digest;
}

#endif
