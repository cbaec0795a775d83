/* Feedback for conv clauses, one type and a few clauses at a time: first all their patches, then
 * all their sweeps, and then their lists. Short loops leave few branches to guess.
 *
 * A clause that fired goes by itself if it has several events in a commit, or under limits or a
 * hard budget.
 */
#ifndef TMKIT_CPU_STANDARD_LEARN_BY_TYPE_H
#define TMKIT_CPU_STANDARD_LEARN_BY_TYPE_H

#include "base/checks.h"
#include "learning/lessons.h"
#include "sites/patch_cutter.h"
#include "standard/bank.h"
#include "standard/learn/learner.h"
#include "standard/moves.h"

enum { MOVED_AT_ONCE = 32 };

/* The clauses that have lost literals, or those that have gained some. */
typedef struct {
    int64_t count;
    uint32_t columns[MOVED_AT_ONCE];
    /* Bits by literal for each, with room for a `bit_filter`. Literal -1 is there too, and is 0. */
    uint64_t *crossed;
    int64_t n_words;
    uint64_t *features, *rising; /* of their patches, `pitch` words for each */
    int64_t pitch;
} changed_clauses;

/* How a learner keeps up with its clauses, whose sizes are kept true for it. */
typedef struct {
    void (*prefetch)(const learner *l, int64_t cell);
    void (*follow_losses)(learner *l, int64_t block, const changed_clauses *shrunk);
    void (*follow_gains)(learner *l, int64_t block, const changed_clauses *grown);
} follower;

static changed_clauses take_changed_clauses(scratch *memory, const tmkit_bank *bank) {
    enum { LINE = CACHE_LINE / 8 };
    changed_clauses it = {.n_words = ROUND_UP(MAX(FILTER_BITS / 64, bank->literal_words + 1), LINE),
                          .pitch = ROUND_UP(bank->literal_words, LINE) + LINE};
    const int64_t room = LINE + MOVED_AT_ONCE * (it.n_words + 2 * it.pitch);
    uint64_t *words = TAKE(memory, uint64_t, room);
    if (!words) return it;
    it.crossed = (uint64_t *)memset(words, 0, 8 * room) + LINE;
    it.features = it.crossed + MOVED_AT_ONCE * it.n_words;
    it.rising = it.features + MOVED_AT_ONCE * it.pitch;
    return it;
}

INLINE uint64_t *crossed_by(const changed_clauses *changed, int64_t i) {
    return changed->crossed + i * changed->n_words;
}

/* For a clause that has had one event by itself, and whose crossings the mover still has. */
INLINE void follow_one(const follower *f, standard_learner *s, int64_t block, int64_t column,
                       int type, changed_clauses *changed) {
    memset(changed->crossed, 0, 8 * changed->n_words);
    for (const crossing *c = s->mover.crossings; c < s->mover.crossings + s->mover.n_crossings; c++)
        changed->crossed[c->word] = c->lost | c->gained;
    changed->count = 1, changed->columns[0] = (uint32_t)column;
    (type == TMKIT_TYPE_IB ? f->follow_losses : f->follow_gains)(&s->base, block, changed);
}

/* The step `forget`. */
INLINE void forget_by_type(const follower *f, standard_learner *s, int64_t block, const lesson *it,
                           const uint32_t *columns, int64_t count, changed_clauses *shrunk) {
    learner *l = &s->base;
    tmkit_bank *bank = l->job.bank;
    const int64_t first = first_clause_of(l, block), chance = l->job.rule->forget_chances[0];
    for (; count > 0; count -= MOVED_AT_ONCE, columns += MOVED_AT_ONCE) {
        int64_t n_shrunk = 0;
        for (int64_t i = 0; i < MIN(count, MOVED_AT_ONCE); i++) {
            const int64_t clause = first + columns[i];
            const event e = make_event(event_key(l, it, clause), chance, NULL);
            if (!e.can_hit) continue;
            f->prefetch(l, block * l->stride + columns[i]);
            const int32_t n_lost =
                forget_and_count(bank, &s->mover, automata_of(bank, clause),
                                 automata_of(bank, first + columns[i + FETCH_AHEAD]), e,
                                 crossed_by(shrunk, n_shrunk));
            bank->sizes[clause] -= n_lost;
            shrunk->columns[n_shrunk] = columns[i];
            n_shrunk += n_lost != 0;
        }
        s->n_changes += shrunk->count = n_shrunk;
        f->follow_losses(l, block, shrunk);
    }
}

/* The true literals of a patch, or with a `flip` of all ones the false. Vectors reach past both. */
INLINE void spell_rising(const tmkit_bank *bank, const uint64_t *features, uint64_t flip,
                         uint64_t *rising) {
    const uint64_t whole = (uint64_t)bank->n_features / 64, shift = (uint64_t)bank->n_features % 64;
    const uint64_t n_words = bank->literal_words, real = bank->real_literals[n_words - 1];
    for (uint64_t word = 0; word < whole; word += PLANE_WORDS)
        *(plane *)(rising + word) = *(const plane *)(features + word) ^ flip;
    for (uint64_t word = 0; whole + word < n_words; word += PLANE_WORDS) {
        plane before;
        memcpy(&before, features + word - 1, sizeof before);
        const plane negated =
            (*(const plane *)(features + word) << shift | before >> 1 >> (63 - shift)) ^ ~flip;
        memcpy(rising + whole + word, &negated, sizeof negated);
    }
    rising[whole] = ((features[whole] & ~(~UINT64_C(0) << shift)) | ~features[0] << shift) ^ flip;
    rising[n_words - 1] &= real;
}

