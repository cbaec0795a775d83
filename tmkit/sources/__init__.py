"""Where the rows of `fit` come from: memory, a memory-mapped file, or a stream of chunks.

A source knows a machine only through `protocols`, so it can be read without the core.
"""

from typing import Any

from tmkit.base.errors import DataError
from tmkit.data.mapped_rows import is_mapped
from tmkit.sources.changing import Changing, ChangingRows
from tmkit.sources.in_memory import InMemory
from tmkit.sources.mapped import Mapped
from tmkit.sources.protocols import Source
from tmkit.sources.stream import Stream


def open_source(x: Any, y: Any, sample_weight: Any, epochs: int) -> Source:
    if isinstance(x, ChangingRows):
        return Changing(x, y, sample_weight)
    if y is not None:
        return (Mapped if is_mapped(x) else InMemory)(x, y, sample_weight)
    if sample_weight is not None:
        raise DataError("y is missing. Chunks carry their own weights, as (x, y, sample_weight).")
    return Stream(x, epochs)
