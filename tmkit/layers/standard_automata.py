"""The definition of the standard bank, in plain NumPy. Every backend must give the same bits."""

import numpy as np

from tmkit.abi.records import Ability, BankRule, BankSpec, Feedback, Kind, Matches, Sites
from tmkit.base.types import Array, Flags, State
from tmkit.core import ClauseBank, draws

_CELLS_AT_A_TIME = 1 << 22  # bounds temporaries, and changes no result


class StandardAutomata(ClauseBank):
    """The standard `ClauseBank` in NumPy, whose bits every backend must give.

    To add events of your own, subclass it, return that from the ``create`` of a `StandardKind`, and
    hand the usual events on to its `apply` as ``feedback.where(feedback.kind < FIRST_OWN_KIND)``.
    For integer arrays of your own, extend `import_state` and `export_state`, and the kind's
    ``initial_state``, ``checked_state`` and ``memory_needed``.

    Attributes
    ----------
    states
        The automata, laid out as ``ta_state``.
    """

    abilities = Ability.HIDDEN | Ability.ABSORBING | Ability.PLAIN_ONLY

    def __init__(self, spec: BankSpec) -> None:
        self.spec = spec
        self.states: Array = np.zeros((spec.n_clauses, 2 * spec.n_features), spec.state_dtype)
        self.literal = np.arange(2 * spec.n_features)
        self.feature = self.literal % spec.n_features

    def import_state(self, state: State) -> None:
        self.states[:] = state["ta_state"]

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
        included = self.states >= self.spec.n_states
        false = ~_literals(sites)
        if dropped_literals is not None:
            false &= ~dropped_literals
        if features is not None:
            false &= (features[0] <= self.feature) & (self.feature < features[1])
        # A sum of zeros and ones is zero only if all are, so floats are exact here.
        matches = included.astype(np.float32) @ false.T.astype(np.float32) == 0
        if start is not None:
            matches &= start

        matches_before = np.zeros((len(matches), matches.shape[1] + 1), np.int64)
        matches.cumsum(axis=1, out=matches_before[:, 1:])
        at_starts = matches_before.T[sites.group_starts]
        fired = at_starts[1:] > at_starts[:-1]
        if not learning:
            fired &= included.any(axis=1)
        return Matches(matches, fired.astype(np.int32))

    def apply(self, sites: Sites, feedback: Feedback, rule: BankRule) -> None:
        boundary = self.spec.n_states
        clauses, row_of_event = np.unique(feedback.clause, return_inverse=True)
        before = self.states[clauses].astype(np.int64)
        was_included = before >= boundary

        kinds = feedback.kind.copy()
        if rule.budget is not None:
            over_budget = was_included.sum(axis=1)[row_of_event] > rule.budget
            kinds[over_budget & (kinds == Kind.TYPE_IA)] = Kind.TYPE_IB
        ends, chances = np.array(rule.forget).T
        forget_chance = chances[np.searchsorted(ends, self.feature, side="right")]
        literals = _literals(sites)

        moves, pushes = np.zeros_like(before), np.zeros_like(before)
        step = max(1, _CELLS_AT_A_TIME // len(self.literal))
        for first in range(0, len(kinds), step):
            part = slice(first, first + step)
            kind = kinds[part, None]
            true = np.zeros((len(kind), len(self.literal)), np.bool_)
            fired = kinds[part] != Kind.TYPE_IB
            true[fired] = literals[feedback.site[part][fired]]
            hit = draws.literal_hits(feedback.key[part, None], self.literal, forget_chance)
            up = (kind == Kind.TYPE_IA) & true & (rule.boost | ~hit)
            down = (kind != Kind.TYPE_II) & ~true & hit
            pushed, shown = (kind == Kind.TYPE_II) & ~true, np.ones(true.shape, np.int64)
            if feedback.hidden is not None:
                event, place = np.nonzero((hidden := feedback.hidden[feedback.example[part]]) >= 0)
                shown[event, hidden[event, place]] = 0
            rows, starts = np.unique(row_of_event[part], return_index=True)  # events come by clause
            moves[rows] += np.add.reduceat(shown * up - shown * down, starts)
            pushes[rows] += np.add.reduceat(shown * pushed, starts)

        moves += np.minimum(pushes, np.maximum(boundary - before, 0))
        if feedback.dropped_literals is not None:
            moves[:, feedback.dropped_literals] = 0
        if not rule.negated_literals:
            moves[:, self.spec.n_features :] = 0
        low = -1 if rule.low_barrier is None else rule.low_barrier
        high = 2 * boundary if rule.high_barrier is None else rule.high_barrier
        after = np.clip(before + moves, max(low, 0), min(high, 2 * boundary - 1))
        after = np.where((before <= low) | (before >= high), before, after)

        if rule.hard_budget and rule.budget is not None:
            for clause, states, old in zip(clauses, after, was_included, strict=True):
                room = max(0, rule.budget - np.count_nonzero(old & (states >= boundary)))
                new = np.flatnonzero(~old & (states >= boundary))
                key = draws.derive(feedback.repair_key, self.spec.first_clause + clause)
                states[new[np.argsort(draws.words(key, new))[room:]]] = boundary - 1
        self.states[clauses] = after


def _literals(sites: Sites) -> Flags:
    bits = sites.bits.unpack()
    return np.concatenate([bits, ~bits], axis=1)
