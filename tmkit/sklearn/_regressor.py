"""`TsetlinRegressor`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from tmkit import ConfigError, DataError, Machine, ModelFileError
from tmkit.base.types import Array, Task
from tmkit.core import BackendRequest, component_of, model_of, output_task, task_of
from tmkit.data.names import column_names, named_columns
from tmkit.descriptions.readout import Range, as_y_range
from tmkit.predicting import _storage
from tmkit.predicting._base import Regressing
from tmkit.refit import Examples, Refit
from tmkit.sklearn import _health, _scale, _streams, _targets
from tmkit.sklearn._base import TsetlinEstimator
from tmkit.sklearn._config import Config, has_maps, requested_config

_CLASSIFYING = ("multi_class", "multi_label")
_FEWEST_ROWS = 32  # from which a new correction replaces an old one


class TsetlinRegressor(RegressorMixin, Regressing, TsetlinEstimator):  # type: ignore[misc]
    """Learns a quantity, or several, from raw data, as rules that add up.

    A prediction is a base value plus what each rule that holds adds to it. The other parameters and
    the attributes are those of `TsetlinClassifier`, without ``augment``, ``class_weight`` and
    ``classes_``.

    Parameters
    ----------
    y_range : (float, float) or a list of them, optional
        The lowest and highest value that can be learned or predicted; by default those of the
        targets. Several targets take a pair each, in the order of their columns, or one for all.

    Notes
    -----
    Without ``y_range``, up to four targets at each end (and at most 1% of them) count as that end,
    with a warning, if they lie further from the others than twice the others' whole range. So few
    rows cannot support a rule, and a typing error among them would spoil every prediction.

    A y with several columns gives several targets, each with its own range, rules and
    ``max_rules``. If it is a DataFrame, later ones are matched to its columns by name. Validation
    then adds ``val_scaled_rmse``, in which each error is a share of its target's range. Early
    stopping follows that, so that no target's unit decides.

    Without a refit, the range is fixed by the first targets, and up to 1% at each end may be left
    out as far outliers. Its ends are then moved inwards to the least squared error on the training
    rows, so ``machine_.config`` shows a slightly different ``y_range`` than it learned with.
    """

    _kind = "regressor"
    _n_targets = 1
    _learning_scale: _storage.Scale | None = None  # where `machine_` has another
    _correction: _scale.Correction | None = None

    def __init__(
        self,
        *,
        refit: bool = True,
        max_rules: int | None = None,
        monotonic_cst: Mapping[str, int] | Sequence[int] | None = None,
        n_clauses: int | None = None,
        s: float | None = None,
        T: float | None = None,
        epochs: int | None = None,
        max_included_literals: int | None = None,
        encoder: Any = None,
        y_range: Range | Sequence[Range] | None = None,
        config: Mapping[str, Any] | None = None,
        backend: BackendRequest = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        progress: bool | None = False,
    ) -> None:
        self.refit = refit
        self.max_rules = max_rules
        self.monotonic_cst = monotonic_cst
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from one chunk of a stream, in one pass.

        The first chunk settles the encoder and the settings. The rules are refitted whenever the
        rows have grown by an eighth, and their range widens with the targets unless ``y_range`` is
        set. The arguments are as for `fit`.
        """
        _streams.partial_fit(self, X, y, sample_weight, None)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², or its mean over several targets. For maps, it is over all pixels."""
        predicted, config = self.predict(X), self.machine_.config
        values = _targets.target_array(self._by_name(y), len(predicted), self, config)
        if values.size != predicted.size:
            raise DataError(f"y has shape {values.shape}, but the predictions {predicted.shape}.")
        weights = _targets.sample_weights(sample_weight, len(predicted))
        if weights is not None:
            weights = np.repeat(weights, predicted[0].size // self._n_targets)
        scores = []
        for true, said in zip(
            *map(self._columns, (_targets.numbers(values), predicted)), strict=True
        ):
            if (known := ~np.isnan(true)).any():
                chosen = None if weights is None else weights[known]
                scores.append(r2_score(true[known], said[known], sample_weight=chosen))
        if not scores:
            raise DataError("y has no known target, so there is nothing to score.")
        return float(np.mean(scores))

    def _columns(self, values: Array) -> Array:
        """(targets, examples)."""
        return values.reshape(-1, self._n_targets).T

    def _in_column(self, number: int) -> str:
        return f" in column {number}" * (self._n_targets > 1)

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
        if values.ndim == 2 and not has_maps(config):
            self._n_targets = max(1, values.shape[1])
        if not values.size:
            raise DataError(f"y has shape {values.shape}, and so holds no target.")
        counted = values[weights > 0] if weights is not None and weights.any() else values
        if "y_range" in component_of("output", output["type"]).Options.model_fields:
            if output.get("y_range") is None:
                output["y_range"] = as_y_range(self._usual_ranges(counted))
            elif self._n_targets > 1 and np.ndim(pair := as_y_range(output["y_range"])) == 1:
                output["y_range"] = [pair] * self._n_targets
        return "regression", self._n_targets

    def _usual_ranges(self, values: Array) -> list[Range]:
        ranges = []
        for number, column in enumerate(self._columns(values)):
            known = column[~np.isnan(column)]
            if not len(known) or known.min() == known.max():
                raise DataError(
                    f"Every target{self._in_column(number)} is "
                    f"{known[0] if len(known) else np.nan:g} in these {len(values)} sample(s), so "
                    "their range is unknown. Pass "
                    f"y_range=(lowest, highest){' for each column' * (self._n_targets > 1)}."
                )
            ranges.append(_scale.usual_range(known))
        return ranges

    def _encode_targets(self, values: Array, config: Config) -> Array:
        if self._n_targets > 1:
            if values.shape[1:] != (self._n_targets,):
                raise DataError(
                    f"y has shape {values.shape}, but needs a column for each of the "
                    f"{self._n_targets} targets."
                )
        elif not has_maps(config):
            values = _targets.one_column(values, "This regressor takes one target a row.")
        return _targets.numbers(values)

    def _name_outputs(self, y: Any) -> None:
        if _scale.can_move(self.machine_):
            count = len(_storage.Scale.of(self.machine_).ranges)
            if count != self._n_targets:
                raise ConfigError(
                    f"y_range has {count} pairs, but y has {self._n_targets} column(s)."
                )
        if self._n_targets > 1:
            self.machine_.class_names = named_columns(y)

    def _by_name(self, y: Any) -> Any:
        names, columns = self.machine_.class_names, column_names(y)
        if self._n_targets == 1 or columns is None:
            return y
        known = names or [str(number) for number in range(self._n_targets)]
        if columns != known and sorted(columns) == sorted(set(known)):
            return np.asarray(y)[:, [columns.index(name) for name in known]]
        if names and named_columns(y) and columns != names:
            raise DataError(f"y has the columns {columns}, but had {names} in training.")
        return y

    def _learn(self, bits: Any, targets: Array, callbacks: Any = (), **options: Any) -> None:
        if _scale.can_move(self.machine_):
            self.machine_, self._learning_scale = self._as_it_learned(), None
            scale = _storage.Scale.of(self.machine_)
            # So that an outlier draws no warning if it has no weight, or the refit takes it whole.
            inside = targets.clip(scale.low, scale.high)
            if self._wishes and not self._given_ranges():
                targets = inside
                if (pair := options.get("validation")) is not None:
                    options["validation"] = pair[0], pair[1].clip(scale.low, scale.high)
            elif (weights := options.get("sample_weight")) is not None:
                targets = np.where(weights == 0, inside.T, targets.T).T
        super()._learn(bits, targets, callbacks, **options)

    def _given_ranges(self) -> list[Range]:
        asked = requested_config(self.get_params(deep=False) | {"random_state": None})["output"]
        given = asked.get("y_range") is not None and _scale.can_move(self.machine_)
        return _storage.Scale.of(self._as_it_learned()).ranges if given else []

    def _ranges(self, examples: Examples, earlier: Refit | None) -> tuple[Examples, Any]:
        columns = self._columns(examples.targets)
        if not (ranges := self._given_ranges()):
            so_far: Any = earlier.model if earlier else model_of(self._as_it_learned()).layers
            for number, known in enumerate(so_far.readout.ranges):
                counted = columns[number, (examples.weights > 0) & ~np.isnan(columns[number])]
                ranges.append(_scale.real_range(counted, known, self._in_column(number)))
        low, high = np.transpose(ranges)
        return replace(examples, targets=columns.T.clip(low, high)), ranges

    def _predicts_otherwise(self) -> bool:
        return self._wishes is not None or _scale.can_move(self.machine_)

    def _correct(self, bits: Any, targets: Array, weights: Array | None) -> None:
        enough = targets.size >= _FEWEST_ROWS or not self._correction
        if enough and _scale.can_move(self.machine_):
            self._correction = _scale.best_correction(self._as_it_learned(), bits, targets, weights)

    def _is_corrected(self) -> bool:
        return self._correction is not None

    def _corrected(self) -> Machine:
        if not _scale.can_move(learner := self._as_it_learned()):
            return learner
        return _scale.rescaled(learner, _scale.corrected(learner, self._correction))

    def _finish(self) -> None:
        if _scale.can_move(self.machine_):
            self._move_to_predicting_scale()

    def _target_advice(self, targets: Array, weights: Array | None) -> list[str]:
        if not _scale.can_move(self.machine_):
            return []
        scale = self._learning_scale or _storage.Scale.of(self.machine_)
        counted = targets if weights is None else targets[weights > 0]
        return [
            message
            for k, (ends, column) in enumerate(
                zip(scale.ranges, self._columns(counted), strict=True)
            )
            if not np.isnan(column).all()
            for message in _health.about_range(ends, _scale.usual_range(column), self._in_column(k))
        ]

    def _move_to_predicting_scale(self) -> None:
        learner = self._as_it_learned()
        scale = _storage.Scale.of(learner)
        predicting = _scale.corrected(learner, self._correction)
        self.machine_ = _scale.rescaled(learner, predicting)
        self._learning_scale = None if predicting == scale else scale
        if self._refit:
            self._predictor()  # follows the new machine's backend now, and not at a prediction
        # A file from `machine_.save` must not be taken for one on the scale of learning.
        self.machine_.metadata.get(_storage.KEY, {}).update(self._describe_targets())

    def _as_it_learned(self) -> Machine:
        if not _scale.can_move(self.machine_):
            return self.machine_
        return _scale.rescaled(
            self.machine_, self._learning_scale or _storage.Scale.of(self.machine_)
        )

    def _describe_targets(self) -> dict[str, Any]:
        scale = None if self._learning_scale is None else self._learning_scale.model_dump()
        return {"learning_scale": scale, "correction": self._correction}

    def _restore_targets(self, saved: _storage.Saved) -> None:
        self._learning_scale, self._correction = saved.learning_scale, saved.correction
        movable = _scale.can_move(self.machine_)
        if task_of(self.machine_) in _CLASSIFYING:
            raise ModelFileError("It calls itself a regressor, but its machine classifies.")
        output = model_of(self.machine_).layers.output
        self._n_targets = np.size(output.predict(np.zeros((1, output.n_outputs), np.int64)))
        if saved.correction and len(saved.correction) != 2 * self._n_targets:
            raise ModelFileError("Its estimator is damaged at correction.")
        if movable and saved.learning_scale is None:  # as a checkpoint is written
            self._move_to_predicting_scale()
        elif movable:
            self._as_it_learned()  # a scale that no machine takes must not wait for partial_fit
