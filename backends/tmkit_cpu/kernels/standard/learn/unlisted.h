/* A learner that matches patterns lets the lists of the clauses it changes wait for the share's
 * end. */
#ifndef TMKIT_CPU_STANDARD_LEARN_UNLISTED_H
#define TMKIT_CPU_STANDARD_LEARN_UNLISTED_H

#include "learning/learner.h"
#include "standard/bank.h"

/* By cell: whether its list is waiting. */
static bool *take_unlisted(scratch *memory, const learner *l) {
    bool *unlisted = TAKE(memory, bool, l->n_cells);
    return unlisted ? memset(unlisted, 0, l->n_cells) : NULL;
}

static void relist_unlisted(const learner *l, bool *unlisted) {
    for (int64_t block = 0; block < l->n_blocks; block++)
        for (int64_t column = 0; column < l->n_columns; column++)
            if (unlisted[block * l->stride + column])
                relist(l->job.bank, first_clause_of(l, block) + column);
    memset(unlisted, 0, l->n_cells);
}

#endif
