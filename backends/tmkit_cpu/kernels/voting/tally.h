/* Adding up votes for a plane's worth of examples.
 *
 * The sum is kept in planes too: a counter is a stack of planes, one for each bit of the sum
 * in two's complement. A weight is written with the fewest powers of two, as in 7 = 8 - 1. All the
 * planes that add or subtract one power are counted together, by carry-save adders.
 */
#ifndef TMKIT_CPU_VOTING_TALLY_H
#define TMKIT_CPU_VOTING_TALLY_H

#include "base/adders.h"
#include "voting/voters.h"

enum { COUNTER_BITS = 64, ADDER_INPUTS = 16, COUNT_BITS = 8 };
enum { MOST_TERMS = (1 << COUNT_BITS) - ADDER_INPUTS };

typedef struct {
    int32_t n_terms; /* a multiple of ADDER_INPUTS, up to MOST_TERMS */
    int16_t bit;
    bool negative;
} addition;

/* How to get a panel's votes for one output. */
typedef struct {
    const addition *additions, *end;
    const uint32_t *terms; /* voters; the place after the last stands for a plane with no site */
    int32_t counter_bits;
} tally;

/* The bits of `up` less those of `down` make the weight, and no two of them are neighbours. */
INLINE void signed_digits(int32_t weight, uint32_t *up, uint32_t *down) {
    const uint32_t sign = -(uint32_t)(weight < 0), magnitude = ((uint32_t)weight ^ sign) - sign;
    const uint32_t half = magnitude >> 1, sum = magnitude + half, digits = half ^ sum;
    *up = digits & (sum ^ sign);
    *down = digits ^ *up;
}

/* The places of the `digits` that have a bit, padded. It may write a vector further. */
static int64_t list_terms(const uint32_t *digits, int64_t n_voters, int bit, uint32_t *terms) {
    uints places;
    for (int i = 0; i < INT_LANES; i++) places[i] = i;
    int64_t count = 0;
    for (int64_t first = 0; first < n_voters; first += 64) {
        uint64_t found = 0; /* all reads before any write, whose place they would wait for */
        for (int i = 0; i < 64; i += INT_LANES)
            found |= (uint64_t)sign_bits((ints)(*(const uints *)(digits + first + i) << (31 - bit)))
                     << i;
        for (int i = 0; i < 64; i += INT_LANES, places += INT_LANES)
            count += store_lanes(terms + count, places, found >> i & ((1 << INT_LANES) - 1));
    }
    while (count % ADDER_INPUTS) terms[count++] = (uint32_t)n_voters;
    return count;
}

/* Where the next tally's parts go. */
typedef struct {
    addition *additions;
    uint32_t *terms;
} tally_room;

static tally make_tally(const voter_panel *panel, const int32_t *weights, tally_room *room) {
    const int64_t n_voters = panel->n_voters;
    _Alignas(uints) uint32_t digits[2][PANEL_CLAUSES]; /* those that add, and the others */
    uint32_t any[2] = {0, 0};
    uint64_t reach = 1;
    for (int64_t i = 0; i < n_voters; i++) {
        const int32_t weight = weights[panel->voters[i].column];
        signed_digits(weight, &digits[0][i], &digits[1][i]);
        any[0] |= digits[0][i], any[1] |= digits[1][i];
        reach += llabs(weight);
    }
    for (int64_t i = n_voters; i % 64; i++) digits[0][i] = digits[1][i] = 0;
    /* Partial sums may wrap around, since the whole sum fits. */
    tally t = {room->additions, NULL, room->terms, 65 - __builtin_clzll(reach)};
    for (int negative = 0; negative < 2; negative++)
        FOR_EACH_BIT(bit, any[negative]) {
            int64_t count = list_terms(digits[negative], n_voters, (int)bit, room->terms);
            for (room->terms += count; count > 0; count -= MOST_TERMS)
                *room->additions++ =
                    (addition){(int32_t)MIN(count, MOST_TERMS), (int16_t)bit, negative};
        }
    t.end = room->additions;
    return t;
}

