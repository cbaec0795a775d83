"""`Machine`, the public face of a model, and the two ways to get one."""

import os
import threading
import warnings
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tmkit.core import first_data, snapshot
from tmkit.core.backend_choice import BackendRequest, merge_requests, start_backend
from tmkit.core.config import Config, parse_config
from tmkit.core.epochs import Advance, Callback, Record, check_fit_arguments, run_epochs
from tmkit.core.errors import BackendError, DataError, ModelFileError, NotFittedError, located
from tmkit.core.files import PathLike
from tmkit.core.interruptions import perform, unforked, uninterrupted
from tmkit.core.limits import require_memory
from tmkit.core.migrations import migrated
from tmkit.core.model import Layers, Model
from tmkit.core.model_file import FORMAT_VERSION, read_model, write_model
from tmkit.core.names import Names
from tmkit.core.pacing import learning_pacer
from tmkit.core.prediction import Prediction
from tmkit.core.records import Array, State
from tmkit.core.runs import Run
from tmkit.core.schedule import Pass
from tmkit.core.sources import open_source
from tmkit.core.sources.base import Learner, Reader, Source
from tmkit.core.sources.in_memory import InMemory
from tmkit.core.validation import HeldOut, Validation


class Machine(Prediction):
    """A Tsetlin machine over Boolean data. Get one from `tmkit.build` or `tmkit.load`."""

    def __init__(
        self, config: Config, backend_request: dict[str, Any], state: State | None = None
    ) -> None:
        self._config = config
        self._running = start_backend(backend_request, config.feedback.options.mode)
        self._model = None
        self._fitted = False
        self._names = Names()
        self._run = Run()
        self._torn = False
        self.metadata: dict[str, Any] = {}
        """Plain JSON data of the caller's own, which is saved, pickled and copied with it."""
        self._new_locks()
        _machines.add(self)
        if not config.missing():
            self._model = Model.create(config, self._running.backend, state)

    def _new_locks(self) -> None:
        self._lock = threading.RLock()  # held for a span, so others can look in between
        self._changing = threading.RLock()  # held for a whole fit, so fits never interleave

    @property
    def config(self) -> dict[str, Any]:
        """The config as plain data, with every default and inferred size filled in."""
        return {**self._config.to_dict(), "backend": self._running.slot.to_dict()}

    def __repr__(self) -> str:
        kinds = [slot.component.name for slot in self._config.slots[:3]]
        fitted = "" if self._fitted else ", not fitted"
        return f"<tmkit.Machine {'/'.join(kinds)} on {self._running.slot.component.name}{fitted}>"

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
        """Go on learning for `epochs` passes, and return a record of each.

        A record has `epoch`, `seconds` and, given `validation=(x, y)`, scores such as
        `val_accuracy`. A callback is `f(machine, record)`, and returns True to stop. After
        Ctrl-C, the first epoch on the same data finishes the one that was interrupted.

        Without `y`, `x` gives chunks, each `(x, y)` or `(x, y, sample_weight)`: it is an iterable,
        or a function that returns one for each epoch. Chunks and memory maps are never held whole.
        """
        callbacks = check_fit_arguments(epochs, callbacks, validation)
        source = open_source(x, y, sample_weight, epochs)
        held_out = HeldOut(*validation) if validation else None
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

            def learn_epoch(advance: Advance) -> int:
                learner.advance = advance
                source.learn_epoch(learner, shuffle)
                return self._shaped().progress.epochs

            def validate() -> dict[str, float]:
                return held_out.score(self) if held_out else {}

            n_rows, scored_on = source.n_rows, held_out.checksum if held_out else lambda: None
            with self._run.fitting(self, callbacks, scored_on):
                return run_epochs(self, epochs, n_rows, learn_epoch, validate, callbacks, progress)

    def update(
        self, x: Any, y: Any, *, sample_weight: Any = None, sequential: bool | None = None
    ) -> Array:
        """Learn the rows in order as one step. `sequential` overrides the feedback mode.

        Returns each example's votes from just before its own commit, clipped to ±T.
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
            for start, stop in step.spans(pacer := learning_pacer(model, data.examples)):
                slow = step.commit_size > pacer.slow_size
                perform(partial(step.learn, start, stop, votes), self._learning, slow=slow)
            return np.asarray(votes.clip(-output.margin, output.margin))

    def set_options(self, **options: Any) -> None:
        """Change options that leave the state's shape alone, such as `s`, `T` or `threads`."""
        with self._changing, self._lock:
            of_backend = self._running.slot.component.Options.model_fields
            request = {key: options.pop(key) for key in list(options) if key in of_backend}
            config = self._config.with_options(options)
            model = self._shaped().reconfigured(config) if self._model else None
            if request:
                self._move(config, model, self._running.request | request)
            else:
                self._config, self._model = config, model

    def resample_dropout(self) -> None:
        """Draw new clause and literal masks."""
        with self._changing, self._lock:
            self._shaped().progress.dropout_round += 1

    def _accept(self, source: Source, held_out: Validation | None) -> None:
        """Check the data. Only if it passes does the first data shape the machine."""
        backend, model = self._running.backend, self._model
        config = self._config if model else source.complete(self._config)
        layers = model.layers if model else Layers(config)
        if model is None:
            layers.require_room()
        reader = Reader(layers, backend, self._names, takes_names=not self._fitted)
        source.accept(reader)
        if held_out is not None:
            with located("the validation data"):
                held_out.accept(reader)
        model = model or Model.create(config, backend)
        self._config, self._model, self._names = config, model, reader.names

    @contextmanager
    def _training(self) -> Iterator[None]:
        """A call that fails before anything is learned must not leave its shapes behind."""
        with self._changing:
            with self._lock:  # an interrupted call's last commit may still be under way
                before = self._config, self._model, self._names
            try:
                yield
            except BaseException:
                if not self._fitted:
                    self._config, self._model, self._names = before
                raise

    @contextmanager
    def _learning(self) -> Iterator[None]:
        with self._lock, uninterrupted(), unforked(self._tear):
            model = self._model
            yield
            self._fitted |= self._model is model  # an interrupted first fit has let go of it

    def _tear(self) -> None:
        self._torn = True

    # State

    def state_dict(self) -> State:
        """Copies of the automata, weights and counters, in the same layout on every backend."""
        with self._lock:
            return self._shaped().state()

    def load_state_dict(self, d: Mapping[str, Any]) -> None:
        """Take on a state. `ta_state` and `weights` are enough; the counters then stay."""
        if not isinstance(d, Mapping):
            raise DataError(f"A state is a dict of arrays, not a {type(d).__name__}.")
        with self._changing, self._lock:
            config = first_data.config_for_state(self._config, dict(d))
            model = Model.create(config, self._running.backend, dict(d))
            if self._model and "progress" not in d:
                model.progress = replace(self._model.progress)
            self._config, self._model = config, model
            self._fitted, self._torn = True, False
            if not self._run.in_fit:
                self._run.forget()

    def save(self, path: PathLike) -> None:
        """Write the model to one file, replacing any old one only once the new one is whole."""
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
        self._running, self._config, self._model = running, config, moved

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
            header = snapshot.describe(self._config, self._fitted, self._names, self.metadata)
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
    """A new machine. `backend` overrides TMKIT_BACKEND, which overrides the config."""
    return Machine(parse_config(config), merge_requests(backend, config.get("backend")))


