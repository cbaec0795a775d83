"""pyTsetlinMachine and pyTsetlinMachineParallel, whichever this environment has.

Neither has a seed, and both clip votes when predicting. Parallel obeys OMP_NUM_THREADS.
"""

from importlib import import_module, metadata
from importlib.util import find_spec
from typing import Any

import numpy as np

from ..cells import Cell
from ..workloads import Array, Conv, Split
from . import EpochAdapter, channels_last

_PARALLEL = find_spec("pyTsetlinMachineParallel") is not None
_PACKAGE = "pyTsetlinMachineParallel" if _PARALLEL else "pyTsetlinMachine"
tm = import_module(f"{_PACKAGE}.tm")


class Model(EpochAdapter):
    version = metadata.version(_PACKAGE)

    @classmethod
    def prepare(cls, cell: Cell, data: Split) -> Split:
        return channels_last(data)

    def __init__(self, cell: Cell, data: Split) -> None:
        super().__init__(cell, data)
        work = cell.work
        options: dict[str, Any] = {}
        if isinstance(work, Conv):
            machine = tm.MultiClassConvolutionalTsetlinMachine2D
            options["patch_dim"] = (work.patch_size,) * 2
        elif work.output == "regression":
            machine = tm.RegressionTsetlinMachine
        else:
            machine = tm.MultiClassTsetlinMachine
            if not _PARALLEL:
                # Its clause index, on by default, makes five epochs of MNIST 1.7 times as fast,
                # Noisy XOR 1.5 times as slow, and IMDb's first rows over 20 times as slow.
                options["indexed"] = work.dataset == "mnist"
        self._machine = machine(
            number_of_clauses=work.n_clauses,
            T=work.T,
            s=work.s,
            boost_true_positive_feedback=int(work.boost),
            weighted_clauses=work.weighted,
            **options,
        )
        # This allocates. It reads the labels only for their range.
        self._machine.fit(data.x_train[:1], data.y_train, epochs=0)

    def fit_epoch(self, x: Array, y: Array) -> None:
        self._machine.fit(x, y, epochs=1, incremental=True)

    def predict(self, x: Array) -> Array:
        return np.asarray(self._machine.predict(x))

    def state_bytes(self) -> int | None:
        if not hasattr(self._machine, "get_state"):  # Parallel's regression
            return None
        state = self._machine.get_state()
        by_class = state if isinstance(state, list) else [state]
        return sum(array.nbytes for arrays in by_class for array in arrays)
