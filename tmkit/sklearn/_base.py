"""What the classifier and the regressor share: encoding, training, inspection and files."""

import copy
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
from tmkit.core import ClauseModel, backend_request, is_fitted, model_of, parse_config, run_of
from tmkit.core import load as load_machine
from tmkit.descriptions.problem import Problem
from tmkit.fitted import labels_of
from tmkit.refit import Examples, Refit, Wishes, held_out, refit
from tmkit.sklearn import _config, _defaults, _health, _inputs, _refitting, _storage, _targets
from tmkit.sklearn._config import Config
from tmkit.sklearn._reading import Readable
from tmkit.sklearn._targets import Array

Path = str | os.PathLike[str]
BackendRequest = str | Mapping[str, Any] | None

_CHECKED = 1000  # training examples on which a fitted machine is looked over
_OF_ONE_FIT = "_refit", "_wishes", "_stream", "_bit_counts", "_correction", "_learning_scale"


class NotFittedError(tmkit.NotFittedError, exceptions.NotFittedError):  # type: ignore[misc]
    """Caught by either library's name for it."""


class TsetlinEstimator(Readable, BaseEstimator):  # type: ignore[misc]
    _kind: ClassVar[Literal["classifier", "regressor"]]
    _by_kind: ClassVar[dict[str, type["TsetlinEstimator"]]] = {}

    machine_: Machine
    encoder_: Any
    history_: list[dict[str, Any]]
    _largest_weight: float
    _rows_streamed: int
    _refit: Refit | None = None
    _wishes: Wishes | None = None  # if there is to be a refit
    _stream: _refitting.Stream | None = None
    _bit_counts: Array | None = None  # of a table: the training rows that set each bit, then all

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_stream"}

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
        settled_at = [-1]

        def settle() -> None:
            if settled_at[0] != len(fresh.history_):
                fresh._settle(bits, targets, weights)
                settled_at[0] = len(fresh.history_)

        def rescore(machine: Machine, record: dict[str, Any]) -> None:
            if held_out is not None and fresh._predicts_otherwise():
                settle()
                record.update(fresh._validation_scores(*held_out))

        chances = _targets.for_the_machine(weights)
        if (unseen := fresh._unseen(targets, weights)) is not None and unseen.any():
            chances = ~unseen * (1.0 if chances is None else chances)
        others = callbacks if isinstance(callbacks, Iterable) else [callbacks] * bool(callbacks)
        try:
            with run_of(fresh.machine_).saving_after(settle):
                fresh._learn(
                    bits,
                    targets,
                    epochs=epochs or _defaults.default_epochs(problem),
                    sample_weight=chances,
                    validation=held_out,
                    callbacks=[rescore, *others],
                )
        except BaseException:
            if is_fitted(fresh.machine_):  # or else the earlier fit is worth more
                self._conclude(fresh, bits, targets, weights)
            raise
        self._conclude(fresh, bits, targets, weights)
        for message in self._advice(bits, targets, weights, problem):
            warnings.warn(message, _health.TuningWarning, stacklevel=2)
        return self

    def _conclude(self, fresh: Self, bits: Any, targets: Array, weights: Array | None) -> None:
        fresh._stream = None
        self._become(fresh)  # first, so that Ctrl-C in the refit keeps the machine
        self._settle(bits, targets, weights)
        self._finish()

    def _advice(
        self, bits: Any, targets: Array, weights: Array | None, problem: Problem
    ) -> list[str]:
        if self._refit and not _config.has_settings(self.get_params(deep=False)):
            return []  # the machine only has to offer clauses
        sample = _inputs.sample_rows(bits, -(-_CHECKED * len(targets) // problem.n_examples))
        n_seen = problem.n_examples * len(self.history_)
        advice = self._target_advice(targets, weights)  # which would explain the other signs
        return advice or _health.advice(self._as_it_learned(), sample, n_seen)

    def _settle(self, bits: Any, targets: Array, weights: Array | None) -> None:
        """Brings the predictions up to date with the machine, on these rows."""
        self._correct(bits, targets, weights)
        if self._wishes:
            as_lists, unseen = self._wishes.all_words, self._unseen(targets, weights)
            self._refit_on(_refitting.examples_of(bits, targets, weights, as_lists, unseen))
        self._describe()

    def _unseen(self, targets: Array, weights: Array | None) -> Array | None:
        """The rows that `fit` keeps from the machine, for the refit to judge its clauses on."""
        if self._wishes is None or self._wishes.all_words:
            return None
        return held_out(targets, weights, self.machine_.config["seed"])

    def _refit_on(self, examples: Examples, earlier: Refit | None = None, n_rows: int = 0) -> None:
        if self._wishes is None:
            return
        if (clauses := _refitting.clauses_to_refit(self.machine_)) is None:
            return self._do_without_refit()
        examples, ranges = self._ranges(examples, earlier)
        wishes = replace(self._wishes, ranges=ranges)
        self._refit = refit(self._in_own_terms(clauses), examples, wishes, earlier, n_rows)

    def _with_refit(self, other: Refit) -> Self:
        """A copy that predicts by other rules."""
        twin = copy.deepcopy(self, {id(self._refit): other})
        twin._describe()
        return twin

    def _do_without_refit(self) -> None:
        self._wishes = None
        for name in "max_rules", "monotonic_cst":
            if getattr(self, name) is not None:
                raise ConfigError(f"{name} {_refitting.NEEDS}")

    def _predicts_otherwise(self) -> bool:
        """Than its machine does while it learns."""
        return self._wishes is not None

    def _validation_scores(self, bits: Any, targets: Array) -> dict[str, float]:
        """Those that the machine's output layer would give, were these its predictions."""
        predictor = self._refit.model if self._refit else self._corrected()
        votes, output = predictor.votes(bits), copy.copy(model_of(self.machine_).layers.output)
        predicted = predictor.predict(bits)
        output.predict = lambda votes: predicted  # type: ignore[method-assign]
        return {f"val_{name}": value for name, value in output.score(votes, targets).items()}

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Self:
        if self.__sklearn_is_fitted__():
            learner, X, config = self, _inputs.as_rows(X), self.machine_.config
            n_rows = _inputs.count_rows(X)
            targets = self._later_targets(y, n_rows)
            weights = self._weigh(targets, _targets.sample_weights(sample_weight, n_rows), config)
            bits = self._follow_stream(X, targets)
            self._bit_counts = _inputs.counted_bits(self.encoder_, bits, self._bit_counts)
        else:
            learner = self._blank()
            bits, targets, weights, _ = learner._start(X, y, sample_weight, classes, stream=True)
        chosen = learner._draw_rows(_targets.for_the_machine(weights), len(targets))
        try:
            if chosen is None or chosen.any():
                learner._learn(bits, targets, sample_weight=chosen)
        finally:
            if is_fitted(learner.machine_):
                learner._finish()
                self._become(learner)
        self._become(learner)
        if is_fitted(self.machine_) and (weights is None or weights.any()):
            self._keep_up(bits, targets, weights)
        return self

    def _keep_up(self, bits: Any, targets: Array, weights: Array | None) -> None:
        """`_settle` for a stream, on a sample of its rows."""
        if not self._predicts_otherwise():
            return
        if not model_of(self.machine_).layers.layout.is_row:  # no sample holds graphs or images
            self._correct(bits, targets, weights)
            return self._finish()
        seed = self.machine_.config["seed"]
        self._stream = self._stream or _refitting.Stream(self._refit, self._is_corrected(), seed)
        stream, as_lists = self._stream, bool(self._wishes and self._wishes.all_words)
        if stream.is_due_after(_refitting.examples_of(bits, targets, weights, as_lists)):
            kept = stream.sample.examples()
            if stream.may_correct:
                rows = _refitting.as_input(kept.bits, self.machine_)
                self._correct(rows, kept.targets, kept.weights)
            self._refit_on(kept, stream.earlier, stream.sample.n_seen)
            self._finish()
            self._describe()

    def _follow_stream(self, X: Any, targets: Array) -> Any:
        """The bits of a later chunk, which may give a meaning to bits that were kept spare."""
        encoder = _inputs.following(self.encoder_, self.encoder, X, targets, is_first=False)
        if encoder is self.encoder_:
            return self.encode(X)
        bits, self.encoder_ = encoder.pack(X), encoder
        self._stream = None  # the bits of its rows have the old meanings
        if self._refit:
            self._refit = replace(self._refit, model=self._in_own_terms(self._refit.model))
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
        for name in ("n_features_in_", "feature_names_in_", *_OF_ONE_FIT):
            self.__dict__.pop(name, None)
        self.__dict__.update(state)

    def _start(
        self, X: Any, y: Any, sample_weight: Any, classes: Any, stream: bool = False
    ) -> tuple[Any, Array, Array | None, Problem]:
        """Fit the encoder and build the machine. Returns the first data as the machine reads it."""
        config = _config.requested_config(self.get_params(deep=False))
        backend = _config.requested_backend(self.backend, self.n_jobs)
        _refitting.check_parameters(self.refit, self.max_rules)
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
        needs = self._encoder_needs(config, n_outputs)
        guide = _targets.without_weightless(targets, weights) if self.encoder is None else targets
        bits = self._start_encoder(X, guide, config, needs, stream)
        self._bit_counts = _inputs.counted_bits(self.encoder_, bits, None)
        if self._may_refit(config) and _config.reads_the_row(_config.for_probing(config), bits):
            self._start_refit(bits, task, n_outputs)
        else:
            self._do_without_refit()
        if self._wishes and self._wishes.all_words and _config.leaves_the_bank_open(config):
            config["output"]["type"] = parse_config(config).output.component.name
            config["bank"]["type"] = _config.BANK_FOR_WORDS
        chances = _targets.for_the_machine(weights)
        self._largest_weight = max(self._largest_weight, 1.0 if chances is None else chances.max())
        problem = Problem(
            task,
            n_outputs,
            n_examples=targets.size // (1 if task == "multi_class" else n_outputs),
            taking_part=1.0 if chances is None else float(chances.mean() / chances.max()),
            density=_inputs.density(self.encoder_, bits, self._bit_counts),
            shared=getattr(parse_config(config).output.component, "shared", False),
            given=config,
            refit=self._wishes is not None,
            words=self._wishes.all_words if self._wishes else False,
            words_beside=_inputs.text_share(self.encoder_) == "some",
        )
        self.machine_ = tmkit.build(_defaults.with_defaults(config, problem), backend)
        if self.encoder_ is not None and _config.reads_the_row(self.machine_.config, bits):
            self.machine_.feature_names = self.encoder_.get_feature_names_out()
        self._name_outputs(y)
        self._describe()  # now, so that a Checkpoint callback writes whole estimators
        return bits, targets, weights, problem

    def _may_refit(self, config: Config) -> bool:
        return bool(self.refit) and _refitting.suits(config)

    def _start_refit(self, bits: Any, task: Task, n_outputs: int) -> None:
        self._wishes = self._wishes_for(_inputs.is_bag_of_words(self.encoder_, bits))
        if self._wishes.directions:
            self._check_monotonic(task, n_outputs)

    def _wishes_for(self, all_words: bool) -> Wishes:
        numbers = [str(number) for number in range(getattr(self, "n_features_in_", 0))]
        columns = getattr(self.encoder_, "columns_", getattr(self, "feature_names_in_", numbers))
        directions = _refitting.directions_of(self.monotonic_cst, list(columns), self.encoder_)
        if self.encoder_ is None:  # its bits go by their numbers
            directions = {
                n: directions[c] for n, c in zip(numbers, columns, strict=True) if c in directions
            }
        max_rules = None if self.max_rules is None else int(self.max_rules)
        return Wishes(max_rules, directions, all_words=all_words and not directions)

    def _encoder_needs(self, config: Config, n_outputs: int = 1) -> _inputs.Needs:
        refits = self._may_refit(config)
        many_words = refits and _config.leaves_the_bank_open(config)
        n_words = _defaults.words_in_all(n_outputs) if many_words else None
        return _inputs.Needs(self._kind == "regressor", refits, n_words)

    def _table_encoder(self, X: Any, y: Any) -> Any:
        """The one that `fit` would choose for this table, to which `tmkit train` adds its flags."""
        config = _config.requested_config(self.get_params(deep=False))
        values, twin = _targets.target_array(y, len(X), self, config), self._blank()
        _, n_outputs = twin._start_targets(values, None, config, None)
        return _inputs.table_encoder(X.shape[1], self._encoder_needs(config, n_outputs))

    def _start_encoder(
        self, X: Any, targets: Array, config: Config, needs: _inputs.Needs, stream: bool
    ) -> Any:
        layer, shape = _config.input_of(config), config["input"].get("input_shape")
        self.encoder_ = _inputs.fit_encoder(self.encoder, X, targets, layer, needs, shape)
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

        self.machine_.fit(
            bits, targets, callbacks=[record, *callbacks], progress=self.progress, **options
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

    def _predictor(self) -> Machine | ClauseModel:
        machine = self._fitted()
        if self._refit is None:
            return machine
        if self._refit.model.backend != (request := backend_request(machine)):
            self._refit = replace(self._refit, model=replace(self._refit.model, backend=request))
        return self._refit.model

    def clause_model(self) -> ClauseModel:
        """The rules that predict, with the labels, and with what each bit of `encode` means."""
        found = self._predictor()
        return found if isinstance(found, ClauseModel) else self._in_own_terms(found.clause_model())

    def _in_own_terms(self, model: ClauseModel) -> ClauseModel:
        labels = labels_of(self) if model.readout else model.labels
        return replace(model, labels=labels, meanings=_inputs.meanings(self.encoder_, model))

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
            bit_counts=None if self._bit_counts is None else self._bit_counts.tolist(),
            refit=self._refit and _storage.SavedRefit.of(self._refit),
            all_words=self._wishes and self._wishes.all_words,
            **self._describe_targets(),
        ).model_dump(mode="json")

    @classmethod
    def load(cls, path: Path, backend: BackendRequest = None) -> Self:
        """A saved estimator, ready to predict or to go on with `partial_fit`."""
        machine = load_machine(path, backend)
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
        if saved.bit_counts is not None:
            self._bit_counts = _storage.checked_counts(saved.bit_counts, self.encoder_)
        if saved.all_words is not None:
            _refitting.check_parameters(self.refit, self.max_rules)
            self._wishes = self._wishes_for(saved.all_words)
        if saved.refit is not None:
            if (clauses := _refitting.clauses_to_refit(machine)) is None:
                raise ModelFileError("It has refitted rules that its machine cannot have.")
            self._refit = saved.refit.restored(self._in_own_terms(clauses))


def _require_same_width(n_bits: int, layer: Config) -> None:
    shape = layer.get("input_shape")
    if (read := math.prod(shape) if shape else layer.get("n_features")) not in (None, n_bits):
        raise ModelFileError(f"Its encoder gives {n_bits:,} bits, and its machine reads {read:,}.")


def load(path: Path, backend: BackendRequest = None) -> Any:
    """The `TsetlinClassifier` or `TsetlinRegressor` that was saved at `path`."""
    return TsetlinEstimator.load(path, backend)
