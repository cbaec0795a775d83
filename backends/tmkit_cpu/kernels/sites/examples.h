/* Examples with one site each, flat rows and pixels, as planes that run across the examples. */
#ifndef TMKIT_CPU_SITES_EXAMPLES_H
#define TMKIT_CPU_SITES_EXAMPLES_H

#include "sites/rows.h"
#include "sites/window.h"

typedef struct {
    const tmkit_geometry *geometry;
    int64_t n_features, feature_words;
    uint64_t *patches; /* the pixels' features, cut out. NULL for rows, which are read in place */
    plane *planes;     /* as `plane_rows` leaves them */
} example_planes;

static example_planes take_example_planes(scratch *memory, const tmkit_geometry *geometry,
                                          int64_t n_features) {
    example_planes e = {geometry, n_features, CEIL_DIV(n_features, 64), NULL,
                        take_planes(memory, n_features)};
    if (geometry->kind == TMKIT_GEOMETRY_PIXELS)
        e.patches = TAKE(memory, uint64_t, PLANE_SITES *e.feature_words);
    return e;
}

/* Up to PLANE_SITES examples: those listed in `examples`, or else those from `first`. */
static void plane_examples(const example_planes *e, const int64_t *examples, int64_t first,
                           int64_t count) {
    const tmkit_geometry *geometry = e->geometry;
    const int64_t pitch = e->feature_words;
    if (!e->patches) {
        const uint64_t *bits = geometry->bits + (examples ? 0 : first * pitch);
        plane_rows(bits, pitch, examples, count, e->n_features, e->planes);
        return;
    }
    const int64_t pixels = volume(geometry->window->grid);
    for (int64_t i = 0; i < count; i++) {
        const int64_t example = examples ? examples[i] : first + i;
        cut_patch(geometry->window, image_at(geometry, example / pixels),
                  (uint32_t)(example % pixels), e->patches + i * pitch);
    }
    plane_rows(e->patches, pitch, NULL, count, e->n_features, e->planes);
}

/* Of an example that has `place` in the planes. A pixel's last only as long as those do. */
INLINE const uint64_t *example_features(const example_planes *e, int64_t example, int64_t place) {
    return e->patches ? e->patches + place * e->feature_words
                      : e->geometry->bits + example * e->feature_words;
}

#endif
