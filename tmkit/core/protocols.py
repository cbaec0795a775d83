"""The five slots of a machine. Inherit from a protocol to get its default methods."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol, runtime_checkable

import numpy as np

from tmkit.abi.records import (
    Ability,
    BankRule,
    BankSpec,
    Events,
    Feedback,
    KindSpec,
    Masks,
    Matches,
    Sites,
    Span,
    Teaching,
    VoteTable,
    Whole,
)
from tmkit.base import options as base
from tmkit.base.errors import ConfigError
from tmkit.base.types import Array, Flags, Integers, State, Task
from tmkit.core.evaluation import Evaluation, SiteMatches
from tmkit.data.bits import PackedBits
from tmkit.data.names import NumberedNames
from tmkit.descriptions.clauses import ClauseForm, Clauses
from tmkit.descriptions.layout import Layout, observed_layout
from tmkit.descriptions.problem import Problem
from tmkit.descriptions.readout import Readout

ABI_VERSION = 1

Packer = Callable[[Any], PackedBits]


class ClauseBank(Protocol):
    """Holds automata, evaluates clauses and applies feedback: a backend's primitives."""

    @abstractmethod
    def import_state(self, state: State) -> None:
        """Copy in a state that the core has checked."""

    @abstractmethod
    def export_state(self) -> State:
        """Fresh host arrays in the backend-neutral layout."""

    @abstractmethod
    def evaluate(
        self,
        sites: Sites,
        *,
        learning: bool,
        dropped_literals: Flags | None = None,
        features: tuple[int, int] | None = None,
        start: Flags | None = None,
    ) -> Matches:
        """Match every clause on every site.

        Only literals of the half-open range `features` count, and only where the (clauses,
        sites) mask `start` is set. An empty clause matches, but outputs 1 only when `learning`.
        """

    @abstractmethod
    def apply(self, sites: Sites, feedback: Feedback, rule: Any) -> None:
        """Commit events: every move is worked out against the state before this call."""


@runtime_checkable
class FusedBank(Protocol):
    """Optional shortcuts of a bank. Each equals the generic loop bit for bit, or declines."""

    def learn_span(
        self,
        geometry: object,
        span: Span,
        rule: Any,
        table: VoteTable,
        teaching: Teaching,
        votes: Integers | None,
    ) -> bool:
        """Learn the span, changing `table.weights` and filling `votes` if given.

        False declines, with nothing changed.
        """

    def predict_span(
        self, geometry: object, start: int, stop: int, table: VoteTable, learning: bool
    ) -> Integers | None:
        """The votes of a range of examples. None declines."""


@runtime_checkable
class ShardBank(Protocol):
    """An optional shortcut of a bank that holds some of a machine's clauses."""

    def learn_shard(
        self,
        geometry: object,
        span: Span,
        rule: Any,
        table: VoteTable,
        teaching: Teaching,
        votes: Integers | None,
        whole: Whole,
    ) -> bool:
        """`learn_span`, where `table` and `votes` cover only the bank's own part of the machine."""


class Component(Protocol):
    """What a hook registers: a class that fills a slot under `name`."""

    name: ClassVar[str]
    Options: ClassVar[type[base.Options]]


class Backend(Component, Protocol):
    """Owns memory and kernels. Keep the class cheap to import: listing backends loads it."""

    Options: ClassVar[type[base.Options]] = base.BackendOptions

    def __init__(self, options: Any) -> None: ...

    @classmethod
    def unavailable(cls) -> str | None:
        """Why the backend cannot run here, or None if it can."""
        return None

    @classmethod
    def priority(cls, mode: str) -> int | None:
        """`auto` takes the highest for a feedback mode; `cpu` has 0, and None stays out."""
        return None

    @classmethod
    def details(cls) -> dict[str, str]:
        """Facts for `tmkit info`."""
        return {}

    def create_bank(self, spec: BankSpec) -> ClauseBank:
        """A standard bank. `import_state` is called before anything else."""

    def pack(self, x: Any) -> PackedBits | None:
        """Check and pack data, such as that on the backend's device. None leaves it to the core."""
        return None


