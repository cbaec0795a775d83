"""Convolution in 1, 2 or 3 dimensions: a clause fires if it matches any patch of the input."""

from typing import Any

from pydantic import Field

from tmkit.plugin import (
    InputLayer,
    Length,
    Lengths,
    Packer,
    PatchExamples,
    WindowInput,
    WindowOptions,
    hookimpl,
)

TMKIT_ABI_VERSION = 1


class ConvOptions(WindowOptions):
    patch_size: Length | Lengths = Field(
        10, description="The window: one length for all axes, or a list with one for each."
    )
    position_encoding: bool = Field(
        True,
        description="Show each patch where it is, so that a clause can keep to a region. Turn it "
        "off if a pattern means the same everywhere.",
    )
    dilation: Length | Lengths = Field(
        1,
        description="The step between the cells of one window. With 2, a window of 3 reads the "
        "offsets 0, 2 and 4.",
    )

    fixed = frozenset({"patch_size", "stride", "input_shape", "position_encoding", "dilation"})

    def dilations(self) -> tuple[int, ...]:
        return self.each_axis(self.dilation)

    def position_bits(self, cells: int) -> int:
        return cells - 1 if self.position_encoding else 0


class ConvInput(WindowInput):
    """Slides a window over a series, an image or a volume. A clause fires if any patch fits it."""

    name = "conv"
    Options = ConvOptions

    def attach(self, n_clauses: int, n_outputs: int, seed: int) -> None:
        self._n_clauses = n_clauses

    def prepare(self, x: Any, pack: Packer) -> PatchExamples:
        return PatchExamples(self.packed(x, pack), self.window, self._n_clauses)


@hookimpl
def tmkit_inputs() -> list[type[InputLayer]]:
    return [ConvInput]
