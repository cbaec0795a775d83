"""`Machine`, the public face of a model, and the two ways to get one."""

import os
import threading
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tmkit.base.arguments import plain_metadata
from tmkit.base.array_file import require_one_machine
from tmkit.base.errors import BackendError, DataError, ModelFileError, NotFittedError, located
from tmkit.base.files import PathLike
from tmkit.base.interruptions import perform, unforked, uninterrupted
from tmkit.base.limits import require_memory
from tmkit.base.types import Array, Integers, State
from tmkit.core.backend_choice import BackendRequest, merge_requests, start_backend
from tmkit.core.clause_model import ClauseModel, described
from tmkit.core.config import LAYER_SLOTS, Config, parse_config
from tmkit.core.first_data import FirstData, config_for_state
from tmkit.core.model import Layers, Model
from tmkit.core.model_file import checked_header, header_of, machine_config, read_model, write_model
from tmkit.core.predictor import Predictor
from tmkit.core.protocols import Examples
from tmkit.core.reader import Reader
from tmkit.core.schedule import Learner, Pass
from tmkit.data.arrays import gather
from tmkit.data.names import Names, checked_names
from tmkit.descriptions.listing import Listed, Listing
from tmkit.fitting.epochs import Callback, Record, check_fit_arguments, run_epochs
from tmkit.fitting.execution import Execution, execution_of
from tmkit.fitting.runs import Run
from tmkit.fitting.validation import HeldOut, Validation
from tmkit.sources import open_source
from tmkit.sources.dataset import Dataset
from tmkit.sources.in_memory import InMemory
from tmkit.sources.protocols import Source


