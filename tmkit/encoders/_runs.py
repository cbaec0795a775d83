"""Runs of words in many texts at once, as numbers. A string for each is several times slower."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count
from typing import Any

import numpy as np
import pandas as pd

from tmkit.base.types import Array


class Runs:
    def __init__(self, texts: Iterable[Sequence[str]], sizes: range) -> None:
        numbers: dict[str, int] = defaultdict(count().__next__)
        every, ends = array("i"), [0]
        for words in texts:
            every.extend(map(numbers.__getitem__, words))
            ends.append(len(every))
        self._words, self._every = np.array([*numbers], object), np.asarray(every)
        self._ends, self._sizes = np.array(ends), sizes
        self.lengths = np.diff(self._ends)

    def by_size(self) -> Iterator[tuple[int, Any, Array]]:
        """For each size, which text has which run as CSR, and a place where each run starts."""
        import scipy.sparse

        places = np.arange(len(self._every), dtype=np.int32)
        left = np.repeat(self._ends[1:].astype(np.int32), self.lengths) - places
        runs, n_runs = self._every, len(self._words)
        for size in range(1, self._sizes.stop):
            if size > 1:  # a run is a shorter one and a word
                fits = left[places] >= size
                places, keys = places[fits], runs[fits] * np.int64(len(self._words))
                runs, distinct = pd.factorize(keys + self._every[places + size - 1])
                n_runs = len(distinct)
            if size in self._sizes:
                starts, rows = np.empty(n_runs, np.int32), np.searchsorted(places, self._ends)
                starts[runs] = places
                cells = np.ones(len(runs), np.bool_), runs.astype(np.int32), rows
                present = scipy.sparse.csr_matrix(cells, (len(self.lengths), n_runs))
                present.sum_duplicates()
                yield size, present, starts

    def spelled(self, starts: Array, size: int) -> Iterator[str]:
        return map(" ".join, self._words[self._every[starts[:, None] + np.arange(size)]].tolist())


def common_runs(
    texts: Iterable[Sequence[str]], sizes: range, rows: Array, least: int, most: int | None
) -> dict[str, int]:
    """How many rows have each run, of those in `least` rows that are or tie with the `most` first.

    `rows` says how many rows have each text.
    """
    runs = Runs(texts, sizes)
    found = [(size, rows @ present, starts) for size, present, starts in runs.by_size()]
    every = np.concatenate([counts for _, counts, _ in found])
    if most and most < len(every):
        least = max(least, np.partition(every, -most)[-most])
    common: dict[str, int] = {}
    for size, counts, starts in found:
        kept = counts >= least
        common.update(zip(runs.spelled(starts[kept], size), counts[kept].tolist(), strict=True))
    return common


def runs_among(texts: Iterable[Sequence[str]], sizes: range, vocabulary: Sequence[str]) -> Any:
    """(texts, vocabulary) as CSR. Its runs are read as texts too, to give them their numbers."""
    import scipy.sparse

    n_known, parts = len(vocabulary), []
    runs = Runs(chain((gram.split(" ") for gram in vocabulary), texts), sizes)
    for size, present, _ in runs.by_size():
        own = np.flatnonzero(runs.lengths[:n_known] == size)
        columns = np.full(present.shape[1], -1, np.int32)
        columns[present[own].indices] = own
        present = present[n_known:]
        known = (found := columns[present.indices]) >= 0
        rows = np.append(0, np.cumsum(known))[present.indptr]
        cells = np.ones(rows[-1], np.uint8), found[known], rows
        parts.append(scipy.sparse.csr_matrix(cells, (present.shape[0], n_known)).sorted_indices())
    return sum(parts[1:], parts[0])
