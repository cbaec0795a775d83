"""Flat input: an example is one site, and shows all its bits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from tmkit import GraphBatch
from tmkit.plugin import (
    DataError,
    Examples,
    FlatGeometry,
    InputLayer,
    Integers,
    Layout,
    Options,
    PackedBits,
    Packer,
    Sites,
    State,
    join_bits,
    observed_layout,
    shape_of,
)


class FlatOptions(Options):
    n_features: PositiveInt | None = Field(None, description="Bits per example.")
    input_shape: tuple[PositiveInt, ...] | None = Field(
        None,
        description="The shape of an example with several axes, which is flattened in C order. "
        "By default, that of the first data.",
    )

    fixed = frozenset({"n_features", "input_shape"})
    inferred = frozenset({"n_features"})

    @model_validator(mode="after")
    def _count_features(self) -> "FlatOptions":
        if self.input_shape is not None:
            size = math.prod(self.input_shape)
            if self.n_features not in (None, size):
                raise ValueError(f"input_shape has {size} features, n_features {self.n_features}")
            object.__setattr__(self, "n_features", size)
        return self


@dataclass(frozen=True)
class FlatExamples(Examples):
    bits: PackedBits

    def __len__(self) -> int:
        return len(self.bits)

    def sites(self, rows: Integers) -> Sites:
        return Sites(self.bits.take(rows), np.arange(len(rows) + 1))

    def geometry(self) -> FlatGeometry:
        return FlatGeometry(self.bits)

    def join(self, parts: Sequence[tuple["FlatExamples", Integers]]) -> "FlatExamples":
        return FlatExamples(join_bits([part.bits.take(rows) for part, rows in parts]))


class FlatInput(InputLayer):
    """The default input. An example is a row of bits, and a clause sees all of it."""

    name = "flat"
    Options = FlatOptions
    site = "row"

    def __init__(self, options: FlatOptions) -> None:
        self.options = options

    @classmethod
    def infer(cls, options: FlatOptions, x: Any) -> dict[str, Any]:
        row = _row_shape(x)
        if options.n_features is not None:
            return {}
        if not math.prod(row):
            raise DataError("x has no features.")
        return {"n_features": math.prod(row), "input_shape": row if len(row) > 1 else None}

    @classmethod
    def infer_from_state(
        cls, options: FlatOptions, n_features: int, state: State
    ) -> dict[str, Any]:
        return {"n_features": n_features}

    @property
    def n_features(self) -> int:
        assert self.options.n_features is not None
        return self.options.n_features

    def layout(self) -> Layout:
        shape = self.options.input_shape or (self.n_features,)
        if type(self).prepare is FlatInput.prepare and self.unfolding() is None:
            return Layout(shape, period=1, takes_any_row=True)
        return observed_layout(self, shape)

    def prepare(self, x: Any, pack: Packer) -> FlatExamples:
        if shape_of(x) == (0,):  # an empty list cannot show its width
            x = np.empty((0, self.n_features), np.bool_)
        row, learned = _row_shape(x), self.options.input_shape
        if math.prod(row) != self.n_features:
            raise DataError(
                f"x has {math.prod(row)} features per row, but this machine has "
                f"{self.n_features}. Encode it the same way as the training data."
            )
        # Equal counts in other axes, such as channels last for first, put every bit elsewhere.
        if (
            learned
            and len(_axes(row)) > 1
            and len(_axes(learned)) > 1
            and _axes(row) != _axes(learned)
        ):
            raise DataError(f"A row of x has shape {row}, but this machine has {learned}.")
        return FlatExamples(pack(x))


def _row_shape(x: Any) -> tuple[int, ...]:
    if isinstance(x, GraphBatch):
        raise DataError('x holds graphs, and this machine is flat. Build it with "input": "graph".')
    shape = shape_of(x)
    if len(shape) < 2:
        raise DataError(
            f"x has shape {shape}, but needs a row per example. Use `[x]` for a single example."
        )
    return shape[1:]


def _axes(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]
