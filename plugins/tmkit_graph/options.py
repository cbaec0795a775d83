"""The options of the graph input."""

from collections import Counter
from typing import Annotated, Literal

from pydantic import Field, model_validator

from tmkit.graphs import Label
from tmkit.plugin import Options

MAX_SIZE = 1 << 28  # as many features as a machine can have

Encoding = Literal["random", "double_hashing", "one_hot"]
Size = Annotated[int, Field(ge=1, le=MAX_SIZE)]
CodeBits = Annotated[int, Field(ge=1, le=64)]
TypeNames = Annotated[tuple[Label, ...], Field(min_length=1)]


class GraphOptions(Options):
    depth: int = Field(1, ge=1, le=1024)
    n_features: Size | None = None  # of a node itself
    n_unread: int = Field(0, ge=0, le=MAX_SIZE)  # further features, which follow those
    symbols: tuple[Label, ...] | None = None  # None: nodes bring their own features
    symbol_encoding: Encoding = "one_hot"
    symbol_size: Size = 128
    symbol_bits: CodeBits = 2
    message_encoding: Encoding = "random"
    message_size: Size = 256
    message_bits: CodeBits = 2
    n_edge_types: Size | None = None
    edge_type_names: TypeNames | None = None  # None: the integers from 0
    n_node_types: Size | None = None
    node_type_names: TypeNames | None = None
    types_by_number: bool | None = None  # None: yes, unless a table of names is inferred
    shared_node_draw: bool = False

    fixed = frozenset(
        {
            "depth",
            "n_features",
            "n_unread",
            "symbols",
            "symbol_encoding",
            "symbol_size",
            "symbol_bits",
        }
        | {"message_encoding", "message_size", "message_bits"}
        | {"n_edge_types", "edge_type_names", "n_node_types", "node_type_names"}
    )
    inferred = frozenset({"n_features", "n_edge_types", "n_node_types"})

    @model_validator(mode="after")
    def _fit_together(self) -> "GraphOptions":
        _check_code("symbol", self.symbol_encoding, self.symbol_size, self.symbol_bits)
        _check_code("message", self.message_encoding, self.message_size, self.message_bits)
        for key in ("symbols", "edge_type_names", "node_type_names"):
            for name, count in Counter(getattr(self, key) or ()).most_common(1):
                if count > 1:
                    raise ValueError(f"{key} has {name!r} more than once")
        if self.symbols is not None and self.n_unread:
            raise ValueError("n_unread needs nodes with features, not symbols")
        if self.symbols is not None:
            # Graphs of structure alone have no symbols, and get one feature that is never set.
            one_hot = self.symbol_encoding == "one_hot"
            size = max(1, len(self.symbols)) if one_hot else self.symbol_size
            self._derive("n_features", size, "symbols" if one_hot else "symbol_size")
        if self.edge_type_names:
            self._derive("n_edge_types", len(self.edge_type_names), "edge_type_names")
        if self.node_type_names:
            self._derive("n_node_types", len(self.node_type_names), "node_type_names")
        return self

    def _derive(self, key: str, value: int, source: str) -> None:
        if getattr(self, key) not in (None, value):
            raise ValueError(f"{key} is {getattr(self, key)}, but {source} makes it {value}")
        object.__setattr__(self, key, value)


def _check_code(item: str, encoding: Encoding, size: int, bits: int) -> None:
    if encoding == "random" and bits > size:
        raise ValueError(f"{item}_bits is {bits}, more than the {item}_size of {size}")
    if encoding == "double_hashing" and size < 3:
        raise ValueError(f"double_hashing needs a {item}_size of at least 3")
