/* Sparse rows as planes, but only for the features that a bank has asked for. */
#ifndef TMKIT_CPU_SITES_SPARSE_ROWS_H
#define TMKIT_CPU_SITES_SPARSE_ROWS_H

#include "base/planes.h"
#include "sites/sparse_index.h"

/* Numbers from 1 for those features, in an index that gives 0 for any other. The planes of number n
 * are 2 n and, for its negation, 2 n + 1. Plane 0 collects the other features. */
typedef struct {
    row_index index;
    uint32_t count;
} feature_numbers;

enum { SPARSE_TRUE_PLANE = 1 };

INLINE uint32_t number_feature(feature_numbers *f, int32_t feature) {
    uint32_t *number;
    if (f->index.by_feature) {
        number = &f->index.by_feature[feature];
    } else {
        index_bucket *bucket = bucket_of(&f->index, feature);
        bucket->feature = feature, number = &bucket->rows;
    }
    return *number ? *number : (*number = ++f->count);
}

INLINE int64_t count_sparse_planes(const feature_numbers *f) { return 2 * (int64_t)f->count + 2; }

static void plane_sparse_rows(const feature_numbers *f, sparse_rows data, int64_t first,
                              int64_t n_rows, plane *planes) {
    const int64_t *starts = data.starts + first, n_planes = count_sparse_planes(f);
    const row_index numbers = f->index;
    for (int64_t i = 0; i < n_planes; i += 2) planes[i] = NO_SITES;
    for (int64_t site = 0; site < n_rows; site++) {
        const int32_t *feature = data.features + starts[site];
        for (const int32_t *end = feature + (starts[site + 1] - starts[site]); feature < end;)
            add_site(&planes[2 * rows_with(&numbers, *feature++)], site);
    }
    for (int64_t i = 2; i < n_planes; i += 2) planes[i + 1] = ~planes[i];
    planes[SPARSE_TRUE_PLANE] = ALL_SITES;
}

#endif
