"""Very wide rows and very small machines, for which the cpu backend has paths of their own."""

import numpy as np

import tmkit

from .common import QUICK, Benchmark

# The shape of a row, the classes, the rows, the epochs and the config.
_SHAPES = {
    "tiny": ((12,), 2, 5000, 50, {"bank": {"n_clauses": 10, "s": 3.9}}),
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
