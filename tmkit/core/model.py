"""The parts of a machine once its shapes are known, and the state that they hold."""

from dataclasses import astuple, dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from tmkit.abi.abilities import abilities_of
from tmkit.abi.backends import Backend, ClauseBank, FusedBank
from tmkit.abi.records import Method
from tmkit.base.errors import ConfigError, DataError
from tmkit.base.interruptions import perform
from tmkit.base.limits import (
    MAX_CLAUSES,
    MAX_FEATURES,
    MAX_OUTPUTS,
    require_at_most,
    require_memory,
)
from tmkit.base.types import Array, Integers, State
from tmkit.core.config import Config
from tmkit.core.protocols import BankKind, InputLayer, OutputLayer
from tmkit.core.registry import get_registry
from tmkit.core.voting import Voting, VotingLayers
from tmkit.data.arrays import marked
from tmkit.descriptions.clauses import Clauses
from tmkit.descriptions.readout import Readout, observed_readout
from tmkit.sources.resuming import Progress


class Layers(VotingLayers):
    """The components of a complete config. Building them allocates nothing."""

    output: OutputLayer

    def __init__(self, config: Config) -> None:
        self.input = config.input.component(config.input.options)
        self.output = config.output.component(config.output.options, config.bank.options.n_clauses)
        self.input.attach(self.output.n_clauses, self.output.n_outputs, config.seed)
        self.policy = config.feedback.component(config.feedback.options)
        self.kind = config.bank.component(
            config.bank.options, self.output.n_clauses, self.input.n_features, self.output.n_outputs
        )
        chosen = self.kind.chosen_options()
        self.config = replace(config, bank=config.bank.updated(chosen)) if chosen else config
        self.reads_sparse, self.bank_name = self.kind.reads_sparse, self.kind.name
        self.empty_clauses_vote = config.output.component.empty_clauses_vote(config.output.options)
        self.automata_per_clause = self.kind.automata_per_clause() or 2 * self.input.n_features
        self.rule = self.kind.rule(self.input.part_ends())
        self.teaching = self.policy.teaching(self.output, config.task)
        every_class = self.teaching is not None and self.teaching.method == Method.EVERY_CLASS
        every_output = every_class or config.task in ("multi_label", "regression")
        self.taught_outputs = self.output.n_outputs if every_output else 2  # by one example
        self.frozen = marked(config.feedback.options.frozen_clauses, self.output.n_clauses)

    @cached_property
    def readout(self) -> Readout | None:
        table = self.output.table()
        never_negative = table is not None and table.keep_sign and table.weights.min() > 0
        return observed_readout(self.output, self.config.task, not never_negative)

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
        return {**self.output.state(), **self.input.state(), **self.policy.state()}

    def load_state(self, state: State) -> None:
        self.output.load_state(state)
        self.input.load_state(state)
        self.policy.load_state(state)
        self.teaching = self.policy.teaching(self.output, self.config.task)

    def score(self, votes: Integers, y: Any) -> dict[str, float]:
        return self.unfolding.score(self.output, self.config.task, votes, y)


def create_bank(kind: BankKind, input: InputLayer, backend: Backend) -> ClauseBank:
    """On the kind's kernels, or on those of an ancestor whose portable bank it has kept."""
    spec = kind.kernel_spec()
    for cls in type(kind).__mro__ if spec else ():
        kernels = get_registry().kernels(getattr(cls, "name", ""), backend.name)
        if spec and kernels and getattr(cls, "create", None) is type(kind).create:
            bank: ClauseBank = kernels.create(backend, replace(spec, kind=kernels.bank))
            if not kind.kernels_need(input) & ~abilities_of(bank):
                return bank
    return kind.create(backend)


@dataclass
class Model(Voting):
    layers: Layers
    progress: Progress
    _clauses: Clauses | None = None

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
                progress = Progress.of(state)
        bank = create_bank(layers.kind, layers.input, backend)
        perform(partial(bank.import_state, automata), slow=layers.is_huge)
        return cls(layers, backend, bank, bank if isinstance(bank, FusedBank) else None, progress)

    def automata(self) -> State:
        return perform(self.bank.export_state, slow=self.layers.is_huge)

    def state(self) -> State:
        progress = np.array(astuple(self.progress), np.int64)
        return {**self.automata(), **self.layers.state(), "progress": progress}

    def clauses(self) -> Clauses:
        """Kept until the next learning, since callers go through them one at a time."""
        if self._clauses is None:
            self._clauses = Clauses.of(self.layers.kind.included_mask(self.automata()))
        return self._clauses

    def about_to_learn(self) -> None:
        self._clauses = None

    def commit_votes(self, clause_outputs: Array) -> Integers:
        """The votes that a commit learns by."""
        return self.layers.votes(clause_outputs)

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
