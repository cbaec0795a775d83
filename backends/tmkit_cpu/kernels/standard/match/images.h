/* Matching conv clauses on many small images at once, with bits that run across the images.
 *
 * A clause visits only the patches of its region, which makes this several times cheaper than
 * matching each image by itself.
 */
#ifndef TMKIT_CPU_STANDARD_MATCH_IMAGES_H
#define TMKIT_CPU_STANDARD_MATCH_IMAGES_H

#include "base/planes.h"
#include "sites/window.h"
#include "standard/match/pattern.h"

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

#endif
