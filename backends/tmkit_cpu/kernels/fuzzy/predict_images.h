/* Predicting many small images with the fuzzy bank, on planes that run across the images.
 *
 * A patch's position is the same in all of them, so a clause skips each patch in which its
 * position literals alone miss LF times.
 */
#ifndef TMKIT_CPU_FUZZY_PREDICT_IMAGES_H
#define TMKIT_CPU_FUZZY_PREDICT_IMAGES_H

#include "fuzzy/bank.h"
#include "fuzzy/misses.h"
#include "fuzzy/predict_sites.h"
#include "fuzzy/sums.h"
#include "sites/images.h"
#include "sites/window.h"
#include "threads/pieces.h"
#include "threads/threads.h"

typedef struct {
    const fuzzy_bank *bank;
    const tmkit_window *w;
    plane *planes;
    uint32_t *places; /* as `locate_window_bits` leaves them */
    uint64_t *counted;

    /* Of the clause at hand. */
    uint32_t *list; /* its misses within the first patch, padded with ones */
    int64_t length;
    int32_t *misses[AXES]; /* of its position literals, by coordinate */
} image_scorer;

static image_scorer take_image_scorer(scratch *memory, const fuzzy_bank *bank,
                                      const tmkit_window *w) {
    image_scorer s = {.bank = bank, .w = w, .planes = take_image_planes(memory, w)};
    s.places = TAKE(memory, uint32_t, 2 * window_bits(w) + 1);
    s.counted = TAKE(memory, uint64_t, 2 * bank->feature_words);
    s.list = TAKE(memory, uint32_t, 2 * bank->n_features + MISS_GROUP);
    for (int axis = 0; axis < AXES; axis++) s.misses[axis] = TAKE(memory, int32_t, w->grid[axis]);
    if (memory->failed) return s;
    locate_window_bits(w, 1, s.places);
    mark_fuzzy_slots(bank, &(literal_dropout){0}, s.counted);
    return s;
}

/* `bit` counts through the position bits of all axes. */
static void miss_positions(const image_scorer *s, int64_t bit, bool where_off) {
    int axis = 0;
    while (bit >= s->w->position_bits[axis]) bit -= s->w->position_bits[axis++];
    const int64_t threshold = position_threshold(s->w, axis, bit);
    for (int64_t at = 0; at < s->w->grid[axis]; at++)
        s->misses[axis][at] += (at < threshold) == where_off;
}

static void read_image_clause(image_scorer *s, int64_t clause) {
    const int64_t n_features = s->bank->n_features, n_bits = window_bits(s->w);
    const int64_t n_misses = list_each_miss(s->bank, clause, s->counted, s->list);
    for (int axis = 0; axis < AXES; axis++) memset(s->misses[axis], 0, 4 * s->w->grid[axis]);
    s->length = 0;
    for (int64_t i = 0; i < n_misses; i++) {
        const bool negated = s->list[i] >= n_features;
        const int64_t feature = s->list[i] - negated * n_features;
        if (feature < n_bits) s->list[s->length++] = s->places[negated * n_bits + feature];
        else miss_positions(s, feature - n_bits, negated);
    }
    for (int i = 0; i < MISS_GROUP; i++) s->list[s->length + i] = s->places[2 * n_bits];
}

/* Keep in `least` the lower of its counter and that of one patch, where that fires. */
INLINE void score_patch(const image_scorer *s, int64_t corner, int64_t before, plane *fires,
                        plane *least) {
    const int64_t padded = ROUND_UP(s->length, MISS_GROUP);
    const int n_bits = MAX(5, bits_to_hold(MAX(s->length, s->bank->full_output)));
    plane counter[MOST_COUNTER_BITS], lower = NO_SITES;
    count_planes(s->planes + corner, s->list, padded, s->length - padded - before, n_bits, counter);
    *fires |= counter[n_bits - 1];
    const int n_digits = score_bits(s->bank);
    for (int bit = 0; bit < n_digits; bit++)
        lower = (~counter[bit] & least[bit]) | (~(counter[bit] ^ least[bit]) & lower);
    lower &= counter[n_bits - 1];
    for (int bit = 0; bit < n_digits; bit++) least[bit] ^= (least[bit] ^ counter[bit]) & lower;
}

static void score_images(const image_scorer *s, plane *fires, plane *least) {
    const tmkit_window *w = s->w;
    *fires = NO_SITES;
    for (int bit = 0; bit < score_bits(s->bank); bit++) least[bit] = ALL_SITES;
    for (int64_t z = 0; z < w->grid[DEPTH]; z++)
        for (int64_t y = 0; y < w->grid[HEIGHT]; y++) {
            const int64_t left = s->bank->full_output - s->misses[DEPTH][z] - s->misses[HEIGHT][y];
            for (int64_t x = 0; left > 0 && x < w->grid[WIDTH]; x++)
                if (left > s->misses[WIDTH][x])
                    score_patch(s, scanline_start(w, z, y) + x * w->stride[WIDTH],
                                left - s->misses[WIDTH][x], fires, least);
        }
}

static void predict_images_on_thread(const void *context, pieces *tiles) {
    const scored_prediction *it = context;
    const int64_t n_outputs = it->table->n_outputs;
    scratch memory = {0};
    image_scorer s = take_image_scorer(&memory, it->bank, it->geometry->window);
    int64_t *sums = take_sums(&memory, it->table);
    for (int64_t first, end; !memory.failed && claim_piece(tiles, &first, &end);) {
        int64_t images[PLANE_SITES];
        for (int64_t image = first; image < end; image++) images[image - first] = image;
        plane_images(it->geometry, images, end - first, s.planes);
        for (int64_t clause = 0; clause < it->bank->n_clauses; clause++) {
            plane fires, least[MOST_COUNTER_BITS];
            read_image_clause(&s, clause);
            score_images(&s, &fires, least);
            add_to_sums(it->bank, it->table, clause, &fires, least, end - first, sums);
        }
        move_sums(sums, n_outputs, end - first, it->votes + (first - it->start) * n_outputs);
    }
    release(&memory);
}

/* Whether the images are enough to repay their planes, and small enough for those to be cached. */
static bool scores_across_images(const scored_prediction *it) {
    enum { MOST_PLANE_BYTES = 8 << 20 };
    if (it->geometry->kind != TMKIT_GEOMETRY_PATCHES) return false;
    const tmkit_window *w = it->geometry->window;
    return 2 * (it->stop - it->start) >= MIN(volume(w->grid), PLANE_SITES) + 16 &&
           3 * image_bits(w) * PLANE_BYTES <= MOST_PLANE_BYTES;
}

static tmkit_status predict_fuzzy_images(const scored_prediction *it) {
    const int64_t n_tiles = CEIL_DIV(it->stop - it->start, PLANE_SITES);
    const double cycles = 30.0 * n_tiles * volume(it->geometry->window->grid) * it->bank->n_clauses;
    const int threads =
        tmkit_cpu_threads_for(it->bank->threads, n_tiles, cycles, CYCLES_WORTH_A_THREAD);
    const pieces all = {it->start, it->stop, PLANE_SITES, predict_images_on_thread, it};
    return share_pieces(threads, all) ? TMKIT_OK : TMKIT_NO_MEMORY;
}

#endif
