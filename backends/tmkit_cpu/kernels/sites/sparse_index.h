/* An inverted index of up to 32 rows: for any feature, a bit for each row that has it.
 *
 * Its size follows the rows' non-zeros. It is a plain array if the vocabulary is small beside
 * them, and else a hash table.
 */
#ifndef TMKIT_CPU_SITES_SPARSE_INDEX_H
#define TMKIT_CPU_SITES_SPARSE_INDEX_H

#include "base/scratch.h"

enum { INDEX_ROWS = 32 };

typedef struct {
    const int64_t *starts;
    const int32_t *features;
} sparse_rows;

typedef struct {
    int32_t feature;
    uint32_t rows; /* 0 in an empty bucket */
} index_bucket;

typedef struct {
    uint32_t *by_feature; /* or NULL */
    index_bucket *buckets;
    int shift;
} row_index;

/* Memory for the indexes that are in use at one time. */
typedef struct {
    uint32_t *room;
    int64_t used, room_per_entry, n_features;
} index_pool;

enum { SPARE_ENTRIES = 16 }; /* so that an index of empty rows has buckets too */

static index_pool take_index_pool(scratch *memory, int64_t n_features, int64_t n_entries,
                                  int64_t n_indexes) {
    /* Probes seldom collide in a roomy table, which only a huge commit cannot afford. */
    const int64_t room_per_entry = n_entries <= 1 << 18 ? 64 : 8;
    const int64_t length = MIN(room_per_entry * (n_entries + n_indexes * SPARE_ENTRIES),
                               n_indexes * ROUND_UP(n_features, 2));
    return (index_pool){TAKE(memory, uint32_t, length), 0, room_per_entry, n_features};
}

INLINE index_bucket *bucket_of(const row_index *index, int32_t feature) {
    uint32_t at = (uint32_t)feature * 0x9E3779B1u >> index->shift;
    /* One branch, which hardly ever repeats, whether the feature is there or not. */
    while ((index->buckets[at].feature != feature) & (index->buckets[at].rows != 0))
        at = (at + 1) & UINT32_MAX >> index->shift;
    return &index->buckets[at];
}

INLINE uint32_t rows_with(const row_index *index, int32_t feature) {
    return index->by_feature ? index->by_feature[(uint32_t)feature]
                             : bucket_of(index, feature)->rows;
}

/* With room for `n_entries` features. */
static row_index empty_index(index_pool *pool, int64_t n_entries) {
    n_entries += SPARE_ENTRIES;
    uint32_t *room = pool->room + pool->used;
    int64_t length = ROUND_UP(pool->n_features, 2);
    row_index index = {.by_feature = room};
    if (length > pool->room_per_entry * n_entries) {
        int bucket_bits = 62 - __builtin_clzll(MIN(pool->room_per_entry, 32) * n_entries);
        index = (row_index){.buckets = (index_bucket *)room, .shift = 32 - bucket_bits};
        length = INT64_C(2) << bucket_bits;
    }
    pool->used += length;
    memset(room, 0, 4 * length);
    return index;
}

/* The rows listed in `rows`, or else those from `first`. */
static row_index index_rows(index_pool *pool, sparse_rows data, const int64_t *rows, int64_t first,
                            int64_t n_rows) {
    int64_t n_entries = 0;
    for (int64_t i = 0; i < n_rows; i++) {
        const int64_t *start = data.starts + (rows ? rows[i] : first + i);
        __builtin_prefetch(data.features + start[0]);
        n_entries += start[1] - start[0];
    }
    const row_index index = empty_index(pool, n_entries);
    for (int64_t i = 0; i < n_rows; i++) {
        const int64_t *start = data.starts + (rows ? rows[i] : first + i);
        for (const int32_t *f = data.features + start[0]; f < data.features + start[1]; f++)
            if (index.by_feature) {
                index.by_feature[*f] |= UINT32_C(1) << i;
            } else {
                index_bucket *bucket = bucket_of(&index, *f);
                *bucket = (index_bucket){*f, bucket->rows | UINT32_C(1) << i};
            }
    }
    return index;
}

/* At least the non-zeros of any `count` of some rows, which are given as to `index_rows`. */
static int64_t most_entries(sparse_rows data, const int64_t *rows, int64_t first, int64_t n_rows,
                            int64_t count) {
    int64_t longest = 0, total = 0;
    for (int64_t i = 0; i < n_rows; i++) {
        const int64_t *start = data.starts + (rows ? rows[i] : first + i);
        longest = MAX(longest, start[1] - start[0]);
        total += start[1] - start[0];
    }
    return MIN(total, count * longest);
}

#endif
