/* Matching conv clauses on many small images at once, with bits that run across the images.
 *
 * A clause visits only the patches of its region, which makes this several times cheaper than
 * matching each image by itself.
 */

/* Planes of the input bits, of their negations, and of ones for the test that passes. */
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

INLINE int64_t scanline_start(const tmkit_window *w, int64_t z, int64_t y) {
    return (z * w->stride[DEPTH] * w->shape[HEIGHT] + y * w->stride[HEIGHT]) * w->shape[WIDTH];
}

/* The images in which a pattern, tabulated in bytes of planes, matches some patch. */
static plane match_images(const tmkit_window *w, const plane *planes, const pattern *p) {
    enum { ABREAST = 4 };
    plane fired = NO_SITES;
    for (int64_t z = p->first[DEPTH]; z <= p->last[DEPTH]; z++)
        for (int64_t y = p->first[HEIGHT]; y <= p->last[HEIGHT]; y++)
            for (int64_t x = p->first[WIDTH]; x <= p->last[WIDTH]; x += ABREAST) {
                const char *corner[ABREAST];
                plane alive[ABREAST], any = ~fired;
                for (int i = 0; i < ABREAST; i++) {
                    int64_t offset = MIN(x + i, p->last[WIDTH]) * w->stride[WIDTH];
                    corner[i] = (const char *)(planes + scanline_start(w, z, y) + offset);
                    alive[i] = any;
                }
                for (int64_t done = 0; done < p->n_tests && has_any_site(any); done += TEST_GROUP) {
                    for (int t = 0; t < TEST_GROUP; t++)
                        for (int i = 0; i < ABREAST; i++)
                            alive[i] &= *(const plane *)(corner[i] + p->tests[done + t]);
                    any = alive[0] | alive[1] | alive[2] | alive[3];
                }
                fired |= any;
            }
    return fired;
}
