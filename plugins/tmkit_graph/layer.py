"""The graph input: its tables, codes and the names in its rules."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from tmkit.graphs import GraphBatch, Label, NodeLayout, arrays_of, node_rows
from tmkit.plugin import (
    Array,
    ConfigError,
    DataError,
    Flags,
    GraphGeometry,
    InputLayer,
    Integers,
    Layout,
    Packer,
    State,
    draws,
    pack_bits,
)
from tmkit_graph.codes import Codes
from tmkit_graph.examples import GraphExamples
from tmkit_graph.names import causes_by_bit
from tmkit_graph.options import MAX_SIZE, GraphOptions
from tmkit_graph.tables import (
    infer_tables,
    node_bits,
    read_tables,
    type_numbers,
    write_tables,
)


class GraphInput(InputLayer):
    """Graphs in a `GraphBatch`. A clause is matched at every node, and fires if any node fits."""

    name = "graph"
    Options = GraphOptions
    site = "node"

    def __init__(self, options: Any) -> None:
        self.options = options
        self._edge_types: Sequence[Label] = options.edge_type_names or range(options.n_edge_types)
        self._node_types: Sequence[Label] = options.node_type_names or range(options.n_node_types)

    @classmethod
    def infer(cls, options: GraphOptions, x: Any) -> dict[str, Any]:
        return infer_tables(options, arrays_of(x))

    @classmethod
    def infer_from_state(
        cls, options: GraphOptions, n_features: int, state: State
    ) -> dict[str, Any]:
        """Without tables there is one type of each, and data that has more is refused."""
        if "tables" in state:
            return read_tables(state["tables"])
        found = {"n_edge_types": 1, "n_node_types": 1}
        if options.depth == 1 or options.message_encoding != "one_hot":
            found["n_features"] = n_features - (options.depth - 1) * options.message_size
        return found

    def check_sharding(self) -> None:
        raise ConfigError(
            "A graph's messages tie its clauses together: each reads what the others send."
            if self.options.depth > 1
            else "The graph input lays out its message codes over all the clauses, at depth 1 too."
        )

    def attach(self, n_clauses: int, n_outputs: int, seed: int) -> None:
        options = self.options
        if options.n_node_types > n_clauses:
            raise ConfigError(
                f"There are {options.n_node_types:,} node types and {n_clauses:,} clauses. A "
                "clause serves one type, so use more clauses, or make the types symbols."
            )
        size = options.message_size
        if options.message_encoding == "one_hot":
            size = n_clauses * options.n_edge_types
            if size > MAX_SIZE:
                raise ConfigError(
                    f"one_hot messages need {size:,} bits for {n_clauses:,} clauses and "
                    f"{options.n_edge_types:,} edge types, past the limit of {MAX_SIZE:,}. Use "
                    "the random message_encoding."
                )
        self._messages = Codes(
            options.message_encoding,
            n_clauses,
            size,
            options.message_bits,
            seed,
            draws.Purpose.MESSAGE_CODE,
        )
        self._symbols = Codes(
            options.symbol_encoding,
            len(options.symbols or ()),
            options.n_features,
            options.symbol_bits,
            seed,
            draws.Purpose.SYMBOL_CODE,
        )

    @property
    def n_features(self) -> int:
        return self.part_ends()[-1]

    def part_ends(self) -> tuple[int, ...]:
        own, inbox = self._symbols.size, self._messages.size
        return tuple(range(own, own + self.options.depth * inbox, inbox))

    def _saved_codes(self) -> dict[str, Codes]:
        symbols = {"symbol_codes": self._symbols} if self.options.symbols else {}
        return {"msg_bits": self._messages, **symbols}

    def state(self) -> State:
        arrays = {name: codes.positions.copy() for name, codes in self._saved_codes().items()}
        return arrays | {"tables": write_tables(self.options)}

    def load_state(self, state: State) -> None:
        own = read_tables(write_tables(self.options))
        for key, saved in (read_tables(state["tables"]) if "tables" in state else own).items():
            if saved != own[key] and key != "types_by_number":
                raise DataError(
                    f"The state was learned with input.{key} {saved!r}, and this machine "
                    f"has {own[key]!r}."
                )
        for name, codes in self._saved_codes().items():
            codes.load(state, name)

    def prepare(self, x: Any, pack: Packer) -> GraphExamples:
        graphs, by_number = arrays_of(x), self.options.types_by_number is not False
        edge_types = type_numbers(
            graphs.edge_types, len(graphs.edges), self._edge_types, "edge", by_number
        )
        geometry = GraphGeometry(
            bits=node_bits(graphs, self.options.symbols, self._symbols, self.options.n_unread),
            node_starts=graphs.node_starts,
            node_types=type_numbers(
                graphs.node_types, graphs.n_nodes, self._node_types, "node", by_number
            ),
            edge_starts=graphs.edge_starts,
            edges=np.column_stack([graphs.edges, edge_types]),
            codes=self._messages.positions,
            depth=self.options.depth,
            message_size=self._messages.size,
            n_node_types=len(self._node_types),
            shared_node_draw=self.options.shared_node_draw,
        )
        return GraphExamples(geometry)

    def sample_row(self) -> GraphBatch:
        return GraphBatch.from_symbols([[]])

    def layout(self) -> Layout:
        options = self.options
        nodes = NodeLayout(
            n_own=options.n_features,
            n_unread=options.n_unread,
            depth=options.depth,
            inbox_size=self._messages.size,
            edge_types=self._edge_types,
            node_types=self._node_types,
            one_hot=options.message_encoding == "one_hot",
            has_symbols=options.symbols is not None,
            codes=lambda: self._messages.positions,
            described=lambda: self._described,
            geometry=lambda x: self.prepare(x, pack_bits).graphs,
        )
        return Layout(period=len(self._node_types), coupled=options.depth > 1, nodes=nodes)

    def by_node(self, examples: GraphExamples, found: Iterable[Any], inbox: int | None) -> Array:
        ends, graphs = self.part_ends(), examples.graphs
        if inbox is not None and inbox not in range(1, len(ends)):
            raise ConfigError(
                f"There is no inbox in layer {inbox!r}: a graph machine has one in each layer "
                f"from 1 to depth - 1, and this machine has depth {len(ends)}."
            )
        width, done = len(graphs.codes) if inbox is None else graphs.message_size, 0
        rows = node_rows(len(graphs.bits), width, np.bool_)
        for part in found:
            if inbox is None:
                own = part.matches.per_site.T
            else:
                own = part.sites.bits.unpack()[:, ends[int(inbox) - 1] : ends[int(inbox)]]
            rows[done : done + len(own)] = own
            done += len(own)
        return rows

    def feature_names(self) -> list[str]:
        return list(self._described[0])

    @cached_property
    def _described(self) -> tuple[list[str], Flags]:
        """Each feature's name, and whether anything can ever set it."""
        symbols, types = self.options.symbols, self._edge_types
        own = [[f"x{feature}"] for feature in range(self._symbols.size)]
        if symbols is not None:
            own = causes_by_bit(self._symbols, 1, lambda symbol, _: str(symbols[symbol]))
        names = [
            f"({' | '.join(causes)})" if len(causes) > 1 else "".join(causes) or f"unused bit {bit}"
            for bit, causes in enumerate(own)
        ]
        used = list(map(bool, own))
        if self.options.depth > 1:
            via = "c{} via {}" if len(types) > 1 else "c{}"
            inbox = causes_by_bit(self._messages, len(types), lambda j, e: via.format(j, types[e]))
            texts = [" | ".join(causes) or f"unused bit {bit}" for bit, causes in enumerate(inbox)]
            for layer in range(1, self.options.depth):
                names += [f"msg{layer}[{text}]" for text in texts]
                used += map(bool, inbox)
        return names, np.array(used)

    def expression(self, clause: int, literals: Integers, names: Sequence[str]) -> str:
        """Leaves out what says nothing: repeats within a code, and NOT of a bit never set."""
        n = self.n_features
        plain, negated = literals[literals < n], literals[literals >= n] - n
        terms = [f"type == {self._node_type(clause)}"] * (len(self._node_types) > 1)
        terms += [names[f] for f in plain.tolist()]
        terms += [f"NOT {names[f]}" for f in negated[self._described[1][negated]].tolist()]
        return " AND ".join(dict.fromkeys(terms)) or "TRUE"

    def clause_info(self, clause: int, literals: Integers) -> dict[str, Any]:
        by_feature = np.bincount(literals % self.n_features, minlength=self.n_features)
        by_layer = np.add.reduceat(by_feature, (0, *self.part_ends()[:-1]))
        return {"node_type": self._node_type(clause), "literals_by_layer": by_layer.tolist()}

    def _node_type(self, clause: int) -> Label:
        return self._node_types[clause % len(self._node_types)]
