"""The definition of the sparse bank, in NumPy. Kernels must give the same bits.

A clause has a list of slots for plain literals and, if those are kept, one for negated literals.
"""

import numpy as np

from tmkit.plugin import (
    CHUNK_CELLS,
    Array,
    ClauseBank,
    Feedback,
    Flags,
    Integers,
    Kind,
    KindSpec,
    Matches,
    Settings,
    Sites,
    SparseBits,
    State,
    draws,
)

FREE, FREE_STATE, TOP_STATE = -1, -128, 127
MOST_SLOTS = 1 << 16  # in a list; the draws of the second list are numbered from here
_HEAD_START = 5  # of a new automaton, above the threshold at which it would be removed


def stored_literals(features: Array, spec: KindSpec) -> Integers:
    """The literal of each slot; meaningless where the slot is free."""
    return np.asarray(features + spec.n_features * np.arange(features.shape[-2])[:, None])


class PortableSparseBank(ClauseBank):
    def __init__(self, spec: KindSpec) -> None:
        self.spec = spec
        self.state: State = {}

    def import_state(self, state: State) -> None:
        self.state = {name: state[name].copy() for name in self.spec.arrays}

    def export_state(self) -> State:
        return {name: array.copy() for name, array in self.state.items()}

    def evaluate(
        self,
        sites: Sites,
        *,
        learning: bool,
        dropped_literals: Flags | None = None,
        features: tuple[int, int] | None = None,
        start: Flags | None = None,
    ) -> Matches:
        from scipy.sparse import csr_array

        rows, included = SparseBits.of(sites.bits), self.state["ta_state"] >= 0
        tested = included & self._movable(self.state["features"], dropped_literals)
        if features is not None:
            tested &= (features[0] <= self.state["features"]) & (
                self.state["features"] < features[1]
            )
        clause, negated, _ = tested.nonzero()
        # Only features that some clause tests get a column, so no cost follows the vocabulary.
        vocabulary, column = np.unique(self.state["features"][tested], return_inverse=True)
        known = np.isin(rows.features, vocabulary)
        cells = np.searchsorted(vocabulary, rows.features[known]), _row_of_each(rows)[known]
        present = csr_array((known[known], cells), (len(vocabulary), len(rows)))
        signs = csr_array((1 - 2 * negated, (clause, column)), (len(tested), len(vocabulary)))
        # The sum reaches the number of plain literals only with all of them and no negated one.
        matches = (signs @ present).toarray() == tested[:, 0].sum(axis=1)[:, None]
        found = Matches.of_scores(matches if start is None else matches & start, sites.group_starts)
        return Matches(found.per_site, found.outputs * (learning | included.any(axis=(1, 2))))

    def apply(self, sites: Sites, feedback: Feedback, rule: Settings) -> None:
        rows, kinds = SparseBits.of(sites.bits), feedback.kind.copy()
        if rule["budget"] >= 0:
            sizes = (self.state["ta_state"] >= 0).sum(axis=(1, 2))
            kinds[(kinds == Kind.TYPE_IA) & (sizes[feedback.clause] > rule["budget"])] = (
                Kind.TYPE_IB
            )
        offers = self._offers(rows, feedback, kinds)
        self._move(rows, feedback, kinds, rule)
        for event in np.flatnonzero(kinds == Kind.TYPE_II).tolist():
            self._insert(rows, feedback, event)
        for output, feature in offers:
            self._offer(output, feature, bool(rule["dynamic"]))

    def _movable(self, features: Array, dropped_literals: Flags | None) -> Flags:
        movable = np.asarray(features != FREE)
        if dropped_literals is not None:
            movable &= ~dropped_literals[stored_literals(features, self.spec)]
        return movable

    def _offers(self, rows: SparseBits, feedback: Feedback, kinds: Array) -> list[tuple[int, int]]:
        """An example offers the features that any clause which it reinforces does not store."""
        reinforced = np.flatnonzero(kinds == Kind.TYPE_IA)
        lessons = np.stack([feedback.site[reinforced], feedback.output[reinforced]], axis=1)
        offers = []
        for site, output in np.unique(lessons, axis=0).tolist():
            clauses = feedback.clause[reinforced[(lessons == (site, output)).all(axis=1)]]
            plain, shown = self.state["features"][clauses, 0], _row(rows, site)
            holders = np.searchsorted(shown, plain[np.isin(plain, shown)])
            lacking = np.bincount(holders, minlength=len(shown)) < len(clauses)
            offers += [(output, feature) for feature in shown[lacking].tolist()]
        return offers

    def _move(self, rows: SparseBits, feedback: Feedback, kinds: Array, rule: Settings) -> None:
        """The standard moves, with draws numbered by slot. Then the lowest automata are removed."""
        clauses, row_of_event = np.unique(feedback.clause, return_inverse=True)
        features, before = self.state["features"][clauses], self.state["ta_state"][clauses]
        negated = np.arange(features.shape[1])[:, None] == 1
        slot = np.arange(features.shape[2]) + MOST_SLOTS * negated
        set_cells = _row_of_each(rows) * self.spec.n_features + rows.features

        moves, pushes = np.zeros((2, *before.shape), np.int64)
        step = max(1, CHUNK_CELLS // slot.size)
        for first in range(0, len(kinds), step):
            part = slice(first, first + step)
            kind, site = kinds[part, None, None], feedback.site[part, None, None]
            cells = site * self.spec.n_features + features[row_of_event[part]]
            true = (np.isin(cells, set_cells) != negated) & (kind != Kind.TYPE_IB)
            hit = draws.literal_hits(feedback.key[part, None, None], slot, rule["forget_chance"])
            up = (kind == Kind.TYPE_IA) & true & (bool(rule["boost"]) | ~hit)
            down = (kind != Kind.TYPE_II) & ~true & hit
            np.add.at(moves, row_of_event[part], up.astype(np.int64) - down)
            np.add.at(pushes, row_of_event[part], ((kind == Kind.TYPE_II) & ~true).astype(np.int64))

        moves += np.minimum(pushes, np.maximum(-before.astype(np.int64), 0))
        after = before + moves * self._movable(features, feedback.dropped_literals)
        kept = after >= -self.spec.settings["lower_threshold"]
        self.state["features"][clauses] = np.where(kept, features, FREE)
        self.state["ta_state"][clauses] = np.where(kept, np.minimum(after, TOP_STATE), FREE_STATE)

    def _insert(self, rows: SparseBits, feedback: Feedback, event: int) -> None:
        """Type II fills free slots with those literals of the active features that are false."""
        ring = self.state["active_literals"][feedback.output[event]]
        shown = set(_row(rows, feedback.site[event]).tolist())
        clause, dropped = feedback.clause[event], feedback.dropped_literals
        for negated, slots in enumerate(self.state["features"][clause]):
            stored, free = {FREE, *slots.tolist()}, np.flatnonzero(slots == FREE)
            new = [f for f in ring.tolist() if (f in shown) == negated and f not in stored]
            if dropped is not None:
                new = [f for f in new if not dropped[f + negated * self.spec.n_features]]
            filled = free[: len(new)]
            slots[filled] = new[: len(filled)]
            state = _HEAD_START - self.spec.settings["lower_threshold"]
            self.state["ta_state"][clause, negated, filled] = state

    def _offer(self, output: int, feature: int, dynamic: bool) -> None:
        ring, cursors = self.state["active_literals"][output], self.state["active_cursors"]
        if feature not in ring and (dynamic or ring[cursors[output]] == FREE):
            ring[cursors[output]] = feature
            cursors[output] = (cursors[output] + 1) % len(ring)


def _row(rows: SparseBits, row: int) -> Array:
    return rows.features[rows.starts[row] : rows.starts[row + 1]]


def _row_of_each(rows: SparseBits) -> Integers:
    return np.repeat(np.arange(len(rows)), np.diff(rows.starts))
