/* The planes of one image's patches, a tile of PLANE_SITES at a time, without cutting any patch.
 *
 * The image is first laid out as *strips*, in which neighbouring patches read neighbouring bits.
 * A window bit's plane is then a strip read at an offset. A *spot* is a place in a strip: spots
 * follow the patches' order, but leave gaps where a window would wrap around an edge.
 */
#ifndef TMKIT_CPU_SITES_PATCHES_H
#define TMKIT_CPU_SITES_PATCHES_H

#include "base/planes.h"
#include "base/scratch.h"
#include "sites/window.h"

/* Up to this, every tile keeps its planes, and its position planes are made once. */
enum { RESIDENT_BYTES = 1 << 20 };

typedef struct {
    const tmkit_window *w;
    int64_t phases[AXES];  /* offsets this far apart share a strip */
    int64_t lengths[AXES]; /* of a strip */
    int64_t strip_words, n_spots, n_tiles, n_window_bits, n_features;
    uint64_t *strips;
    int64_t *sources; /* by window bit: where in `strips` its plane starts */
    plane *planes;    /* per tile: the literals' planes, and one of the spots that are patches */
    bool resident;
    int64_t loaded; /* the tile in `planes`, unless resident */
} patch_tiles;

/* Strips have no padding. */
static bool fits_strips(const tmkit_window *w) {
    for (int axis = 0; axis < AXES; axis++)
        if (w->padding[axis] ||
            (w->grid[axis] - 1) * w->stride[axis] + w->extent[axis] > w->shape[axis])
            return false;
    return true;
}

static void plan_strips(patch_tiles *p, bool strip_per_x) {
    const tmkit_window *w = p->w;
    for (int axis = 0; axis < AXES; axis++) {
        bool own_strips = axis == WIDTH && strip_per_x;
        p->phases[axis] = own_strips ? w->extent[axis] : MIN(w->stride[axis], w->extent[axis]);
        p->lengths[axis] = w->grid[axis] + (w->extent[axis] - 1) / p->phases[axis];
    }
    p->n_spots =
        ((w->grid[DEPTH] - 1) * p->lengths[HEIGHT] + w->grid[HEIGHT] - 1) * p->lengths[WIDTH] +
        w->grid[WIDTH];
    p->n_tiles = CEIL_DIV(p->n_spots, PLANE_SITES);
    p->strip_words = CEIL_DIV(volume(p->lengths), 64);
}

INLINE int64_t patch_at(const patch_tiles *p, int64_t spot) {
    int64_t scanline = spot / p->lengths[WIDTH];
    int64_t grid_line =
        scanline / p->lengths[HEIGHT] * p->w->grid[HEIGHT] + scanline % p->lengths[HEIGHT];
    return grid_line * p->w->grid[WIDTH] + spot % p->lengths[WIDTH];
}

static void make_position_planes(const patch_tiles *p, int64_t tile, plane *planes) {
    const tmkit_window *w = p->w;
    plane *patches = planes + 2 * p->n_features, *bits[AXES] = {planes + p->n_window_bits};
    for (int axis = 1; axis < AXES; axis++)
        bits[axis] = bits[axis - 1] + w->position_bits[axis - 1];
    memset(bits[0], 0, (p->n_features - p->n_window_bits) * sizeof(plane));
    *patches = NO_SITES;
    int64_t first = tile * PLANE_SITES, scanline = first / p->lengths[WIDTH];
    int64_t coordinates[AXES] = {scanline / p->lengths[HEIGHT], scanline % p->lengths[HEIGHT],
                                 first % p->lengths[WIDTH]};
    for (int64_t site = 0; site < MIN(PLANE_SITES, p->n_spots - first); site++) {
        if (coordinates[HEIGHT] < w->grid[HEIGHT] && coordinates[WIDTH] < w->grid[WIDTH]) {
            add_site(patches, site);
            for (int axis = 0; axis < AXES; axis++) {
                int64_t on = position_bits_on(w, axis, coordinates[axis]);
                if (on) add_site(&bits[axis][on - 1], site); /* the lower bits follow below */
            }
        }
        for (int axis = WIDTH; ++coordinates[axis] == p->lengths[axis] && axis > DEPTH; axis--)
            coordinates[axis] = 0;
    }
    for (int axis = 0; axis < AXES; axis++)
        for (int64_t bit = w->position_bits[axis] - 1; bit > 0; bit--)
            bits[axis][bit - 1] |= bits[axis][bit];
    for (int64_t feature = p->n_window_bits; feature < p->n_features; feature++)
        planes[p->n_features + feature] = ~planes[feature];
}

