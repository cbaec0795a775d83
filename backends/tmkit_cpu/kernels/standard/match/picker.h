/* Drawing the patch that teaches a clause, in one small image. */
#ifndef TMKIT_CPU_STANDARD_MATCH_PICKER_H
#define TMKIT_CPU_STANDARD_MATCH_PICKER_H

#include "sites/regions.h"
#include "sites/window.h"
#include "standard/match/pattern.h"

typedef struct {
    shifted_image image;
    int test_shift;   /* a test's lower half is its input bit, shifted up by this */
    plane *found;     /* by sheet of the region, and tile */
    uint32_t *before; /* for `draw_site` */
} patch_picker;

static patch_picker take_patch_picker(scratch *memory, const tmkit_window *w, int test_shift) {
    const shifted_image image = take_shifted_image(memory, w);
    return (patch_picker){image, test_shift,
                          take_bytes(memory, w->grid[DEPTH] * image.mask_words, 8),
                          take_bytes(memory, w->grid[DEPTH] * image.mask_words, 4)};
}

/* Which of PLANE_SITES spots from input bit `start` on pass a pattern's tests. */
INLINE plane match_region(const patch_picker *p, const pattern *tested, uint64_t start) {
    const uint32_t *test = tested->tests, *end = test + tested->n_tests;
    const uint16_t *runs = p->image.runs + start;
    const int shift = p->test_shift;
    if (test == end) return ALL_SITES;
    plane spots = plane_at(&p->image, runs[(uint16_t)test[0] >> shift]);
    for (test += tested->n_tests & 1; test < end; test += 2)
        spots &= plane_at(&p->image, runs[(uint16_t)test[0] >> shift]) &
                 plane_at(&p->image, runs[(uint16_t)test[1] >> shift]);
    return spots;
}

/* One of the patches that a pattern matches in the image at hand. There must be one. */
static int32_t pick_patch(patch_picker *p, const pattern *region, uint64_t key) {
    const tmkit_window *w = p->image.w;
    const uint32_t pitch = (uint32_t)MIN(scanline_start(w, 0, 1), image_bits(w));
    const uint32_t width = region->last[WIDTH] - region->first[WIDTH] + 1;
    const uint32_t n_spots = (region->last[HEIGHT] - region->first[HEIGHT]) * pitch + width;
    const plane *mask = region_masks(&p->image, width);
    plane *found = p->found;
    int64_t z = region->first[DEPTH];
    for (int64_t sheet = z; sheet <= region->last[DEPTH]; sheet++) {
        const int64_t corner =
            scanline_start(w, sheet, region->first[HEIGHT]) + region->first[WIDTH];
        for (uint32_t done = 0; done < n_spots; done += PLANE_SITES)
            *found++ = match_region(p, region, corner + done) & mask[done / PLANE_SITES] &
                       first_sites(n_spots - done);
    }
    uint32_t spot = draw_site(p->found, found - p->found, p->before, key);
    for (const uint32_t per_sheet = ROUND_UP(n_spots, PLANE_SITES); spot >= per_sheet; z++)
        spot -= per_sheet;
    const int64_t scanline = z * w->grid[HEIGHT] + region->first[HEIGHT] + spot / pitch;
    return (int32_t)(scanline * w->grid[WIDTH] + region->first[WIDTH] + spot % pitch);
}

#endif