class Examples(Protocol):
    """Checked, compact data as an input layer prepared it."""

    @abstractmethod
    def __len__(self) -> int: ...

    def sites(self, rows: Integers) -> Sites:
        """The sites of some examples. Only the default `match` needs this."""
        raise NotImplementedError(f"{type(self).__name__} must define `sites` or `match`.")

    def match(
        self, bank: ClauseBank, rows: Integers, learning: bool, dropped_literals: Flags | None
    ) -> Evaluation:
        """Override this to evaluate in rounds, or a part of the sites at a time."""
        sites = self.sites(rows)
        matches = bank.evaluate(sites, learning=learning, dropped_literals=dropped_literals)
        return SiteMatches(sites, matches)

    def sites_per_example(self) -> int:
        """A typical count, by which the core sizes its chunks."""
        return 1

    def geometry(self) -> object | None:
        """The sites as data for fused kernels, or None to take the generic loop."""
        return None

    def join(self, parts: Sequence[tuple[Any, Integers]]) -> "Examples | None":
        """A copy of some examples from each of `parts`, for a step that spans chunks of a stream.

        With None, the core keeps their `sites`, which will do unless `match` is overridden.
        """
        return None


class InputLayer(Component, Protocol):
    """Says what a site is and which bits it shows. The constructor must allocate nothing large."""

    site: ClassVar[Literal["row", "patch", "node", "other"]] = "other"

    def __init__(self, options: Any) -> None: ...

    @classmethod
    def infer(cls, options: Any, x: Any) -> Mapping[str, Any]:
        """Values for the options in `Options.inferred`, from the first data."""
        return {}

    @classmethod
    def infer_from_state(cls, options: Any, n_features: int, state: State) -> Mapping[str, Any]:
        """The same from a state dict and its feature count, where those are enough."""
        return {}

    @classmethod
    def check_task(cls, options: Any, task: Task) -> None:
        """Raise `ConfigError` if the options make no sense for the output layer's task."""
        return None

    def check_sharding(self) -> None:
        """Raise `ConfigError` if what one clause matches depends on the others."""
        return None

    def attach(self, n_clauses: int, n_outputs: int, seed: int) -> None:
        """Learn about the rest of the machine. This precedes any use of `n_features`."""
        return None

    @property
    def n_features(self) -> int:
        """Bits per site."""

    def part_ends(self) -> tuple[int, ...]:
        """Where the ranges of features end that may each have an `s` of their own."""
        return (self.n_features,)

    def state(self) -> State:
        """Copies of any arrays that belong in the model file."""
        return {}

    def load_state(self, state: State) -> None:
        """Take those arrays out of a state dict where it has them, or raise `DataError`."""
        return None

    def prepare(self, x: Any, pack: Packer) -> Examples:
        """Check `x`. `pack` checks and packs any Boolean array, flattened after its first axis."""

    def unfolding(self) -> "Unfolding | None":
        """None if a row of `x` is one example."""
        return None

    def layout(self) -> Layout:
        """How its features lie in a row of `x`, for rules, pictures and exports."""
        return observed_layout(self, (self.n_features,))

    def sample_row(self) -> Any:
        """An `x` of one row, with which `Machine.execution` tries the kernels."""
        return np.zeros((1, *(self.layout().shape or (self.n_features,))), np.bool_)

    def by_node(self, examples: Any, found: Iterable[Evaluation], inbox: int | None) -> Array:
        """Where each clause matches, or else the bits of that inbox, with a row per node."""
        raise ConfigError(f"Only a graph input has nodes, and this is {self.name}.")

    def feature_names(self) -> Sequence[str]:
        return NumberedNames(self.n_features)

    def expression(self, clause: int, literals: Integers, names: Sequence[str]) -> str:
        """A clause as text, from its ascending literals: f is a feature, and F + f its negation."""
        n = self.n_features
        terms = [names[k] if k < n else f"NOT {names[k - n]}" for k in literals.tolist()]
        return " AND ".join(terms) or "TRUE"

    def clause_info(self, clause: int, literals: Integers) -> dict[str, Any]:
        """What the layer adds to `Machine.clause_info`."""
        return {}

    def clause_patch(self, literals: Integers) -> Array:
        raise ConfigError(f"The {self.name} input has no window, so its clauses have no patch.")


class Unfolding(Protocol):
    """For an input whose every row holds many examples, as an image holds pixels.

    `Examples` then counts and indexes those, row by row, while a step is still `batch_size` rows.
    """

    @property
    def examples_per_row(self) -> int: ...

    @property
    def commit_size(self) -> int | None:
        """Examples per commit in batch mode. None is the whole step."""

    @property
    def shuffles(self) -> bool:
        """Whether a step takes its examples in a keyed random order."""

    def unfold(self, y: Any, task: Task) -> tuple[Array, Flags | None]:
        """Targets with a row per example, and which of them count (None if all do)."""

    def chances(self, targets: Array) -> Integers | None:
        """Each example's chance of taking part, given encoded targets. None if all do."""

    def fold(self, values: Array) -> Array:
        """Results with a row per example, in the shape that users get."""

    def score(
        self, output: "OutputLayer", task: Task, votes: Integers, y: Array
    ) -> dict[str, float]:
        """Validation metrics over the examples that count."""