static patch_tiles take_patch_tiles(scratch *memory, const tmkit_window *w, int64_t n_features) {
    patch_tiles p = {.w = w, .n_window_bits = window_bits(w), .n_features = n_features};
    /* A strip for each x of the window closes the gaps between scanlines, at that many times the
     * memory. It pays on small images, where the gaps can cost a whole extra tile. */
    plan_strips(&p, false);
    patch_tiles tight = p;
    plan_strips(&tight, true);
    if (tight.n_tiles < p.n_tiles &&
        8.0 * w->channels * volume(tight.phases) * tight.strip_words < RESIDENT_BYTES)
        p = tight;

    int64_t n_words = w->channels * volume(p.phases) * p.strip_words + PLANE_WORDS + 1;
    int64_t per_tile = 2 * n_features + 1;
    p.resident = p.n_tiles == 1 || (double)p.n_tiles * per_tile * sizeof(plane) <= RESIDENT_BYTES;
    p.strips = TAKE(memory, uint64_t, n_words);
    p.sources = TAKE(memory, int64_t, p.n_window_bits);
    p.planes = TAKE(memory, plane, (p.resident ? p.n_tiles : 1) * per_tile);
    if (memory->failed) return p;
    memset(p.strips, 0, 8 * n_words);
    for (int64_t bit = 0; bit < p.n_window_bits; bit++) {
        int64_t x = bit % w->extent[WIDTH], scanline = bit / w->extent[WIDTH],
                sheet = scanline / w->extent[HEIGHT];
        int64_t offsets[AXES] = {sheet % w->extent[DEPTH], scanline % w->extent[HEIGHT], x};
        int64_t strip = sheet / w->extent[DEPTH], spot = 0;
        for (int axis = 0; axis < AXES; axis++) {
            strip = strip * p.phases[axis] + offsets[axis] % p.phases[axis];
            spot = spot * p.lengths[axis] + offsets[axis] / p.phases[axis];
        }
        p.sources[bit] = 64 * strip * p.strip_words + spot;
    }
    for (int64_t tile = 0; p.resident && tile < p.n_tiles; tile++)
        make_position_planes(&p, tile, p.planes + tile * per_tile);
    return p;
}

static void write_strip(const patch_tiles *p, const uint64_t *image, int64_t channel,
                        const int64_t phase[AXES], uint64_t *strip) {
    const tmkit_window *w = p->w;
    const int64_t length = p->lengths[WIDTH], step = w->stride[WIDTH];
    const int64_t inside = MIN(length, CEIL_DIV(w->shape[WIDTH] - phase[WIDTH], step));
    bit_writer out = {strip, 0, 0};
    if (volume(p->lengths) == volume(w->shape) && volume(w->stride) == 1) { /* the whole channel */
        const int64_t size = volume(w->shape);
        if (size % 64) copy_bits(&out, image, channel * size, size);
        else memcpy(strip, image + channel * size / 64, size / 8);
        finish_bits(&out);
        return;
    }
    for (int64_t sheet = 0; sheet < p->lengths[DEPTH]; sheet++)
        for (int64_t scanline = 0; scanline < p->lengths[HEIGHT]; scanline++) {
            int64_t z = sheet * w->stride[DEPTH] + phase[DEPTH],
                    y = scanline * w->stride[HEIGHT] + phase[HEIGHT];
            if (z >= w->shape[DEPTH] || y >= w->shape[HEIGHT]) {
                write_run(&out, 0, length);
                continue;
            }
            int64_t at =
                ((channel * w->shape[DEPTH] + z) * w->shape[HEIGHT] + y) * w->shape[WIDTH] +
                phase[WIDTH];
            if (step == 1) copy_bits(&out, image, at, inside);
            else
                for (int64_t i = 0; i < inside; i++)
                    write_bits(&out, bit_at(image, at + i * step), 1);
            write_run(&out, 0, length - inside);
        }
    finish_bits(&out);
}

static void make_window_planes(const patch_tiles *p, int64_t tile, plane *planes) {
    for (int64_t bit = 0; bit < p->n_window_bits; bit++) {
        const uint64_t offset = p->sources[bit],
                       *source = p->strips + offset / 64 + tile * PLANE_WORDS;
        plane low, high;
        memcpy(&low, source, sizeof low);
        memcpy(&high, source + 1, sizeof high);
        planes[bit] = low >> offset % 64 | high << 1 << (63 - offset % 64);
        planes[p->n_features + bit] = ~planes[bit];
    }
}

static void open_image(patch_tiles *p, const uint64_t *image) {
    uint64_t *strip = p->strips;
    int64_t phase[AXES];
    for (int64_t channel = 0; channel < p->w->channels; channel++)
        for (phase[DEPTH] = 0; phase[DEPTH] < p->phases[DEPTH]; phase[DEPTH]++)
            for (phase[HEIGHT] = 0; phase[HEIGHT] < p->phases[HEIGHT]; phase[HEIGHT]++)
                for (phase[WIDTH] = 0; phase[WIDTH] < p->phases[WIDTH]; phase[WIDTH]++) {
                    write_strip(p, image, channel, phase, strip);
                    strip += p->strip_words;
                }
    p->loaded = -1;
    for (int64_t tile = 0; p->resident && tile < p->n_tiles; tile++)
        make_window_planes(p, tile, p->planes + tile * (2 * p->n_features + 1));
}

INLINE const plane *patch_planes(patch_tiles *p, int64_t tile) {
    if (p->resident) return p->planes + tile * (2 * p->n_features + 1);
    if (p->loaded != tile) {
        make_position_planes(p, tile, p->planes);
        make_window_planes(p, tile, p->planes);
        p->loaded = tile;
    }
    return p->planes;
}

#endif
