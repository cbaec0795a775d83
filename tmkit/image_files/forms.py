"""The size, channels and scale in which a model takes images, or that suit a set of files."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from tmkit.base.types import Array
from tmkit.core import ClauseModel, model_of
from tmkit.fitted import machine_of, members_of

_MOST_PIXELS = 64 * 64  # the time to learn follows them, and small windows gain little from more
SHORTEST_SIDE = 5  # or it could be taken for an axis of channels


@dataclass(frozen=True)
class Form:
    size: tuple[int, int]  # height and width
    n_channels: int
    layout: Literal["none", "first", "last"]
    low: float = 0  # of the pixels in training
    high: float = 255
    as_bits: bool = False

    @classmethod
    def of_images(cls, images: Array) -> "Form":
        """As a model that learns from them will have it."""
        size, ends = (images.shape[1], images.shape[2]), (float(images.min()), float(images.max()))
        return cls(size, 1, "none", *ends) if images.ndim == 3 else cls(size, 3, "last", *ends)

    @property
    def is_bytes(self) -> bool:
        return self.low >= 0 and 1 < self.high <= 255 and float(self.high).is_integer()

    @property
    def white(self) -> int | None:
        """None if the pixels were on a scale of their own."""
        if self.low < 0:
            return None
        if self.high <= 1:
            return 1
        if self.is_bytes or fills(self.high, 255):
            return 255
        return 65535 if fills(self.high, 65535) else None

    def arranged(self, images: Array) -> Array:
        """They come with their channels last, or with no such axis if they are grey."""
        if self.layout == "none":
            return images
        images = images.reshape(len(images), *self.size, self.n_channels)
        return images if self.layout == "last" else np.moveaxis(images, 3, 1)


def fills(high: float, white: int) -> bool:
    """Whether 8 bits do such pixels justice. They do not for 12 bits in a file of 16."""
    return white / 4 < high <= white


def usual_size(sizes: Sequence[tuple[int, int]]) -> tuple[int, int]:
    """The median height and width, reduced in proportion if that is too large."""
    height, width = np.sort(sizes, axis=0)[(len(sizes) - 1) // 2].tolist()
    factor = min(1, math.sqrt(_MOST_PIXELS / (height * width)))
    return max(SHORTEST_SIDE, round(height * factor)), max(SHORTEST_SIDE, round(width * factor))


def form_of(model: Any) -> Form | None:
    """None unless it learned from 2-D images with up to four channels."""
    model = members_of(model)[0]  # all of a composite's are given the same images
    if (encoder := getattr(model, "encoder_", None)) is not None:
        state = encoder._state
        if not hasattr(state, "height") or state.n_channels > 4:
            return None
        size = state.height, state.width
        return Form(size, state.n_channels, state.layout, state.low, state.high)
    if isinstance(model, ClauseModel):
        layout = model.layout
    else:
        machine = machine_of(model, "a fitted tmkit model", "pass the last step")
        layout = model_of(machine).layers.layout
    # It took bits. Of several planes, nothing says how they were made.
    shape, is_series = layout.shape or (), layout.window and len(layout.window.shape) == 1
    if is_series or len(shape) < 2 or shape[:-2] not in ((), (1,)):
        return None
    return Form((shape[-2], shape[-1]), 1, "none" if len(shape) == 2 else "first", 0, 1, True)
