/* The commit of one example on clauses that have marks, with no dropped literals.
 *
 * An example only raises its true literals, and Type I only lowers its false ones. So a clause's
 * events may come one after another, if Type II is first and the insertions are last. Each lesson
 * then gives each type of event to a list of clauses, in a loop with nothing to decide.
 */
#ifndef TMKIT_CPU_SPARSE_MARKED_LESSONS_H
#define TMKIT_CPU_SPARSE_MARKED_LESSONS_H

#include "learning/learner.h"
#include "learning/lessons.h"
#include "sparse/insertion.h"
#include "sparse/marks.h"
#include "sparse/moves.h"
#include "sparse/short_lists.h"

/* The chosen clauses that fired in a lesson. */
typedef struct {
    uint32_t *pushed, *reinforced; /* columns */
    int64_t n_pushed, n_reinforced;
} firing_columns;

/* Some clauses that are side by side. */
typedef struct {
    learner *learner;
    const sparse_mover *mover;
    int64_t first_clause;
    int64_t place;    /* of the example in the lookahead */
    slot_marks marks; /* of the first */
    uint32_t *fired;
    uint32_t *columns; /* room for all, and a vector more */
    roomy_list *roomy; /* room for all */
} marked_block;

static firing_columns *take_firing_columns(scratch *memory, const learner *l) {
    const int64_t each = l->n_columns + 1; /* appending writes one ahead */
    firing_columns *lists = TAKE(memory, firing_columns, l->most_lessons);
    uint32_t *room = take_bytes(memory, l->most_lessons, 8 * each);
    for (int64_t i = 0; !memory->failed && i < l->most_lessons; i++, room += 2 * each)
        lists[i] = (firing_columns){.pushed = room, .reinforced = room + each};
    return lists;
}

INLINE int64_t list_chosen(const marked_block *b, const lesson *it, const bool fired) {
    const learner *l = b->learner;
    int64_t count = 0;
    for (int64_t word = 0, n_words = CEIL_DIV(l->stride, 64); word < n_words; word++) {
        const uint64_t firing = ((column_bits *)it->fired)[word];
        count = list_many_bits(b->columns + count, (uint32_t)(64 * word),
                               ((column_bits *)it->chosen)[word] & (fired ? firing : ~firing)) -
                b->columns;
    }
    return count;
}

/* All that depends on the clauses as they were before the commit, and the weights. A clause over
 * its budget is noted as silent, which turns its Type Ia into Type Ib. */
static void sort_firing(const marked_block *b, const lesson *it, sparse_lesson *example,
                        firing_columns *lists) {
    const learner *l = b->learner;
    const sparse_bank *bank = b->mover->bank;
    const tmkit_vote_table table = *l->job.table;
    const uint64_t budget = b->mover->rule.budget;
    const int32_t direction = it->direction, *sizes = bank->sizes + b->first_clause;
    int32_t *weights = l->weights + it->output * l->stride;
    uint32_t *pushed = lists->pushed, *reinforced = lists->reinforced;
    for (const uint32_t *next = b->columns, *end = next + list_chosen(b, it, true); next < end;
         next++) {
        const uint32_t column = *pushed = *reinforced = *next;
        const bool type_one = (weights[column] ^ direction) >= 0;
        weights[column] = changed_weight(&table, weights[column], direction);
        pushed += !type_one;
        reinforced += type_one;
        if (budget == UINT64_MAX) continue;
        const bool over = type_one & ((uint64_t)sizes[column] > budget);
        it->fired[column / 32] ^= (uint32_t)over << column % 32;
        reinforced -= over;
    }
    lists->n_pushed = pushed - lists->pushed;
    lists->n_reinforced = reinforced - lists->reinforced;
    for (int64_t i = 0; i < lists->n_reinforced && example->n_held; i++)
        reduce_held(bank, b->first_clause + lists->reinforced[i], example);
}

/* The parts of each clause's key, as in an `event`, each repeated to fill 32 bits. */
typedef struct {
    uint32_t key_low[BUNCH], multiplier[BUNCH], highest_hit[BUNCH], can_hit[BUNCH];
} bunch_draws;

