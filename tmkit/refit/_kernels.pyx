# cython: language_level=3, auto_pickle=False, boundscheck=False, wraparound=False, cdivision=True
"""The refit's inner loops. They trust their callers in this package with shapes and indices."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t


cdef extern from "planes.h" nogil:
    int best_level()
    int lowest_bit "__builtin_ctzll"(uint64_t word)
    void sum_rows(int level, const uint64_t *planes, const int64_t *chosen, int64_t n_chosen,
                  const uint64_t *within, const uint64_t *digits, int n_digits, int64_t n_words,
                  int64_t *sums)
    int64_t count_both(int level, const uint64_t *one, const uint64_t *other, int64_t n_words)
    void rows_to_planes(const uint64_t *rows, int64_t n_rows, int64_t row_words, uint64_t *planes,
                        int64_t n_planes, int64_t n_words)

cdef extern from "votes.h" nogil:
    enum: LANES
    int64_t list_fired(const uint64_t *row, int64_t n_words, int32_t *fired)
    void sum_lines(int level, const float *table, const int32_t *fired, int64_t count, float *sums)
    void move_lines(int level, float *table, const int32_t *fired, int64_t count,
                    const float *change)

cdef int level = best_level()
LINE = LANES


def use_level(int wanted):
    """For tests: counts with 0 (plain C), 1 (popcnt) or 2 (AVX-512), as far as they exist here."""
    global level
    level = max(0, min(wanted, best_level()))
    return level


def transposed(const uint64_t[:, ::1] rows, int64_t n_planes):
    """The first bits of packed rows as planes, padded with zeros to whole vectors."""
    cdef int64_t n_words = (rows.shape[0] + 511) // 512 * 8
    found = np.zeros((n_planes, n_words), np.uint64)
    cdef uint64_t[:, ::1] planes = found
    with nogil:
        rows_to_planes(&rows[0, 0], rows.shape[0], rows.shape[1], &planes[0, 0], n_planes, n_words)
    return found


cdef inline void narrow(uint64_t *result, const uint64_t *rows, const uint64_t[:, ::1] features,
                        int64_t literal) noexcept nogil:
    cdef uint64_t flip = -<uint64_t>(literal >= features.shape[0])
    cdef const uint64_t *feature = &features[literal % features.shape[0], 0]
    cdef int64_t w
    for w in range(features.shape[1]):
        result[w] = rows[w] & (feature[w] ^ flip)


def conjunctions(const uint64_t[:, ::1] features, const uint64_t[::1] every_row,
                 const int64_t[::1] starts, const int64_t[::1] literals):
    """The plane of each clause."""
    cdef int64_t j, place
    # Not np.tile, which for a single clause gives a view of `every_row` itself.
    found = np.repeat(np.asarray(every_row)[None], starts.shape[0] - 1, axis=0)
    cdef uint64_t[:, ::1] planes = found
    with nogil:
        for j in range(planes.shape[0]):
            for place in range(starts[j], starts[j + 1]):
                narrow(&planes[j, 0], &planes[j, 0], features, literals[place])
    return found


def needed_literals(const uint64_t[:, ::1] features, const uint64_t[::1] every_row,
                    const int64_t[::1] starts, const int64_t[::1] literals, int64_t slack):
    """Drops a clause's literals in order, while it fires on at most 1 / `slack` more rows."""
    cdef int64_t n_words = every_row.shape[0], j, i, size, most
    found = np.zeros(literals.shape[0], np.uint8)
    cdef uint8_t[::1] needed = found
    # Plane i holds the literals from i on, and `kept` those before it that stay.
    cdef uint64_t[:, ::1] later = np.empty((np.diff(starts).max(initial=0) + 1, n_words), np.uint64)
    cdef uint64_t[::1] kept = np.empty(n_words, np.uint64)
    with nogil:
        for j in range(starts.shape[0] - 1):
            size = starts[j + 1] - starts[j]
            for i in range(n_words):
                kept[i] = later[size, i] = every_row[i]
            for i in range(size - 1, -1, -1):
                narrow(&later[i, 0], &later[i + 1, 0], features, literals[starts[j] + i])
            most = count_both(level, &kept[0], &later[0, 0], n_words)
            most += most // slack
            for i in range(size):
                if count_both(level, &kept[0], &later[i + 1, 0], n_words) > most:
                    needed[starts[j] + i] = 1
                    narrow(&kept[0], &kept[0], features, literals[starts[j] + i])
    return found.view(np.bool_)


def sums(const uint64_t[:, ::1] planes, const int64_t[::1] chosen, const uint64_t[::1] every_row,
         const uint64_t[:, ::1] digits):
    """For each chosen plane, the sum of its rows' values."""
    found = np.zeros(chosen.shape[0], np.int64)
    cdef int64_t[::1] out = found
    with nogil:
        sum_rows(level, &planes[0, 0], &chosen[0], chosen.shape[0], &every_row[0], &digits[0, 0],
                 digits.shape[0], planes.shape[1], &out[0])
    return found


def pair_sums(const uint64_t[:, ::1] planes, const int64_t[::1] chosen,
              const uint64_t[:, ::1] digits):
    """Likewise over the rows that two of them share."""
    cdef int64_t count = chosen.shape[0], i, j
    found = np.zeros((count, count), np.int64)
    cdef int64_t[:, ::1] out = found
    with nogil:
        for i in range(count):
            sum_rows(level, &planes[0, 0], &chosen[0], i + 1, &planes[chosen[i], 0], &digits[0, 0],
                     digits.shape[0], planes.shape[1], &out[i, 0])
            for j in range(i):
                out[j, i] = out[i, j]
    return found


