/* A conv clause's literals in the order that rules out most patches soonest.
 *
 * The tightest position literals come first, and then the window's, from those that are seldom true
 * in a sample of the images. A few of each sign lead, since on a thermometer code it takes both to
 * rule much out. Any order gives the same matches.
 */
#ifndef TMKIT_CPU_STANDARD_MATCH_RAREST_FIRST_H
#define TMKIT_CPU_STANDARD_MATCH_RAREST_FIRST_H

#include "base/requests.h"
#include "sites/window.h"
#include "standard/bank.h"
#include "standard/match/pattern.h"

enum { BATCH_LITERALS = 16 }; /* neighbours, which keep their order */
enum { LISTED_SCALE = 8 }; /* an entry is its literal times this, which an address can scale up */

typedef uint16_t batch_bits __attribute__((may_alias));

typedef struct {
    pattern_reader reader;
    uint32_t *batches; /* by rank */
    int64_t n_batches;
    uint64_t plain; /* bits for the first 64 ranks: the batch is of plain literals */
} literal_order;

/* The share of a channel's bits that are set, by a sample. */
static double density_of(const tmkit_geometry *geometry, int64_t channel) {
    enum { MOST_IMAGES = 32, MOST_WORDS = 8 };
    const int64_t size = volume(geometry->window->shape), count = MIN(64, size);
    const int64_t n_images = MIN(MOST_IMAGES, geometry->n_examples);
    const int64_t n_words = MIN(MOST_WORDS, size / count);
    int64_t ones = 0;
    for (int64_t i = 0; i < n_images; i++) {
        const uint64_t *image = image_at(geometry, i * geometry->n_examples / n_images);
        for (int64_t word = 0; word < n_words; word++)
            ones += __builtin_popcountll(
                read_bits(image, channel * size + word * size / n_words, count));
    }
    return (double)ones / MAX(1, n_images * n_words * count);
}

static literal_order take_literal_order(scratch *memory, const tmkit_bank *bank,
                                        const tmkit_geometry *geometry, const uint64_t *counted) {
    enum { CERTAIN = 1 << 16 };
    const tmkit_window *w = geometry->window;
    literal_order o = {take_pattern_reader(memory, bank, geometry, counted),
                       .n_batches =
                           ROUND_UP(bank->n_literals, 8 * BATCH_LITERALS) / BATCH_LITERALS};
    o.batches = TAKE(memory, uint32_t, o.n_batches);
    uint64_t *keys =
        TAKE(memory, uint64_t, o.n_batches); /* its chances of being true, and a batch */
    if (memory->failed) return o;
    for (int64_t batch = 0; batch < o.n_batches; batch++)
        keys[batch] = (uint64_t)BATCH_LITERALS * CERTAIN << 32 | batch;
    for (int64_t channel = 0, bit = 0; channel < w->channels; channel++) {
        const uint64_t on = (uint64_t)(CERTAIN * density_of(geometry, channel));
        for (const int64_t end = bit + volume(w->extent); bit < end; bit++) {
            keys[bit / BATCH_LITERALS] -= (CERTAIN - on) << 32;
            keys[(bank->n_features + bit) / BATCH_LITERALS] -= on << 32;
        }
    }
    qsort(keys, o.n_batches, sizeof *keys, compare_keys);
    for (int64_t rank = 0; rank < o.n_batches; rank++) o.batches[rank] = (uint32_t)keys[rank];
    for (int64_t rank = 0; rank < MIN(64, o.n_batches); rank++)
        o.plain |= (uint64_t)(o.batches[rank] * BATCH_LITERALS < bank->n_features) << rank;
    return o;
}

/* Which of the 64 batches from a rank on have an included literal. Most have none. */
INLINE uint64_t used_batches(const literal_order *o, int64_t rank) {
    const batch_bits *included = (batch_bits *)o->reader.included;
    const uint32_t *batches = o->batches + rank;
    uint64_t used = 0;
    for (int64_t first = 0; first < MIN(64, o->n_batches - rank); first += 8) {
        uint32_t eight = 0; /* in short chains, which overlap */
        for (int i = 7; i >= 0; i--) {
            eight += eight + (included[batches[first + i]] != 0);
            __asm__("" : "+r"(eight));
        }
        used |= (uint64_t)eight << first;
    }
    return used;
}

/* List a batch's bit, which may be none, and leave it out of the batch. Returns 1 or 0. */
INLINE int lead_with(const literal_order *o, uint64_t batch, uint32_t bit, uint32_t *entry) {
    ((batch_bits *)o->reader.included)[batch] ^= (uint16_t)bit;
    *entry = (uint32_t)(batch * BATCH_LITERALS + lowest_bit(bit)) * LISTED_SCALE;
    return bit != 0;
}

/* Lists all that a clause includes and counts, and returns how many there are. Only the first
 * `room` are valid, and BATCH_LITERALS more may be overwritten. */
INLINE int64_t list_rarest_first(const literal_order *o, int64_t clause, uint32_t *list,
                                 int64_t room) {
    enum { LEADERS = 2 }; /* of each sign */
    const pattern_reader *r = &o->reader;
    read_included(r, clause);
    const batch_bits *included = (batch_bits *)r->included;
    int64_t count = 0, bounds[2 * AXES];
    for (int side = 0; side < 2 * AXES; side++) {
        const int64_t first = r->first_of_side[side];
        const int64_t found =
            outermost(r->included, first, r->w->position_bits[side / 2], side % 2 == 0);
        bounds[count] = first + found;
        count += found >= 0;
    }
    for (int64_t i = 0; i < count; i++)
        lead_with(o, (uint64_t)bounds[i] / BATCH_LITERALS,
                  1u << (uint64_t)bounds[i] % BATCH_LITERALS, list + i);

    uint64_t used = used_batches(o, 0), by_sign[2] = {used & o->plain, used & ~o->plain};
    for (int i = 0; i < 2 * LEADERS; i++) {
        const uint64_t left = by_sign[i % 2], batch = o->batches[lowest_bit(left) % 64];
        const uint32_t bits = included[batch] & -(uint32_t)(left != 0);
        count += lead_with(o, batch, bits & -bits, list + count);
        by_sign[i % 2] = left & (left - 1);
    }

    uints entries;
    for (int i = 0; i < INT_LANES; i++) entries[i] = i * LISTED_SCALE;
    for (int64_t rank = 0; rank < o->n_batches; used = used_batches(o, rank += 64)) {
        const uint32_t *batches = o->batches + rank;
        FOR_EACH_BIT(i, used) {
            const uint32_t bits = included[batches[i]], first = batches[i] * BATCH_LITERALS;
            uint32_t *out = list + MIN(count, room);
            for (int lane = 0; lane < BATCH_LITERALS; lane += INT_LANES)
                out += store_lanes(out, entries + (first + lane) * LISTED_SCALE,
                                   bits >> lane & ((1 << INT_LANES) - 1));
            count += __builtin_popcount(bits);
        }
    }
    return count;
}

#endif
