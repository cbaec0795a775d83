"""One view of what is interpreted, with the estimator's way of reading data if it has one."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tmkit import ConfigError, DataError
from tmkit.abi.windows import Window
from tmkit.analysis.stand_ins import StandIns
from tmkit.base.types import Task
from tmkit.base.wording import listed
from tmkit.data.names import column_names, named_columns
from tmkit.data.sparse_bits import list_bits
from tmkit.descriptions.readout import NO_READOUT, Readout
from tmkit.fitted import clause_model_of
from tmkit.plugin import Array, Flags, Integers, as_array, finite_column, pack_bits

_OUTPUTS_AT_A_TIME = 1 << 22
_TEXTS_AT_A_TIME = 2048


class Subject:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.clause_model = found = clause_model_of(
            model, "a Machine, a ClauseModel or a fitted tmkit estimator", "pass the last step"
        )
        self.is_bare = not hasattr(model, "machine_")
        self.encoder: Any = getattr(model, "encoder_", None)
        self.clauses, self.layout, self.form = found.clauses, found.layout, found.form
        self.n_features = found.clauses.n_features
        # Votes that only their own layer can read are each taken by themselves.
        self.task: Task = found.readout.task if found.readout else "multi_label"
        self.several_targets = self.task == "regression" and found.n_outputs > 1
        self.has_columns = self.several_targets or self.task == "multi_label"  # in y
        self.input_name = str(found.config["input"]["type"])
        self.has_log_odds = bool(found.readout and found.readout.log_odds)
        self.is_refitted = self.has_log_odds or (self.task == "regression" and self.readout.clamp)
        refit = getattr(model, "_refit", None)
        self.training_support: Array | None = refit.support if refit else None  # by clause
        self.bit_counts: Array | None = getattr(model, "_bit_counts", None)

    # The model

    @cached_property
    def stand_ins(self) -> StandIns:
        return StandIns() if self.is_bare else self.model._stand_ins()

    @cached_property
    def asks_only_for_words(self) -> bool:
        """Then a clause fires on few rows, and can be matched by a product of sparse matrices."""
        return (
            self.clause_model.matched_by_bank
            and self.input_name == "flat"
            and self.form.full_output == 1
            and not (self.form.empty_clauses_vote and 0 in self.clauses.sizes)
            and bool((self.clauses.literals < self.n_features).all())
        )

    @property
    def readout(self) -> Readout:
        if self.clause_model.readout is None:
            raise ConfigError(NO_READOUT)
        return self.clause_model.readout

    @cached_property
    def weights(self) -> Integers:
        """(clauses, outputs)."""
        return self.clause_model.weights_by_clause()

    @cached_property
    def sparse_weights(self) -> Any:
        """The same as CSR: with many classes, each of which owns its clauses, most are 0."""
        model, clauses = self.clause_model, np.arange(len(self.clauses))
        if model.shared:
            return sparse.csr_array(model.weights.T, dtype=np.int64)
        cells = clauses, clauses // model.weights.shape[1]
        weights = sparse.csr_array((model.weights.ravel().astype(np.int64), cells))
        weights.eliminate_zeros()
        return weights

    @cached_property
    def labels(self) -> list[Any]:
        """What the user calls each output. A regression's only target is called None."""
        if self.task == "regression" and not self.several_targets:
            return [None]
        # Votes are keyed by label, so two outputs of one name would lose some.
        labels = self.clause_model.labels
        return labels if len(set(labels)) == len(labels) else list(range(len(labels)))

    @cached_property
    def target_of_clause(self) -> list[int]:
        """Equal clauses of two regression targets stay two rules. Otherwise this is all 0."""
        if not self.several_targets:
            return [0] * len(self.clauses)
        return list(np.abs(self.weights).argmax(axis=1).tolist())

    @property
    def map_window(self) -> Window | None:
        """If its predictions are 2-D label maps."""
        window = self.layout.window
        return window if window and self.layout.per_patch and len(window.grid) == 2 else None

    def output_of(self, label: Any) -> int:
        if self.labels == [None]:
            raise ConfigError(f"A regression model has no labels, so it has no {label!r}.")
        if label in self.labels:
            return self.labels.index(label)
        if self.is_bare and label in range(len(self.labels)):
            return int(label)
        raise ConfigError(f"The model has no label {label!r}. It has {listed(self.labels, 8)}.")

    # Its data

    def encode(self, X: Any) -> Any:
        """What the machine reads, in a form that can be cut into rows."""
        x = X if self.is_bare else self.model.encode(X)
        if sparse.issparse(x):
            return sparse.csr_array(x)
        if self.layout.shape is None and not hasattr(x, "shape"):
            self.clause_model.votes(x)  # the input layer may refuse it, in words of its own
        return x if hasattr(x, "shape") else as_array(x, "X")

    def clause_outputs(self, x: Any, clauses: Integers) -> Iterator[tuple[slice, Any]]:
        """Chunks of (examples, those clauses) as CSR, each with the examples that it covers."""
        if self.asks_only_for_words:
            yield from self._matched_words(x, clauses)
            return
        done, row, step = 0, 0, 1  # a row may be an image of many examples, so try one first
        while row < x.shape[0]:
            outputs = self.clause_model.clause_outputs(x[row : row + step])
            yield slice(done, done + len(outputs)), _compressed(outputs.take(clauses, axis=1))
            done, row = done + len(outputs), row + step
            step = max(1, step * _OUTPUTS_AT_A_TIME // outputs.size)

    def _matched_words(self, x: Any, clauses: Integers) -> Iterator[tuple[slice, Any]]:
        self.clause_model.votes(x[:1])  # refuses what is not this model's bits
        chosen = self.clauses.take(clauses)
        asked = _ones(chosen.starts, chosen.literals, self.n_features).T.tocsr()
        for row in range(0, x.shape[0], _TEXTS_AT_A_TIME):
            texts = as_lists(x[row : row + _TEXTS_AT_A_TIME])
            yield slice(row, row + texts.shape[0]), where_all(texts @ asked, chosen.sizes)

    def activations(self, x: Any, clauses: Integers) -> Any:
        """All the chunks of `clause_outputs` in one."""
        parts = [outputs for _, outputs in self.clause_outputs(x, clauses)]
        return sparse.vstack(parts or [sparse.csr_array((0, len(clauses)), dtype="i4")], "csr")

    def votes(self, x: Any) -> Integers:
        """The model's own, which for many texts this finds far sooner than its bank."""
        if not (self.asks_only_for_words and x.shape[0]):
            return self.clause_model.votes(x)
        chunks = self.clause_outputs(x, np.arange(len(self.clauses)))
        sums = [(outputs @ self.sparse_weights).toarray() for _, outputs in chunks]
        return np.asarray(np.concatenate(sums) + self.clause_model.bias)

    def predict(self, x: Any) -> Array:
        if self.asks_only_for_words:
            return self.readout.predict(self.votes(x))
        return self.clause_model.predict(x)

    def outcomes(self, x: Any, y: Any) -> "Outcomes":
        """The true outcomes, or without `y` the model's own predictions."""
        if y is None and self.clause_model.readout is None:  # enough to rank rules by
            on = self.clause_model.votes(x) > 0
            return Outcomes(on, on)
        predicted = self.predict(x)
        if not len(predicted):
            raise DataError("X has no rows.")
        if y is None:
            return Outcomes(self.unfolded(predicted), self.unfolded(predicted))
        if self.has_columns:
            y = self._by_label(y)
        y = y.toarray() if sparse.issparse(y) else np.asarray(y)
        if not self.has_columns and y.ndim == predicted.ndim + 1 and y.shape[1] == 1:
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

    def _by_label(self, y: Any) -> Any:
        names, labels = column_names(y) or [], list(map(str, self.labels))
        if sorted(names) == sorted(labels):
            return np.asarray(y)[:, [names.index(label) for label in labels]]
        if named_columns(y) and self.clause_model.names.classes not in (None, names):
            raise DataError(
                f"y has the columns {listed(names)}, but the labels are {listed(labels)}."
            )
        return y

    @property
    def metric(self) -> str:
        return "rmse" if self.task == "regression" else "accuracy"

    def score(self, outcomes: "Outcomes") -> float:
        """As in `Machine.fit`, a multi-label row is right only if all its labels are."""
        known = outcomes.known
        if self.task == "regression":
            return float(np.sqrt(np.mean((outcomes.true - outcomes.predicted)[known] ** 2)))
        right = ((outcomes.true == outcomes.predicted) | ~known).reshape(len(known), -1)
        return float(right.all(axis=1)[known.reshape(right.shape).any(axis=1)].mean())

    def unfolded(self, maps: Array) -> Array:
        """A row per example, which in segmentation is a pixel."""
        if self.has_columns:
            return np.moveaxis(maps, 1, -1).reshape(-1, maps.shape[1])
        return maps.reshape(-1)

    def _is_labelled(self, y: Array) -> Flags:
        void = self.clause_model.config["input"].get("ignore_index")
        if void is None:
            return np.ones(len(y), np.bool_)
        if self.is_bare or self.task == "regression":
            return np.asarray(y != np.int64(void))
        return np.isin(y, self.labels)  # an estimator renumbers its void along with its classes

    def _checked(self, y: Array) -> Array:
        if self.clause_model.config["output"].get("partly_labelled") and pd.isna(y).any():
            if (unknown := pd.isna(y)).all():
                raise DataError("y has no known target.")
            filled = pd.DataFrame(np.where(unknown, 0, y)).infer_objects().to_numpy()
            return np.where(unknown, np.nan, self._checked(filled).reshape(y.shape))
        if self.task == "regression":
            columns = [
                finite_column(pd.Series(column).infer_objects(), "y", "one value per example")
                for column in y.reshape(len(y), -1).T
            ]
            return np.stack(columns, axis=1).astype(np.float64).reshape(y.shape)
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
                f"y has the labels {listed(found.tolist(), 8)}, but the model knows "
                f"{listed(self.labels, 8)}."
            )
        return np.asarray(known[codes])


