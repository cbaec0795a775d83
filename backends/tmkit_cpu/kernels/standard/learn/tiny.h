/* Sequential learning for a class whose clauses, literals and patches each fit the bits of a word.
 *
 * Such a lesson has a few events of a few instructions each, so a lookahead, lists and a queue
 * would cost more than the learning. Here a clause is a word of included literals, and each example
 * is matched when its turn comes.
 *
 * The way from an example to its events is long, and their number cannot be guessed. But most
 * lessons change no literal, so the next one is planned before this one's events, and again if
 * they did.
 */
#ifndef TMKIT_CPU_STANDARD_LEARN_TINY_H
#define TMKIT_CPU_STANDARD_LEARN_TINY_H

#include "base/checks.h"
#include "learning/learner.h"
#include "learning/lessons.h"
#include "learning/policy.h"
#include "learning/sharing.h"
#include "learning/team.h"
#include "sites/window.h"
#include "sites/word_patches.h"
#include "standard/bank.h"
#include "standard/draws.h"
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
    uint64_t over_budget;  /* bits by column */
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

/* Which of the first `count` words share no bit with `word`. Higher bits are arbitrary. If
 * `halves`, the set's words have 32 bits at most. */
INLINE uint64_t disjoint_words(const word_set *set, int64_t count, uint64_t word,
                               const bool halves) {
    uint64_t found = 0;
    for (int64_t i = 0; i < count; i += INT_LANES) {
        uints shared = *(const uints *)(set->low + i) & (uint32_t)word;
        if (!halves) shared |= *(const uints *)(set->high + i) & (uint32_t)(word >> 32);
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

/* Open an image, and return the clauses that fire. Higher bits than the columns' are arbitrary. */
INLINE uint64_t fire_on_word_patches(tiny_learner *s, uint64_t bits, uint64_t hidden,
                                     int64_t n_features, int64_t n_columns) {
    uint64_t fired = 0;
    for (int64_t site = 0; site < s->patches.count; site++) {
        const uint64_t features = word_patch(&s->patches, bits, site);
        const uint64_t truths = s->truths[site] = features | ~features << n_features | hidden;
        put_word(&s->falsities, site, ~truths);
        fired |= disjoint_words(&s->included, n_columns, ~truths, false);
    }
    return fired;
}

INLINE void pick_tiny_teachers(tiny_learner *s, uint64_t columns, uint64_t key,
                               int64_t first_clause) {
    FOR_EACH_BIT(column, columns) {
        const uint64_t sites =
            disjoint_words(&s->falsities, s->patches.count, word_at(&s->included, column), false) &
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
        selected |= (uint64_t)sign_bits((ints)(draw_words(*(uints *)(l->salts + i), (uint32_t)key,
                                                          multiplier_of(key)) >>
                                               2) -
                                        chance)
                    << i;
    return selected;
}

static uint64_t unfrozen_columns(const learner *l) {
    uint64_t columns = ~UINT64_C(0) >> (64 - l->n_columns);
    for (int64_t column = 0; l->job.frozen && column < l->n_columns; column++)
        columns ^= (uint64_t)!!l->job.frozen[first_clause_of(l, 0) + column] << column;
    return columns;
}

/* What an event does to each literal. A wrong guess at its type would cost more than the moves, so
 * these take the place of branches. */
typedef struct {
    flags rising[64 / BYTE_LANES], drawn[64 / BYTE_LANES];
} word_moves;

INLINE word_moves moves_of(uint64_t truths, uint64_t shown, bool is_ia, bool is_ii, bool boost) {
    const uint64_t rewarded = truths & -(uint64_t)is_ia, pushed = ~truths & -(uint64_t)is_ii;
    const uint64_t drawn = ((uint64_t)is_ii - 1) & ~(rewarded & -(uint64_t)boost);
    word_moves it;
    for (int i = 0; i < 64 / BYTE_LANES; i++) {
        it.rising[i] = flags_of(((rewarded | pushed) & shown) >> i * BYTE_LANES);
        it.drawn[i] = flags_of((drawn & shown) >> i * BYTE_LANES);
    }
    return it;
}

/* One event, and the literals included after it. */
INLINE uint64_t move_word(const tmkit_bank *bank, uint8_t *automata, event e,
                          const word_moves *moves, const bool halves, const limits *lim) {
    const bytes boundary = all_bytes(bank->n_states), top = all_bytes(2 * bank->n_states - 1);
    uint64_t included = 0;
    for (int i = 0; i * BYTE_LANES < (halves ? 32 : 64); i++) {
        const bytes before = ((bytes *)automata)[i], raised = saturating_add(before, all_bytes(1));
        bytes after = choose(moves->rising[i], raised, before);
        if (__builtin_expect(e.can_hit, true)) {
            const bytes lowered =
                choose(moves->rising[i], before, saturating_sub(before, all_bytes(1)));
            after = choose(hits(&e, ((uints *)bank->salts)[i]),
                           choose(moves->drawn[i], lowered, after), after);
        }
        after = smaller(after, top);
        if (lim) after = choose(free_lanes(lim, before, ~UINT64_C(0)), after, before);
        ((bytes *)automata)[i] = after;
        included |= bits_of(at_most(boundary, after)) << i * BYTE_LANES;
    }
    return included;
}

INLINE void include_word(tiny_learner *s, int64_t column, uint64_t word) {
    const bool over = (uint64_t)__builtin_popcountll(word) > (uint64_t)s->base.job.rule->budget;
    put_word(&s->included, column, word);
    s->over_budget = (s->over_budget & ~(UINT64_C(1) << column)) | (uint64_t)over << column;
}

/* The bank's own caches wait for the share's end. */
static void check_tiny(const tiny_learner *s) {
    const tmkit_bank *bank = s->base.job.bank;
    for (int64_t column = 0; column < s->base.n_columns; column++) {
        const int64_t clause = first_clause_of(&s->base, 0) + column;
        const uint64_t included = included_bits(bank, automata_of(bank, clause), 0);
        const bool over =
            (uint64_t)__builtin_popcountll(included) > (uint64_t)s->base.job.rule->budget;
        expect_fresh(word_at(&s->included, column) == included &&
                         over == (s->over_budget >> column & 1),
                     "word of clause", clause);
    }
}

/* The kinds of class that get code of their own. A SMALL one has few enough clauses and literals
 * for one vector to hold them all, and a rule with no limits, unit weights and plain chances. */
enum { SMALL, ON_ROWS, ON_PATCHES, SMALL_COLUMNS = 16, SMALL_LITERALS = 32 };

/* What no learning changes about the coming examples, so that vectors can prepare it. */
enum { PREVIEW = MOST_DRAWS };
typedef struct {
    const int64_t *positions;
    uint64_t bits[PREVIEW], select_keys[PREVIEW], move_keys[PREVIEW];
    int32_t directions[PREVIEW]; /* where negatives are drawn uniformly */
} preview;

APART void make_preview(const learner *l, const agenda *a, int64_t first, int64_t count,
                        preview *restrict coming) {
    const learning_job *job = &l->job;
    const int64_t output = global_output(l, 0),
                  *positions = coming->positions = a->positions + first;
    for (int64_t i = 0; i < count; i++)
        coming->bits[i] = job->geometry->bits[job->span->rows[positions[i]]];
    for (int64_t i = 0; a->negatives && i < count; i++)
        coming->directions[i] =
            (job->span->targets[positions[i]] == output) - (a->negatives[positions[i]] == output);
    for (int64_t i = 0; i < count; i++) {
        const uint64_t example = job->span->first_example + positions[i];
        coming->select_keys[i] = lesson_key(job->select_stream, example, output);
        coming->move_keys[i] = lesson_key(job->move_stream, example, output);
    }
}

/* What holds for a whole share. */
typedef struct {
    tmkit_teaching teaching;
    int32_t small_chances[2 * SMALL_COLUMNS + 1]; /* by the votes in the lesson's direction */
    int64_t n_features, n_columns;
    uint64_t columns, learning; /* bits */
    uint64_t against;           /* with `unit_weights`, the columns of -1 */
    bool unit_weights;          /* all are 1 or -1, and stay so */
    bool plain_chances;         /* they follow from the votes and the preview's directions */
} tiny_terms;

static tiny_terms terms_of(const learner *l, const agenda *a) {
    const learning_job *job = &l->job;
    tiny_terms it = {.teaching = {.margin_cap = job->teaching->margin_cap,
                                  .margin_reciprocal = job->teaching->margin_reciprocal},
                     .n_features = job->bank->n_features,
                     .n_columns = l->n_columns,
                     .columns = ~UINT64_C(0) >> (64 - l->n_columns),
                     .learning = unfrozen_columns(l),
                     .unit_weights = job->table->max_weight == 1 && job->table->keep_sign,
                     .plain_chances = a->negatives && !job->chances && !job->taught};
    for (int64_t column = 0; column < l->n_columns; column++) {
        it.against |= (uint64_t)(l->weights[column] < 0) << column;
        it.unit_weights &= l->weights[column] == 1 || l->weights[column] == -1;
    }
    for (int votes = -SMALL_COLUMNS; votes <= SMALL_COLUMNS; votes++)
        it.small_chances[SMALL_COLUMNS + votes] = (int32_t)chance_of(job->teaching, votes, 1);
    return it;
}

/* A lesson, in bits by column. */
typedef struct {
    uint64_t hidden, truths; /* bits by literal; for patches, the learner has the truths */
    uint64_t chosen, fired, type_one;
    int32_t direction;
} tiny_lesson;

INLINE tiny_lesson plan_tiny(tiny_learner *s, const agenda *a, const tiny_terms *terms,
                             const preview *coming, int64_t i, const int kind, const limits *lim) {
    const learner *l = &s->base;
    const int64_t n_columns = kind == SMALL ? SMALL_COLUMNS : terms->n_columns,
                  position = coming->positions[i];
    const uint64_t bits = coming->bits[i];
    tiny_lesson it = {.hidden = lim && lim->hides ? hidden_word(&l->job, position) : 0};
    it.truths = bits | ~bits << terms->n_features | it.hidden;
    it.fired =
        terms->columns &
        (kind == ON_PATCHES ? fire_on_word_patches(s, bits, it.hidden, terms->n_features, n_columns)
                            : disjoint_words(&s->included, n_columns, ~it.truths, kind == SMALL));
    uint64_t against = terms->against;
    int64_t votes = __builtin_popcountll(it.fired) - 2 * __builtin_popcountll(it.fired & against);
    if (kind != SMALL && !terms->unit_weights) {
        uints sums = {0}; /* unsigned, as they wrap where they are not used */
        against = 0;
        for (int64_t column = 0; column < n_columns; column += INT_LANES) {
            const ints some = *(ints *)(l->weights + column);
            sums += (uints)(some & lanes_of((uint32_t)(it.fired >> column)));
            against |= (uint64_t)sign_bits(some) << column;
        }
        votes = l->sums_fit_lanes ? sum_lanes((ints)sums) : sum_fired(l->weights, it.fired);
    }
    const bool plain = kind == SMALL || terms->plain_chances;
    const int32_t direction = plain ? coming->directions[i] : 0;
    const correction wanted =
        kind == SMALL
            ? for_both_types(direction, terms->small_chances[SMALL_COLUMNS + direction * votes])
        : plain ? for_both_types(direction, chance_of(&terms->teaching, votes, direction))
                : correction_of(&l->job, position, global_output(l, 0), votes,
                                a->negatives ? a->negatives[position] : -1);
    const uint64_t by_one = select_tiny(l, n_columns, coming->select_keys[i], wanted.of_one);
    const uint64_t by_two = plain || !l->job.chances
                                ? by_one
                                : select_tiny(l, n_columns, coming->select_keys[i], wanted.of_two);
    it.direction = wanted.direction;
    it.type_one = against ^ -(uint64_t)(wanted.direction > 0);
    it.chosen = ((by_one & it.type_one) | (by_two & ~it.type_one & it.fired)) & terms->learning;
    return it;
}

INLINE void walk_tiny(tiny_learner *s, const agenda *a, const tiny_terms terms, const int kind,
                      const limits *lim) {
    learner *l = &s->base;
    const learning_job *job = &l->job;
    /* With a copy, the compiler need not read its fields again after every store. */
    const tmkit_bank bank = *job->bank;
    const int64_t first_clause = job->first_clause + first_clause_of(l, 0);
    const int64_t chance = job->rule->forget_chances[0];
    const bool boost = job->rule->boost;
    const bool weighted = kind != SMALL && (job->table->max_weight > 1 || !job->table->keep_sign);
    const uint64_t moving = lim ? moving_bits(lim, 0) : bank.real_literals[0];
    uint8_t *automata = automata_of(&bank, first_clause_of(l, 0));
    for (int64_t first = 0; first < a->count; first += PREVIEW) {
        const int64_t count = MIN(PREVIEW, a->count - first);
        preview coming;
        make_preview(l, a, first, count, &coming);
        /* Where vectors multiply 64 bits, drawing for every clause costs less than for the few
         * chosen. */
        const bool draws_ahead = kind == SMALL && LEVEL == LEVEL_AVX512;
        event_draws draws[SMALL_COLUMNS];
        for (int64_t column = 0; draws_ahead && column < terms.n_columns; column++)
            for (int64_t i = 0; i < count; i++)
                draw_event(&draws[column], i, coming.move_keys[i], first_clause + column, chance);
        tiny_lesson next = plan_tiny(s, a, &terms, &coming, 0, kind, lim);
        for (int64_t i = 0; i < count; i++) {
            const tiny_lesson it = next;
            const uint64_t shown = moving & ~it.hidden,
                           rewarded = it.type_one & it.fired & ~s->over_budget;
            if (kind == ON_PATCHES)
                pick_tiny_teachers(s, it.chosen & it.fired,
                                   lesson_key(job->site_stream,
                                              job->span->first_example + coming.positions[i],
                                              global_output(l, 0)),
                                   first_clause);
            FOR_EACH_BIT(column, weighted ? it.chosen & it.fired : 0)
                l->weights[column] = changed_weight(job->table, l->weights[column], it.direction);
            const bool goes_on = i + 1 < count;
            if (kind != ON_PATCHES && goes_on)
                next = plan_tiny(s, a, &terms, &coming, i + 1, kind, lim);
            const word_moves by_type[3] = {moves_of(it.truths, shown, false, true, boost),
                                           moves_of(it.truths, shown, false, false, boost),
                                           moves_of(it.truths, shown, true, false, boost)};
            const uint64_t move_key = coming.move_keys[i];
            bool changes = false;
            FOR_EACH_BIT(column, it.chosen) {
                const bool is_one = it.type_one >> column & 1, is_ia = rewarded >> column & 1;
                const word_moves own = moves_of(s->teachers[column], shown, is_ia, !is_one, boost);
                const event e =
                    draws_ahead
                        ? drawn_event(&draws[column], i)
                        : make_event(tmkit_derive(move_key, first_clause + column), chance, NULL);
                const uint64_t after = move_word(
                    &bank, automata + 64 * column, e,
                    kind == ON_PATCHES ? &own : &by_type[is_one + is_ia], kind == SMALL, lim);
                if (after ==
                    (kind == SMALL ? s->included.low[column] : word_at(&s->included, column)))
                    continue;
                include_word(s, column, after);
                changes = true;
            }
            if ((kind == ON_PATCHES || changes) && goes_on)
                next = plan_tiny(s, a, &terms, &coming, i + 1, kind, lim);
            if (CHECKS_CACHES) check_tiny(s);
        }
    }
}

APART void walk_small(tiny_learner *s, const agenda *a, const tiny_terms *terms) {
    note_path("small class");
    walk_tiny(s, a, *terms, SMALL, NULL);
}

APART void walk_tiny_within_limits(tiny_learner *s, const agenda *a, const tiny_terms *terms,
                                   const limits lim) {
    if (s->base.job.geometry->kind == TMKIT_GEOMETRY_FLAT) walk_tiny(s, a, *terms, ON_ROWS, &lim);
    else walk_tiny(s, a, *terms, ON_PATCHES, &lim);
}

static void learn_tiny_share(learner *l, const agenda *a) {
    tiny_learner *s = (tiny_learner *)l;
    tmkit_bank *bank = l->job.bank;
    const int64_t first = first_clause_of(l, 0);
    for (int64_t column = 0; column < l->n_columns; column++)
        include_word(s, column, included_bits(bank, automata_of(bank, first + column), 0));
    bound_sums(l, a->count);
    const limits lim = limits_of(bank, l->job.rule, l->job.hidden);
    const tiny_terms terms = terms_of(l, a);
    const bool small = l->n_columns <= SMALL_COLUMNS && bank->n_literals <= SMALL_LITERALS &&
                       terms.unit_weights && terms.plain_chances;
    if (lim.any) walk_tiny_within_limits(s, a, &terms, lim);
    else if (l->job.geometry->kind != TMKIT_GEOMETRY_FLAT) walk_tiny(s, a, terms, ON_PATCHES, NULL);
    else if (small) walk_small(s, a, &terms);
    else walk_tiny(s, a, terms, ON_ROWS, NULL);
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
