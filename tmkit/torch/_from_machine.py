"""Any `tmkit.Machine` as a module, whatever its layers."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tmkit import ConfigError, Machine, NotFittedError, TmkitError
from tmkit.core import columns_of, component_of, expect_columns, model_of
from tmkit.fitted import is_refitted
from tmkit.torch._base import TsetlinMachineBase, on_host, plain
from tmkit.torch._buffers import Engine
from tmkit.torch._clauses import Clauses, Names
from tmkit.torch._module import Settings

_SLOTS = "input", "bank", "output", "feedback"


def from_machine(machine: Machine) -> "AnyTsetlinMachine":
    """A copy of any `tmkit.Machine` as a module on the CPU, also one with plugin layers.

    It goes on learning exactly as the machine would, in the machine's own feedback mode. Every
    array of the state but its counters is a buffer. Every option is an attribute, and
    ``set_options`` also reaches one whose name a buffer has taken. If the machine does not know
    its sizes yet, the first ``update`` or a loaded state settles them.

    The module has the methods of `TsetlinMachineBase`, and the machine's ``predict``,
    ``predict_proba``, ``confidence`` and ``rules``. The machine of a refitted estimator is refused,
    since its predictions are not the estimator's.
    """
    if is_refitted(machine):
        raise ConfigError(
            "This is, or belongs to, a refitted estimator, whose predictions are not its "
            "machine's. Fit it with refit=False and pass its machine_, or see tmkit.export to "
            "predict elsewhere. For the plain machine all the same, pass a copy of it with empty "
            "metadata."
        )
    if not isinstance(machine, Machine):
        raise ConfigError(
            f"from_machine takes a tmkit.Machine, not a {type(machine).__name__}. Of an estimator "
            "pass its machine_."
        )
    return AnyTsetlinMachine(machine)


class AnyTsetlinMachine(TsetlinMachineBase):
    """Its options live in one config, since a plugin's may have the name of anything else."""

    _saved_settings = (*TsetlinMachineBase._saved_settings, "_layers")

    _layers: dict[str, Settings]
    class_names: list[str] | None

    def __init__(self, machine: Machine) -> None:
        Clauses.__init__(self)
        self.feature_names, self.class_names = machine.feature_names, machine.class_names
        self.compute_dtype = torch.float32
        self._columns = columns_of(machine) or None
        self._metadata_of_machine = copy.deepcopy(machine.metadata)
        self._given_seed = self.seed = machine.config["seed"]
        self._adopt(machine, torch.device("cpu"))

    def _adopt(self, machine: Machine, device: torch.device) -> None:
        """Take on its config and its state."""
        sizes: tuple[int | None, ...]
        try:
            layers, state = model_of(machine).layers, machine.state_dict()
            sizes = layers.input.n_features, layers.output.n_clauses
        except NotFittedError:
            state, sizes = {}, (None, None)
        vars(self).update(zip(("n_features", "n_clauses_total"), sizes, strict=True))
        self._layers = {slot: machine.config[slot] for slot in _SLOTS}
        self._build(state, device)

    # The machine

    def _config(self) -> dict[str, Settings]:
        return self._layers

    def _dtypes(self, state: Mapping[str, Any]) -> dict[str, torch.dtype]:
        for name, array in state.items():
            if array.dtype.kind not in "biufc":
                raise ConfigError(f"The machine's {name} is {array.dtype}, which no tensor holds.")
        return {n: torch.from_numpy(a).dtype for n, a in state.items() if n != "progress"}

    def _votes_at_all(self) -> bool:
        return True

    def _build(self, state: Mapping[str, Any], device: torch.device) -> None:
        if self.is_initialized:
            super()._build({name: on_host(array) for name, array in state.items()}, device)
        else:
            self._install(Engine(self._new_machine(device), device, {}, frozenset()))

    def _learned(self) -> dict[str, Tensor]:
        return super()._learned() if self.is_initialized else {"progress": torch.empty(0)}

    def _named(self) -> Machine:
        machine = self._machine()
        expect_columns(machine, self._columns or {})
        machine.feature_names, machine.class_names = self.feature_names, self.class_names
        return machine

    def to_machine(self) -> Machine:
        """A copy as a `tmkit.Machine`, to save, export or interpret."""
        machine = copy.deepcopy(self._named())
        machine.metadata = copy.deepcopy(self._metadata_of_machine)
        return machine

    # Options

    def _options(self) -> Settings:
        slots = vars(self).get("_layers", {}).values()
        return {key: value for slot in slots for key, value in slot.items() if key != "type"}

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name not in self._options():
                raise
            return copy.deepcopy(self._options()[name])

    def __setattr__(self, name: str, value: Any) -> None:
        is_free = "_tensors" in vars(self) and name not in vars(self) and name not in self._tensors
        if is_free and name in self._options():
            self.set_options(**{name: value})
        else:
            super().__setattr__(name, value)

    def set_options(self, **options: Any) -> None:
        """As `Machine.set_options`. It also reaches an option that has the name of a buffer."""
        machine = self._machine()
        machine.set_options(**{name: plain(value) for name, value in options.items()})
        self._layers = {slot: machine.config[slot] for slot in _SLOTS}
        self._tensors.changed()

    @property
    def clamp_prediction_votes(self) -> bool:  # type: ignore[override]
        return bool(self._layers["output"].get("clamp_prediction_votes"))

    def extra_repr(self) -> str:
        kinds = [f"{slot}={options['type']!r}" for slot, options in self._layers.items()]
        return ", ".join([*kinds, f"n_features={self.n_features}"])

    # Learning and prediction

    def _rows(self, x: Any) -> Any:
        x = on_host(x)
        if isinstance(x, np.ndarray) and self.is_initialized:
            shape = model_of(self._machine()).layers.layout.shape
            return x[None] if x.shape == shape and (x.ndim == 1 or len(x) > 1) else x
        return x

    def update(self, x: Any, y: Any, sequential: bool | None = None) -> Tensor:
        """Learn a batch. Returns each example's votes from before its commit, clipped to ±T."""
        machine, given = self._named(), on_host(x)
        rows, y = self._rows(given), on_host(y)
        try:
            targets = y if rows is given or np.shape(y)[:1] == (1,) else np.asarray(y)[None]
            votes = machine.update(rows, targets, sequential=sequential)
        finally:  # Ctrl-C can come between two commits
            self._tensors.changed()
        self._columns = columns_of(machine) or None
        vars(self).update(feature_names=machine.feature_names, class_names=machine.class_names)
        if not self.is_initialized:
            self._adopt(machine, self.device)
        return self._tensor(votes.astype(np.float32))

    def forward(self, x: Any) -> Tensor:
        """Vote sums, (examples, outputs). Empty clauses vote in `train()` mode."""

        def clamped(layers: Any, votes: Any) -> Any:
            margin = layers.output.margin
            votes = votes.clip(-margin, margin) if self.clamp_prediction_votes else votes
            return votes.astype(np.float32)

        return self._from_votes(x, clamped)

    def predict(self, x: Any) -> Tensor:
        """What the machine's output layer makes of the votes."""
        return self._folded(x, lambda output, votes: output.predict(votes))

    def predict_proba(self, x: Any, method: str = "linear", temperature: float = 1.0) -> Tensor:
        """Uncalibrated probabilities from clipped votes, by `linear` or `softmax`."""
        return self._folded(x, lambda output, v: output.probabilities(v, method, temperature))

    def confidence(self, x: Any) -> Tensor:
        """Each example's largest clipped vote, on a scale from 0 to 1."""
        return self._folded(x, lambda output, votes: output.confidence(votes))

    def _folded(self, x: Any, finish: Callable[[Any, Any], Any]) -> Tensor:
        with self._predicting():
            return self._from_votes(x, lambda of, sums: of.unfolding.fold(finish(of.output, sums)))

    def _from_votes(self, x: Any, finish: Callable[[Any, Any], Any]) -> Tensor:
        self._require_features()
        with self._evaluating(x) as (machine, rows):
            votes = machine.votes(rows, learning=self._empty_clauses_vote())
        found = self._tensor(np.ascontiguousarray(finish(model_of(machine).layers, votes)))
        return found.float() if found.is_floating_point() else found

    def _outputs(self, outputs: Any) -> Tensor:
        form = model_of(self._machine()).layers.kind.clause_form()
        return self._tensor(outputs != 0 if form and form.full_output == 1 else outputs)

    # Clauses, in the words of the machine's own layers

    def default_feature_names(self) -> list[str]:
        return list(model_of(self._machine()).layers.input.feature_names())

    def clause_expression(
        self, clause: int, feature_names: Names = None, joiner: str = " AND "
    ) -> str:
        """A clause as text, such as `x1 AND NOT x3`. An empty one is `TRUE`."""
        text = self._named().clause_expression(self._clause_number(clause), feature_names)
        return text.replace(" AND ", joiner)

    def rules(self, feature_names: Names = None, class_names: Names = None) -> list[str]:
        """`IF ... THEN ...` for every clause that can vote."""
        return self._named().rules(feature_names, class_names)

    # State dicts

    def _load_from_state_dict(
        self, state_dict: Mapping[str, Any], prefix: str, metadata: Mapping[str, Any], *rest: Any
    ) -> None:
        own = {key.removeprefix(prefix): key for key in state_dict if key.startswith(prefix)}
        own = {n: key for n, key in own.items() if "." not in n and n not in self._tensors.others}
        if own and not self.is_initialized:
            try:
                with self._undone_on_error():
                    self._layers = self._completed(metadata.get("tmkit"))
                    machine = self._new_machine(self.device)
                    machine.load_state_dict({n: on_host(state_dict[k]) for n, k in own.items()})
                    self._adopt(machine, self.device)
            except TmkitError as error:
                rest[-1].append(f"{prefix[:-1] or type(self).__name__}: {error}")
        super()._load_from_state_dict(state_dict, prefix, metadata, *rest)

    def _take_state(self, given: Mapping[str, Tensor], saved: Settings) -> None:
        if self.is_initialized:
            super()._take_state(given, saved | {"_layers": self._completed(saved)})

    def _completed(self, saved: Any) -> dict[str, Settings]:
        """The config, with what the saved machine took from its data. Known sizes stay."""
        layers = copy.deepcopy(self._layers)
        theirs = saved.get("_layers", {}) if isinstance(saved, dict) else {}
        for slot, options in layers.items():
            if (other := theirs.get(slot, {})).get("type") != options["type"]:
                continue
            inferred = component_of(slot, options["type"]).Options.inferred
            is_open = slot == "input" and not self.is_initialized  # a graph infers its names too
            for name in options.keys() & other.keys():
                own = options[name]
                is_size = own is not None and (name == "input_shape" or isinstance(own, int))
                if (own is None and is_open) or (name in inferred and not is_size):
                    options[name] = other[name]
        return layers
