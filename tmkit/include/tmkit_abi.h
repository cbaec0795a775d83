/* The tmkit backend ABI, version 1.
 *
 * A backend hands tmkit one tmkit_backend table, in a PyCapsule named TMKIT_CAPSULE_NAME.
 * tmkit.plugin.NativeBank turns it into a ClauseBank. This header needs C99 or C++, and no Python.
 *
 * Ownership  The table is static: it must outlive every bank. A bank belongs to the backend, from
 *            create until destroy. Every other pointer belongs to the caller, is valid only during
 *            the call, and must not be kept or freed. Arrays are dense, row-major and aligned to
 *            their element type; an array with no elements may have any address.
 * Threading  Calls arrive without the GIL and from any thread, but one at a time for one bank.
 *            Different banks may be called at once. A backend may run its own threads during a
 *            call, and must still work in the child of a fork.
 * Errors     A function returns a tmkit_status, and never aborts, throws or jumps. Any status but
 *            TMKIT_OK leaves the bank and the weights as they were. tmkit checks every size and
 *            index before a call, so a backend need not.
 * Growth     Each top-level struct begins with its own size in bytes. Within one ABI version,
 *            fields and functions are only ever added at the end, and zero or NULL there means
 *            the earlier behaviour. Read a later field only if TMKIT_HAS says it is there. tmkit
 *            never asks for something that an older backend would get wrong by ignoring a field:
 *            that takes a new function, one of the backend's `abilities`, or a new enum value,
 *            which fused functions must decline.
 *            Any other change raises TMKIT_ABI_VERSION.
 *
 * Literal k < F is feature k, and literal F + k is its negation. A chance is a probability in
 * units of 1 / TMKIT_ONE. docs/internals/learning-rules.md states the moves and the draws.
 */
#ifndef TMKIT_ABI_H
#define TMKIT_ABI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TMKIT_ABI_VERSION 1
#define TMKIT_DRAW_SCHEME 1
#define TMKIT_CAPSULE_NAME "tmkit.backend"
#define TMKIT_ONE (1 << 30)
#define TMKIT_SCALE_BITS 24
#define TMKIT_CHANCE_STEPS 1024

#define TMKIT_HAS(type, pointer, field)                                                            \
    ((pointer)->size >= offsetof(type, field) + sizeof((pointer)->field))

typedef int32_t tmkit_status;
enum {
    TMKIT_OK = 0,
    TMKIT_DECLINED = 1, /* fused functions only: tmkit then uses the primitives */
    TMKIT_NO_MEMORY = 2,
    TMKIT_FAILED = 3
};

enum { TMKIT_TYPE_IA = 0, TMKIT_TYPE_IB = 1, TMKIT_TYPE_II = 2 };

/* What a backend can do beyond the first release of this header. tmkit asks for each only of a
 * backend that has it in `abilities`. Fused functions may still decline. */
enum {
    TMKIT_CAN_CHANCES = 1,     /* tmkit_teaching.chances */
    TMKIT_CAN_TARGETS = 2,     /* TMKIT_REGRESSION with several outputs */
    TMKIT_CAN_TAUGHT = 4,      /* tmkit_span.taught */
    TMKIT_CAN_FROZEN = 8,      /* tmkit_span.frozen */
    TMKIT_CAN_HIDDEN = 16,     /* the hidden literals of tmkit_span and of tmkit_feedback */
    TMKIT_CAN_ABSORBING = 32,  /* the barriers of tmkit_rule */
    TMKIT_CAN_PLAIN_ONLY = 64, /* tmkit_rule.plain_only */
    TMKIT_CAN_MANY_SITES = 128 /* other kinds: any tmkit_sites and tmkit_evaluation */
};

typedef struct tmkit_bank tmkit_bank; /* the backend defines it */

/* Bank kinds other than standard describe their options and state by name. Only their kernels
 * know those names, and so must check what they get, and return TMKIT_FAILED if it is wrong. */

typedef struct {
    const char *name;
    int64_t value;
} tmkit_setting;

typedef struct {
    const char *name;
    int64_t n_bytes;
    void *data;
} tmkit_array;

/* Primitives */

typedef struct {
    uint64_t size;
    int64_t n_clauses;
    int64_t n_features;
    int64_t first_clause; /* the global index of clause 0, for draws */
    int32_t n_states;     /* N: states run from 0 to 2N - 1, and N and above include */
    int32_t state_bytes;  /* of imported and exported states: 1 (unsigned), 2 or 4 */
    int32_t threads;      /* 0 leaves the choice to the backend */
    int32_t reserved;
    const tmkit_setting *settings; /* other kinds: up to a NULL name; N and state_bytes are 0 */
} tmkit_bank_spec;

