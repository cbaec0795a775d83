/* Matching conv clauses on one image of any size, with planes that run across its patches.
 * A row with a table of sites is matched in the same way.
 *
 * Each clause's pattern is kept as a list. Most clauses die within its head, which is matched
 * without a branch.
 */
#ifndef TMKIT_CPU_STANDARD_MATCH_PATCHES_H
#define TMKIT_CPU_STANDARD_MATCH_PATCHES_H

#include "sites/many_sites.h"
#include "sites/window.h"
#include "standard/bank.h"
#include "standard/match/gather_pattern.h"
#include "standard/match/pattern.h"
#include "standard/match/planes.h"

enum { HEAD_TESTS = 16 };

typedef struct {
    int32_t size;
    bool partial; /* the list is only a filter: what passes must be matched on the automata */
} list_summary;

typedef struct {
    const tmkit_bank *bank;
    const uint64_t *counted; /* the literals that are not dropped */
    pattern_reader of_window;
    gather_reader of_table;
    /* By cell, the caller's number for a clause. A list holds byte offsets of planes, which saves
     * a shift per literal, and is padded with the plane of all patches. */
    uint32_t *lists;
    list_summary *summaries;
} conv_matcher;

static conv_matcher take_conv_matcher(scratch *memory, const tmkit_bank *bank,
                                      const site_tiles *tiles, const uint64_t *counted,
                                      int64_t n_cells) {
    conv_matcher c = {bank, counted, .lists = take_bytes(memory, n_cells, 4 * bank->list_capacity)};
    c.summaries = TAKE(memory, list_summary, n_cells);
    if (is_gathered(tiles)) {
        c.of_table = take_gather_reader(memory, bank, &tiles->gathered.cutter.table, counted);
        return c;
    }
    c.of_window = take_pattern_reader(memory, bank, tiles->geometry, counted);
    for (int64_t bit = 0, n_bits = c.of_window.n_window_bits; !memory->failed && bit < n_bits;
         bit++) {
        c.of_window.table[bit] = (uint32_t)bit * PLANE_BYTES;
        c.of_window.table[n_bits + bit] = (uint32_t)(bank->n_features + bit) * PLANE_BYTES;
    }
    return c;
}

INLINE uint32_t *clear_list(conv_matcher *c, int64_t cell) {
    const int64_t capacity = c->bank->list_capacity;
    uint32_t *list = c->lists + cell * capacity;
    for (int64_t i = 0; i < capacity; i += INT_LANES)
        *(uints *)(list + i) = (uints){0} + (uint32_t)c->bank->n_literals * PLANE_BYTES;
    return list;
}

/* Add as many tests as fit to a list that has `size` entries. */
INLINE void finish_list(conv_matcher *c, int64_t cell, int64_t size, const uint32_t *tests,
                        int64_t n_tests) {
    const int64_t capacity = c->bank->list_capacity, n_fitting = MIN(n_tests, capacity - size);
    memcpy(c->lists + cell * capacity + size, tests, 4 * n_fitting);
    c->summaries[cell] = (list_summary){(int32_t)(size + n_fitting), n_fitting < n_tests};
}

static void compile_conv_clause(conv_matcher *c, int64_t cell, int64_t clause) {
    const pattern p = read_pattern(&c->of_window, clause);
    uint32_t *list = clear_list(c, cell);
    int64_t n_bounds = 0;
    for (int side = 0; side < 2 * AXES; side++)
        if (p.bounds[side] >= 0) list[n_bounds++] = (uint32_t)p.bounds[side] * PLANE_BYTES;
    finish_list(c, cell, n_bounds, p.tests, p.n_tests);
}

static void compile_gather_clause(conv_matcher *c, int64_t cell, int64_t clause) {
    const gather_pattern p = read_gather_pattern(&c->of_table, clause);
    clear_list(c, cell);
    finish_list(c, cell, 0, p.codes, p.n_bounds + p.n_tests);
}

INLINE plane match_head(const conv_matcher *c, const plane *planes, int64_t cell) {
    const uint32_t *list = c->lists + cell * c->bank->list_capacity;
    return planes[c->bank->n_literals] & match_offsets(planes, list, HEAD_TESTS, 1);
}

INLINE plane match_tail(const conv_matcher *c, const plane *planes, int64_t cell, int64_t clause) {
    const uint32_t *list = c->lists + cell * c->bank->list_capacity;
    plane sites = match_offsets(planes, list + HEAD_TESTS, c->summaries[cell].size - HEAD_TESTS, 1);
    if (c->summaries[cell].partial && has_any_site(sites))
        match_automata(c->bank, planes, clause, c->counted, &sites);
    return sites;
}

static void fire_on_patches(const conv_matcher *c, site_tiles *tiles, int64_t first_cell,
                            int64_t first_clause, int64_t count, uint32_t *fired) {
    const int64_t capacity = c->bank->list_capacity;
    memset(fired, 0, count * sizeof *fired);
    for (int64_t tile = 0, silent = count; tile < count_tiles(tiles) && silent; tile++) {
        const plane *planes = site_planes(tiles, tile), patches = planes[c->bank->n_literals];
        for (int64_t first = 0; first < count; first += 32) {
            const uint32_t *lists = c->lists + (first_cell + first) * capacity;
            plane so_far[32];
            uint64_t alive = 0;
            for (int64_t i = 0; i < MIN(32, count - first); i++) {
                __builtin_prefetch(lists + (i + 8) * capacity);
                so_far[i] = patches & match_offsets(planes, lists + i * capacity, HEAD_TESTS, 1);
                alive |= (uint64_t)has_any_site(so_far[i]) << i;
            }
            FOR_EACH_BIT(i, alive) __builtin_prefetch(lists + i * capacity + HEAD_TESTS);
            FOR_EACH_BIT(i, alive) {
                if (fired[first + i]) continue;
                plane rest =
                    match_tail(c, planes, first_cell + first + i, first_clause + first + i);
                silent -= fired[first + i] = has_any_site(so_far[i] & rest);
            }
        }
    }
}

#endif
