"""A machine and its data for every layer and bank, and the sizes at which they run."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from tmkit import plugin

from . import data

# Raise it after any change to what is measured: asv then sets the older results aside.
VERSION = "2"

# Written out, so that the figures do not move with the sparse bank's defaults.
SPARSE_BANK = {
    "type": "sparse",
    "s": 2.0,
    "active_literals": 100,
    "lower_threshold": 40,
    "max_clause_size": 100,
}


class Size(NamedTuple):
    """What a workload's counts are divided by."""

    clauses: int
    train_rows: int
    test_rows: int


FULL = Size(clauses=1, train_rows=1, test_rows=1)
SMALL = Size(clauses=5, train_rows=600, test_rows=50)  # for the reference backend
TINY = Size(clauses=25, train_rows=5000, test_rows=500)  # only to see that the suite runs


@dataclass(frozen=True)
class Workload:
    examples: Callable[[np.random.Generator, int], data.Examples]
    n_train: int
    n_test: int
    n_clauses: int
    T: int
    input: dict[str, Any] = field(default_factory=dict)
    bank: dict[str, Any] = field(default_factory=dict)
    output: dict[str, Any] = field(default_factory=dict)
    feedback: dict[str, Any] = field(default_factory=dict)

    def config(self, size: Size) -> dict[str, Any]:
        pairs = max(1, self.n_clauses // size.clauses // 2)
        return {
            "input": self.input,
            "bank": {**self.bank, "n_clauses": 2 * pairs},
            "output": {**self.output, "T": self.T / size.clauses},
            "feedback": self.feedback,
        }

    def rows(self, size: Size) -> dict[str, int]:
        return {
            "train": max(1, self.n_train // size.train_rows),
            "test": max(1, self.n_test // size.test_rows),
        }


def _class_owned(n_classes: int = data.N_CLASSES, weighted: bool = True) -> dict[str, Any]:
    return {"type": "class_owned", "n_classes": n_classes, "weighted": weighted}


def _coalesced(n_outputs: int) -> dict[str, Any]:
    return {"type": "coalesced", "n_outputs": n_outputs}


WORKLOADS = {
    "class_owned": Workload(
        data.classes, n_train=5000, n_test=20_000, n_clauses=500, T=1000, output=_class_owned()
    ),
    "batch": Workload(
        data.classes,
        n_train=5000,
        n_test=20_000,
        n_clauses=500,
        T=1000,
        output=_class_owned(),
        feedback={"mode": "batch"},
    ),
    "coalesced": Workload(
        data.classes,
        n_train=3000,
        n_test=20_000,
        n_clauses=1000,
        T=500,
        output=_coalesced(data.N_CLASSES),
    ),
    "multi_label": Workload(
        data.labels,
        n_train=3000,
        n_test=20_000,
        n_clauses=500,
        T=500,
        output={"type": "coalesced", "multi_label": True},
    ),
    "regression": Workload(
        data.values,
        n_train=5000,
        n_test=20_000,
        n_clauses=1000,
        T=2000,
        bank={"s": 3.0},
        output={"type": "regression", "weighted": True, "y_range": [0.0, 1.0]},
    ),
    "conv": Workload(
        data.motifs,
        n_train=6000,
        n_test=10_000,
        n_clauses=100,
        T=200,
        input={"type": "conv", "patch_size": 8},
        bank={"s": 5.0},
        output=_class_owned(),
    ),
    "segmentation": Workload(
        data.textures,
        n_train=600,
        n_test=2000,
        n_clauses=100,
        T=200,
        input={"type": "segmentation", "patch_size": 5},
        bank={"s": 5.0},
        output=_class_owned(data.N_TEXTURES),
    ),
    "graph": Workload(
        data.chains,
        n_train=4000,
        n_test=4000,
        n_clauses=100,
        T=200,
        input={"type": "graph", "depth": 2, "message_encoding": "one_hot"},
        bank={"s": 2.0},
        output=_coalesced(2),
    ),
    "sparse": Workload(
        data.documents,
        n_train=4000,
        n_test=20_000,
        n_clauses=200,
        T=3200,
        bank=SPARSE_BANK | {"s": 1.5},
        output=_coalesced(data.N_TOPICS),
    ),
    "fuzzy": Workload(
        data.classes,
        n_train=5000,
        n_test=20_000,
        n_clauses=100,
        T=40,
        bank={"type": "fuzzy", "LF": 30, "L": 100},
        output=_class_owned(weighted=False),
    ),
}


def _like(relative: str, **changes: Any) -> Workload:
    return replace(WORKLOADS[relative], **changes)


# An earlier commit has none of the workloads below, and skips them.
_HAS_PLUGIN_RULES = hasattr(plugin, "GatherInput")


@cache
def register_plugins() -> None:
    """Not on import, since it loads the cpu backend, which then keeps to one thread in a fork."""
    if _HAS_PLUGIN_RULES:
        from . import ideas

        ideas.register()


if _HAS_PLUGIN_RULES:
    WORKLOADS |= {
        "plugin_policy": _like("class_owned", feedback={"type": "gaussian"}),
        "plugin_input": _like("conv", input={"type": "dilated"}),
        "plugin_masks": _like("multi_label", feedback={"type": "one_label"}),
        "absorbing": _like("class_owned", bank={"absorbing_exclude": 100}),
        "targets": _like(
            "regression",
            examples=data.several_values,
            output={"type": "regression", "weighted": True, "y_range": [[0.0, 1.0]] * 4},
        ),
    }
