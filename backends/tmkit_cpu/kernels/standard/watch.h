/* A *watch list*: a copy of those automata of a clause that are included or near to it.
 *
 * An event raises a state by one at most. If every automaton that is left out lies more than n
 * states below the boundary, the list has a *slack* of n: for that many events of Type Ia or II,
 * and any number of Type Ib, it alone says which literals the clause includes.
 */
#ifndef TMKIT_CPU_STANDARD_WATCH_H
#define TMKIT_CPU_STANDARD_WATCH_H

#include "base/checks.h"
#include "base/lanes.h"
#include "base/planes.h"
#include "standard/bank.h"

enum { MOST_WATCH_LINES = 15, MOST_OWED = 64, MOST_SLACK = 48 };

/* A list's last line is filled as any list is, with states of 0. */
typedef struct {
    _Alignas(CACHE_LINE) uint16_t literals[LINE_LITERALS];
    /* In the byte that the literal's draw has in its half of a word. The other starts at 0, and so
     * cannot reach the boundary within the slack. */
    uint16_t states[LINE_LITERALS];
    uint16_t salts[LINE_LITERALS]; /* the upper half; the lower is the literal's number over four */
} watch_line;

/* A clause's tickets and then its list: an odd number of cache lines, as for ordinary lists. */
INLINE int64_t account_bytes(const tmkit_bank *bank) {
    return MOST_OWED * sizeof(uint16_t) + bank->watch_lines * sizeof(watch_line);
}

INLINE uint16_t *tickets_of(const tmkit_bank *bank, int64_t clause) {
    return (uint16_t *)(bank->backlog + clause * account_bytes(bank));
}

INLINE watch_line *watch_list_of(const tmkit_bank *bank, int64_t clause) {
    return (watch_line *)(tickets_of(bank, clause) + MOST_OWED);
}

INLINE int64_t lines_in(uint64_t n_groups) {
    return CEIL_DIV(n_groups, LINE_LITERALS / LIST_GROUP);
}

/* Up to two lines, with no branch on the length. */
INLINE void prefetch_watch_list(const tmkit_bank *bank, int64_t clause, const bool with_salts) {
    const watch_line *line = watch_list_of(bank, clause);
    int64_t has_two = bank->accounts[clause].n_groups > LINE_LITERALS / LIST_GROUP;
    __asm__("" : "+r"(has_two)); /* or the compiler makes one after all */
    for (int i = 0; i < 2; i++, line += has_two) {
        __builtin_prefetch(line->literals);
        __builtin_prefetch(line->states);
        if (with_salts) __builtin_prefetch(line->salts);
    }
}

/* Write a vector of entries to `out`, with padding in place of the excluded, and count the rest. */
INLINE int32_t copy_included(const tmkit_bank *bank, ushorts literals, bytes states,
                             uint16_t *out) {
    const ushorts heights = (ushorts)saturating_sub(states, all_bytes(bank->n_states - 1));
    const ushorts padding = (ushorts){0} + (uint16_t)bank->n_literals;
#if LEVEL == LEVEL_AVX512
    const __mmask32 included = _mm512_test_epi16_mask((__m512i)heights, (__m512i)heights);
    *(ushorts *)out = (ushorts)_mm512_mask_mov_epi16((__m512i)padding, included, (__m512i)literals);
    return __builtin_popcount(included);
#else
    const flags excluded = (flags)(heights == 0);
    *(bytes *)out = choose(excluded, (bytes)padding, (bytes)literals);
    return SHORT_LANES - __builtin_popcountll(bits_of(excluded)) / 2;
#endif
}

/* The same for a whole list. */
INLINE void copy_all_included(const tmkit_bank *bank, int64_t clause, uint16_t *out) {
    const watch_line *line = watch_list_of(bank, clause);
    for (uint64_t left = lines_in(bank->accounts[clause].n_groups); left; left--, line++)
        for (int i = 0; i < LINE_LITERALS; i += SHORT_LANES, out += SHORT_LANES)
            copy_included(bank, *(const ushorts *)(line->literals + i),
                          *(const bytes *)(line->states + i), out);
}

/* Of states in whole cache lines, those that are at least `lowest`. */
INLINE int64_t count_from(const void *states, int64_t n_lines, int32_t lowest) {
    int64_t count = 0;
    for (int64_t line = 0; line < n_lines; line++)
        count +=
            __builtin_popcountll(states_from((const uint8_t *)states + 64 * line, (uint8_t)lowest));
    return count;
}

/* *Quads* of four neighbouring automata, which share a salt. Vectors can pack these as they cannot
 * single ones, and so leave few words to go through bit by bit. */
enum {
    LINE_QUADS = CACHE_LINE / 4,
    MOST_QUADS = MOST_WATCH_LINES * LINE_LITERALS,
    STRETCH = 8 * LINE_QUADS
};
typedef struct {
    _Alignas(CACHE_LINE) uint32_t states[MOST_QUADS + STRETCH];
    uint32_t salts[MOST_QUADS + STRETCH];
} quad_list;

