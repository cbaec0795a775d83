"""`read_images`: many files as one array."""

import os
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tmkit.base.arguments import is_whole
from tmkit.base.errors import ConfigError, DataError, TooLargeError
from tmkit.base.files import PathLike
from tmkit.base.limits import require_memory
from tmkit.base.types import Array
from tmkit.base.wording import counted
from tmkit.image_files import finding
from tmkit.image_files.finding import Listing, named
from tmkit.image_files.forms import Form, fills, form_of, usual_size

if TYPE_CHECKING:
    from tmkit.image_files.decoding import Header, Picture

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_TINT = 3  # levels between the channels, which lossy formats give to a grey picture
_SECONDS_FOR_MORE_FAULTS = 1.0
_FAULTS_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class ImageFiles:
    """What `read_images` found.

    Attributes
    ----------
    images : ndarray
        One for each file, as ``fit`` and ``predict`` take them.
    labels : ndarray of str, or None
        The name of each file's class folder, if all lie in one.
    paths : list of Path
        Where each image came from.
    """

    images: Array
    labels: Array | None
    paths: list[Path]

    def __repr__(self) -> str:
        classes = "no" if self.labels is None else len(set(self.labels.tolist()))
        return f"<tmkit.ImageFiles of shape {self.images.shape}, in {classes} classes>"


def read_images(
    source: PathLike | Iterable[PathLike],
    *,
    model: Any = None,
    size: int | tuple[int, int] | None = None,
    colour: bool | None = None,
    progress: bool | None = None,
) -> ImageFiles:
    """Read image files into one array, as the ``tmkit`` command does. Needs the extra ``images``.

    Parameters
    ----------
    source : path or list of paths
        Image files, and folders to search. To train, give one folder with a folder for each class.
        Folders within a class belong to it.
    model : fitted model, optional
        Give it to predict. The images then get the size, channels and scale that it learned from.
    size : int or (height, width), optional
        Each image is stretched to it. By default the median, reduced to about 64 x 64 pixels.
    colour : bool, optional
        By default there are three channels if any image has colour, and else there is no such axis.
    progress : bool, optional
        Show a progress bar. By default a long read shows one on a terminal.

    Returns
    -------
    ImageFiles

    Notes
    -----
    It reads PNG, JPEG, GIF, BMP, TIFF, WebP, AVIF, PNM, JPEG 2000 and ICO. EXIF rotation is
    applied, and colour profiles are not. An animation gives its first frame, with a warning. What
    is transparent is white, or black if all else is white.

    Pixels of 16 bits and floats become 8 bits. White is the first of 1 (for floats), 255 and 65,535
    that the image stays within. A set that fills none of those, such as 12-bit scans, keeps its own
    values.

    Hidden files and the likes of ``Thumbs.db`` are passed over. Other files, empty classes and
    images beside the classes are left out with a warning. A damaged image, one of over 120 million
    pixels, or another format, such as HEIC or a TIFF of colour floats, is an error that names it.
    """
    sources = _paths(source)
    if model is not None:
        if size is not None or colour is not None:
            raise ConfigError("The model sets the size and the colours. Leave those two out.")
        if (form := form_of(model)) is None:
            raise DataError(
                "This model does not read image files: it did not learn from grey or colour images."
            )
        return read_in_form(finding.all_images(sources), form, progress)
    if not (colour is None or isinstance(colour, bool | np.bool_)):
        raise ConfigError(f"colour must be None, True or False, not {colour!r}.")
    sides = _checked_size(size)
    if len(sources) > 1 or not sources[0].is_dir():
        return read_to_learn(finding.all_images(sources), sides, colour, progress)
    if finding.has_parts(sources[0]):
        raise DataError(
            f"{named(sources)} has a part to train on and a part to test on. Read the first by "
            "itself, and after the fit the second, with `model`."
        )
    return read_to_learn(finding.by_class(sources[0])[0], sides, colour, progress)


def read_to_learn(
    listing: Listing, size: tuple[int, int] | None, colour: bool | None, progress: bool | None
) -> ImageFiles:
    from tmkit.image_files.decoding import decoded, in_grey

    paths = listing.paths
    headers = _headers(paths, progress)
    sides = size or usual_size([header.size for header in headers])
    is_grey = all(header.is_grey for header in headers) if colour is None else not colour
    images = _blank(len(paths), sides, 1 if is_grey else 3, np.uint8)
    is_deep = {header.deep for header in headers} in ({"I"}, {"F"})
    values = _blank(len(paths) * is_deep, sides, 1, np.float32)
    whites: set[int | None] = set()

    def read(at: int) -> None:
        picture = decoded(paths[at], sides, "L" if is_grey else "RGB")
        images[at] = picture.pixels if is_deep else _bytes_of(picture)
        if is_deep and picture.values is not None:
            values[at] = picture.values
            whites.update([picture.white] * bool(picture.values.any()))

    _for_each(paths, read, "Reading", progress)
    if whites and (len(whites) > 1 or None in whites or not fills(images.max(), 255)):
        images = values if is_grey else np.repeat(values[..., None], 3, axis=3)
    elif colour is None and not is_grey and all(np.ptp(i, axis=2).max() <= _TINT for i in images):
        images = np.stack([in_grey(each) for each in images])
    return _found(images, listing)


