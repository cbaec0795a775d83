/* Many small images as planes that run across the images, one for each input bit.
 *
 * No patch is cut out. A window bit's plane is that of the input bit under it, which lies at a
 * fixed distance from the patch's corner.
 */
#ifndef TMKIT_CPU_SITES_IMAGES_H
#define TMKIT_CPU_SITES_IMAGES_H

#include "sites/rows.h"
#include "sites/window.h"

/* How far the ones must reach, in input bits, to be there for every patch. */
INLINE int64_t patch_reach(const tmkit_window *w) { return volume(w->shape); }

/* Planes of the input bits, of their negations, and of ones. */
static plane *take_image_planes(scratch *memory, const tmkit_window *w) {
    plane *planes = TAKE(memory, plane, 2 * image_bits(w) + patch_reach(w) + 64);
    if (planes) memset(planes + 2 * image_bits(w), 0xFF, (patch_reach(w) + 64) * sizeof(plane));
    return planes;
}

static void plane_images(const tmkit_geometry *geometry, const int64_t *images, int64_t count,
                         plane *planes) {
    const int64_t n_bits = image_bits(geometry->window);
    plane_rows(geometry->bits, CEIL_DIV(n_bits, 64), images, count, n_bits, planes);
    /* Transposing works on whole words, which for a tiny image reach into the ones. */
    for (int64_t bit = 2 * n_bits; bit < ROUND_UP(n_bits, 64); bit++) planes[bit] = ALL_SITES;
}

/* The place of each window bit among the input bits, for the first patch and times `scale`. Those
 * of their negations follow, and then the place of the ones. */
static void locate_window_bits(const tmkit_window *w, uint32_t scale, uint32_t *entry) {
    for (int64_t half = 0; half < 2; half++)
        for (int64_t channel = half * w->channels; channel < (half + 1) * w->channels; channel++)
            for (int64_t z = 0; z < w->extent[DEPTH]; z++)
                for (int64_t y = 0; y < w->extent[HEIGHT]; y++)
                    for (int64_t x = 0; x < w->extent[WIDTH]; x++) {
                        int64_t scanline = (channel * w->shape[DEPTH] + z) * w->shape[HEIGHT] + y;
                        *entry++ = (uint32_t)(scanline * w->shape[WIDTH] + x) * scale;
                    }
    *entry = (uint32_t)(2 * image_bits(w)) * scale;
}

/* The planes of the input bits or else of their negations, with each pixel's channels side by side,
 * so that those under a patch spread evenly over a cache. `room` is from `take_planes`. */
static const plane *plane_by_pixel(const tmkit_geometry *geometry, const int64_t *images,
                                   int64_t count, bool negated, plane *room) {
    const int64_t n_channels = geometry->window->channels, n_bits = image_bits(geometry->window);
    const int64_t n_pixels = volume(geometry->window->shape);
    plane_rows(geometry->bits, CEIL_DIV(n_bits, 64), images, count, n_bits, room);
    const plane *by_channel = room + negated * n_bits;
    plane *by_pixel = room + !negated * n_bits;
    for (int64_t channel = 0; channel < n_channels; channel++)
        for (int64_t pixel = 0; pixel < n_pixels; pixel++)
            by_pixel[pixel * n_channels + channel] = *by_channel++;
    return by_pixel;
}

/* Among those planes, the one under a window bit of the first patch. */
INLINE int64_t plane_under(const tmkit_window *w, int64_t bit) {
    const int64_t place = window_bit_place(w, bit), n_pixels = volume(w->shape);
    return place % n_pixels * w->channels + place / n_pixels;
}

INLINE int64_t planes_to_next_patch(const tmkit_window *w, int axis) {
    int64_t count = MIN(w->stride[axis], w->shape[axis]) * w->channels;
    while (++axis < AXES) count *= w->shape[axis];
    return count;
}

#endif
