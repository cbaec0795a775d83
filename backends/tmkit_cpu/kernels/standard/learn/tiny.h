/* Sequential learning for a class whose clauses, literals and patches each fit the bits of a word.
 *
 * Such a lesson has a few events of a few instructions each, so a lookahead, lists and a queue
 * would cost more than the learning. Here a clause is a word of included literals, and each example
 * is matched when its turn comes.
 */
#ifndef TMKIT_CPU_STANDARD_LEARN_TINY_H
#define TMKIT_CPU_STANDARD_LEARN_TINY_H

#include "learning/learner.h"
#include "learning/lessons.h"
#include "learning/policy.h"
#include "learning/sharing.h"
#include "learning/team.h"
#include "sites/window.h"
#include "sites/word_patches.h"
#include "standard/bank.h"
#include "standard/learn/learner.h"
#include "standard/limits.h"

/* Up to 64 words, split so that a vector holds as many as it can. */
typedef struct {
    _Alignas(CACHE_LINE) uint32_t low[64], high[64];
} word_set;

typedef struct {
    learner base;
    word_patches patches;
    word_set included;     /* by column */
    word_set falsities;    /* by site of the example at hand */
    uint64_t truths[64];   /* by site */
    uint64_t teachers[64]; /* by column: the truths of its site */
} tiny_learner;

static bool is_tiny(const learning_job *job, const thread_plan *plan) {
    const tmkit_geometry *geometry = job->geometry;
    const tmkit_span *span = job->span;
    const bool few_sites =
        geometry->kind == TMKIT_GEOMETRY_FLAT ||
        (geometry->kind == TMKIT_GEOMETRY_PATCHES && image_bits(geometry->window) <= 64);
    return few_sites && job->bank->literal_words == 1 && job->table->clauses_per_output <= 64 &&
           plan->apart && plan->threads == plan->n_teams && moves_evenly(job) &&
           !job->rule->hard_budget && span->commit_size == 1 && !span->drop_clause_chance &&
           !span->votes && !job->all_votes;
}

INLINE void put_word(word_set *set, int64_t index, uint64_t word) {
    set->low[index] = (uint32_t)word;
    set->high[index] = (uint32_t)(word >> 32);
}

INLINE uint64_t word_at(const word_set *set, int64_t index) {
    return (uint64_t)set->high[index] << 32 | set->low[index];
}

/* Which of the first `count` words share no bit with `word`. Higher bits are arbitrary. */
INLINE uint64_t disjoint_words(const word_set *set, int64_t count, uint64_t word) {
    uint64_t found = 0;
    for (int64_t i = 0; i < count; i += INT_LANES) {
        const uints shared = (*(const uints *)(set->low + i) & (uint32_t)word) |
                             (*(const uints *)(set->high + i) & (uint32_t)(word >> 32));
        found |= (uint64_t)equal_bits((ints)shared, 0) << i;
    }
    return found;
}

static void find_tiny_patches(learner *l, UNUSED scratch *memory) {
    const tmkit_geometry *geometry = l->job.geometry;
    if (geometry->kind == TMKIT_GEOMETRY_PATCHES)
        find_word_patches(&((tiny_learner *)l)->patches, geometry->window);
}

static uint64_t hidden_word(const learning_job *job, int64_t position) {
    uint64_t word = 0;
    for (int64_t i = 0; i < job->n_hidden; i++) {
        const int32_t literal = hidden_at(job, position)[i];
        word |= (uint64_t)(literal >= 0) << (literal & 63);
    }
    return word;
}

/* Open an example, and return the clauses that fire. */
INLINE uint64_t fire_tiny(tiny_learner *s, uint64_t bits, uint64_t hidden, int64_t n_features,
                          int64_t n_columns, const bool has_patches) {
    uint64_t fired = 0;
    for (int64_t site = 0; site < (has_patches ? s->patches.count : 1); site++) {
        const uint64_t features = has_patches ? word_patch(&s->patches, bits, site) : bits;
        const uint64_t truths = s->truths[site] = features | ~features << n_features | hidden;
        if (has_patches) put_word(&s->falsities, site, ~truths);
        fired |= disjoint_words(&s->included, n_columns, ~truths);
    }
    return fired & ~UINT64_C(0) >> (64 - n_columns);
}

