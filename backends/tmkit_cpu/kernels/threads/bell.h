/* Lets one thread sleep until another has news. Unlike a condition variable it has no lock, so
 * ringing never waits for a sleeper that is short of a core. */
#ifndef TMKIT_CPU_BELL_H
#define TMKIT_CPU_BELL_H

#include <stdatomic.h>
#include <stdbool.h>

#ifdef __APPLE__ /* which has no unnamed POSIX semaphores */
#include <dispatch/dispatch.h>
typedef dispatch_semaphore_t semaphore;
static bool open_semaphore(semaphore *s) { return (*s = dispatch_semaphore_create(0)) != NULL; }
static void close_semaphore(semaphore *s) { dispatch_release(*s); }
static void raise_semaphore(semaphore *s) { dispatch_semaphore_signal(*s); }
static void lower_semaphore(semaphore *s) { dispatch_semaphore_wait(*s, DISPATCH_TIME_FOREVER); }
#else
#include <semaphore.h>
typedef sem_t semaphore;
static bool open_semaphore(semaphore *s) { return !sem_init(s, 0, 0); }
static void close_semaphore(semaphore *s) { sem_destroy(s); }
static void raise_semaphore(semaphore *s) { sem_post(s); }
static void lower_semaphore(semaphore *s) {
    while (sem_wait(s)) continue; /* a signal interrupts it */
}
#endif

typedef struct {
    atomic_bool awaited;
    semaphore rings;
} bell;

/* After changing the state that the sleeper watches. */
static void ring(bell *b) {
    if (atomic_exchange(&b->awaited, false)) raise_semaphore(&b->rings);
}

static void sleep_until(bell *b, const atomic_int *state, int wanted) {
    while (*state != wanted) {
        b->awaited = true;
        /* If the news came just now and was rung, that ring must be used up too. */
        if (*state != wanted || !atomic_exchange(&b->awaited, false)) lower_semaphore(&b->rings);
    }
}

#endif
