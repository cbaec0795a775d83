/* Matching conv clauses on one image of any size, with planes that run across its patches.
 * A row with a table of sites is matched in the same way.
 *
 * Each clause is kept as a list, and most die within its first group of tests. Many clauses take
 * each group in turn, so that no branch depends on one of them.
 */
#ifndef TMKIT_CPU_STANDARD_MATCH_PATCHES_H
#define TMKIT_CPU_STANDARD_MATCH_PATCHES_H

#include "base/checks.h"
#include "base/lanes.h"
#include "sites/many_sites.h"
#include "sites/sketches.h"
#include "sites/window.h"
#include "standard/bank.h"
#include "standard/match/gather_pattern.h"
#include "standard/match/planes.h"
#include "standard/match/rarest_first.h"
#include "voting/outputs.h"

enum { MOST_TESTS = 96 };
enum { SQUAD_WORDS = 4, SQUAD_CLAUSES = 64 * SQUAD_WORDS };

typedef struct {
    const tmkit_bank *bank;
    const uint64_t *counted; /* the literals that are not dropped */
    literal_order of_window;
    gather_reader of_table;
    /* By cell, the caller's number for a clause. A list has literals times LISTED_SCALE, and is
     * padded with the one after the last, whose plane is of all patches. */
    uint32_t *lists;
    int64_t room, stride;
    uint8_t *sizes;
    uint8_t *partial; /* the list is only a filter: what passes must be matched on the automata */
    uint64_t *silent; /* bits by clause of a run: it has matched in no tile so far */
    bool halved;      /* an image has too few patches for the upper half of a plane */
    sketch *sketches;
    int64_t credit; /* what sketches have saved of late, in groups of tests */
} conv_matcher;

static conv_matcher take_conv_matcher(scratch *memory, const tmkit_bank *bank,
                                      const site_tiles *tiles, const uint64_t *counted,
                                      int64_t n_cells) {
    conv_matcher c = {bank, counted, .room = MIN(MOST_TESTS, ROUND_UP(bank->n_literals, 16))};
    c.stride = c.room + BATCH_LITERALS;
    c.lists = take_bytes(memory, n_cells, 4 * c.stride);
    c.sizes = TAKE(memory, uint8_t, 2 * (n_cells + 64));
    if (c.sizes) c.partial = (uint8_t *)memset(c.sizes, 0, 2 * (n_cells + 64)) + n_cells + 64;
    c.silent = TAKE(memory, uint64_t, CEIL_DIV(n_cells, 64) + SQUAD_WORDS);
    if (is_gathered(tiles)) {
        c.of_table = take_gather_reader(memory, bank, &tiles->gathered.cutter.table, counted);
        for (uint32_t i = 0; !memory->failed && i < bank->n_literals; i++)
            c.of_table.codes[i] = i * LISTED_SCALE;
        return c;
    }
    c.of_window = take_literal_order(memory, bank, tiles->geometry, counted);
    c.halved = tiles->patches.n_spots <= PLANE_SITES / 2;
    if (!tiles->patches.resident || tiles->patches.n_tiles == 1) return c;
    c.sketches = TAKE(memory, sketch, bank->n_literals + 1);
    if (c.sketches) memset(c.sketches, 0, (bank->n_literals + 1) * sizeof(sketch));
    return c;
}

INLINE uint32_t *list_in_cell(const conv_matcher *c, int64_t cell) {
    return c->lists + cell * c->stride;
}

INLINE void prefetch_list(const conv_matcher *c, int64_t cell) {
    for (int line = 0; line < 2; line++) __builtin_prefetch(list_in_cell(c, cell) + 16 * line);
}

INLINE void end_conv_list(conv_matcher *c, int64_t cell, int64_t size) {
    uint32_t *end = list_in_cell(c, cell) + size;
    const uint32_t padding = (uint32_t)c->bank->n_literals * LISTED_SCALE;
    for (int i = 0; i < LIST_GROUP; i++) end[i] = padding;
    c->sizes[cell] = (uint8_t)size;
}

static void compile_conv_clause(conv_matcher *c, int64_t cell, int64_t clause) {
    uint32_t *list = list_in_cell(c, cell);
    const int64_t count =
        c->bank->sizes[clause] ? list_rarest_first(&c->of_window, clause, list, c->room) : 0;
    end_conv_list(c, cell, MIN(count, c->room));
    c->partial[cell] = count > c->room;
}

/* Follow a conv clause that has only lost literals, with states of a byte and none dropped. */
INLINE void loosen_conv_clause(conv_matcher *c, int64_t cell, int64_t clause,
                               const uint64_t *lost) {
    if (c->partial[cell] && (c->bank->sizes[clause] <= c->room || c->sizes[cell] < c->room / 2)) {
        compile_conv_clause(c, cell, clause);
        return;
    }
    note_path(c->partial[cell] ? "loosened partial list" : "loosened list");
    uint32_t *list = list_in_cell(c, cell);
    end_conv_list(c, cell, remove_lost(c->bank, lost, list, c->sizes[cell], LISTED_SCALE));
}

