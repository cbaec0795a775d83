"""What an estimator does of its own accord with graphs."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from tmkit import ConfigError, GraphBatch
from tmkit.base.wording import listed
from tmkit.data.arrays import starts_of
from tmkit.descriptions.nodes import is_total
from tmkit.encoders import EncodingWarning, GraphEncoder
from tmkit.encoders._problems import announce
from tmkit.graphs import Labels, arrays_of
from tmkit.graphs.attributes import raw_graphs
from tmkit.sklearn._config import Config, input_of

_INPUT = {"depth": 2, "message_encoding": "one_hot"}
_BANK = {"s": 3.0, "max_included_literals": 8}
_CLAUSES, _FEWEST_BY_OUTPUT = 160, 20
_NODES_IN_ALL, _MOST_EPOCHS = 300_000, 60


def choose_input(config: Config, X: Any, choice: Any) -> bool:
    """Returns whether `X` is graphs to encode. Unless asked, a `GraphBatch` goes in as it is."""
    if choice is None:
        encodes = raw_graphs(X) is not None
    else:
        encodes = isinstance(getattr(choice, "estimator", choice), GraphEncoder)
    if encodes or isinstance(X, GraphBatch):
        config["input"].setdefault("type", "graph")
    return encodes


def take_defaults(config: Config, n_outputs: int) -> None:
    """Those that the user has left open. Messages grow with the square of the clauses."""
    if input_of(config).site != "node":
        raise ConfigError(f"Graphs need the graph input, not {config['input']['type']}.")
    if config["input"]["type"] == "graph":
        config["input"] = _INPUT | config["input"]
    is_shared = config["output"].get("type") == "coalesced"
    each = max(_FEWEST_BY_OUTPUT, _CLAUSES // n_outputs // 2 * 2)
    config["bank"].setdefault("n_clauses", each * n_outputs if is_shared else each)
    if config["bank"].get("type", "standard") == "standard":
        config["bank"] = _BANK | config["bank"]


def leave_totals_to_the_refit(config: Config, encoder: Any) -> None:
    """They hold at every node, so clauses would learn graphs by heart from them, and no pattern."""
    if isinstance(encoder, GraphEncoder) and config["input"]["type"] == "graph":
        n_totals = sum(map(is_total, encoder.bits_))
        config["input"].setdefault("n_unread", min(n_totals, len(encoder.bits_) - 1))


def default_epochs(encoder: Any, bits: Any) -> int | None:
    """None for other data."""
    if not isinstance(encoder, GraphEncoder):
        return None
    return min(_MOST_EPOCHS, max(3, math.ceil(_NODES_IN_ALL / bits.n_nodes)))


def without_new_labels(batch: GraphBatch, layer: Config) -> GraphBatch:
    """A bare machine refuses a symbol or an edge type that its tables lack."""
    graphs = given = arrays_of(batch)
    known = _known(graphs.symbols, layer.get("symbols"), "symbol")
    if known is not None and graphs.symbols and graphs.symbol_starts is not None:
        starts = starts_of(known)[graphs.symbol_starts]
        graphs = replace(
            graphs, symbols=graphs.symbols.take(known.nonzero()[0]), symbol_starts=starts
        )
    if (known := _known(graphs.edge_types, layer.get("edge_type_names"), "edge type")) is not None:
        graphs = graphs.with_edges(known)
    return batch if graphs is given else GraphBatch(graphs)


def _known(labels: Labels | None, table: Any, what: str) -> Any:
    """None if all are. Numbers in place of words are left to the machine, to read or refuse."""
    if labels is None or not table:
        return None
    sorts, table = set(map(type, table)), set(table)
    is_new = np.array([type(name) in sorts and name not in table for name in labels.names], bool)
    if not (new := is_new[labels.ids]).any():
        return None
    names = [labels.names[number] for number in np.unique(labels.ids[new]).tolist()]
    announce([EncodingWarning(f"Training had no {what} {listed(names)}, so it is left out.")])
    return ~new
