"""From a batch's own symbols and types to the numbers that one machine has for them."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmkit.graphs import GraphArrays, Label, Labels, node_rows
from tmkit.plugin import Array, DataError, PackedBits, as_array, state_array
from tmkit_graph.codes import Codes
from tmkit_graph.options import GraphOptions

_NAMES_SHOWN = 10
_TABLE_KEYS = (
    "n_features",
    "symbols",
    "n_edge_types",
    "edge_type_names",
    "n_node_types",
    "node_type_names",
    "types_by_number",
)


def infer_tables(options: GraphOptions, graphs: GraphArrays) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if options.n_features is None and graphs.features is not None:
        found["n_features"] = graphs.features.n_bits - options.n_unread
    elif options.n_features is None:
        found["symbols"] = graphs.symbols.names if graphs.symbols else ()
    for item, types in ("edge", graphs.edge_types), ("node", graphs.node_types):
        if getattr(options, f"n_{item}_types") is None:
            found |= (
                {f"{item}_type_names": types.names}
                if types and types.names
                else {f"n_{item}_types": 1}
            )
            if types and types.names and _all_words(types.names):
                found["types_by_number"] = False  # nobody chose this table's order
    return found


def write_tables(options: GraphOptions) -> Array:
    """For the state dict, which means nothing under other tables. It holds only arrays."""
    text = json.dumps({key: getattr(options, key) for key in _TABLE_KEYS})
    return np.frombuffer(text.encode(), np.uint8).copy()


def read_tables(octets: Any) -> dict[str, Any]:
    try:
        array = as_array(octets, "tables")
        text = state_array({"tables": array}, "tables", (array.size,), (0, 255), np.uint8)
        tables = json.loads(text.tobytes())
        return {key: tables[key] for key in _TABLE_KEYS}
    except (ValueError, KeyError, TypeError, RecursionError):
        raise DataError("The state's 'tables' are not those of a graph machine.") from None


def type_numbers(
    types: Labels | None, count: int, table: Sequence[Label], item: str, by_number: bool
) -> NDArray[np.int32]:
    """The types of `count` edges or nodes. With `by_number`, integers count through the names."""
    if types is not None:
        numbered = all(isinstance(name, int) for name in types.names)
        if numbered and by_number and not isinstance(table, range) and _all_words(table):
            table = range(len(table))
        return _numbers(types, table, f"{item} type", f"{item}_type_names")
    if count and len(table) > 1:
        raise DataError(
            f"The {item}s have no types, and this machine has {len(table)}: {_listed(table)}. "
            f"Give the batch {item}_types."
        )
    return node_rows(count, 1, np.int32)[:, 0]


def node_bits(
    graphs: GraphArrays, symbols: Sequence[Label] | None, codes: Codes, n_unread: int
) -> PackedBits:
    """Each node's own features: those it brought, or the OR of its symbols' codes."""
    if graphs.n_nodes and graphs.features is not None:
        if symbols is not None:
            raise DataError("The nodes have features, but this machine takes symbols.")
        if graphs.features.n_bits != codes.size + n_unread:
            raise DataError(
                f"The nodes have {graphs.features.n_bits} features, but this machine has "
                f"{codes.size + n_unread}. Encode them the same way as the training data."
            )
        return _first_bits(graphs.features, codes.size) if n_unread else graphs.features
    if graphs.n_nodes and symbols is None:
        raise DataError(
            f"This machine takes {codes.size} features per node, and the nodes have none. To use "
            "symbols, leave input.n_features out, or list them in input.symbols."
        )
    if graphs.n_nodes and symbols and graphs.symbols is None:
        raise DataError(
            f"The batch was made without symbols, and this machine has {_listed(symbols)}."
        )
    words = node_rows(graphs.n_nodes, -(-codes.size // 64), np.uint64)
    if symbols is not None and graphs.symbols is not None and graphs.symbol_starts is not None:
        held = _numbers(graphs.symbols, symbols, "symbol", "symbols")
        first_word = np.repeat(
            np.arange(len(words)) * words.shape[1], np.diff(graphs.symbol_starts)
        )
        for column in codes.positions.T:
            bit = np.uint64(1) << (column & 63).astype(np.uint64)
            np.bitwise_or.at(words.reshape(-1), first_word + (column >> 6)[held], bit[held])
    return PackedBits(words, codes.size)


def _first_bits(bits: PackedBits, count: int) -> PackedBits:
    words = bits.words[:, : -(-count // 64)].copy()
    words[:, -1] &= ~np.uint64(0) >> np.uint64(-count % 64)
    return PackedBits(words, count)


def _numbers(labels: Labels, table: Sequence[Label], what: str, option: str) -> NDArray[np.int32]:
    if isinstance(table, range):
        places = [name if isinstance(name, int) and name in table else -1 for name in labels.names]
    else:
        place = {name: i for i, name in enumerate(table)}
        places = [place.get(name, -1) for name in labels.names]
    numbers = np.array(places, np.int32)[labels.ids]
    if len(numbers) and numbers.min() < 0:
        raise DataError(
            f"Unknown {what} {labels.names[labels.ids[numbers.argmin()]]!r}: this machine has "
            f"{_listed(table)}. List every {what} in input.{option} when you build it."
        )
    return numbers


def _all_words(table: Sequence[Label]) -> bool:
    return all(isinstance(name, str) for name in table)


def _listed(table: Sequence[Label]) -> str:
    more = f" and {len(table) - _NAMES_SHOWN:,} more" if len(table) > _NAMES_SHOWN else ""
    return (", ".join(map(repr, table[:_NAMES_SHOWN])) or "none") + more
