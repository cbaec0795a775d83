/* Matching clauses while they learn, on a slice of the tape, and drawing the sites that teach them.
 *
 * A vector holds a *run* of neighbouring spots, and runs that have no allowed spot are skipped.
 */
#ifndef TMKIT_CPU_STANDARD_MATCH_TAPE_SLICES_H
#define TMKIT_CPU_STANDARD_MATCH_TAPE_SLICES_H

#include "sites/tape.h"
#include "standard/bank.h"
#include "standard/match/gather_pattern.h"
#include "standard/match/tape.h"

enum { RUNS_ABREAST = LEVEL == LEVEL_BASELINE ? 4 : 8, RUN_VECTORS = TAPE_RUN / INT_LANES };

typedef struct {
    tape_matcher base;
    tape_slice slice;
    /* By cell, the caller's number for a clause. Reading a pattern costs as much as matching it. */
    gather_pattern *patterns; /* without codes if it must be read anew */
    uint32_t *codes;
    plane *allowed; /* by tile, for the pattern at hand */
    uint32_t *runs; /* the first spots of its runs */
    uint32_t *hits; /* by run, a bit for each spot that matches in one row */
} run_matcher;

static void take_run_matcher(run_matcher *m, scratch *memory, const tmkit_bank *bank,
                             const tmkit_geometry *geometry, const uint64_t *counted,
                             int64_t n_cells) {
    take_tape_matcher(&m->base, memory, bank, geometry, counted);
    const int64_t n_tiles = m->base.tiles.n_tiles, most_runs = n_tiles * PLANE_SITES / TAPE_RUN;
    m->slice = take_tape_slice(memory, &m->base.tape);
    m->patterns = TAKE(memory, gather_pattern, n_cells);
    m->codes = take_bytes(memory, n_cells, 4 * bank->list_capacity);
    m->allowed = TAKE(memory, plane, n_tiles);
    m->runs = TAKE(memory, uint32_t, 2 * most_runs + RUNS_ABREAST);
    if (!memory->failed) m->hits = m->runs + most_runs + RUNS_ABREAST;
}

INLINE uint32_t *codes_of(const run_matcher *m, int64_t cell) {
    return m->codes + cell * m->base.reader.bank->list_capacity;
}

INLINE void prefetch_codes(const run_matcher *m, int64_t cell) {
    __builtin_prefetch(&m->patterns[cell]);
    for (int line = 0; line < 2; line++) __builtin_prefetch(codes_of(m, cell) + 16 * line);
}

INLINE bool is_same_pattern(const gather_pattern *a, const gather_pattern *b) {
    return a->n_bounds == b->n_bounds && a->n_tests == b->n_tests &&
           !memcmp(a->codes, b->codes, 4 * (a->n_bounds + a->n_tests));
}

/* Unless it is too long. */
INLINE void keep_pattern(run_matcher *m, int64_t cell, const gather_pattern *p) {
    const int64_t length = p->n_bounds + p->n_tests;
    m->patterns[cell] = (gather_pattern){NULL, p->n_bounds, p->n_tests};
    if (length <= m->base.reader.bank->list_capacity)
        m->patterns[cell].codes = memcpy(codes_of(m, cell), p->codes, 4 * length);
}

INLINE gather_pattern kept_pattern(run_matcher *m, int64_t cell, int64_t clause) {
    if (m->patterns[cell].codes) return m->patterns[cell];
    const gather_pattern p = read_gather_pattern(&m->base.reader, clause);
    keep_pattern(m, cell, &p);
    return p;
}

/* Fills in `allowed` and `runs`, and counts the runs. */
INLINE int64_t list_runs(const run_matcher *m, const gather_pattern *p) {
    uint32_t *out = m->runs;
    for (int64_t tile = 0; tile < m->base.tiles.n_tiles; tile++) {
        const plane allowed = m->allowed[tile] = allowed_spots(&m->base.tiles, tile, p);
        uint64_t octets = bits_of(at_most(all_bytes(1), (bytes)allowed));
        if (TAPE_RUN == 16) octets = (octets | octets >> 1) & UINT64_C(0x5555555555555555);
        if (!octets) continue;
        uint32_t *next = out;
        out += __builtin_popcountll(octets);
        do { /* in groups, writing past the last, so that the loop's length is predictable */
            for (int i = 0; i < RUNS_ABREAST; i++, octets &= octets - 1)
                *next++ = (uint32_t)(tile * PLANE_SITES + 8 * lowest_bit(octets));
        } while (octets);
    }
    return out - m->runs;
}

