/* Matching conv clauses on many small images at once, with bits that run across the images.
 *
 * The images' planes overflow the caches, but those under some neighbouring patches do not.
 * So all of a panel's clauses take one such *zone* of patches before any takes the next,
 * and each visits only the patches of its region, a quartet at a time.
 *
 * Planes are kept for one sign only, so a pattern lists those that must be set, and then those that
 * must be clear.
 */
#ifndef TMKIT_CPU_STANDARD_MATCH_IMAGES_H
#define TMKIT_CPU_STANDARD_MATCH_IMAGES_H

#include "base/checks.h"
#include "base/lanes.h"
#include "base/planes.h"
#include "sites/images.h"
#include "sites/window.h"
#include "standard/match/pattern.h"
#include "voting/voters.h"

enum { QUARTET = 4, TESTS_BETWEEN_EXITS = 8 };

/* Places, here and below, are in bytes of the planes that `plane_by_pixel` makes. */
typedef struct {
    const uint32_t *tests;  /* the planes that must be set, and then those that must be clear */
    int32_t n_set, n_clear; /* both even */
    int32_t voter;
    int32_t first[AXES], last[AXES];
} image_pattern;

/* A panel's patterns in the order of their lengths, which makes the end of each predictable. */
typedef struct {
    image_pattern *patterns;
    int32_t *first[AXES], *last[AXES]; /* their regions again, for vectors */
    int64_t count;
} pattern_panel;

typedef struct {
    const tmkit_window *w;
    bool negated;        /* the planes are, so that set bits are the rarer */
    int32_t steps[AXES]; /* from one patch to the next */
    int32_t zone_height, zone_width;
    /* By [height - 1][width - 1] of a part of a zone, and then the end: the places of its patches,
     * of which the last is repeated to fill a quartet. */
    const uint32_t **walks;
    pattern_panel *panels;
} image_program;

static void plan_zones(scratch *memory, image_program *it) {
    /* A visit's own cost must be spread over some patches, even if they overflow the cache. */
    enum { FEWEST_PATCHES = 16, MOST_PATCHES = 144, CACHE_BYTES = 80 << 10 };
    const tmkit_window *w = it->w;
    int64_t height = 1, width = 1;
    for (int64_t side = 2; side <= MAX(w->grid[HEIGHT], w->grid[WIDTH]); side++) {
        const int64_t tall = MIN(side, w->grid[HEIGHT]), wide = MIN(side, w->grid[WIDTH]);
        const int64_t n_planes =
            w->channels * w->extent[DEPTH] *
            (w->extent[HEIGHT] + (tall - 1) * MIN(w->stride[HEIGHT], w->extent[HEIGHT])) *
            (w->extent[WIDTH] + (wide - 1) * MIN(w->stride[WIDTH], w->extent[WIDTH]));
        if (tall * wide > MOST_PATCHES ||
            (n_planes * PLANE_BYTES > CACHE_BYTES && height * width >= FEWEST_PATCHES))
            break;
        height = tall, width = wide;
    }
    it->zone_height = (int32_t)height, it->zone_width = (int32_t)width;
    const uint32_t **walk = it->walks = TAKE(memory, const uint32_t *, height *width + 1);
    uint32_t *places = take_bytes(memory, height * width, 4 * (height * width + QUARTET));
    if (memory->failed) return;
    for (int32_t tall = 1; tall <= height; tall++)
        for (int32_t wide = 1; wide <= width; wide++) {
            *walk++ = places;
            for (int32_t i = 0; i < ROUND_UP(tall * wide, QUARTET); i++) {
                const int32_t patch = MIN(i, tall * wide - 1);
                *places++ = patch / wide * it->steps[HEIGHT] + patch % wide * it->steps[WIDTH];
            }
        }
    *walk = places;
}

enum { MUST_BE_CLEAR = 1 }; /* marks a test until it is sorted */

/* Copy `count` tests in pairs, of which the last may have the same one twice. */
INLINE int32_t pair_up(const uint32_t *tests, int32_t count, uint32_t *out) {
    for (int32_t i = 0; i < count; i++) out[i] = tests[i] & ~MUST_BE_CLEAR;
    if (count % 2) out[count] = out[count - 1];
    return ROUND_UP(count, 2);
}

INLINE int64_t rank_of_pattern(const image_pattern *p, const int64_t most_pairs) {
    return MIN(p->n_set / 2, most_pairs) * (most_pairs + 1) + MIN(p->n_clear / 2, most_pairs);
}

