"""The definition of the fuzzy bank, in NumPy. Kernels must give the same bits."""

import numpy as np

from tmkit.plugin import (
    CHUNK_CELLS,
    Array,
    ClauseBank,
    Feedback,
    Flags,
    Kind,
    KindSpec,
    Matches,
    Settings,
    Sites,
    State,
    draws,
)


class PortableFuzzyBank(ClauseBank):
    def __init__(self, spec: KindSpec) -> None:
        self.n_features, self.settings = spec.n_features, spec.settings
        self.states: Array = np.empty((0, 0), np.uint8)

    def import_state(self, state: State) -> None:
        self.states = state["ta_state"].copy()

    def export_state(self) -> State:
        return {"ta_state": self.states.copy()}

    def evaluate(
        self,
        sites: Sites,
        *,
        learning: bool,
        dropped_literals: Flags | None = None,
        features: tuple[int, int] | None = None,
        start: Flags | None = None,
    ) -> Matches:
        included, false = self.states >= self.settings["include_limit"], ~_literals(sites)
        if dropped_literals is not None:
            false &= ~dropped_literals
        if features is not None:
            feature = np.arange(false.shape[1]) % self.n_features
            false &= (features[0] <= feature) & (feature < features[1])
        # Floats count exactly up to 2**24, and every count past LF gives the same output.
        misses = included.astype(np.float32) @ false.T.astype(np.float32)
        scores = np.maximum(self.settings["LF"] - misses, 0).astype(np.int32)
        return Matches.of_scores(scores if start is None else scores * start, sites.group_starts)

    def apply(self, sites: Sites, feedback: Feedback, rule: Settings) -> None:
        n_features, limit = self.n_features, self.settings["include_limit"]
        clauses, row_of_event = np.unique(feedback.clause, return_inverse=True)
        before = self.states[clauses].astype(np.int64)
        excluded = before < limit
        widths = n_features - (excluded[:, :n_features] & excluded[:, n_features:]).sum(axis=1)
        literals = _literals(sites)
        draw = np.arange(2 * rule["forget_count"])  # even: a plain literal; odd: a negated one

        moves, pushes = np.zeros((2, *before.shape), np.int64)
        step = max(1, CHUNK_CELLS // (2 * n_features))
        for first in range(0, len(row_of_event), step):
            part = slice(first, first + step)
            row, kind = row_of_event[part], feedback.kind[part]
            true, fired = np.zeros((len(row), 2 * n_features), np.bool_), kind != Kind.TYPE_IB
            true[fired] = literals[feedback.site[part][fired]]
            reinforced = (kind == Kind.TYPE_IA)[:, None]
            up = reinforced & true & (widths[row, None] < rule["L"])
            np.add.at(moves, row, up.astype(np.int64) - (reinforced & ~true & excluded[row]))
            np.add.at(pushes, row, ((kind == Kind.TYPE_II)[:, None] & ~true).astype(np.int64))

            silent = kind == Kind.TYPE_IB
            words = draws.words(feedback.key[part][silent, None], draw).astype(np.int64)
            forgotten = (words * n_features >> 32) + draw % 2 * n_features
            np.add.at(moves, (row[silent, None], forgotten), -1)

        moves += np.minimum(pushes, np.maximum(limit - before, 0))
        if feedback.dropped_literals is not None:
            moves[:, feedback.dropped_literals] = 0
        self.states[clauses] = np.clip(before + moves, 0, self.settings["states_num"] - 1)


def _literals(sites: Sites) -> Flags:
    bits = sites.bits.unpack()
    return np.concatenate([bits, ~bits], axis=1)
