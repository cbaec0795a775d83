"""Between label maps and one target per pixel: reading them, scoring them and folding results."""

import math
from typing import Any

import numpy as np

from tmkit.plugin import (
    Array,
    DataError,
    Flags,
    Integers,
    OutputLayer,
    Task,
    Unfolding,
    Window,
    as_array,
    to_chance,
)
from tmkit_segmentation.options import SegmentationOptions

_USUAL_VOIDS = 255, 65535


def _refuse_a_void(labels: Array) -> None:
    """The first labels settle the number of classes, and a void would make hundreds."""
    top = float(labels.max(initial=0))
    if top in _USUAL_VOIDS and not (labels == top - 1).any():
        raise DataError(
            f"y has the label {top:.0f}, which would make {top + 1:,.0f} classes. If it marks "
            f"unlabelled pixels, set input.ignore_index to {top:.0f}. If it is a class, number the "
            "classes from 0, or set input.ignore_index to a label that y lacks."
        )


class Pixels(Unfolding):
    def __init__(self, options: SegmentationOptions, window: Window, n_outputs: int | None) -> None:
        """`n_outputs` is None while the first data has yet to settle it."""
        self.options, self.window, self.n_outputs = options, window, n_outputs

    @property
    def examples_per_row(self) -> int:
        return self.window.n_patches

    @property
    def commit_size(self) -> int | None:
        return self.options.patches_per_commit

    @property
    def shuffles(self) -> bool:
        return self.options.pixel_order == "shuffle"

    def unfold(self, y: Any, task: Task) -> tuple[Array, Flags | None]:
        maps, inside = self._on_the_grid(as_array(y, "y"), masks=task == "multi_label")
        if not len(maps):
            raise DataError("y has no rows.")
        values: Array
        if task == "multi_label":
            values = np.moveaxis(maps, 1, -1).reshape(
                len(maps) * self.window.n_patches, maps.shape[1]
            )
        else:
            values = maps.reshape(-1)
        counted = np.tile(inside.ravel(), len(maps))
        if self.options.ignore_index is not None:
            # As int64, so that it is not rounded to the labels' type first.
            counted &= values != np.int64(self.options.ignore_index)
        if task == "multi_class":
            self._check_labels(values, counted)
            if self.n_outputs is None and self.options.ignore_index is None:
                _refuse_a_void(values[counted])
        if counted.all():
            return values, None
        # The output layer checks every target, so those that do not count borrow a valid one.
        values = values.copy()
        values[~counted] = values[counted.argmax()] if counted.any() else 0
        return values, counted

    def _check_labels(self, labels: Array, counted: Flags) -> None:
        """The output layer would refuse these too, but it knows of neither images nor voids."""
        strange = counted & ~((labels >= 0) & (labels < np.float64(self.n_outputs or math.inf)))
        if strange.any():
            first = int(strange.argmax())
            known = f"0 to {self.n_outputs - 1}" if self.n_outputs else "0, 1, 2 and so on"
            raise DataError(
                f"y is {labels[first]} in image {first // self.window.n_patches}, but the classes "
                f"are {known}. Set input.ignore_index to the integer that marks unlabelled pixels; "
                "if the first data lacks some classes, give their number in the output slot."
            )

    def _on_the_grid(self, maps: Array, masks: bool) -> tuple[Array, Flags]:
        """Maps of the output grid's size, and which of its cells have a label at all."""
        window = self.window
        if not masks and maps.ndim == len(window.grid) + 2 and maps.shape[1] == 1:
            maps = maps[:, 0]
        size = maps.shape[1 + masks :]
        if size not in (window.grid, window.shape):
            lead = "images, labels" if masks else "images"
            sizes = dict.fromkeys(", ".join(map(str, s)) for s in (window.shape, window.grid))
            raise DataError(
                f"y has shape {maps.shape}, but this machine needs "
                f"{' or '.join(f'({lead}, {s})' for s in sizes)}."
            )
        inside = np.ones(window.grid, np.bool_)
        if size == window.grid:
            return maps, inside
        for axis, cell in enumerate(np.indices(window.grid, sparse=True)):
            centre = cell * window.stride[axis] - window.padding[axis] + window.size[axis] // 2
            inside &= (centre >= 0) & (centre < window.shape[axis])
            maps = maps.take(centre.ravel(), axis + 1 + masks, mode="clip")
        return maps, inside

    def chances(self, targets: Array) -> Integers | None:
        by_class = self.options.class_feedback_p
        return None if by_class is None else to_chance(by_class)[targets[:, 0]]

    def fold(self, values: Array) -> Array:
        n_images = len(values) // self.window.n_patches
        maps = values.reshape(n_images, *self.window.grid, *values.shape[1:])
        return maps if values.ndim == 1 else np.moveaxis(maps, -1, 1)

    def score(self, output: OutputLayer, task: Task, votes: Integers, y: Array) -> dict[str, float]:
        """Mean IoU is over the classes that occur in the labels or predictions, but no void."""
        if task not in ("multi_class", "multi_label"):
            return output.score(votes, y)
        predicted = output.predict(votes)
        right, known = predicted == y, ~np.isnan(y)
        if task == "multi_label":
            both = (predicted & right).sum(axis=0)
            either = ((predicted | ~right) & known).sum(axis=0)
        else:
            labels = y.astype(np.int64)
            both, true, said = (
                np.bincount(v, minlength=output.n_outputs)
                for v in (labels[right], labels, predicted)
            )
            either = true + said - both
            either[np.arange(len(either)) == self.options.ignore_index] = 0
        iou = both[either > 0] / either[either > 0]
        return {
            "pixel_accuracy": float(right[known].mean()),
            "mean_iou": float(iou.mean()) if len(iou) else 1.0,
        }
