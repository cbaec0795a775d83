"""What the classifier and the regressor share: encoding, training, inspection and files."""

import math
import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn import exceptions
from sklearn.base import BaseEstimator, clone

import tmkit
from tmkit import ConfigError, DataError, Machine, ModelFileError, encoders
from tmkit.base.errors import located
from tmkit.base.types import Task
from tmkit.core import ClauseModel, is_fitted, parse_config
from tmkit.descriptions.problem import Problem
from tmkit.fitted import labels_of
from tmkit.sklearn import _config, _defaults, _health, _inputs, _storage, _targets
from tmkit.sklearn._config import Config
from tmkit.sklearn._targets import Array

Path = str | os.PathLike[str]
BackendRequest = str | Mapping[str, Any] | None

_CHECKED = 1000  # training examples on which a fitted machine is looked over


class NotFittedError(tmkit.NotFittedError, exceptions.NotFittedError):  # type: ignore[misc]
    """Caught by either library's name for it."""


class TsetlinEstimator(BaseEstimator):  # type: ignore[misc]
    _kind: ClassVar[Literal["classifier", "regressor"]]
    _by_kind: ClassVar[dict[str, type["TsetlinEstimator"]]] = {}

    machine_: Machine
    encoder_: Any
    history_: list[dict[str, Any]]
    _largest_weight: float
    _rows_streamed: int

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._by_kind.setdefault(cls._kind, cls)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def set_params(self, **params: Any) -> Self:
        """`backend` and `n_jobs` move a fitted machine at once. The others wait for `fit`."""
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

    def _finish(self, bits: Any, targets: Array, weights: Array | None) -> None:
        """The last step of `fit`, which alone has all the data."""

    def _target_advice(self, targets: Array, weights: Array | None) -> list[str]:
        return []

    def _as_it_learned(self) -> Machine:
        return self.machine_

    def _describe_targets(self) -> dict[str, Any]:
        return {}

    def _restore_targets(self, saved: _storage.Saved) -> None:
        raise NotImplementedError

    # Learning

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        validation: tuple[Any, Any] | None = None,
        callbacks: Iterable[Any] = (),
    ) -> Self:
        """Fit the encoder and train a new machine.

        `validation=(X, y)` is raw data that is scored after each epoch, into `history_`.
        `callbacks` are those of `Machine.fit`. After Ctrl-C, or an error such as a full disk at a
        checkpoint, the estimator holds what was learned.
        """
        epochs = _config.checked_epochs(self.epochs)
        fresh = self._blank()
        bits, targets, weights, problem = fresh._start(X, y, sample_weight, None)
        held_out = None if validation is None else fresh._held_out(validation)
        try:
            fresh._learn(
                bits,
                targets,
                epochs=epochs or _defaults.default_epochs(problem),
                sample_weight=weights,
                validation=held_out,
                callbacks=callbacks,
            )
        except BaseException:
            if is_fitted(fresh.machine_):  # or else the earlier fit is worth more
                self._become(fresh)
            if fresh.history_:
                self._finish(bits, targets, weights)
            raise
        self._become(fresh)
        self._finish(bits, targets, weights)
        sample = _inputs.sample_rows(bits, -(-_CHECKED * len(targets) // problem.n_examples))
        n_seen = problem.n_examples * len(self.history_)
        advice = self._target_advice(targets, weights)  # which would explain the other signs
        for message in advice or _health.advice(self._as_it_learned(), sample, n_seen):
            warnings.warn(message, _health.TuningWarning, stacklevel=2)
        return self

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Self:
        if self.__sklearn_is_fitted__():
            learner, X, config = self, _inputs.as_rows(X), self.machine_.config
            n_rows = _inputs.count_rows(X)
            targets = self._later_targets(y, n_rows)
            weights = self._weigh(targets, _targets.sample_weights(sample_weight, n_rows), config)
            bits = self._follow_stream(X, targets)
        else:
            learner = self._blank()
            bits, targets, weights, _ = learner._start(X, y, sample_weight, classes, stream=True)
        chosen = learner._draw_rows(weights, len(targets))
        try:
            if chosen is None or chosen.any():
                learner._learn(bits, targets, sample_weight=chosen)
        except BaseException:
            if is_fitted(learner.machine_):
                self._become(learner)
            raise
        self._become(learner)
        return self

    def _follow_stream(self, X: Any, targets: Array) -> Any:
        """The bits of a later chunk, which may give a meaning to bits that were kept spare."""
        encoder = _inputs.following(self.encoder_, self.encoder, X, targets, is_first=False)
        if encoder is self.encoder_:
            return self.encode(X)
        bits, self.encoder_ = encoder.pack(X), encoder
        if _config.reads_the_row(self.machine_.config, bits):
            self.machine_.feature_names = encoder.get_feature_names_out()
        self._describe()
        return bits

    def _draw_rows(self, weights: Array | None, n_rows: int) -> Array | None:
        """Which rows of a chunk take part.

        A machine weighs rows against the largest weight of one call, which would give full
        weight to a chunk of light rows. Here it is the largest of all calls so far.
        """
        weights = np.ones(n_rows) if weights is None else weights
        self._largest_weight = max(self._largest_weight, float(weights.max(initial=0)))
        key = self.machine_.config["seed"], self._rows_streamed
        self._rows_streamed += n_rows
        if self._largest_weight and (weights == self._largest_weight).all():
            return None
        return np.random.default_rng(key).random(n_rows) * self._largest_weight < weights

    def _blank(self) -> Self:
        """A twin to fit, so that refused data leaves this estimator as it was."""
        return type(self)(**self.get_params(deep=False))

    def _become(self, fitted: Self) -> None:
        state = dict(vars(fitted))
        for name in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        self.__dict__.update(state)

    def _start(
        self, X: Any, y: Any, sample_weight: Any, classes: Any, stream: bool = False
    ) -> tuple[Any, Array, Array | None, Problem]:
        """Fit the encoder and build the machine. Returns the first data as the machine reads it."""
        config = _config.requested_config(self.get_params(deep=False))
        backend = _config.requested_backend(self.backend, self.n_jobs)
        X = _inputs.as_rows(X)
        if not (n_rows := _inputs.count_rows(X)):
            raise DataError("X has no rows.")
        if isinstance(X, tmkit.GraphBatch):
            config["input"].setdefault("type", "graph")
        values = _targets.target_array(y, n_rows, self, config)
        weights = _targets.sample_weights(sample_weight, n_rows)
        self.history_, self._largest_weight, self._rows_streamed = [], 0.0, 0
        task, n_outputs = self._start_targets(values, weights, config, classes)
        targets = self._encode_targets(values, config)
        weights = self._weigh(targets, weights, config)
        if weights is not None and not weights.any():
            raise DataError("The weight of every row is zero, so there is nothing to learn.")
        del values  # a million strings can take more memory than their rows' bits
        bits = self._start_encoder(X, targets, config, stream)
        self._largest_weight = max(self._largest_weight, 1.0 if weights is None else weights.max())
        taking_part = 1.0 if weights is None else float(weights.mean() / weights.max())
        n_examples = targets.size // (1 if task == "multi_class" else n_outputs)
        shared = getattr(parse_config(config).output.component, "shared", False)
        density = _inputs.density(bits)
        problem = Problem(task, n_outputs, n_examples, taking_part, density, shared, config)
        self.machine_ = tmkit.build(_defaults.with_defaults(config, problem), backend)
        if self.encoder_ is not None and _config.reads_the_row(self.machine_.config, bits):
            self.machine_.feature_names = self.encoder_.get_feature_names_out()
        self._name_outputs(y)
        self._describe()  # now, so that a Checkpoint callback writes whole estimators
        return bits, targets, weights, problem

    def _start_encoder(self, X: Any, targets: Array, config: Config, stream: bool) -> Any:
        layer, regression = _config.input_of(config), self._kind == "regressor"
        shape = config["input"].get("input_shape")
        self.encoder_ = _inputs.fit_encoder(self.encoder, X, targets, layer, regression, shape)
        if stream:
            self.encoder_ = _inputs.following(
                self.encoder_, self.encoder, X, targets, is_first=True
            )
        if self.encoder_ is None:
            shape = np.shape(X)
            self._set_columns(shape[1] if len(shape) == 2 else None, _inputs.string_columns(X))
            return X
        self._set_columns(
            getattr(self.encoder_, "n_features_in_", None),
            getattr(self.encoder_, "feature_names_in_", None),
        )
        bits = self.encoder_.pack(X)
        if not all(bits.shape):
            raise DataError(
                f"X, with {_inputs.count_rows(X)} sample(s), gives no bits to learn from: every "
                "column is constant or was left out. To stream small chunks, fit an encoder on "
                "more rows and pass encoder=FrozenEstimator(encoder)."
            )
        return bits

    def _set_columns(self, count: int | None, names: Any) -> None:
        if count is not None:
            self.n_features_in_ = int(count)
        if names is not None:
            self.feature_names_in_ = np.array(names, object)

    def _held_out(self, validation: Any) -> tuple[Any, Array]:
        if not (isinstance(validation, tuple | list) and len(validation) == 2):
            raise ConfigError("validation must be a pair, (X, y).")
        with located("the validation data"):
            bits = self.encode(validation[0])
            return bits, self._later_targets(validation[1], _inputs.count_rows(bits))

    def _later_targets(self, y: Any, n_rows: int) -> Array:
        config = self.machine_.config
        values = _targets.target_array(self._by_name(y), n_rows, self, config)
        return self._encode_targets(values, config)

    def _learn(self, bits: Any, targets: Array, callbacks: Any = (), **options: Any) -> None:
        def record(machine: Machine, entry: dict[str, Any]) -> None:
            self.history_.append(entry)  # epoch by epoch, so that Ctrl-C loses none

        others = callbacks if isinstance(callbacks, Iterable) else [callbacks] * bool(callbacks)
        self.machine_.fit(
            bits, targets, callbacks=[record, *others], progress=self.progress, **options
        )

    # Using a fitted estimator

    def _fitted(self) -> Machine:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.machine_

    def encode(self, X: Any) -> Any:
        """Raw data as the bits that `machine_` reads. `np.asarray` unpacks an encoder's."""
        self._fitted()
        X = _inputs.as_rows(X)
        if self.encoder_ is not None:
            return self.encoder_.pack(X)
        return _inputs.bits_by_name(X, getattr(self, "feature_names_in_", None))

    def rules(self, X: Any = None, y: Any = None) -> Any:
        """The rules in the data's own units. With data, they have support and precision."""
        from tmkit.analysis.rules import rules

        return rules(self, X, y)

    def clause_model(self) -> ClauseModel:
        """The machine's clauses with the labels, and with what each bit of `encode` means."""
        model = self._fitted().clause_model()
        meanings = _inputs.meanings(self.encoder_, model)
        labels = labels_of(self) if model.readout else model.labels
        return replace(model, labels=labels, meanings=meanings)

    @property
    def feature_importances_(self) -> Array:
        """How much the rules rest on each input column. The values sum to 1."""
        from tmkit.analysis.importance import importance

        self._fitted()
        return np.asarray(importance(self))

    # Files

    def save(self, path: Path) -> None:
        """Write the machine, the encoder, the labels and the parameters to one model file."""
        machine = self._fitted()
        self._describe()
        machine.save(path)

    def _describe(self) -> None:
        parameters, names = self.get_params(deep=False), getattr(self, "feature_names_in_", None)
        if hasattr(parameters["encoder"], "pack"):
            parameters["encoder"] = clone(parameters["encoder"])
        self.machine_.metadata[_storage.KEY] = _storage.Saved(
            kind=self._kind,
            parameters=_storage.parameters_to_json(parameters, self.machine_.config["seed"]),
            encoder=None if self.encoder_ is None else self.encoder_.to_dict(),
            n_features_in=getattr(self, "n_features_in_", None),
            feature_names_in=None if names is None else [str(name) for name in names],
            history=_storage.history_to_json(self.history_),
            largest_weight=float(self._largest_weight),
            rows_streamed=self._rows_streamed,
            **self._describe_targets(),
        ).model_dump()

    @classmethod
    def load(cls, path: Path, backend: BackendRequest = None) -> Self:
        """A saved estimator, ready to predict or to go on with `partial_fit`."""
        machine = tmkit.load(path, backend)
        try:
            saved = _storage.read(machine.metadata)
            kind = cls._by_kind[saved.kind]
            if cls is not TsetlinEstimator and cls._kind != saved.kind:
                raise ModelFileError(f"It holds a {saved.kind}; open it with {kind.__name__}.load.")
            estimator: Self = (kind if cls is TsetlinEstimator else cls)(backend=backend)
            estimator._restore(machine, saved)
        except (ValueError, TypeError, OverflowError) as error:
            raise ModelFileError(f"{path} cannot be loaded. {error}") from None
        return estimator

    def _restore(self, machine: Machine, saved: _storage.Saved) -> None:
        self.machine_, self.history_ = machine, saved.history
        self.encoder_ = None if saved.encoder is None else encoders.from_dict(saved.encoder)
        if self.encoder_ is not None:
            _require_same_width(self.encoder_._count_bits(), machine.config["input"])
        self._largest_weight, self._rows_streamed = saved.largest_weight, saved.rows_streamed
        self.set_params(**_storage.parameters_from_json(saved.parameters, self.encoder_))
        self._set_columns(saved.n_features_in, saved.feature_names_in)
        self._restore_targets(saved)


def _require_same_width(n_bits: int, layer: Config) -> None:
    shape = layer.get("input_shape")
    if (read := math.prod(shape) if shape else layer.get("n_features")) not in (None, n_bits):
        raise ModelFileError(f"Its encoder gives {n_bits:,} bits, and its machine reads {read:,}.")


def load(path: Path, backend: BackendRequest = None) -> Any:
    """The `TsetlinClassifier` or `TsetlinRegressor` that was saved at `path`."""
    return TsetlinEstimator.load(path, backend)
