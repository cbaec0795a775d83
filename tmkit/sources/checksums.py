"""Tells one data set from another, whatever container or backend holds it."""

import os
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from tmkit.base.types import Array
from tmkit.data.bits import PackedBits
from tmkit.data.sparse_bits import SparseBits
from tmkit.sources.dataset import Dataset

_BYTES_AT_A_TIME = 1 << 26  # Ctrl-C is heard between them
_BITS_AT_A_TIME = 1 << 22


class Checksum:
    """Each array has a sum of its own, so that rows may be added in blocks of any size."""

    def __init__(self) -> None:
        self._sums: defaultdict[str, int] = defaultdict(int)

    def add(self, data: Dataset) -> "Checksum":
        self.add_array("targets", data.targets)
        for name, values in ("counted", data.counted), ("chances", data.chances):
            if values is not None:
                self.add_array(name, values)
        for name, values in _arrays(data.examples):
            self.add_array(name, values)
        return self

    def add_array(self, name: str, values: Array) -> None:
        octets = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
        for start in range(0, len(octets), _BYTES_AT_A_TIME):
            piece = octets[start : start + _BYTES_AT_A_TIME]
            self._sums[name] = zlib.crc32(piece.data, self._sums[name])

    def value(self) -> int:
        return zlib.crc32(repr(sorted(self._sums.items())).encode())


def _arrays(examples: Any) -> Iterator[tuple[str, Array]]:
    if is_dataclass(geometry := examples.geometry()):
        for field in fields(geometry):
            value = getattr(geometry, field.name)
            if isinstance(value, PackedBits):
                yield from _of_bits(value)
            elif isinstance(value, np.ndarray):
                yield field.name, value
        return
    start, step = 0, 1
    while start < len(examples):
        try:
            sites = examples.sites(np.arange(start, min(start + step, len(examples))))
        except NotImplementedError:  # nothing shows its bits, so it equals no other data
            yield "unknown", np.frombuffer(os.urandom(8), np.uint8)
            return
        yield "sites", np.diff(sites.group_starts)
        yield from _of_bits(sites.bits)
        start += step
        step = max(1, step * _BITS_AT_A_TIME // max(1, len(sites.bits) * sites.bits.n_bits))


def _of_bits(bits: PackedBits) -> Iterator[tuple[str, Array]]:
    if isinstance(bits, SparseBits):
        yield "lengths", np.diff(bits.starts)
        yield "features", bits.features
    else:
        yield "words", bits.words
