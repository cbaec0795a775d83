"""From raw rows to the user's own labels or values, by way of bits and votes."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from tmkit import ConfigError, Machine, ModelFileError
from tmkit.base.types import Array
from tmkit.core import ClauseModel, backend_request, is_fitted, model_of, output_task, task_of
from tmkit.descriptions.readout import Readout
from tmkit.predicting import _storage
from tmkit.refit import Refit, Wishes, can_refit

_NO_REFIT = (
    "This estimator's fit was stopped before the refit, so it predicts with the plain machine, "
    "which is less accurate and knows nothing of max_rules or monotonic_cst. Fit it again."
)


def clauses_to_refit(machine: Machine) -> ClauseModel | None:
    try:
        clauses = machine.clause_model()
    except ConfigError:  # its layers cannot be put as clauses and weights
        return None
    return clauses if can_refit(clauses) else None


class Predicting:
    machine_: Machine
    _refit: Refit | None = None
    _wishes: Wishes | None = None  # if there is to be a refit

    def _fitted(self) -> Machine:
        raise NotImplementedError

    def encode(self, X: Any) -> Any:
        raise NotImplementedError

    def _in_own_terms(self, model: ClauseModel) -> ClauseModel:
        """With the labels and the meanings of the bits, which no vote depends on."""
        raise NotImplementedError

    def _predictor(self) -> Machine | ClauseModel:
        machine = self._fitted()
        if self._refit is None:
            if self._wishes is not None and is_fitted(machine):
                warnings.warn(_NO_REFIT, stacklevel=3)
            return machine
        if self._refit.model.backend != (request := backend_request(machine)):
            self._refit = replace(self._refit, model=replace(self._refit.model, backend=request))
        return self._refit.model

    def _require_width(self, n_bits: int) -> None:
        layer = self.machine_.config["input"]
        shape = layer.get("input_shape")
        n_bits -= layer.get("n_unread", 0)
        if (read := math.prod(shape) if shape else layer.get("n_features")) not in (None, n_bits):
            raise ModelFileError(
                f"Its encoder gives {n_bits:,} bits, and its machine reads {read:,}."
            )

    def _restore_refit(self, saved: _storage.Saved, machine: Machine) -> None:
        """`machine` is as it was saved."""
        if saved.refit is not None:
            if (clauses := clauses_to_refit(machine)) is None:
                raise ModelFileError("It has refitted rules that its machine cannot have.")
            self._refit = saved.refit.restored(self._in_own_terms(clauses))


class Regressing(Predicting):
    def predict(self, X: Any) -> Array:
        """A value for each row, or a column of them for each target."""
        return self._predictor().predict(self.encode(X))


class Classifying(Predicting):
    classes_: Array
    _ignored_label: Any

    def predict(self, X: Any) -> Array:
        """A label from ``classes_`` for each row, or a 0/1 matrix for multi-label targets."""
        predicted = self._predictor().predict(self.encode(X))
        if self._is_multi_label:
            return predicted.astype(np.int64)
        return np.asarray(self.classes_[predicted])

    def decision_function(self, X: Any) -> Array:
        """Half the log-odds of each class, or of the second of two.

        Without a refit, it is the votes as a share of ``T``.
        """
        scores = self._from_votes(X, Readout.scores)
        two_classes = len(self.classes_) == 2 and not self._is_multi_label
        return np.asarray(scores[:, 1] - scores[:, 0]) if two_classes else scores

    def predict_proba(self, X: Any) -> Array:
        """A probability for each class or label. Only the refit calibrates them.

        They are the softmax of twice the `decision_function`, or a sigmoid for each label.
        """
        readout = model_of(self._fitted()).layers.readout
        if readout is None or not readout.gives_probabilities:  # the output layer has its own
            return self.machine_.predict_proba(self.encode(X))
        return self._from_votes(X, Readout.ranking_probabilities)

    @property
    def _is_multi_label(self) -> bool:
        return task_of(self.machine_) == "multi_label"

    def _from_votes(self, X: Any, finish: Callable[[Readout, Array], Array]) -> Array:
        machine = self._fitted()
        layers = model_of(machine).layers
        if isinstance(refitted := self._predictor(), ClauseModel) and refitted.readout:
            return finish(refitted.readout, refitted.votes(self.encode(X)))
        readout = layers.readout or Readout(layers.config.task, layers.output.margin)
        return layers.unfolding.fold(finish(readout, machine.votes(self.encode(X))))

    def _restore_targets(self, saved: _storage.Saved) -> None:
        output = self.machine_.config["output"]
        count = len(saved.classes.values) if saved.classes else 0
        expected = output.get("n_classes", output.get("n_outputs", count))
        if saved.classes is None or count != expected or output_task(output) == "regression":
            raise ModelFileError("Its labels do not match its machine.")
        self.classes_, self._ignored_label = saved.classes.array(), saved.ignored_label
