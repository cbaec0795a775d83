"""The cases that train whole machines, as data: a config and a maker of examples.

A new kind of site needs an entry in `_INPUTS`. That gives it to `check_layer` and puts it in the
table with every bank and output; entries in `MACHINE_CASES` give it to `check_backend`.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tmkit.core import unfolds
from tmkit.graphs import GraphBatch
from tmkit.plugin import Array, ConfigError, Integers, Task
from tmkit.testing._probe_policy import PROBE_POLICY

MODES = ("sequential", "batch")
_N_PATTERNS = 5

Maker = Callable[[Mapping[str, Any], Task, int, int], tuple[Any, Any]]
"""(config with its defaults, task, rows, part) -> (x, y). Parts are samples of one problem."""


def flat_data(config: Mapping[str, Any], task: Task, n_rows: int, part: int) -> tuple[Any, Any]:
    x, pattern = _noisy_patterns(n_rows, config["input"].get("n_features") or 12, part)
    return x, targets_for(pattern, config["output"], task)


def conv_data(config: Mapping[str, Any], task: Task, n_rows: int, part: int) -> tuple[Any, Any]:
    shape = _input_shape(config["input"])
    x, pattern = _noisy_patterns(n_rows, math.prod(shape), part)
    return x.reshape(n_rows, *shape), targets_for(pattern, config["output"], task)


def gather_data(config: Mapping[str, Any], task: Task, n_rows: int, part: int) -> tuple[Any, Any]:
    if (shape := config["input"]["input_shape"]) is None:
        raise ConfigError("Give input.input_shape for data to be made up, or pass x and y.")
    x, pattern = _noisy_patterns(n_rows, math.prod(shape), part)
    return x.reshape(n_rows, *shape), targets_for(pattern, config["output"], task)


def segmentation_data(
    config: Mapping[str, Any], task: Task, n_rows: int, part: int
) -> tuple[Any, Any]:
    """A pixel's channels show its pattern. Every pixel is an example, so few images will do."""
    channels, *size = _input_shape(config["input"])
    maps = max(2, n_rows // 5), *size
    x, pattern = _noisy_patterns(math.prod(maps), channels, part)
    y = targets_for(pattern, config["output"], task)
    if config["input"].get("ignore_index") is not None:
        y[3::7] = config["input"]["ignore_index"]
    y = np.moveaxis(y.reshape(*maps, -1), -1, 1) if task == "multi_label" else y.reshape(maps)
    return np.moveaxis(x.reshape(*maps, channels), -1, 1), y


def graph_data(config: Mapping[str, Any], task: Task, n_rows: int, part: int) -> tuple[Any, Any]:
    """Graphs of up to seven nodes, mostly of their own pattern, with random edges and types."""
    options, random = config["input"], np.random.default_rng([2, part])
    pattern = random.permutation(n_rows) % _N_PATTERNS
    sizes = ((np.arange(n_rows) * 3 + 2) % 8).tolist()
    kinds = [
        np.where(random.random(size) < 0.6, own, random.integers(0, _N_PATTERNS, size))
        for own, size in zip(pattern, sizes, strict=True)
    ]
    if symbols := options["symbols"]:
        nodes = {"symbols": [[symbols[k % len(symbols)] for k in each] for each in kinds]}
    else:
        shape = _N_PATTERNS, (options["n_features"] or 5) + options["n_unread"]
        features = np.random.default_rng(0).random(shape) < 0.5
        nodes = {"features": [features[each].tolist() for each in kinds]}

    def types(item: str, counts: list[int]) -> list[list[Any]]:
        names = options[f"{item}_type_names"] or range(options[f"n_{item}_types"] or 2)
        return [[names[i] for i in random.integers(0, len(names), count)] for count in counts]

    n_edges = [size * 3 // 2 for size in sizes]
    x = GraphBatch.from_edges(
        [random.integers(0, max(1, n), (m, 2)) for n, m in zip(sizes, n_edges, strict=True)],
        features=nodes.get("features"),
        symbols=nodes.get("symbols"),
        edge_types=types("edge", n_edges),
        node_types=types("node", sizes),
    )
    return x, targets_for(pattern, config["output"], task)


def _input_shape(options: Mapping[str, Any]) -> tuple[int, ...]:
    """As given, or else two channels that are a little larger than the window."""
    per_axis = [options.get(key) for key in ("patch_size", "stride", "padding")]
    n_axes = max((len(value) for value in per_axis if isinstance(value, list)), default=2)
    size = np.broadcast_to(options["patch_size"], n_axes) + np.arange(n_axes) + 1
    return tuple(options["input_shape"] or (2, *size.tolist()))


def _noisy_patterns(n_rows: int, n_features: int, part: int) -> tuple[Array, Integers]:
    """Noisy copies of a few patterns, so that clauses fire even over hundreds of features."""
    patterns = np.random.default_rng(0).random((_N_PATTERNS, n_features)) < 0.5
    random = np.random.default_rng([1, part])
    pattern = random.permutation(n_rows) % _N_PATTERNS
    noise = random.random((n_rows, n_features)) < min(0.05, 1 / n_features)
    return patterns[pattern] ^ noise, pattern


def targets_for(pattern: Integers, output: Mapping[str, Any], task: Task) -> Array:
    """Targets that follow from each example's pattern number."""
    if output.get("partly_labelled"):
        y = targets_for(pattern, {**output, "partly_labelled": False}, task).astype(float)
        y.reshape(-1)[1::4] = np.nan
        return y
    if task == "regression":
        low, high = np.transpose(output.get("y_range") or (0, 1))
        level = (pattern[:, None] + np.arange(len(low))) % _N_PATTERNS if low.ndim else pattern
        return np.asarray(low + (high - low) * (level + 0.37) / _N_PATTERNS)
    n_outputs = output.get("n_classes") or output.get("n_outputs") or 3
    if task == "multi_label":
        return np.asarray((pattern[:, None] + np.arange(n_outputs)) % 3 == 0)
    return np.asarray(pattern * max(1, n_outputs // _N_PATTERNS) % n_outputs)


@dataclass(frozen=True)
class InputSample:
    options: Mapping[str, Any]  # of a small instance
    make: Maker


# By what a site is, and whether a row holds many examples.
_INPUTS = {
    ("row", False): InputSample({"n_features": 12}, flat_data),
    ("patch", False): InputSample({"input_shape": [2, 4, 5], "patch_size": 2}, conv_data),
    ("patch", True): InputSample({"input_shape": [3, 2, 3]}, segmentation_data),
    ("node", False): InputSample(
        {"depth": 2, "symbols": ["A", "B", "C"], "message_size": 9}, graph_data
    ),
}


def input_sample(layer: Any) -> InputSample | None:
    """None if no data can be made up for that class of input layer."""
    sample = _INPUTS.get((layer.site, unfolds(layer)))
    return sample if sample and sample.options.keys() <= layer.Options.model_fields.keys() else None


@dataclass(frozen=True)
class MachineCase:
    name: str
    config: Mapping[str, Any]
    make: Maker | None = None  # None takes the maker for the input's kind of site
    rows: int = 23  # of an epoch
    sample_weight: bool = False
    later_options: Mapping[str, Any] = field(default_factory=dict)  # set halfway through
    every_way: bool = False  # also saved, pickled and moved between its steps
    quick: bool = False


def small_config(mode: str, **slots: Any) -> dict[str, Any]:
    """A small machine in a feedback mode, with `slots` laid over it."""
    base: dict[str, Any] = {
        "input": {},
        "bank": {"n_clauses": 6, "s": 3.0},
        "output": {"T": 4},
        "feedback": {"mode": mode, "batch_size": 5},
    }
    if slots.get("bank", {}).get("type") == "fuzzy":
        del base["bank"]["s"]
    return slots | {slot: options | slots.get(slot, {}) for slot, options in base.items()}


_OUTPUTS: dict[str, dict[str, Any]] = {
    "class_owned": {"type": "class_owned"},
    "weighted": {"type": "class_owned", "weighted": True},
    "coalesced": {"type": "coalesced"},
    "multi_label": {"type": "coalesced", "multi_label": True},
    "regression": {"type": "regression", "y_range": [-1, 3]},
    "weighted regression": {"type": "regression", "y_range": [0, 1], "weighted": True, "T": 30},
}
_DROPOUT = {"drop_clause_p": 0.3, "drop_literal_p": 0.3}
_HARD_BUDGET = {"max_included_literals": 3, "budget_mode": "hard"}
_FOCUSED = {"focused_negative_sampling": True}

# Name, output, and the slots that differ. Each is run in both modes.
_OPTIONS: tuple[tuple[str, str, dict[str, Any]], ...] = (
    ("no boost", "class_owned", {"bank": {"boost_true_positive": False}}),
    ("random start", "coalesced", {"bank": {"init": "random", "s": 1.5}}),
    ("1 state", "weighted", {"bank": {"n_states": 1}}),
    ("5 states", "coalesced", {"bank": {"n_states": 5}}),
    ("16-bit states", "regression", {"bank": {"n_states": 129}}),
    ("32-bit states", "multi_label", {"bank": {"n_states": 1 << 30}}),
    ("soft budget", "class_owned", {"bank": {"max_included_literals": 2}}),
    ("hard budget", "multi_label", {"bank": _HARD_BUDGET}),
    ("weight limit", "weighted", {"output": {"max_weight": 2, "T": 50}}),
    ("signed weight limit", "coalesced", {"output": {"max_weight": 1}}),
    ("T below 1", "coalesced", {"output": {"T": 0.5, "clamp_prediction_votes": True}}),
    ("fractional T", "weighted regression", {"output": {"T": 7.3}}),
    ("focused sampling", "class_owned", {"output": {"n_classes": 7}, "feedback": _FOCUSED}),
    ("every class", "weighted", {"feedback": {"teach_every_class": True, "negative_scale": 0.6}}),
    ("few negatives", "multi_label", {"feedback": {"negative_scale": 0.3}}),
    ("many negatives", "multi_label", {"feedback": {"negative_scale": 2.5}}),
    ("dropout by epoch", "weighted", {"feedback": _DROPOUT}),
    ("dropout by batch", "coalesced", {"feedback": _DROPOUT | {"drop_granularity": "batch"}}),
    ("batches of 1", "coalesced", {"feedback": {"batch_size": 1}}),
    ("largest seed", "class_owned", {"seed": (1 << 64) - 1}),
    ("1 feature", "class_owned", {"input": {"n_features": 1}}),
    ("64 features", "coalesced", {"input": {"n_features": 64}}),
    ("65 features", "weighted", {"input": {"n_features": 65}}),
    ("long clauses", "class_owned", {"input": {"n_features": 513}, "bank": {"s": 25.0}}),
    ("1 clause", "regression", {"bank": {"n_clauses": 1}}),
    ("65 clauses", "class_owned", {"bank": {"n_clauses": 65}}),
    ("70 outputs", "multi_label", {"output": {"n_outputs": 70}}),
)

# The same for the quick form, which packs the options into a few short cases.
_QUICK: tuple[tuple[str, str, dict[str, Any]], ...] = (
    ("dropout, focused", "weighted", {"feedback": _DROPOUT | _FOCUSED}),
    ("hard budget, 70 features", "coalesced", {"input": {"n_features": 70}, "bank": _HARD_BUDGET}),
    (
        "wide states, dropout by batch",
        "multi_label",
        {
            "bank": {"n_states": 200},
            "feedback": _DROPOUT | {"drop_granularity": "batch", "negative_scale": 0.5},
        },
    ),
    (
        "no boost, soft budget",
        "weighted regression",
        {"bank": {"boost_true_positive": False, "max_included_literals": 4}},
    ),
)


def _input(name: str, shape: list[int], patch_size: Any, **options: Any) -> dict[str, Any]:
    return {"input": {"type": name, "input_shape": shape, "patch_size": patch_size, **options}}


def _conv(shape: list[int], patch_size: Any, **options: Any) -> dict[str, Any]:
    return _input("conv", shape, patch_size, **options)


def _pixels(shape: list[int], patch_size: Any, **options: Any) -> dict[str, Any]:
    """Steps of three images, whose commits cross image borders and end with a short one."""
    options = {"patches_per_commit": 7, **options}
    return _input("segmentation", shape, patch_size, **options) | {"feedback": {"batch_size": 3}}


_BY_BATCH = {"feedback": _DROPOUT | {"drop_granularity": "batch", "batch_size": 3}}
_SOME_PIXELS = {"ignore_index": 255, "class_feedback_p": [1, 0.5, 0.7], "pixel_order": "shuffle"}

# Every output appears with each input, and every option of the inputs at least once.
_WINDOWS: tuple[tuple[str, str, dict[str, Any]], ...] = (
    ("conv, non-square", "class_owned", _conv([2, 4, 7], [3, 2])),
    ("conv, 1-D over 64 patches", "weighted", _conv([1, 70], 4)),
    ("conv, 3-D with strides", "coalesced", _conv([2, 3, 6, 5], [2, 2, 3], stride=[1, 3, 2])),
    ("conv, no positions", "multi_label", _conv([3, 5, 4], 2, position_encoding=False) | _BY_BATCH),
    ("conv, one patch", "regression", _conv([2, 3, 4], [3, 4])),
    ("conv, wide patches", "weighted regression", _conv([3, 6, 7], 5) | {"bank": _HARD_BUDGET}),
    ("segmentation, some pixels", "class_owned", _pixels([3, 2, 4], 3, **_SOME_PIXELS)),
    ("segmentation, 1-D", "weighted", _pixels([3, 13], [4], stride=2, position_encoding=2)),
    ("segmentation, 3-D", "coalesced", _pixels([3, 2, 3, 3], 2, padding=0, ignore_index=-1)),
    ("segmentation, masks", "multi_label", _pixels([3, 3, 2], [2, 3]) | _BY_BATCH),
    (
        "segmentation, a commit a step",
        "regression",
        _pixels([3, 2, 3], 1, patches_per_commit=None, position_encoding=True),
    ),
    (
        "segmentation, centres in the padding",
        "weighted regression",
        _pixels([3, 3, 4], 2, padding=[2, 0], stride=[2, 1]),
    ),
)
_QUICK += (
    ("conv, strides", "coalesced", _conv([2, 3, 6], [2, 3], stride=[1, 2])),
    ("segmentation, shuffled", "class_owned", _pixels([3, 2, 2], [2, 3], **_SOME_PIXELS)),
)


def _graph(depth: int, message_size: int = 9, /, **options: Any) -> dict[str, Any]:
    return {"input": {"type": "graph", "depth": depth, "message_size": message_size, **options}}


_LETTERS = {"symbols": ["A", "B", "C", "D"], "n_node_types": 1}
_ONE_HOT = {"message_encoding": "one_hot", "edge_type_names": ["in", "out", 7]}
_HASHED = {"message_encoding": "double_hashing", "symbol_encoding": "double_hashing"}
_S_BY_LAYER = {"bank": {"s": [2.0, 6.0, 1.5]}}

_GRAPHS: tuple[tuple[str, str, dict[str, Any]], ...] = (
    ("graph, s by layer", "class_owned", _graph(3, **_LETTERS) | _S_BY_LAYER),
    ("graph, no messages", "weighted", _graph(1, n_features=70, node_type_names=["a", "b", "c"])),
    ("graph, one-hot messages", "coalesced", _graph(2, **_LETTERS, **_ONE_HOT)),
    ("graph, shared draw", "multi_label", _graph(2, 65, shared_node_draw=True) | _BY_BATCH),
    ("graph, double hashing", "regression", _graph(2, 64, symbol_size=7, **_LETTERS, **_HASHED)),
    (
        "graph, more edge types than bits",
        "weighted regression",
        _graph(2, 5, n_edge_types=12, message_bits=1, symbol_encoding="random", **_LETTERS)
        | {"bank": _HARD_BUDGET},
    ),
)
_QUICK += (("graph, two layers", "coalesced", _graph(2, symbols=["A", "B", "C"])),)


def _sparse(**options: Any) -> dict[str, Any]:
    """Short lists near their threshold, so that a few rows insert, include and remove literals."""
    small = {"active_literals": 5, "max_clause_size": 4, "lower_threshold": 6, "s": 2.0}
    return {"bank": {"type": "sparse", **small, **options}}


def _fuzzy(**options: Any) -> dict[str, Any]:
    return {"bank": {"type": "fuzzy", "LF": 3, "L": 8, **options}}


_WIDE = {"input": {"n_features": 200}}
_WIDE_MARGIN = {"output": {"T": 14}}
_IN_THREES = {"feedback": {"batch_size": 3}}
_UNIFORM = {"feedback": {"focused_negative_sampling": False}}

_KINDS: tuple[tuple[str, str, dict[str, Any]], ...] = (
    ("sparse", "class_owned", _sparse()),
    ("sparse, static", "weighted", _sparse(dynamic=False) | _UNIFORM),
    ("sparse, long lists", "coalesced", _sparse(active_literals=90, max_clause_size=70) | _WIDE),
    ("sparse, no negations", "multi_label", _sparse(negated_literals=False) | _BY_BATCH),
    ("sparse, no boost", "coalesced", _sparse(boost_true_positive=False, s=1.5)),
    ("sparse, budget", "weighted regression", _sparse(max_included_literals=1) | _WIDE_MARGIN),
    ("fuzzy", "class_owned", _fuzzy()),
    ("fuzzy, long clauses", "class_owned", _fuzzy(LF=300, L=150, S=3.0) | _WIDE),
    ("fuzzy, few states", "class_owned", _fuzzy(states_num=5, include_limit=3, LF=1) | _BY_BATCH),
    (
        "fuzzy, one wrong class",
        "class_owned",
        _fuzzy(include_limit=240) | {"feedback": _FOCUSED | {"teach_every_class": False}},
    ),
)
_QUICK += (
    ("sparse, five features", "coalesced", _sparse() | {"input": {"n_features": 5}} | _IN_THREES),
    ("fuzzy, 70 features", "class_owned", _fuzzy() | {"input": {"n_features": 70}}),
)


_TARGETS = {"output": {"y_range": [[-1, 3], [0, 1], [5, 9]]}}
_PARTLY = {"partly_labelled": True}
_ONE_TEAM = {"output": {"one_team": True, "n_classes": 2}}
_RATIO = {"feedback": {"type_i_ii_ratio": 2.5}}
_BARRIERS = {"n_states": 4, "absorbing_exclude": 1, "absorbing_include": 6}
_SAMPLED = {"absorbing_exclude": 122, "literal_sampling": 0.6}
_CURVED = {"feedback": {"type": PROBE_POLICY}}
_HIDING = {"feedback": {"type": PROBE_POLICY, "hides": True}}

# What a backend may lack in its `abilities`. Then its primitives, or a portable bank, must do.
_RULES: tuple[tuple[str, str, dict[str, Any]], ...] = (
    ("type ratio", "weighted", _RATIO),
    ("a table of chances", "class_owned", _CURVED),
    ("a table of chances", "weighted regression", _CURVED),
    ("hidden literals", "multi_label", _HIDING | {"input": {"n_features": 70}}),
    ("three targets", "weighted regression", _TARGETS),
    ("unknown targets", "regression", {"output": _TARGETS["output"] | _PARTLY}),
    ("unknown labels", "multi_label", {"output": _PARTLY}),
    ("one team", "weighted", _ONE_TEAM),
    ("frozen clauses", "coalesced", {"feedback": {"frozen_clauses": [0, 4]}}),
    ("barriers", "coalesced", {"bank": _BARRIERS | _HARD_BUDGET}),
    ("sampled literals", "class_owned", {"bank": _SAMPLED, "input": {"n_features": 513}}),
    ("no negations", "weighted", {"bank": {"negated_literals": False}, "feedback": _DROPOUT}),
    ("conv, dilated", "weighted", _conv([2, 5, 8], [2, 3], dilation=[3, 2], stride=[1, 2])),
    ("fuzzy, one team", "class_owned", _fuzzy() | _ONE_TEAM | _RATIO),
    ("fuzzy, conv", "coalesced", _fuzzy() | _conv([2, 4, 5], 2)),
    ("fuzzy, graph", "weighted regression", _fuzzy() | _graph(2, **_LETTERS)),
    ("sparse, conv", "coalesced", _sparse() | _conv([2, 4, 5], 2)),
    ("sparse, segmentation", "class_owned", _sparse() | _pixels([3, 2, 3], 2)),
)


def _case(
    detail: str, output: str, mode: str, slots: Mapping[str, Any], **settings: Any
) -> MachineCase:
    slots = {**slots, "output": _OUTPUTS[output] | slots.get("output", {})}
    name = ", ".join(filter(None, (output, mode, detail)))
    return MachineCase(name, small_config(mode, **slots), **settings)


MACHINE_CASES = (
    *(
        _case("", output, mode, {}, every_way=mode == "batch")
        for output in _OUTPUTS
        for mode in MODES
    ),
    *(_case(name, output, mode, slots) for name, output, slots in _OPTIONS for mode in MODES),
    *(
        _case(
            name,
            output,
            mode,
            slots,
            sample_weight=output == "weighted",
            every_way=(output, mode) == ("class_owned", "batch"),
        )
        for name, output, slots in _WINDOWS + _GRAPHS
        for mode in MODES
    ),
    *(
        _case(
            name,
            output,
            mode,
            slots,
            rows=80,  # a new automaton needs some events before it matters
            sample_weight=output == "weighted",
            every_way=name in ("sparse", "fuzzy") and mode == "batch",
        )
        for name, output, slots in _KINDS
        for mode in MODES
    ),
    *(_case(name, output, mode, slots) for name, output, slots in _RULES for mode in MODES),
    *(_case("sample weights", "weighted", mode, {}, sample_weight=True) for mode in MODES),
    *(
        _case("changed options", "coalesced", mode, {}, later_options={"s": 8.0, "T": 9})
        for mode in MODES
    ),
    _case(
        "over 255 events on a clause",
        "coalesced",
        "batch",
        {"bank": {"s": 1.2}, "output": {"T": 500}, "feedback": {"batch_size": 1100}},
        rows=1200,
    ),
    *(
        _case(
            name,
            output,
            mode,
            slots,
            rows=7,
            sample_weight=output == "multi_label",
            every_way=(output, mode) == ("weighted", "batch"),
            quick=True,
        )
        for name, output, slots in _QUICK
        for mode in MODES
    ),
)
