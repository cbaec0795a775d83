/* What `fill_list` does, for many short lists that have marks and the same lesson.
 *
 * A few dozen candidates at a time stay in registers while all lists are searched for them. What
 * they lack is queued and then written in one loop, so that no branch depends on a single list.
 */
#ifndef TMKIT_CPU_SPARSE_SHORT_LISTS_H
#define TMKIT_CPU_SPARSE_SHORT_LISTS_H

#include "base/lanes.h"
#include "sparse/active.h"
#include "sparse/bank.h"
#include "sparse/insertion.h"
#include "sparse/marks.h"

enum { FEW_CANDIDATES = 8 }; /* which are searched for without a filter */

typedef struct {
    uint64_t free_bits[LONGEST_SHORT_LIST / 64];
    uint32_t first; /* its first slot, counted from that of the first clause */
    uint32_t n_free;
} roomy_list;

/* Candidates that lists lack, and the slots that they take. */
enum { MOST_QUEUED = 512 };
typedef struct {
    uint32_t slots[MOST_QUEUED + LONGEST_SHORT_LIST + INT_LANES];
    uint32_t candidates[MOST_QUEUED + CANDIDATES_AT_A_TIME + INT_LANES];
} insertions;

/* Lists that lie a clause apart. */
typedef struct {
    const sparse_bank *bank;
    int64_t first; /* the slot at which the first starts */
    slot_marks marks;
} list_run;

APART int64_t find_roomy(const list_run *run, const uint32_t *firsts, int64_t count,
                         roomy_list *roomy) {
    const sparse_bank bank = *run->bank;
    const int64_t start = run->first;
    roomy_list *next = roomy;
    for (int64_t i = 0; i < count; i++) {
        const uint32_t first = firsts[i];
        const uint64_t low = free_slots(&bank, start + first, 0),
                       high = free_slots(&bank, start + first, 64);
        *next = (roomy_list){
            {low, high}, first, __builtin_popcountll(low) + __builtin_popcountll(high)};
        next += (low | high) != 0;
    }
    return next - roomy;
}

INLINE uint32_t free_lanes_of(const roomy_list *list, int slot) {
    return list->free_bits[slot / 64] >> slot % 64 & ((1 << INT_LANES) - 1);
}

/* As `search_list`. The candidates' filter leaves few of the list's features to compare. */
INLINE uint32_t sift_list(const int32_t *features, int64_t length, const roomy_list *list,
                          const uints *candidates, const bit_filter *filter) {
    enum { N_VECTORS = CANDIDATES_AT_A_TIME / INT_LANES };
    uint32_t suspects[LONGEST_SHORT_LIST + INT_LANES], *end = suspects, lacking = 0;
#pragma GCC unroll 16
    for (int slot = 0; slot < LONGEST_SHORT_LIST; slot += INT_LANES) {
        if (slot >= length) break;
        end += store_lanes(end, *(const uints *)(features + slot),
                           filter_lanes(filter, features + slot) & ~free_lanes_of(list, slot));
    }
    memset(end, FREE_SLOT, 4 * sizeof *end);
    uints differs[N_VECTORS];
    for (int i = 0; i < N_VECTORS; i++) differs[i] = ~(uints){0};
    const uint32_t *four = suspects;
    do {
        for (int j = 0; j < 4; j++)
            for (int i = 0; i < N_VECTORS; i++) differs[i] &= (uints)(candidates[i] != four[j]);
    } while ((four += 4) < end);
    for (int i = 0; i < N_VECTORS; i++) lacking |= sign_bits((ints)differs[i]) << i * INT_LANES;
    return lacking;
}

INLINE void write_queued_from(const list_run *run, const insertions *queue, int64_t count,
                              const int32_t *candidates, const uint32_t *false_rows,
                              const int first_octet) {
    const uint8_t state = first_state(run->bank);
    const slot_marks marks = run->marks;
    int32_t *features = run->bank->features + run->first;
    uint8_t *states = run->bank->states + run->first;
    for (int64_t i = 0; i < count; i++) {
        const uint64_t at = queue->slots[i], which = queue->candidates[i];
        const uint32_t rows = false_rows[which];
        features[at] = candidates[which];
        states[at] = state;
        for (int octet = first_octet; octet < N_OCTETS; octet++)
            marks.first[octet * marks.pitch + at] = (uint8_t)(rows >> 8 * octet);
    }
}

