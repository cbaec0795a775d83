"""The parts of a machine once its shapes are known, and the state that they hold."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tmkit.core.arrays import state_array
from tmkit.core.bits import PackedBits, pack_bits
from tmkit.core.config import Config
from tmkit.core.errors import ConfigError, DataError
from tmkit.core.interruptions import perform
from tmkit.core.limits import (
    MAX_CLAUSES,
    MAX_FEATURES,
    MAX_OUTPUTS,
    require_at_most,
    require_memory,
)
from tmkit.core.protocols import Backend, ClauseBank, Examples, FusedBank
from tmkit.core.records import Array, Method, State
from tmkit.core.registry import registry
from tmkit.core.shard import AddVotes, Shard
from tmkit.core.sparse_bits import list_bits

_HUGE_AUTOMATA = 1 << 28  # one pass over more can keep Ctrl-C waiting


@dataclass
class Progress:
    """Where training stands: with the seed, this keys every draw still to come."""

    examples: int = 0
    dropout_round: int = 0
    epochs: int = 0  # finished ones
    position: int = 0  # examples done of an interrupted epoch
    epoch_mark: int = 0  # tells that epoch's data from other data


class Layers:
    """The components of a complete config. Building them allocates nothing.

    With a shard, the bank kind deals with its clauses alone. The other layers stay whole.
    """

    def __init__(self, config: Config, shard: Shard | None = None) -> None:
        self.config, self.shard = config, shard
        self.input = config.input.component(config.input.options)
        self.output = config.output.component(config.output.options, config.bank.options.n_clauses)
        self.input.attach(self.output.n_clauses, self.output.n_outputs, config.seed)
        self.empty_clauses_vote = config.output.component.empty_clauses_vote(config.output.options)
        self.unfolding = self.input.unfolding()
        self.policy = config.feedback.component(config.feedback.options)
        self.kind = config.bank.component(
            config.bank.options, self.output.n_clauses, self.input.n_features, self.output.n_outputs
        )
        if shard:
            self.kind = self.kind.shard(shard.clauses, None if shard.shared else shard.outputs)
        self.automata_per_clause = self.kind.automata_per_clause() or 2 * self.input.n_features
        self.is_huge = self.output.n_clauses * self.automata_per_clause > _HUGE_AUTOMATA
        self.rule = self.kind.rule(self.input.part_ends())
        self.teaching = self.policy.teaching(self.output, config.task)
        every_class = self.teaching is not None and self.teaching.method == Method.EVERY_CLASS
        every_output = every_class or config.task == "multi_label"
        self.taught_outputs = self.output.n_outputs if every_output else 2  # by one example

    def require_room(self) -> None:
        clauses, features = self.output.n_clauses, self.input.n_features
        weights = self.config.bank.options.n_clauses * self.output.n_outputs
        require_memory(
            self.kind.memory_needed() + 16 * weights,
            f"A model of {clauses:,} clauses, {features:,} features and "
            f"{self.output.n_outputs:,} outputs",
            "Use fewer clauses or features.",
        )
        require_at_most(clauses, MAX_CLAUSES, "clauses")
        require_at_most(self.output.n_outputs, MAX_OUTPUTS, "outputs")
        require_at_most(features, MAX_FEATURES, "features")

    def state(self) -> State:
        return {**self.output.state(), **self.input.state()}

    def load_state(self, state: State) -> None:
        self.output.load_state(state)
        self.input.load_state(state)

    def folded(self, values: Array) -> Array:
        return self.unfolding.fold(values) if self.unfolding else values

    def prepare(self, x: Any, backend: Backend) -> Examples:
        def pack(array: Any) -> PackedBits:
            on_device = backend.pack(array)
            return pack_bits(array) if on_device is None else on_device

        return self.input.prepare(x, list_bits if self.kind.reads_sparse else pack)

    def create_bank(self, backend: Backend) -> ClauseBank:
        spec, kernels = self.kind.kernel_spec(), registry().kernels(self.kind.name, backend.name)
        return kernels.create(backend, spec) if spec and kernels else self.kind.create(backend)


@dataclass
class Model:
    layers: Layers
    bank: ClauseBank
    fused: FusedBank | None
    progress: Progress
    add_votes: AddVotes | None = None  # of a shard that must wait for the others
    _included: Any = None

    @classmethod
    def create(cls, config: Config, backend: Backend, state: State | None = None) -> "Model":
        """A new model, from `state` if given. Nothing reaches the backend unchecked."""
        layers = Layers(config)
        layers.require_room()
        progress = Progress()
        if state is None:
            layers.output.reset(config.seed)
            automata = perform(partial(layers.kind.initial_state, config.seed), slow=layers.is_huge)
        else:
            automata = layers.kind.checked_state(state)
            layers.load_state(state)
            known = {*automata, *layers.state(), "progress"}
            if unknown := state.keys() - known:
                raise DataError(
                    f"The state has {sorted(map(str, unknown))}, and this machine has only "
                    f"{sorted(known)}."
                )
            if "progress" in state:
                progress = _read_progress(state)
        bank = layers.create_bank(backend)
        perform(partial(bank.import_state, automata), slow=layers.is_huge)
        return cls(layers, bank, bank if isinstance(bank, FusedBank) else None, progress)

    def state(self) -> State:
        progress = np.array(astuple(self.progress), np.int64)
        automata = perform(self.bank.export_state, slow=self.layers.is_huge)
        return {**automata, **self.layers.state(), "progress": progress}

    def included(self) -> Any:
        """Kept until the next learning, since callers go through the clauses one at a time."""
        if self._included is None:
            self._included = self.layers.kind.included_mask(self.state())
        return self._included

    def about_to_learn(self) -> None:
        self._included = None

    def reconfigured(self, config: Config) -> "Model":
        """The same bank and weights under other options."""
        layers = Layers(config)
        try:
            layers.load_state(self.layers.state())
        except DataError as error:
            raise ConfigError(
                f"What has been learned does not fit the new options: {error}"
            ) from None
        return replace(self, layers=layers)


def _read_progress(state: Mapping[str, Any]) -> Progress:
    shape = (len(astuple(Progress())),)
    progress = Progress(*state_array(state, "progress", shape, (0, 1 << 62), np.int64).tolist())
    if progress.position and progress.position >= progress.epoch_mark:
        raise DataError("progress puts the position past the end of its epoch.")
    return progress
