/* Predicting a few flat rows, with planes that run across clauses.
 *
 * A literal's *holders* are the clauses that include it, and a row rules out the holders of its
 * false literals. The bank keeps this index until a clause changes. Weights are read on each call.
 *
 * The index takes about an eighth of the automata's memory. The second call after learning builds
 * it.
 */
#ifndef TMKIT_CPU_STANDARD_PREDICT_FEW_ROWS_H
#define TMKIT_CPU_STANDARD_PREDICT_FEW_ROWS_H

#include "standard/bank.h"
#include "voting/tiles.h"

enum { HOLDER_PLANES = 4, HOLDER_CLAUSES = HOLDER_PLANES * PLANE_SITES };

/* The holders of one literal among HOLDER_CLAUSES clauses. */
typedef struct {
    plane planes[HOLDER_PLANES];
} holders;

struct holder_index {
    holders *of;        /* [run of clauses][literal] */
    holders *empty;     /* [run]: the clauses with no literal */
    uint64_t *held;     /* [run][word]: bits of the literals with any holder there */
    uint64_t *literals; /* of the row at hand */
    holders *ruled_out; /* [run], likewise, and one more to read past the end */
};

INLINE void add_holder(holders *it, int64_t clause) {
    add_site(&it->planes[clause % HOLDER_CLAUSES / PLANE_SITES], clause % PLANE_SITES);
}

static struct holder_index *index_holders(scratch *memory, const tmkit_bank *bank) {
    const int64_t n_runs = CEIL_DIV(bank->n_clauses, HOLDER_CLAUSES);
    struct holder_index *index = TAKE(memory, struct holder_index, 1);
    const struct holder_index it = {
        TAKE(memory, holders, (n_runs * bank->n_literals)), TAKE(memory, holders, n_runs),
        TAKE(memory, uint64_t, (n_runs * bank->literal_words)),
        TAKE(memory, uint64_t, bank->literal_words), TAKE(memory, holders, n_runs + 1)};
    uint32_t *spare = TAKE(memory, uint32_t, bank->n_literals);
    if (memory->failed) return NULL;
    memset(it.of, 0, n_runs * bank->n_literals * sizeof(holders));
    memset(it.empty, 0, n_runs * sizeof(holders));
    memset(it.held, 0, n_runs * bank->literal_words * sizeof(uint64_t));
    memset(it.ruled_out, 0, (n_runs + 1) * sizeof(holders));
    for (int64_t clause = 0; clause < bank->n_clauses; clause++) {
        const int64_t run = clause / HOLDER_CLAUSES, size = bank->sizes[clause];
        const uint32_t *list = size > bank->list_capacity ? spare : list_of(bank, clause);
        if (list == spare) list_literals(bank, clause, spare, size);
        if (!size) add_holder(&it.empty[run], clause);
        for (int64_t i = 0; i < size; i++) {
            add_holder(&it.of[run * bank->n_literals + list[i]], clause);
            it.held[run * bank->literal_words + list[i] / 64] |= UINT64_C(1) << list[i] % 64;
        }
    }
    *index = it;
    return index;
}

/* NULL the first time after a change, since learning may well go on. Also NULL if the clauses are
 * so few that the index would be large beside their states, or if there is no memory for it. */
static const struct holder_index *settled_holders(tmkit_bank *bank) {
    if (!bank->settled) {
        release(&bank->holder_memory);
        bank->holder_memory.failed = false;
        bank->holders = NULL;
        bank->settled = true;
    } else if (!bank->holders && !bank->holder_memory.failed &&
               (bank->n_clauses >= HOLDER_CLAUSES / 4 || bank->n_literals <= 4096)) {
        bank->holders = index_holders(&bank->holder_memory, bank);
    }
    return bank->holders;
}

/* The sum of `count` weights, less those whose bits from `first` on are set in `ruled_out`. */
static int64_t sum_weights(const int32_t *weights, int64_t count, const uint8_t *ruled_out,
                           int64_t first) {
    enum { STEP_BITS = 32, WITHOUT_OVERFLOW = 1 << 15 };
    int64_t total = 0, i = 0;
    while (i + STEP_BITS <= count) {
        /* The high halves are summed exactly, and the wrapped sum then tells the low ones. */
        uints wrapped = {0};
        ints high = {0};
        for (const int64_t end = MIN(count, i + WITHOUT_OVERFLOW); i + STEP_BITS <= end;
             i += STEP_BITS) {
            uint64_t bits;
            memcpy(&bits, ruled_out + (uint64_t)(first + i) / 8, sizeof bits);
            bits >>= (uint64_t)first % 8;
            for (int lane = 0; lane < STEP_BITS; lane += INT_LANES) {
                ints some;
                memcpy(&some, weights + i + lane, sizeof some);
                some &= ~lanes_of((uint32_t)(bits >> lane));
                wrapped += (uints)some;
                high += some >> 16;
            }
        }
        total +=
            (int64_t)sum_lanes(high) * 65536 + sum_lanes((ints)(wrapped - ((uints)high << 16)));
    }
    for (; i < count; i++)
        total += weights[i] & ((ruled_out[(first + i) / 8] >> (first + i) % 8 & 1) - 1);
    return total;
}

static void predict_row(const tmkit_bank *bank, const struct holder_index *index,
                        const prediction_job *job, int64_t row) {
    const tmkit_vote_table *table = job->table;
    spell_literals(bank, job->geometry->bits + row * bank->feature_words, index->literals);
    for (int64_t run = 0; run * HOLDER_CLAUSES < bank->n_clauses; run++) {
        const uint64_t *held = index->held + run * bank->literal_words;
        const holders *of = index->of + run * bank->n_literals;
        plane out[HOLDER_PLANES];
        for (int i = 0; i < HOLDER_PLANES; i++)
            out[i] = job->learning ? NO_SITES : index->empty[run].planes[i];
        for (int64_t word = 0; word < bank->literal_words; word++)
            FOR_EACH_BIT(bit, held[word] & ~index->literals[word])
                for (int i = 0; i < HOLDER_PLANES; i++) out[i] |= of[64 * word + bit].planes[i];
        for (int i = 0; i < HOLDER_PLANES; i++) index->ruled_out[run].planes[i] = out[i];
    }
    const int64_t per_output = table->clauses_per_output;
    if (!table->weights) {
        const uint64_t *ruled_out = (const uint64_t *)index->ruled_out;
        for (int64_t first = 0; first < per_output; first += 64)
            spell_outputs(~ruled_out[first / 64], MIN(64, per_output - first),
                          outputs_of_example(job, row) + first);
        return;
    }
    for (int64_t output = 0; output < table->n_outputs; output++)
        job->votes[(row - job->start) * table->n_outputs + output] =
            sum_weights(table->weights + output * per_output, per_output,
                        (const uint8_t *)index->ruled_out, table->shared ? 0 : output * per_output);
}

/* False if the rows must go as a tile. */
static bool predict_few_rows(tmkit_bank *bank, const prediction_job *job) {
    enum { FEW_ROWS = 16 };
    if (job->geometry->kind != TMKIT_GEOMETRY_FLAT || job->stop - job->start > FEW_ROWS)
        return false;
    const struct holder_index *index = settled_holders(bank);
    for (int64_t row = job->start; index && row < job->stop; row++)
        predict_row(bank, index, job, row);
    return index;
}

#endif
