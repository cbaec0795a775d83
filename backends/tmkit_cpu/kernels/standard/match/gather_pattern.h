/* A clause on a table of sites, as the literals that it *tests* in a row, and the constant ones
 * that *bound* the sites where it may match.
 *
 * Neighbouring constant features form a *chain* if each is on only where the one before is, as
 * position bits are. Of a chain, one plain and one negated literal imply all others included.
 */
#ifndef TMKIT_CPU_STANDARD_MATCH_GATHER_PATTERN_H
#define TMKIT_CPU_STANDARD_MATCH_GATHER_PATTERN_H

#include "sites/gather_tiles.h"
#include "sites/rows.h"
#include "standard/bank.h"
#include "standard/match/codes.h"

typedef struct {
    uint32_t *codes; /* of the bounds, and then of the tests */
    int32_t n_bounds, n_tests;
} gather_pattern;

typedef struct {
    const tmkit_bank *bank;
    const uint64_t *counted; /* the literals that are not dropped */
    bool ones_are_rare;      /* tests that are likely to fail go first */
    /* What to list for each literal: its plane's offset in a tile, unless the owner changes it. */
    uint32_t *codes;
    int32_t *chain_ends; /* by constant literal: the last feature that it implies */
    uint64_t *varying;   /* bits by feature */
    uint64_t *included;
    uint32_t *listed;
} gather_reader;

static gather_reader take_gather_reader(scratch *memory, const tmkit_bank *bank,
                                        const gather_table *g, const uint64_t *counted) {
    const int64_t n_features = bank->n_features;
    gather_reader r = {bank, counted, .ones_are_rare = ones_are_rare(g->geometry, g->row_words)};
    r.codes = TAKE(memory, uint32_t, bank->n_literals + 65);
    r.chain_ends = TAKE(memory, int32_t, bank->n_literals);
    r.varying = TAKE(memory, uint64_t, bank->feature_words);
    r.included = TAKE(memory, uint64_t, bank->literal_words);
    r.listed = TAKE(memory, uint32_t, bank->n_literals + 2 * LIST_GROUP);
    if (memory->failed) return r;
    for (uint32_t i = 0; i < bank->n_literals + 65; i++) r.codes[i] = i * PLANE_BYTES;
    memset(r.varying, 0, 8 * bank->feature_words);
    for (int32_t feature = 0, first = 0; feature < n_features; feature++) {
        r.varying[feature / 64] |= (uint64_t)!is_constant(g, feature) << feature % 64;
        r.chain_ends[feature] = first;
        if (feature + 1 < n_features && is_constant(g, feature) && is_constant(g, feature + 1) &&
            !(g->traits[feature + 1] & EXCEEDS))
            continue;
        while (first <= feature) r.chain_ends[n_features + first++] = feature;
    }
    return r;
}

/* Of a word of features: those whose plain, or negated, literals are included. */
INLINE uint64_t included_features(const gather_reader *r, bool negated, int64_t word) {
    const int64_t n_features = r->bank->n_features;
    return read_bits(r->included, negated * n_features + 64 * word,
                     MIN(64, n_features - 64 * word));
}

INLINE uint32_t *list_plain_bounds(const gather_reader *r, uint32_t *out) {
    for (int64_t end = r->bank->n_features; end > 0;) {
        const int64_t word = (end - 1) / 64;
        const uint64_t bits = (included_features(r, false, word) & ~r->varying[word])
                              << (-end & 63);
        if (!bits) {
            end = 64 * word;
            continue;
        }
        const int64_t feature = end - 1 - __builtin_clzll(bits);
        *out++ = r->codes[feature];
        end = r->chain_ends[feature];
    }
    return out;
}

INLINE uint32_t *list_negated_bounds(const gather_reader *r, uint32_t *out) {
    const int64_t n_features = r->bank->n_features;
    for (int64_t first = 0; first < n_features;) {
        const int64_t word = first / 64;
        const uint64_t bits =
            (included_features(r, true, word) & ~r->varying[word]) >> (first & 63);
        if (!bits) {
            first = 64 * (word + 1);
            continue;
        }
        const int64_t literal = n_features + first + __builtin_ctzll(bits);
        *out++ = r->codes[literal];
        first = r->chain_ends[literal] + 1;
    }
    return out;
}

INLINE uint32_t *list_row_tests(const gather_reader *r, bool negated, uint32_t *out) {
    for (int64_t word = 0; word < r->bank->feature_words; word++) {
        if (!r->varying[word]) continue;
        const uint32_t *codes = r->codes + negated * r->bank->n_features + 64 * word;
        out = list_codes(codes, included_features(r, negated, word) & r->varying[word], out);
    }
    return out;
}

/* The codes are valid until the reader's next use, and have room for LIST_GROUP more. */
static gather_pattern read_gather_pattern(const gather_reader *r, int64_t clause) {
    const tmkit_bank *bank = r->bank;
    for (int64_t word = 0; word < bank->literal_words; word++)
        r->included[word] = included_bits(bank, automata_of(bank, clause), word) & r->counted[word];
    uint32_t *tests = list_negated_bounds(r, list_plain_bounds(r, r->listed));
    uint32_t *end =
        list_row_tests(r, r->ones_are_rare, list_row_tests(r, !r->ones_are_rare, tests));
    return (gather_pattern){r->listed, (int32_t)(tests - r->listed), (int32_t)(end - tests)};
}

/* The spots of a tile that a pattern's bounds allow. */
INLINE plane allowed_spots(const gather_tiles *tiles, int64_t tile, const gather_pattern *p) {
    const plane *planes = gather_planes(tiles, tile);
    plane spots = planes[tiles->per_tile - 1];
    for (int32_t i = 0; i < p->n_bounds; i++)
        spots &= *(const plane *)((const char *)planes + p->codes[i]);
    return spots;
}

#endif