class BankKind(Component, Protocol):
    """The backend-neutral side of a bank: options, state layout and integer rule."""

    default_output: ClassVar[str] = "class_owned"
    reads_sparse: ClassVar[bool] = False  # its banks get `SparseBits`, and nothing is ever packed
    arrays_by_output: ClassVar[frozenset[str]] = frozenset()  # the others have a row per clause
    event_kinds: ClassVar[frozenset[int]] = frozenset()  # of its own, that its banks can apply

    def __init__(self, options: Any, n_clauses: int, n_features: int, n_outputs: int) -> None: ...

    @classmethod
    def output_defaults(cls, task: Task) -> Mapping[str, Any]:
        """Defaults for those options that the output layer has."""
        return {}

    @classmethod
    def feedback_defaults(cls, task: Task) -> Mapping[str, Any]:
        """Defaults for those options that the feedback policy has."""
        return {}

    @classmethod
    def check_layers(cls, config: Mapping[str, Any]) -> None:
        """Raise `ConfigError` if the bank makes no sense in a config, given with its defaults."""
        return None

    @classmethod
    def check_neighbours(cls, options: Any, input: Any, output: Any, output_options: Any) -> None:
        """The same, given the classes of the other layers, whatever their names."""
        return None

    @classmethod
    def starting_options(cls, options: Any, problem: Problem) -> Mapping[str, Mapping[str, Any]]:
        """By slot, where an estimator should start. `problem.usual_options()` suits most banks."""
        return {}

    @classmethod
    def count_features(cls, state: State) -> int | None:
        """The feature count that a state dict implies, if it does."""
        return None

    def memory_needed(self) -> int:
        """Bytes to hold the bank and one exported copy of its state."""

    def automata_per_clause(self) -> int | None:
        """By which the core sizes its chunks of work. None means one for each literal."""
        return None

    def create(self, backend: Backend) -> ClauseBank:
        """A bank for a backend that has no `Kernels` for this kind."""

    def kernel_spec(self) -> KindSpec | None:
        """What `Kernels` get. With None, none are used."""
        return None

    def kernels_need(self, input: InputLayer) -> Ability:
        """With kernels that lack any of this, the portable bank is used."""
        return Ability(0)

    def shard(self, clauses: range, outputs: range | None) -> "BankKind":
        """The kind for those clauses alone. `outputs` own them, or is None if all share them."""
        raise ConfigError(f"The {self.name} bank does not say how its clauses can be split.")

    def initial_state(self, seed: int) -> State: ...

    def checked_state(self, state: State) -> State:
        """This bank's arrays out of a state dict, in their exact dtypes, or a `DataError`."""

    def rule(self, part_ends: tuple[int, ...]) -> BankRule | Any:
        """What `ClauseBank.apply` needs of the options, in integers, for the input's parts."""

    def included_mask(self, state: State) -> Any:
        """(clauses, 2F): the plain literals, then the negated ones. It may be a SciPy CSR array."""

    def clause_form(self) -> ClauseForm | None:
        """What a clause outputs. With None, the core tries whether it is the AND."""
        return None

    def holding(self, clauses: Clauses) -> State | None:
        """A state with just these clauses. Without it, a `ClauseModel` uses a standard bank."""
        return None

    def silenced(self, state: State, dropped: Flags) -> State:
        """For pruning: its arrays of that state, in which those clauses no longer vote."""
        fresh = self.initial_state(0)
        for name, array in fresh.items():
            kept = slice(None) if name in self.arrays_by_output else ~dropped
            array[kept] = state[name][kept]
        return fresh

    def qualify(self, expression: str) -> str:
        """A clause as text, given the AND of its literals."""
        return expression


class Kernels(Protocol):
    """Runs a bank kind on one backend, in place of the kind's portable bank."""

    bank: ClassVar[str]
    backend: ClassVar[str]

    @classmethod
    def create(cls, backend: Any, spec: KindSpec) -> ClauseBank:
        """A bank that gives the bits of the portable one. It may be a `FusedBank` too."""


