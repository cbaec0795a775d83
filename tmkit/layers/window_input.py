"""What the conv and segmentation inputs share: shapes, feature names and decoded clauses."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, model_validator

from tmkit.abi.windows import Window
from tmkit.base.errors import DataError
from tmkit.base.limits import MAX_INPUT_BITS, require_at_most, require_memory
from tmkit.base.options import Options
from tmkit.base.types import Array, Integers
from tmkit.core import InputLayer, Packer
from tmkit.data.arrays import shape_of
from tmkit.data.bits import PackedBits
from tmkit.descriptions.layout import AXIS_NAMES, Layout, observed_layout, patch_of, region_of

Length = Annotated[int, Field(ge=1, le=MAX_INPUT_BITS)]
Lengths = Annotated[tuple[Length, ...], Field(min_length=1, max_length=3)]

_FEW_CHANNELS = 4  # up to RGBA


class WindowOptions(Options):
    """The `Options` of a `WindowInput`: ``patch_size``, ``stride`` and ``input_shape``.

    A subclass may override `margins`, `dilations` and `position_bits`.
    """

    patch_size: Length | Lengths = Field(
        3, description="The window's size: one number, or one for each axis."
    )
    stride: Length | Lengths = Field(
        1, description="The step from one patch to the next: one number, or one for each axis."
    )
    input_shape: Annotated[tuple[Length, ...], Field(min_length=2, max_length=4)] | None = Field(
        None, description="The shape of one example: its channels, and then one to three axes."
    )

    inferred: ClassVar[frozenset[str]] = frozenset({"input_shape"})

    def _axes_by_option(self) -> dict[str, int]:
        keys = "patch_size", "stride", "padding", "dilation"
        per_axis = {key: getattr(self, key, None) for key in keys}
        return {key: len(value) for key, value in per_axis.items() if isinstance(value, tuple)}

    def n_axes(self) -> int | None:
        """How many spatial axes the options speak of, or None while that is open."""
        counts = self._axes_by_option()
        if self.input_shape:
            counts["input_shape, after its channels,"] = len(self.input_shape) - 1
        if len(set(counts.values())) > 1:
            listed = " and ".join(f"{name} has {count}" for name, count in counts.items())
            raise ValueError(f"the options disagree on the number of axes: {listed}")
        return next(iter(counts.values()), None)

    def each_axis(self, value: int | tuple[int, ...]) -> tuple[int, ...]:
        """One length spread over the axes."""
        assert self.input_shape is not None
        return value if isinstance(value, tuple) else (value,) * (len(self.input_shape) - 1)

    def margins(self) -> list[tuple[int, int]]:
        """The zeros before and after the input on each axis."""
        return [(0, 0) for _ in self.each_axis(0)]

    def dilations(self) -> tuple[int, ...]:
        """On each axis, the cells from one offset of the window to the next."""
        return self.each_axis(1)

    def position_bits(self, cells: int) -> int:
        """How many position bits an axis with that many grid positions gets."""
        return 0

    def window(self) -> Window:
        """The `Window` that the options describe."""
        assert self.input_shape is not None
        channels, *shape = self.input_shape
        size, stride = self.each_axis(self.patch_size), self.each_axis(self.stride)
        margins = self.margins()
        padded = [length + sum(margin) for length, margin in zip(shape, margins, strict=True)]
        dilation = self.dilations()
        reach = tuple((k - 1) * gap + 1 for k, gap in zip(size, dilation, strict=True))
        grid = tuple((d - k) // r + 1 for d, k, r in zip(padded, reach, stride, strict=True))
        if min(grid) < 1:
            raise ValueError(
                f"a patch of size {reach} does not fit an input of size {tuple(shape)} with "
                f"{channels} channel(s). Rows have channels first: (channels, height, width)"
            )
        before = tuple(margin[0] for margin in margins)
        positions = tuple(map(self.position_bits, grid))
        dilated = dilation if reach != size else None
        return Window(channels, tuple(shape), size, stride, before, grid, positions, dilated)

    @model_validator(mode="after")
    def _fit_together(self) -> "WindowOptions":
        self.n_axes()
        if self.input_shape:
            channels, *shape = self.input_shape
            if channels > 1 and len(shape) == 1 and not self._axes_by_option():
                raise ValueError(
                    f"input_shape starts with the channels. Write [1, {channels}, {shape[0]}] for "
                    f"an image, or patch_size [{self.patch_size}] for a series"
                )
            self.window()
        return self


class WindowInput(InputLayer):
    """An input with a sliding window. It supplies shapes, names and the decoding of clauses.

    A subclass writes ``prepare``, with `packed` and ``self.window``, a `Window`. Its ``Options``
    extend `WindowOptions`.
    """

    site = "patch"

    def __init__(self, options: Any) -> None:
        self.options = options
        self.window: Window = options.window()
        self._axes = AXIS_NAMES[len(self.window.shape)]
        for count in math.prod(options.input_shape), self.window.n_patches:
            require_at_most(count, MAX_INPUT_BITS, "bits or patches in one input")
        added = self.window.n_patches - math.prod(self.window.shape)
        require_memory(24 * added, "Labelling the padding of one input", "Use less padding.")

    @classmethod
    def infer(cls, options: Any, x: Any) -> dict[str, Any]:
        if options.input_shape:
            return {}
        shape = shape_of(x)
        row = shape[1:]
        # With nothing else to go by, rows of two or three axes are images, as in most libraries.
        n_axes = options.n_axes() or {1: 1, 4: 3}.get(len(row), 2)
        if len(row) not in (n_axes, n_axes + 1):
            axes = ", ".join(AXIS_NAMES[n_axes])
            raise DataError(
                f"x has shape {shape}, but a {n_axes}-D window needs (examples, channels, {axes}), "
                f"or (examples, {axes}) for one channel. Reshape x, or set input.input_shape."
            )
        if len(row) > n_axes and row[-1] <= _FEW_CHANNELS < min(row[:-1]):
            raise DataError(
                f"x has shape {shape}, which looks like channels last, and rows have channels "
                "first. Pass `np.moveaxis(x, -1, 1)`, or set input.input_shape if x is right."
            )
        return {"input_shape": row if len(row) > n_axes else (1, *row)}

    @property
    def n_features(self) -> int:
        return self.window.n_features

    def packed(self, x: Any, pack: Packer) -> PackedBits:
        """Check and pack rows that have the learned shape, or are flat.

        A lone channel needs no axis, or may be last.
        """
        learned = self.options.input_shape
        if shape_of(x) == (0,):
            x = np.empty((0, *learned), np.bool_)
        row = shape_of(x)[1:]
        one_channel = (learned[1:], (*learned[1:], 1)) if learned[0] == 1 else ()
        if row not in (learned, (math.prod(learned),), *one_channel):
            raise DataError(
                f"A row of x has shape {row}, but this machine takes {learned}: channels first, "
                f"then {', '.join(self._axes)}."
            )
        return pack(x)

    def layout(self) -> Layout:
        layout = observed_layout(self, self.options.input_shape)
        is_own = self.window.is_dilated and layout.table is self.window.site_table
        return replace(layout, window=self.window) if is_own else layout

    def feature_names(self) -> list[str]:
        window = self.window
        shape = window.size if window.channels == 1 else (window.channels, *window.size)
        offsets = np.argwhere(np.ones(shape))
        offsets[:, -len(window.size) :] *= window.dilation or 1
        names = [f"x[{','.join(map(str, offset))}]" for offset in offsets.tolist()]
        for axis, name in enumerate(self._axes):
            names += [f"{name} >= {start}" for start in window.thresholds(axis)]
        return names

    def clause_patch(self, literals: Integers) -> Array:
        return patch_of(literals, self.n_features, (self.window.channels, *self.window.size))

    def clause_info(self, clause: int, literals: Integers) -> dict[str, Any]:
        return {"region": region_of(self.window, literals)}

    def expression(self, clause: int, literals: Integers, names: Sequence[str]) -> str:
        """Position literals come many to an axis, and read best as the interval that they leave."""
        pattern = literals[literals % self.n_features < self.window.n_window_bits]
        terms = [super().expression(clause, pattern, names)] if len(pattern) else []
        for (name, (low, high)), cells in zip(
            region_of(self.window, literals).items(), self.window.grid, strict=True
        ):
            if low > 0 and high < cells - 1:
                terms.append(f"{name} == {low}" if low == high else f"{low} <= {name} <= {high}")
            elif low > 0 or high < cells - 1:
                terms.append(f"{name} >= {low}" if low > 0 else f"{name} <= {high}")
        return " AND ".join(terms) or "TRUE"
