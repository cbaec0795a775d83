/* Clause outputs as the ABI wants them: a row for each example, with a number for each clause. */
#ifndef TMKIT_CPU_VOTING_OUTPUTS_H
#define TMKIT_CPU_VOTING_OUTPUTS_H

#include "base/planes.h"
#include "voting/voters.h"

/* 1 or 0 for each of the lowest `count` bits, of at most 64. */
INLINE void spell_outputs(uint64_t bits, int64_t count, int32_t *outputs) {
    int64_t i = 0;
    for (; i + INT_LANES <= count; i += INT_LANES) {
        const ints some = lanes_of((uint32_t)(bits >> i)) & 1;
        memcpy(outputs + i, &some, sizeof some);
    }
    for (; i < count; i++) outputs[i] = bits >> i & 1;
}

/* For the `count` clauses of a panel from `first` on, given its voters' matches. Rows of `outputs`
 * lie `pitch` apart, and `by_clause` has room for `count` planes, rounded up to 64. */
static void write_outputs(const voter_panel *panel, const plane *matches, int64_t first,
                          int64_t count, int64_t n_rows, int64_t pitch, plane *by_clause,
                          int32_t *outputs) {
    memset(by_clause, 0, ROUND_UP(count, 64) * sizeof(plane));
    for (int64_t i = 0; i < panel->n_voters; i++)
        by_clause[panel->voters[i].column - first] = matches[i];
    for (int64_t done = 0; done < count; done += 64) transpose(by_clause + done);
    for (int64_t row = 0; row < n_rows; row++) {
        int32_t *out = outputs + row * pitch + first;
        int64_t done = 0;
        for (; done + 64 <= count; done += 64)
            spell_outputs(by_clause[done + row % 64][row / 64], 64, out + done);
        if (done < count)
            spell_outputs(by_clause[done + row % 64][row / 64], count - done, out + done);
    }
}

#endif