class Outcomes:
    """What is true and what is predicted, for the examples that count: all but void pixels.

    Where a model is partly labelled, a target that is not known is NaN.
    """

    def __init__(self, true: Array, predicted: Array, counted: Flags | None = None) -> None:
        self.true, self.predicted = true, predicted
        self.counted = np.ones(len(true), np.bool_) if counted is None else counted
        self.known: Flags = ~np.isnan(true)


def _compressed(outputs: Array) -> Any:
    """Several times as fast as SciPy's own way."""
    n_rows, width = outputs.shape
    cells = np.flatnonzero(outputs != 0)
    starts = np.searchsorted(cells, np.arange(n_rows + 1) * width).astype(np.int32)
    columns = (cells % max(1, width)).astype(np.int32)
    return sparse.csr_array((outputs.ravel()[cells], columns, starts), outputs.shape)


def _ones(starts: Integers, columns: Array, width: int) -> Any:
    return sparse.csr_array(
        (np.ones(len(columns), "i4"), columns, starts), (len(starts) - 1, width)
    )


def as_lists(x: Any) -> Any:
    """Bits in any form as a CSR matrix of ones."""
    bits = list_bits(x, "X")
    return _ones(bits.starts, bits.features, bits.n_bits)


def where_all(counts: Any, needed: Array) -> Any:
    """Ones where a CSR matrix has the count that its column needs."""
    counts.data = (counts.data == needed[counts.indices]).astype(np.int32)
    counts.eliminate_zeros()
    return counts


def dense(x: Any) -> Array:
    """Packed, sparse or other bits as a plain array, with a flat row for each of theirs."""
    return np.asarray(x.toarray() if sparse.issparse(x) else x).reshape(x.shape[0], -1)