/* Write a panel's tests from `tests` on, and return their end. `spare` has room for as many. */
static uint32_t *sort_patterns(const pattern_reader *reader, const voter_panel *voters,
                               int64_t first_clause, image_pattern *unsorted, uint32_t *spare,
                               uint32_t *tests, pattern_panel *panel) {
    enum { MOST_PAIRS = 31, RANKS = (MOST_PAIRS + 1) * (MOST_PAIRS + 1) };
    int32_t next[RANKS + 1] = {0}, order[PANEL_CLAUSES];
    panel->count = 0;
    for (int32_t at = 0; at < voters->n_voters; at++) {
        const voter *later = &voters->voters[MIN(at + 4, voters->n_voters - 1)];
        prefetch_automata(reader->bank, first_clause + later->column);
        const pattern p = read_pattern(reader, first_clause + voters->voters[at].column);
        image_pattern *out = &unsorted[panel->count];
        if (p.first[DEPTH] > p.last[DEPTH] || p.first[HEIGHT] > p.last[HEIGHT] ||
            p.first[WIDTH] > p.last[WIDTH])
            continue;
        memcpy(out->first, p.first, sizeof p.first);
        memcpy(out->last, p.last, sizeof p.last);
        int32_t n_set = p.n_tests;
        for (int32_t i = 0; i < p.n_tests; i++) n_set -= p.tests[i] & MUST_BE_CLEAR;
        out->tests = spare, out->voter = at;
        spare += out->n_set = pair_up(p.tests, n_set, spare);
        spare += out->n_clear = pair_up(p.tests + n_set, p.n_tests - n_set, spare);
        next[1 + rank_of_pattern(out, MOST_PAIRS)]++;
        panel->count++;
    }
    for (int rank = 0; rank < RANKS; rank++) next[rank + 1] += next[rank];
    for (int32_t i = 0; i < panel->count; i++)
        order[next[rank_of_pattern(&unsorted[i], MOST_PAIRS)]++] = i;
    for (int64_t i = 0; i < panel->count; i++) {
        const image_pattern *from = &unsorted[order[i]];
        const int64_t n_tests = from->n_set + from->n_clear;
        panel->patterns[i] = *from;
        panel->patterns[i].tests = memcpy(tests, from->tests, 4 * n_tests);
        tests += n_tests;
        for (int axis = 0; axis < AXES; axis++)
            panel->first[axis][i] = from->first[axis], panel->last[axis][i] = from->last[axis];
    }
    return tests;
}

static image_program compile_images(scratch *memory, const tmkit_bank *bank,
                                    const tmkit_geometry *geometry, const voter_panel *voters,
                                    const tmkit_vote_table *table) {
    const tmkit_window *w = geometry->window;
    const int64_t n_panels = count_panels(table);
    int64_t n_places = 0, n_tests = 0, most_tests = 0;
    for (const voter_panel *panel = voters; panel < voters + n_panels; panel++) {
        int64_t here = 0;
        for (int64_t i = 0; i < panel->n_voters; i++)
            here += bank->sizes[column_zero(panel, table) + panel->voters[i].column] + 2;
        n_places += ROUND_UP(panel->n_voters, INT_LANES);
        n_tests += here, most_tests = MAX(most_tests, here);
    }
    const pattern_reader reader = take_pattern_reader(memory, bank, geometry, bank->real_literals);
    image_program it = {w, !reader.ones_are_rare, .panels = TAKE(memory, pattern_panel, n_panels)};
    image_pattern *patterns = TAKE(memory, image_pattern, n_places);
    int32_t *bounds = take_bytes(memory, 2 * AXES * n_places, sizeof *bounds);
    uint32_t *tests = TAKE(memory, uint32_t, n_tests), *spare = TAKE(memory, uint32_t, most_tests);
    image_pattern *unsorted = TAKE(memory, image_pattern, PANEL_CLAUSES);
    for (int axis = 0; axis < AXES; axis++)
        it.steps[axis] = (int32_t)(planes_to_next_patch(w, axis) * PLANE_BYTES);
    plan_zones(memory, &it);
    if (memory->failed) return it;
    memset(bounds, -1, 2 * AXES * n_places * sizeof *bounds); /* so that padding meets no patch */
    for (int64_t bit = 0; bit < reader.n_window_bits; bit++) {
        const uint32_t place = (uint32_t)(plane_under(w, bit) * PLANE_BYTES);
        reader.table[bit] = place | (it.negated ? MUST_BE_CLEAR : 0);
        reader.table[reader.n_window_bits + bit] = reader.table[bit] ^ MUST_BE_CLEAR;
    }
    for (int64_t i = 0; i < n_panels; i++) {
        const int64_t room = ROUND_UP(voters[i].n_voters, INT_LANES);
        pattern_panel *panel = &it.panels[i];
        panel->patterns = patterns, patterns += room;
        for (int axis = 0; axis < AXES; axis++, bounds += 2 * room)
            panel->first[axis] = bounds, panel->last[axis] = bounds + room;
        tests = sort_patterns(&reader, &voters[i], column_zero(&voters[i], table), unsorted, spare,
                              tests, panel);
    }
    return it;
}

/* Two tests at each patch. With `clear`, `so_far` has the images that are ruled out. */
INLINE void test_pair(const char *const corners[QUARTET], const uint32_t *tests, const bool clear,
                      plane so_far[QUARTET]) {
    uint64_t pair; /* loads are what is scarce */
    memcpy(&pair, tests, sizeof pair);
    for (int i = 0; i < QUARTET; i++) {
        const plane a = *(const plane *)(corners[i] + (uint32_t)pair),
                    b = *(const plane *)(corners[i] + (pair >> 32));
        so_far[i] = clear ? so_far[i] | a | b : so_far[i] & a & b;
    }
}