INLINE void pick_tiny_teachers(tiny_learner *s, uint64_t columns, uint64_t key,
                               int64_t first_clause) {
    FOR_EACH_BIT(column, columns) {
        const uint64_t sites =
            disjoint_words(&s->falsities, s->patches.count, word_at(&s->included, column)) &
            ~UINT64_C(0) >> (64 - s->patches.count);
        const int64_t rank =
            tmkit_below(tmkit_derive(key, first_clause + column), __builtin_popcountll(sites));
        s->teachers[column] = s->truths[nth_bit(sites, rank)];
    }
}

static int64_t sum_fired(const int32_t *weights, uint64_t fired) {
    int64_t sum = 0;
    FOR_EACH_BIT(column, fired) sum += weights[column];
    return sum;
}

/* Higher bits than the columns' are arbitrary. */
INLINE uint64_t select_tiny(const learner *l, int64_t n_columns, uint64_t key, int32_t chance) {
    uint64_t selected = 0;
    for (int64_t i = 0; i < n_columns; i += INT_LANES)
        selected |= (uint64_t)sign_bits(happens(*(uints *)(l->salts + i), key, chance)) << i;
    return selected;
}

static uint64_t unfrozen_columns(const learner *l) {
    uint64_t columns = ~UINT64_C(0) >> (64 - l->n_columns);
    for (int64_t column = 0; l->job.frozen && column < l->n_columns; column++)
        columns ^= (uint64_t)!!l->job.frozen[first_clause_of(l, 0) + column] << column;
    return columns;
}

/* One event, and the literals included after it. A wrong guess at its type would cost more than the
 * moves, so masks take the place of branches. */
INLINE uint64_t move_word(const tmkit_bank *bank, uint8_t *automata, event e, uint64_t truths,
                          uint64_t shown, bool is_ia, bool is_ii, bool boost, const limits *lim) {
    const uint64_t rewarded = truths & -(uint64_t)is_ia, pushed = ~truths & -(uint64_t)is_ii;
    const uint64_t rising = (rewarded | pushed) & shown;
    const uint64_t drawn = -(uint64_t)(e.can_hit & !is_ii) & (boost ? ~rewarded : ~UINT64_C(0));
    const bytes boundary = all_bytes(bank->n_states), top = all_bytes(2 * bank->n_states - 1);
    uint64_t included = 0;
    for (int lane = 0; lane < 64; lane += BYTE_LANES) {
        bytes *states = (bytes *)(automata + lane);
        flags rises = flags_of(rising >> lane);
        flags hit = hits(&e, *(uints *)(bank->salts + lane / 4)) & flags_of(drawn >> lane);
        if (lim) {
            const flags may_move = free_lanes(lim, *states, shown >> lane);
            rises &= may_move, hit &= may_move;
        }
        *states = step_up_to(step_down(*states, hit & ~rises), rises & ~hit, top);
        included |= bits_of(at_most(boundary, *states)) << lane;
    }
    return included;
}

/* The bank's own caches wait for the share's end. */
static void check_tiny(const tiny_learner *s) {
    const tmkit_bank *bank = s->base.job.bank;
    for (int64_t column = 0; column < s->base.n_columns; column++) {
        const int64_t clause = first_clause_of(&s->base, 0) + column;
        const uint64_t included = included_bits(bank, automata_of(bank, clause), 0);
        expect_fresh(word_at(&s->included, column) == included, "word of clause", clause);
    }
}

