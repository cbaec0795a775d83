/* A sliding window: its sizes, and one patch's features.
 *
 * The *window* is the shape that slides over an image, and a *patch* is what it shows at one place.
 * A *scanline* is the bits or patches of an image at one height, and a *sheet* those at one depth.
 */
#ifndef TMKIT_CPU_SITES_WINDOW_H
#define TMKIT_CPU_SITES_WINDOW_H

#include "base/bitfields.h"

enum { DEPTH, HEIGHT, WIDTH, AXES };

INLINE int64_t volume(const int64_t *sizes) { return sizes[DEPTH] * sizes[HEIGHT] * sizes[WIDTH]; }

INLINE int64_t image_bits(const tmkit_window *w) { return w->channels * volume(w->shape); }

INLINE int64_t window_bits(const tmkit_window *w) { return w->channels * volume(w->extent); }

INLINE const uint64_t *image_at(const tmkit_geometry *geometry, int64_t image) {
    const tmkit_window *w = geometry->window;
    return geometry->bits + image * CEIL_DIV(image_bits(w), 64);
}

/* Where the patches of one scanline of the grid start, in an image's bits. */
INLINE int64_t scanline_start(const tmkit_window *w, int64_t z, int64_t y) {
    return (z * w->stride[DEPTH] * w->shape[HEIGHT] + y * w->stride[HEIGHT]) * w->shape[WIDTH];
}

/* The coordinate from which an axis's position bit is on. */
INLINE int64_t position_threshold(const tmkit_window *w, int axis, int64_t bit) {
    if (w->position_bits[axis] == w->grid[axis] - 1) return bit + 1;
    return (bit + 1) * (w->grid[axis] - 1) / (w->position_bits[axis] + 1) + 1;
}

INLINE int64_t position_bits_on(const tmkit_window *w, int axis, int64_t coordinate) {
    int64_t n_bits = w->position_bits[axis], last = w->grid[axis] - 1;
    if (n_bits == last) return coordinate;
    return n_bits && coordinate ? MIN(n_bits, (coordinate * (n_bits + 1) - 1) / last) : 0;
}

/* Of the input bit under a window bit, in the first patch and with no padding. */
INLINE int64_t window_bit_place(const tmkit_window *w, int64_t bit) {
    const int64_t scanline = bit / w->extent[WIDTH], sheet = scanline / w->extent[HEIGHT];
    const int64_t z = sheet / w->extent[DEPTH] * w->shape[DEPTH] + sheet % w->extent[DEPTH];
    return (z * w->shape[HEIGHT] + scanline % w->extent[HEIGHT]) * w->shape[WIDTH] +
           bit % w->extent[WIDTH];
}

INLINE void locate_patch(const tmkit_window *w, uint32_t patch, int64_t coordinates[AXES]) {
    const uint32_t scanline = patch / (uint32_t)w->grid[WIDTH];
    coordinates[WIDTH] = patch % (uint32_t)w->grid[WIDTH];
    coordinates[HEIGHT] = scanline % (uint32_t)w->grid[HEIGHT];
    coordinates[DEPTH] = scanline / (uint32_t)w->grid[HEIGHT];
}

/* The last of a patch's features. Each write has the same length for every patch. */
INLINE void write_position(const tmkit_window *w, const int64_t coordinates[AXES],
                           bit_writer *out) {
    const int64_t *counts = w->position_bits,
                  n_bits = counts[DEPTH] + counts[HEIGHT] + counts[WIDTH];
    if (0 < n_bits && n_bits < 64) {
        uint64_t bits = 0;
        for (int axis = WIDTH; axis >= DEPTH; axis--)
            bits = bits << counts[axis] |
                   ~(~UINT64_C(0) << position_bits_on(w, axis, coordinates[axis]));
        write_bits(out, bits, n_bits);
    }
    for (int axis = 0; n_bits >= 64 && axis < AXES; axis++) {
        int64_t on = position_bits_on(w, axis, coordinates[axis]);
        for (int64_t left = w->position_bits[axis]; left > 0; left -= 63, on -= 63)
            write_bits(out, (UINT64_C(1) << MAX(0, MIN(on, 63))) - 1, MIN(left, 63));
    }
    finish_bits(out);
}

static void cut_patch(const tmkit_window *w, const uint64_t *image, uint32_t patch,
                      uint64_t *features) {
    int64_t coordinates[AXES];
    locate_patch(w, patch, coordinates);
    int64_t corner[AXES], first[AXES], end[AXES]; /* the last two: offsets that are not padding */
    for (int axis = 0; axis < AXES; axis++) {
        corner[axis] = coordinates[axis] * w->stride[axis] - w->padding[axis];
        first[axis] = MIN(MAX(0, -corner[axis]), w->extent[axis]);
        end[axis] = MAX(first[axis], MIN(w->extent[axis], w->shape[axis] - corner[axis]));
    }
    const int64_t width = w->extent[WIDTH], height = w->extent[HEIGHT], pitch = w->shape[WIDTH];
    const int64_t before = first[WIDTH], inside = end[WIDTH] - before;
    bit_writer out = {features, 0, 0};
    for (int64_t channel = 0; channel < w->channels; channel++)
        for (int64_t z = 0; z < w->extent[DEPTH]; z++) {
            if (z < first[DEPTH] || z >= end[DEPTH] || !inside) {
                write_run(&out, 0, height * width);
                continue;
            }
            int64_t sheet = channel * w->shape[DEPTH] + corner[DEPTH] + z;
            int64_t at = (sheet * w->shape[HEIGHT] + corner[HEIGHT] + first[HEIGHT]) * pitch +
                         corner[WIDTH] + before;
            write_run(&out, 0, first[HEIGHT] * width);
            for (int64_t y = first[HEIGHT]; y < end[HEIGHT]; y++, at += pitch)
                if (width <= 64) {
                    write_bits(&out, read_bits(image, at, inside) << before, width);
                } else {
                    write_run(&out, 0, before);
                    copy_bits(&out, image, at, inside);
                    write_run(&out, 0, width - before - inside);
                }
            write_run(&out, 0, (height - end[HEIGHT]) * width);
        }
    write_position(w, coordinates, &out);
}

#endif
