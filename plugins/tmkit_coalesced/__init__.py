"""The coalesced output: all outputs share the clauses, each with its own signed weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from tmkit.plugin import (
    ONE,
    Array,
    ClassifierOptions,
    DataError,
    Flags,
    Integers,
    OutputLayer,
    State,
    TableClassifier,
    Task,
    as_array,
    count_classes,
    draws,
    hookimpl,
    pack_bits,
    shape_of,
)

TMKIT_ABI_VERSION = 1


class CoalescedOptions(ClassifierOptions):
    n_outputs: PositiveInt | None = Field(None, description="The number of classes, or of labels.")
    multi_label: bool = Field(False, description="Targets have a 0/1 column for each label.")
    partly_labelled: bool = Field(
        False,
        description="For multi-label: NaN in `y` is a label that is not known. It teaches "
        "nothing, and counts in no score.",
    )

    fixed = frozenset({"n_outputs", "multi_label"})
    inferred = frozenset({"n_outputs"})

    @model_validator(mode="after")
    def _enough_classes(self) -> "CoalescedOptions":
        if self.n_outputs == 1 and not self.multi_label:
            raise ValueError("n_outputs must be at least 2 unless multi_label is set")
        if self.partly_labelled and not self.multi_label:
            raise ValueError("partly_labelled needs multi_label")
        return self


class CoalescedOutput(TableClassifier):
    """One class per example, or several labels. All outputs share the clauses, and each learns a
    signed weight for every clause.
    """

    name = "coalesced"
    Options = CoalescedOptions
    shared = True
    keep_sign = False

    @classmethod
    def task(cls, options: CoalescedOptions) -> Task:
        return "multi_label" if options.multi_label else "multi_class"

    @classmethod
    def infer(cls, options: CoalescedOptions, y: Any) -> dict[str, Any]:
        if options.n_outputs:
            return {}
        return {
            "n_outputs": _count_labels(y) if options.multi_label else count_classes(y, "n_outputs")
        }

    @classmethod
    def infer_from_state(
        cls, options: CoalescedOptions, n_clauses: int, state: State
    ) -> dict[str, Any]:
        shape = shape_of(state.get("weights", ()), "weights")
        return {"n_outputs": shape[1]} if len(shape) == 2 else {}

    @property
    def n_outputs(self) -> int:
        return int(self.options.n_outputs)

    def reset(self, seed: int) -> None:
        keys = draws.stream(seed, draws.Purpose.INITIAL_WEIGHT, np.arange(self.n_outputs))
        positive = draws.happens(keys[:, None], np.arange(self.n_clauses), ONE // 2)
        self.weights = 2 * positive.astype(np.int32) - 1

    def state(self) -> State:
        return {"weights": self.weights.T.copy()}

    def load_state(self, state: State) -> None:
        self.weights = self.checked_weights(state, (self.n_clauses, self.n_outputs)).T.copy()

    def encode_targets(self, y: Any) -> Array:
        if not self.options.multi_label:
            return super().encode_targets(y)
        if (n_labels := _count_labels(y)) != self.n_outputs:
            raise DataError(f"y has {n_labels} labels, but this machine has {self.n_outputs}.")
        try:
            labels = pack_bits(y, "y").unpack()
        except DataError:
            if not (unknown := np.isnan(values := as_array(y, "y"))).any():
                raise
        else:
            return labels.astype(np.int8) if self.options.partly_labelled else labels
        if not self.options.partly_labelled:
            raise DataError(
                f"y must hold only 0 and 1, but is nan in row {unknown.any(axis=1).argmax()}. Set "
                "output.partly_labelled to learn from the labels that are known."
            )
        labels = pack_bits(np.where(unknown, 0, values), "y").unpack()
        return np.where(unknown, np.int8(-1), labels.astype(np.int8))

    def known_targets(self, targets: Array) -> Flags | None:
        return targets >= 0 if self.options.partly_labelled else None

    def score(self, votes: Integers, y: Any) -> dict[str, float]:
        if not self.options.multi_label:
            return super().score(votes, y)
        targets = self.encode_targets(y)
        right, known = self.predict(votes) == targets, targets >= 0
        if not known.any():
            raise DataError("Every label in y is NaN, so there is nothing to score.")
        whole_rows = (right | ~known).all(axis=1)[known.any(axis=1)]
        return {"accuracy": float(whole_rows.mean()), "label_accuracy": float(right[known].mean())}

    def clause_info(self, clause: int, names: Sequence[str]) -> dict[str, Any]:
        weights = self.weights[:, clause].tolist()
        votes = [f"{w:+d} {name}" for w, name in zip(weights, names, strict=True) if w]
        return {"weights": weights, "verdict": ", ".join(votes) or "no vote"}


def _count_labels(y: Any) -> int:
    shape = shape_of(y, "y")
    if len(shape) != 2:
        raise DataError(f"y has shape {shape}, but multi_label needs a 0/1 column for each label.")
    return shape[1]


@hookimpl
def tmkit_outputs() -> list[type[OutputLayer]]:
    return [CoalescedOutput]
