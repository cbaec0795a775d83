/* Counting a clause's false literals, for a plane of examples at once.
 *
 * A *counter* is a number for each example in two's complement, as one plane for each bit. A
 * clause's counter holds its misses less LF. So its top plane says where the clause fires, and
 * there the counter is minus the clause's output.
 */
#ifndef TMKIT_CPU_FUZZY_MISSES_H
#define TMKIT_CPU_FUZZY_MISSES_H

#include "base/adders.h"
#include "base/automata.h"
#include "base/shuffles.h"
#include "fuzzy/bank.h"
#include "sites/examples.h"

enum { MISS_GROUP = 16, MOST_COUNTER_BITS = 32 };

typedef struct {
    const fuzzy_bank *bank;
    int counter_bits;
    example_planes examples; /* but the last plane is all zero */
    uint32_t *list;          /* room for two lists of one clause's planes */
} miss_planes;

INLINE int bits_to_hold(int64_t magnitude) { return 65 - __builtin_clzll(magnitude); }

INLINE int64_t list_room(const fuzzy_bank *bank) { return 2 * bank->n_features + MISS_GROUP; }

static miss_planes take_miss_planes(scratch *memory, const fuzzy_bank *bank,
                                    const tmkit_geometry *geometry) {
    return (miss_planes){bank, MAX(5, bits_to_hold(MAX(bank->n_features, bank->full_output))),
                         take_example_planes(memory, geometry, bank->n_features),
                         TAKE(memory, uint32_t, 2 * list_room(bank))};
}

/* The rows are given as to `plane_examples`. */
static void load_miss_planes(const miss_planes *m, const int64_t *rows, int64_t first,
                             int64_t n_rows) {
    plane_examples(&m->examples, rows, first, n_rows);
    m->examples.planes[2 * m->bank->n_features] = NO_SITES;
}

/* A literal is missed where its negation is true. */
INLINE int64_t miss_plane_of(const fuzzy_bank *bank, int64_t slot) {
    return slot < bank->half ? bank->n_features + slot : slot - bank->half;
}

/* Fill `list`, which needs room for a group more. Returns its length. */
INLINE int64_t list_each_miss(const fuzzy_bank *bank, int64_t clause, const uint64_t *movable,
                              uint32_t *list) {
    const uint8_t *automata = fuzzy_automata(bank, clause);
    uint32_t *end = list;
    for (int64_t word = 0; word < 2 * bank->feature_words; word++)
        end = list_few_bits(end, (uint32_t)miss_plane_of(bank, 64 * word),
                            states_from(automata + 64 * word, bank->include_limit) & movable[word]);
    return end - list;
}

/* The same, padded to whole groups. */
static int64_t list_misses(const fuzzy_bank *bank, int64_t clause, const uint64_t *movable,
                           uint32_t *list) {
    const int64_t n = list_each_miss(bank, clause, movable, list);
    for (int i = 0; i < MISS_GROUP; i++) list[n + i] = (uint32_t)(2 * bank->n_features);
    return ROUND_UP(n, MISS_GROUP);
}

/* Add `carry` to the planes from `first` up; or with `flip` all ones, subtract it. */
INLINE void ripple(plane *counter, int first, int n_bits, plane carry, plane flip) {
    for (int bit = first; bit < n_bits; bit++) {
        plane before = counter[bit];
        counter[bit] = before ^ carry;
        carry &= before ^ flip;
    }
}

/* A tree of carry-save adders takes two operations a literal. The counter's four lowest planes are
 * in `low`. */
INLINE void add_planes(const plane *planes, const uint32_t *list, int64_t length, int n_bits,
                       plane *low, plane *counter) {
    const uint32_t *end = list + length;
    for (; n_bits > 6 && end - list >= 4 * MISS_GROUP; list += 4 * MISS_GROUP) {
        plane carries[4];
#pragma GCC unroll 1
        for (int i = 0; i < 4; i++) carries[i] = add_sixteen(low, planes, list + i * MISS_GROUP);
        ripple(counter, 6, n_bits, add_four(counter + 4, carries, (uint32_t[]){0, 1, 2, 3}),
               NO_SITES);
    }
    for (; list < end; list += MISS_GROUP)
        ripple(counter, 4, n_bits, add_sixteen(low, planes, list), NO_SITES);
}

INLINE plane bit_of_all(int64_t number, int bit) {
    return NO_SITES - (uint64_t)(number >> bit & 1);
}

INLINE void count_planes(const plane *planes, const uint32_t *list, int64_t length, int64_t start,
                         int n_bits, plane *counter) {
    plane low[4];
    for (int bit = 0; bit < 4; bit++) low[bit] = bit_of_all(start, bit);
    for (int bit = 4; bit < n_bits; bit++) counter[bit] = bit_of_all(start, bit);
    add_planes(planes, list, length, n_bits, low, counter);
    for (int bit = 0; bit < 4; bit++) counter[bit] = low[bit];
}

/* Add the planes of `count` features to a counter; or with `flip` all ones, subtract them. `list`
 * needs room for a group more. */
