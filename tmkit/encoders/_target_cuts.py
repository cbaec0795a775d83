"""Thresholds at the places where the target changes, however few rows lie beyond them."""

from typing import Any

import numpy as np
import pandas as pd

from tmkit.encoders._thresholds import Floats, find_thresholds, roundest

_MOST_CLASSES = 32  # the commonest; whole numbers with more values are amounts
_CLEAR = 10.0  # a cut's gain in variances, which chance seldom gives
_MOST_ROWS = 200_000  # more are sampled
_FEWEST_ROWS = 5  # on each side


def target_columns(y: Any) -> Floats:
    """(columns, rows): amounts on one scale, or 0 and 1 for each class."""
    columns = []
    for _, column in pd.DataFrame(np.reshape(np.asarray(y), (len(y), -1))).infer_objects().items():
        codes, labels = pd.factorize(column, sort=column.dtype != object)
        if column.dtype.kind == "f" or (column.dtype.kind in "iu" and len(labels) > _MOST_CLASSES):
            values = np.nan_to_num(column.to_numpy(float) - column.median(), posinf=0, neginf=0)
            values /= np.abs(values).max() or 1
            columns.append(values / (values.std() or 1))
        else:
            common = np.argsort(-np.bincount(codes + 1)[1:], kind="stable")[:_MOST_CLASSES]
            columns += [codes == code for code in common[: 1 if len(common) == 2 else None]]
    return np.array(columns[:_MOST_CLASSES], np.float64).reshape(-1, len(y))


def thresholds_by_target(values: Floats, targets: Floats, n_bits: int) -> list[float]:
    """Up to a quarter of them by the target, as a tree would cut, and the rest by quantiles."""
    known = np.isfinite(values)
    known &= np.arange(len(values)) % -(-len(values) // _MOST_ROWS) == 0
    distinct, counts = np.unique(values[known] + 0.0, return_counts=True)
    if len(distinct) <= n_bits + 1 or n_bits < 4 or not len(targets):
        return find_thresholds(values, n_bits, "quantile")
    places = np.searchsorted(distinct, values[known])
    sums = np.cumsum([np.append(0, np.bincount(places, each[known])) for each in targets], axis=1)
    rows, noise = np.append(0, np.cumsum(counts)), float(targets.var(axis=1).sum())

    def best_cut(first: int, end: int) -> tuple[float, int, int, Floats]:
        """Of the distinct values from `first` to before `end`, with the gain of each cut."""
        left, n = rows[first + 1 : end] - rows[first], rows[end] - rows[first]
        whole = sums[:, end, None] - sums[:, first, None]
        surplus = sums[:, first + 1 : end] - sums[:, first, None] - whole * (left / n)
        gains = (surplus * surplus).sum(axis=0) * n / left / (n - left)
        gains[np.minimum(left, n - left) < _FEWEST_ROWS] = 0
        return float(gains.max(initial=0)), first, end, gains

    parts, cuts = [best_cut(0, len(distinct))], set[float]()
    while len(cuts) < n_bits // 4:
        parts.sort(key=lambda part: part[:2])
        gain, first, end, gains = parts.pop()
        if gain <= _CLEAR * noise:
            break
        # A cut beside the best that is as good, to within the noise, may be a rounder number.
        best, worse = int(gains.argmax()), np.flatnonzero(gains < gain - noise / 2)
        low = worse[worse < best].max(initial=-1) + 1
        high = worse[worse > best].min(initial=len(gains))
        cuts.add(cut := roundest(float(distinct[first + low]), float(distinct[first + high])))
        middle = int(np.searchsorted(distinct, cut, "right"))
        parts += [best_cut(first, middle), best_cut(middle, end)]
    return sorted(cuts | set(find_thresholds(values, n_bits - len(cuts), "quantile")))
