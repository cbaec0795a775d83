/* Matching a sparse clause on an index: the AND of its included literals' entries. */
#ifndef TMKIT_CPU_SPARSE_MATCH_H
#define TMKIT_CPU_SPARSE_MATCH_H

#include "base/dropout.h"
#include "sites/sparse_index.h"
#include "sparse/bank.h"

/* Only the literals of the features from `first_feature` up to `end_feature` count. */
INLINE uint32_t match_slots(const sparse_bank *bank, int64_t clause, const row_index *index,
                            const literal_dropout *dropout, int64_t first_feature,
                            int64_t end_feature) {
    uint32_t rows = UINT32_MAX;
    const int64_t own = first_slot(bank, clause, 0), list_slots = bank->list_slots;
    FOR_EACH_RUN(first, end, bank, clause)
        for (int64_t slot = first; slot < end && rows; slot += 64)
            FOR_EACH_BIT(bit, states_from(bank->states + own + slot, SPARSE_BOUNDARY)) {
                const int32_t feature = bank->features[own + slot + bit];
                const int64_t negated = slot + (int64_t)bit >= list_slots;
                if (first_feature <= feature && feature < end_feature &&
                    !is_dropped(dropout, negated * bank->n_features + feature))
                    rows &= rows_with(index, feature) ^ (uint32_t)-negated;
            }
    return rows;
}

static uint32_t match_sparse(const sparse_bank *bank, int64_t clause, const row_index *index,
                             const literal_dropout *dropout) {
    /* Constant arguments give the common case a loop that asks nothing for each literal. */
    if (index->by_feature && !drops_any(dropout))
        return match_slots(bank, clause, &(row_index){.by_feature = index->by_feature},
                           &(literal_dropout){0}, INT64_MIN, INT64_MAX);
    return match_slots(bank, clause, index, dropout, INT64_MIN, INT64_MAX);
}

#endif
