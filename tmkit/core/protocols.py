"""The four layers of a machine. Inherit from a protocol to get its default methods."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol

import numpy as np

from tmkit.abi.backends import Backend, ClauseBank, Component
from tmkit.abi.records import (
    Ability,
    BankRule,
    Events,
    KindSpec,
    Masks,
    Sites,
    Span,
    Teaching,
    VoteTable,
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

Packer = Callable[[Any], PackedBits]


class Examples(Protocol):
    """An input layer's checked data. It requires ``__len__``, and `sites` or `match`."""

    @abstractmethod
    def __len__(self) -> int: ...

    def sites(self, rows: Integers) -> Sites:
        """The `Sites` of those examples, in that order. Only the default `match` needs this."""
        raise NotImplementedError(f"{type(self).__name__} must define `sites` or `match`.")

    def match(
        self, bank: ClauseBank, rows: Integers, learning: bool, dropped_literals: Flags | None
    ) -> Evaluation:
        """An `Evaluation`. Override it to go in rounds, or ``CHUNK_CELLS`` pairs at a time."""
        sites = self.sites(rows)
        matches = bank.evaluate(sites, learning=learning, dropped_literals=dropped_literals)
        return SiteMatches(sites, matches)

    def sites_per_example(self) -> int:
        """A typical count, by which the core bounds its memory."""
        return 1

    def geometry(self) -> object | None:
        """The sites as data for fused kernels, such as a `FlatGeometry`, or None."""
        return None

    def join(self, parts: Sequence[tuple[Any, Integers]]) -> "Examples | None":
        """A copy of some examples from each ``(examples, rows)``, for a step that spans chunks.

        With None, the core keeps their `sites`, which will do unless `match` is overridden.
        """
        return None


class InputLayer(Component, Protocol):
    """Says what a site is and which bits it shows. It requires `n_features` and `prepare`.

    The constructor gets the ``options``, and must allocate nothing large.

    Attributes
    ----------
    site
        ``"row"``, ``"patch"``, ``"node"`` or ``"other"``. Banks, estimators and checks go by it.
    """

    site: ClassVar[Literal["row", "patch", "node", "other"]] = "other"

    def __init__(self, options: Any) -> None: ...

    @classmethod
    def infer(cls, options: Any, x: Any) -> Mapping[str, Any]:
        """Values for the options in ``Options.inferred``, from the first data."""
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
        """Hear of the rest of the machine, before `n_features` is read. It may refuse."""
        return None

    @property
    def n_features(self) -> int:
        """Bits per site."""

    def part_ends(self) -> tuple[int, ...]:
        """Where the ranges of features end that may each have an ``s`` of their own."""
        return (self.n_features,)

    def state(self) -> State:
        """Copies of any arrays that belong in the model file."""
        return {}

    def load_state(self, state: State) -> None:
        """Take those arrays out of a state dict where it has them, or raise `DataError`."""
        return None

    def prepare(self, x: Any, pack: Packer) -> Examples:
        """Check ``x`` and return `Examples`. ``pack`` does the work of `pack_bits`."""

    def unfolding(self) -> "Unfolding | None":
        """An `Unfolding` if a row holds many examples. First data calls it without `attach`."""
        return None

    def layout(self) -> Layout:
        """A `Layout`, for rules, pictures and exports. By default, `observed_layout` finds it.

        A layer that changes only rare rows, which that trial would miss, must return ``Layout()``.
        """
        return observed_layout(self, (self.n_features,))

    def sample_row(self) -> Any:
        """An ``x`` of one row, with which ``Machine.execution`` tries the kernels."""
        return np.zeros((1, *(self.layout().shape or (self.n_features,))), np.bool_)

    def by_node(self, examples: Any, found: Iterable[Evaluation], inbox: int | None) -> Array:
        """For ``node_clause_outputs`` and ``node_messages``, from the evaluations in ``found``."""
        raise ConfigError(f"Only a graph input has nodes, and this is {self.name}.")

    def feature_names(self) -> Sequence[str]:
        """A name for each feature of a site, for rules."""
        return NumberedNames(self.n_features)

    def expression(self, clause: int, literals: Integers, names: Sequence[str]) -> str:
        """A clause as text, from the ascending literals that it includes."""
        n = self.n_features
        terms = [names[k] if k < n else f"NOT {names[k - n]}" for k in literals.tolist()]
        return " AND ".join(terms) or "TRUE"

    def clause_info(self, clause: int, literals: Integers) -> dict[str, Any]:
        """What the layer adds to `tmkit.Machine.clause_info`."""
        return {}

    def clause_patch(self, literals: Integers) -> Array:
        """The clause as a picture, for `tmkit.Machine.clause_patch`. Refused by default."""
        raise ConfigError(f"The {self.name} input has no window, so its clauses have no patch.")


