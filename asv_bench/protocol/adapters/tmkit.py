"""tmkit, through `fit` and `predict`."""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np

import tmkit

from ..cells import Cell
from ..workloads import VOID, Array, Conv, Fuzzy, Segmentation, Sparse, Split, Workload
from . import EpochAdapter, n_classes


def config_of(work: Workload, batch_size: int | None = None) -> dict[str, Any]:
    """All that follows from the workload without its data."""
    config: dict[str, Any] = {
        "input": {},
        "bank": {
            "n_clauses": work.n_clauses,
            "s": work.s,
            "boost_true_positive": work.boost,
            "max_included_literals": work.budget,
        },
        "output": {"type": work.output, "T": work.T},
        "feedback": {"mode": "batch", "batch_size": batch_size} if batch_size else {},
    }
    if work.output != "coalesced":
        config["output"]["weighted"] = work.weighted
    if work.focused:
        config["feedback"]["focused_negative_sampling"] = True
    if isinstance(work, Sparse):
        config["bank"] |= {
            "type": "sparse",
            "active_literals": work.active_literals,
            "lower_threshold": work.lower_threshold,
            "max_clause_size": work.max_clause_size,
            "dynamic": work.dynamic,
        }
    if isinstance(work, Fuzzy):
        config["bank"] = {
            "type": "fuzzy",
            "n_clauses": work.n_clauses,
            "S": work.s,
            "L": work.L,
            "LF": work.LF,
            "include_limit": work.include_limit,
        }
        config["output"]["one_team"] = work.one_team
    if isinstance(work, Conv):
        config["input"] = {"type": "conv", "patch_size": work.patch_size}
    if isinstance(work, Segmentation):
        config["input"] = {
            "type": "segmentation",
            "patch_size": work.patch_size,
            "position_encoding": work.position_bits,
            "patches_per_commit": work.patches_per_commit,
            "pixel_order": "shuffle",
            "ignore_index": VOID,
        }
        config["output"]["n_classes"] = VOID
        config["feedback"] = {
            "mode": "batch" if work.patches_per_commit else "sequential",
            "batch_size": work.images_per_step,
        }
    return config


class Model(EpochAdapter):
    version = tmkit.__version__

    @classmethod
    def prepare(cls, cell: Cell, data: Split) -> Split:
        if isinstance(cell.work, Fuzzy):
            return data._replace(x_train=_packed(data.x_train), x_test=_packed(data.x_test))
        if not cell.gpu or isinstance(cell.work, Sparse):
            return data
        import torch

        if not torch.cuda.is_available():  # Triton's interpreter may stand in
            return data
        x_train, x_test = (torch.from_numpy(x).cuda() for x in (data.x_train, data.x_test))
        return data._replace(x_train=x_train, x_test=x_test)

    def __init__(self, cell: Cell, data: Split) -> None:
        super().__init__(cell, data)
        work, config = cell.work, config_of(cell.work, cell.batch_size)
        if isinstance(work, Segmentation):
            config["input"]["class_feedback_p"] = tmkit.balanced_class_probabilities(
                data.y_train, VOID, ignore_index=VOID, floor=work.balance_floor
            )
        else:
            config["input"]["input_shape"] = tuple(data.x_train.shape[1:])
            if isinstance(work, Conv):  # a size for each axis tells a series from an image
                config["input"]["patch_size"] = [work.patch_size] * (data.x_train.ndim - 2)
            if count := {"class_owned": "n_classes", "coalesced": "n_outputs"}.get(work.output):
                config["output"][count] = n_classes(data)
        backend = {"type": "triton" if cell.gpu else "cpu", "threads": cell.threads}
        self._machine = tmkit.build(config | {"seed": cell.seed}, backend)

    def fit_epoch(self, x: Any, y: Array) -> None:
        self._machine.fit(x, y, epochs=1, progress=False)

    def predict(self, x: Any) -> Array:
        return np.asarray(self._machine.predict(x))

    def row_call(self, x: Any) -> tuple[Callable[[Any], Any], list[Any]]:
        return self._machine.predict, [x[i : i + 1] for i in range(x.shape[0])]

    def state_bytes(self) -> int:
        return sum(array.nbytes for array in self._machine.state_dict().values())

    def details(self) -> dict[str, Any]:
        digest = hashlib.sha256()
        for _, array in sorted(self._machine.state_dict().items()):
            digest.update(np.ascontiguousarray(array).data)
        return {"model": digest.hexdigest()[:12]}


def _packed(x: Array) -> Any:
    from tmkit.encoders import ImageEncoder  # here, or every cell's memory would count scikit-learn

    images = x.reshape(len(x), -1, 16)
    return ImageEncoder(threshold=0.5).fit(images[:1]).pack(images)
