/* Matching clauses on many rows with a table of sites, with bits that run across the rows.
 *
 * A clause visits only the spots that its bounds allow.
 */
#ifndef TMKIT_CPU_STANDARD_MATCH_TAPE_H
#define TMKIT_CPU_STANDARD_MATCH_TAPE_H

#include "sites/gather_tiles.h"
#include "sites/tape.h"
#include "standard/bank.h"
#include "standard/match/gather_pattern.h"

/* It points into itself, and so is set up in place. */
typedef struct {
    gather_tiles tiles; /* for the planes of constant features alone */
    tape tape;
    gather_reader reader; /* a test's code is its start on the tape */
} tape_matcher;

static void take_tape_matcher(tape_matcher *m, scratch *memory, const tmkit_bank *bank,
                              const tmkit_geometry *geometry, const uint64_t *counted) {
    m->tiles = take_gather_tiles(memory, geometry, bank->n_features);
    m->reader = take_gather_reader(memory, bank, &m->tiles.cutter.table, counted);
    m->tape = take_tape(memory, &m->tiles.cutter.table, m->reader.codes);
}

/* The rows of the tape's planes in which a clause matches some site. */
static plane match_tape(const tape_matcher *m, int64_t clause) {
    enum { ABREAST = 4, TESTS_AT_ONCE = 4 };
    const gather_pattern p = read_gather_pattern(&m->reader, clause);
    uint32_t *tests = p.codes + p.n_bounds;
    for (int i = 0; p.n_tests && i < TESTS_AT_ONCE; i++) tests[p.n_tests + i] = tests[0];
    const plane *planes = m->tape.planes;
    plane fired = NO_SITES;
    for (int64_t tile = 0; tile < m->tiles.n_tiles; tile++) {
        const plane allowed = allowed_spots(&m->tiles, tile, &p);
        if (!has_any_site(allowed)) continue;
        if (!p.n_tests) return ALL_SITES;
        const uint32_t *spots[PLANE_SITES + ABREAST], *sources = m->tape.sources;
        int64_t count = 0;
        for (int word = 0; word < PLANE_WORDS; word++)
            FOR_EACH_BIT(bit, allowed[word])
                spots[count++] = sources + tile * PLANE_SITES + 64 * word + bit;
        for (int i = 0; i < ABREAST; i++) spots[count + i] = spots[0];
        for (int64_t first = 0; first < count; first += ABREAST) {
            plane alive[ABREAST], any = ~fired;
            for (int i = 0; i < ABREAST; i++) alive[i] = any;
            for (int64_t done = 0; done < p.n_tests && has_any_site(any); done += TESTS_AT_ONCE) {
                for (int t = 0; t < TESTS_AT_ONCE; t++)
                    for (int i = 0; i < ABREAST; i++)
                        alive[i] &= planes[spots[first + i][tests[done + t]]];
                any = alive[0] | alive[1] | alive[2] | alive[3];
            }
            fired |= any;
        }
    }
    return fired;
}

#endif
