"""`tmkit.load`, whose machine predicts as the saved model did, also if that was refitted."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, cast

from tmkit.base.errors import ModelFileError
from tmkit.base.files import PathLike
from tmkit.base.types import Array, Integers
from tmkit.core import BackendRequest, ClauseModel, Machine, backend_request
from tmkit.core import load as load_machine
from tmkit.fitted.finding import is_refitted
from tmkit.fitted.rules import SavedRules


def load(path: PathLike, backend: BackendRequest = None) -> Machine:
    """Open a saved machine, ready to predict or to go on learning where it stopped.

    Parameters
    ----------
    path : str or path
        A file from `Machine.save`, an estimator's ``save`` or ``tmkit train``.
    backend : str or dict, optional
        As for `build`. A file opens on any backend.

    Returns
    -------
    Machine
        It reads bits and numbers its classes. For an estimator's encoder and labels too, use
        `tmkit.sklearn.load`.

    Notes
    -----
    A refitted estimator's file holds both a machine and the rules that predict in its place.
    ``predict``, ``predict_proba``, ``confidence``, ``votes`` and ``clause_model`` then go by those
    rules, and everything else describes the machine. Once it learns further or loads a state, the
    rules are dropped, and it predicts with its own votes. They are kept in
    ``metadata["estimator"]``, so add to that dict and do not replace it.
    """
    machine = load_machine(path, backend)
    try:
        return _with_its_rules(machine)
    except (ValueError, TypeError, OverflowError) as error:
        if isinstance(error, MemoryError):
            raise
        raise ModelFileError(f"{path} cannot be loaded. Its refitted rules are damaged.") from error


def _with_its_rules(machine: Machine) -> Machine:
    if is_refitted(machine):
        saved = SavedRules.model_validate(machine.metadata["estimator"]["refit"])
        rules = saved.clause_model(machine.clause_model())
        machine.__class__ = _RefittedMachine
        cast(_RefittedMachine, machine)._rules = rules
    return machine


def _unpickle(plain: Callable[..., Machine], *arguments: Any) -> Machine:
    return _with_its_rules(plain(*arguments))


class _RefittedMachine(Machine):
    """Predicts by the rules in its metadata, for as long as they are there."""

    _rules: ClauseModel

    def _predictor(self) -> Any:
        if not is_refitted(self):
            return super()
        if self._rules.backend != (request := backend_request(self)):
            self._rules = replace(self._rules, backend=request)
        if self._rules.names != self._names:  # they have been set since
            labels = self._names.labels(self._rules.n_outputs)
            self._rules = replace(self._rules, names=self._names, labels=labels)
        return self._rules

    def votes(self, x: Any, learning: bool = False) -> Integers:
        return super().votes(x, True) if learning else self._predictor().votes(x)

    def predict(self, x: Any) -> Array:
        return cast(Array, self._predictor().predict(x))

    def predict_proba(self, x: Any, method: str = "linear", temperature: float = 1.0) -> Array:
        return cast(Array, self._predictor().predict_proba(x, method, temperature))

    def confidence(self, x: Any) -> Array:
        return cast(Array, self._predictor().confidence(x))

    def clause_model(self) -> ClauseModel:
        found = self._predictor()
        return found if isinstance(found, ClauseModel) else super().clause_model()

    def load_state_dict(self, d: Mapping[str, Any]) -> None:
        super().load_state_dict(d)
        self._drop_rules()

    @contextmanager
    def _learning(self) -> Iterator[None]:
        with super()._learning():
            self._drop_rules()
            yield

    def _drop_rules(self) -> None:
        """From the metadata too, or the next file would predict as if nothing had been learned."""
        if is_refitted(self):
            saved = self.metadata["estimator"]
            saved.update(refit=None, all_words=None)
            saved.get("parameters", {}).update(refit=False, max_rules=None, monotonic_cst=None)

    def __reduce__(self) -> tuple[Any, ...]:
        plain, arguments = super().__reduce__()
        return _unpickle, (plain, *arguments)