class Unfolding(Protocol):
    """For an input whose rows hold many examples, as images hold pixels. It has no defaults.

    `Examples` then counts and indexes those, row by row. A step is still ``batch_size`` rows.
    """

    @property
    def examples_per_row(self) -> int:
        """How many examples each row holds."""

    @property
    def commit_size(self) -> int | None:
        """Examples per commit in batch mode. None is the whole step."""

    @property
    def shuffles(self) -> bool:
        """Whether a step takes its examples in a keyed random order."""

    def unfold(self, y: Any, task: Task) -> tuple[Array, Flags | None]:
        """Targets with a row per example, all valid, and a mask of those that count, or None."""

    def chances(self, targets: Array) -> Integers | None:
        """Each example's chance of taking part, given encoded targets. None if all do."""

    def fold(self, values: Array) -> Array:
        """Results with a row per example, in the shape that users get."""

    def score(
        self, output: "OutputLayer", task: Task, votes: Integers, y: Array
    ) -> dict[str, float]:
        """Validation metrics over the examples that count."""


class BankKind(Component, Protocol):
    """The side of a bank that all backends share: its options, state and rule.

    It requires `memory_needed`, `create`, `initial_state`, `checked_state`, `rule` and
    `included_mask`. Its ``Options`` extend `BankOptions`, and the constructor allocates nothing.

    Attributes
    ----------
    default_output
        The output type if the config names none.
    reads_sparse
        If true, ``Sites.bits`` are `SparseBits`, and sparse input is never packed.
    arrays_by_output
        The state's arrays that have a row per output. A shard takes the others by clause.
    event_kinds
        The numbers of its own kinds of event, from ``FIRST_OWN_KIND`` to 255.
    """

    default_output: ClassVar[str] = "class_owned"
    reads_sparse: ClassVar[bool] = False
    arrays_by_output: ClassVar[frozenset[str]] = frozenset()
    event_kinds: ClassVar[frozenset[int]] = frozenset()

    def __init__(self, options: Any, n_clauses: int, n_features: int, n_outputs: int) -> None: ...

    @classmethod
    def output_defaults(cls, task: Task) -> Mapping[str, Any]:
        """Defaults for those options that the output layer has."""
        return {}

    @classmethod
    def margin_factor(cls, options: Any, task: Task) -> int:
        """For the default `T` of weighted clauses, each clause counts as so many."""
        return 1

    def chosen_options(self) -> Mapping[str, Any]:
        """What it took for options that were left as None, for the config to show and save."""
        return {}

    @classmethod
    def feedback_defaults(cls, task: Task) -> Mapping[str, Any]:
        """Defaults for those options that the feedback policy has."""
        return {}

    @classmethod
    def check_layers(cls, config: Mapping[str, Any]) -> None:
        """Raise `ConfigError` for a config that makes no sense: dicts by slot, with defaults."""
        return None

    @classmethod
    def check_neighbours(cls, options: Any, input: Any, output: Any, output_options: Any) -> None:
        """The same, given the other layers' classes. Prefer it: it needs none of their names."""
        return None

    @classmethod
    def starting_options(cls, options: Any, problem: Problem) -> Mapping[str, Mapping[str, Any]]:
        """By slot, where an estimator starts for a `Problem`. What the user gives stands."""
        return {}

    @classmethod
    def count_features(cls, state: State) -> int | None:
        """The feature count that a state implies, or None. See `dense_feature_count`."""
        return None

    def memory_needed(self) -> int:
        """Bytes to hold the bank and one exported copy of its state."""

    def automata_per_clause(self) -> int | None:
        """By which the core sizes its chunks of work. None means one for each literal."""
        return None

    def create(self, backend: Backend) -> ClauseBank:
        """The portable `ClauseBank`, for a backend that has no `Kernels` for this kind.

        Its state, outputs and moves are the kind's to define.
        """

    def kernel_spec(self) -> KindSpec | None:
        """The `KindSpec` that `Kernels` get. With None, none are used."""
        return None

    def kernels_need(self, input: InputLayer) -> Ability:
        """An `Ability`. With `Kernels` that lack any of it, the portable bank is used."""
        return Ability(0)

    def shard(self, clauses: range, outputs: range | None) -> "BankKind":
        """The kind for those clauses alone, which ``outputs`` own (None if all share them)."""
        raise ConfigError(f"The {self.name} bank does not say how its clauses can be split.")

    def initial_state(self, seed: int) -> State:
        """The arrays of a new bank, by name."""

    def checked_state(self, state: State) -> State:
        """This bank's arrays out of a state dict, in their exact dtypes, or a `DataError`."""

    def rule(self, part_ends: tuple[int, ...]) -> BankRule | Any:
        """What `ClauseBank.apply` needs of the options, in integers, for the input's parts."""

    def included_mask(self, state: State) -> Any:
        """(clauses, 2F): the plain literals, then the negated ones. It may be a SciPy CSR array."""

    def clause_form(self) -> ClauseForm | None:
        """A `ClauseForm`. With None, the core tries whether a clause is the AND of its literals."""
        return None

    def holding(self, clauses: Clauses) -> State | None:
        """A state with just these `Clauses`. With None, a ``ClauseModel`` uses a standard bank."""
        return None

    def silenced(self, state: State, dropped: Flags) -> State:
        """For pruning: its arrays of that state, in which the masked clauses no longer vote.

        By default they get their initial state. Arrays that it leaves out stay as they are.
        """
        fresh = self.initial_state(0)
        for name, array in fresh.items():
            kept = slice(None) if name in self.arrays_by_output else ~dropped
            array[kept] = state[name][kept]
        return fresh

    def qualify(self, expression: str) -> str:
        """A clause as text, given the AND of its literals."""
        return expression


