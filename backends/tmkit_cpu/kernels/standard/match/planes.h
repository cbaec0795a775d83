/* Matching on a plane's worth of sites.
 *
 * A clause matches where all planes of its included literals are set, so one AND serves hundreds
 * of sites, and excluded literals cost nothing.
 */
#ifndef TMKIT_CPU_STANDARD_MATCH_PLANES_H
#define TMKIT_CPU_STANDARD_MATCH_PLANES_H

#include "base/planes.h"
#include "standard/bank.h"

/* Make the literals outside the bit set `counted` true everywhere. */
static void ignore_literals(const tmkit_bank *bank, const uint64_t *counted, plane *planes) {
    for (int64_t word = 0; word < bank->literal_words; word++)
        FOR_EACH_BIT(bit, bank->real_literals[word] & ~counted[word])
            planes[64 * word + bit] = ALL_SITES;
}

/* `list` is padded to a multiple of LIST_GROUP, and counts in units of `scale` bytes. */
INLINE plane match_offsets(const plane *planes, const uint32_t *list, int64_t size,
                           const uint64_t scale) {
    plane sites[2] = {ALL_SITES, ALL_SITES};
    for (int64_t done = 0; done < size; done += LIST_GROUP)
        for (int i = 0; i < LIST_GROUP; i++)
            sites[i / 2 % 2] &= *(const plane *)((const char *)planes + list[done + i] * scale);
    return sites[0] & sites[1];
}

INLINE plane match_list(const plane *planes, const uint32_t *literals, int64_t size) {
    return match_offsets(planes, literals, size, sizeof(plane));
}

static void match_automata(const tmkit_bank *bank, const plane *planes, int64_t clause,
                           const uint64_t *counted, plane *result) {
    const uint8_t *automata = automata_of(bank, clause);
    plane sites = ALL_SITES;
    for (int64_t word = 0; word < bank->literal_words && has_any_site(sites); word++)
        FOR_EACH_BIT(bit, included_bits(bank, automata, word) & counted[word])
            sites &= planes[64 * word + bit];
    *result = sites;
}

INLINE void match_clause(const tmkit_bank *bank, const plane *planes, int64_t clause,
                         plane *result) {
    int32_t size = bank->sizes[clause];
    if (size <= bank->list_capacity) *result = match_list(planes, list_of(bank, clause), size);
    else match_automata(bank, planes, clause, bank->real_literals, result);
}

#endif
