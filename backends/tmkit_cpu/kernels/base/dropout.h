/* Dropped literals: listed by a caller of the primitives, or drawn when they are asked about. */
#ifndef TMKIT_CPU_BASE_DROPOUT_H
#define TMKIT_CPU_BASE_DROPOUT_H

#include "base/common.h"

typedef struct {
    const uint8_t *listed;
    uint64_t key;
    int64_t chance;
} literal_dropout;

INLINE bool drops_any(const literal_dropout *d) { return d->listed || d->chance; }

INLINE bool is_dropped(const literal_dropout *d, int64_t literal) {
    if (d->listed) return d->listed[literal];
    return d->chance && tmkit_happens(d->key, (uint32_t)literal, d->chance);
}

#endif
