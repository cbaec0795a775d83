"""One view of what is interpreted, be it a fitted estimator or a bare machine."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from tmkit import ConfigError, DataError, GraphBatch
from tmkit._fitted import machine_of
from tmkit.core.names import named_columns
from tmkit.plugin import Array, Flags, Integers, as_array, finite_column, pack_bits

Task = Literal["multi_class", "multi_label", "regression"]

_OUTPUTS_AT_A_TIME = 1 << 22


class Subject:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.machine = machine_of(
            model, "a Machine or a fitted tmkit estimator", "pass the last step"
        )
        self.is_bare = model is self.machine
        self.encoder: Any = getattr(model, "encoder_", None)
        self.config = self.machine.config
        self.input, self.bank, self.output = (
            self.config[slot]["type"] for slot in ("input", "bank", "output")
        )
        for slot, known in (
            ("bank", ("standard", "sparse", "fuzzy")),
            ("output", ("class_owned", "coalesced", "regression")),
        ):
            if self.config[slot]["type"] not in known:
                raise ConfigError(
                    f"tmkit.interpret cannot tell how the {self.config[slot]['type']} {slot} "
                    "votes. Machine.rules() lists its clauses."
                )
        self.task: Task = "regression" if self.output == "regression" else "multi_class"
        if self.config["output"].get("multi_label"):
            self.task = "multi_label"
        # What a clause outputs when all its literals hold. Only a fuzzy one has steps below that.
        self.full_output: int = self.config["bank"].get("LF", 1)
        of_output = self.config["output"].get("empty_clauses_vote", False)
        self.empty_clauses_vote: bool = of_output or self.bank == "fuzzy"

    # The model

    @cached_property
    def weights(self) -> Integers:
        """(clauses, outputs), signed, such that votes are `clause_outputs @ weights`."""
        stored = self.machine.state_dict()["weights"].astype(np.int64)
        if self.output != "class_owned":
            return stored.reshape(len(stored), -1)
        per_class = self.config["bank"]["n_clauses"]
        clauses = np.arange(len(stored))
        owner, place = np.divmod(clauses, per_class)
        weights = np.zeros((len(stored), owner[-1] + 1), np.int64)
        weights[clauses, owner] = np.where(place < (per_class + 1) // 2, stored, -stored)
        return weights

    @cached_property
    def included(self) -> Any:
        """(clauses, 2F) as CSR, since a sparse bank may have millions of features."""
        included = sparse.csr_array(self.machine.included_mask())
        included.sort_indices()
        return included

    @property
    def n_features(self) -> int:
        return int(self.included.shape[1] // 2)

    def literals(self, clause: int) -> Integers:
        start, stop = self.included.indptr[clause : clause + 2]
        return np.asarray(self.included.indices[start:stop], np.int64)

    @cached_property
    def labels(self) -> list[Any]:
        """What the user calls each output. Regression has one, called None."""
        if self.task == "regression":
            return [None]
        if self.task == "multi_class" and not self.is_bare:
            return list(pd.Index(self.model.classes_).tolist())
        names, places = self.machine.class_names, list(range(self.weights.shape[1]))
        # Votes are keyed by label, so two outputs of one name would lose some.
        return names if names and len(set(names)) == len(names) else places

    def output_of(self, label: Any) -> int:
        if self.task == "regression":
            raise ConfigError(f"A regression model has no labels, so it has no {label!r}.")
        if label in self.labels:
            return self.labels.index(label)
        if self.is_bare and label in range(len(self.labels)):
            return int(label)
        raise ConfigError(f"The model has no label {label!r}. It has {_some(self.labels)}.")

    @property
    def vote_value(self) -> float:
        """Regression: what one vote adds to the prediction."""
        low, high = self.config["output"]["y_range"]
        return float((high - low) / self.config["output"]["T"])

    # Its data

    def encode(self, X: Any) -> Any:
        """What the machine reads, in a form that can be cut into rows."""
        x = X if self.is_bare else self.model.encode(X)
        if sparse.issparse(x):
            return sparse.csr_array(x)
        if self.input == "graph" and not isinstance(x, GraphBatch):
            self.machine.votes(x)  # refuses it, and says how to make a GraphBatch
        return x if hasattr(x, "shape") else as_array(x, "X")

    def clause_outputs(self, x: Any) -> Iterator[tuple[slice, Array]]:
        """Chunks of (examples, clauses), each with the examples that it covers."""
        done, row, step = 0, 0, 1  # a row may be an image of many examples, so try one first
        while row < x.shape[0]:
            outputs = self.machine.clause_outputs(x[row : row + step])
            yield slice(done, done + len(outputs)), outputs
            done, row = done + len(outputs), row + step
            step = max(1, step * _OUTPUTS_AT_A_TIME // outputs.size)

    def outcomes(self, x: Any, y: Any) -> "Outcomes":
        """The true outcomes, or without `y` the model's own predictions."""
        predicted = self.machine.predict(x)
        if not len(predicted):
            raise DataError("X has no rows.")
        if y is None:
            return Outcomes(self.unfolded(predicted), self.unfolded(predicted))
        if self.task == "multi_label" and isinstance(y, pd.DataFrame):
            y = self._by_label(y)
        y = y.toarray() if sparse.issparse(y) else np.asarray(y)
        if self.task != "multi_label" and y.ndim == predicted.ndim + 1 and y.shape[1] == 1:
            y = y[:, 0]
        if y.shape != predicted.shape:
            raise DataError(
                f"y has shape {y.shape}, but the predictions for X have shape {predicted.shape}."
            )
        y = self.unfolded(y)
        counted = self._is_labelled(y)
        if not counted.any():
            raise DataError("y has no labelled pixel.")
        return Outcomes(self._checked(y[counted]), self.unfolded(predicted)[counted], counted)

    def _by_label(self, y: pd.DataFrame) -> pd.DataFrame:
        names, labels = list(map(str, y.columns)), list(map(str, self.labels))
        if sorted(names) == sorted(labels):
            return y.set_axis(names, axis=1)[labels]
        if named_columns(y) and self.machine.class_names not in (None, names):
            raise DataError(
                f"y has the columns {_some(names)}, but the labels are {_some(labels)}."
            )
        return y

    @property
    def metric(self) -> str:
        return "rmse" if self.task == "regression" else "accuracy"

    def score(self, outcomes: "Outcomes") -> float:
        """As in `Machine.fit`, a multi-label row is right only if all its labels are."""
        if self.task == "regression":
            return float(np.sqrt(np.mean((outcomes.true - outcomes.predicted) ** 2)))
        right = outcomes.true == outcomes.predicted
        return float(right.reshape(len(right), -1).all(axis=1).mean())

    def unfolded(self, maps: Array) -> Array:
        """A row per example, which in segmentation is a pixel."""
        if self.task == "multi_label":
            return np.moveaxis(maps, 1, -1).reshape(-1, maps.shape[1])
        return maps.reshape(-1)

    def _is_labelled(self, y: Array) -> Flags:
        void = self.config["input"].get("ignore_index")
        if void is None:
            return np.ones(len(y), np.bool_)
        if self.is_bare or self.task == "regression":
            return np.asarray(y != np.int64(void))
        return np.isin(y, self.labels)  # an estimator renumbers its void along with its classes

    def _checked(self, y: Array) -> Array:
        if self.task == "regression":
            y = pd.Series(y).infer_objects().to_numpy()
            return finite_column(y, "y", "one value per example").astype(np.float64)
        if self.task == "multi_label":
            return pack_bits(y, "y").unpack()
        if (empty := np.flatnonzero(pd.isna(y))).size:
            raise DataError(f"y has no label in row {empty[0]}. Leave such rows out.")
        # A class too rare to have reached the training data gets -1, and is never predicted.
        codes, found = pd.factorize(y)
        places = {label: number for number, label in enumerate(self.labels)}
        if self.is_bare:
            places |= {number: number for number in range(len(self.labels))}
        known = np.array([places.get(label, -1) for label in pd.Index(found).tolist()])
        if (known < 0).all():
            raise DataError(
                f"y has the labels {_some(found.tolist())}, but the model knows "
                f"{_some(self.labels)}."
            )
        return np.asarray(known[codes])


class Outcomes:
    """What is true and what is predicted, for the examples that count: all but void pixels."""

    def __init__(self, true: Array, predicted: Array, counted: Flags | None = None) -> None:
        self.true, self.predicted = true, predicted
        self.counted = np.ones(len(true), np.bool_) if counted is None else counted


def _some(labels: Sequence[Any]) -> str:
    return ", ".join(map(repr, labels[:8])) + (", …" if len(labels) > 8 else "")


def dense(x: Any) -> Array:
    """Packed, sparse or other bits as a plain array, with a flat row for each of theirs."""
    return np.asarray(x.toarray() if sparse.issparse(x) else x).reshape(x.shape[0], -1)
