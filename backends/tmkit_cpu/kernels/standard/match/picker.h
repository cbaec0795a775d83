/* Drawing the patch that teaches a clause, in one small image. */
#ifndef TMKIT_CPU_STANDARD_MATCH_PICKER_H
#define TMKIT_CPU_STANDARD_MATCH_PICKER_H

#include "sites/regions.h"
#include "sites/window.h"
#include "standard/match/pattern.h"

typedef struct {
    shifted_image image;
    plane *found; /* by sheet of the region, and tile */
} patch_picker;

static patch_picker take_patch_picker(scratch *memory, const tmkit_window *w) {
    const shifted_image image = take_shifted_image(memory, w);
    return (patch_picker){image, take_bytes(memory, w->grid[DEPTH] * image.mask_words, 8)};
}

/* Which of PLANE_SITES spots from input bit `start` on pass a pattern's tests. */
INLINE plane match_region(const patch_picker *p, const pattern *tested, uint64_t start) {
    plane spots = ALL_SITES;
    for (int64_t i = 0; i < tested->n_tests; i++)
        spots &= plane_from(&p->image, start + (uint16_t)tested->tests[i]);
    return spots;
}

/* One of the patches that a pattern matches in the image at hand. There must be one. */
static int32_t pick_patch(patch_picker *p, const pattern *region, uint64_t key) {
    const tmkit_window *w = p->image.w;
    const int64_t pitch = scanline_start(w, 0, 1);
    const int64_t width = region->last[WIDTH] - region->first[WIDTH] + 1;
    const int64_t n_spots = (region->last[HEIGHT] - region->first[HEIGHT]) * pitch + width;
    const int64_t n_tiles = CEIL_DIV(n_spots, PLANE_SITES);
    const plane *mask = region_masks(&p->image, width);
    plane *found = p->found;
    int64_t count = 0;
    for (int64_t z = region->first[DEPTH]; z <= region->last[DEPTH]; z++) {
        const int64_t corner = scanline_start(w, z, region->first[HEIGHT]) + region->first[WIDTH];
        for (int64_t tile = 0; tile < n_tiles; tile++, found++) {
            *found = match_region(p, region, corner + tile * PLANE_SITES) & mask[tile] &
                     first_sites(n_spots - tile * PLANE_SITES);
            count += count_sites(*found);
        }
    }
    int64_t rank = tmkit_below(key, count), z = region->first[DEPTH], tile = 0;
    for (plane *it = p->found; it + 1 < found && rank >= count_sites(*it); it++) {
        rank -= count_sites(*it);
        if (++tile == n_tiles) tile = 0, z++;
    }
    const plane drawn = p->found[(z - region->first[DEPTH]) * n_tiles + tile];
    const uint64_t spot = tile * PLANE_SITES + nth_site(drawn, rank);
    const int64_t scanline = z * w->grid[HEIGHT] + region->first[HEIGHT] + spot / pitch;
    return (int32_t)(scanline * w->grid[WIDTH] + region->first[WIDTH] + spot % pitch);
}

#endif
