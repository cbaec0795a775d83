"""Shapes of data and machine for which the cpu backend has paths of their own."""

import numpy as np

import tmkit

from . import data
from .common import QUICK, Benchmark
from .workloads import SPARSE_BANK

# The shape of a row, the classes, the rows, the epochs and the config.
_SHAPES = {
    "tiny": ((12,), 2, 5000, 50, {"bank": {"n_clauses": 10, "s": 3.9}}),
    "focused": (
        (784,),
        10,
        10_000,
        2,
        {
            "bank": {"n_clauses": 2000, "s": 3.0, "max_included_literals": 20},
            "output": {"type": "coalesced", "T": 500},
            "feedback": {"focused_negative_sampling": True},
        },
    ),
    "wide_conv": (
        (24, 32, 32),
        10,
        1000,
        2,
        {
            "input": {"type": "conv", "patch_size": 4},
            "bank": {"n_clauses": 500, "s": 5.0, "max_included_literals": 32},
            "output": {"T": 750, "weighted": True},
        },
    ),
    "wide_fuzzy": (
        (50_000,),
        10,
        2000,
        2,
        {"bank": {"type": "fuzzy", "n_clauses": 20, "S": 700, "L": 200, "LF": 200}},
    ),
}


class Shapes(Benchmark):
    params = (list(_SHAPES),)
    param_names = ("shape",)

    def setup(self, name: str) -> None:
        shape, n_classes, n_rows, self.epochs, config = _SHAPES[name]
        n_rows, random = 20 if QUICK else n_rows, np.random.default_rng(0)
        self.y = np.arange(n_rows) % n_classes
        styles = random.integers(256, size=(n_classes, *shape), dtype=np.uint8) < 60
        self.x = styles[self.y] ^ (random.integers(256, size=(n_rows, *shape), dtype=np.uint8) < 30)
        self.machine = tmkit.build(config, {"type": "cpu", "threads": 1})
        self.machine.fit(self.x, self.y, progress=False)

    def time_fit(self, name: str) -> None:
        self.machine.fit(self.x, self.y, epochs=self.epochs, progress=False)

    def time_predict(self, name: str) -> None:
        self.machine.predict(self.x)

    def time_clause_outputs(self, name: str) -> None:
        self.machine.clause_outputs(self.x[:200])


class SparseByClass(Benchmark):
    """The sparse bank with clauses for each class. The workload `sparse` shares them."""

    def setup(self) -> None:
        self.x, self.y = data.documents(np.random.default_rng(0), 20 if QUICK else 4000)
        bank = SPARSE_BANK | {"n_clauses": 1000, "active_literals": 80, "max_clause_size": 75}
        config = {"bank": bank, "output": {"type": "class_owned", "T": 2000}}
        self.machine = tmkit.build(config, {"type": "cpu", "threads": 1})

    def time_fit(self) -> None:
        self.machine.fit(self.x, self.y, epochs=2, progress=False)


class PackedRows(Benchmark):
    """Four fuzzy clauses on 12,800 bits, a hundredth of them set, that are packed already."""

    def setup(self) -> None:
        from tmkit.encoders import ImageEncoder  # here, or other benchmarks' memory would count it

        n_rows, random = 20 if QUICK else 10_000, np.random.default_rng(0)
        y, levels = np.arange(n_rows) % 2, random.integers(1, 5, (2, 100, 128), np.uint8)
        x = (random.integers(256, size=(n_rows, 100, 128), dtype=np.uint8) < levels[y]).view("B")
        self.x = ImageEncoder(threshold=0.5).fit(x[:20]).pack(x)
        bank = {"type": "fuzzy", "n_clauses": 2, "S": 1000, "L": 64, "LF": 64, "include_limit": 220}
        config = {"bank": bank, "output": {"T": 18}}
        self.machine = tmkit.build(config, {"type": "cpu", "threads": 1})
        self.machine.fit(self.x, y, epochs=2, progress=False)

    def time_predict(self) -> None:
        self.machine.predict(self.x)