def load(path: PathLike, backend: BackendRequest = None) -> Machine:
    """A saved machine, ready to predict or to go on learning where it stopped."""
    header, arrays = read_model(path)
    request = merge_requests(backend, None)
    try:
        return _restore(header, arrays, request)
    except (DataError, ModelFileError) as error:
        raise ModelFileError(f"{path} cannot be loaded. {error}") from None


def _unpickle(header: dict[str, Any], arrays: State, request: dict[str, Any]) -> Machine:
    try:
        return _restore(header, arrays, request)
    except BackendError as error:
        warnings.warn(f"{error} The unpickled machine uses the cpu backend.", stacklevel=2)
        return _restore(header, arrays, merge_requests("cpu", request))


def _restore(header: dict[str, Any], arrays: State, request: dict[str, Any]) -> Machine:
    saved = snapshot.read(header)
    if saved.config.missing() and (arrays or saved.fitted):
        raise ModelFileError(f"Its config lacks {' and '.join(saved.config.missing())}.")
    version = header.get("format_version", FORMAT_VERSION)  # a pickle has none
    machine = Machine(migrated(version, saved.config, saved.metadata, arrays), request, arrays)
    machine._fitted = saved.fitted
    machine._names = saved.names
    machine.metadata = saved.metadata
    return machine