class Machine(Predictor, Listed):
    """A Tsetlin machine over Boolean data. Get one from `build` or `load`.

    It can be pickled and deep-copied, but use `save` for models that you keep.

    Attributes
    ----------
    metadata
        A dict of plain JSON data of your own, which is saved, pickled and copied with it.
    """

    def __init__(
        self, config: Config, backend_request: dict[str, Any], state: State | None = None
    ) -> None:
        self._asked = config
        self._running = start_backend(backend_request, config.feedback.options.mode)
        self._model: Model | None = None
        self._fitted = False
        self._names = Names()
        self._run = Run()
        self._torn = False
        self.metadata: dict[str, Any] = {}
        self._new_locks()
        _machines.add(self)
        if not config.missing():
            self._model = Model.create(config, self._running.backend, state)

    def _new_locks(self) -> None:
        self._lock = threading.RLock()  # held for a span, so others can look in between
        self._changing = threading.RLock()  # held for a whole fit, so fits never interleave

    @property
    def _config(self) -> Config:
        return self._model.layers.config if self._model else self._asked

    @property
    def config(self) -> dict[str, Any]:
        """The config as plain data, with every default and inferred size filled in."""
        return {**self._config.to_dict(), "backend": self._running.slot.to_dict()}

    def __repr__(self) -> str:
        kinds = [slot.component.name for slot in self._config.slots[:3]]
        fitted = "" if self._fitted else ", not fitted"
        return f"<tmkit.Machine {'/'.join(kinds)} on {self._running.slot.component.name}{fitted}>"

    @property
    def execution(self) -> Execution:
        """Whether ``learning`` and ``prediction`` run in fused kernels on this ``backend``.

        Each is ``fused``, or has the ``reason`` why it takes the slow generic loop.
        """
        with self._lock:
            return execution_of(self._shaped())

    # Learning

    def fit(
        self,
        x: Any,
        y: Any = None,
        *,
        epochs: int = 1,
        shuffle: bool = True,
        sample_weight: Any = None,
        validation: tuple[Any, Any] | None = None,
        callbacks: Iterable[Callback] = (),
        progress: bool | None = None,
    ) -> list[Record]:
        """Go on learning from the current state. The first data settles any open sizes.

        Parameters
        ----------
        x, y
            Rows of bits, and their targets. Without ``y``, ``x`` gives chunks, each ``(x, y)`` or
            ``(x, y, sample_weight)``: it is an iterable, or a function that returns one for each
            epoch. Chunks and memory maps are never held whole.
        epochs, shuffle
            The passes over the data, and whether each takes the rows in a new order.
        sample_weight
            Each row's chance of taking part, relative to the largest weight.
        validation
            A pair ``(x, y)`` that is scored after each epoch.
        callbacks
            Functions ``f(machine, record)`` that run after each epoch. Only True stops the fit.
        progress
            Whether to show a progress bar on stderr. By default, if that is a terminal.

        Returns
        -------
        list of dict
            A record of each epoch: ``epoch``, the ``seconds`` spent learning and, with validation,
            ``val_accuracy``. For multi-label that counts wholly right rows, and
            ``val_label_accuracy`` single labels. A regression has ``val_rmse`` and ``val_mae``, and
            with several targets ``val_scaled_rmse``, which counts each error as a share of its
            target's range. Segmentation has scores of its own.
        """
        callbacks = check_fit_arguments(epochs, callbacks, validation)
        source = open_source(x, y, sample_weight, epochs)
        held_out = HeldOut(*validation, self._scores) if validation else None
        return self._fit(source, held_out, epochs, shuffle, callbacks, progress)

    def _fit(
        self,
        source: Source,
        held_out: Validation | None,
        epochs: int,
        shuffle: bool,
        callbacks: list[Callback],
        progress: bool | None,
    ) -> list[Record]:
        with self._training():
            self._accept(source, held_out)
            learner = Learner(self._shaped, self._learning)

            def learn_epoch(advance: Callable[[int], object]) -> int:
                learner.advance = advance
                source.learn_epoch(learner, shuffle)
                return self._shaped().progress.epochs

            def validate() -> dict[str, float]:
                return held_out.score(self) if held_out else {}

            n_rows, scored_on = source.n_rows, held_out.checksum if held_out else None
            with self._run.fitting(self, callbacks, scored_on):
                return run_epochs(self, epochs, n_rows, learn_epoch, validate, callbacks, progress)

    def update(
        self, x: Any, y: Any, *, sample_weight: Any = None, sequential: bool | None = None
    ) -> Array:
        """Learn the rows in order as one step. ``sequential`` overrides the feedback mode.

        Returns each example's votes from just before its own commit, clipped to ±T, as floats.
        """
        with self._training():
            self._accept(source := InMemory(x, y, sample_weight), None)
            data, model, options = source.data, self._shaped(), self._config.feedback.options
            if sequential is None:
                sequential = options.mode == "sequential"
            output = model.layers.output
            shape = len(data.examples), output.n_outputs
            require_memory(16 * shape[0] * shape[1], "Returning the votes", "Use fit instead.")
            votes = np.empty(shape, np.int64)
            step = Pass(model, data, np.arange(data.n_rows), data.n_rows, sequential)
            for start, stop in step.spans(pacer := step.new_pacer()):
                slow = step.commit_size > pacer.slow_size
                perform(partial(step.learn, start, stop, votes), self._learning, slow=slow)
            return np.asarray(votes.clip(-output.margin, output.margin))

    def set_options(self, **options: Any) -> None:
        """Change options that are not fixed, by bare name: ``s``, ``T``, ``threads`` and so on."""
        with self._changing, self._lock:
            of_backend = self._running.slot.component.Options.model_fields
            request = {key: options.pop(key) for key in list(options) if key in of_backend}
            config = self._config.with_options(options)
            model = self._shaped().reconfigured(config) if self._model else None
            # Kernels get their options with the rule. Another bank may have taken them in `create`.
            if request or (model and not model.fused and config.bank != self._config.bank):
                self._move(config, model, self._running.request | request)
            else:
                self._asked, self._model = config, model

    def resample_dropout(self) -> None:
        """Draw new dropout masks for clauses and literals."""
        with self._changing, self._lock:
            self._shaped().progress.dropout_round += 1

    def _accept(self, source: Source, held_out: Validation | None) -> None:
        """Check the data. Only if it passes does the first data shape the machine."""
        backend, model = self._running.backend, self._model
        config = self._config if model else source.complete(FirstData(self._config)).config
        layers = model.layers if model else Layers(config)
        if model is None:
            layers.require_room()
        reader = Reader(layers, backend, self._names, takes_names=not self._fitted)
        source.accept(reader)
        if held_out is not None:
            with located("the validation data"):
                if not held_out.accept(reader):
                    raise DataError("Every label in y is ignored.")
        model = model or Model.create(config, backend)
        self._asked, self._model, self._names = config, model, reader.names

    @contextmanager
    def _training(self) -> Iterator[None]:
        """A call that fails before anything is learned must not leave its shapes behind."""
        with self._changing:
            with self._lock:  # an interrupted call's last commit may still be under way
                before = self._asked, self._model, self._names
            try:
                yield
            except BaseException:
                if not self._fitted:
                    self._asked, self._model, self._names = before
                raise

    @contextmanager
    def _learning(self) -> Iterator[None]:
        with self._lock, uninterrupted(), unforked(self._tear):
            model = self._model
            yield
            self._fitted |= self._model is model  # an interrupted first fit has let go of it

    def _tear(self) -> None:
        self._torn = True

    # Reading it

    def clause_model(self) -> ClauseModel:
        """What it has learned as a `ClauseModel`, which predicts by itself and saves small."""
        with self._lock:
            return described(self._voting(), self._names, self._running.request)

    @property
    def feature_names(self) -> list[str] | None:
        """A list, or None, that rules use and that is saved. A first DataFrame supplies it."""
        return self._names.features and list(self._names.features)

    @feature_names.setter
    def feature_names(self, names: Sequence[str] | None) -> None:
        count = self._model.layers.input.n_features if self._model else None
        checked = None if names is None else checked_names(names, count, "feature_names")
        self._names = replace(self._names, features=checked)

    @property
    def class_names(self) -> list[str] | None:
        """The same for the classes. A first DataFrame of several labels or targets supplies it."""
        return self._names.classes and list(self._names.classes)

    @class_names.setter
    def class_names(self, names: Sequence[str] | None) -> None:
        count = self._model.layers.output.n_outputs if self._model else None
        checked = None if names is None else checked_names(names, count, "class_names")
        self._names = replace(self._names, classes=checked)

    def included_mask(self) -> Any:
        """Which literals each clause includes: (clauses, 2F), plain ones first, then negated.

        The sparse bank gives a SciPy sparse array.
        """
        with self._lock:
            return self._shaped().layers.kind.included_mask(self._shaped().automata())

    def _listing(self, features: Any = None, classes: Any = None) -> Listing:
        with self._lock:
            model = self._shaped()
            return Listing(model.layers, model.clauses(), self._names, features, classes)

    def _voting(self, x: Any = None, learning: bool = False) -> Model:
        if not (self._fitted or (learning and self._model)):
            raise NotFittedError("This machine has not learned anything yet. Call fit first.")
        self._names.check_columns("x", x)
        return self._shaped()

    def _votes(self, examples: Examples) -> Integers:
        with self._lock:
            model = self._shaped()
            nothing = partial(np.empty, (0, model.layers.output.n_outputs), np.int64)
            return gather(len(examples), model.vote_chunks(examples, False), nothing)

    def _scores(self, data: Dataset) -> dict[str, float]:
        votes = data.counted_votes(self._votes(data.examples))
        return dict(self._shaped().layers.score(votes, data.counted_y))

    # State

    def state_dict(self) -> State:
        """Copies of ``ta_state``, ``weights``, ``progress`` and so on, alike on every backend."""
        with self._lock:
            return self._shaped().state()

    def load_state_dict(self, d: Mapping[str, Any]) -> None:
        """Take on a state from `state_dict`. Without ``progress``, the counters stay."""
        if not isinstance(d, Mapping):
            raise DataError(f"A state is a dict of arrays, not a {type(d).__name__}.")
        with self._changing, self._lock:
            config = config_for_state(self._config, dict(d))
            model = Model.create(config, self._running.backend, dict(d))
            if self._model and "progress" not in d:
                model.progress = replace(self._model.progress)
            self._asked, self._model = config, model
            self._fitted, self._torn = True, False
            if not self._run.in_fit:
                self._run.forget()

    def save(self, path: PathLike) -> None:
        """Write the model to one file, replacing any old one only once the new one is whole."""
        self._run.before_saving()
        write_model(path, *self._snapshot())

    def to(self, backend: str | Mapping[str, Any]) -> "Machine":
        """Move to another backend in place, and return the machine."""
        with self._changing, self._lock:
            request = merge_requests(backend, self._running.request)
            self._move(self._config, self._model and self._shaped(), request)
        return self

    def _move(self, config: Config, model: Model | None, request: dict[str, Any]) -> None:
        running = start_backend(request, config.feedback.options.mode)
        moved = Model.create(config, running.backend, model.state()) if model else None
        self._running, self._asked, self._model = running, config, moved

    def _shaped(self) -> Model:
        if self._torn:
            raise BackendError(
                "This process was forked while another thread was changing the machine, so its "
                "copy is not whole. Load a saved model, or start the process with `spawn`."
            )
        if self._model is None:
            raise NotFittedError(
                "This machine has no state yet. Call fit first, or give "
                f"{' and '.join(self._config.missing())} in the config."
            )
        return self._model

    def _snapshot(self) -> tuple[dict[str, Any], State]:
        with self._lock:
            config = self._config.to_dict()
            header = header_of(config, LAYER_SLOTS, self._fitted, self._names, self.metadata)
            return header, self._shaped().state() if self._model else {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (*self._snapshot(), self._running.request)


_machines: "weakref.WeakSet[Machine]" = weakref.WeakSet()


def _release_after_fork() -> None:
    """A lock that another thread held at the fork would never be released in the child."""
    for machine in _machines:
        machine._new_locks()


os.register_at_fork(after_in_child=_release_after_fork)


def build(config: Mapping[str, Any], backend: BackendRequest = None) -> Machine:
    """A new `Machine`.

    Parameters
    ----------
    config
        A dict of slots and options; see :doc:`/reference/configuration`.
    backend
        A name, or a dict of options. It overrides ``TMKIT_BACKEND``, which overrides the config.
    """
    return Machine(parse_config(config), merge_requests(backend, config.get("backend")))


def load(path: PathLike, backend: BackendRequest = None) -> Machine:
    """A saved machine, ready to predict or to go on learning where it stopped."""
    header, arrays = read_model(path)
    require_one_machine(path, header)
    request = merge_requests(backend, None)
    try:
        return restored(header, arrays, request)
    except (DataError, ModelFileError) as error:
        raise ModelFileError(f"{path} cannot be loaded. {error}") from None


def _unpickle(header: dict[str, Any], arrays: State, request: dict[str, Any]) -> Machine:
    try:
        return restored(header, arrays, request)
    except BackendError as error:
        warnings.warn(f"{error} The unpickled machine uses the cpu backend.", stacklevel=2)
        return restored(header, arrays, merge_requests("cpu", request))


def restored(header: dict[str, Any], arrays: State, request: dict[str, Any]) -> Machine:
    saved = checked_header(header)
    machine = Machine(machine_config(saved, arrays), request, arrays)
    machine._fitted, machine._names = saved.fitted, saved.names
    machine.metadata = plain_metadata(saved.metadata)
    return machine
