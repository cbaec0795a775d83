/* The fuzzy bank's `evaluate` and `apply`, which serve policies that have no fused kernel. */
#ifndef TMKIT_CPU_FUZZY_PRIMITIVES_H
#define TMKIT_CPU_FUZZY_PRIMITIVES_H

#include "fuzzy/bank.h"
#include "fuzzy/moves.h"

/* `included` has room for a bit for each slot. */
static void include_fuzzy_bits(const fuzzy_bank *bank, int64_t clause, const uint64_t *movable,
                               uint64_t *included) {
    for (int64_t word = 0; word < 2 * bank->feature_words; word++)
        included[word] =
            states_from(fuzzy_automata(bank, clause) + 64 * word, bank->include_limit) &
            movable[word];
}

INLINE int32_t fuzzy_output(const fuzzy_bank *bank, const uint64_t *included,
                            const uint64_t *features) {
    int64_t output = bank->full_output;
    for (int64_t word = 0; word < bank->feature_words; word++)
        output -= __builtin_popcountll((included[word] & ~features[word]) |
                                       (included[bank->feature_words + word] & features[word]));
    return (int32_t)MAX(output, 0);
}

/* One clause's best score in each group, and the sites that earn it. */
static void evaluate_fuzzy_clause(const fuzzy_bank *bank, int64_t clause, const uint64_t *included,
                                  const tmkit_sites *sites, const tmkit_evaluation *request) {
    const uint8_t *start = request->start ? request->start + clause * sites->n_sites : NULL;
    uint8_t *matches = request->matches + clause * sites->n_sites;
    for (int64_t group = 0; group < sites->n_groups; group++) {
        const int64_t first = sites->group_starts[group], end = sites->group_starts[group + 1];
        int64_t first_best = first;
        int32_t best = 0;
        for (int64_t site = first; site < end; site++) {
            const int32_t score =
                start && !start[site]
                    ? 0
                    : fuzzy_output(bank, included, sites->bits + site * bank->feature_words);
            if (score > best) best = score, first_best = site;
            matches[site] = score && score == best;
        }
        if (first_best > first) memset(matches + first, 0, first_best - first);
        request->outputs[group * bank->n_clauses + clause] = best;
    }
}

static tmkit_status evaluate_fuzzy(tmkit_bank *opaque, const tmkit_sites *sites,
                                   const tmkit_evaluation *request) {
    const fuzzy_bank *bank = (fuzzy_bank *)opaque;
    scratch memory = {0};
    uint64_t *counted = TAKE(&memory, uint64_t, 2 * bank->feature_words);
    uint64_t *included = TAKE(&memory, uint64_t, 2 * bank->feature_words);
    if (!memory.failed) {
        mark_fuzzy_slots(bank, &(literal_dropout){.listed = request->dropped_literals}, counted);
        for (int64_t f = 0; f < bank->n_features; f++)
            if (f < request->first_feature || f >= request->end_feature) {
                counted[f / 64] &= ~(UINT64_C(1) << f % 64);
                counted[bank->feature_words + f / 64] &= ~(UINT64_C(1) << f % 64);
            }
        for (int64_t clause = 0; clause < bank->n_clauses; clause++) {
            include_fuzzy_bits(bank, clause, counted, included);
            evaluate_fuzzy_clause(bank, clause, included, sites, request);
        }
    }
    release(&memory);
    return memory.failed ? TMKIT_NO_MEMORY : TMKIT_OK;
}

static tmkit_status apply_fuzzy(tmkit_bank *opaque, const tmkit_sites *sites,
                                const tmkit_feedback *feedback, const tmkit_rule *given) {
    const fuzzy_bank *bank = (fuzzy_bank *)opaque;
    fuzzy_rule rule;
    if (!read_fuzzy_rule(bank, given, &rule)) return TMKIT_FAILED;
    scratch memory = {0};
    fuzzy_mover m = take_fuzzy_mover(&memory, bank, rule, feedback->n_events);
    if (!memory.failed) {
        drop_from_moves(&m, (literal_dropout){.listed = feedback->dropped_literals});
        for (int64_t first = 0, end; first < feedback->n_events; first = end) {
            end = end_of_run(feedback, first);
            for (int64_t i = first; i < end; i++) {
                int64_t site = feedback->kind[i] == TMKIT_TYPE_IB ? 0 : feedback->site[i];
                m.events[i - first] = (fuzzy_event){feedback->kind[i], feedback->key[i],
                                                    sites->bits + site * bank->feature_words};
            }
            move_fuzzy_clause(&m, fuzzy_automata(bank, feedback->clause[first]), end - first);
        }
    }
    release(&memory);
    return memory.failed ? TMKIT_NO_MEMORY : TMKIT_OK;
}

#endif
