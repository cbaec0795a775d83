"""Segmentation: every output pixel is an example, which sees the window around it."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from tmkit import ConfigError
from tmkit.plugin import as_array
from tmkit.torch._base import plain
from tmkit.torch._classifiers import Classifier, CoalescedTsetlinMachine, TsetlinMachine
from tmkit.torch._module import Settings
from tmkit.torch._windows import Lengths, Shape, Windowed


class _Segmentation(Windowed, Classifier):
    is_segmentation = True
    _class_chances: list[float] | None = None
    _foreign_state = False  # loaded, and not yet compared with the position bits

    def _set_pixels(
        self,
        patch_size: Lengths,
        padding: str | Lengths,
        position_encoding: bool | int,
        patches_per_commit: int | None,
        ignore_index: int | None,
        pixel_order: str,
    ) -> None:
        if not isinstance(padding, str):
            self.padding = self._each_axis(padding, "padding")
        elif padding == "same":
            # torchtsetlin's meaning, in which an even window gives one more output than the core's.
            self.padding = tuple(size // 2 for size in self._each_axis(patch_size, "patch_size"))
        else:
            raise ConfigError(f"padding must be 'same', a number or a pair, not {padding!r}.")
        given = plain(position_encoding)
        self.position_encoding = bool(given)
        self.position_bits = None if isinstance(given, bool) else given
        self.patches_per_commit, self.ignore_index = patches_per_commit, ignore_index
        self.pixel_order = pixel_order

    def _window_slot(self, input_shape: Shape) -> Settings:
        return super()._window_slot(input_shape) | {
            "type": "segmentation",
            "padding": self.padding,
            "position_encoding": self.position_encoding and (self.position_bits or True),
            "patches_per_commit": self.patches_per_commit,
            "pixel_order": self.pixel_order,
            "ignore_index": self.ignore_index,
            "class_feedback_p": self._class_chances,
        }

    def _zeros(self) -> Shape:
        return self.padding

    def _position_bits(self, cells: int) -> int:
        return min(super()._position_bits(cells), self.position_bits or cells)

    def _targets(self, y: Any, n_rows: int) -> Any:
        maps = as_array(y, "y")
        return maps[None] if n_rows == 1 and maps.ndim == 2 + self._is_multi_label() else maps

    def output_shape(self, input_shape: Sequence[int] | None = None) -> Shape:
        """The height and width of a label map, for inputs of this shape or of the model's own."""
        return self._window(input_shape).grid

    def dense_features(self, input_shape: Sequence[int]) -> int:
        """The features of one pixel, for inputs of this shape."""
        return self._window(input_shape).n_features

    def vote_map(self, x: Any) -> Tensor:
        """The votes at every pixel, (images, outputs, height, width)."""
        return self._as_maps(self.forward(x))

    def predict(self, x: Any) -> Tensor:
        """Label maps, (images, height, width), or for multi-label a stack of masks for each."""
        with self._predicting():
            return self._decided(self.vote_map(x))

    def clause_map(self, x: Any, clauses: Sequence[int] | None = None) -> Tensor:
        """Where all the clauses fire, or some: (images, clauses, height, width)."""
        outputs = self.evaluate_clauses(x)
        if clauses is not None:
            outputs = outputs[:, [self._clause_number(clause) for clause in clauses]]
        return self._as_maps(outputs)

    def _as_maps(self, by_pixel: Tensor) -> Tensor:
        window = self._window()
        shape = len(by_pixel) // window.n_patches, *window.grid, by_pixel.shape[1]
        return by_pixel.reshape(shape).movedim(-1, 1).contiguous()

    def default_feature_names(self) -> list[str]:
        if self.input_shape is None:
            return super().default_feature_names()
        return self._cell_names([-(size // 2) for size in self.patch_size], "+d")

    def pixel_feature_names(self, row: int, col: int) -> list[str]:
        """Feature names that give the image's own coordinates, for the window of one pixel."""
        axes = zip((int(row), int(col)), self.stride, self.padding, strict=True)
        return self._cell_names([at * stride - zeros for at, stride, zeros in axes], "d")

    def _take_state(self, given: Mapping[str, Tensor], saved: Settings) -> None:
        super()._take_state(given, saved)
        if "ta_state" in given:
            self._foreign_state = not saved
            self._check_position_bits()

    def _take_shape(self, shape: Shape) -> None:
        super()._take_shape(shape)
        self._check_position_bits()

    def _check_position_bits(self) -> None:
        """torchtsetlin spaces them in float32, so for a few sizes one comes on a pixel early."""
        if not (self._foreign_state and self.position_bits and self.input_shape):
            return
        window = self._window()
        for axis, (cells, n_bits) in enumerate(zip(window.grid, window.position_bits, strict=True)):
            rounded = torch.linspace(0, cells - 1, n_bits + 2, dtype=torch.float32, device="cpu")
            firsts = set((rounded[1:-1].long() + 1).tolist())
            if moved := sorted(firsts - set(window.thresholds(axis).tolist())):
                warnings.warn(
                    f"If this state is from torchtsetlin, votes can differ from its own where "
                    f"{self._axes[axis]} is in {moved}: with {n_bits} position bits over {cells} "
                    "pixels, it rounds the boundaries there down by one.",
                    stacklevel=2,
                )


class SegmentationTsetlinMachine(_Segmentation, TsetlinMachine):
    """A `TsetlinMachine` that labels every pixel from the window around it.

    `predict` gives maps. ``forward`` and the other methods give a row for each pixel.

    Parameters
    ----------
    patch_size, stride, input_shape
        As in `ConvTsetlinMachine`.
    padding : "same", int or pair
        Zeros on both sides. "same" is ``patch_size // 2``, which for an even window gives one
        more output than a `tmkit.Machine`'s "same".
    position_encoding : bool or int
        Show each pixel where it is: exactly, or with that many bits for each axis. The feature
        ``y>k`` means a row past k.
    patches_per_commit : int or None
        How many pixels' feedback is applied at once, across the whole batch. None is all of them.
    ignore_index : int, optional
        The label of pixels that give no feedback and are not scored.
    pixel_order : "raster" or "shuffle"
        The order of a batch's pixels in learning.
    class_feedback_p : array-like, optional
        As in `set_class_feedback_p`.

    Attributes
    ----------
    position_bits : int or None
        The number that ``position_encoding`` gave.
    is_segmentation : bool
        True.
    """

    def __init__(
        self,
        n_classes: int,
        n_clauses: int,
        T: float,
        s: float = 10.0,
        *,
        patch_size: Lengths = 3,
        stride: Lengths = 1,
        padding: str | Lengths = "same",
        position_encoding: bool | int = False,
        input_shape: Sequence[int] | None = None,
        patches_per_commit: int | None = 128,
        ignore_index: int | None = None,
        pixel_order: str = "raster",
        class_feedback_p: Any = None,
        **kwargs: Any,
    ) -> None:
        self._set_pixels(
            patch_size, padding, position_encoding, patches_per_commit, ignore_index, pixel_order
        )
        self._class_chances = None
        n_features = self._set_window(patch_size, stride, input_shape)
        super().__init__(n_features, n_classes, n_clauses, T, s, **kwargs)
        self.set_class_feedback_p(class_feedback_p)

    @property
    def class_feedback_p(self) -> Tensor | None:
        """A copy of what `set_class_feedback_p` was given. Assigning to it calls that."""
        chances = self._class_chances
        return None if chances is None else torch.tensor(chances, device=self.device)

    @class_feedback_p.setter
    def class_feedback_p(self, p: Any) -> None:
        self.set_class_feedback_p(p)

    def set_class_feedback_p(self, p: Any) -> None:
        """For each class, the chance that its pixels take part in learning. None is all."""
        chances = None if p is None else as_array(p, "class_feedback_p").ravel().tolist()
        if chances is not None and (
            len(chances) != self.n_classes or not all(0 <= chance <= 1 for chance in chances)
        ):
            raise ConfigError(f"class_feedback_p must be {self.n_classes} numbers from 0 to 1.")
        self._set_option("_class_chances", chances and [float(chance) for chance in chances])


class CoalescedSegmentationTsetlinMachine(_Segmentation, CoalescedTsetlinMachine):
    """A `CoalescedTsetlinMachine` that labels every pixel, as `SegmentationTsetlinMachine` does.

    With ``multi_label`` it gives overlapping masks.
    """

    def __init__(
        self,
        n_outputs: int,
        n_clauses: int,
        T: float,
        s: float = 10.0,
        *,
        patch_size: Lengths = 3,
        stride: Lengths = 1,
        padding: str | Lengths = "same",
        position_encoding: bool | int = False,
        input_shape: Sequence[int] | None = None,
        patches_per_commit: int | None = 128,
        ignore_index: int | None = None,
        pixel_order: str = "raster",
        **kwargs: Any,
    ) -> None:
        if kwargs.get("multi_label") and ignore_index is not None:
            raise ConfigError("ignore_index needs label maps, and multi_label takes masks.")
        self._set_pixels(
            patch_size, padding, position_encoding, patches_per_commit, ignore_index, pixel_order
        )
        n_features = self._set_window(patch_size, stride, input_shape)
        super().__init__(n_features, n_outputs, n_clauses, T, s, **kwargs)
