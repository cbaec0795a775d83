"""Convolution in 1, 2 or 3 dimensions: a clause fires if it matches any patch of the input."""

from typing import Any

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
    patch_size: Length | Lengths = 10
    position_encoding: bool = True
    dilation: Length | Lengths = 1

    fixed = frozenset({"patch_size", "stride", "input_shape", "position_encoding", "dilation"})

    def dilations(self) -> tuple[int, ...]:
        return self.each_axis(self.dilation)

    def position_bits(self, cells: int) -> int:
        return cells - 1 if self.position_encoding else 0


class ConvInput(WindowInput):
    name = "conv"
    Options = ConvOptions

    def attach(self, n_clauses: int, n_outputs: int, seed: int) -> None:
        self._n_clauses = n_clauses

    def prepare(self, x: Any, pack: Packer) -> PatchExamples:
        return PatchExamples(self.packed(x, pack), self.window, self._n_clauses)


@hookimpl
def tmkit_inputs() -> list[type[InputLayer]]:
    return [ConvInput]
