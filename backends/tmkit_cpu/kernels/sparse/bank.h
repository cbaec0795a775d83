/* The sparse bank in memory: for each clause one or two lists of slots, one after the other.
 *
 * States are kept 128 higher than they are exported, so that a free slot has 0 and the moves are
 * the standard bank's. Forgetting then touches nothing but states: a freed slot keeps its old
 * feature until `tidy_list` gives it `n_features`, which no row has.
 *
 * A clause's *short* lists are swept as one. *Long* ones each start a cache line and have a
 * *reach*, past which all slots are free, so they cost only what they use.
 */
#ifndef TMKIT_CPU_SPARSE_BANK_H
#define TMKIT_CPU_SPARSE_BANK_H

#include "base/automata.h"
#include "base/checks.h"
#include "base/requests.h"
#include "base/scratch.h"
#include "base/shuffles.h"

#define SPARSE_ABILITIES TMKIT_CAN_MANY_SITES

enum { FREE_SLOT = -1, SPARSE_BOUNDARY = 128, HEAD_START = 5, MOST_SLOTS = 1 << 16 };
enum { LONGEST_SHORT_LIST = 128 };

typedef struct {
    int64_t n_clauses, n_features, first_clause;
    int64_t n_outputs, n_lists, capacity, n_active, threshold;
    int64_t list_slots, ring_slots; /* capacity and n_active, padded */
    int64_t clause_slots;           /* its lists, padded to whole words */
    int32_t threads;
    uint8_t *states;   /* [clause][list][slot] */
    int32_t *features; /* likewise */
    int32_t *sizes;    /* the included literals of each clause */
    int32_t *reaches;  /* [clause][list]. NULL if the lists are short */
    int32_t *rings;    /* [output][slot]: the active literals */
    int32_t *cursors;
    uint32_t *salts; /* for a clause's slots, four to each */
    scratch memory;
} sparse_bank;

typedef struct {
    int64_t forget_chance, boost, budget, dynamic;
} sparse_rule;

static bool read_sparse_rule(const tmkit_rule *given, sparse_rule *rule) {
    return read_setting(given->settings, "forget_chance", 0, TMKIT_ONE, &rule->forget_chance) &&
           read_setting(given->settings, "boost", 0, 1, &rule->boost) &&
           read_setting(given->settings, "budget", -1, INT64_MAX, &rule->budget) &&
           read_setting(given->settings, "dynamic", 0, 1, &rule->dynamic);
}

INLINE int64_t first_slot(const sparse_bank *bank, int64_t clause, int64_t negated) {
    return clause * bank->clause_slots + negated * bank->list_slots;
}

/* Tells the compiler what the caller has found. */
INLINE sparse_bank with_short_lists(sparse_bank bank) {
    bank.reaches = NULL;
    return bank;
}

INLINE int64_t reach_of(const sparse_bank *bank, int64_t clause, int64_t negated) {
    return bank->reaches ? bank->reaches[clause * bank->n_lists + negated] : bank->list_slots;
}

/* The clause's slots that may be in use, as one or two runs from `first` up to `end`. Both count
 * from its first slot, and `first` starts a cache line. */
#define FOR_EACH_RUN(first, end, bank, clause)                                                     \
    for (int64_t run_ = 0, first, end;                                                             \
         run_ < ((bank)->reaches ? (bank)->n_lists : 1) &&                                         \
         (first = run_ * (bank)->list_slots,                                                       \
         end = (bank)->reaches ? first + reach_of(bank, clause, run_)                              \
                               : (bank)->n_lists * (bank)->list_slots,                             \
         1);                                                                                       \
         run_++)

#define FOR_EACH_VECTOR(at, bank, clause)                                                          \
    FOR_EACH_RUN(first_, end_, bank, clause)                                                       \
        for (int64_t at = first_; at < end_; at += BYTE_LANES)

INLINE uint64_t slots_from(int64_t first) { return first >= 64 ? 0 : UINT64_MAX << MAX(0, first); }

/* Which of a clause's 64 slots from `at` on are in its second list. */
INLINE uint64_t negated_slots(const sparse_bank *bank, int64_t at) {
    return slots_from(bank->list_slots - at);
}

/* Which of a list's 64 slots from `slot` on are free, and within its capacity. What it reads past
 * that may be another clause's, and is ignored. */
INLINE uint64_t free_slots(const sparse_bank *bank, int64_t first, int64_t slot) {
    uint64_t bits = 0;
    for (int lane = 0; lane < 64; lane += BYTE_LANES) {
        bytes states;
        memcpy(&states, bank->states + first + slot + lane, sizeof states);
        bits |= bits_of(at_most(states, (bytes){0})) << lane;
    }
    return bits & ~slots_from(bank->capacity - slot);
}