class OutputLayer(Component, Protocol):
    """Turns clause outputs into votes and predictions, and holds the weights.

    The constructor must not allocate them; `reset` or `load_state` follows it.
    """

    default_policy: ClassVar[str] = "standard"

    def __init__(self, options: Any, n_clauses: int) -> None:
        """`n_clauses` is the bank's option, which the layer may take as a count per output."""

    @classmethod
    def task(cls, options: Any) -> Task:
        """What `encode_targets` gives: (n, 1) labels, (n, K) bits, (n, 1) levels or its own."""
        return "other"

    @classmethod
    def empty_clauses_vote(cls, options: Any) -> bool:
        """In prediction; in learning they always do. A regression's intercept is made of them."""
        return cls.task(options) == "regression"

    @classmethod
    def derived_options(cls, options: Any, n_clauses: int) -> Mapping[str, Any]:
        """Defaults that follow from the bank's `n_clauses`. What the config gives stands."""
        return {}

    @classmethod
    def check_clauses(cls, options: Any, n_clauses: int) -> None:
        """Raise `ConfigError` if the layer cannot work with that option of the bank."""
        return None

    @classmethod
    def infer(cls, options: Any, y: Any) -> Mapping[str, Any]:
        """Values for the options in `Options.inferred`, from the first targets."""
        return {}

    @classmethod
    def infer_from_state(cls, options: Any, n_clauses: int, state: State) -> Mapping[str, Any]:
        """The same from a state dict."""
        return {}

    @property
    def n_clauses(self) -> int:
        """How many clauses the bank must hold in all."""

    @property
    def n_outputs(self) -> int: ...

    @property
    def margin(self) -> float:
        """T."""

    def reset(self, seed: int) -> None: ...

    def state(self) -> State:
        """Copies of the layer's arrays."""

    def load_state(self, state: State) -> None:
        """Copy the layer's arrays out of a state dict, or raise `DataError`."""

    def encode_targets(self, y: Any) -> Array:
        """Checked targets with a row per example, as the policy will see them."""

    def known_targets(self, targets: Array) -> Flags | None:
        """Of encoded targets with a column per output: where there is one. None is everywhere."""
        return None

    def votes(self, clause_outputs: Array) -> Integers:
        """(examples, outputs), unclipped. Must be a sum over clauses."""

    def voters(self, output: int) -> tuple[Integers, Flags]:
        """The clauses that an output can teach, and which of them vote for it."""

    def learn(self, firing: Events) -> None:
        """Update the weights from one commit's events on clauses that fired."""

    def predict(self, votes: Integers) -> Array: ...

    def score(self, votes: Integers, y: Any) -> dict[str, float]:
        """Validation metrics by name."""

    def clause_info(self, clause: int, names: Sequence[str]) -> dict[str, Any]:
        """What a clause votes for, given the outputs' names. `verdict` ends its printed rule."""

    def probabilities(self, votes: Integers, method: str, temperature: float) -> Array:
        raise ConfigError(f"The {self.name} output has no probabilities; use predict or votes.")

    def confidence(self, votes: Integers) -> Array:
        raise ConfigError(f"The {self.name} output has no confidence; use predict or votes.")

    def readout(self) -> Readout | None:
        """`predict` as data. The core checks it, and given None tries the task's usual ones."""
        return None

    def table(self) -> VoteTable | None:
        """`votes`, `voters` and `learn` as data for fused kernels, or None."""
        return None


@dataclass(frozen=True)
class Commit:
    """What a policy sees of the examples that are about to be committed together."""

    seed: int
    counters: Integers  # each example's number since training began, for keying draws
    votes: Integers
    clause_outputs: Array
    targets: Array
    output: OutputLayer
    task: Task


class FeedbackPolicy(Component, Protocol):
    """Decides which clause gets which event. Its `Options` extend `FeedbackOptions`."""

    Options: ClassVar[type[base.Options]] = base.FeedbackOptions

    def __init__(self, options: Any) -> None: ...

    @classmethod
    def check_task(cls, options: Any, task: Task) -> None:
        """Raise `ConfigError` if the policy makes no sense for the output layer's task."""
        return None

    def select(self, commit: Commit) -> Events:
        """At most one event for each (example, output, clause), from keyed draws alone."""

    def teaching(self, output: OutputLayer, task: Task) -> Teaching | None:
        """`select` as data for fused kernels, or None."""
        return None

    def masks(self, span: Span, output: OutputLayer, n_features: int) -> Masks | None:
        """An example's must follow from its target and its counter alone."""
        return None

    def state(self) -> State:
        """Copies of any arrays that belong in the model file. Learning must not change them."""
        return {}

    def load_state(self, state: State) -> None:
        return None