INLINE void draw_for_bunch(const marked_block *b, const lesson *it, const uint32_t *columns,
                           int64_t count, bunch_draws *restrict draws) {
    const int64_t chance = b->mover->rule.forget_chance;
    for (int64_t i = 0; i < count; i++) {
        const event e =
            make_event(event_key(b->learner, it, b->first_clause + columns[i]), chance, NULL);
        draws->key_low[i] = e.key_low, draws->multiplier[i] = e.multiplier;
        draws->highest_hit[i] = e.highest_hit * 0x01010101u, draws->can_hit[i] = e.can_hit;
    }
}

/* One event for each of a bunch of clauses, which the same sweep matches again. */
INLINE void sweep_bunch(const marked_block *b, const sparse_bank bank, const bunch_draws *draws,
                        const uint32_t *columns, int64_t count, bytes *failed, const int type) {
    const bytes boundary = all_bytes(SPARSE_BOUNDARY), row = all_bytes(1 << b->place % 8),
                none = {0};
    const bytes lowest = all_bytes(SPARSE_BOUNDARY - bank.threshold);
    const bool boost = b->mover->rule.boost;
    const int64_t first_clause = b->first_clause;
    const uint8_t *all_marks = marks_of_octet(b->marks, b->marks.octet);
    uint8_t *all_states = bank.states + first_slot(&bank, first_clause, 0);
    int32_t *sizes = bank.sizes + first_clause;
    for (int64_t i = 0; i < count; i++) {
        const int64_t column = columns[i];
        const uint8_t *marks = all_marks + first_slot(&bank, column, 0);
        uint8_t *states = all_states + first_slot(&bank, column, 0);
        const bool can_hit = type != TMKIT_TYPE_II && draws->can_hit[i];
        const uint32_t key_low = can_hit ? draws->key_low[i] : 0,
                       multiplier = can_hit ? draws->multiplier[i] : 0;
        const bytes highest_hit = (bytes)((uints){0} + (can_hit ? draws->highest_hit[i] : 0));
        bytes failing = none;
        int32_t size = 0;
        FOR_EACH_VECTOR(at, &bank, first_clause + column) {
            const bytes before = *(bytes *)(states + at), mark = *(const bytes *)(marks + at);
            const flags is_false = has_place(mark, row);
            const uints salts = *(const uints *)((const uint8_t *)bank.salts + at);
            const flags hit =
                can_hit ? at_most((bytes)draw_words(salts, key_low, multiplier), highest_hit)
                        : flags_of(0);
            bytes after = type == TMKIT_TYPE_II
                              ? step_up(before, is_false & ~at_most(boundary, before))
                              : step_down(before, hit);
            if (type == TMKIT_TYPE_IA) {
                const bytes raised = saturating_add(before, all_bytes(1));
                after = choose(is_false, after, boost ? raised : choose(hit, before, raised));
            }
            /* One step leaves a free slot below the lowest state too. */
            *(bytes *)(states + at) = choose(at_most(lowest, after), after, none);
            const flags included = at_most(boundary, after);
            size += __builtin_popcountll(bits_of(included));
            failing |= choose(included, mark, none);
        }
        sizes[column] = size;
        failed[i] = failing;
    }
}

INLINE void sweep_marked_as(const marked_block *b, const lesson *it, const uint32_t *columns,
                            int64_t n_columns, const int type) {
    /* On a copy of the bank, which no store to a state can change, each branch gets its own loops.
     */
    const sparse_bank bank = *b->mover->bank;
    bunch_draws draws;
    bytes failed[BUNCH];
    _Alignas(plane) uint64_t matched[BUNCH];
    for (const uint32_t *end = columns + n_columns; columns < end; columns += BUNCH) {
        const int64_t count = MIN(BUNCH, end - columns);
        if (type != TMKIT_TYPE_II) draw_for_bunch(b, it, columns, count, &draws);
        if (bank.reaches) sweep_bunch(b, bank, &draws, columns, count, failed, type);
        else sweep_bunch(b, with_short_lists(bank), &draws, columns, count, failed, type);
        find_unmarked(failed, count, b->marks.octet, matched);
        for (int64_t i = 0; i < count; i++) b->fired[columns[i]] = (uint32_t)matched[i];
    }
}

