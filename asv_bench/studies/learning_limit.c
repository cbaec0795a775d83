/* The least that Type I feedback must do, with the cpu backend's own vector operations. */

#include "base/simd.h"

/* Draw a byte for each automaton of one row, which stays in L1, for `n_events` events. */
void draw_only(uint8_t *row, const uint8_t *salts, int64_t row_bytes, int64_t n_events) {
    for (uint32_t event = 0; event < n_events; event += 4)
        for (int64_t at = 0; at < row_bytes; at += BYTE_LANES) {
            bytes states = *(bytes *)(row + at);
            for (uint32_t key = event; key < event + 4; key++) {
                const uints draws = draw_words(*(const uints *)(salts + at), key, 2 * key + 1);
                states = step_down(states, at_most((bytes)draws, all_bytes(25)));
            }
            *(bytes *)(row + at) = states;
        }
}

/* Load and store the listed rows with no draws: the cost of a sweep for each event. */
void sweep_only(uint8_t *rows, const int64_t *listed, int64_t row_bytes, int64_t n_events) {
    for (int64_t event = 0; event + 2 < n_events; event++)
        for (int64_t at = 0; at < row_bytes; at += BYTE_LANES) {
            __builtin_prefetch(rows + listed[event + 2] * row_bytes + at, 0, 2);
            *(bytes *)(rows + listed[event] * row_bytes + at) += 1;
        }
}