APART void write_queued(const list_run *run, const insertions *queue, int64_t count,
                        const int32_t *candidates, const uint32_t *false_rows) {
    /* Each octet gets a loop that leaves out the past ones. */
#pragma GCC unroll 4
    for (int octet = 0; octet < N_OCTETS; octet++)
        if (octet == run->marks.octet)
            write_queued_from(run, queue, count, candidates, false_rows, octet);
}

/* Counts the lists that still have room, and gives their first slots to `left`. */
INLINE int64_t offer_candidates(const list_run *run, const roomy_list *roomy, int64_t n_roomy,
                                uint32_t *left, const int32_t *candidates,
                                const uint32_t *false_rows, int64_t count, const bool sifts) {
    const sparse_bank bank = *run->bank;
    const int64_t start = run->first, length = bank.list_slots;
    uints vectors[CANDIDATES_AT_A_TIME / INT_LANES];
    bit_filter filter;
    if (sifts) {
        note_path("short lists sifted");
        memcpy(vectors, candidates, sizeof vectors);
        fill_filter(&filter, candidates, count);
    } else note_path("short lists searched");
    insertions queue;
    int64_t n_queued = 0;
    uint32_t *kept = left;
    for (const roomy_list *list = roomy; list < roomy + n_roomy; list++) {
        const int32_t *features = bank.features + start + list->first;
        const int32_t *later = bank.features + start + MIN(list + 3, roomy + n_roomy - 1)->first;
        for (int64_t slot = 0; slot < length; slot += 16) __builtin_prefetch(later + slot);
        for (int64_t octet = run->marks.octet + 1; sifts && octet < N_OCTETS; octet++) {
            __builtin_prefetch(marks_of_octet(run->marks, octet) + list->first, 1);
            __builtin_prefetch(marks_of_octet(run->marks, octet) + list->first + length - 1, 1);
        }
        if (!sifts) tidy_list(&bank, start + list->first, length);
        const uint64_t lacking =
            sifts ? sift_list(features, length, list, vectors, &filter) & ~slots_from(count)
                  : search_list(features, length, candidates, count, 64);
        uint32_t *slots = queue.slots + n_queued, *which = queue.candidates + n_queued;
        uints numbers = lane_numbers() + list->first;
#pragma GCC unroll 16
        for (int slot = 0; slot < LONGEST_SHORT_LIST; slot += INT_LANES, numbers += INT_LANES) {
            if (slot >= length) break;
            slots += store_lanes(slots, numbers, free_lanes_of(list, slot));
        }
        for (int lane = 0; lane < (sifts ? CANDIDATES_AT_A_TIME : FEW_CANDIDATES);
             lane += INT_LANES)
            which +=
                store_lanes(which, lane_numbers() + lane, lacking >> lane & ((1 << INT_LANES) - 1));
        const uint32_t n_lacking = __builtin_popcountll(lacking), n_free = list->n_free;
        *kept = list->first;
        kept += n_lacking < n_free;
        if ((n_queued += MIN(n_lacking, n_free)) < MOST_QUEUED) continue;
        write_queued(run, &queue, n_queued, candidates, false_rows);
        n_queued = 0;
    }
    write_queued(run, &queue, n_queued, candidates, false_rows);
    return kept - left;
}

/* `firsts` has the lists' first slots, and is overwritten. `roomy` has room for them all. */
APART void fill_short_lists(const list_run *run, uint32_t *firsts, int64_t n_lists,
                            roomy_list *roomy, const sparse_lesson *from, int64_t negated) {
    for (int64_t done = 0; done < from->n_false[negated] && n_lists; done += CANDIDATES_AT_A_TIME) {
        const int32_t *candidates = from->false_literals[negated] + done;
        const uint32_t *false_rows = from->false_rows[negated] + done;
        const int64_t count = MIN(CANDIDATES_AT_A_TIME, from->n_false[negated] - done);
        const int64_t n_roomy = find_roomy(run, firsts, n_lists, roomy);
        n_lists = count > FEW_CANDIDATES ? offer_candidates(run, roomy, n_roomy, firsts, candidates,
                                                            false_rows, count, true)
                                         : offer_candidates(run, roomy, n_roomy, firsts, candidates,
                                                            false_rows, count, false);
    }
}

#endif