/* Four at a time, writing past the last, so that the loop's length is predictable. */
INLINE uint32_t *list_scaled(uint32_t *out, uint64_t first, uint64_t bits) {
    uint32_t *end = out + __builtin_popcountll(bits);
    do {
        for (int i = 0; i < 4; i++, bits &= bits - 1)
            *out++ = (uint32_t)(first + lowest_bit(bits)) * LISTED_SCALE;
    } while (bits);
    return end;
}

/* The same for one that has only gained some. They are appended, unless so many spoil the order.
 * `gained` is in whole cache lines. */
INLINE void tighten_conv_clause(conv_matcher *c, int64_t cell, int64_t clause,
                                const uint64_t *gained) {
    const int64_t before = c->sizes[cell], size = c->bank->sizes[clause];
    if (c->partial[cell] || size > MIN(c->room, 2 * before + LIST_GROUP / 2)) {
        compile_conv_clause(c, cell, clause);
        return;
    }
    note_path("tightened list");
    uint32_t *out = list_in_cell(c, cell) + before;
    for (int64_t first = 0; first < c->bank->literal_words; first += 64)
        FOR_EACH_BIT(i, nonzero_words(gained + first, c->bank->literal_words - first))
            out = list_scaled(out, 64 * (first + i), gained[first + i]);
    end_conv_list(c, cell, size);
}

static void compile_gather_clause(conv_matcher *c, int64_t cell, int64_t clause) {
    const gather_pattern p = read_gather_pattern(&c->of_table, clause);
    const int64_t count = p.n_bounds + p.n_tests;
    memcpy(list_in_cell(c, cell), p.codes, 4 * MIN(count, c->room));
    end_conv_list(c, cell, MIN(count, c->room));
    c->partial[cell] = count > c->room;
}

/* With `halved`, only the lower half of the planes has patches, and is loaded in half the time. */
INLINE plane match_group(const plane *planes, const uint32_t *tests, plane sites,
                         const bool halved) {
    typedef uint64_t half __attribute__((vector_size(PLANE_BYTES / 2), may_alias));
    UNUSED half lower = ~(half){0};
    for (int i = 0; i < LIST_GROUP; i += 2) {
        uint64_t pair; /* loads are what is scarce */
        memcpy(&pair, tests + i, sizeof pair);
        const char *a = (const char *)planes + (pair & UINT32_MAX) * (PLANE_BYTES / LISTED_SCALE);
        const char *b = (const char *)planes + (pair >> 32) * (PLANE_BYTES / LISTED_SCALE);
        if (halved) lower &= *(const half *)a & *(const half *)b;
        else sites &= *(const plane *)a & *(const plane *)b;
    }
#if LEVEL == LEVEL_AVX512
    if (halved) sites &= (plane)_mm512_castsi256_si512((__m256i)lower);
#endif
    return sites;
}

INLINE plane match_in_cell(const conv_matcher *c, const plane *planes, int64_t cell,
                           int64_t clause) {
    const uint32_t *list = list_in_cell(c, cell);
    plane sites = planes[c->bank->n_literals], rest;
    for (const uint32_t *end = list + c->sizes[cell]; list < end; list += LIST_GROUP)
        sites = match_group(planes, list, sites, false);
    if (!c->partial[cell] || !has_any_site(sites)) return sites;
    match_automata(c->bank, planes, clause, c->counted, &rest);
    return sites & rest;
}

/* Which of 64 bytes from any address are above `limit`. */
INLINE uint64_t bytes_above(const uint8_t *values, uint8_t limit) {
    _Alignas(bytes) uint8_t aligned[64];
    return states_from(memcpy(aligned, values, sizeof aligned), limit + 1);
}

/* Some neighbouring clauses, which take each group of tests in turn. */
typedef struct {
    int64_t first_cell, first_clause, count;
    uint64_t *silent; /* bits by clause: it has matched in no tile so far */
} squad;

/* Of the clauses in `asked`, those that match in a tile are silent no longer. */
INLINE void fire_squad(const conv_matcher *c, const plane *planes, const squad *s, uint64_t *asked,
                       const bool halved) {
    if (halved) note_path("half planes");
    const int64_t stride = c->stride, n_words = CEIL_DIV(s->count, 64);
    const plane patches = planes[c->bank->n_literals];
    plane so_far[SQUAD_CLAUSES];
    uint64_t fired[SQUAD_WORDS] = {0};
    for (uint64_t done = 0, any = 1; any; done += LIST_GROUP) {
        any = 0;
        for (int64_t word = 0; word < n_words; word++) {
            const int64_t cell = s->first_cell + 64 * word;
            const uint32_t *lists = list_in_cell(c, cell) + done;
            plane *own = so_far + 64 * word;
            uint64_t alive = 0;
            if (!done)
                FOR_EACH_BIT(i, asked[word]) {
                    __builtin_prefetch(lists + (i + 64) * stride);
                    alive |= (uint64_t)has_any_site(
                                 own[i] = match_group(planes, lists + i * stride, patches, halved))
                             << i;
                }
            else
                FOR_EACH_BIT(i, asked[word]) {
                    __builtin_prefetch(lists + i * stride + LIST_GROUP);
                    alive |= (uint64_t)has_any_site(
                                 own[i] = match_group(planes, lists + i * stride, own[i], halved))
                             << i;
                }
            any |= asked[word] = alive & bytes_above(c->sizes + cell, (uint8_t)(done + LIST_GROUP));
            fired[word] |= alive ^ asked[word];
        }
    }
    for (int64_t word = 0; word < n_words; word++) {
        FOR_EACH_BIT(i, fired[word] & bytes_above(c->partial + s->first_cell + 64 * word, 0)) {
            plane rest;
            match_automata(c->bank, planes, s->first_clause + 64 * word + i, c->counted, &rest);
            fired[word] ^= (uint64_t)!has_any_site(so_far[64 * word + i] & rest) << i;
        }
        s->silent[word] ^= fired[word];
    }
}