class OutputLayer(Component, Protocol):
    """Turns clause outputs into votes and predictions, and holds the weights.

    It requires `n_clauses`, `n_outputs`, `margin`, `reset`, `state`, `load_state`,
    `encode_targets`, `votes`, `voters`, `learn`, `predict`, `score` and `clause_info`. The
    constructor gets the bank's option ``n_clauses``, which it may take as a count per output. It
    allocates nothing: `reset` or `load_state` follows. ``default_policy`` is the feedback type if
    the config names none; the standard one teaches any `task` but ``"other"``.
    """

    default_policy: ClassVar[str] = "standard"

    def __init__(self, options: Any, n_clauses: int) -> None: ...

    @classmethod
    def task(cls, options: Any) -> Task:
        """What `encode_targets` gives, for n examples and K outputs.

        ``"multi_class"`` is (n, 1) labels, ``"multi_label"`` (n, K) bits, ``"regression"`` (n, K)
        levels from 0 to ``ONE``, and ``"other"`` anything else.
        """
        return "other"

    @classmethod
    def empty_clauses_vote(cls, options: Any) -> bool:
        """Whether they vote in prediction. By default only in a regression, as its intercept."""
        return cls.task(options) == "regression"

    @classmethod
    def derived_options(cls, options: Any, n_clauses: int) -> Mapping[str, Any]:
        """Defaults that follow from the bank's ``n_clauses``. What the config gives stands."""
        return {}

    @classmethod
    def check_clauses(cls, options: Any, n_clauses: int) -> None:
        """Raise `ConfigError` if the layer cannot work with that option of the bank."""
        return None

    @classmethod
    def infer(cls, options: Any, y: Any) -> Mapping[str, Any]:
        """Values for the options in ``Options.inferred``, from the first targets."""
        return {}

    @classmethod
    def infer_from_state(cls, options: Any, n_clauses: int, state: State) -> Mapping[str, Any]:
        """The same from a state dict."""
        return {}

    @property
    def n_clauses(self) -> int:
        """How many clauses the bank must hold in all."""

    @property
    def n_outputs(self) -> int:
        """The number of columns of votes."""

    @property
    def margin(self) -> float:
        """The vote margin T."""

    def reset(self, seed: int) -> None:
        """Set the initial weights."""

    def state(self) -> State:
        """Copies of the layer's arrays. The names ``ta_state`` and ``progress`` are taken."""

    def load_state(self, state: State) -> None:
        """Copy in the layer's arrays. They may come from a file, so check with `state_array`."""

    def encode_targets(self, y: Any) -> Array:
        """Checked targets with a row per example, as the policy will see them."""

    def known_targets(self, targets: Array) -> Flags | None:
        """Of encoded targets with a column per output, a mask of those that are known, or None."""
        return None

    def votes(self, clause_outputs: Array) -> Integers:
        """(examples, outputs) int64, unclipped. It must be a sum over clauses."""

    def voters(self, output: int) -> tuple[Integers, Flags]:
        """The clauses that an output can teach, and a mask of those that vote for it."""

    def learn(self, firing: Events) -> None:
        """Update the weights from one commit's `Events` on clauses that fired."""

    def predict(self, votes: Integers) -> Array:
        """The predictions, a row for each row of votes."""

    def score(self, votes: Integers, y: Any) -> dict[str, float]:
        """Validation metrics by name."""

    def clause_info(self, clause: int, names: Sequence[str]) -> dict[str, Any]:
        """What a clause votes for, given the outputs' names. ``verdict`` ends its printed rule."""

    def probabilities(self, votes: Integers, method: str, temperature: float) -> Array:
        """For ``predict_proba``. Refused by default."""
        raise ConfigError(f"The {self.name} output has no probabilities; use predict or votes.")

    def confidence(self, votes: Integers) -> Array:
        """For ``confidence``. Refused by default."""
        raise ConfigError(f"The {self.name} output has no confidence; use predict or votes.")

    def readout(self) -> Readout | None:
        """`predict` as a `Readout`, used only if the two agree. With None, usual ones are tried."""
        return None

    def table(self) -> VoteTable | None:
        """`votes`, `voters` and `learn` as a `VoteTable` for fused kernels, or None."""
        return None