/* Those that have a state of `lowest` or more. Returns their cache lines, or -1 for too many. */
INLINE int64_t find_quads(const tmkit_bank *bank, int64_t clause, int64_t n_words, int32_t lowest,
                          quad_list *found) {
    const uint32_t *automata = (const uint32_t *)automata_of(bank, clause), *salts = bank->salts;
    const bytes below = all_bytes((uint8_t)(lowest - 1));
    int64_t count = 0;
    for (int64_t first = 0; first < LINE_QUADS * n_words; first += STRETCH) {
        const int64_t end = MIN(first + STRETCH, LINE_QUADS * n_words);
        if (n_words >= 64 && end - first == STRETCH) { /* wide rows have long stretches with none */
            bytes any = {0};
            for (int at = 0; at < STRETCH; at += INT_LANES)
                any |= saturating_sub(*(const bytes *)(automata + first + at), below);
            if (!any_bit(any)) continue;
        }
        for (int64_t at = first; at < end; at += INT_LANES) {
            const uints states = *(const uints *)(automata + at);
            const uint32_t near = nonzero_lanes((uints)saturating_sub((bytes)states, below));
            store_lanes(found->salts + count, *(const uints *)(salts + at), near);
            count += store_lanes(found->states + count, states, near);
        }
        if (count > MOST_QUADS) return -1;
    }
    memset(found->states + count, 0, CACHE_LINE);
    return CEIL_DIV(count, LINE_QUADS);
}

/* Make a watch list of the automata in these quads that have a state of `lowest` or more. */
INLINE void list_quads(const tmkit_bank *bank, const quad_list *quads, int64_t n_lines,
                       int32_t lowest, int64_t count, watch_line *list) {
    /* Whole entries first, which vectors then take apart. */
    _Alignas(CACHE_LINE) uint32_t names[MOST_QUADS + LINE_LITERALS],
        states[MOST_QUADS + LINE_LITERALS];
    const bytes below = all_bytes((uint8_t)(lowest - 1));
    for (int64_t at = 0, n = 0; at < n_lines * LINE_QUADS; at += INT_LANES) {
        const uints four = *(const uints *)(quads->states + at);
        const uints salts = *(const uints *)(quads->salts + at);
        const uints first = salts + 3 * (salts & 0xFFFF),
                    near = (uints)saturating_sub((bytes)four, below);
        for (int i = 0; i < 4; i++) {
            const uint32_t chosen = nonzero_lanes(near & 0xFFu << 8 * i);
            store_lanes(names + n, first + i, chosen);
            n += store_lanes(states + n, four >> i / 2 * 16 & 0xFFu << i % 2 * 8, chosen);
        }
    }
    for (int i = 0; i < LINE_LITERALS; i++)
        names[count + i] = (uint32_t)bank->n_literals, states[count + i] = 0;
    for (int64_t first = 0; first < MAX(1, count); first += LINE_LITERALS, list++)
        for (int i = 0; i < LINE_LITERALS; i++) {
            list->literals[i] = (uint16_t)names[first + i];
            list->salts[i] = (uint16_t)(names[first + i] >> 16);
            list->states[i] = (uint16_t)states[first + i];
        }
}

/* From automata that owe nothing, make the watch list anew, or else the ordinary one if the clause
 * is too long, and bring the size up to date. Only the first `n_words` of literals ever move.
 *
 * The slack is what fills the lines that the clause needs anyway. The search for it starts from the
 * clause's *reach*, which is a little more than it had last time. Where that was far too much, the
 * reach goes negative, and the next few lists do not try. */
static void watch(tmkit_bank *bank, int64_t clause, int64_t n_words, bool with_slack) {
    account *a = &bank->accounts[clause];
    const int32_t boundary = bank->n_states, capacity = (int32_t)bank->watch_lines * LINE_LITERALS;
    const uint8_t *automata = automata_of(bank, clause);
    const int32_t tried = with_slack ? MAX(0, a->reach) : 0;
    int32_t slack = tried;
    quad_list quads;
    int64_t n_lines = -1;
    /* One that was too long most likely still is. */
    int64_t size = a->n_groups ? 0 : count_from(automata, n_words, boundary);
    if (size <= capacity) {
        while ((n_lines = find_quads(bank, clause, n_words, boundary - slack, &quads)) < 0 && slack)
            slack = 0;
        size = n_lines < 0 ? count_from(automata, n_words, boundary)
                           : count_from(quads.states, n_lines, boundary);
    }
    bank->sizes[clause] = (int32_t)size;
    if (size > capacity) {
        note_path("too long to watch");
        unwatch(bank, clause);
        relist(bank, clause);
        return;
    }
    const int64_t room = MIN(capacity, ROUND_UP(size + n_words / 16, LINE_LITERALS));
    int64_t count = count_from(quads.states, n_lines, boundary - slack);
    const bool crowded = slack < tried || count > 4 * room;
    while (count > room)
        slack = slack * 7 / 8, count = count_from(quads.states, n_lines, boundary - slack);
    list_quads(bank, &quads, n_lines, boundary - slack, count, watch_list_of(bank, clause));
    const int32_t reach = !with_slack         ? a->reach
                          : a->reach < 0      ? a->reach + 1
                          : crowded && !slack ? -4
                                              : slack + 1 + slack / 4;
    *a = (account){(uint8_t)MAX(1, CEIL_DIV(count, LIST_GROUP)), 0, (uint8_t)slack,
                   (signed char)MIN(reach, MIN(MOST_SLACK, boundary - 1)), .unlisted = true};
}

/* Make the ordinary list of a watched clause. */
static void list_watched(tmkit_bank *bank, int64_t clause) {
    bank->accounts[clause].unlisted = false;
    set_size(bank, clause, bank->sizes[clause]);
    if (bank->sizes[clause] > bank->list_capacity) return;
    const watch_line *line = watch_list_of(bank, clause);
    uint32_t *out = list_of(bank, clause);
    for (int64_t i = 0; i < bank->list_capacity; i += INT_LANES)
        *(uints *)(out + i) = (uints){0} + (uint32_t)bank->n_literals;
    for (uint64_t left = lines_in(bank->accounts[clause].n_groups); left; left--, line++)
        FOR_EACH_BIT(byte, states_from((const uint8_t *)line->states, (uint8_t)bank->n_states))
            *out++ = line->literals[byte / 2];
}

#endif