/* A tally for each output of each panel, in that order. */
static tally *list_tallies(scratch *memory, const voter_panel *panels,
                           const tmkit_vote_table *table) {
    const int64_t per_output = table->clauses_per_output,
                  n_tallies = table->n_outputs * CEIL_DIV(per_output, PANEL_CLAUSES);
    int64_t n_terms = 0;
    uint32_t up, down, any = 0;
    for (int64_t i = 0; i < table->n_outputs * per_output; i++) {
        signed_digits(table->weights[i], &up, &down);
        n_terms += __builtin_popcount(up | down);
        any |= up | down;
    }
    const int64_t n_powers = MIN(n_terms, 2 * __builtin_popcount(any) * n_tallies);
    tally *tallies = TAKE(memory, tally, n_tallies), *next = tallies;
    tally_room room = {TAKE(memory, addition, n_powers + n_terms / MOST_TERMS),
                       TAKE(memory, uint32_t, n_terms + n_powers * ADDER_INPUTS + INT_LANES)};
    if (memory->failed) return NULL;
    for (const voter_panel *panel = panels; panel < panels + count_panels(table); panel++)
        for (int64_t output = panel->first_output; output < panel->end_output; output++)
            *next++ = make_tally(panel, table->weights + output * per_output, &room);
    return tallies;
}

INLINE void add_terms(const addition *a, const uint32_t *terms, const plane *matches,
                      plane *counter, int n_bits) {
    plane count[COUNT_BITS] = {0};
    for (const uint32_t *end = terms + a->n_terms; terms < end; terms += ADDER_INPUTS) {
        plane carry = add_sixteen(count, matches, terms);
        for (int bit = 4; bit < COUNT_BITS; bit++) carry = carry_save(&count[bit], carry, NO_SITES);
    }
    /* To subtract, add the complement and one. */
    const plane flip = a->negative ? ALL_SITES : NO_SITES;
    plane carry = flip;
    for (int bit = 0; bit < COUNT_BITS; bit++)
        carry = carry_save(&counter[a->bit + bit], count[bit] ^ flip, carry);
    for (int bit = a->bit + COUNT_BITS; bit < n_bits; bit++)
        carry = carry_save(&counter[bit], flip, carry);
}

INLINE uints lanes_at(const plane *sites, int64_t site) {
    return (uints)lanes_of(((const plane_slice *)sites)[site / 32] >> site % 32);
}

/* Shift bits `end` - 1 down to `first` of the counter into a number for INT_LANES sites. */
INLINE uints read_counter(uints value, const plane *counter, int first, int end, int64_t site) {
    for (int bit = end - 1; bit >= first; bit--) value += value - lanes_at(&counter[bit], site);
    return value;
}

/* Add a panel's votes for one output to every `pitch`-th entry of `votes`. */
static void tally_output(const tally *t, const plane *matches, int64_t n_sites, int64_t *votes,
                         int64_t pitch) {
    const int n_bits = t->counter_bits;
    plane counter[COUNTER_BITS];
    memset(counter, 0, MIN(n_bits + COUNT_BITS, COUNTER_BITS) * sizeof(plane));
    const uint32_t *terms = t->terms;
    for (const addition *a = t->additions; a < t->end; terms += a++->n_terms)
        add_terms(a, terms, matches, counter, n_bits);
    for (int64_t site = 0; site < n_sites; site += INT_LANES) {
        const uints sign = lanes_at(&counter[n_bits - 1], site);
        const uints low = read_counter(sign, counter, 0, MIN(n_bits, 32), site);
        const uints high = read_counter(sign, counter, 32, n_bits, site);
        for (int64_t i = 0; i < MIN(INT_LANES, n_sites - site); i++)
            votes[(site + i) * pitch] += (int64_t)((uint64_t)high[i] << 32 | low[i]);
    }
}

#endif
