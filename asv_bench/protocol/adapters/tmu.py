"""tmu on its CPU platform, which has one thread.

It keeps its encoding of the last array it saw, so only its first `fit` and `predict` pack bits.
"""

from importlib import metadata
from typing import Any

import numpy as np
from tmu.models.classification.coalesced_classifier import TMCoalescedClassifier
from tmu.models.classification.vanilla_classifier import TMClassifier
from tmu.models.regression.vanilla_regressor import TMRegressor

from ..cells import Cell
from ..workloads import Array, Conv, Split
from . import EpochAdapter, channels_last

_MACHINES = {
    "class_owned": TMClassifier,
    "coalesced": TMCoalescedClassifier,
    "regression": TMRegressor,
}


class Model(EpochAdapter):
    x_dtype = np.uint32
    version = metadata.version("tmu")

    @classmethod
    def prepare(cls, cell: Cell, data: Split) -> Split:
        return channels_last(data)

    def __init__(self, cell: Cell, data: Split) -> None:
        super().__init__(cell, data)
        work = cell.work
        options: dict[str, Any] = {"focused_negative_sampling": True} if work.focused else {}
        self._machine = _MACHINES[work.output](
            number_of_clauses=work.n_clauses,
            T=work.T,
            s=work.s,
            boost_true_positive_feedback=int(work.boost),
            weighted_clauses=work.weighted or work.output == "coalesced",
            max_included_literals=work.budget,
            patch_dim=(work.patch_size,) * 2 if isinstance(work, Conv) else None,
            platform="CPU",
            seed=2 * cell.seed + 1,  # its generator hangs when started from 0
            **options,
        )
        self._machine.init(data.x_train, data.y_train)
        self._output = work.output

    def fit_epoch(self, x: Array, y: Array) -> None:
        self._machine.fit(x, y)

    def predict(self, x: Array) -> Array:
        return np.asarray(self._machine.predict(x))

    def state_bytes(self) -> int:
        machine = self._machine
        classes = range(machine.number_of_classes or 0)
        if self._output == "class_owned":
            banks = [machine.clause_banks[i] for i in classes]
        else:
            banks = [machine.clause_bank]
        if self._output == "regression":
            weights = [machine.weight_bank]
        else:
            weights = [machine.weight_banks[i] for i in classes]
        arrays = [bank.clause_bank for bank in banks] + [bank.get_weights() for bank in weights]
        return sum(array.nbytes for array in arrays)