/* Type Ia or II for clauses that fired. `columns` has room for FETCH_AHEAD more. */
INLINE void reinforce_columns(const follower *f, standard_learner *s, int64_t block,
                              const lesson *it, uint32_t *columns, int64_t count, const int type,
                              changed_clauses *grown) {
    learner *l = &s->base;
    /* With a copy, the compiler need not read its fields again after every store. */
    const tmkit_bank bank = *l->job.bank;
    const teacher *t = &s->teachers[it->number];
    const int64_t first = first_clause_of(l, block), chance = l->job.rule->forget_chances[0];
    const int64_t pitch = grown->pitch;
    const bool boost = l->job.rule->boost;
    for (int i = 0; count && i < FETCH_AHEAD; i++) columns[count + i] = columns[count - 1];
    for (; count > 0; count -= MOVED_AT_ONCE, columns += MOVED_AT_ONCE) {
        note_path(type == TMKIT_TYPE_IA ? "rewards by type" : "pushes by type");
        const int64_t n = MIN(count, MOVED_AT_ONCE);
        uint32_t patches[MOVED_AT_ONCE];
        for (int64_t i = 0; i < n; i++) patches[i] = (uint32_t)t->sites[columns[i]];
        cut_by_plan(t->example.plan, l->job.geometry, t->example.row, patches, n, grown->features,
                    pitch);
        for (int64_t i = 0; i < n; i++)
            spell_rising(&bank, grown->features + i * pitch, -(uint64_t)(type == TMKIT_TYPE_II),
                         grown->rising + i * pitch);
        int64_t n_grown = 0;
        for (int64_t i = 0; i < n; i++) {
            const int64_t clause = first + columns[i];
            const event e = make_event(event_key(l, it, clause), chance, NULL);
            f->prefetch(l, block * l->stride + columns[i]);
#define AS(boost)                                                                                  \
    reinforce_and_count(&bank, automata_of(&bank, clause),                                         \
                        automata_of(&bank, first + columns[i + FETCH_AHEAD / 2]), &e,              \
                        grown->rising + i * pitch, type, boost, crossed_by(grown, n_grown))
            const int32_t n_gained = boost || type == TMKIT_TYPE_II ? AS(true) : AS(false);
#undef AS
            bank.sizes[clause] += n_gained;
            grown->columns[n_grown] = columns[i];
            n_grown += n_gained != 0;
        }
        s->n_changes += grown->count = n_grown;
        f->follow_gains(l, block, grown);
    }
}

/* The step `teach_block`, for the clauses that fired and have only one event in this commit. Those
 * over their budget are left to forget. */
INLINE void reinforce_by_type(const follower *f, standard_learner *s, int64_t block,
                              int64_t n_lessons, changed_clauses *grown) {
    learner *l = &s->base;
    const tmkit_rule *rule = l->job.rule;
    if (!l->forgets_apart || rule->hard_budget || s->mover.limits.any ||
        !tmkit_hit_threshold(0, rule->forget_chances[0]))
        return;
    const tmkit_vote_table table = *l->job.table;
    const int32_t *sizes = l->job.bank->sizes + first_clause_of(l, block);
    const int64_t n_words = CEIL_DIV(l->stride, 64);
    column_bits *twice = (column_bits *)l->taught;
    for (int64_t word = 0; word < n_words; word++) {
        uint64_t once = 0, again = 0;
        for (int64_t i = 0; i < n_lessons; i++) {
            const uint64_t chosen = ((column_bits *)l->of_block[i]->chosen)[word];
            again |= once & chosen, once |= chosen;
        }
        twice[word] = again;
    }
    for (int64_t i = 0; i < n_lessons; i++) {
        const lesson *it = l->of_block[i];
        column_bits *chosen = (column_bits *)it->chosen;
        uint32_t *pushed = l->touched, *rewarded = l->forgetting;
        int32_t *weights = l->weights + it->output * l->stride;
        int64_t count = 0, n_pushed = 0, n_rewarded = 0;
        for (int64_t word = 0; word < n_words; word++) {
            const uint64_t bits = chosen[word] & ((column_bits *)it->fired)[word] & ~twice[word];
            count = append_columns(pushed, count, word, bits);
            chosen[word] ^= bits;
        }
        for (int64_t at = 0, direction = it->direction; at < count; at++) {
            const uint32_t column = pushed[n_pushed] = rewarded[n_rewarded] = pushed[at];
            const bool type_one = (weights[column] >= 0) == (direction > 0);
            const bool forgets = type_one & ((uint64_t)sizes[column] > (uint64_t)rule->budget);
            weights[column] = changed_weight(&table, weights[column], direction);
            n_pushed += !type_one, n_rewarded += type_one & !forgets;
            it->chosen[column / 32] |= (uint32_t)forgets << column % 32;
            it->fired[column / 32] ^= (uint32_t)forgets << column % 32;
        }
        reinforce_columns(f, s, block, it, pushed, n_pushed, TMKIT_TYPE_II, grown);
        reinforce_columns(f, s, block, it, rewarded, n_rewarded, TMKIT_TYPE_IA, grown);
    }
}

#endif
