/* Where the literal in each of a clause's slots is false, for the rows of a lookahead.
 *
 * Feedback and matching both ask that of every slot, and each answer is a look-up in the index.
 * While clauses get several events in a lookahead, the look-ups are made once and kept. A slot's
 * *mark* is a byte with a bit for each of eight rows, an *octet*. Marks are laid out like the
 * states, so one vector of each is all that a move needs. Those of a free slot are not defined.
 *
 * Marks take as much memory as the clauses' features while a span runs. They need commits of one
 * example and no dropped literals.
 */
#ifndef TMKIT_CPU_SPARSE_MARKS_H
#define TMKIT_CPU_SPARSE_MARKS_H

#include "base/shuffles.h"
#include "sites/sparse_index.h"
#include "sparse/bank.h"

enum { N_OCTETS = INDEX_ROWS / 8 };

/* Those of one clause. */
typedef struct {
    uint8_t *first;
    int64_t pitch; /* from one octet to the next */
    int64_t octet; /* the one at hand. Earlier ones are not kept up once a commit is done */
} slot_marks;

INLINE const uint8_t *marks_of_octet(slot_marks marks, int64_t octet) {
    return marks.first + octet * marks.pitch;
}

/* Of the clause that is `count` later. */
INLINE slot_marks later_marks(slot_marks marks, const sparse_bank *bank, int64_t count) {
    marks.first += first_slot(bank, count, 0);
    return marks;
}

INLINE slot_marks marks_of_list(slot_marks marks, const sparse_bank *bank, int64_t negated) {
    marks.first += first_slot(bank, 0, negated);
    return marks;
}

/* The index must know `n_features`, and `rows` has room for a clause. */
INLINE void mark_clause(const sparse_bank *bank, int64_t clause, const row_index *index,
                        slot_marks marks, uint32_t *rows) {
    const int32_t *features = bank->features + first_slot(bank, clause, 0);
    const int64_t ahead = first_slot(bank, 2, 0);
    FOR_EACH_RUN(first, end, bank, clause)
        for (int64_t slot = first; slot < end; slot += 16) {
            __builtin_prefetch((const void *)((uintptr_t)(features + slot) + 4 * ahead));
#pragma GCC unroll 8
            for (int i = 0; i < 16; i += 2) {
                uint64_t two; /* the loads are what takes the time */
                memcpy(&two, features + slot + i, sizeof two);
                uint32_t one = rows_with(index, (int32_t)two),
                         other = rows_with(index, (int32_t)(two >> 32));
                __asm__(""
                        : "+r"(one),
                          "+r"(other)); /* vectors, gathered or pieced together, are slower */
                rows[slot + i] = one;
                __asm__("" : : : "memory");
                rows[slot + i + 1] = other;
            }
        }
    FOR_EACH_VECTOR(at, bank, clause) {
        const bytes plain = choose(flags_of(negated_slots(bank, at)), (bytes){0}, all_bytes(0xFF));
        bytes octets[N_OCTETS];
        split_bytes((const uints *)(rows + at), octets);
        for (int octet = 0; octet < N_OCTETS; octet++) {
            uint8_t *own = marks.first + octet * marks.pitch + at;
            __builtin_prefetch((const void *)((uintptr_t)own + ahead), 1);
            *(bytes *)own = octets[octet] ^ plain;
        }
    }
}

INLINE bytes included_marks(bytes states, const uint8_t *marks) {
    return choose(at_most(all_bytes(SPARSE_BOUNDARY), states), *(const bytes *)marks, (bytes){0});
}

/* The marks of a clause's included literals on the octet at hand, as one vector. */
INLINE bytes failing_marks(const sparse_bank *bank, int64_t clause, slot_marks marks) {
    const uint8_t *states = bank->states + first_slot(bank, clause, 0);
    const uint8_t *own = marks_of_octet(marks, marks.octet);
    bytes failed = {0};
    FOR_EACH_VECTOR(at, bank, clause) {
        if (at % CACHE_LINE == 0)
            __builtin_prefetch((const void *)((uintptr_t)own + at + first_slot(bank, 8, 0)));
        failed |= included_marks(*(const bytes *)(states + at), own + at);
    }
    return failed;
}

/* Clauses go in bunches, whose vectors are then narrowed to bytes together. */
enum { BUNCH = 32 };

/* For each clause, the rows that it matches, at their places in the lookahead. */
INLINE void find_unmarked(const bytes *failed, int64_t count, int64_t octet, uint64_t *rows) {
    for (int64_t i = 0; i < count; i += PLANE_WORDS)
        *(plane *)(rows + i) = (or_of_bytes((const plane *)failed + i) ^ 0xFF) << 8 * octet;
}

static void check_marks(const sparse_bank *bank, int64_t clause, const row_index *index,
                        slot_marks marks) {
    const int64_t first = first_slot(bank, clause, 0);
    for (int64_t slot = 0; slot < bank->n_lists * bank->list_slots; slot++) {
        if (!bank->states[first + slot]) continue;
        const uint32_t rows = rows_with(index, bank->features[first + slot]);
        const uint32_t false_rows = slot < bank->list_slots ? ~rows : rows;
        for (int64_t octet = marks.octet; octet < N_OCTETS; octet++)
            expect_fresh(marks_of_octet(marks, octet)[slot] == (uint8_t)(false_rows >> 8 * octet),
                         "marks of clause", clause);
    }
}

#endif
