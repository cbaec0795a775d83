"""torchtsetlin, with the whole data set on its device, through `update` and `predict`."""

from importlib import metadata
from typing import Any

import numpy as np
import torch
import torchtsetlin as tt

from ..cells import Cell
from ..workloads import VOID, Array, Conv, Segmentation, Split
from . import EpochAdapter, n_classes


class Model(EpochAdapter):
    x_dtype = np.bool_
    label_dtype = np.int64
    version = metadata.version("torchtsetlin")

    @classmethod
    def prepare(cls, cell: Cell, data: Split) -> Split:
        torch.set_num_threads(cell.threads)
        device = "cuda" if cell.gpu else "cpu"
        tensors: list[Any] = [torch.from_numpy(array).to(device) for array in data[:3]]
        data = Split(*tensors, data.y_test)
        # It compiles kernels in its first updates. A spare machine gets that done off the clock.
        spare = cls(cell, data)
        rows = 1 if isinstance(cell.work, Segmentation) else 512
        spare.fit_epoch(data.x_train[:rows], data.y_train[:rows])
        return data

    def __init__(self, cell: Cell, data: Split) -> None:
        super().__init__(cell, data)
        torch.manual_seed(cell.seed)
        self._gpu, work = cell.gpu, cell.work
        # A sequential machine goes through the rows of a call one at a time.
        self._step = work.images_per_step if isinstance(work, Segmentation) else cell.batch_size
        self._machine = _build(cell, data).to(data.x_train.device)

    def fit_epoch(self, x: Any, y: Any) -> None:
        self._machine.train()
        for rows in torch.split(torch.randperm(len(y), device=y.device), self._step or len(y)):
            self._machine.update(x[rows], y[rows])
        if self._gpu:
            torch.cuda.synchronize()

    def predict(self, x: Any) -> Array:
        self._machine.eval()  # or empty clauses would vote
        return np.asarray(self._machine.predict(x).cpu())

    def state_bytes(self) -> int:
        return sum(t.nbytes for t in self._machine.state_dict().values() if torch.is_tensor(t))


def _build(cell: Cell, data: Split) -> Any:
    work, shape = cell.work, tuple(data.x_train.shape[1:])
    sizes = (work.n_clauses, work.T, work.s)
    options: dict[str, Any] = {
        "boost_true_positive": work.boost,
        "max_included_literals": work.budget,
    }
    if isinstance(work, Segmentation):
        return tt.SegmentationTsetlinMachine(
            VOID,
            *sizes,
            input_shape=shape,
            patch_size=work.patch_size,
            position_encoding=work.position_bits,
            patches_per_commit=work.patches_per_commit or 1,
            pixel_order="shuffle",
            ignore_index=VOID,
            class_feedback_p=tt.data.balanced_class_probabilities(
                data.y_train, VOID, ignore_index=VOID, floor=work.balance_floor
            ),
            weighted=work.weighted,
            **options,
        )
    options["feedback_mode"] = "batch" if cell.batch_size else "sequential"
    if work.output == "coalesced":
        return tt.CoalescedTsetlinMachine(
            *shape, n_classes(data), *sizes, focused_negative_sampling=work.focused, **options
        )
    options["weighted"] = work.weighted
    if work.output == "regression":
        y_range = (float(data.y_train.min()), float(data.y_train.max()))
        return tt.RegressionTsetlinMachine(*shape, *sizes, y_range=y_range, **options)
    if isinstance(work, Conv):
        return tt.ConvTsetlinMachine(
            n_classes(data), *sizes, patch_size=work.patch_size, input_shape=shape, **options
        )
    return tt.TsetlinMachine(*shape, n_classes(data), *sizes, **options)
