"""`TsetlinRegressor`."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from tmkit import ConfigError, DataError, Machine, ModelFileError
from tmkit.base.types import Task
from tmkit.core import component_of, output_task, task_of
from tmkit.sklearn import _health, _scale, _storage, _targets
from tmkit.sklearn._base import BackendRequest, TsetlinEstimator
from tmkit.sklearn._config import Config, has_maps
from tmkit.sklearn._targets import Array

_CLASSIFYING = ("multi_class", "multi_label")


class TsetlinRegressor(RegressorMixin, TsetlinEstimator):  # type: ignore[misc]
    """A Tsetlin machine that learns a quantity from raw data.

    A prediction is the low end of the range plus what each matching clause adds. The parameters and
    attributes are those of `TsetlinClassifier`, without `class_weight` and `classes_`.

    Parameters
    ----------
    y_range : (float, float), optional
        The lowest and highest value that can be learned or predicted; by default those of the
        first targets, far outliers aside. Give it if a stream's first chunk may not span them.
    """

    _kind = "regressor"
    _learning_scale: _scale.Scale | None = None  # where `machine_` has another
    _correction: _scale.Correction | None = None

    def __init__(
        self,
        *,
        n_clauses: int | None = None,
        s: float | None = None,
        T: float | None = None,
        epochs: int | None = None,
        max_included_literals: int | None = None,
        encoder: Any = None,
        y_range: tuple[float, float] | None = None,
        config: Mapping[str, Any] | None = None,
        backend: BackendRequest = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        progress: bool | None = False,
    ) -> None:
        self.n_clauses = n_clauses
        self.s = s
        self.T = T
        self.epochs = epochs
        self.max_included_literals = max_included_literals
        self.encoder = encoder
        self.y_range = y_range
        self.config = config
        self.backend = backend
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from one chunk, once. The first chunk settles the encoder and the defaults."""
        return self._partial_fit(X, y, sample_weight, None)

    def predict(self, X: Any) -> Array:
        """A value within `y_range` for each row."""
        return self._fitted().predict(self.encode(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination, R². For maps, it is over all pixels."""
        predicted = self.predict(X)
        if predicted.ndim > 1:
            if sample_weight is not None:
                sample_weight = np.repeat(sample_weight, predicted[0].size)
            y, predicted = np.ravel(y), predicted.ravel()
        return float(r2_score(y, predicted, sample_weight=sample_weight))

    def _start_targets(
        self, values: Array, weights: Array | None, config: Config, classes: Any
    ) -> tuple[Task, int]:
        output = config["output"]
        output.setdefault("type", "regression")
        if output_task(output) in _CLASSIFYING:
            raise ConfigError(f"A {output['type']} output needs TsetlinClassifier.")
        if output.get("empty_clauses_vote") is False:
            raise ConfigError("A regressor's empty clauses are its intercept, so they always vote.")
        values = _targets.numbers(values)
        counted = values[weights > 0] if weights is not None and weights.any() else values
        has_range = "y_range" in component_of("output", output["type"]).Options.model_fields
        if has_range and output.get("y_range") is None:
            if counted.min() == counted.max():
                raise DataError(
                    f"Every target is {counted.flat[0]:g} in these {len(counted)} sample(s), so "
                    "their range is unknown. Pass y_range=(lowest, highest)."
                )
            output["y_range"] = list(_scale.usual_range(counted))
        return "regression", 1

    def _encode_targets(self, values: Array, config: Config) -> Array:
        if not has_maps(config):
            values = _targets.one_column(values, "For several targets, use MultiOutputRegressor.")
        return _targets.numbers(values)

    def _learn(self, bits: Any, targets: Array, callbacks: Any = (), **options: Any) -> None:
        if not _scale.can_move(self.machine_):
            return super()._learn(bits, targets, callbacks, **options)
        self.machine_, self._learning_scale = self._as_it_learned(), None
        if (weights := options.get("sample_weight")) is not None:
            # So that a weightless outlier draws no warning.
            targets[weights == 0] = _scale.Scale.of(self.machine_).low
        try:
            super()._learn(bits, targets, callbacks, **options)
        finally:
            self._move_to_predicting_scale()

    def _finish(self, bits: Any, targets: Array, weights: Array | None) -> None:
        if _scale.can_move(self.machine_):
            self._correction = _scale.best_correction(self._as_it_learned(), bits, targets, weights)
            self._move_to_predicting_scale()

    def _target_advice(self, targets: Array, weights: Array | None) -> list[str]:
        if not _scale.can_move(self.machine_):
            return []
        scale = self._learning_scale or _scale.Scale.of(self.machine_)
        counted = targets if weights is None else targets[weights > 0]
        return _health.about_range((scale.low, scale.high), _scale.usual_range(counted))

    def _move_to_predicting_scale(self) -> None:
        learner = self._as_it_learned()
        scale = _scale.Scale.of(learner)
        predicting = _scale.corrected(learner, self._correction)
        self.machine_ = _scale.rescaled(learner, predicting)
        self._learning_scale = None if predicting == scale else scale
        # A file from `machine_.save` must not be taken for one on the scale of learning.
        self.machine_.metadata.get(_storage.KEY, {}).update(self._describe_targets())

    def _as_it_learned(self) -> Machine:
        if not _scale.can_move(self.machine_):
            return self.machine_
        return _scale.rescaled(
            self.machine_, self._learning_scale or _scale.Scale.of(self.machine_)
        )

    def _describe_targets(self) -> dict[str, Any]:
        correction = None if self._correction is None else list(self._correction)
        scale = None if self._learning_scale is None else self._learning_scale.model_dump()
        return {"learning_scale": scale, "correction": correction}

    def _restore_targets(self, saved: _storage.Saved) -> None:
        self._learning_scale = saved.learning_scale
        self._correction = (saved.correction[0], saved.correction[1]) if saved.correction else None
        movable = _scale.can_move(self.machine_)
        if task_of(self.machine_) in _CLASSIFYING:
            raise ModelFileError("It calls itself a regressor, but its machine classifies.")
        if movable and saved.learning_scale is None:  # as a checkpoint is written
            self._move_to_predicting_scale()
        elif movable:
            self._as_it_learned()  # a scale that no machine takes must not wait for partial_fit
