"""What makes a `tmkit.Machine` a `torch.nn.Module`: attributes, devices, state dicts and pickles.

A module's plain attributes are its config. It always has a machine, so that they are checked at
once. Sizes that only the data can tell have stand-ins, and the machine is rebuilt when they come.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

import tmkit
from tmkit import BackendError, ConfigError, DataError, Machine, NotFittedError, TmkitError
from tmkit.plugin import as_array
from tmkit.torch._buffers import Buffers, Engine

Settings = dict[str, Any]

_MOST_THREADS = 256  # that a machine takes


class UnshapedError(NotFittedError, RuntimeError):
    """PyTorch's lazy modules raise a RuntimeError here."""


class MachineModule(torch.nn.Module):
    # What a state means nothing without. It travels in the state dict's `_metadata`, so that the
    # keys stay those of torchtsetlin. A size applies only if the module does not know its own.
    _saved_sizes: ClassVar[tuple[str, ...]] = ("n_features",)
    _saved_settings: ClassVar[tuple[str, ...]] = ("seed", "_columns")
    # The machine refuses a change to its other fixed options, but cannot see these.
    _fixed: ClassVar[tuple[str, ...]] = ("seed", "n_clauses_total", "state_dtype")

    n_features: int | None
    seed: int
    _tensors: Buffers
    _threads: int
    _columns: dict[str, list[str]] | None = None  # of the tables that it has learned from

    def _config(self) -> dict[str, Settings]:
        """The layers of the machine that the attributes describe."""
        raise NotImplementedError

    def _dtypes(self, state: Mapping[str, Any]) -> dict[str, torch.dtype]:
        """Which arrays of the machine's state are buffers, and of what type."""
        raise NotImplementedError

    def _unshaped(self) -> frozenset[str]:
        return frozenset() if self.is_initialized else frozenset({"ta_state"})

    def _sizes_in(self, state: Mapping[str, Tensor]) -> Settings:
        """What a lazy module can tell from these arrays."""
        automata = state.get("ta_state")
        if automata is None:
            return {}
        if automata.dim() != 2 or automata.shape[1] % 2:
            raise DataError(
                f"ta_state has shape {tuple(automata.shape)}, but must be (clauses, 2 * features)."
            )
        return {"n_features": automata.shape[1] // 2}

    @property
    def device(self) -> torch.device:
        """Where the model is, and where its results are put."""
        return self._tensors.engine.device

    @property
    def is_initialized(self) -> bool:
        """Whether the number of features is known."""
        return self.n_features is not None

    def _require_features(self) -> int:
        if self.n_features is None:
            raise UnshapedError(
                "This model is lazy, and has seen no data. Call it or its update first, or give "
                "its size to the constructor."
            )
        return self.n_features

    # The machine

    def _machine(self) -> Machine:
        machine = self._tensors.machine()
        if self._threads != _thread_count():
            machine.set_options(threads=_thread_count())
            vars(self)["_threads"] = _thread_count()
        return machine

    def _build(self, state: Mapping[str, Any], device: torch.device) -> None:
        """Replace the machine. Arrays that `state` lacks start afresh."""
        machine = self._new_machine(device)
        fresh = machine.state_dict()
        # Even with nothing to add: a machine that has taken on a state predicts untrained.
        machine.load_state_dict(fresh | dict(state))
        self._install(Engine(machine, device, self._dtypes(fresh), self._unshaped()))

    def _new_machine(self, device: torch.device) -> Machine:
        on_cpu = {"type": "cpu", "threads": _thread_count()}  # TMKIT_BACKEND can override this one
        config = {**self._config(), "seed": self.seed, "backend": on_cpu}
        return tmkit.build(config, _backend_for(device))

    def _install(self, engine: Engine) -> None:
        vars(self)["_threads"] = _thread_count()
        if "_tensors" in vars(self):
            self._tensors.engine = engine
            self._tensors.changed()
        else:
            vars(self)["_tensors"] = vars(self)["_buffers"] = Buffers(engine, self._buffers)

    def _learned(self) -> dict[str, Tensor]:
        """The arrays to carry over to another machine."""
        self._tensors.machine()
        return self._tensors.pending()

    def _rebuild(self, settings: Settings, state: Mapping[str, Any] | None = None) -> None:
        """Change attributes that shape the machine. By default its state stays."""
        state = self._learned() if state is None else state
        with self._undone_on_error():
            vars(self).update(settings)
            self._build(state, self.device)

    @contextmanager
    def _undone_on_error(self) -> Iterator[None]:
        attributes, engine = dict(vars(self)), self._tensors.engine
        try:
            yield
        except Exception:
            vars(self).update(attributes)
            if self._tensors.engine is not engine:
                self._tensors.engine = engine
                self._tensors.changed()
            raise

    def __setattr__(self, name: str, value: Any) -> None:
        if "_tensors" not in vars(self) or name == "training" or name.startswith("_"):
            super().__setattr__(name, value)
        elif name in self._tensors.engine.dtypes:
            if not isinstance(value, Tensor):
                raise TypeError(f"{name} must be a tensor, not a {type(value).__name__}.")
            self._take_state({name: value}, {})
            self._tensors[name] = value
        elif name in self._fixed + self._saved_sizes:
            raise ConfigError(f"{name} cannot change on an existing model; build a new one.")
        elif name in vars(self) and not isinstance(value, torch.nn.Module):
            self._set_option(name, value)
        else:
            super().__setattr__(name, value)

    def _set_option(self, name: str, value: Any) -> None:
        with self._undone_on_error():
            before = self._config()
            vars(self)[name] = value
            changes = {
                key: option
                for slot, options in self._config().items()
                for key, option in options.items()
                if repr(option) != repr(before[slot].get(key))
            }
            if changes:
                self._machine().set_options(**changes)

    # Devices

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        moved = fn(torch.zeros(1, dtype=torch.int32, device=self.device))
        if moved.device.type == "cpu" and moved.is_shared():  # type: ignore[no-untyped-call]
            raise ConfigError("A Tsetlin machine cannot be shared between processes; send a copy.")
        if moved.device != self.device:
            self._build(self._learned(), moved.device)
        with self._other_buffers_only():
            super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        return self

    @contextmanager
    def _other_buffers_only(self) -> Iterator[None]:
        vars(self)["_buffers"] = self._tensors.others
        try:
            yield
        finally:
            vars(self)["_buffers"] = self._tensors

    # State dicts

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        progress = self._learned()["progress"].tolist()
        # Copies, or a checkpoint left in a variable would have to follow every later update.
        read = self._tensors.get if keep_vars else self._tensors.copy_of
        destination.update({prefix + name: read(name) for name in self._tensors.engine.dtypes})
        if hasattr(destination, "_metadata"):
            saved = {name: getattr(self, name) for name in self._saved_sizes + self._saved_settings}
            destination._metadata[prefix[:-1]]["tmkit"] = saved | {"progress": progress}
        with self._other_buffers_only():
            super()._save_to_state_dict(destination, prefix, keep_vars)

    def _load_from_state_dict(
        self,
        state_dict: Mapping[str, Any],
        prefix: str,
        local_metadata: Mapping[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        with self._other_buffers_only():
            super()._load_from_state_dict(
                state_dict,
                prefix,
                local_metadata,
                strict,
                missing_keys,
                unexpected_keys,
                error_msgs,
            )
        own = {prefix + name: name for name in self._tensors.engine.dtypes}
        unexpected_keys[:] = [key for key in unexpected_keys if key not in own]
        missing_keys += [key for key in own if key not in state_dict]
        try:
            given = {n: _as_tensor(state_dict[k], n) for k, n in own.items() if k in state_dict}
            has_automata = next(iter(own.values()), None) in given
            saved = local_metadata.get("tmkit", {}) if has_automata else {}
            if not isinstance(saved, dict):
                raise DataError(f"The state's _metadata has {saved!r} in place of its settings.")
            self._take_state(given, saved)
        except TmkitError as error:
            error_msgs.append(f"{prefix[:-1] or type(self).__name__}: {error}")

    def _take_state(self, given: Mapping[str, Tensor], saved: Settings) -> None:
        engine = self._tensors.engine
        # A lazy module's own state dict has empty stand-ins.
        stand_ins = engine.unshaped if saved.get("n_features") is None else ()
        state = {n: t for n, t in given.items() if t.shape != (0,) or n not in stand_ins}
        sizes = {name: saved[name] for name in self._saved_sizes if saved.get(name) is not None}
        if not self.is_initialized:
            shown = self._sizes_in(state)
            sizes = shown | sizes
            if shown and sizes["n_features"] != shown["n_features"]:
                raise DataError(
                    f"ta_state has {shown['n_features']} features, and the state's _metadata says "
                    f"{sizes['n_features']!r}."
                )
        settings = {name: size for name, size in sizes.items() if vars(self)[name] is None}
        settings |= {n: saved[n] for n in self._saved_settings if saved.get(n) is not None}
        if "progress" in saved:
            state["progress"] = _as_tensor(saved["progress"], "progress")
        # What is replaced may be a refused write, so that this is a way to correct one.
        self._rebuild(settings, self._tensors.pending() | state)

    # Pickles and copies

    def __getstate__(self) -> dict[str, Any]:
        # Tensors only, one of which stands for the device: `map_location` then moves the model.
        state = {name: tensor.to("cpu", copy=True) for name, tensor in self._learned().items()}
        place = torch.zeros(1, device=self.device)
        attributes: dict[str, Any] = super().__getstate__()  # type: ignore[no-untyped-call]
        return attributes | {"_buffers": self._tensors.others, "_tensors": (state, place)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        attributes = dict(state)
        arrays, place = attributes.pop("_tensors")
        super().__setstate__(attributes)  # type: ignore[no-untyped-call]
        self._build(arrays, place.device)


def _as_tensor(value: Any, name: str) -> Tensor:
    try:
        # By way of NumPy, as PyTorch would round a list's numbers to float32.
        return value if isinstance(value, Tensor) else torch.tensor(as_array(value, name))
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} cannot be read as a tensor: {error}") from None


def _thread_count() -> int:
    return min(torch.get_num_threads(), _MOST_THREADS)


def _backend_for(device: torch.device) -> dict[str, str] | None:
    if device.type == "cuda":
        return {"type": "triton", "device": str(device)}
    if device.type != "cpu":
        raise BackendError(f"A Tsetlin machine runs on cpu or cuda, not on {device.type}.")
    return None
