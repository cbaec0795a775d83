"""The graph machine, whose clauses match at nodes and send messages along edges."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from tmkit import DataError, GraphBatch
from tmkit.graphs import GraphArrays, Label, arrays_of
from tmkit.torch._base import plain
from tmkit.torch._classifiers import CoalescedTsetlinMachine
from tmkit.torch._clauses import Names
from tmkit.torch._module import Settings


class GraphTsetlinMachine(CoalescedTsetlinMachine):
    """A `CoalescedTsetlinMachine` on a `tmkit.GraphBatch`, with the options of the graph input.

    Each layer after the first sees one edge further. The first batch supplies the names of symbols
    and types that are not given. A state dict keeps them in its ``_metadata``; a model that is
    loaded without them refuses graphs that use names.

    Attributes
    ----------
    n_node_features : int
        The argument ``n_features``, which counts a node's own bits. The attribute ``n_features``
        counts the bits of its messages too.
    msg_bits : Tensor
        A buffer: the bits that each clause sets in a message.
    """

    _saved_sizes = ("n_features", "n_node_features")
    _saved_settings = (
        *CoalescedTsetlinMachine._saved_settings,
        *("symbols", "edge_type_names", "n_edge_types", "node_type_names", "n_node_types"),
        *("message_size", "_types_by_number", "_tables_are_open"),
    )

    msg_bits: Tensor

    def __init__(
        self,
        n_features: int | None,
        n_outputs: int,
        n_clauses: int,
        T: float,
        s: Any = 10.0,
        *,
        depth: int = 1,
        message_size: int = 256,
        message_bits: int = 2,
        message_encoding: str = "random",
        n_edge_types: int = 1,
        n_node_types: int = 1,
        shared_node_draw: bool = False,
        edge_type_names: Sequence[Label] | None = None,
        node_type_names: Sequence[Label] | None = None,
        symbols: Sequence[Label] | None = None,
        **kwargs: Any,
    ) -> None:
        self.depth, self.message_encoding = plain(depth), message_encoding
        self.edge_type_names, self.node_type_names, self.symbols = (
            None if names is None else [plain(name) for name in names]
            for names in (edge_type_names, node_type_names, symbols)
        )
        self.n_edge_types = _count(self.edge_type_names, n_edge_types)
        self.n_node_types = _count(self.node_type_names, n_node_types)
        one_hot = message_encoding == "one_hot"
        self.message_size = plain(n_clauses * self.n_edge_types if one_hot else message_size)
        self.message_bits = {"one_hot": 1, "double_hashing": 2}.get(message_encoding, message_bits)
        self.shared_node_draw = bool(shared_node_draw)
        self.n_node_features = plain(n_features)
        if n_features is None and self.symbols is not None:
            self.n_node_features = max(1, len(self.symbols))
        self._types_by_number, self._tables_are_open = True, True
        own = self.n_node_features
        total = None if own is None else own + (self.depth - 1) * self.message_size
        super().__init__(total, n_outputs, n_clauses, T, s, **kwargs)

    def _input_slot(self) -> Settings:
        names = ["depth", "symbols", "message_encoding", "message_size", "message_bits"]
        names += ["n_edge_types", "edge_type_names", "n_node_types", "node_type_names"]
        return {name: getattr(self, name) for name in names} | {
            "type": "graph",
            "n_features": 1 if self.n_node_features is None else self.n_node_features,
            "types_by_number": self._types_by_number,
            "shared_node_draw": self.shared_node_draw,
        }

    def _dtypes(self, state: Mapping[str, Any]) -> dict[str, torch.dtype]:
        return super()._dtypes(state) | {"msg_bits": torch.int64}

    def _sizes_in(self, state: Mapping[str, Tensor]) -> Settings:
        sizes = super()._sizes_in(state)
        inboxes = (self.depth - 1) * self.message_size
        return sizes and sizes | {"n_node_features": sizes["n_features"] - inboxes}

    def _take_state(self, given: Mapping[str, Tensor], saved: Settings) -> None:
        # Learned clauses mean nothing under the symbols of whichever batch comes next.
        closed = (
            {"_tables_are_open": False} if "ta_state" in given and given["ta_state"].numel() else {}
        )
        if self.is_initialized and saved.get("n_features") not in (None, self.n_features):
            raise DataError(
                f"The state has {saved['n_features']} features, inboxes included, and this model "
                f"has {self.n_features}."
            )
        super()._take_state(given, closed | saved)

    def _rows(self, x: Any) -> Any:
        graphs = arrays_of(x)
        if self._tables_are_open:
            self._take_tables(graphs)
        return x

    def _take_tables(self, graphs: GraphArrays) -> None:
        found: Settings = {"_tables_are_open": False}
        own, inbox, state = self.n_node_features, self.message_size, self._learned()
        if graphs.features is not None:
            own = own or graphs.features.n_bits
        elif self.symbols is None:
            found["symbols"] = list(graphs.symbols.names if graphs.symbols else ())
            own = own or max(1, len(found["symbols"]))
        for item, types in ("edge", graphs.edge_types), ("node", graphs.node_types):
            names, count = list(types.names if types else ()), getattr(self, f"n_{item}_types")
            unnamed = getattr(self, f"{item}_type_names") is None
            numbered = all(name in range(count) for name in names)
            if unnamed and not numbered and count in (1, len(names)):
                found |= {f"{item}_type_names": names, f"n_{item}_types": len(names)}
                found["_types_by_number"] = False  # nobody chose this order
        if self.message_encoding == "one_hot" and "n_edge_types" in found:
            inbox = self.n_clauses * found["n_edge_types"]
            del state["msg_bits"]
        total = own + (self.depth - 1) * inbox
        if self.n_features not in (None, total):
            raise DataError(
                f"The graphs have the edge types {found['edge_type_names']}, and this model's "
                f"inboxes were sized for one. Build it with n_edge_types={found['n_edge_types']}."
            )
        sizes = {"n_node_features": own, "message_size": inbox, "n_features": total}
        self._rebuild(found | sizes, state)

    def node_clause_outputs(self, g: GraphBatch) -> Tensor:
        """Whether each clause matches at each node, (nodes, clauses)."""
        with self._evaluating(g) as (machine, graphs):
            return self._tensor(machine.node_clause_outputs(graphs))

    def node_messages(self, g: GraphBatch, layer: int) -> Tensor:
        """Every node's inbox in a layer from 1 to depth - 1, (nodes, message_size)."""
        with self._evaluating(g) as (machine, graphs):
            return self._tensor(machine.node_messages(graphs, layer))

    def clause_outputs(self, literals: Any, empty_value: bool | None = None) -> Tensor:
        """Takes a `GraphBatch`: a node's literals depend on the clauses themselves."""
        learning = self.training if empty_value is None else empty_value
        with self._evaluating(literals) as (machine, graphs):
            return self._outputs(machine.clause_outputs(graphs, learning))

    def default_feature_names(self) -> list[str]:
        count = self._require_features()
        return self._machine().literal_names()[:count]

    def _feature_names(self, given: Names) -> list[str]:
        names = self.feature_names if given is None else given
        if names is not None and len(names) == self.n_node_features:
            names = [*names, *self.default_feature_names()[len(names) :]]
        return super()._feature_names(names)

    def _expression(self, machine: Any, clause: int, names: list[str], joiner: str) -> str:
        return str(machine.clause_expression(clause, names)).replace(" AND ", joiner)


def _count(names: list[Label] | None, given: int) -> int:
    """The default of 1 gives way to a list of names. The core refuses any other mismatch."""
    return len(names) if names and given == 1 else int(plain(given))
