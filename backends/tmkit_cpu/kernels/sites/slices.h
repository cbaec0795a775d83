/* One *slice* of the images' planes: 32 small images.
 *
 * A learning clause must be matched again whenever it changes, so a slice has far fewer images than
 * a plane, and a vector is filled with neighbouring patches.
 */
#ifndef TMKIT_CPU_SITES_SLICES_H
#define TMKIT_CPU_SITES_SLICES_H

#include "sites/images.h"
#include "sites/window.h"

enum { RUN = 8 };

/* Slices of RUN neighbouring patches. */
typedef uint32_t slice_run __attribute__((vector_size(4 * RUN), may_alias, aligned(4)));

typedef struct {
    uint32_t *bits; /* laid out as the images' planes are */
    int64_t n_bits;
} image_slice;

/* Whether to learn on slices. Without position bits every clause visits every patch, and large
 * images would not stay in cache. */
static bool learns_on_slices(const tmkit_geometry *geometry) {
    if (geometry->kind != TMKIT_GEOMETRY_PATCHES) return false;
    const tmkit_window *w = geometry->window;
    bool has_regions =
        w->position_bits[DEPTH] || w->position_bits[HEIGHT] || w->position_bits[WIDTH];
    return w->stride[WIDTH] == 1 && image_bits(w) <= 1 << 14 &&
           volume(w->grid) <= (has_regions ? 1024 : 128);
}

static image_slice take_image_slice(scratch *memory, const tmkit_window *w) {
    const int64_t n_bits = 2 * image_bits(w), room = n_bits + patch_reach(w) + RUN;
    uint32_t *bits = TAKE(memory, uint32_t, room);
    if (bits) memset(bits, 0xFF, 4 * room);
    return (image_slice){bits, n_bits};
}

static void load_slice(image_slice *s, const plane *planes, int64_t slice) {
    for (int64_t bit = 0; bit < s->n_bits; bit++)
        s->bits[bit] = ((const plane_slice *)&planes[bit])[slice];
}

#endif