INLINE void walk_tiny(tiny_learner *s, const agenda *a, const bool has_patches, const limits *lim) {
    learner *l = &s->base;
    /* With copies, the compiler need not read their fields again after every store. */
    const learning_job job = l->job;
    const tmkit_bank bank = *job.bank;
    const tmkit_rule rule = *job.rule;
    const int64_t n_columns = l->n_columns, output = global_output(l, 0);
    const int64_t first_clause = job.first_clause + first_clause_of(l, 0);
    const int64_t chance = rule.forget_chances[0];
    const uint64_t moving = lim ? moving_bits(lim, 0) : bank.real_literals[0];
    const uint64_t learning = unfrozen_columns(l);
    const bool weighted = job.table->max_weight > 1 || !job.table->keep_sign;
    uint8_t *automata = automata_of(&bank, first_clause_of(l, 0));
    int32_t *weights = l->weights;
    for (int64_t visit = 0; visit < a->count; visit++) {
        const int64_t position = a->positions[visit];
        const uint64_t example = job.span->first_example + position;
        const uint64_t hidden = lim && lim->hides ? hidden_word(&l->job, position) : 0;
        const uint64_t fired = fire_tiny(s, job.geometry->bits[job.span->rows[position]], hidden,
                                         bank.n_features, n_columns, has_patches);
        uints sums = {0}; /* unsigned, as they wrap where they are not used */
        uint64_t against = 0;
        for (int64_t i = 0; i < n_columns; i += INT_LANES) {
            const ints some = *(ints *)(weights + i);
            sums += (uints)(some & lanes_of((uint32_t)(fired >> i)));
            against |= (uint64_t)sign_bits(some) << i;
        }
        const int64_t votes = l->sums_fit_lanes ? sum_lanes((ints)sums) : sum_fired(weights, fired);
        const correction wanted = correction_of(&job, position, output, votes,
                                                a->negatives ? a->negatives[position] : -1);
        const uint64_t select_key = lesson_key(job.select_stream, example, output);
        const uint64_t type_one = against ^ -(uint64_t)(wanted.direction > 0);
        const uint64_t by_one = select_tiny(l, n_columns, select_key, wanted.of_one);
        const uint64_t by_two =
            job.chances ? select_tiny(l, n_columns, select_key, wanted.of_two) : by_one;
        const uint64_t chosen = ((by_one & type_one) | (by_two & ~type_one & fired)) & learning;
        if (has_patches)
            pick_tiny_teachers(s, chosen & fired, lesson_key(job.site_stream, example, output),
                               first_clause);
        const uint64_t move_key = lesson_key(job.move_stream, example, output);
        FOR_EACH_BIT(column, chosen) {
            const uint64_t before = word_at(&s->included, column);
            const uint64_t truths = has_patches ? s->teachers[column] : s->truths[0];
            const bool in_budget = (uint64_t)__builtin_popcountll(before) <= (uint64_t)rule.budget;
            const uint64_t after =
                move_word(&bank, automata + 64 * column,
                          make_event(tmkit_derive(move_key, first_clause + column), chance, NULL),
                          truths, moving & ~hidden, (type_one & fired) >> column & in_budget,
                          ~type_one >> column & 1, rule.boost, lim);
            if (after != before) put_word(&s->included, column, after);
        }
        FOR_EACH_BIT(column, weighted ? chosen & fired : 0)
            weights[column] = changed_weight(job.table, weights[column], wanted.direction);
        if (CHECKS_CACHES) check_tiny(s);
    }
}

APART void walk_tiny_within_limits(tiny_learner *s, const agenda *a, const limits lim) {
    if (s->base.job.geometry->kind == TMKIT_GEOMETRY_FLAT) walk_tiny(s, a, false, &lim);
    else walk_tiny(s, a, true, &lim);
}

static void learn_tiny_share(learner *l, const agenda *a) {
    tiny_learner *s = (tiny_learner *)l;
    tmkit_bank *bank = l->job.bank;
    const int64_t first = first_clause_of(l, 0);
    for (int64_t column = 0; column < l->n_columns; column++)
        put_word(&s->included, column, included_bits(bank, automata_of(bank, first + column), 0));
    bound_sums(l, a->count);
    const limits lim = limits_of(bank, l->job.rule, l->job.hidden);
    if (lim.any) walk_tiny_within_limits(s, a, lim);
    else if (l->job.geometry->kind == TMKIT_GEOMETRY_FLAT) walk_tiny(s, a, false, NULL);
    else walk_tiny(s, a, true, NULL);
    for (int64_t column = 0; column < l->n_columns; column++) {
        bank->sizes[first + column] = __builtin_popcountll(word_at(&s->included, column));
        relist(bank, first + column);
    }
}

static const kind_steps TINY_STEPS = {.take_memory = find_tiny_patches, .walk = learn_tiny_share};

static void learn_tiny(shared_span *shared, team *t) {
    tiny_learner s = {0};
    learn_on_thread(&TINY_STEPS, &s.base, shared, t);
}

#endif