INLINE int64_t count_free(const sparse_bank *bank, int64_t clause, int64_t negated) {
    const int64_t first = first_slot(bank, clause, negated);
    if (!bank->reaches)
        return __builtin_popcountll(free_slots(bank, first, 0)) +
               __builtin_popcountll(free_slots(bank, first, 64));
    const int64_t end = MIN(bank->capacity, reach_of(bank, clause, negated));
    int64_t count = bank->capacity - end;
    for (int64_t slot = 0; slot < end; slot += 64)
        count += __builtin_popcountll(free_slots(bank, first, slot));
    return count;
}

/* For a long list that has nothing from `end` on, which is a multiple of 64. */
INLINE void find_reach(const sparse_bank *bank, int64_t clause, int64_t negated, int64_t end) {
    const uint8_t *states = bank->states + first_slot(bank, clause, negated);
    while (end > 64 && !states_from(states + end - 64, 1)) end -= 64;
    bank->reaches[clause * bank->n_lists + negated] = (int32_t)end;
}

INLINE void prefetch_features(const sparse_bank *bank, int64_t clause, int64_t negated) {
    const int32_t *features = bank->features + first_slot(bank, clause, negated);
    for (int64_t slot = 0, end = reach_of(bank, clause, negated); slot < end; slot += 16)
        __builtin_prefetch(features + slot);
}

/* `length` is a multiple of INT_LANES. */
INLINE void tidy_list(const sparse_bank *bank, int64_t first, int64_t length) {
    const uint8_t *states = bank->states + first;
    const int32_t no_feature = (int32_t)bank->n_features;
    ints *features = (ints *)(bank->features + first);
    for (int64_t slot = 0; slot < length; slot += INT_LANES, features++)
        *features ^= (*features ^ no_feature) & zero_lanes(states + slot);
}

/* Whether a tidy list or a ring has a feature. */
INLINE bool holds(const int32_t *features, int64_t length, int32_t feature) {
    uint32_t found = 0;
    for (int64_t at = 0; at < length; at += INT_LANES)
        found |= equal_bits(*(const ints *)(features + at), feature);
    return found;
}

/* Sizes and reaches are this bank's only caches. */
static void check_sparse_sizes(const sparse_bank *bank, int64_t first, int64_t end) {
    for (int64_t clause = first; clause < end; clause++) {
        int32_t size = 0;
        for (int64_t at = first_slot(bank, clause, 0); at < first_slot(bank, clause + 1, 0);
             at += 64)
            size += __builtin_popcountll(states_from(bank->states + at, SPARSE_BOUNDARY));
        expect_fresh(bank->sizes[clause] == size, "size of clause", clause);
        for (int64_t negated = 0; bank->reaches && negated < bank->n_lists; negated++)
            for (int64_t slot = reach_of(bank, clause, negated); slot < bank->list_slots;
                 slot += 64)
                expect_fresh(
                    !states_from(bank->states + first_slot(bank, clause, negated) + slot, 1),
                    "reach of clause", clause);
    }
}

static void destroy_sparse(tmkit_bank *opaque) {
    release(&((sparse_bank *)opaque)->memory);
    free(opaque);
}

static tmkit_status create_sparse(const tmkit_bank_spec *spec, tmkit_bank **created) {
    sparse_bank b = {spec->n_clauses, spec->n_features, spec->first_clause,
                     .threads = spec->threads};
    if (!read_setting(spec->settings, "n_outputs", 1, INT32_MAX, &b.n_outputs) ||
        !read_setting(spec->settings, "n_lists", 1, 2, &b.n_lists) ||
        !read_setting(spec->settings, "max_clause_size", 1, MOST_SLOTS, &b.capacity) ||
        !read_setting(spec->settings, "active_literals", 1, MOST_SLOTS, &b.n_active) ||
        !read_setting(spec->settings, "lower_threshold", HEAD_START + 1, 126, &b.threshold))
        return TMKIT_FAILED;
    const bool is_long = b.capacity > LONGEST_SHORT_LIST;
    b.list_slots = ROUND_UP(b.capacity, is_long ? 64 : 16);
    b.clause_slots = ROUND_UP(b.n_lists * b.list_slots, 64);
    /* Or the lists' beginnings, which are all that is used, might crowd a few sets of the cache. */
    if (is_long) b.clause_slots |= 64;
    b.ring_slots = ROUND_UP(b.n_active, INT_LANES);
    b.states =
        TAKE(&b.memory, uint8_t,
             first_slot(&b, b.n_clauses, 0) + LONGEST_SHORT_LIST); /* `count_free` reads as far */
    b.features = TAKE(&b.memory, int32_t, first_slot(&b, b.n_clauses, 0));
    b.sizes = TAKE(&b.memory, int32_t, b.n_clauses);
    if (is_long) b.reaches = TAKE(&b.memory, int32_t, b.n_clauses *b.n_lists);
    b.rings = TAKE(&b.memory, int32_t, b.n_outputs *b.ring_slots);
    b.cursors = TAKE(&b.memory, int32_t, b.n_outputs);
    b.salts = TAKE(&b.memory, uint32_t, b.clause_slots / 4);
    sparse_bank *bank = b.memory.failed ? NULL : malloc(sizeof b);
    if (!bank) {
        release(&b.memory);
        return TMKIT_NO_MEMORY;
    }
    for (int64_t slot = 0; slot < b.clause_slots; slot += 4)
        b.salts[slot / 4] =
            tmkit_salt((uint32_t)(slot / b.list_slots * MOST_SLOTS + slot % b.list_slots) / 4);
    *bank = b;
    *created = (tmkit_bank *)bank;
    return TMKIT_OK;
}

