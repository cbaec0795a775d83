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

static tmkit_status evaluate_fuzzy(tmkit_bank *opaque, const tmkit_sites *sites,
                                   const tmkit_evaluation *request) {
    const fuzzy_bank *bank = (fuzzy_bank *)opaque;
    if (!is_flat_request(sites, request, bank->n_features)) return TMKIT_FAILED;
    scratch memory = {0};
    uint64_t *movable = TAKE(&memory, uint64_t, 2 * bank->feature_words);
    uint64_t *included = TAKE(&memory, uint64_t, 2 * bank->feature_words);
    if (!memory.failed) {
        mark_fuzzy_slots(bank, &(literal_dropout){.listed = request->dropped_literals}, movable);
        for (int64_t clause = 0; clause < bank->n_clauses; clause++) {
            include_fuzzy_bits(bank, clause, movable, included);
            for (int64_t site = 0; site < sites->n_sites; site++) {
                int32_t output =
                    fuzzy_output(bank, included, sites->bits + site * bank->feature_words);
                request->outputs[site * bank->n_clauses + clause] = output;
                request->matches[clause * sites->n_sites + site] = output > 0;
            }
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
        mark_fuzzy_slots(bank, &(literal_dropout){.listed = feedback->dropped_literals}, m.movable);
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
