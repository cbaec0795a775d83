"""What a plugin may import of tmkit. The built-in backends and layers use no more of it.

A class for a slot inherits `InputLayer`, `BankKind`, `OutputLayer`, `FeedbackPolicy` or `Backend`.
It has a ``name``, which is its ``type`` in a config, and `Options`. Each protocol says which
members are required; the rest have defaults. `GatherInput`, `WindowInput`, `StandardKind`,
`TableOutput`, `TableClassifier` and `StandardPolicy` have most of them written. Raise `ConfigError`
for bad options, `DataError` for bad data or state, and `BackendError` when a device fails.

A *site* is a place where a clause can match, such as a row or a patch. With F features to a site,
literal k < F is feature k, and literal F + k is its negation. A *commit* is a group of examples
that learn from the same state. A *chance* is a probability in units of 1 / ``ONE``. Records are
frozen dataclasses, whose index arrays are int64 and whose masks are bool.

Attributes
----------
ABI_VERSION
    The version of the ABI that this tmkit has.
BackendError, ConfigError, DataError, TooLargeError
    The same errors as in `tmkit`.
hookimpl
    The decorator that marks a plugin's hooks.
ONE, SCALE_BITS
    Certainty as a chance, 2**30, and the fractional bits of a multiplier that may exceed 1.
CHANCE_STEPS
    The intervals in a table of chances; see `Teaching`.
CHUNK_CELLS
    About how many pairs of a clause and a site to evaluate at a time.
FIRST_OWN_KIND
    The lowest number for a kind of event of your own; see `Events`.
MAX_STATES
    The largest ``n_states``.
ALWAYS_ON, ALWAYS_OFF
    Constant bits in `GatherInput.site_table`.
GATHER_ON, GATHER_OFF
    The same in a `GatherGeometry`: -1 and -2.
Array, Flags, Integers, State, Settings
    For annotations: an array of any type, of bool and of int64; arrays by name; integers by name.
Packer, SiteKeys, Task
    Likewise: an input's ``pack``; the ``keys`` of `Evaluation.teachers`; the name of a task.
Length, Lengths
    The types of an option that holds one size, or one for each axis.
"""

from tmkit.abi._native import NativeBank
from tmkit.abi.records import (
    CHANCE_STEPS,
    FIRST_OWN_KIND,
    Ability,
    ArraySpec,
    BankRule,
    BankSpec,
    Dropout,
    Events,
    Feedback,
    FlatGeometry,
    GatherGeometry,
    GraphGeometry,
    Kind,
    KindSpec,
    Masks,
    Matches,
    Method,
    Settings,
    Sites,
    Span,
    Teaching,
    VoteTable,
    Whole,
    WindowGeometry,
)
from tmkit.abi.site_tables import GATHER_OFF, GATHER_ON
from tmkit.abi.windows import Window
from tmkit.base.errors import BackendError, ConfigError, DataError, TooLargeError
from tmkit.base.fixed_point import ONE, SCALE_BITS, Margin, to_chance
from tmkit.base.limits import MAX_STATES, require_memory
from tmkit.base.options import BackendOptions, BankOptions, FeedbackOptions, Options
from tmkit.base.types import Array, Flags, Integers, State, Task
from tmkit.core import (
    ABI_VERSION,
    CHUNK_CELLS,
    Backend,
    BankKind,
    ClauseBank,
    Commit,
    Evaluation,
    Examples,
    FeedbackPolicy,
    FusedBank,
    InputLayer,
    Kernels,
    OutputLayer,
    Packer,
    ShardBank,
    SiteKeys,
    SiteMatches,
    Unfolding,
    draws,
    hookimpl,
)
from tmkit.data.arrays import as_array, dense_feature_count, find_matches, shape_of, state_array
from tmkit.data.bits import PackedBits, pack_bits
from tmkit.data.sparse_bits import SparseBits, join_bits
from tmkit.data.targets import class_labels, count_classes, finite_column
from tmkit.descriptions.clauses import ClauseForm, Clauses
from tmkit.descriptions.layout import Layout, observed_layout
from tmkit.descriptions.problem import Problem
from tmkit.descriptions.readout import Readout
from tmkit.layers.gather_input import ALWAYS_OFF, ALWAYS_ON, GatherInput, GatherOptions
from tmkit.layers.many_sites import PatchExamples
from tmkit.layers.selection import select_clauses
from tmkit.layers.standard_automata import StandardAutomata
from tmkit.layers.standard_kind import StandardKind, StandardOptions
from tmkit.layers.standard_policy import PolicyOptions, StandardPolicy
from tmkit.layers.table_output import ClassifierOptions, TableClassifier, TableOptions, TableOutput
from tmkit.layers.window_input import Length, Lengths, WindowInput, WindowOptions

__all__ = [
    "ABI_VERSION",
    "ALWAYS_OFF",
    "ALWAYS_ON",
    "CHANCE_STEPS",
    "CHUNK_CELLS",
    "FIRST_OWN_KIND",
    "GATHER_OFF",
    "GATHER_ON",
    "MAX_STATES",
    "ONE",
    "SCALE_BITS",
    "Ability",
    "Array",
    "ArraySpec",
    "Backend",
    "BackendError",
    "BackendOptions",
    "BankKind",
    "BankOptions",
    "BankRule",
    "BankSpec",
    "ClassifierOptions",
    "ClauseBank",
    "ClauseForm",
    "Clauses",
    "Commit",
    "ConfigError",
    "DataError",
    "Dropout",
    "Evaluation",
    "Events",
    "Examples",
    "Feedback",
    "FeedbackOptions",
    "FeedbackPolicy",
    "Flags",
    "FlatGeometry",
    "FusedBank",
    "GatherGeometry",
    "GatherInput",
    "GatherOptions",
    "GraphGeometry",
    "InputLayer",
    "Integers",
    "Kernels",
    "Kind",
    "KindSpec",
    "Layout",
    "Length",
    "Lengths",
    "Margin",
    "Masks",
    "Matches",
    "Method",
    "NativeBank",
    "Options",
    "OutputLayer",
    "PackedBits",
    "Packer",
    "PatchExamples",
    "PolicyOptions",
    "Problem",
    "Readout",
    "Settings",
    "ShardBank",
    "SiteKeys",
    "SiteMatches",
    "Sites",
    "Span",
    "SparseBits",
    "StandardAutomata",
    "StandardKind",
    "StandardOptions",
    "StandardPolicy",
    "State",
    "TableClassifier",
    "TableOptions",
    "TableOutput",
    "Task",
    "Teaching",
    "TooLargeError",
    "Unfolding",
    "VoteTable",
    "Whole",
    "Window",
    "WindowGeometry",
    "WindowInput",
    "WindowOptions",
    "as_array",
    "class_labels",
    "count_classes",
    "dense_feature_count",
    "draws",
    "find_matches",
    "finite_column",
    "hookimpl",
    "join_bits",
    "observed_layout",
    "pack_bits",
    "require_memory",
    "select_clauses",
    "shape_of",
    "state_array",
    "to_chance",
]