static void fire_in_tile(const conv_matcher *c, const plane *planes, const squad *s,
                         uint64_t *asked) {
    if (LEVEL == LEVEL_AVX512 && c->halved) fire_squad(c, planes, s, asked, true);
    else fire_squad(c, planes, s, asked, false);
}

/* The same for all tiles from `first_tile` to `end_tile`, whose sketches spare most clauses most of
 * them. Returns about how many groups of tests that saved. */
static int64_t fire_by_sketches(const conv_matcher *c, site_tiles *tiles, int64_t first_tile,
                                int64_t end_tile, const squad *s) {
    const int64_t stride = c->stride;
    const char *sketches = (const char *)c->sketches;
    const sketch patches = c->sketches[c->bank->n_literals];
    const uint32_t *list = list_in_cell(c, s->first_cell);
    uint16_t hopeless[SQUAD_CLAUSES] = {0};
    for (uint16_t *out = hopeless, *end = out + s->count; out < end; out++, list += stride) {
        __builtin_prefetch(list + 16 * stride);
        sketch spots = patches;
        for (int i = 0; i < LIST_GROUP; i += 2) {
            enum { SCALE = sizeof(sketch) / LISTED_SCALE };
            uint64_t pair;
            memcpy(&pair, list + i, sizeof pair);
            spots &= *(const sketch *)(sketches + (pair & UINT32_MAX) * SCALE) &
                     *(const sketch *)(sketches + (pair >> 32) * SCALE);
        }
        *out = empty_bytes_of(spots);
    }
    note_path("sketches");
    int64_t saved = -s->count * 3 / 4; /* a group of them costs less than one of planes */
    for (int64_t tile = first_tile; tile < end_tile; tile++) {
        uint64_t asked[SQUAD_WORDS];
        for (int64_t word = 0; 64 * word < s->count; word++) {
            asked[word] =
                s->silent[word] & sketches_in_tile(hopeless + 64 * word, tile - first_tile);
            saved += __builtin_popcountll(s->silent[word] ^ asked[word]);
        }
        fire_in_tile(c, site_planes(tiles, tile), s, asked);
    }
    return saved;
}

static void fire_on_patches(conv_matcher *c, site_tiles *tiles, int64_t first_cell,
                            int64_t first_clause, int64_t count, uint32_t *fired) {
    const int64_t n_tiles = count_tiles(tiles), n_literals = c->bank->n_literals;
    const bool sketched = c->sketches && count >= n_literals / 2 && c->credit >= 0;
    for (int64_t first = 0; first < count; first += 64)
        c->silent[first / 64] = ~UINT64_C(0) >> MAX(0, first + 64 - count);
    int64_t saved = 0;
    uint64_t any_silent = 1;
    for (int64_t tile = 0, end; tile < n_tiles && any_silent; tile = end) {
        end = MIN(n_tiles, tile + (sketched ? SKETCHED_TILES : 1));
        for (int64_t each = tile; sketched && each < end; each++)
            sketch_tile(site_planes(tiles, each), n_literals + 1, each - tile, c->sketches);
        for (int64_t first = 0; first < count; first += SQUAD_CLAUSES) {
            const squad s = {first_cell + first, first_clause + first,
                             MIN(SQUAD_CLAUSES, count - first), c->silent + first / 64};
            uint64_t asked[SQUAD_WORDS];
            if (sketched) saved += fire_by_sketches(c, tiles, tile, end, &s);
            else
                fire_in_tile(c, site_planes(tiles, tile), &s,
                             memcpy(asked, s.silent, sizeof asked));
        }
        any_silent = 0;
        for (int64_t first = 0; first < count; first += 64) any_silent |= c->silent[first / 64];
    }
    /* Sketches that lose are tried again once a fiftieth of the work since has paid for that. */
    c->credit = MIN(c->credit + (sketched ? saved : count * n_tiles / 50), 16 * count);
    for (int64_t first = 0; first < count; first += 64)
        spell_outputs(~c->silent[first / 64], MIN(64, count - first), (int32_t *)fired + first);
}

#endif
