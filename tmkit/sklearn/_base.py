"""What the classifier and the regressor share: `fit`, `save` and `load`."""

import copy
import warnings
from collections.abc import Iterable
from typing import Any, ClassVar, Self

from tmkit import ConfigError, Machine, ModelFileError
from tmkit.base.errors import located
from tmkit.base.files import PathLike
from tmkit.base.types import Array
from tmkit.core import BackendRequest, is_fitted, run_of
from tmkit.core import load as load_machine
from tmkit.descriptions.problem import Problem
from tmkit.predicting import _storage
from tmkit.refit import Refit
from tmkit.sklearn import (
    _config,
    _defaults,
    _files,
    _graphs,
    _health,
    _inputs,
    _settling,
    _starting,
    _targets,
    _wishing,
)
from tmkit.sklearn._state import EstimatorState
from tmkit.sources.changing import changing

_CHECKED = 1000  # training examples on which a fitted machine is looked over


class TsetlinEstimator(EstimatorState):
    _by_kind: ClassVar[dict[str, type["TsetlinEstimator"]]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._by_kind.setdefault(cls._kind, cls)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        validation: tuple[Any, Any] | None = None,
        callbacks: Iterable[Any] = (),
    ) -> Self:
        """Fit the encoder, train a new machine, and refit its clauses.

        Refused data changes nothing. After Ctrl-C, or an error such as a full disk at a checkpoint,
        the estimator holds what was learned. A second Ctrl-C skips the refit.

        Parameters
        ----------
        X : table, texts, images or graphs
            Raw data, with a row for each example.
        y : array-like
            The target of each row, or a column for each of several.
        sample_weight : array-like or float, optional
            How much each row counts. This equals repeating a row only roughly, so scikit-learn's
            two ``check_sample_weight_equivalence`` checks fail.
        validation : (X, y), optional
            Raw data that is scored after each epoch, into ``history_``. The scores are those of
            the estimator's own predictions, so each costs a refit.
        callbacks : list of callable
            Those of `tmkit.Machine.fit`. A checkpoint predicts as a fit that ended there.

        Notes
        -----
        The refit weighs each row's loss, up to a million times a usual one's. For the machine, a
        weight is the chance that a row takes part in an epoch, and the heaviest rows (1%, and at
        most 20) count at most four times as much as the next. The refit of a convolution draws
        a row at most four times as often as a usual one, or as is usual in its own class.
        """
        epochs = _config.checked_epochs(self.epochs)
        fresh = self._blank()
        data = _starting.start(fresh, X, y, sample_weight, None)
        bits, targets, weights, problem, changed = data
        epochs = epochs or _graphs.default_epochs(fresh.encoder_, bits)
        _files.describe(fresh)  # parameters that cannot be saved are refused before any learning
        held_out = None if validation is None else fresh._held_out(validation)
        settled_at = -1

        def settle() -> None:
            nonlocal settled_at
            if settled_at != len(fresh.history_):
                _settling.settle(fresh, data)
                settled_at = len(fresh.history_)

        def rescore(machine: Machine, record: dict[str, Any]) -> None:
            if held_out is not None and fresh._predicts_otherwise():
                settle()
                record.update(_settling.validation_scores(fresh, *held_out))

        chances = _targets.for_the_machine(weights)
        if (unseen := _settling.unseen_rows(fresh, targets, weights)) is not None and unseen.any():
            chances = ~unseen * (1.0 if chances is None else chances)
        others = callbacks if isinstance(callbacks, Iterable) else [callbacks] * bool(callbacks)
        try:
            with run_of(fresh.machine_).saving_after(settle):
                fresh._learn(
                    changing(bits, changed),
                    targets,
                    epochs=epochs or _defaults.default_epochs(problem),
                    sample_weight=chances,
                    validation=held_out,
                    callbacks=[rescore, *others],
                )
        except BaseException:
            if is_fitted(fresh.machine_):  # or else the earlier fit is worth more
                self._conclude(fresh, data)
            raise
        self._conclude(fresh, data)
        for message in self._advice(bits, targets, weights, problem):
            warnings.warn(message, _health.TuningWarning, stacklevel=2)
        return self

    def _conclude(self, fresh: Self, data: _starting.Start) -> None:
        self._become(fresh)  # first, so that Ctrl-C in the refit keeps the machine
        try:
            _settling.settle(self, data)
        finally:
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

    def _with_refit(self, other: Refit) -> Self:
        """A copy that predicts by other rules."""
        twin = copy.deepcopy(self, {id(self._refit): other})
        _files.describe(twin)
        return twin

    def _held_out(self, validation: Any) -> tuple[Any, Array]:
        if not (isinstance(validation, tuple | list) and len(validation) == 2):
            raise ConfigError("validation must be a pair, (X, y).")
        with located("the validation data"):
            bits = self.encode(validation[0])
            return bits, self._later_targets(validation[1], _inputs.count_rows(bits))

    def save(self, path: PathLike) -> None:
        """Write the model, its encoder, labels and parameters to one file, with no pickle."""
        self._machine_to_save().save(path)

    def _machine_to_save(self) -> Machine:
        machine = self._fitted()
        if self._wishes:  # after `set_params`, the file might not open
            _wishing.wishes_for(self, self._wishes.all_words)
        _files.describe(self)
        return machine

    @classmethod
    def load(cls, path: PathLike, backend: BackendRequest = None) -> Self:
        """Open a saved estimator on any backend, to predict or to go on with `partial_fit`."""
        machine = load_machine(path, backend)
        try:
            return cls._around(machine, backend)
        except (ValueError, TypeError, OverflowError) as error:
            raise ModelFileError(f"{path} cannot be loaded. {error}") from None

    @classmethod
    def _around(cls, machine: Machine, backend: BackendRequest) -> Self:
        """The estimator that a loaded machine's metadata describes."""
        saved = _storage.read(machine.metadata)
        kind = cls._by_kind[saved.kind]
        if cls is not TsetlinEstimator and cls._kind != saved.kind:
            raise ModelFileError(f"It holds a {saved.kind}; open it with {kind.__name__}.load.")
        estimator: Self = (kind if cls is TsetlinEstimator else cls)(backend=backend)
        _files.restore(estimator, machine, saved)
        return estimator
