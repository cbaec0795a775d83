/* The standard bank in memory: each clause's automata, and a list of the literals it includes.
 *
 * Feedback sweeps the automata; matching reads only the list, which is some fifty times shorter.
 */
#ifndef TMKIT_CPU_STANDARD_BANK_H
#define TMKIT_CPU_STANDARD_BANK_H

#include "base/automata.h"
#include "base/bitfields.h"
#include "base/scratch.h"

#define STANDARD_ABILITIES (TMKIT_CAN_HIDDEN | TMKIT_CAN_ABSORBING | TMKIT_CAN_PLAIN_ONLY)

/* Seven cache lines: an odd stride spreads the lists' busy first lines over all cache sets. */
enum { MAX_LISTED = 112, LIST_GROUP = 8 };
enum { LINE_LITERALS = CACHE_LINE / 2, MOST_LINES = 5 };

/* A clause's part in the backlog: see backlog.h and watch.h. */
typedef struct {
    uint8_t n_groups; /* of LIST_GROUP entries in its watch list; 0 if it has none */
    uint8_t n_owed, slack;
    signed char reach : 7;
    bool unlisted : 1; /* its ordinary list is behind */
} account;

struct tmkit_bank {
    int64_t n_clauses, n_features, n_literals, first_clause;
    int64_t feature_words, literal_words; /* of one site's features, or of its literals */
    int64_t clause_bytes;
    int32_t n_states, state_bytes, threads, list_capacity;
    uint8_t *states; /* by clause, padded to whole words of literals, with state 0 */
    int32_t *sizes;
    /* Unordered, and padded with n_literals, whose plane is all ones. A clause with more
     * literals than fit has no valid list, and is matched on its automata. */
    uint32_t *lists;
    /* A denser copy of the lists, made on demand: see match/narrow.h. A clause has room for no
     * lines if its list is short anyway, or a literal's number needs more than 16 bits. */
    uint16_t *lines;
    int64_t lines_per_clause;
    bool *has_lines;
    uint64_t *real_literals; /* bits: all but the padding */
    uint32_t *salts;         /* one for every four literals */
    /* For predicting a few rows, made on demand: see predict/few_rows.h. */
    struct holder_index *holders;
    bool settled;        /* no clause has changed since the last such prediction */
    account *accounts;   /* NULL until a span first uses the backlog */
    uint8_t *backlog;    /* by clause: its tickets and its watch list */
    int64_t watch_lines; /* for each clause */
    /* Of late, while learning images: see learn/small_images.h. */
    int64_t n_changes, n_matches; /* of a clause's literals, and of a clause on an image */
    bool restless;
    scratch memory, holder_memory, backlog_memory;
};

INLINE uint8_t *automata_of(const tmkit_bank *bank, int64_t clause) {
    return bank->states + clause * bank->clause_bytes;
}

INLINE uint32_t *list_of(const tmkit_bank *bank, int64_t clause) {
    return bank->lists + clause * bank->list_capacity;
}

/* What matching a clause will read: its list, with no branch on the length, or else its automata.
 */
INLINE void prefetch_literals(const tmkit_bank *bank, int64_t clause) {
    const int32_t size = bank->sizes[clause];
    for (int entry = 0; entry < MAX_LISTED; entry += 16)
        __builtin_prefetch(list_of(bank, clause) + (entry < size ? entry : 0), 0, 2);
    for (int64_t at = 0; size > bank->list_capacity && at < MIN(bank->clause_bytes, 512); at += 64)
        __builtin_prefetch(automata_of(bank, clause) + at);
}

/* For reading the literals of a clause that has some. */
INLINE void prefetch_automata(const tmkit_bank *bank, int64_t clause) {
    const int64_t end = bank->sizes[clause] ? MIN(bank->clause_bytes, 2048) : 0;
    for (int64_t at = 0; at < end; at += CACHE_LINE)
        __builtin_prefetch(automata_of(bank, clause) + at, 0, 2);
}

INLINE void set_size(tmkit_bank *bank, int64_t clause, int32_t size) {
    bank->sizes[clause] = size;
    bank->has_lines[clause] = false;
    /* Read first, so that threads do not fight over the cache line. */
    if (__atomic_load_n(&bank->settled, __ATOMIC_RELAXED))
        __atomic_store_n(&bank->settled, false, __ATOMIC_RELAXED);
}

/* For whatever moves a clause's automata and leaves its watch list as it was. */
INLINE void unwatch(tmkit_bank *bank, int64_t clause) {
    if (bank->accounts) bank->accounts[clause] = (account){0};
}

INLINE int32_t state_at(const uint8_t *automata, int width, int64_t literal) {
    return width == 1   ? automata[literal]
           : width == 2 ? ((const int16_t *)automata)[literal]
                        : ((const int32_t *)automata)[literal];
}

INLINE void set_state(uint8_t *automata, int width, int64_t literal, int32_t state) {
    if (width == 1) automata[literal] = (uint8_t)state;
    else if (width == 2) ((int16_t *)automata)[literal] = (int16_t)state;
    else ((int32_t *)automata)[literal] = state;
}

/* Which of the 64 literals of one word are included. */
INLINE uint64_t included_bits(const tmkit_bank *bank, const uint8_t *automata, int64_t word) {
    if (bank->state_bytes == 1) return states_from(automata + 64 * word, (uint8_t)bank->n_states);
    uint64_t bits = 0;
    for (int i = 0; i < 64; i++)
        bits |= (uint64_t)(state_at(automata, bank->state_bytes, 64 * word + i) >= bank->n_states)
                << i;
    return bits;
}