def read_in_form(listing: Listing, form: Form, progress: bool | None) -> ImageFiles:
    from tmkit.image_files.decoding import decoded

    paths, white = listing.paths, form.white
    headers = _headers(paths, progress)
    dtype = np.uint8 if form.is_bytes or form.as_bits else np.float64
    images = _blank(len(paths), form.size, form.n_channels, dtype)

    def read(at: int) -> None:
        images[at] = _on_scale(decoded(paths[at], form.size, _MODES[form.n_channels]), form)

    _for_each(paths, read, "Reading", progress)
    if white is None and not all(header.deep for header in headers):
        warnings.warn(
            f"The model learned from pixels between {form.low:g} and {form.high:g}, so black and "
            "white in 8-bit files are taken for those.",
            stacklevel=3,
        )
    return _found(form.arranged(images), listing)


def _on_scale(picture: "Picture", form: Form) -> Array:
    white, values = form.white, picture.values
    if form.is_bytes:
        return _bytes_of(picture)
    if values is not None and not form.as_bits and (picture.white or 0) <= (white or np.inf):
        return values if form.n_channels == 1 else values[..., None]
    pixels = _bytes_of(picture)
    if white == 1:
        shares = pixels / (255 if pixels.max() > 1 else 1)  # a mask may be saved as 0 and 1
        return np.asarray(shares > 0.5 if form.as_bits else shares)
    low, high = (0, white) if white else (form.low, form.high)
    return np.asarray(low + pixels * ((high - low) / 255))


def _bytes_of(picture: "Picture") -> Array:
    if picture.values is not None and picture.white is None:
        raise DataError(
            f"has pixels from {picture.values.min():g} to {picture.values.max():g}, which do not "
            "show what is black and what is white"
        )
    return picture.pixels


def _headers(paths: Sequence[Path], progress: bool | None) -> list["Header"]:
    """They are quick to read, and show most faults before any time is spent."""
    from tmkit.image_files.decoding import header_of

    headers: list[Header] = []
    _for_each(paths, lambda at: headers.append(header_of(paths[at])), "Checking", progress)
    if several := [path for path, header in zip(paths, headers, strict=True) if header.has_frames]:
        warnings.warn(f"Only the first frame or page is read of {named(several)}.", stacklevel=4)
    return headers


def _for_each(
    paths: Sequence[Path], work: Callable[[int], None], what: str, progress: bool | None
) -> None:
    """After a bad file it goes on for a moment, so that one message names its likes too."""
    from tqdm import tqdm

    faults: list[tuple[Path, Exception]] = []
    is_shown = sys.stderr is not None and sys.stderr.isatty() if progress is None else progress
    deadline, delay = float("inf"), 0 if progress else 1
    with tqdm(paths, what, unit=" images", disable=not is_shown, delay=delay, leave=False) as bar:
        for at, path in enumerate(bar):
            try:
                work(at)
            except (DataError, TooLargeError) as error:
                faults.append((path, error))
                deadline = min(deadline, time.monotonic() + _SECONDS_FOR_MORE_FAULTS)
            if time.monotonic() > deadline:
                break
    if faults:
        lines = [f"{named([path])} {error}." for path, error in faults[:_FAULTS_SHOWN]]
        if rest := len(faults) - len(lines):
            lines.append(f"And so on, for at least {counted(rest, 'more file')}.")
        raise type(faults[0][1])(" ".join(lines))


def _blank(count: int, size: tuple[int, int], n_channels: int, dtype: Any) -> Array:
    n_bytes = count * size[0] * size[1] * n_channels * np.dtype(dtype).itemsize
    what = f"Reading {counted(count, 'image')} of {size[1]:,} x {size[0]:,} pixels"
    require_memory(n_bytes, what, "Read fewer, or at a smaller size.")
    return np.empty((count, *size, *[n_channels] * (n_channels > 1)), dtype)


def _found(images: Array, listing: Listing) -> ImageFiles:
    labels = None if listing.labels is None else np.array(listing.labels, object)
    return ImageFiles(images, labels, listing.paths)


def _paths(source: Any) -> list[Path]:
    is_one = isinstance(source, str | os.PathLike) or not isinstance(source, Iterable)
    given = [source] if is_one else list(source)
    for each in given:
        if not isinstance(each, str | os.PathLike):
            raise DataError(f"read_images takes paths, not a {type(each).__name__}.")
    if not given:
        raise DataError("The list of image files is empty.")
    return list(map(Path, given))


def _checked_size(size: Any) -> tuple[int, int] | None:
    if size is None:
        return None
    sides = tuple(size) if isinstance(size, tuple | list) else (size, size)
    if len(sides) != 2 or not all(is_whole(side) and side >= 1 for side in sides):
        raise ConfigError(f"size must be a number of pixels, or (height, width), not {size!r}.")
    return int(sides[0]), int(sides[1])