APART void sweep_marked(const marked_block *b, const lesson *it, const uint32_t *columns,
                        int64_t count, int type) {
    if (type == TMKIT_TYPE_II) sweep_marked_as(b, it, columns, count, TMKIT_TYPE_II);
    else if (type == TMKIT_TYPE_IA) sweep_marked_as(b, it, columns, count, TMKIT_TYPE_IA);
    else sweep_marked_as(b, it, columns, count, TMKIT_TYPE_IB);
}

/* Most lists are full. The others are found first, so that their features can be fetched in time.
 */
INLINE void insert_one_by_one(const marked_block *b, const sparse_bank bank,
                              const sparse_lesson *example, const firing_columns *lists,
                              int64_t negated) {
    enum { AHEAD = 3 };
    const int64_t first = b->first_clause;
    uint32_t *restrict roomy = b->columns;
    int64_t count = 0;
    for (const uint32_t *next = lists->pushed, *end = next + lists->n_pushed; next < end; next++) {
        roomy[count] = *next;
        count += count_free(&bank, first + *next, negated) != 0;
    }
    for (int64_t i = 0; i < MIN(AHEAD, count); i++)
        prefetch_features(&bank, first + roomy[i], negated);
    for (int64_t i = 0; i < count; i++) {
        prefetch_features(&bank, first + roomy[MIN(i + AHEAD, count - 1)], negated);
        const slot_marks marks = later_marks(b->marks, &bank, roomy[i]);
        fill_list(&b->mover->inserter, &bank, first + roomy[i], negated, example, &marks);
    }
}

INLINE void insert_into_short_lists(const marked_block *b, const sparse_lesson *example,
                                    const firing_columns *lists, int64_t negated) {
    const sparse_bank *bank = b->mover->bank;
    const list_run run = {bank, first_slot(bank, b->first_clause, negated),
                          marks_of_list(b->marks, bank, negated)};
    const uint32_t pitch = (uint32_t)bank->clause_slots;
    for (int64_t i = 0; i < lists->n_pushed; i++) b->columns[i] = lists->pushed[i] * pitch;
    fill_short_lists(&run, b->columns, lists->n_pushed, b->roomy, example, negated);
}

APART void insert_marked(const marked_block *b, sparse_lesson *example,
                         const firing_columns *lists) {
    const sparse_bank bank = *b->mover->bank;
    list_false_literals(b->mover->bank, example, &(literal_dropout){0});
    for (int64_t negated = 0; negated < bank.n_lists; negated++) {
        if (!example->n_false[negated]) continue;
        if (bank.reaches) insert_one_by_one(b, bank, example, lists, negated);
        else if (LEVEL == LEVEL_BASELINE) /* which has no instruction to pack lanes */
            insert_one_by_one(b, with_short_lists(bank), example, lists, negated);
        else insert_into_short_lists(b, example, lists, negated);
    }
}

/* The lessons are the learner's `of_block`. */
static void commit_marked(const marked_block *b, int64_t n_lessons, sparse_lesson *examples,
                          firing_columns *lists) {
    note_path(b->mover->bank->reaches ? "marks on long lists" : "marks on short lists");
    const lesson *const *lessons = b->learner->of_block;
    for (int64_t i = 0; i < n_lessons; i++)
        sort_firing(b, lessons[i], &examples[lessons[i]->number], &lists[i]);
    for (int64_t i = 0; i < n_lessons; i++)
        sweep_marked(b, lessons[i], lists[i].pushed, lists[i].n_pushed, TMKIT_TYPE_II);
    for (int64_t i = 0; i < n_lessons; i++) {
        sweep_marked(b, lessons[i], lists[i].reinforced, lists[i].n_reinforced, TMKIT_TYPE_IA);
        sweep_marked(b, lessons[i], b->columns, list_chosen(b, lessons[i], false), TMKIT_TYPE_IB);
    }
    for (int64_t i = 0; i < n_lessons; i++)
        if (lists[i].n_pushed) insert_marked(b, &examples[lessons[i]->number], &lists[i]);
}

#endif