INLINE plane still_matching(const plane so_far[QUARTET], const bool clear) {
    return clear ? ~(so_far[0] & so_far[1] & so_far[2] & so_far[3])
                 : so_far[0] | so_far[1] | so_far[2] | so_far[3];
}

/* False if it stops early, because no image outside `fired` is left. */
INLINE bool run_tests(const char *const corners[QUARTET], const uint32_t *tests, int64_t count,
                      const bool clear, plane fired, plane so_far[QUARTET]) {
    const uint32_t *end = tests + count;
    while (__builtin_expect(end - tests > 2 * TESTS_BETWEEN_EXITS, false)) {
        for (int i = 0; i < TESTS_BETWEEN_EXITS; i += 2, tests += 2)
            test_pair(corners, tests, clear, so_far);
        if (!has_any_site(still_matching(so_far, clear) & ~fired)) return false;
    }
#pragma GCC unroll 1
    for (; tests != end; tests += 2) test_pair(corners, tests, clear, so_far);
    return true;
}

/* The images where a pattern matches at any of the patches. It may leave out those in `fired`. */
INLINE plane match_quartet(const char *const corners[QUARTET], const image_pattern *p,
                           plane fired) {
    plane so_far[QUARTET] = {ALL_SITES, ALL_SITES, ALL_SITES, ALL_SITES};
    if (!run_tests(corners, p->tests, p->n_set, false, fired, so_far) ||
        !has_any_site(still_matching(so_far, false)))
        return NO_SITES;
    for (int i = 0; i < QUARTET; i++) so_far[i] = ~so_far[i];
    if (!run_tests(corners, p->tests + p->n_set, p->n_clear, true, fired, so_far)) return NO_SITES;
    return still_matching(so_far, true);
}

/* List the patterns whose regions meet the patches from `low` to `high`, and count them. */
INLINE int64_t list_visitors(const pattern_panel *panel, const int32_t low[AXES],
                             const int32_t high[AXES], uint32_t *visitors) {
    int64_t count = 0;
    for (int64_t i = 0; i < panel->count; i += INT_LANES) {
        ints apart = {0}; /* negative if so */
        for (int axis = 0; axis < AXES; axis++)
            apart |= (high[axis] - *(const ints *)(panel->first[axis] + i)) |
                     (*(const ints *)(panel->last[axis] + i) - low[axis]);
        count += store_lanes(visitors + count, lane_numbers() + (uint32_t)i, sign_bits(~apart));
    }
    return count;
}

APART void visit_zone(const image_program *shared, const pattern_panel *panel, const plane *planes,
                      const int32_t low[AXES], plane *matches) {
    /* With copies, the compiler need not read them again after every store. */
    const image_program it = *shared;
    const image_pattern *patterns = panel->patterns;
    const int32_t top = low[HEIGHT], left = low[WIDTH];
    const int32_t high[AXES] = {low[DEPTH], top + it.zone_height - 1, left + it.zone_width - 1};
    const char *sheet = (const char *)planes + low[DEPTH] * it.steps[DEPTH];
    uint32_t visitors[PANEL_CLAUSES + INT_LANES];
    const uint32_t *end = visitors + list_visitors(panel, low, high, visitors);
    for (const uint32_t *visitor = visitors; visitor < end; visitor++) {
        const image_pattern *p = &patterns[*visitor];
        const int32_t y = MAX(top, p->first[HEIGHT]), x = MAX(left, p->first[WIDTH]);
        const uint32_t **walk = it.walks +
                                (MIN(high[HEIGHT], p->last[HEIGHT]) - y) * it.zone_width +
                                (MIN(high[WIDTH], p->last[WIDTH]) - x);
        const char *start = sheet + (y * it.steps[HEIGHT] + x * it.steps[WIDTH]);
        plane fired = matches[p->voter];
        const uint32_t *places = walk[0];
        do {
            const char *corners[QUARTET];
            for (int i = 0; i < QUARTET; i++) {
                corners[i] = start + places[i];
                __asm__("" : "+r"(corners[i])); /* or the compiler adds them again for each test */
            }
            fired |= match_quartet(corners, p, fired);
        } while ((places += QUARTET) < walk[1]);
        matches[p->voter] = fired;
    }
}

/* For each of a panel's voters, the images in which it matches some patch. */
static void match_images(const image_program *it, int64_t index, int64_t n_voters,
                         const plane *planes, plane *matches) {
    const int64_t *grid = it->w->grid;
    note_path("zones");
    memset(matches, 0, n_voters * sizeof *matches);
    for (int32_t z = 0; z < grid[DEPTH]; z++)
        for (int32_t y = 0; y < grid[HEIGHT]; y += it->zone_height)
            for (int32_t x = 0; x < grid[WIDTH]; x += it->zone_width)
                visit_zone(it, &it->panels[index], planes, (int32_t[]){z, y, x}, matches);
}

#endif