typedef struct {
    int32_t *features, *rings, *cursors;
    int8_t *states;
} sparse_arrays;

static bool find_sparse_arrays(const sparse_bank *bank, const tmkit_array *arrays,
                               sparse_arrays *a) {
    const int64_t n_slots = bank->n_clauses * bank->n_lists * bank->capacity;
    a->features = array_named(arrays, "features", 4 * n_slots);
    a->states = array_named(arrays, "ta_state", n_slots);
    a->rings = array_named(arrays, "active_literals", 4 * bank->n_outputs * bank->n_active);
    a->cursors = array_named(arrays, "active_cursors", 4 * bank->n_outputs);
    return a->features && a->states && a->rings && a->cursors;
}

/* Every value that will serve as an index. */
static bool are_in_range(const sparse_bank *bank, const sparse_arrays *a) {
    bool valid = true;
    for (int64_t i = 0; i < bank->n_clauses * bank->n_lists * bank->capacity; i++)
        valid &= a->states[i] == -SPARSE_BOUNDARY ? a->features[i] == FREE_SLOT
                                                  : (uint32_t)a->features[i] < bank->n_features;
    for (int64_t i = 0; i < bank->n_outputs * bank->n_active; i++)
        valid &= FREE_SLOT <= a->rings[i] && a->rings[i] < bank->n_features;
    for (int64_t i = 0; i < bank->n_outputs; i++) valid &= (uint32_t)a->cursors[i] < bank->n_active;
    return valid;
}

static tmkit_status import_sparse(tmkit_bank *opaque, const void *arrays) {
    const sparse_bank *bank = (sparse_bank *)opaque;
    sparse_arrays a;
    if (!find_sparse_arrays(bank, arrays, &a) || !are_in_range(bank, &a)) return TMKIT_FAILED;
    const int64_t n_slots = first_slot(bank, bank->n_clauses, 0);
    memset(bank->states, 0, n_slots + LONGEST_SHORT_LIST);
    for (int64_t slot = 0; slot < n_slots; slot++) bank->features[slot] = (int32_t)bank->n_features;
    memset(bank->sizes, 0, 4 * bank->n_clauses);
    for (int64_t list = 0; list < bank->n_clauses * bank->n_lists; list++) {
        const int64_t clause = list / bank->n_lists, negated = list % bank->n_lists;
        const int64_t from = list * bank->capacity, to = first_slot(bank, clause, negated);
        memcpy(bank->features + to, a.features + from, 4 * bank->capacity);
        for (int64_t i = 0; i < bank->capacity; i++) {
            bank->states[to + i] = (uint8_t)(a.states[from + i] + SPARSE_BOUNDARY);
            bank->sizes[clause] += a.states[from + i] >= 0;
        }
        tidy_list(bank, to, bank->list_slots);
        if (bank->reaches) find_reach(bank, clause, negated, bank->list_slots);
    }
    memset(bank->rings, FREE_SLOT, 4 * bank->n_outputs * bank->ring_slots);
    for (int64_t k = 0; k < bank->n_outputs; k++)
        memcpy(bank->rings + k * bank->ring_slots, a.rings + k * bank->n_active,
               4 * bank->n_active);
    memcpy(bank->cursors, a.cursors, 4 * bank->n_outputs);
    return TMKIT_OK;
}

static tmkit_status export_sparse(tmkit_bank *opaque, void *arrays) {
    const sparse_bank *bank = (sparse_bank *)opaque;
    sparse_arrays a;
    if (!find_sparse_arrays(bank, arrays, &a)) return TMKIT_FAILED;
    for (int64_t list = 0; list < bank->n_clauses * bank->n_lists; list++) {
        const int64_t from = first_slot(bank, list / bank->n_lists, list % bank->n_lists);
        const uint8_t *restrict states = bank->states + from;
        const int32_t *restrict features = bank->features + from;
        for (int64_t i = 0, count = bank->capacity, to = list * count; i < count; i++) {
            a.features[to + i] = features[i] | (states[i] ? 0 : FREE_SLOT);
            a.states[to + i] = (int8_t)(states[i] - SPARSE_BOUNDARY);
        }
    }
    for (int64_t k = 0; k < bank->n_outputs; k++)
        memcpy(a.rings + k * bank->n_active, bank->rings + k * bank->ring_slots,
               4 * bank->n_active);
    memcpy(a.cursors, bank->cursors, 4 * bank->n_outputs);
    return TMKIT_OK;
}

#endif
