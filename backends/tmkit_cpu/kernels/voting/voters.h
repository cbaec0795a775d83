/* The clauses that can vote, compiled for one call of prediction.
 *
 * Their lists of planes lie end to end in the order of matching, so a tile reads one stream. That
 * order is by length, which makes the end of a list predictable.
 */
#ifndef TMKIT_CPU_VOTING_VOTERS_H
#define TMKIT_CPU_VOTING_VOTERS_H

#include "base/planes.h"
#include "base/scratch.h"

enum { VOTER_GROUP = 4, NEVER_VOTES = -1 };
enum { PANEL_CLAUSES = 2048 }; /* whose matches stay in the second-level cache */

typedef struct {
    int32_t column; /* among its output's clauses */
    int32_t length; /* of its list, a multiple of VOTER_GROUP */
} voter;

/* A *panel*: the voters among a run of clauses, which all vote for the same outputs. */
typedef struct {
    int64_t first_output, end_output;
    voter *voters;
    int64_t n_voters;
    void *lists;
    bool in_16_bits; /* a plane's number takes 16 bits instead of 32 */
} voter_panel;

/* How a kind of bank shows its clauses. */
typedef struct {
    /* Writes the planes that a clause tests, and returns how many, or NEVER_VOTES. It may write
     * a vector past the clause's size. */
    int32_t (*list)(const void *context, int64_t clause, uint32_t *planes);
    const void *context;
    const int32_t *sizes; /* no list is longer than its clause's size */
    uint32_t true_plane, last_plane;
    bool empty_clauses_vote;
} clause_source;

INLINE int64_t count_panels(const tmkit_vote_table *table) {
    return (table->shared ? 1 : table->n_outputs) *
           CEIL_DIV(table->clauses_per_output, PANEL_CLAUSES);
}

/* The clause that is column 0 of a panel's outputs. */
INLINE int64_t column_zero(const voter_panel *panel, const tmkit_vote_table *table) {
    return panel->first_output * table->clauses_per_output;
}

typedef struct {
    voter voters[PANEL_CLAUSES];
    uint32_t lists[];
} unsorted_voters;

/* List a range of columns in a panel, and return the end of its lists. */
static void *fill_panel(voter_panel *panel, const clause_source *source, int64_t first_clause,
                        int64_t first_column, int64_t end_column, unsorted_voters *unsorted) {
    enum { RANKS = 64 };
    int64_t next_voter[RANKS] = {0}, next_entry[RANKS] = {0}, n_voters = 0, n_entries = 0;
    uint32_t *list = unsorted->lists, padding[VOTER_GROUP];
    for (int i = 0; i < VOTER_GROUP; i++) padding[i] = source->true_plane;
    for (int64_t column = first_column; column < end_column; column++) {
        if (!source->sizes[first_clause + column] && !source->empty_clauses_vote) continue;
        const int32_t size = source->list(source->context, first_clause + column, list);
        if (size == NEVER_VOTES) continue;
        const int32_t length = ROUND_UP(size, VOTER_GROUP),
                      rank = MIN(length / VOTER_GROUP, RANKS - 1);
        memcpy(list + size, padding, sizeof padding);
        list += length;
        unsorted->voters[n_voters++] = (voter){(int32_t)column, length};
        next_voter[rank]++, next_entry[rank] += length;
    }
    for (int rank = 0; rank < RANKS; rank++) {
        const int64_t voters_here = next_voter[rank], entries_here = next_entry[rank];
        next_voter[rank] = panel->n_voters, next_entry[rank] = n_entries;
        panel->n_voters += voters_here, n_entries += entries_here;
    }
    const int64_t width = panel->in_16_bits ? 2 : 4;
    if (panel->in_16_bits) /* in place: writing trails reading */
        for (int64_t i = 0; i < n_entries; i += INT_LANES) {
            typedef uint16_t halves __attribute__((vector_size(2 * INT_LANES)));
            const halves some = __builtin_convertvector(*(uints *)(unsorted->lists + i), halves);
            memcpy((char *)unsorted->lists + 2 * i, &some, sizeof some);
        }
    const char *from = (const char *)unsorted->lists;
    for (const voter *it = unsorted->voters; it < unsorted->voters + n_voters; it++) {
        const int32_t rank = MIN(it->length / VOTER_GROUP, RANKS - 1);
        panel->voters[next_voter[rank]++] = *it;
        memcpy((char *)panel->lists + next_entry[rank] * width, from, it->length * width);
        next_entry[rank] += it->length, from += it->length * width;
    }
    return (char *)panel->lists + n_entries * width;
}

static voter_panel *list_voters(scratch *memory, const clause_source *source,
                                const tmkit_vote_table *table) {
    const int64_t per_output = table->clauses_per_output,
                  n_clauses = per_output * (table->shared ? 1 : table->n_outputs);
    int64_t n_entries = 0, most_in_a_panel = 0;
    for (int64_t zero = 0; zero < n_clauses; zero += per_output)
        for (int64_t first = 0; first < per_output; first += PANEL_CLAUSES) {
            int64_t here = 0;
            for (int64_t column = first; column < MIN(first + PANEL_CLAUSES, per_output); column++)
                here += source->sizes[zero + column] + VOTER_GROUP;
            n_entries += here;
            most_in_a_panel = MAX(most_in_a_panel, here);
        }
    const bool in_16_bits = source->last_plane <= UINT16_MAX;
    voter_panel *panels = TAKE(memory, voter_panel, count_panels(table)), *panel = panels;
    voter *voters = TAKE(memory, voter, n_clauses);
    void *end = take_bytes(memory, n_entries, in_16_bits ? 2 : 4);
    unsorted_voters *unsorted =
        take_bytes(memory, 1, sizeof *unsorted + 4 * most_in_a_panel + sizeof(uints));
    for (int64_t output = 0; !memory->failed && output * per_output < n_clauses; output++)
        for (int64_t first = 0; first < per_output; first += PANEL_CLAUSES, panel++) {
            *panel = (voter_panel){output,
                                   table->shared ? table->n_outputs : output + 1,
                                   voters + output * per_output + first,
                                   0,
                                   end,
                                   in_16_bits};
            end = fill_panel(panel, source, column_zero(panel, table), first,
                             MIN(first + PANEL_CLAUSES, per_output), unsorted);
        }
    return panels;
}

INLINE void match_lists(const voter_panel *panel, const plane *planes, plane *matches,
                        const int width) {
    const char *list = panel->lists;
    for (const voter *it = panel->voters, *last = it + panel->n_voters; it < last; it++) {
        plane sites = ALL_SITES;
        for (const char *end = list + (int64_t)it->length * width; list < end;
             list += VOTER_GROUP * width) {
            __builtin_prefetch(list + 1024);
            for (int i = 0; i < VOTER_GROUP; i += 2) {
                uint64_t pair = 0; /* loads are what is scarce */
                memcpy(&pair, list + i * width, 2 * width);
                sites &=
                    planes[pair & (UINT32_MAX >> (32 - 8 * width))] & planes[pair >> 8 * width];
            }
        }
        *matches++ = sites;
    }
}

/* A plane of `matches` for each voter. */
static void match_voters(const voter_panel *panel, const plane *planes, plane *matches) {
    if (panel->in_16_bits) match_lists(panel, planes, matches, 2);
    else match_lists(panel, planes, matches, 4);
}

#endif
