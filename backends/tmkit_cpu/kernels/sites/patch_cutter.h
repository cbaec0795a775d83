/* `cut_patch` for a window with no padding, by a plan that is made once.
 *
 * Every patch has its bits at the same distances from its corner. A *snippet* is as many of them as
 * one load can reach, which may be several scanlines.
 */
#ifndef TMKIT_CPU_SITES_PATCH_CUTTER_H
#define TMKIT_CPU_SITES_PATCH_CUTTER_H

#include "base/checks.h"
#include "base/scratch.h"
#include "base/simd.h"
#include "sites/window.h"

typedef struct {
    uint64_t mask;
    uint32_t byte;  /* counted from the corner's */
    uint32_t place; /* in its word of features */
} snippet;

typedef struct {
    snippet *snippets;
    const snippet **ends; /* by word of features */
    int64_t n_window_bits;
} patch_cutter;

static patch_cutter take_patch_cutter(scratch *memory, const tmkit_window *w) {
    enum { REACH = 64 - 7 }; /* the corner may be any bit of its byte */
    const int64_t n_bits = window_bits(w), width = w->extent[WIDTH];
    const int64_t most = n_bits / width * CEIL_DIV(width, 32) + CEIL_DIV(n_bits, 64);
    const patch_cutter c = {TAKE(memory, snippet, 2 * most),
                            TAKE(memory, const snippet *, CEIL_DIV(n_bits, 64)), n_bits};
    snippet *end = c.snippets;
    for (int64_t bit = 0, source = 0; !memory->failed && bit < n_bits; bit++) {
        const bool starts_scanline = bit % width == 0;
        source = starts_scanline ? window_bit_place(w, bit) : source + 1;
        if (bit % 64 == 0 || source - 8 * (int64_t)end[-1].byte >= REACH ||
            (starts_scanline && LEVEL == LEVEL_BASELINE))
            *end++ = (snippet){0, (uint32_t)(source / 8), bit % 64};
        end[-1].mask |= UINT64_C(1) << (source - 8 * (int64_t)end[-1].byte);
        c.ends[bit / 64] = end;
    }
    return c;
}

/* The baseline has no instruction to gather bits, so its snippets have no gaps. */
INLINE uint64_t snip(uint64_t bits, uint64_t mask) {
    return LEVEL == LEVEL_BASELINE ? (bits & mask) >> lowest_bit(mask) : gather_bits(bits, mask);
}

static void cut_by_plan(const patch_cutter *c, const tmkit_geometry *geometry, int64_t row,
                        uint32_t patch, uint64_t *features) {
    const tmkit_window *w = geometry->window;
    if (row + 1 == geometry->n_examples) { /* a load may reach past the image */
        cut_patch(w, image_at(geometry, row), patch, features);
        return;
    }
    note_path("cut by plan");
    int64_t at[AXES];
    locate_patch(w, patch, at);
    const uint64_t corner = scanline_start(w, at[DEPTH], at[HEIGHT]) + at[WIDTH] * w->stride[WIDTH];
    const char *start = (const char *)image_at(geometry, row) + corner / 8;
    const int64_t n_bits = c->n_window_bits;
    const snippet *next = c->snippets;
    uint64_t word = 0;
    for (int64_t i = 0; 64 * i < n_bits; i++) {
        word = 0;
        for (const snippet *end = c->ends[i]; next < end; next++) {
            uint64_t bits;
            memcpy(&bits, start + next->byte, sizeof bits);
            word |= snip(bits >> corner % 8, next->mask) << next->place;
        }
        features[i] = word;
    }
    bit_writer out = {features + n_bits / 64, n_bits % 64 ? word : 0, n_bits % 64};
    write_position(w, at, &out);
}

#endif