def weighted_rows(const uint64_t[:, ::1] planes, const int64_t[::1] chosen,
                  const double[::1] weights):
    """For each row, padding included, the sum of the weights of the chosen planes that have it."""
    cdef int64_t j, w
    cdef uint64_t word
    found = np.zeros(64 * planes.shape[1])
    cdef double[::1] scores = found
    with nogil:
        for j in range(chosen.shape[0]):
            if weights[j] == 0:
                continue
            for w in range(planes.shape[1]):
                word = planes[chosen[j], w]
                while word:
                    scores[64 * w + lowest_bit(word)] += weights[j]
                    word &= word - 1
    return found


def descend(const double[:, ::1] gram, double[::1] slopes, double[::1] weights,
            const double[::1] rise_price, const double[::1] fall_price, double ridge, int sweeps,
            double tolerance):
    """Coordinate descent on a quadratic, with a price for each unit above or below 0."""
    cdef int64_t count = weights.shape[0], i, j
    cdef double pull, new, step, largest
    cdef int sweep
    cdef const double *row
    cdef double *slope = &slopes[0]
    with nogil:
        for sweep in range(sweeps):
            largest = 0
            for j in range(count):
                pull = slope[j] + gram[j, j] * weights[j]
                new = 0
                if pull > rise_price[j]:
                    new = (pull - rise_price[j]) / (gram[j, j] + ridge)
                elif pull < -fall_price[j]:
                    new = (pull + fall_price[j]) / (gram[j, j] + ridge)
                step = new - weights[j]
                if step != 0:
                    weights[j] = new
                    row = &gram[j, 0]
                    for i in range(count):
                        slope[i] -= step * row[i]
                    largest = max(largest, step * step * gram[j, j])
            if largest < tolerance:
                break


def descend_lists(const int64_t[::1] starts, const int32_t[::1] rows, double[::1] slopes,
                  const double[::1] curves, double[::1] weights, const double[::1] centres,
                  const double[::1] stiffness):
    """One sweep over rules given as lists of rows, each held to its centre by a spring.

    `slopes` and `curves` are by row. The bias follows each step, and its change is returned.
    """
    cdef int64_t j, place
    cdef double slope, curve, step, bias = 0, all_curves = 0
    with nogil:
        for j in range(slopes.shape[0]):
            bias += slopes[j]
            all_curves += curves[j]
        bias /= all_curves
        for j in range(weights.shape[0]):
            slope = curve = 0
            for place in range(starts[j], starts[j + 1]):
                slope += slopes[rows[place]]
                curve += curves[rows[place]]
            slope -= curve * bias + stiffness[j] * (weights[j] - centres[j])
            step = slope / (curve * (1 - curve / all_curves) + stiffness[j])
            weights[j] += step
            bias -= step * curve / all_curves
            for place in range(starts[j], starts[j + 1]):
                slopes[rows[place]] -= step * curves[rows[place]]
    return bias


def line_sums(const uint64_t[:, ::1] rows, const float[:, :, ::1] table):
    """For each row of clause outputs, the sum of the lines of the clauses that fired.

    `table` is (parts, clauses, LINE), and a clause's line goes on from one part to the next.
    """
    cdef int64_t row, part, count
    cdef int32_t[::1] fired = np.empty(64 * rows.shape[1], np.int32)
    found = np.empty((rows.shape[0], table.shape[0] * LANES), np.float32)
    cdef float[:, ::1] sums = found
    with nogil:
        for row in range(rows.shape[0]):
            count = list_fired(&rows[row, 0], rows.shape[1], &fired[0])
            for part in range(table.shape[0]):
                sum_lines(level, &table[part, 0, 0], &fired[0], count, &sums[row, part * LANES])
    return found


def descend_rows(const uint64_t[:, ::1] rows, const int32_t[::1] labels, const double[::1] steps,
                 float[:, :, ::1] table, double[::1] drift, double[::1] offsets,
                 double mean_square, double bias_pace, double doubt,
                 const double[::1] exponentials, double per_unit):
    """Stochastic descent on the softmax loss, with a step for each row.

    Clauses count as their outputs less their means, yet only those that fired are touched: a
    weight is its entry in `table` less its mean times `drift`, and `offsets` holds what the means
    take from each score. The lane after the classes' has the means, whose squares add up to
    `mean_square`. `exponentials` falls from 1, by `per_unit` entries for each unit.
    """
    cdef int64_t n_classes = drift.shape[0], at, part, count, k, place
    cdef double means, top, total, change
    cdef int32_t[::1] fired = np.empty(64 * rows.shape[1], np.int32)
    cdef float[::1] sums = np.empty(table.shape[0] * LANES, np.float32)
    cdef float[::1] changes = np.zeros(table.shape[0] * LANES, np.float32)
    cdef double[::1] odds = np.empty(n_classes)
    with nogil:
        for at in range(rows.shape[0]):
            count = list_fired(&rows[at, 0], rows.shape[1], &fired[0])
            for part in range(table.shape[0]):
                sum_lines(level, &table[part, 0, 0], &fired[0], count, &sums[part * LANES])
            means, top, total = sums[n_classes], -1e300, 0
            for k in range(n_classes):
                odds[k] = sums[k] - drift[k] * means + offsets[k]
                top = max(top, odds[k])
            for k in range(n_classes):
                place = <int64_t>min((top - odds[k]) * per_unit, exponentials.shape[0] - 1.0)
                odds[k] = exponentials[place]
                total += odds[k]
            for k in range(n_classes):
                change = (1 - doubt) * (k == labels[at]) + doubt / n_classes
                changes[k] = <float>(steps[at] * (change - odds[k] / total))
                drift[k] += changes[k]
                offsets[k] += changes[k] * (mean_square - means + bias_pace)
            for part in range(table.shape[0]):
                move_lines(level, &table[part, 0, 0], &fired[0], count, &changes[part * LANES])
