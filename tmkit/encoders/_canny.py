"""Outlines by Canny's method, as OpenCV draws them."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from tmkit.base.extras import require_extra
from tmkit.descriptions.bit import Bit, plane_column
from tmkit.descriptions.looks import OUTLINE
from tmkit.encoders._pixels import Images
from tmkit.encoders._reading import Record
from tmkit.encoders._view import Channels, Scaled, Seen, View

_STEEPEST = 2040  # the most that two Sobel filters give together on 8 bits


class _Settings(Record):
    weak: Annotated[float, Field(ge=0, le=_STEEPEST)]
    strong: Annotated[float, Field(ge=0, le=_STEEPEST)]
    blur: Literal[1, 3, 5, 7]

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.weak > self.strong:
            raise ValueError("weak must be at most strong")
        return self


class Outlines(Scaled, _Settings):
    pass


class CannyEncoder(View):
    """Turns each channel of an image into a plane of thin outlines. Needs the extra ``images``.

    Parameters
    ----------
    weak, strong : float
        An outline starts where the gradient is above ``strong``, and goes on while it is above
        ``weak``. They are OpenCV's thresholds, for the image as it would be in 8 bits.
    blur : 1, 3, 5 or 7
        The side of the Gaussian blur that comes first. 1 is none.
    channels : "first" or "last", optional
        Needed only where the shape leaves it open. If it is given, no channel is taken for alpha.

    Attributes
    ----------
    planes_ : tuple of Bit
        The condition behind each plane.
    shape_ : tuple of int
        The planes, rows and columns of an encoded image.
    """

    _State = Outlines

    class _Parameters(_Settings):
        channels: Channels

    def __init__(
        self,
        weak: float = 100.0,
        strong: float = 200.0,
        *,
        blur: Literal[1, 3, 5, 7] = 3,
        channels: Channels = None,
    ) -> None:
        self.weak = weak
        self.strong = strong
        self.blur = blur
        self.channels = channels

    def _study(self, images: Images, seen: Seen, parameters: Any) -> Outlines:
        require_extra("images", "CannyEncoder")
        settings = parameters.model_dump(exclude={"channels"})
        return Outlines(**dict(Scaled.of(images, seen)), **settings)

    def _name_planes(self, state: Outlines) -> list[Bit]:
        channels = range(state.n_channels) if state.n_channels > 1 else [None]
        return [Bit(plane_column(channel), "equals", True, OUTLINE) for channel in channels]

    def _make_planes(self, images: Images, state: Outlines, planes: NDArray[np.bool_]) -> None:
        require_extra("images", "CannyEncoder")
        import cv2

        pixels = state.levels(images).astype(np.uint8)
        for place in np.ndindex(pixels.shape[:2]):
            blurred = cv2.GaussianBlur(pixels[place], (state.blur, state.blur), 0)
            planes[place] = cv2.Canny(blurred, state.weak, state.strong)