static void add_features(const miss_planes *m, uint32_t *list, int64_t count, plane flip,
                         plane *counter) {
    if (!count) return;
    const int n_bits = m->counter_bits;
    for (int i = 0; i < MISS_GROUP; i++) list[count + i] = (uint32_t)(2 * m->bank->n_features);
    plane low[4];
    for (int bit = 0; bit < 4; bit++) low[bit] = counter[bit] ^ flip;
    for (int bit = 4; bit < n_bits; bit++) counter[bit] ^= flip;
    add_planes(m->examples.planes, list, ROUND_UP(count, MISS_GROUP), n_bits, low, counter);
    for (int bit = 0; bit < 4; bit++) counter[bit] = low[bit] ^ flip;
    for (int bit = 4; bit < n_bits; bit++) counter[bit] ^= flip;
}

static void add_number(const miss_planes *m, int64_t number, plane *counter) {
    plane carry = NO_SITES;
    for (int bit = 0, n_bits = m->counter_bits; number && bit < n_bits; bit++)
        carry = carry_save(&counter[bit], bit_of_all(number, bit), carry);
}

static void count_misses(const miss_planes *m, const uint32_t *list, int64_t length,
                         plane *counter) {
    count_planes(m->examples.planes, list, length, -m->bank->full_output, m->counter_bits, counter);
}

/* Where a clause fires, this many of its counter's lowest bits, inverted, are its output less 1. */
INLINE int score_bits(const fuzzy_bank *bank) {
    return 63 - __builtin_clzll(2 * bank->full_output - 1);
}

INLINE int64_t weighted_scores(const int32_t *weights, const int32_t *scores, int64_t count) {
    int64_t sum = 0;
    for (int64_t i = 0; i < count; i++) sum += (int64_t)weights[i] * scores[i];
    return sum;
}

/* The votes of one output's clauses, as a counter. */
typedef struct {
    int n_bits;
    plane bits[MOST_COUNTER_BITS];
} vote_counter;

/* Whether each clause has one weight, which is 1 or -1 for good. */
static bool votes_fit_counter(const fuzzy_bank *bank, const tmkit_vote_table *table) {
    bool fit = (!table->shared || table->n_outputs == 1) && table->keep_sign &&
               table->max_weight == 1 &&
               bits_to_hold(table->clauses_per_output * bank->full_output) <= MOST_COUNTER_BITS;
    for (int64_t i = 0; fit && i < bank->n_clauses; i++)
        fit = table->weights[i] == 1 || table->weights[i] == -1;
    return fit;
}

INLINE void clear_votes(vote_counter *votes, const fuzzy_bank *bank, int64_t n_clauses) {
    votes->n_bits = bits_to_hold(n_clauses * bank->full_output);
    for (int bit = 0; bit < votes->n_bits; bit++) votes->bits[bit] = NO_SITES;
}

/* A clause against the output adds its counter where it fires, and one for it the negation. */
INLINE void add_clause_votes(vote_counter *votes, const plane *counter, int counter_bits,
                             int32_t weight) {
    const plane fires = counter[counter_bits - 1], flip = NO_SITES - (uint64_t)(weight > 0);
    plane carry = flip & fires;
    for (int bit = 0; bit < votes->n_bits; bit++)
        carry = carry_save(&votes->bits[bit], (counter[MIN(bit, counter_bits - 1)] ^ flip) & fires,
                           carry);
}

/* Add `amount` to the numbers of the examples in a plane, from a multiple of 32 up to `end`. */
INLINE void add_where(int32_t *numbers, const plane *where, int32_t amount, int64_t first,
                      int64_t end) {
    for (int64_t site = first; site < end; site += 32) {
        const uint32_t bits = ((const plane_slice *)where)[site / 32];
        for (int lane = 0; lane < 32; lane += INT_LANES)
            *(ints *)(numbers + site + lane) += lanes_of(bits >> lane) & amount;
    }
}

/* Add the votes to the examples' numbers, from a multiple of 32 up to `end`. */
static void add_votes(const vote_counter *votes, int64_t first, int64_t end, int32_t *numbers) {
    const int top = votes->n_bits - 1;
    for (int64_t site = first; site < end; site += 32) {
        ints sums[32 / INT_LANES];
        const uint32_t signs = ((const plane_slice *)&votes->bits[top])[site / 32];
        for (int i = 0; i < 32 / INT_LANES; i++) sums[i] = lanes_of(signs >> i * INT_LANES);
        for (int bit = top - 1; bit >= 0; bit--) {
            const uint32_t bits = ((const plane_slice *)&votes->bits[bit])[site / 32];
            for (int i = 0; i < 32 / INT_LANES; i++)
                sums[i] += sums[i] - lanes_of(bits >> i * INT_LANES);
        }
        for (int i = 0; i < 32 / INT_LANES; i++) ((ints *)(numbers + site))[i] += sums[i];
    }
}

static void spell_votes(const vote_counter *votes, int64_t n_rows, int32_t *numbers) {
    memset(numbers, 0, ROUND_UP(n_rows, 32) * sizeof *numbers);
    add_votes(votes, 0, n_rows, numbers);
}

#endif