@dataclass(frozen=True)
class Commit:
    """What a policy sees of the examples that are about to be committed together.

    Attributes
    ----------
    seed, counters
        The keys for draws: the config's seed, and each example's number since training began.
    votes, clause_outputs, targets
        Arrays with a row per example. The targets are encoded.
    output, task
        The `OutputLayer`, and its task.
    """

    seed: int
    counters: Integers
    votes: Integers
    clause_outputs: Array
    targets: Array
    output: OutputLayer
    task: Task


class FeedbackPolicy(Component, Protocol):
    """Decides which clause gets which event. It requires `select`.

    Its ``Options`` extend `FeedbackOptions`. The core carries out the schedule, dropout and sample
    weights, discards Type II events on silent clauses, and picks each event's site.
    """

    Options: ClassVar[type[base.Options]] = base.FeedbackOptions

    def __init__(self, options: Any) -> None: ...

    @classmethod
    def check_task(cls, options: Any, task: Task) -> None:
        """Raise `ConfigError` if the policy makes no sense for the output layer's task."""
        return None

    def select(self, commit: Commit) -> Events:
        """The `Events` of a `Commit`, in any order, from keyed draws alone.

        A second event for one example, output, clause and ``own_kind`` is a `ConfigError`.
        """

    def teaching(self, output: OutputLayer, task: Task) -> Teaching | None:
        """`select` as a `Teaching` for fused kernels, or None."""
        return None

    def masks(self, span: Span, output: OutputLayer, n_features: int) -> Masks | None:
        """`Masks`, or None. An example's must follow from its target and counter alone."""
        return None

    def state(self) -> State:
        """Copies of any arrays that belong in the model file. Learning must not change them."""
        return {}

    def load_state(self, state: State) -> None:
        """Take those arrays out of a state dict."""
        return None
