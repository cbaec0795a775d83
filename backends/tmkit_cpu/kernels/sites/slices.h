/* One *slice* of the images' planes: 32 small images.
 *
 * A learning clause must be matched again whenever it changes, so a slice has far fewer images than
 * a plane, and a vector is filled with neighbouring patches: a *brick* of them, some scanlines
 * tall, which wastes fewer lanes on a small region than a run along one scanline would.
 */
#ifndef TMKIT_CPU_SITES_SLICES_H
#define TMKIT_CPU_SITES_SLICES_H

#include "base/checks.h"
#include "sites/images.h"
#include "sites/window.h"

enum { MOST_SPREAD_BITS = 2048 }; /* so that a place fits 16 bits, and a slice the cache */

typedef struct {
    uint32_t *plain; /* by input bit: its slice */
    /* By input bit and then by negated one: its slice and those below it in a brick, so that a
     * brick's test is one load. */
    uint32_t *stacked;
    uint32_t *bits; /* `stacked`, or a copy in which each of those loads has a vector to itself */
    int64_t n_bits, pitch;
    int64_t tall; /* a brick's scanlines */
    int shift;    /* from a bit to its place in `bits` */
} image_slice;

/* Slices suit learning where one image has too few patches to fill its planes, or regions
 * leave few of them. With many channels, a clause is sooner ruled out on each image by itself. */
static bool suits_slices(const tmkit_geometry *geometry) {
    if (geometry->kind != TMKIT_GEOMETRY_PATCHES) return false;
    const tmkit_window *w = geometry->window;
    const bool has_regions =
        w->position_bits[DEPTH] || w->position_bits[HEIGHT] || w->position_bits[WIDTH];
    const bool small = has_regions && image_bits(w) <= MOST_SPREAD_BITS;
    return w->stride[WIDTH] == 1 && image_bits(w) <= 1 << 14 &&
           volume(w->grid) <= (small ? 1024 : 128);
}

/* Bricks are as square as the caches allow. */
static int choose_tall_shift(const tmkit_window *w) {
    enum { MOST = LEVEL == LEVEL_BASELINE ? 1 : 2 };
    int shift = 0;
    while (shift < MOST && 2 << shift <= w->grid[HEIGHT] &&
           image_bits(w) << shift <= 2 * MOST_SPREAD_BITS)
        shift++;
    return shift;
}

static image_slice take_image_slice(scratch *memory, const tmkit_window *w, int64_t n_clauses) {
    image_slice s = {
        .n_bits = image_bits(w), scanline_start(w, 0, 1), .shift = choose_tall_shift(w)};
    s.tall = 1 << s.shift;
    const int64_t room = 2 * s.n_bits * s.tall + INT_LANES;
    const int64_t plain_room = s.n_bits + (s.tall - 1) * s.pitch;
    s.plain = TAKE(memory, uint32_t, plain_room);
    s.bits = s.stacked = TAKE(memory, uint32_t, room);
    /* Loads then never straddle a cache line, which repays the copy if the clauses are many. */
    if (s.n_bits <= MOST_SPREAD_BITS && 4 * n_clauses >= s.n_bits) {
        s.bits = take_bytes(memory, 2 * s.n_bits, sizeof(uints));
        s.shift = __builtin_ctz(INT_LANES);
    }
    if (memory->failed) return s;
    memset(s.plain, 0, 4 * plain_room);
    memset(s.stacked, 0, 4 * room);
    return s;
}

INLINE uints load_lanes(const uint32_t *places) {
    uints lanes;
    memcpy(&lanes, places, sizeof lanes);
    return lanes;
}

INLINE void stack_slices(const image_slice *s, const int tall) {
    const int64_t n_bits = s->n_bits, pitch = s->pitch;
    const uint32_t *restrict plain = s->plain;
    uint32_t *restrict stacked = s->stacked;
    for (int64_t bit = 0; bit < n_bits; bit++)
        for (int y = 0; y < tall; y++) stacked[tall * bit + y] = plain[bit + y * pitch];
}

static void load_slice(image_slice *s, const plane *planes, int64_t slice) {
    const int64_t n_bits = s->n_bits, tall = s->tall;
    for (int64_t bit = 0; bit < n_bits; bit++)
        s->plain[bit] = ((const plane_slice *)&planes[bit])[slice];
    if (tall == 1) stack_slices(s, 1);
    else if (tall == 2) stack_slices(s, 2);
    else stack_slices(s, 4);
    const uint32_t *stacked = s->stacked;
    uint32_t *bits = s->bits;
    note_path(bits == stacked ? "stacked bricks" : "spread bricks");
    if (bits == stacked)
        for (int64_t i = 0; i < tall * n_bits; i++) bits[tall * n_bits + i] = ~bits[i];
    else
        for (int64_t bit = 0; bit < n_bits; bit++)
            ((uints *)bits)[n_bits + bit] =
                ~(((uints *)bits)[bit] = load_lanes(stacked + tall * bit));
}

/* The bricks that cover a region. The last along each axis overlaps the one before, so only a
 * region smaller than a brick leaves any lanes unused. */
typedef struct {
    uint32_t first, count; /* among the starts */
} brick_layout;

typedef struct {
    const tmkit_window *w;
    int64_t tall, grid_width;
    int shift;
    brick_layout *by_size; /* [height - 1][width - 1], each made when it is first asked for */
    uint16_t *starts;      /* in a slice's `bits`, from the region's corner */
    uint32_t n_starts;
    ints lane_x, lane_y;
} brick_layouts;

static brick_layouts take_brick_layouts(scratch *memory, const tmkit_window *w,
                                        const image_slice *s) {
    const int64_t tall = s->tall, n_sizes = w->grid[HEIGHT] * w->grid[WIDTH];
    const int64_t most =
        CEIL_DIV(w->grid[HEIGHT], tall) * CEIL_DIV(w->grid[WIDTH] * tall, INT_LANES);
    brick_layouts b = {w, tall, w->grid[WIDTH], s->shift,
                       .by_size = TAKE(memory, brick_layout, n_sizes)};
    b.starts = take_bytes(memory, n_sizes, 2 * most);
    if (b.by_size) memset(b.by_size, 0, n_sizes * sizeof(brick_layout));
    for (int i = 0; i < INT_LANES; i++) b.lane_x[i] = i / tall, b.lane_y[i] = i % tall;
    return b;
}

APART brick_layout lay_bricks(brick_layouts *b, int64_t height, int64_t width) {
    const int64_t tall = b->tall, wide = INT_LANES / tall;
    const uint32_t first = b->n_starts;
    for (int64_t y = 0; y < height; y += tall)
        for (int64_t x = 0; x < width; x += wide) {
            const int64_t top = MAX(0, MIN(y, height - tall)), left = MAX(0, MIN(x, width - wide));
            b->starts[b->n_starts++] =
                (uint16_t)((scanline_start(b->w, 0, top) + left) << b->shift);
        }
    return (brick_layout){first, b->n_starts - first};
}

INLINE brick_layout layout_of(brick_layouts *b, int64_t height, int64_t width) {
    brick_layout *layout = &b->by_size[(height - 1) * b->grid_width + width - 1];
    if (!layout->count) *layout = lay_bricks(b, height, width);
    return *layout;
}

#endif
