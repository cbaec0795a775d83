/* Drawing the patch that teaches a clause, in one small image.
 *
 * With a stride of 1 along the width, neighbouring patches read neighbouring bits. So a test's
 * results for a whole region are the image's own bits, read from an offset. A *spot* is a place in
 * that run; the spots between one scanline of the region and the next are masked out.
 */

typedef struct {
    const tmkit_window *w;
    int64_t row; /* the image at hand, or -1 */
    /* The image and then its negation, moved down by 0 to 7 bits, so that any run starts a byte. */
    uint64_t *copies;
    int64_t copy_words;
    uint64_t *masks; /* by the width of a region: the spots that are its patches */
    int64_t mask_words;
    uint64_t *found; /* by sheet of the region */
} patch_picker;

static patch_picker take_patch_picker(scratch *memory, const tmkit_window *w) {
    const int64_t pitch = scanline_start(w, 0, 1), n_scanlines = w->grid[HEIGHT],
                  grid_width = w->grid[WIDTH];
    patch_picker p = {w, .row = -1};
    p.copy_words = ROUND_UP(CEIL_DIV(2 * image_bits(w), 64) + PLANE_WORDS + 1, PLANE_WORDS);
    p.mask_words = PLANE_WORDS * CEIL_DIV((n_scanlines - 1) * pitch + grid_width, PLANE_SITES);
    p.copies = take_bytes(memory, 8 * p.copy_words + 1, 8);
    p.masks = take_bytes(memory, grid_width * p.mask_words, 8);
    p.found = take_bytes(memory, w->grid[DEPTH] * p.mask_words, 8);
    if (memory->failed) return p;
    memset(p.copies, 0, 8 * (8 * p.copy_words + 1));
    memset(p.masks, 0, 8 * grid_width * p.mask_words);
    for (int64_t width = 1; width <= grid_width; width++) {
        bit_writer out = {p.masks + (width - 1) * p.mask_words, 0, 0};
        for (int64_t scanline = 0; scanline < n_scanlines; scanline++) {
            write_run(&out, 0, scanline ? pitch - width : 0);
            write_run(&out, 1, width);
        }
        finish_bits(&out);
    }
    return p;
}

static void show_image(patch_picker *p, const tmkit_geometry *geometry, int64_t row) {
    if (p->row == row) return;
    p->row = row;
    const uint64_t *image = image_at(geometry, row);
    const int64_t n_bits = image_bits(p->w);
    spell_bits(image, n_bits, p->copies);
    for (int64_t word = 0; word < CEIL_DIV(2 * n_bits, 64); word += PLANE_WORDS) {
        plane low, high;
        memcpy(&low, p->copies + word, sizeof low);
        memcpy(&high, p->copies + word + 1, sizeof high);
        for (int shift = 1; shift < 8; shift++)
            *(plane *)(p->copies + shift * p->copy_words + word) =
                low >> shift | high << (64 - shift);
    }
}

/* Which of PLANE_SITES spots from input bit `start` on pass a pattern's tests. */
INLINE plane match_region(const patch_picker *p, const pattern *tested, uint64_t start) {
    plane spots = ALL_SITES;
    for (int64_t i = 0; i < tested->n_tests; i++) {
        const uint64_t bit = start + (uint16_t)tested->tests[i];
        plane run;
        memcpy(&run, (const char *)(p->copies + bit % 8 * p->copy_words) + bit / 8, sizeof run);
        spots &= run;
    }
    return spots;
}

/* One of the patches that a pattern matches in the image at hand. There must be one. */
static int32_t pick_patch(patch_picker *p, const pattern *region, uint64_t key) {
    const tmkit_window *w = p->w;
    const int64_t pitch = scanline_start(w, 0, 1);
    const int64_t width = region->last[WIDTH] - region->first[WIDTH] + 1;
    const int64_t n_spots = (region->last[HEIGHT] - region->first[HEIGHT]) * pitch + width;
    const int64_t n_tiles = CEIL_DIV(n_spots, PLANE_SITES);
    const plane *mask = (plane *)(p->masks + (width - 1) * p->mask_words);
    plane *found = (plane *)p->found;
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
    for (plane *it = (plane *)p->found; it + 1 < found && rank >= count_sites(*it); it++) {
        rank -= count_sites(*it);
        if (++tile == n_tiles) tile = 0, z++;
    }
    const plane drawn = ((plane *)p->found)[(z - region->first[DEPTH]) * n_tiles + tile];
    const uint64_t spot = tile * PLANE_SITES + nth_site(drawn, rank);
    const int64_t scanline = z * w->grid[HEIGHT] + region->first[HEIGHT] + spot / pitch;
    return (int32_t)(scanline * w->grid[WIDTH] + region->first[WIDTH] + spot % pitch);
}
