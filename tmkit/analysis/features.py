"""What each of a machine's features says about the user's data."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tmkit.analysis.subject import Subject, dense
from tmkit.base.arguments import require_whole
from tmkit.base.errors import ConfigError
from tmkit.descriptions.bit import Bit, Places
from tmkit.descriptions.layout import AXIS_NAMES
from tmkit.plugin import Window

_BITS_AT_A_TIME = 1 << 24


class _Flags(Sequence[Bit]):
    """Made when asked for, since there may be millions."""

    def __init__(self, count: int, names: list[str] | None) -> None:
        self.count_, self.names = count, names

    def __len__(self) -> int:
        return self.count_

    def __getitem__(self, index: Any) -> Any:
        number = range(self.count_)[index]
        return Bit(self.names[number] if self.names else f"x{number}", "flag", number)


def features_of(subject: Subject) -> Sequence[Bit] | None:
    """None for graphs and other inputs whose clauses only the layer can put into words."""
    model = subject.clause_model
    if window := subject.layout.window:
        return _window_features(window, model.meanings, model.names.features)
    if subject.layout.is_row:
        return model.meanings or _Flags(subject.n_features, model.names.features)
    return None


def columns_with_gaps(subject: Subject) -> frozenset[str]:
    """The columns that had missing values in training."""
    return frozenset(bit.column for bit in subject.clause_model.meanings if bit.kind == "missing")


def closed_columns(subject: Subject, x: Any, certain: bool = False) -> dict[str, list[Bit]]:
    """The bits of each column of categories in which every value sets a bit.

    Where the encoder cannot say, that is taken to be so, unless it must be `certain` or a row of
    `x` shows otherwise.
    """
    bits = subject.clause_model.meanings if subject.layout.is_row else ()
    places: dict[str, list[int]] = {}
    for number, bit in enumerate(bits):
        if bit.kind in ("equals", "missing") and bit.part is None:
            places.setdefault(bit.column, []).append(number)
    # A Boolean column has a bit for True alone.
    places = {c: p for c, p in places.items() if sum(bits[n].kind == "equals" for n in p) > 1}
    known, with_others = subject.stand_ins.new_category, subject.stand_ins.with_others
    doubtful = [c for c in places if c not in known and not certain and c not in with_others]
    step = max(1, _BITS_AT_A_TIME // subject.n_features)
    for start in range(0, x.shape[0] if doubtful and x is not None else 0, step):
        rows = dense(x[start : start + step])
        doubtful = [column for column in doubtful if rows[:, places[column]].any(axis=1).all()]
    closed = {*known, *doubtful}
    return {c: [bits[number] for number in found] for c, found in places.items() if c in closed}


def _window_features(window: Window, planes: Sequence[Bit], names: list[str] | None) -> list[Bit]:
    places, features = Places(planes), []
    for number, (channel, *cell) in enumerate(np.ndindex(window.channels, *window.size)):
        offset = np.multiply(cell, window.dilation or 1).tolist()
        if planes:
            features.append(places.bit(channel, offset))
        else:
            place = [channel] * (window.channels > 1) + offset
            column = names[number] if names else f"x[{','.join(map(str, place))}]"
            features.append(Bit(column, "flag", number))
    for axis, name in enumerate(AXIS_NAMES[len(window.size)]):
        firsts = window.thresholds(axis) * position_step(window, places, axis)
        features += [Bit(name, "at_least", first) for first in firsts.tolist()]
    return features


def position_step(window: Window, places: Places, axis: int) -> int:
    """How much a rule's `row` or `column` grows from one patch to the next.

    Beside cells that are named by their pixels, it counts pixels too. Otherwise it counts patches.
    """
    return places.cell * window.stride[axis] if places.cell > 1 else 1


def planes_of(subject: Subject) -> Sequence[Bit]:
    """What each plane of an image means, where an encoder made them."""
    if subject.layout.window:
        return subject.clause_model.meanings
    return getattr(subject.encoder, "planes_", ())


def patch_shape_of(subject: Subject, given: Sequence[int] | None = None) -> tuple[int, ...] | None:
    """(channels, *size) of the features that are pixels, if any are known to be."""
    if window := subject.layout.window:
        if given is not None:
            raise ConfigError(
                f"shape is for a flat input; a {subject.input_name} one has its window."
            )
        return window.channels, *window.size
    if subject.layout.shape is None or (given is None and subject.layout.table is not None):
        return None
    declared = subject.layout.shape
    if given is None and len(declared) in (2, 3, 4) and not hasattr(subject.encoder, "planes_"):
        given = declared
    if given is None:
        if not hasattr(subject.encoder, "planes_"):
            return None
        return tuple(subject.encoder.shape_)
    lengths = tuple(np.atleast_1d(given).tolist())
    for length in lengths:
        require_whole(length, "Each length in shape")
    if math.prod(lengths) != subject.n_features or len(lengths) > 4:
        raise ConfigError(
            f"shape {lengths} is not that of an image of the model's {subject.n_features:,} bits."
        )
    return lengths if len(lengths) > 2 else (1, *lengths)
