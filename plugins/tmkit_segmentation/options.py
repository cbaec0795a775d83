"""The options of the segmentation input."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from tmkit.plugin import WindowOptions

Padding = Annotated[int, Field(ge=0, lt=1 << 30)]
Probability = Annotated[float, Field(ge=0, le=1)]


class SegmentationOptions(WindowOptions):
    padding: (
        Literal["same"]
        | Padding
        | Annotated[tuple[Padding, ...], Field(min_length=1, max_length=3)]
    ) = Field(
        "same",
        description='Zeros around the input. `"same"` keeps its size at stride 1, and a number or '
        "a list pads both sides.",
    )
    position_encoding: bool | NonNegativeInt = Field(
        False,
        description="Show each pixel where it is: exactly, or by so many bits for each axis. It "
        "helps where scenes share a layout.",
    )
    patches_per_commit: PositiveInt | None = Field(
        128,
        description="In batch mode, the pixels whose feedback is applied together, across the "
        "borders of images. With `null` it is those of `batch_size` images.",
    )
    pixel_order: Literal["raster", "shuffle"] = Field(
        "raster",
        description='`"shuffle"` mixes the pixels of `batch_size` images, so that neighbours are '
        "not learned in a run.",
    )
    ignore_index: int | None = Field(
        None,
        gt=-(1 << 63),
        lt=1 << 63,
        description="The label of pixels that give no feedback and are not scored. They are still "
        "predicted. Not for multi-label masks.",
    )
    class_feedback_p: tuple[Probability, ...] | None = Field(
        None,
        description="For each class, the chance that its pixels take part in learning. Only with "
        "one class for each pixel.",
    )

    fixed = frozenset({"patch_size", "stride", "input_shape", "padding", "position_encoding"})

    def margins(self) -> list[tuple[int, int]]:
        if self.padding == "same":
            return [(size // 2, (size - 1) // 2) for size in self.each_axis(self.patch_size)]
        return [(zeros, zeros) for zeros in self.each_axis(self.padding)]

    def position_bits(self, cells: int) -> int:
        return (
            cells - 1
            if self.position_encoding is True
            else min(int(self.position_encoding), cells - 1)
        )
