# tmkit_abi.h for Cython. The header documents every field.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

cdef extern from "tmkit_abi.h" nogil:
    const char *TMKIT_CAPSULE_NAME
    enum:
        TMKIT_ABI_VERSION, TMKIT_DRAW_SCHEME, TMKIT_ONE, TMKIT_SCALE_BITS
        TMKIT_OK, TMKIT_DECLINED, TMKIT_NO_MEMORY
        TMKIT_TYPE_IB, TMKIT_TYPE_II, TMKIT_FOCUSED_NEGATIVE, TMKIT_EVERY_OUTPUT, TMKIT_REGRESSION, TMKIT_EVERY_CLASS
        TMKIT_GEOMETRY_FLAT, TMKIT_GEOMETRY_PATCHES, TMKIT_GEOMETRY_PIXELS, TMKIT_GEOMETRY_GRAPHS
        TMKIT_GEOMETRY_GATHER, TMKIT_GATHER_OFF, TMKIT_CHANCE_STEPS

    ctypedef struct tmkit_bank:
        pass

    ctypedef struct tmkit_setting:
        const char *name
        int64_t value

    ctypedef struct tmkit_array:
        const char *name
        int64_t n_bytes
        void *data

    ctypedef struct tmkit_bank_spec:
        uint64_t size
        int64_t n_clauses, n_features, first_clause
        int32_t n_states, state_bytes, threads, reserved
        const tmkit_setting *settings

    ctypedef struct tmkit_sites:
        uint64_t size
        int64_t n_sites, n_groups
        const uint64_t *bits
        const int64_t *group_starts
        const int64_t *feature_starts
        const int32_t *features

    ctypedef struct tmkit_evaluation:
        uint64_t size
        int64_t first_feature, end_feature
        const uint8_t *dropped_literals
        const uint8_t *start
        uint8_t *matches
        int32_t *outputs
        int32_t learning, reserved

    ctypedef struct tmkit_rule:
        uint64_t size
        int64_t n_ranges
        const int64_t *range_ends
        const int64_t *forget_chances
        int64_t budget
        int32_t hard_budget, boost
        const tmkit_setting *settings
        int32_t absorbs_low, low_barrier, absorbs_high, high_barrier, plain_only, reserved

    ctypedef struct tmkit_feedback:
        uint64_t size
        int64_t n_events
        const int64_t *example
        const int64_t *output
        const int64_t *clause
        const uint8_t *kind
        const int64_t *site
        const uint64_t *key
        uint64_t repair_key
        const uint8_t *dropped_literals
        const int32_t *hidden
        int64_t n_hidden

    ctypedef struct tmkit_window:
        uint64_t size
        int64_t channels
        int64_t[3] shape, extent, stride, padding, grid, position_bits

    ctypedef struct tmkit_graphs:
        uint64_t size
        const int64_t *node_starts
        const int32_t *node_types
        const int64_t *edge_starts
        const int32_t *edges
        const int32_t *codes
        int64_t code_bits, depth, message_size, n_node_types
        int32_t shared_node_draw, reserved

    ctypedef struct tmkit_gather:
        uint64_t size
        int64_t n_bits, n_sites
        const int32_t *positions

    ctypedef struct tmkit_geometry:
        uint64_t size
        int32_t kind, reserved
        int64_t n_examples
        const uint64_t *bits
        const tmkit_window *window
        const tmkit_graphs *graphs
        const int64_t *feature_starts
        const int32_t *features
        const tmkit_gather *gather

    ctypedef struct tmkit_vote_table:
        uint64_t size
        int64_t n_outputs, clauses_per_output
        int32_t *weights
        int32_t shared, keep_sign
        int64_t max_weight

    ctypedef struct tmkit_teaching:
        uint64_t size
        int32_t method, reserved
        int64_t margin_cap, margin_reciprocal, negative_scale
        const int32_t *chances

    ctypedef struct tmkit_span:
        uint64_t size, seed
        int64_t first_example, n_examples
        const int64_t *rows
        const int32_t *targets
        const uint8_t *takes_part
        int64_t step_size, commit_size, dropout_round, drop_clause_chance, drop_literal_chance
        int32_t new_masks_per_step, reserved
        int64_t *votes
        int64_t first_output, all_outputs
        const int64_t *all_votes
        const uint8_t *taught
        const uint8_t *frozen
        const int32_t *hidden
        int64_t n_hidden

    ctypedef struct tmkit_backend:
        uint64_t size
        uint32_t abi_version, draw_scheme
        int32_t (*create)(const tmkit_bank_spec *, tmkit_bank **) noexcept nogil
        void (*destroy)(tmkit_bank *) noexcept nogil
        int32_t (*import_state)(tmkit_bank *, const void *) noexcept nogil
        int32_t (*export_state)(tmkit_bank *, void *) noexcept nogil
        int32_t (*evaluate)(tmkit_bank *, const tmkit_sites *, const tmkit_evaluation *) noexcept nogil
        int32_t (*apply)(
            tmkit_bank *, const tmkit_sites *, const tmkit_feedback *, const tmkit_rule *
        ) noexcept nogil
        int32_t (*learn_span)(
            tmkit_bank *, const tmkit_geometry *, const tmkit_span *, const tmkit_rule *,
            const tmkit_vote_table *, const tmkit_teaching *
        ) noexcept nogil
        int32_t (*predict_span)(
            tmkit_bank *, const tmkit_geometry *, int64_t, int64_t, const tmkit_vote_table *,
            int32_t, int64_t *
        ) noexcept nogil
        const char *kind
        int32_t reads_sparse, reserved
        int32_t (*learn_shard)(
            tmkit_bank *, const tmkit_geometry *, const tmkit_span *, const tmkit_rule *,
            const tmkit_vote_table *, const tmkit_teaching *
        ) noexcept nogil
        uint64_t abilities
        int32_t (*outputs_span)(
            tmkit_bank *, const tmkit_geometry *, int64_t, int64_t, int32_t, int32_t *
        ) noexcept nogil
