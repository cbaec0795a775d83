"""Patches as sites for a backend's primitives, cut out a bounded number at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tmkit.abi.records import Events, GatherGeometry, Matches, Sites, WindowGeometry
from tmkit.abi.site_tables import SiteTable
from tmkit.abi.windows import Window
from tmkit.base.types import Array, Flags, Integers
from tmkit.core import CHUNK_CELLS, ClauseBank, Evaluation, Examples, SiteKeys, SiteMatches, draws
from tmkit.data.arrays import find_matches, whole_numbers
from tmkit.data.bits import PackedBits
from tmkit.data.sparse_bits import join_bits


@dataclass(frozen=True)
class PatchExamples(Examples):
    """The `Examples` of a `WindowInput` or a `GatherInput`.

    ``window`` cuts the sites out of the rows in ``bits``, a bounded number at a time for
    ``n_clauses`` clauses.
    """

    bits: PackedBits
    window: Window | SiteTable
    n_clauses: int

    def __len__(self) -> int:
        return len(self.bits)

    def sites_per_example(self) -> int:
        return self.window.n_patches

    def geometry(self) -> WindowGeometry | GatherGeometry:
        if isinstance(self.window, SiteTable):
            return GatherGeometry(self.bits, self.window.positions)
        if self.window.is_dilated:
            return GatherGeometry(self.bits, self.window.site_table)
        return WindowGeometry(self.bits, self.window, dense=False)

    def join(self, parts: Sequence[tuple["PatchExamples", Integers]]) -> "PatchExamples":
        return replace(self, bits=join_bits([part.bits.take(rows) for part, rows in parts]))

    def sites(self, rows: Integers) -> Sites:
        return self._some_sites(rows, np.arange(len(rows) * self.window.n_patches))

    def _some_sites(self, rows: Integers, numbers: Integers) -> Sites:
        """The patches with these rising numbers, counted through all of `rows`."""
        group, patch = np.divmod(numbers, self.window.n_patches)
        starts = np.searchsorted(group, np.arange(len(rows) + 1))
        return Sites(self.window.patches(self.bits, rows[group], patch), starts)

    def match(
        self, bank: ClauseBank, rows: Integers, learning: bool, dropped_literals: Flags | None
    ) -> Evaluation:
        chunk = max(1, CHUNK_CELLS // max(self.n_clauses, self.window.n_features))
        if len(rows) * self.window.n_patches > chunk:
            return ChunkedMatches(self, bank, rows, learning, dropped_literals, chunk)
        sites = self.sites(rows)
        matches = bank.evaluate(sites, learning=learning, dropped_literals=dropped_literals)
        return SiteMatches(sites, matches)


class ChunkedMatches(Evaluation):
    """Keeps each output and how many patches earn it, and goes over them again for teachers."""

    def __init__(
        self,
        examples: PatchExamples,
        bank: ClauseBank,
        rows: Integers,
        learning: bool,
        dropped_literals: Flags | None,
        chunk: int,
    ) -> None:
        self._examples, self._bank, self._rows, self._chunk = examples, bank, rows, chunk
        self._learning, self._dropped_literals = learning, dropped_literals
        for first, groups, starts, matches in self._chunks():
            if not first:
                self._outputs = np.zeros((len(rows), len(matches.per_site)), np.int32)
                self._counts = np.zeros_like(self._outputs)
            best = np.maximum(self._outputs[groups], whole_numbers(matches.outputs, "Outputs"))
            counts = np.add.reduceat(matches.per_site, starts[:-1], 1, np.int32).T
            self._counts[groups] *= self._outputs[groups] == best
            self._counts[groups] += counts * (matches.outputs == best)
            self._outputs[groups] = best

    @property
    def outputs(self) -> Array:
        return self._outputs

    def _chunks(self) -> Iterator[tuple[int, slice, Integers, Matches]]:
        """The first patch's number, the examples that the chunk touches, and their sites in it."""
        n_patches = self._examples.window.n_patches
        total = len(self._rows) * n_patches
        for first in range(0, total, self._chunk):
            end = min(first + self._chunk, total)
            groups = slice(first // n_patches, -(-end // n_patches))
            numbers = np.arange(first, end) - groups.start * n_patches
            sites = self._examples._some_sites(self._rows[groups], numbers)
            matches = self._bank.evaluate(
                sites, learning=self._learning, dropped_literals=self._dropped_literals
            )
            yield first, groups, sites.group_starts, matches

    def teachers(self, firing: Events, keys: SiteKeys) -> tuple[Sites, Integers]:
        to_skip = draws.below(keys(firing.output), self._counts[firing.example, firing.clause])
        numbers = np.zeros(len(to_skip), np.int64)
        for first, groups, starts, matches in self._chunks() if len(numbers) else ():
            here = np.flatnonzero(
                (to_skip >= 0) & (firing.example >= groups.start) & (firing.example < groups.stop)
            )
            group, clause = firing.example[here] - groups.start, firing.clause[here]
            sites, low, high = find_matches(
                matches.per_site, clause, starts[group], starts[group + 1]
            )
            is_best = matches.outputs[group, clause] == self._outputs[firing.example[here], clause]
            wanted, high = low + to_skip[here], np.where(is_best, high, low)
            numbers[here[wanted < high]] = first + sites[wanted[wanted < high]]
            to_skip[here] -= high - low
        chosen, site_of_event = np.unique(numbers, return_inverse=True)
        return self._examples._some_sites(self._rows, chosen), site_of_event
