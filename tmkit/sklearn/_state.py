"""What an estimator holds once it is fitted, and what its two kinds do differently."""

from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn import exceptions
from sklearn.base import BaseEstimator

import tmkit
from tmkit import Machine
from tmkit.base.types import Array, Task
from tmkit.core import ClauseModel
from tmkit.encoders import Augmentation
from tmkit.fitted import labels_of
from tmkit.predicting import _storage
from tmkit.predicting._base import Predicting
from tmkit.refit import Examples, Refit
from tmkit.sklearn import (
    _config,
    _graphs,
    _inputs,
    _refitting,
    _targets,
)
from tmkit.sklearn._config import Config
from tmkit.sklearn._reading import Readable

_OF_ONE_FIT = "_refit", "_wishes", "_stream", "_bit_counts", "_correction", "_learning_scale"


class NotFittedError(tmkit.NotFittedError, exceptions.NotFittedError):  # type: ignore[misc]
    """Caught by either library's name for it."""


class EstimatorState(Readable, Predicting, BaseEstimator):  # type: ignore[misc]
    _kind: ClassVar[Literal["classifier", "regressor"]]

    encoder_: Any
    history_: list[dict[str, Any]]
    _largest_weight: float
    _rows_streamed: int
    _augmentation = Augmentation()
    _stream: _refitting.Stream | None = None
    _bit_counts: Array | None = None  # of a table: the training rows that set each bit, then all

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_stream"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def set_params(self, **params: Any) -> Self:
        """``backend`` and ``n_jobs`` move a fitted model at once. The others wait for `fit`."""
        if self.__sklearn_is_fitted__() and params.keys() & {"backend", "n_jobs"}:
            backend, n_jobs = (params.get(key, getattr(self, key)) for key in ("backend", "n_jobs"))
            request = _config.requested_backend(backend, n_jobs) or {}
            self.machine_.to({"threads": None} | request if "n_jobs" in params else request)
        super().set_params(**params)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "machine_")

    # What the two kinds do differently

    def _start_targets(
        self, values: Array, weights: Array | None, config: Config, classes: Any
    ) -> tuple[Task, int]:
        """Learn what the targets are, and complete `config`. Returns the task and its outputs."""
        raise NotImplementedError

    def _encode_targets(self, values: Array, config: Config) -> Array:
        raise NotImplementedError

    def _weigh(self, targets: Array, weights: Array | None, config: Config) -> Array | None:
        return weights

    def _name_outputs(self, y: Any) -> None:
        pass

    def _by_name(self, y: Any) -> Any:
        """`y` with its columns as they were in training, or else a refusal."""
        return y

    def _check_monotonic(self, task: Task, n_outputs: int) -> None:
        pass

    def _ranges(self, examples: Examples, earlier: Refit | None) -> tuple[Examples, Any]:
        """What a refit learns from, and for a regression the ranges that it predicts in."""
        return examples, None

    def _correct(self, bits: Any, targets: Array, weights: Array | None) -> None:
        """Measures on these rows what the machine's own predictions are off by."""

    def _is_corrected(self) -> bool:
        return False

    def _corrected(self) -> Machine:
        return self.machine_

    def _finish(self) -> None:
        """The machine has learned all that it will in this call."""

    def _target_advice(self, targets: Array, weights: Array | None) -> list[str]:
        return []

    def _as_it_learned(self) -> Machine:
        return self.machine_

    def _describe_targets(self) -> dict[str, Any]:
        return {}

    def _restore_targets(self, saved: _storage.Saved) -> None:
        raise NotImplementedError

    # Learning

    def _predicts_otherwise(self) -> bool:
        """Than its machine does while it learns."""
        return self._wishes is not None

    def _blank(self) -> Self:
        """A twin to fit, so that refused data leaves this estimator as it was."""
        return type(self)(**self.get_params(deep=False))

    def _become(self, fitted: Self) -> None:
        state = dict(vars(fitted))
        for name in ("n_features_in_", "feature_names_in_", *_OF_ONE_FIT):
            self.__dict__.pop(name, None)
        self.__dict__.update(state)

    def _set_columns(self, count: int | None, names: Any) -> None:
        if count is not None:
            self.n_features_in_ = int(count)
        if names is not None:
            self.feature_names_in_ = np.array(names, object)

    def _later_targets(self, y: Any, n_rows: int) -> Array:
        config = self.machine_.config
        values = _targets.target_array(self._by_name(y), n_rows, self, config)
        return self._encode_targets(values, config)

    def _learn(self, bits: Any, targets: Array, callbacks: Any = (), **options: Any) -> None:
        def record(machine: Machine, entry: dict[str, Any]) -> None:
            self.history_.append(entry)  # epoch by epoch, so that Ctrl-C loses none

        self.machine_.fit(
            bits, targets, callbacks=[record, *callbacks], progress=self.progress, **options
        )

    # Using a fitted estimator

    def _fitted(self) -> Machine:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.machine_

    def encode(self, X: Any) -> Any:
        """Raw data as the bits that the machine and the rules read. ``np.asarray`` unpacks them."""
        self._fitted()
        X = _inputs.as_rows(X)
        if self.encoder_ is not None:
            return self.encoder_.pack(X)
        if isinstance(X, tmkit.GraphBatch):
            return _graphs.without_new_labels(X, self.machine_.config["input"])
        return _inputs.bits_by_name(X, getattr(self, "feature_names_in_", None))

    def clause_model(self) -> ClauseModel:
        """The rules that predict, as a `tmkit.ClauseModel` over the bits of `encode`."""
        found = self._predictor()
        return found if isinstance(found, ClauseModel) else self._in_own_terms(found.clause_model())

    def _in_own_terms(self, model: ClauseModel) -> ClauseModel:
        labels = labels_of(self) if model.readout else model.labels
        return replace(model, labels=labels, meanings=_inputs.meanings(self.encoder_, model))
