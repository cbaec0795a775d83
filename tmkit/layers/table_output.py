"""Output layers whose votes are weighted sums, and the probabilities of classifiers."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tmkit.abi.records import Events, VoteTable
from tmkit.base.limits import MAX_MARGIN, MAX_WEIGHT
from tmkit.base.options import Options
from tmkit.base.types import Array, Flags, Integers, State, Task
from tmkit.core import OutputLayer
from tmkit.data.arrays import state_array, whole_numbers
from tmkit.data.targets import class_labels
from tmkit.descriptions.readout import Readout
from tmkit.descriptions.weights import weighted_sums


class TableOptions(Options):
    """The `Options` of a `TableOutput`: ``T`` and ``max_weight``."""

    T: float = Field(
        15.0,
        gt=0,
        le=MAX_MARGIN,
        description="The vote margin at which feedback stops. With learned weights, the default "
        "[follows from `n_clauses`](configuration.md#the-default-margin) instead.",
    )
    max_weight: int | None = Field(
        None, ge=1, le=MAX_WEIGHT, description="The largest size of a weight."
    )


def _max_weight(options: Any) -> int:
    """An unweighted layer is one whose weights cannot grow past 1."""
    return int(options.max_weight or MAX_WEIGHT) if getattr(options, "weighted", True) else 1


class TableOutput(OutputLayer):
    """An output whose votes are weighted sums, and whose weights learn in the usual way.

    It supplies the arithmetic as a `VoteTable`, and so runs in the fused kernels unless a subclass
    overrides `votes`, `voters` or `learn`. Its ``Options`` extend `TableOptions`.

    Attributes
    ----------
    shared, keep_sign
        Class attributes that a subclass must set, as in `VoteTable`. It may set ``mirrored`` too.
    weights
        As in `VoteTable`. The subclass sets it in ``reset`` and ``load_state``.
    options, clauses_per_output
        Its options, and the bank's ``n_clauses``.
    """

    shared: ClassVar[bool]
    keep_sign: ClassVar[bool]
    mirrored = False

    @classmethod
    def derived_options(cls, options: Any, n_clauses: int) -> dict[str, Any]:
        """Derives ``T`` if it learns weights, unless its ``Options`` have a default of their own.

        Weights grow until the votes reach T, so a T that suits weights of 1 would stunt them.
        """
        plain = TableOptions.model_fields["T"].default
        has_own = type(options).model_fields["T"].default != plain
        if (top := _max_weight(options)) == 1 or has_own:
            return {}
        if cls.task(options) == "regression":
            per_clause = min(6, (1 + top) / 2)
        else:
            per_clause = min(1 if cls.shared else 2, top / 10)
        return {"T": min(max(plain, round(n_clauses * per_clause)), MAX_MARGIN)}

    def __init__(self, options: Any, n_clauses: int) -> None:
        self.options = options
        self.clauses_per_output = n_clauses
        self.weights: NDArray[np.int32] = np.empty((0, 0), np.int32)  # as in `VoteTable`
        self._table: VoteTable | None = None

    @property
    def n_clauses(self) -> int:
        return self.clauses_per_output * (1 if self.shared or self.mirrored else self.n_outputs)

    @property
    def margin(self) -> float:
        return float(self.options.T)

    @property
    def max_weight(self) -> int:
        """The largest size of a weight, which is 1 if an option ``weighted`` is false."""
        return _max_weight(self.options)

    def checked_weights(self, state: State, shape: tuple[int, ...]) -> Array:
        """A state's ``weights``, checked: magnitudes if signs are kept, and otherwise signed."""
        bounds = 1 if self.keep_sign else -self.max_weight, self.max_weight
        return state_array(state, "weights", shape, bounds, np.int32)

    def votes(self, clause_outputs: Array) -> Integers:
        votes = weighted_sums(clause_outputs, self.weights, self.shared)
        return np.hstack([votes, -votes]) if self.mirrored else votes

    def voters(self, output: int) -> tuple[Integers, Flags]:
        if self.mirrored:
            return np.arange(self.n_clauses), (self.weights[0] >= 0) != bool(output)
        first = 0 if self.shared else output * self.clauses_per_output
        return np.arange(first, first + self.clauses_per_output), self.weights[output] >= 0

    def learn(self, firing: Events) -> None:
        cells = firing.output * (not self.mirrored), firing.clause % self.clauses_per_output
        positive = self.weights[cells] >= 0
        # Type I strengthens a clause's vote, and Type II pulls it the other way.
        total = self.weights.astype(np.int64)
        np.add.at(total, cells, np.where(positive == firing.type_one, 1, -1))
        bounded = np.clip(total[cells], -self.max_weight, self.max_weight)
        if self.keep_sign:
            bounded = np.where(positive, np.maximum(bounded, 1), np.minimum(bounded, -1))
        self.weights[cells] = bounded

    def table(self) -> VoteTable | None:
        if self._table is not None and self._table.weights is self.weights:
            return self._table
        # A subclass with arithmetic of its own must not be replaced by a kernel.
        for method in ("votes", "voters", "learn"):
            if getattr(type(self), method) is not getattr(TableOutput, method):
                return None
        whole_numbers(self.weights, f"The weights of the {self.name} output")
        self._table = VoteTable(
            self.weights, self.shared, self.keep_sign, self.max_weight, self.mirrored
        )
        return self._table


class ClassifierOptions(TableOptions):
    """The `Options` of a `TableClassifier`: `TableOptions` and ``clamp_prediction_votes``."""

    clamp_prediction_votes: bool = Field(
        False,
        description="Clip the votes to ±T before choosing a class. The lowest class wins a tie.",
    )


class TableClassifier(TableOutput):
    """A `TableOutput` that predicts the class with the most votes, and has probabilities.

    A subclass writes ``n_outputs``, ``reset``, ``state``, ``load_state`` and ``clause_info``.
    """

    @classmethod
    def task(cls, options: Any) -> Task:
        return "multi_class"

    def encode_targets(self, y: Any) -> Array:
        return class_labels(y, self.n_outputs)[:, None]

    def readout(self) -> Readout:
        return Readout(self.task(self.options), self.margin, self.options.clamp_prediction_votes)

    def predict(self, votes: Integers) -> Array:
        return self.readout().predict(votes)

    def score(self, votes: Integers, y: Any) -> dict[str, float]:
        return {"accuracy": float(np.mean(self.predict(votes) == self.encode_targets(y)[:, 0]))}

    def support(self, votes: Integers) -> Array:
        """Clipped votes on a scale from 0 to 1."""
        return self.readout().support(votes)

    def probabilities(self, votes: Integers, method: str, temperature: float) -> Array:
        return self.readout().probabilities(self.support(votes), method, temperature)

    def confidence(self, votes: Integers) -> Array:
        return np.asarray(self.support(votes).max(axis=1))
