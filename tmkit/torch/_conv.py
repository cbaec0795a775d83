"""Convolution over series, images and volumes: a clause fires if it matches any patch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from tmkit import ConfigError
from tmkit.plugin import pack_bits
from tmkit.torch._classifiers import CoalescedTsetlinMachine, TsetlinMachine
from tmkit.torch._module import Settings
from tmkit.torch._regression import RegressionTsetlinMachine
from tmkit.torch._windows import Lengths, Shape, Windowed


class _Conv(Windowed):
    def _set_conv(
        self,
        patch_size: Lengths,
        stride: Lengths,
        dilation: Lengths,
        position_encoding: bool,
        input_shape: Sequence[int] | None,
    ) -> int | None:
        self.position_encoding = bool(position_encoding)
        self.dilation = self._each_axis(dilation, "dilation")
        return self._set_window(patch_size, stride, input_shape)

    def _dilation(self) -> Shape:
        return tuple(vars(self).get("dilation", super()._dilation()))  # an older pickle has none

    def _window_slot(self, input_shape: Shape) -> Settings:
        own = {"type": "conv", "position_encoding": self.position_encoding}
        return super()._window_slot(input_shape) | own | {"dilation": self._dilation()}

    def conv_features(self, input_shape: Sequence[int]) -> int:
        """The features of one patch, for inputs of this shape."""
        return self._window(input_shape).n_features

    def patch_clause_outputs(self, x: Any, empty_value: bool | None = None) -> Tensor:
        """Where each clause matches, ``(examples, *grid, clauses)``."""
        with self._evaluating(x) as (_, rows):
            window, n_rows = self._window(), len(rows)
            if window.is_dilated:
                by_patch = self._twin({"n_features": window.n_features})
                numbers = np.arange(n_rows * window.n_patches)
                patches = window.patches(pack_bits(rows), *np.divmod(numbers, window.n_patches))
                rows = patches.unpack()
            else:  # unpadded segmentation sees the same patches, and keeps them apart
                slot = self._input_slot() | {"type": "segmentation", "padding": 0}
                by_patch = self._twin({key: slot[key] for key in slot if key != "dilation"})
            learning = self.training if empty_value is None else empty_value
            outputs = self._outputs(by_patch.clause_outputs(rows, learning))
        return outputs.reshape(n_rows, *window.grid, self.n_clauses_total)


class _Conv3d(_Conv):
    _axes = "dyx"

    def output_grid(self) -> Shape:
        """How many patches lie along each axis."""
        return self._window().grid


class ConvTsetlinMachine(_Conv, TsetlinMachine):
    """A `TsetlinMachine` on images, (examples, channels, height, width).

    A clause fires if it matches any *patch*: the bits under a window that slides over the image.

    Parameters
    ----------
    patch_size, stride, dilation : int, or one for each axis
        The window's size, the step between windows, and the step between the cells of one.
    position_encoding : bool
        Add bits that say where the patch lies.
    input_shape : tuple, optional
        Channels, then the size. By default the first batch or a loaded state settles it. It can
        also be assigned after loading a state that lacks it.
    """

    def __init__(
        self,
        n_classes: int,
        n_clauses: int,
        T: float,
        s: float = 10.0,
        *,
        patch_size: Lengths = 10,
        stride: Lengths = 1,
        dilation: Lengths = 1,
        position_encoding: bool = True,
        input_shape: Sequence[int] | None = None,
        **kwargs: Any,
    ) -> None:
        n_features = self._set_conv(patch_size, stride, dilation, position_encoding, input_shape)
        super().__init__(n_features, n_classes, n_clauses, T, s, **kwargs)


class ConvCoalescedTsetlinMachine(_Conv, CoalescedTsetlinMachine):
    """A `CoalescedTsetlinMachine` on images, with the window of `ConvTsetlinMachine`."""

    def __init__(
        self,
        n_outputs: int,
        n_clauses: int,
        T: float,
        s: float = 10.0,
        *,
        patch_size: Lengths = 10,
        stride: Lengths = 1,
        dilation: Lengths = 1,
        position_encoding: bool = True,
        input_shape: Sequence[int] | None = None,
        **kwargs: Any,
    ) -> None:
        n_features = self._set_conv(patch_size, stride, dilation, position_encoding, input_shape)
        super().__init__(n_features, n_outputs, n_clauses, T, s, **kwargs)


class ConvRegressionTsetlinMachine(_Conv, RegressionTsetlinMachine):
    """A `RegressionTsetlinMachine` on images, with the window of `ConvTsetlinMachine`."""

    def __init__(
        self,
        n_clauses: int,
        T: float,
        s: float = 10.0,
        *,
        patch_size: Lengths = 10,
        stride: Lengths = 1,
        dilation: Lengths = 1,
        position_encoding: bool = True,
        input_shape: Sequence[int] | None = None,
        **kwargs: Any,
    ) -> None:
        n_features = self._set_conv(patch_size, stride, dilation, position_encoding, input_shape)
        super().__init__(n_features, n_clauses, T, s, **kwargs)


class Conv1dTsetlinMachine(ConvTsetlinMachine):
    """A `ConvTsetlinMachine` on series, (examples, channels, length).

    ``kernel_size`` is the window's length. Its attributes and results speak of images with one
    row, while ``to_machine()`` takes series.
    """

    def __init__(
        self,
        n_classes: int,
        n_clauses: int,
        T: float,
        s: float = 10.0,
        *,
        kernel_size: int = 5,
        stride: int = 1,
        dilation: int = 1,
        position_encoding: bool = True,
        input_shape: Sequence[int] | None = None,
        **kwargs: Any,
    ) -> None:
        if input_shape is not None and len(input_shape) != 2:
            raise ConfigError(f"input_shape must be (channels, length), not {input_shape!r}.")
        super().__init__(
            n_classes,
            n_clauses,
            T,
            s,
            patch_size=(1, kernel_size),
            stride=(1, stride),
            dilation=(1, dilation),
            position_encoding=position_encoding,
            input_shape=None if input_shape is None else (input_shape[0], 1, input_shape[1]),
            **kwargs,
        )

    def _window_slot(self, input_shape: Shape) -> Settings:
        along_the_row = {"patch_size": self.patch_size[1:], "stride": self.stride[1:]}
        along_the_row["dilation"] = self._dilation()[-1:]
        return super()._window_slot((input_shape[0], input_shape[-1])) | along_the_row

    def _batch_shape(self, shape: Shape) -> Shape:
        if len(shape) == 4 and shape[2] == 1:
            return shape
        if len(shape) > 3:
            return *shape, 1  # for the caller to refuse
        n_examples, channels = (*shape[:-1], 1, 1)[:2]
        return n_examples, channels, 1, *shape[-1:]


class Conv3dTsetlinMachine(_Conv3d, TsetlinMachine):
    """A `ConvTsetlinMachine` on volumes, (examples, channels, depth, height, width).

    ``patches_per_chunk`` is accepted, with no effect.
    """

    def __init__(
        self,
        n_classes: int,
        n_clauses: int,
        T: float,
        s: float = 10.0,
        *,
        patch_size: Lengths = (3, 7, 7),
        stride: Lengths = 1,
        dilation: Lengths = 1,
        position_encoding: bool = True,
        input_shape: Sequence[int] | None = None,
        patches_per_chunk: int | None = None,
        **kwargs: Any,
    ) -> None:
        self.patches_per_chunk = patches_per_chunk
        n_features = self._set_conv(patch_size, stride, dilation, position_encoding, input_shape)
        super().__init__(n_features, n_classes, n_clauses, T, s, **kwargs)


class Conv3dCoalescedTsetlinMachine(_Conv3d, CoalescedTsetlinMachine):
    """A `CoalescedTsetlinMachine` on volumes, with the window of `Conv3dTsetlinMachine`."""

    def __init__(
        self,
        n_outputs: int,
        n_clauses: int,
        T: float,
        s: float = 10.0,
        *,
        patch_size: Lengths = (3, 7, 7),
        stride: Lengths = 1,
        dilation: Lengths = 1,
        position_encoding: bool = True,
        input_shape: Sequence[int] | None = None,
        patches_per_chunk: int | None = None,
        **kwargs: Any,
    ) -> None:
        self.patches_per_chunk = patches_per_chunk
        n_features = self._set_conv(patch_size, stride, dilation, position_encoding, input_shape)
        super().__init__(n_features, n_outputs, n_clauses, T, s, **kwargs)


class Conv3dRegressionTsetlinMachine(_Conv3d, RegressionTsetlinMachine):
    """A `RegressionTsetlinMachine` on volumes, with the window of `Conv3dTsetlinMachine`."""

    def __init__(
        self,
        n_clauses: int,
        T: float,
        s: float = 10.0,
        *,
        patch_size: Lengths = (3, 7, 7),
        stride: Lengths = 1,
        dilation: Lengths = 1,
        position_encoding: bool = True,
        input_shape: Sequence[int] | None = None,
        patches_per_chunk: int | None = None,
        **kwargs: Any,
    ) -> None:
        self.patches_per_chunk = patches_per_chunk
        n_features = self._set_conv(patch_size, stride, dilation, position_encoding, input_shape)
        super().__init__(n_features, n_clauses, T, s, **kwargs)
