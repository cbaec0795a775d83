/* Runs of bits at any offset in an array of words. */
#ifndef TMKIT_CPU_BASE_BITFIELDS_H
#define TMKIT_CPU_BASE_BITFIELDS_H

#include "base/common.h"

/* `count` is from 1 to 64. No word is read that holds none of the bits. */
INLINE uint64_t read_bits(const uint64_t *words, uint64_t offset, int64_t count) {
    uint64_t low = words[offset / 64], high = words[(offset + count - 1) / 64];
    uint64_t bits = low >> offset % 64 | high << 1 << (63 - offset % 64);
    return bits & ~UINT64_C(0) >> (64 - count);
}

typedef struct {
    uint64_t *next, pending;
    int64_t n_pending;
} bit_writer;

/* `count` is from 1 to 64, and `bits` has none above it. */
INLINE void write_bits(bit_writer *out, uint64_t bits, int64_t count) {
    out->pending |= bits << out->n_pending;
    if (out->n_pending + count >= 64) {
        *out->next++ = out->pending;
        out->pending = bits >> 1 >> (63 - out->n_pending);
    }
    out->n_pending = (out->n_pending + count) & 63;
}

INLINE void write_run(bit_writer *out, bool value, int64_t count) {
    for (; count > 0; count -= 64)
        write_bits(out, value ? ~UINT64_C(0) >> (64 - MIN(count, 64)) : 0, MIN(count, 64));
}

INLINE void copy_bits(bit_writer *out, const uint64_t *words, int64_t offset, int64_t count) {
    for (; count > 0; count -= 64, offset += 64)
        write_bits(out, read_bits(words, offset, MIN(count, 64)), MIN(count, 64));
}

INLINE void finish_bits(bit_writer *out) {
    if (out->n_pending) *out->next = out->pending;
}

/* `count` bits, followed by their negations. The rest of the last word is arbitrary. */
INLINE void spell_bits(const uint64_t *bits, uint64_t count, uint64_t *both) {
    const uint64_t whole = count / 64, shift = count % 64, n_words = CEIL_DIV(count, 64);
    for (uint64_t word = 0; word < whole; word++) both[word] = bits[word];
    uint64_t carry = shift ? bits[whole] & ((UINT64_C(1) << shift) - 1) : 0;
    for (uint64_t word = 0; whole + word < CEIL_DIV(2 * count, 64); word++) {
        uint64_t negated = word < n_words ? ~bits[word] : 0;
        both[whole + word] = carry | negated << shift;
        carry = shift ? negated >> (64 - shift) : 0;
    }
}

INLINE bool bit_at(const uint64_t *words, uint64_t offset) {
    return words[offset / 64] >> offset % 64 & 1;
}

#endif
