/* Matching on at most 64 sites, with one word for each literal: what a small batch needs.
 *
 * Every clause is visited for very little work, so the cost is in fetching it and in guessing its
 * length. Here its literals take 16 bits and fill whole cache *lines*. All clauses' first lines lie
 * together, then their second lines, and so on. A pass matches one line of each clause that has
 * it, with no branch on the length.
 */
#ifndef TMKIT_CPU_STANDARD_MATCH_NARROW_H
#define TMKIT_CPU_STANDARD_MATCH_NARROW_H

#include "standard/bank.h"

typedef struct {
    uint64_t all;        /* a bit for each site */
    uint64_t *truths;    /* by literal, and then all ones for padding */
    int32_t *unfinished; /* the clauses of the next pass */
} narrow_sites;

static narrow_sites take_narrow_sites(scratch *memory, const tmkit_bank *bank, int64_t n_clauses) {
    return (narrow_sites){.truths = TAKE(memory, uint64_t, bank->n_literals + 1),
                          .unfinished = TAKE(memory, int32_t, n_clauses)};
}

INLINE uint16_t *line_of(const tmkit_bank *bank, int64_t clause, int64_t line) {
    return bank->lines + (line * bank->n_clauses + clause) * LINE_LITERALS;
}

/* As many of a clause's literals as fit, padded like its list. */
static void make_lines(tmkit_bank *bank, int64_t clause) {
    const int64_t size = bank->sizes[clause];
    const int64_t n_lines = MIN(bank->lines_per_clause, MAX(1, CEIL_DIV(size, LINE_LITERALS)));
    const uint32_t *list = list_of(bank, clause);
    uint32_t afresh[MOST_LINES * LINE_LITERALS + 64];
    if (n_lines * LINE_LITERALS > bank->list_capacity) {
        int64_t n = 0;
        for (int64_t word = 0; word < bank->literal_words && n < n_lines * LINE_LITERALS; word++)
            FOR_EACH_BIT(bit, included_bits(bank, automata_of(bank, clause), word))
                afresh[n++] = (uint32_t)(64 * word + bit);
        while (n < n_lines * LINE_LITERALS) afresh[n++] = (uint32_t)bank->n_literals;
        list = afresh;
    }
    for (int64_t line = 0; line < n_lines; line++, list += LINE_LITERALS) {
        uint16_t *literals = line_of(bank, clause, line);
        for (int i = 0; i < LINE_LITERALS; i++) literals[i] = (uint16_t)list[i];
    }
    bank->has_lines[clause] = true;
}

INLINE uint64_t match_literals(const uint64_t *truths, const uint16_t *literals, const int count,
                               uint64_t so_far) {
    uint64_t sites[2] = {so_far, so_far};
#pragma GCC unroll 16
    for (int i = 0; i < count; i += 2) {
        uint32_t pair;
        memcpy(&pair, literals + i, sizeof pair);
        sites[0] &= truths[pair & 0xFFFF];
        sites[1] &= truths[pair >> 16];
        __asm__("" : "+r"(sites[0]), "+r"(sites[1])); /* or the compiler makes slow gathers */
    }
    return sites[0] & sites[1];
}

/* Those of `sites` where a clause matches, from its list or automata. */
INLINE uint64_t match_without_lines(const tmkit_bank *bank, const uint64_t *truths, int64_t clause,
                                    uint64_t sites) {
    const int32_t size = bank->sizes[clause];
    if (size > bank->list_capacity) {
        for (int64_t word = 0; word < bank->literal_words && sites; word++)
            FOR_EACH_BIT(bit, included_bits(bank, automata_of(bank, clause), word))
                sites &= truths[64 * word + bit];
        return sites;
    }
    const uint32_t *list = list_of(bank, clause);
    for (int64_t done = 0; done < size && sites; done += LIST_GROUP)
        for (int i = 0; i < LIST_GROUP; i++) {
            sites &= truths[list[done + i]];
            __asm__("" : "+r"(sites));
        }
    return sites;
}

/* A clause that has just changed. Its lines are made now, while all that takes is in cache. */
INLINE uint64_t rematch_narrow(tmkit_bank *bank, const narrow_sites *n, int64_t clause) {
    if (bank->lines_per_clause) make_lines(bank, clause);
    return match_without_lines(bank, n->truths, clause, n->all);
}

/* `count` clauses from `first`, into a word each of `matches`. */
static void match_narrow(tmkit_bank *bank, const narrow_sites *n, int64_t first, int64_t count,
                         uint64_t *matches) {
    enum { AHEAD = 32 };
    const uint64_t *truths = n->truths, all = n->all;
    const int32_t *sizes = bank->sizes + first;
    int32_t *unfinished = n->unfinished;
    for (int64_t i = 0; i < count; i++) matches[i] = all, unfinished[i] = (int32_t)i;
    for (int64_t i = 0; bank->lines_per_clause && i < count; i++)
        if (!bank->has_lines[first + i]) make_lines(bank, first + i);

    for (int64_t line = 0; line < bank->lines_per_clause; line++) {
        const uint16_t *lines = line_of(bank, first, line);
        for (int64_t at = 0; at < MIN(AHEAD, count); at++)
            __builtin_prefetch(lines + (int64_t)unfinished[at] * LINE_LITERALS);
        for (int64_t at = 0; at < count; at++) {
            const int64_t i = unfinished[at], later = unfinished[MIN(at + AHEAD, count - 1)];
            __builtin_prefetch(lines + later * LINE_LITERALS);
            matches[i] =
                match_literals(truths, lines + i * LINE_LITERALS, LINE_LITERALS, matches[i]);
        }
        /* In a loop of its own, or each line's loads would wait for the store of the one before. */
        int64_t n_left = 0;
        for (int64_t at = 0; at < count; at++) {
            const int64_t i = unfinished[at];
            unfinished[n_left] = (int32_t)i;
            n_left += (matches[i] != 0) & (sizes[i] > (line + 1) * LINE_LITERALS);
        }
        count = n_left;
    }
    for (int64_t at = 0; at < count; at++) {
        const int64_t i = unfinished[at];
        if (at + 4 < count) prefetch_literals(bank, first + unfinished[at + 4]);
        matches[i] = match_without_lines(bank, truths, first + i, matches[i]);
    }
}

#endif