typedef struct {
    uint64_t size;
    int64_t n_sites;
    int64_t n_groups;
    /* [n_sites][ceil(F / 64)]: feature f is bit f % 64 of word f / 64; spare bits are zero. */
    const uint64_t *bits;
    /* [n_groups + 1]: example i owns sites group_starts[i] to group_starts[i + 1] - 1. */
    const int64_t *group_starts;
    /* With reads_sparse, in place of bits: site i has the strictly ascending features from
     * features[feature_starts[i]] up to features[feature_starts[i + 1]]. */
    const int64_t *feature_starts;
    const int32_t *features;
} tmkit_sites;

typedef struct {
    uint64_t size;
    int64_t first_feature; /* only literals of features first_feature to end_feature - 1 count */
    int64_t end_feature;
    const uint8_t *dropped_literals; /* [2F] or NULL: these count as true */
    const uint8_t *start;            /* [n_clauses][n_sites] or NULL: where 0, nothing matches */
    uint8_t *matches;                /* out, [n_clauses][n_sites]: 0 or 1 */
    int32_t *outputs;                /* out, [n_groups][n_clauses]: 1 if any site matches */
    int32_t learning;                /* if 0, a clause with no literal at all outputs 0 */
    int32_t reserved;
} tmkit_evaluation;

typedef struct {
    uint64_t size;
    int64_t n_ranges;
    const int64_t *range_ends;     /* [n_ranges], rising: features at which a range ends; last F */
    const int64_t *forget_chances; /* [n_ranges]: 1 / s for both literals of those features */
    int64_t budget;                /* -1 for none */
    int32_t hard_budget;
    int32_t boost;
    const tmkit_setting *settings; /* other kinds: up to a NULL name; all above is 0 */
    /* An automaton stops at a barrier, and one that is at or past it before a commit stays. */
    int32_t absorbs_low; /* 1 if there is a low barrier, which is below N - 1 */
    int32_t low_barrier;
    int32_t absorbs_high; /* likewise; the high barrier is N or above */
    int32_t high_barrier;
    int32_t plain_only; /* negated literals never move, and none is included */
    int32_t reserved;
} tmkit_rule;

/* One commit. The arrays have n_events entries, sorted by clause. */
typedef struct {
    uint64_t size;
    int64_t n_events;
    const int64_t *example; /* the group */
    const int64_t *output;
    const int64_t *clause; /* within this bank */
    const uint8_t *kind;   /* TMKIT_TYPE_... */
    const int64_t *site;   /* unused for Type Ib */
    const uint64_t *key;   /* for tmkit_literal_hit */
    uint64_t repair_key;
    const uint8_t *dropped_literals; /* [2F] or NULL: these do not move */
    /* [n_groups][n_hidden] literals, or -1 for none: an event leaves its example's alone. */
    const int32_t *hidden;
    int64_t n_hidden;
} tmkit_feedback;

/* Fused operations */

enum {
    TMKIT_GEOMETRY_FLAT = 0,    /* bits: a row per example, as in tmkit_sites */
    TMKIT_GEOMETRY_PATCHES = 1, /* a row per image, which is an example; its patches are sites */
    TMKIT_GEOMETRY_PIXELS = 2,  /* a row per image, whose every patch is an example */
    TMKIT_GEOMETRY_GRAPHS = 3,  /* a row per node, with the features of layer 0 */
    TMKIT_GEOMETRY_GATHER = 4   /* a row per example, whose sites a table lists */
};

/* An image is [channels][depth][row][column] bits. With fewer axes, the first have length 1.
 * A patch shows its window's bits in that order, and then each axis's position bits: of m on an
 * axis with P grid cells, bit i = 1..m is on in cell g if g (m + 1) > i (P - 1). */
typedef struct {
    uint64_t size;
    int64_t channels;
    int64_t shape[3];
    int64_t extent[3]; /* of the window */
    int64_t stride[3];
    int64_t padding[3]; /* zeros before the image; anything past its end is zero as well */
    int64_t grid[3];    /* patches are numbered in row-major order of this */
    int64_t position_bits[3];
} tmkit_window;

/* A node's features are its own, and then depth - 1 inboxes of message_size bits. */
typedef struct {
    uint64_t size;
    const int64_t *node_starts; /* [n_examples + 1] */
    const int32_t *node_types;  /* by node; global clause j matches only type j % n_node_types */
    const int64_t *edge_starts; /* [n_examples + 1] */
    const int32_t *edges;       /* [edges][3]: source and destination within their graph, type */
    const int32_t *codes; /* [n_clauses][code_bits]: inbox positions, before adding the type */
    int64_t code_bits;
    int64_t depth;
    int64_t message_size;
    int64_t n_node_types;
    int32_t shared_node_draw; /* key every site draw by output 0 */
    int32_t reserved;
} tmkit_graphs;

