/* Reading what the ABI hands over: named settings and arrays, and sorted events. */
#ifndef TMKIT_CPU_BASE_REQUESTS_H
#define TMKIT_CPU_BASE_REQUESTS_H

#include "base/common.h"

/* False if the setting is missing or out of range. */
static bool read_setting(const tmkit_setting *settings, const char *name, int64_t lowest,
                         int64_t highest, int64_t *value) {
    for (; settings && settings->name; settings++)
        if (!strcmp(settings->name, name)) {
            *value = settings->value;
            return lowest <= *value && *value <= highest;
        }
    return false;
}

/* NULL if the array is missing or has another size. */
static void *array_named(const tmkit_array *arrays, const char *name, int64_t n_bytes) {
    for (; arrays->name; arrays++)
        if (!strcmp(arrays->name, name)) return arrays->n_bytes == n_bytes ? arrays->data : NULL;
    return NULL;
}

/* The end of the events of one clause, which start at `first`. */
INLINE int64_t end_of_run(const tmkit_feedback *feedback, int64_t first) {
    int64_t end = first + 1;
    while (end < feedback->n_events && feedback->clause[end] == feedback->clause[first]) end++;
    return end;
}

static int compare_keys(const void *a, const void *b) {
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

#endif
