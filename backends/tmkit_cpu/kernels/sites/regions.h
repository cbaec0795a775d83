/* One small image as planes that run across a region of its patches.
 *
 * With a stride of 1 along the width, neighbouring patches read neighbouring bits. So a window
 * bit's plane for a whole region is the image's own bits, read from an offset. A *spot* is a place
 * in that run; the spots between one scanline of the region and the next are masked out.
 */
#ifndef TMKIT_CPU_SITES_REGIONS_H
#define TMKIT_CPU_SITES_REGIONS_H

#include "base/planes.h"
#include "base/scratch.h"
#include "sites/window.h"

typedef struct {
    const tmkit_window *w;
    int64_t row; /* the image at hand, or -1 */
    /* The image and then its negation, moved down by 0 to 7 bits, so that any run starts a byte. */
    uint64_t *copies;
    int64_t copy_words;
    uint16_t *runs;  /* by bit: the byte of `copies` that starts with it */
    uint64_t *masks; /* by the width of a region: the spots that are its patches */
    int64_t mask_words;
} shifted_image;

static shifted_image take_shifted_image(scratch *memory, const tmkit_window *w) {
    const int64_t pitch = scanline_start(w, 0, 1), n_scanlines = w->grid[HEIGHT],
                  grid_width = w->grid[WIDTH];
    shifted_image s = {w, .row = -1};
    s.copy_words = ROUND_UP(CEIL_DIV(2 * image_bits(w), 64) + PLANE_WORDS + 1, PLANE_WORDS);
    s.mask_words = PLANE_WORDS * CEIL_DIV((n_scanlines - 1) * pitch + grid_width, PLANE_SITES);
    s.copies = take_bytes(memory, 8 * s.copy_words + 1, 8);
    s.masks = take_bytes(memory, grid_width * s.mask_words, 8);
    s.runs = TAKE(memory, uint16_t, 2 * image_bits(w));
    if (memory->failed) return s;
    for (int64_t bit = 0; bit < 2 * image_bits(w); bit++)
        s.runs[bit] = (uint16_t)(bit % 8 * 8 * s.copy_words + bit / 8);
    memset(s.copies, 0, 8 * (8 * s.copy_words + 1));
    memset(s.masks, 0, 8 * grid_width * s.mask_words);
    for (int64_t width = 1; width <= grid_width; width++) {
        bit_writer out = {s.masks + (width - 1) * s.mask_words, 0, 0};
        for (int64_t scanline = 0; scanline < n_scanlines; scanline++) {
            write_run(&out, 0, scanline ? pitch - width : 0);
            write_run(&out, 1, width);
        }
        finish_bits(&out);
    }
    return s;
}

static void show_image(shifted_image *s, const tmkit_geometry *geometry, int64_t row) {
    if (s->row == row) return;
    s->row = row;
    const uint64_t *image = image_at(geometry, row);
    const int64_t n_bits = image_bits(s->w);
    spell_bits(image, n_bits, s->copies);
    for (int64_t word = 0; word < CEIL_DIV(2 * n_bits, 64); word += PLANE_WORDS) {
        plane low, high;
        memcpy(&low, s->copies + word, sizeof low);
        memcpy(&high, s->copies + word + 1, sizeof high);
        for (int shift = 1; shift < 8; shift++)
            *(plane *)(s->copies + shift * s->copy_words + word) =
                low >> shift | high << (64 - shift);
    }
}

/* PLANE_SITES bits of the image and its negation, given an entry of `runs`. */
INLINE plane plane_at(const shifted_image *s, uint64_t run) {
    plane bits;
    memcpy(&bits, (const char *)s->copies + run, sizeof bits);
    return bits;
}

/* By tile, the spots that are patches of a region this wide. */
INLINE const plane *region_masks(const shifted_image *s, int64_t width) {
    return (plane *)(s->masks + (width - 1) * s->mask_words);
}

#endif