enum { TMKIT_GATHER_ON = -1, TMKIT_GATHER_OFF = -2 };

/* Feature f of site s is bit positions[s][f] of the row, unless that is one of the two above. */
typedef struct {
    uint64_t size;
    int64_t n_bits; /* of a row */
    int64_t n_sites;
    const int32_t *positions; /* [n_sites][F] */
} tmkit_gather;

/* Later kinds of geometry add their fields at the end. */
typedef struct {
    uint64_t size;
    int32_t kind;
    int32_t reserved;
    int64_t n_examples;
    const uint64_t *bits;       /* rows of whole words */
    const tmkit_window *window; /* for patches and pixels */
    const tmkit_graphs *graphs;
    const int64_t *feature_starts; /* for flat, with reads_sparse: as in tmkit_sites */
    const int32_t *features;
    const tmkit_gather *gather;
} tmkit_geometry;

typedef struct {
    uint64_t size;
    int64_t n_outputs;
    int64_t clauses_per_output;
    int32_t *weights;  /* [n_outputs][clauses_per_output], signed; learn_span updates them */
    int32_t shared;    /* if 0, output k reads the clauses from k * clauses_per_output on */
    int32_t keep_sign; /* a weight stops at 1 or -1 */
    int64_t max_weight;
} tmkit_vote_table;

enum {
    TMKIT_UNIFORM_NEGATIVE = 0, /* targets: [n][1] labels */
    TMKIT_FOCUSED_NEGATIVE = 1, /* likewise */
    TMKIT_EVERY_OUTPUT = 2,     /* [n][n_outputs], 0 or 1 */
    TMKIT_REGRESSION = 3,       /* [n][n_outputs] levels from 0 to TMKIT_ONE */
    TMKIT_EVERY_CLASS = 4       /* [n][1] labels */
};

typedef struct {
    uint64_t size;
    int32_t method;
    int32_t reserved;
    int64_t margin_cap; /* level(v) = sign(v) min(ONE, min(|v|, cap) reciprocal >> 30) */
    int64_t margin_reciprocal;
    int64_t negative_scale; /* with TMKIT_SCALE_BITS fractional bits */
    /* NULL, or [turn on][Type I][TMKIT_CHANCE_STEPS + 1]. An output's clauses then get their events
     * with tmkit_chance of the output's own chance, even if that is 0. */
    const int32_t *chances;
} tmkit_teaching;

/* Examples to learn in order: cut into steps, and each step into commits. */
typedef struct {
    uint64_t size;
    uint64_t seed;
    int64_t first_example; /* the example counter at rows[0] */
    int64_t n_examples;
    const int64_t *rows;       /* [n_examples], into the geometry */
    const int32_t *targets;    /* an entry for each of rows */
    const uint8_t *takes_part; /* [n_examples] or NULL */
    int64_t step_size;
    int64_t commit_size;
    int64_t dropout_round;
    int64_t drop_clause_chance;
    int64_t drop_literal_chance;
    int32_t new_masks_per_step;
    int32_t reserved;
    int64_t *votes; /* out, [n_examples][n_outputs], or NULL: from just before each commit */

    /* For learn_shard. The table has some of the machine's outputs, or some of their clauses.
     * Targets and draws number the outputs as the machine does; the bank and `votes` do not. */
    int64_t first_output;
    int64_t all_outputs;
    /* [n_examples][all_outputs]: the machine's votes, which take the place of the table's own.
     * NULL if those are whole, and no feedback depends on the votes of another output. */
    const int64_t *all_votes;

    /* Masks, each of which may be NULL. */
    const uint8_t *taught; /* [n_examples][the machine's outputs]: where 0, there is no feedback */
    const uint8_t *frozen; /* [n_clauses]: these vote, and get no events */
    /* [n_examples][n_hidden] literals, or -1 for none: dropped for that example alone. */
    const int32_t *hidden;
    int64_t n_hidden;
} tmkit_span;

