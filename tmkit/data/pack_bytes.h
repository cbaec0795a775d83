/* Rows of bytes to rows of bits. The loop waits on memory, so 16-byte vectors will do everywhere.
 */

#include <stdint.h>
#include <string.h>

typedef uint8_t sixteen __attribute__((vector_size(16)));

#if defined(__SSE2__) && !defined(TMKIT_NO_INTRINSICS)
#include <emmintrin.h>
static inline uint64_t zero_lanes(sixteen lanes) {
    return (uint32_t)_mm_movemask_epi8((__m128i)(lanes == 0));
}
#else
static inline uint64_t zero_lanes(sixteen lanes) {
    typedef uint64_t halves __attribute__((vector_size(16)));
    const halves flags = (halves)((lanes == 0) & 1);
    const uint64_t gather = UINT64_C(0x0102040810204080); /* each byte's low bit to the top byte */
    return flags[0] * gather >> 56 | flags[1] * gather >> 56 << 8;
}
#endif

static inline uint64_t pack_word(const uint8_t *bytes, int n_vectors, sixteen *seen) {
    uint64_t zeros = 0;
#pragma GCC unroll 4
    for (int i = 0; i < n_vectors; i++) {
        sixteen lanes;
        memcpy(&lanes, bytes + 16 * i, sizeof lanes);
        *seen |= lanes;
        zeros |= zero_lanes(lanes) << 16 * i;
    }
    return ~zeros;
}

/* A bit is set where its byte is not 0. Returns the OR of all bytes. */
static uint8_t pack_rows(const uint8_t *rows, int64_t n_rows, int64_t n_bits, uint64_t *words) {
    enum { AHEAD = 2048 };
    const uint8_t *const end = rows + n_rows * n_bits;
    const int rest = (int)(n_bits % 64);
    sixteen seen = {0};
    while (rows < end) {
        for (int64_t word = 0; word < n_bits / 64; word++, rows += 64) {
            __builtin_prefetch((const void *)((uintptr_t)rows + AHEAD));
            *words++ = pack_word(rows, 4, &seen);
        }
        if (!rest) continue;
        /* A row's last vector reads into the next rows, so near the end it reads a copy. */
        uint8_t copy[64];
        const uint8_t *last = end - rows < 64 ? memcpy(memset(copy, 0, 64), rows, rest) : rows;
        *words++ = pack_word(last, (rest + 15) / 16, &seen) & ((UINT64_C(1) << rest) - 1);
        rows += rest;
    }
    uint8_t all = 0;
    for (int i = 0; i < 16; i++) all |= seen[i];
    return all;
}
