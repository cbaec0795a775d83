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

/* `count` patches share the loads of the plan. Their features go `pitch` words apart. */
INLINE void cut_abreast(const patch_cutter *c, const tmkit_window *w, const uint64_t *image,
                        const uint32_t *patches, const int count, uint64_t *features,
                        int64_t pitch) {
    const int64_t n_bits = c->n_window_bits;
    int64_t at[2][AXES];
    const char *starts[2];
    uint64_t shifts[2], words[2] = {0};
    for (int p = 0; p < count; p++) {
        locate_patch(w, patches[p], at[p]);
        const uint64_t corner =
            scanline_start(w, at[p][DEPTH], at[p][HEIGHT]) + at[p][WIDTH] * w->stride[WIDTH];
        starts[p] = (const char *)image + corner / 8, shifts[p] = corner % 8;
    }
    const snippet *next = c->snippets;
    for (int64_t i = 0; 64 * i < n_bits; i++) {
        for (int p = 0; p < count; p++) words[p] = 0;
        for (const snippet *end = c->ends[i]; next < end; next++)
            for (int p = 0; p < count; p++) {
                uint64_t bits;
                memcpy(&bits, starts[p] + next->byte, sizeof bits);
                words[p] |= snip(bits >> shifts[p], next->mask) << next->place;
            }
        for (int p = 0; p < count; p++) features[p * pitch + i] = words[p];
    }
    for (int p = 0; p < count; p++) {
        bit_writer out = {features + p * pitch + (uint64_t)n_bits / 64, n_bits & 63 ? words[p] : 0,
                          n_bits & 63};
        write_position(w, at[p], &out);
    }
}

static void cut_by_plan(const patch_cutter *c, const tmkit_geometry *geometry, int64_t row,
                        const uint32_t *patches, int64_t count, uint64_t *features, int64_t pitch) {
    const tmkit_window *w = geometry->window;
    const uint64_t *image = image_at(geometry, row);
    if (row + 1 == geometry->n_examples) { /* a load may reach past the image */
        for (int64_t i = 0; i < count; i++) cut_patch(w, image, patches[i], features + i * pitch);
        return;
    }
    note_path("cut by plan");
    for (; count >= 2; count -= 2, patches += 2, features += 2 * pitch)
        cut_abreast(c, w, image, patches, 2, features, pitch);
    if (count) cut_abreast(c, w, image, patches, 1, features, pitch);
}

#endif