typedef struct {
    uint64_t size;
    uint32_t abi_version; /* TMKIT_ABI_VERSION */
    uint32_t draw_scheme; /* TMKIT_DRAW_SCHEME */

    tmkit_status (*create)(const tmkit_bank_spec *spec, tmkit_bank **bank);
    void (*destroy)(tmkit_bank *bank);
    /* states is [n_clauses][2F], or for other kinds tmkit_array entries up to a NULL name.
     * import_state comes before any other use of a new bank. */
    tmkit_status (*import_state)(tmkit_bank *bank, const void *states);
    tmkit_status (*export_state)(tmkit_bank *bank, void *states);
    tmkit_status (*evaluate)(tmkit_bank *bank, const tmkit_sites *sites,
                             const tmkit_evaluation *evaluation);
    tmkit_status (*apply)(tmkit_bank *bank, const tmkit_sites *sites,
                          const tmkit_feedback *feedback, const tmkit_rule *rule);

    /* Optional: each may be NULL. */
    tmkit_status (*learn_span)(tmkit_bank *bank, const tmkit_geometry *geometry,
                               const tmkit_span *span, const tmkit_rule *rule,
                               const tmkit_vote_table *table, const tmkit_teaching *teaching);
    /* votes is [stop - start][n_outputs]. */
    tmkit_status (*predict_span)(tmkit_bank *bank, const tmkit_geometry *geometry, int64_t start,
                                 int64_t stop, const tmkit_vote_table *table, int32_t learning,
                                 int64_t *votes);

    const char *kind;     /* of its banks; NULL is standard */
    int32_t reads_sparse; /* it takes lists of features, and no geometry but flat */
    int32_t reserved;

    /* Optional: learn_span for a bank that is one shard of a machine. */
    tmkit_status (*learn_shard)(tmkit_bank *bank, const tmkit_geometry *geometry,
                                const tmkit_span *span, const tmkit_rule *rule,
                                const tmkit_vote_table *table, const tmkit_teaching *teaching);

    uint64_t abilities; /* TMKIT_CAN_... */

    /* Optional: the outputs that predict_span would weigh, as [stop - start][n_clauses]. */
    tmkit_status (*outputs_span)(tmkit_bank *bank, const tmkit_geometry *geometry, int64_t start,
                                 int64_t stop, int32_t learning, int32_t *outputs);
} tmkit_backend;

/* `steps` is one of the four rows of tmkit_teaching.chances. */
static inline int32_t tmkit_chance(const int32_t *steps, int32_t chance) {
    int64_t at = chance >> 20, part = chance & 0xFFFFF;
    if (!part) return steps[at];
    return (int32_t)((steps[at] * (0x100000 - part) + steps[at + 1] * part) >> 20);
}

/* Draw scheme 1 */

enum {
    TMKIT_DRAW_NEGATIVE = 5,
    TMKIT_DRAW_SELECT = 6,
    TMKIT_DRAW_MOVE = 7,
    TMKIT_DRAW_SITE = 8,
    TMKIT_DRAW_REPAIR = 9,
    TMKIT_DRAW_DROP_CLAUSE = 10,
    TMKIT_DRAW_DROP_LITERAL = 11
};

static inline uint64_t tmkit_derive(uint64_t key, uint64_t step) {
    uint64_t z = key + (step + 1) * UINT64_C(0x9E3779B97F4A7C15);
    z = (z ^ z >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    z = (z ^ z >> 27) * UINT64_C(0x94D049BB133111EB);
    return z ^ z >> 31;
}

static inline uint64_t tmkit_stream(uint64_t seed, uint64_t purpose) {
    return tmkit_derive(tmkit_derive(0, seed), purpose);
}

static inline uint32_t tmkit_salt(uint32_t index) {
    uint32_t h = ((index & 0xFFFFu) + 1) * 0x9E3779B1u;
    h = (h ^ h >> 15) * 0x85EBCA6Bu;
    h = (h ^ h >> 13) * 0xC2B2AE35u;
    return index ^ (h & 0xFFFF0000u);
}

static inline uint32_t tmkit_word(uint64_t key, uint32_t index) {
    uint32_t product = (tmkit_salt(index) ^ (uint32_t)key) * ((uint32_t)(key >> 32) | 1);
    return product ^ product >> 16;
}

static inline int tmkit_happens(uint64_t key, uint32_t index, int64_t chance) {
    return (int64_t)(tmkit_word(key, index) >> 2) < chance;
}

/* From 0 to 256: a literal is hit if its byte is below this. */
static inline uint32_t tmkit_hit_threshold(uint64_t key, int64_t chance) {
    return (uint32_t)(((uint64_t)chance + (key >> 42)) >> 22);
}

static inline int tmkit_literal_hit(uint64_t key, uint32_t literal, int64_t chance) {
    uint32_t byte = tmkit_word(key, literal >> 2) >> 8 * (literal & 3) & 0xFFu;
    return byte < tmkit_hit_threshold(key, chance);
}

static inline int64_t tmkit_below(uint64_t key, int64_t bound) {
    return (int64_t)((key >> 1) % (uint64_t)bound);
}

#ifdef __cplusplus
}
#endif

#endif
