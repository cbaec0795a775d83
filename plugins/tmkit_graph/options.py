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
    depth: int = Field(
        1,
        ge=1,
        le=1024,
        description="Layers. In each after the first, a clause reads which clauses matched at the "
        "node's neighbours, and so reaches one edge further.",
    )
    n_features: Size | None = Field(
        None,
        description="Bits of a node itself. Given without `symbols`, it means that nodes bring "
        "features.",
    )
    n_unread: int = Field(
        0,
        ge=0,
        le=MAX_SIZE,
        description="Further features of each node, after those, which clauses do not see.",
    )
    symbols: tuple[Label, ...] | None = Field(
        None, description="Every symbol that a node may have. By default those of the first data."
    )
    symbol_encoding: Encoding = Field(
        "one_hot", description="Whether each symbol has a bit of its own, or a hashed code."
    )
    symbol_size: Size = Field(128, description="Bits of a node, if symbols are hashed.")
    symbol_bits: CodeBits = Field(2, description="Bits that a symbol's `random` code sets.")
    message_encoding: Encoding | None = Field(
        None,
        description="`one_hot` gives each clause and edge type a bit of the inbox. The others hash "
        "them, and collide once clauses × edge types × bits nears `message_size`. By default "
        "`one_hot`, but `random` at depth 1 or if `message_size` or `message_bits` is given.",
    )
    message_size: Size = Field(256, description="Bits of an inbox, if messages are hashed.")
    message_bits: CodeBits = Field(2, description="Bits that a message's `random` code sets.")
    n_edge_types: Size | None = Field(
        None, description="How many types of edge there are. With one, edges may come without."
    )
    edge_type_names: TypeNames | None = Field(
        None,
        description="Their names. By default those of the first data or, if `n_edge_types` is "
        "given, the integers from 0.",
    )
    n_node_types: Size | None = Field(
        None,
        description="How many types of node there are. Clause j matches only nodes of type j mod "
        "this number, so there must be as many clauses.",
    )
    node_type_names: TypeNames | None = Field(
        None, description="Their names, with the same default as for edges."
    )
    types_by_number: bool | None = Field(
        None,
        description="Integer types count through a table of names, which so names them in rules. "
        "By default they do, unless the names came from the data.",
    )
    shared_node_draw: bool = Field(
        False, description="All of a graph's feedback to one clause comes from the same node."
    )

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
        hashes = self.depth == 1 or {"message_size", "message_bits"} & self.model_fields_set
        encoding: Encoding = self.message_encoding or ("random" if hashes else "one_hot")
        object.__setattr__(self, "message_encoding", encoding)
        _check_code("symbol", self.symbol_encoding, self.symbol_size, self.symbol_bits)
        _check_code("message", encoding, self.message_size, self.message_bits)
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
