"""Dense segmentation: every output pixel is an example, which shows the window around it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tmkit.plugin import (
    ConfigError,
    Examples,
    InputLayer,
    Integers,
    PackedBits,
    Packer,
    Sites,
    Task,
    Window,
    WindowGeometry,
    WindowInput,
    hookimpl,
    join_bits,
)
from tmkit_segmentation.options import SegmentationOptions
from tmkit_segmentation.pixels import Pixels

TMKIT_ABI_VERSION = 1


@dataclass(frozen=True)
class PixelExamples(Examples):
    bits: PackedBits
    window: Window

    def __len__(self) -> int:
        return len(self.bits) * self.window.n_patches

    def sites(self, rows: Integers) -> Sites:
        image, pixel = np.divmod(rows, self.window.n_patches)
        return Sites(self.window.patches(self.bits, image, pixel), np.arange(len(rows) + 1))

    def geometry(self) -> WindowGeometry:
        return WindowGeometry(self.bits, self.window, dense=True)

    def join(self, parts: Sequence[tuple["PixelExamples", Integers]]) -> "PixelExamples":
        size = self.window.n_patches  # a step takes whole images
        images = [part.bits.take(pixels[::size] // size) for part, pixels in parts]
        return PixelExamples(join_bits(images), self.window)


class SegmentationInput(WindowInput):
    """Labels every pixel from the window around it. Each output pixel is one example."""

    name = "segmentation"
    Options = SegmentationOptions

    _n_outputs: int | None = None

    @classmethod
    def check_task(cls, options: SegmentationOptions, task: Task) -> None:
        if options.ignore_index is not None and task == "multi_label":
            raise ConfigError("input.ignore_index needs label maps, and multi_label takes masks.")
        if options.class_feedback_p is not None and task != "multi_class":
            raise ConfigError("input.class_feedback_p needs an output with one class per pixel.")

    def attach(self, n_clauses: int, n_outputs: int, seed: int) -> None:
        self._n_outputs, given = n_outputs, self.options.class_feedback_p
        if given is not None and len(given) != n_outputs:
            raise ConfigError(
                f"input.class_feedback_p has {len(given)} entries for {n_outputs} classes."
            )

    def prepare(self, x: Any, pack: Packer) -> PixelExamples:
        return PixelExamples(self.packed(x, pack), self.window)

    def unfolding(self) -> Pixels:
        return Pixels(self.options, self.window, self._n_outputs)


@hookimpl
def tmkit_inputs() -> list[type[InputLayer]]:
    return [SegmentationInput]
