"""What the convolutional and the segmentation models share: shapes, names and decoded clauses."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from torch import Tensor

import tmkit
from tmkit import ConfigError, DataError
from tmkit.plugin import Window, as_array, shape_of
from tmkit.torch._base import TsetlinMachineBase, on_host, plain
from tmkit.torch._module import Settings, UnshapedError

Shape = tuple[int, ...]
Lengths = int | Sequence[int]


class Windowed(TsetlinMachineBase):
    """Until `input_shape` is known the machine is flat, which is enough to hold a loaded state."""

    _saved_sizes = (*TsetlinMachineBase._saved_sizes, "input_shape")
    _fixed = (*TsetlinMachineBase._fixed, "patch_size", "stride", "padding", "dilation")
    _axes: ClassVar[str] = "yx"

    input_shape: Shape | None
    position_encoding: bool

    def __setattr__(self, name: str, value: Any) -> None:
        """`input_shape` may be given late, as after loading a state that lacks it."""
        if name == "input_shape" and "_tensors" in vars(self) and value is not None:
            shape = tuple(map(plain, value))
            if self.input_shape is None and len(shape) == 1 + len(self._axes):
                self._take_shape(shape)
            if shape == self.input_shape:
                return
        super().__setattr__(name, value)

    def _set_window(
        self, patch_size: Lengths, stride: Lengths, input_shape: Sequence[int] | None
    ) -> int | None:
        """Before the base class is set up. Returns the number of features, if it is known."""
        self.patch_size = self._each_axis(patch_size, "patch_size")
        self.stride = self._each_axis(stride, "stride")
        self.input_shape = None if input_shape is None else tuple(map(plain, input_shape))
        if self.input_shape is not None and len(self.input_shape) != 1 + len(self._axes):
            raise ConfigError(f"input_shape must be channels and {len(self._axes)} lengths.")
        window = self._window(self.input_shape or (1, *self._reach()))
        return None if self.input_shape is None else window.n_features

    def _each_axis(self, given: Lengths, name: str) -> Shape:
        lengths = np.ravel(plain(given)).tolist() * (1 if np.ndim(given) else len(self._axes))
        if len(lengths) != len(self._axes):
            raise ConfigError(f"{name} must be one number or {len(self._axes)}, not {given!r}.")
        return tuple(lengths)

    def _window_slot(self, input_shape: Shape) -> Settings:
        return {"patch_size": self.patch_size, "stride": self.stride, "input_shape": input_shape}

    def _dilation(self) -> Shape:
        return (1,) * len(self._axes)

    def _reach(self) -> Shape:
        """How many cells a window spans on each axis."""
        return tuple(
            (k - 1) * gap + 1 for k, gap in zip(self.patch_size, self._dilation(), strict=True)
        )

    def _zeros(self) -> Shape:
        """The padding on either side of each axis."""
        return (0,) * len(self._axes)

    def _position_bits(self, cells: int) -> int:
        return (cells - 1) * self.position_encoding

    def _window(self, input_shape: Sequence[int] | None = None) -> Window:
        """For the model's own inputs, or for others once the core has checked their shape."""
        if input_shape is None:
            input_shape = self._known_shape()
        else:
            tmkit.build({"input": self._window_slot(tuple(input_shape))}, "cpu")
        channels, *lengths = map(int, input_shape)
        sizes, strides, zeros = self.patch_size, self.stride, self._zeros()
        axes = zip(lengths, self._reach(), strides, zeros, strict=True)
        grid = tuple((length + 2 * pad - size) // step + 1 for length, size, step, pad in axes)
        positions = tuple(map(self._position_bits, grid))
        return Window(
            channels, tuple(lengths), sizes, strides, zeros, grid, positions, self._dilation()
        )

    def _input_slot(self) -> Settings:
        shape = self.input_shape
        return super()._input_slot() if shape is None else self._window_slot(shape)

    def _known_shape(self) -> Shape:
        if self.input_shape is None:
            raise UnshapedError("input_shape is unknown. Give it, or pass the model a batch first.")
        return self.input_shape

    def _require_sizes(self) -> None:
        self._known_shape()

    def _batch_shape(self, shape: Shape) -> Shape:
        """(examples, channels, *lengths), where `shape` may lack either of the first two."""
        n_axes = len(self._axes)
        if len(shape) == n_axes:
            return 1, 1, *shape
        if len(shape) == n_axes + 1:
            return (1, *shape) if shape == self.input_shape else (shape[0], 1, *shape[1:])
        return shape

    def _rows(self, x: Any) -> Any:
        given = shape_of(x := on_host(x))
        shape = self._batch_shape(given)
        if len(shape) != 2 + len(self._axes) or self.input_shape not in (None, shape[1:]):
            row: Any = self.input_shape or ("channels", *self._axes)
            raise DataError(
                f"x has shape {given}, but this model takes (examples, {', '.join(map(str, row))})."
            )
        if self.input_shape is None:
            self._take_shape(shape[1:])
        x = x.to_dense() if isinstance(x, Tensor) else as_array(x, "x")
        return x.reshape(shape[0], math.prod(shape[1:]))

    def _take_state(self, given: Mapping[str, Tensor], saved: Settings) -> None:
        if (shape := saved.get("input_shape")) is not None:
            if not isinstance(shape, tuple | list) or len(shape) != 1 + len(self._axes):
                raise DataError(
                    f"The state's input_shape is {shape!r}, and this model needs channels and "
                    f"{len(self._axes)} lengths."
                )
            saved = saved | {"input_shape": tuple(shape)}
        super()._take_state(given, saved)

    def _take_shape(self, shape: Shape) -> None:
        n_features = self._window(shape).n_features
        if self.n_features not in (None, n_features):
            raise DataError(
                f"A patch of an input of shape {shape} has {n_features} features, but the state "
                f"that was loaded has {self.n_features}."
            )
        self._rebuild({"input_shape": shape, "n_features": n_features})

    def default_feature_names(self) -> list[str]:
        if self.input_shape is None:
            return super().default_feature_names()
        return self._cell_names((0,) * len(self._axes), "d")

    def _cell_names(self, corner: Sequence[int], style: str) -> list[str]:
        """`p[channel,y,x]` for each cell, counted from `corner`, and then the position bits."""
        window, names = self._window(), []
        for channel, *cell in np.ndindex(window.channels, *window.size):
            offset = np.multiply(cell, window.dilation or 1)
            place = ",".join(format(at, style) for at in np.add(corner, offset).tolist())
            names.append(f"p[{channel},{place}]")
        for axis, name in enumerate(self._axes):
            names += [f"{name}>{first - 1}" for first in window.thresholds(axis)]
        return names

    def clause_patch(self, clause: int) -> Tensor:
        """A clause's window by channel: 1 must be set, -1 clear, 0 either, and 2 both, so never."""
        channels = self._known_shape()[0]
        patch = self._machine().clause_patch(self._clause_number(clause))
        return self._tensor(patch.reshape(channels, *self.patch_size))

    def clause_region(self, clause: int) -> dict[str, tuple[int, int]]:
        """The first and last grid index that a clause allows on each axis; last < first if none."""
        self._known_shape()
        ranges = self._machine().clause_info(self._clause_number(clause))["region"].values()
        flat_axes = [(0, 0)] * (len(self._axes) - len(ranges))
        return dict(zip(self._axes, [*flat_axes, *ranges], strict=True))
