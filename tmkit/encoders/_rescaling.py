"""Images whose pixels are on another scale than those of training."""

import math

import numpy as np

from tmkit import DataError
from tmkit.encoders._pixels import USUAL_WHITES, Images, are_whole, is_picture
from tmkit.encoders._problems import EncodingWarning, announce

Range = tuple[float, float]

_FAR = 8  # times the training range
_MANY_IMAGES = 32
_WILD_SHARE = 0.01  # so few pixels out of range are outliers, and count as black or white


def as_in_training(images: Images, trained: Range, had_fractions: bool) -> Images:
    """Converted if both scales are plain to see, and else refused if they surely differ.

    A few series may just be quiet or loud, and a few pictures dark, so they draw only a notice.
    """
    if not images.size:
        return images
    low, high = new = float(images.min()), float(images.max())
    if not math.isfinite(low) or not math.isfinite(high):
        return images  # the encoder will name the image
    are_pictures = is_picture(*images.shape[2:])
    if are_pictures and (converted := _converted(images, new, trained, had_fractions)) is not None:
        return converted
    if found := _difference(images, new, trained):
        problem, is_sure = found
        message = f"{problem} Scale images in the same way for both."
        is_too_bright = high > trained[1] + _FAR * (trained[1] - trained[0])
        if is_sure and ((are_pictures and is_too_bright) or len(images) >= _MANY_IMAGES):
            raise DataError(message)
        announce([EncodingWarning(message)])
    return images


def _white_of(trained: Range) -> int | None:
    """Of the usual format that the training images filled, if any."""
    low, high = trained
    whites = USUAL_WHITES if high.is_integer() else (1,)
    return next((white for white in whites if low >= 0 and white / 4 < high <= white), None)


def _converted(images: Images, new: Range, trained: Range, had_fractions: bool) -> Images | None:
    (low, high), wanted = new, _white_of(trained)
    if wanted is None:
        return None
    # Up to here they may be on the scale of training already: masks, or small counts.
    doubtful = 0 if wanted != 1 else 1 if had_fractions else _FAR
    if images.dtype == np.uint8 and high > doubtful and wanted != 255:
        return images / 255 if wanted == 1 else images * np.uint16(257)
    if wanted == 1 or low < 0 or high > 1 or are_whole(images):
        return None
    # Only what was bytes is surely from 0 to 1, and not just dark.
    levels = np.multiply(images, 255, dtype=np.float32)
    whole = np.rint(levels)
    if np.abs(levels - whole).max() > 1e-3:
        return None
    return whole.astype(np.uint8) if wanted == 255 else whole.astype(np.uint16) * np.uint16(257)


def _difference(images: Images, new: Range, trained: Range) -> tuple[str, bool] | None:
    """A sentence that says it, and whether chance could not explain it."""
    (low, high), (least, most) = new, trained
    tops = f"These pixels reach {high:g}, and those in training {most:g}."
    bottoms = f"These pixels start at {low:g}, and those in training at {least:g}."
    are_shares = most > _FAR and 0 < high <= 1 and not are_whole(images)
    if are_shares or (most > _FAR * 255 and high > 0 and images.dtype == np.uint8):
        return tops, most.is_integer()  # or it was itself an outlier among fractions
    # These would be converted beside other images, and by themselves could be on either scale.
    if _white_of(trained) == 1:
        is_doubtful = images.dtype == np.uint8 and 1 < high <= _FAR
    else:
        is_doubtful = most > _FAR and high == 1 and images.dtype.kind == "f"
    if is_doubtful:
        return tops, False
    if high > (far := most + _FAR * (most - least)) > most:
        return tops, bool((images > far).mean() > _WILD_SHARE)
    if least >= 0:
        below = -max(high, 0) / _FAR
        return (bottoms, bool((images < below).mean() > _WILD_SHARE)) if low < below else None
    # A few bright images may have no negative pixel, but then none that is exactly 0 either.
    is_telling = low >= 0 and high > 0 and (low == 0 or len(images) >= _MANY_IMAGES)
    if is_telling and least < -max(most, 0) / _FAR:
        return bottoms, high <= 1 and -least < _FAR * most
    return None