INLINE uints load_places(const uint32_t *places) {
    uints slices;
    memcpy(&slices, places, sizeof slices);
    return slices;
}

/* `count` runs from number `first`, each with registers of its own. Without `fired`, it notes their
 * hits in the row at `place`. */
INLINE void match_runs(const run_matcher *m, const gather_pattern *p, int64_t first,
                       const int count, uints *fired, int64_t place) {
    uints alive[RUNS_ABREAST][RUN_VECTORS];
    const uint32_t *starts[RUNS_ABREAST];
    for (int i = 0; i < count; i++) {
        const uint32_t spot = m->runs[first + i];
        uint32_t allowed = 0;
        memcpy(&allowed, (const char *)m->allowed + spot / 8, TAPE_RUN / 8);
        for (int v = 0; v < RUN_VECTORS; v++)
            alive[i][v] = (uints)lanes_of(allowed >> v * INT_LANES);
        starts[i] = m->slice.of_places + spot;
        __asm__("" : "+r"(starts[i])); /* or the compiler adds them up again for each test */
    }
    for (const uint32_t *test = p->codes + p->n_bounds, *end = test + p->n_tests; test < end;
         test++)
        for (int i = 0; i < count; i++)
            for (int v = 0; v < RUN_VECTORS; v++)
                alive[i][v] &= load_places(starts[i] + *test + v * INT_LANES);
    for (int i = 0; i < count; i++) {
        uint32_t hits = 0;
        for (int v = 0; v < RUN_VECTORS; v++)
            if (fired) *fired |= alive[i][v];
            else hits |= sign_bits((ints)(alive[i][v] << (31 - place % 32))) << v * INT_LANES;
        if (!fired) m->hits[first + i] = hits;
    }
}

/* Returns the number of runs. */
INLINE int64_t match_all_runs(const run_matcher *m, const gather_pattern *p, uints *fired,
                              int64_t place) {
    const int64_t n_runs = list_runs(m, p);
    for (int64_t first = 0; first < n_runs; first += RUNS_ABREAST) {
#define SOME(count)                                                                                \
    case count:                                                                                    \
        if (count <= RUNS_ABREAST) match_runs(m, p, first, count, fired, place);                   \
        break;
        switch (MIN(n_runs - first, RUNS_ABREAST)) {
            SOME(1) SOME(2) SOME(3) SOME(4) SOME(5) SOME(6) SOME(7) SOME(8)
        }
#undef SOME
    }
    return n_runs;
}

/* The rows of the slice in which a pattern matches some site. */
static uint32_t match_tape_slice(const run_matcher *m, const gather_pattern *p) {
    uints fired = {0};
    match_all_runs(m, p, &fired, 0);
    uint32_t rows = 0;
    for (int i = 0; i < INT_LANES; i++) rows |= fired[i];
    return rows;
}

/* One of the sites that a pattern matches in the row at `place`. There must be one. */
static int32_t pick_on_tape(const run_matcher *m, const gather_pattern *p, int64_t place,
                            uint64_t key) {
    const int64_t n_runs = match_all_runs(m, p, NULL, place);
    int64_t count = 0, run = 0;
    for (int64_t i = 0; i < n_runs; i++) count += __builtin_popcount(m->hits[i]);
    int64_t rank = tmkit_below(key, count);
    for (; run + 1 < n_runs && rank >= __builtin_popcount(m->hits[run]); run++)
        rank -= __builtin_popcount(m->hits[run]);
    return m->base.tiles.sites[m->runs[run] + nth_bit(m->hits[run], rank)];
}

#endif