/* Write a clause's included literals to `list`, and pad it to `length`. */
static void list_literals(const tmkit_bank *bank, int64_t clause, uint32_t *list, int64_t length) {
    const uint8_t *automata = automata_of(bank, clause);
    int64_t n = 0;
    for (int64_t word = 0; word < bank->literal_words; word++)
        FOR_EACH_BIT(bit, included_bits(bank, automata, word))
            list[n++] = (uint32_t)(64 * word + bit);
    while (n < length) list[n++] = (uint32_t)bank->n_literals;
}

/* After a change that has kept a clause's size right, and nothing else. */
static void relist(tmkit_bank *bank, int64_t clause) {
    set_size(bank, clause, bank->sizes[clause]);
    if (bank->sizes[clause] <= bank->list_capacity)
        list_literals(bank, clause, list_of(bank, clause), bank->list_capacity);
}

/* A site's features followed by their negations. */
INLINE void spell_literals(const tmkit_bank *bank, const uint64_t *features, uint64_t *literals) {
    spell_bits(features, bank->n_features, literals);
}

/* The literals of a range of features that are not dropped, as a bit set. */
static void mark_literals(const tmkit_bank *bank, int64_t first_feature, int64_t end_feature,
                          const uint8_t *dropped, uint64_t *marked) {
    memset(marked, 0, 8 * bank->literal_words);
    for (int64_t half = 0; half < bank->n_literals; half += bank->n_features)
        for (int64_t literal = half + first_feature; literal < half + end_feature; literal++)
            marked[literal / 64] |= (uint64_t)!(dropped && dropped[literal]) << literal % 64;
}

static void destroy_bank(tmkit_bank *bank) {
    release(&bank->memory);
    release(&bank->holder_memory);
    release(&bank->backlog_memory);
    free(bank);
}

static tmkit_status create_bank(const tmkit_bank_spec *spec, tmkit_bank **created) {
    tmkit_bank *bank = calloc(1, sizeof *bank);
    if (!bank) return TMKIT_NO_MEMORY;
    bank->n_clauses = spec->n_clauses;
    bank->n_features = spec->n_features;
    bank->n_literals = 2 * spec->n_features;
    bank->first_clause = spec->first_clause;
    bank->feature_words = CEIL_DIV(bank->n_features, 64);
    bank->literal_words = CEIL_DIV(bank->n_literals, 64);
    bank->n_states = spec->n_states;
    bank->state_bytes = spec->state_bytes;
    bank->clause_bytes = 64 * bank->literal_words * spec->state_bytes;
    bank->threads = spec->threads;
    bank->list_capacity = (int32_t)MIN(MAX_LISTED, ROUND_UP(bank->n_literals, 16));

    scratch *memory = &bank->memory;
    bank->states = take_bytes(memory, bank->n_clauses, bank->clause_bytes);
    bank->sizes = TAKE(memory, int32_t, bank->n_clauses);
    bank->lists = TAKE(memory, uint32_t, bank->n_clauses * bank->list_capacity);
    if (bank->n_literals > LINE_LITERALS && bank->n_literals <= UINT16_MAX)
        bank->lines_per_clause = MIN(MOST_LINES, CEIL_DIV(bank->n_literals, LINE_LITERALS));
    bank->lines = take_bytes(memory, bank->n_clauses * bank->lines_per_clause, CACHE_LINE);
    bank->has_lines = TAKE(memory, bool, bank->n_clauses);
    bank->real_literals = TAKE(memory, uint64_t, bank->literal_words);
    bank->salts = TAKE(memory, uint32_t, 16 * bank->literal_words);
    if (memory->failed) {
        destroy_bank(bank);
        return TMKIT_NO_MEMORY;
    }
    memset(bank->real_literals, 0xFF, 8 * bank->literal_words);
    bank->real_literals[bank->literal_words - 1] >>= 64 * bank->literal_words - bank->n_literals;
    for (int64_t i = 0; i < 16 * bank->literal_words; i++) bank->salts[i] = tmkit_salt((uint32_t)i);
    *created = bank;
    return TMKIT_OK;
}

static tmkit_status import_state(tmkit_bank *bank, const void *states) {
    int64_t used = bank->n_literals * bank->state_bytes;
    for (int64_t clause = 0; clause < bank->n_clauses; clause++) {
        uint8_t *automata = automata_of(bank, clause);
        memcpy(automata, (const uint8_t *)states + clause * used, used);
        memset(automata + used, 0, bank->clause_bytes - used);
        int32_t size = 0;
        for (int64_t word = 0; word < bank->literal_words; word++)
            size += __builtin_popcountll(included_bits(bank, automata, word));
        bank->sizes[clause] = size;
        unwatch(bank, clause);
        relist(bank, clause);
    }
    return TMKIT_OK;
}

static tmkit_status export_state(tmkit_bank *bank, void *states) {
    int64_t used = bank->n_literals * bank->state_bytes;
    for (int64_t clause = 0; clause < bank->n_clauses; clause++)
        memcpy((uint8_t *)states + clause * used, automata_of(bank, clause), used);
    return TMKIT_OK;
}

#endif
