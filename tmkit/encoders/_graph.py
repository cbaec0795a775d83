"""The encoder of graphs whose nodes and edges have raw attributes."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any, Self

import numpy as np
from pydantic import NonNegativeInt, PositiveInt, model_validator

from tmkit import ConfigError, DataError, GraphBatch
from tmkit.base.types import Array, Flags, Integers
from tmkit.base.wording import as_text, listed
from tmkit.descriptions.bit import Bit, measured
from tmkit.descriptions.nodes import ALL, Counted
from tmkit.encoders._attributes import AttributeTable
from tmkit.encoders._base import Encoder
from tmkit.encoders._columnwise import BitCount
from tmkit.encoders._graph_counts import Count, Tally
from tmkit.encoders._kinds import Kind
from tmkit.encoders._problems import EncodingWarning, announce
from tmkit.encoders._reading import Record
from tmkit.encoders._rows import PlaneWriter, blank_words
from tmkit.encoders._thresholds import find_thresholds
from tmkit.graphs import AttributedGraphs, GraphArrays, Labels
from tmkit.graphs.arrays import owners_of
from tmkit.graphs.attributes import read_attributes
from tmkit.graphs.matching import plane_of
from tmkit.plugin import PackedBits

_EDGE_THRESHOLDS = 3  # of a number on an edge, since each range is a type of its own
_MOST_COUNTED = 32  # of the attributes' bits
_COUNTED_OF_A_NUMBER = 3
_NEAR_THRESHOLDS, _DEGREE_THRESHOLDS, _TOTAL_THRESHOLDS, _SIZE_THRESHOLDS = 3, 8, 8, 16
_NO_TYPE = -1


class _Graphs(Record):
    nodes: AttributeTable
    edges: AttributeTable
    edge_types: list[list[NonNegativeInt]]  # the bits that each sets
    other_edges: bool  # training had rarer ones, which share a last type
    counts: list[Count]

    @model_validator(mode="after")
    def _count_what_exists(self) -> Self:
        if not self.edge_types or any(
            max(t, default=-1) >= len(self.edges.bits) for t in self.edge_types
        ):
            raise ValueError("the edge types must be made of the edges' bits")
        n_bits, has_totals = len(self.nodes.bits), False
        for count in self.counts:
            if (count.of or 0) >= (len(self.type_names) if count.of_edges else max(1, n_bits)):
                raise ValueError("a count must be of an edge type or of an earlier bit")
            if (has_totals and not count.is_total) or (
                count.of is not None and not n_bits and not count.of_edges
            ):
                raise ValueError("the counts are out of order")
            has_totals = count.is_total
            n_bits += 0 if has_totals else len(count.thresholds)
        return self

    @cached_property
    def type_names(self) -> tuple[str, ...]:
        names = [_type_name(self.edges.bits, own) for own in self.edge_types]
        names += ["any other edge"] * self.other_edges
        return tuple(f"{name} #{n}" if name in names[:n] else name for n, name in enumerate(names))

    @cached_property
    def bits(self) -> tuple[Bit, ...]:
        bits = list(self.nodes.bits)
        for count in self.counts:
            things: Sequence[object] = self.type_names if count.of_edges else bits
            what = ALL if count.of is None else str(things[count.of])
            bits += [Bit(what, "at_least", least, count.part) for least in count.thresholds]
        return tuple(bits)

    def types_of(self, words: Array) -> Integers:
        """Of edges with these bits."""
        kinds, places, _ = _distinct_rows(words, len(self.edges.bits))
        numbers = {tuple(own): number for number, own in enumerate(self.edge_types)}
        rest = len(self.edge_types) if self.other_edges else _NO_TYPE
        return np.asarray(np.array([numbers.get(tuple(k), rest) for k in kinds], np.int64)[places])


def _distinct_rows(words: Array, n_bits: int) -> tuple[list[list[int]], Integers, Integers]:
    """The bits that each sets, each row's place among them, and how many rows each has."""
    if not (n_bits and len(words)):
        return [[]], np.zeros(len(words), np.int64), np.array([len(words)])
    keys = words[:, 0] if words.shape[1] == 1 else words
    _, first, places, counts = np.unique(keys, True, True, True, axis=0)
    rows = PackedBits(words[first], n_bits).unpack()
    return [np.flatnonzero(row).tolist() for row in rows], places.ravel(), counts


def _type_name(bits: Sequence[Bit], own: Sequence[int]) -> str:
    said, denied = list[str](), list[str]()
    for _, run in groupby(enumerate(bits), lambda each: (each[1].column, each[1].part)):
        listed_bits = list(run)
        on = [bit for number, bit in listed_bits if number in own]
        above = [bit for number, bit in listed_bits if number not in own and bit.kind == "above"]
        if on and on[-1].kind != "above":
            said += map(str, on)
        elif above:
            upper = f"{measured(above[0].column, above[0].part)} <= {as_text(above[0].value)}"
            # Of a one-hot vector, only the place that is set says anything.
            texts = said if len(listed_bits) > 1 else denied
            texts.append(f"{as_text(on[-1].value)} < {upper}" if on else upper)
        elif on:
            said.append(str(on[-1]))
        else:
            denied.append(
                f"not {listed_bits[0][1]}"
                if len(listed_bits) == 1
                else f"another {listed_bits[0][1].column}"
            )
    return ", ".join(said or denied) or "any edge"


class _Planes:
    """The nodes' bits so far: those of their attributes, and then those of counts around them."""

    def __init__(self, words: Array, n_attribute_bits: int) -> None:
        self._words, self._first = words, n_attribute_bits
        self._counted: list[tuple[Integers, int]] = []

    def __len__(self) -> int:
        return self._first + len(self._counted)

    def __call__(self, bit: int) -> Flags:
        if bit < self._first:
            return plane_of(self._words, bit)
        values, least = self._counted[bit - self._first]
        return values >= least

    def add(self, values: Integers, thresholds: Sequence[int]) -> None:
        self._counted += [(values, least) for least in thresholds]


class GraphEncoder(Encoder):
    """Gives each node of a graph its bits, and each edge a type.

    It takes a list of NetworkX or PyTorch Geometric graphs, what `tmkit.read_tu` gives, or a
    `tmkit.GraphBatch`, whose attributes are ``x``, ``symbol`` and ``type``. It makes a batch.

    An attribute is a value, a vector of numbers or a set of symbols. It is read as a table's column
    is, but up to 20 distinct integers count as categories.

    Parameters
    ----------
    n_bits : int
        The most thresholds for a number on a node. One on an edge gets three.
    node_attributes, edge_attributes : list of str, optional
        Those to read. By default all of a NetworkX graph's. Of a ``Data``, they are ``x``, ``z``
        and ``node_type``, and ``edge_attr``, ``edge_type`` and ``edge_weight``.
    kinds : dict, optional
        By attribute, a kind of `TableEncoder` such as "number", "category" or "drop".
    max_edge_types : int
        Edges with the same bits have one type. Past so many, the rarest share another.
    neighbours : bool
        Add counts of each node's neighbours: in all, by edge type and by up to 32 of their bits.
    totals : bool
        Add counts of the whole graph's nodes, edges and independent cycles, in all and by kind.
        An edge and its reverse count once.

    Attributes
    ----------
    node_kinds_, edge_kinds_ : dict
        How each column that got bits is read.
    edge_types_ : tuple of str
        The names of the types.
    """

    _State = _Graphs

    class _Parameters(Record):
        n_bits: BitCount
        node_attributes: tuple[str, ...] | None
        edge_attributes: tuple[str, ...] | None
        kinds: dict[str, Kind] | None
        max_edge_types: PositiveInt
        neighbours: bool
        totals: bool

    def __init__(
        self,
        n_bits: int = 8,
        *,
        node_attributes: Sequence[str] | None = None,
        edge_attributes: Sequence[str] | None = None,
        kinds: Mapping[str, Kind] | None = None,
        max_edge_types: int = 8,
        neighbours: bool = True,
        totals: bool = True,
    ) -> None:
        self.n_bits = n_bits
        self.node_attributes = node_attributes
        self.edge_attributes = edge_attributes
        self.kinds = kinds
        self.max_edge_types = max_edge_types
        self.neighbours = neighbours
        self.totals = totals

    def _learn(self, X: Any, y: Any, parameters: Any) -> _Graphs:
        graphs = read_attributes(X, parameters.node_attributes, parameters.edge_attributes)
        if not graphs.node_starts[-1]:
            raise DataError("X has no graph with a node.")
        of_nodes = _chosen(graphs.node_attributes, parameters.node_attributes, "node")
        of_edges = _chosen(graphs.edge_attributes, parameters.edge_attributes, "edge")
        kinds, labels = parameters.kinds or {}, graphs._labels
        if unknown := kinds.keys() - of_nodes.keys() - of_edges.keys():
            raise ConfigError(
                f"kinds names {listed(sorted(unknown))}, but the attributes are "
                f"{listed(of_nodes | of_edges, 10) or 'none'}."
            )
        on_nodes = of_nodes, graphs.node_starts, "node"
        on_edges = of_edges, graphs.edge_starts, "edge"
        nodes = AttributeTable.fit(*on_nodes, parameters.n_bits, labels, kinds)
        edges = AttributeTable.fit(*on_edges, _EDGE_THRESHOLDS, labels, kinds)
        found, _, counts = _distinct_rows(edge_words := edges.pack(*on_edges), len(edges.bits))
        common = np.sort(np.argsort(-counts, kind="stable")[: parameters.max_edge_types])
        state = _Graphs(
            nodes=nodes,
            edges=edges,
            edge_types=[found[number] for number in common.tolist()],
            other_edges=len(common) < len(found),
            counts=[],
        )
        planes = _Planes(nodes.pack(*on_nodes), len(nodes.bits))
        tally = Tally(graphs, state.types_of(edge_words), planes)
        state = state.changed(counts=_fitted_counts(state, planes, tally, parameters))
        if not state.bits:
            raise DataError(
                "Nothing tells the nodes or the graphs apart: they have no attribute that varies, "
                "and no count that does."
            )
        return state

    def _adopt(self, state: _Graphs) -> None:
        self._state, self.edge_types_ = state, state.type_names
        self.node_kinds_, self.edge_kinds_ = (
            {coder.column: coder.kind for coder in table.columns.coders} if table.columns else {}
            for table in (state.nodes, state.edges)
        )

    @property
    def bits_(self) -> tuple[Bit, ...]:
        """The condition behind each bit of a node."""
        state: _Graphs = self._fitted()
        return state.bits

    def pack(self, X: Any) -> GraphBatch:
        """The graphs as a machine with the ``graph`` input takes them."""
        state: _Graphs = self._fitted()
        graphs = read_attributes(X, state.nodes.names, state.edges.names)
        types = state.types_of(state.edges.pack(graphs.edge_attributes, graphs.edge_starts, "edge"))
        structure = graphs._structure
        arrays = GraphArrays(
            structure.node_starts,
            structure.edge_starts,
            structure.edges,
            Labels(types.astype(np.int32), state.type_names),
            features=_node_bits(state, graphs, types),
        )
        if (types == _NO_TYPE).any():
            graph = owners_of(graphs.edge_starts)[types.argmin()]
            problem = f"Graph {graph} has a type of edge that training lacked. It links neighbours"
            announce([EncodingWarning(f"{problem} in counts, but carries no message.")])
            arrays = arrays.with_edges(types != _NO_TYPE)
        return GraphBatch(arrays)

    def transform(self, X: Any) -> GraphBatch:
        """The same as `pack`."""
        return self.pack(X)


def _chosen(
    given: Mapping[str, Array], wanted: Sequence[str] | None, item: str
) -> dict[str, Array]:
    if absent := [name for name in wanted or () if name not in given]:
        raise DataError(f"No {item} has the attribute {listed(absent)}.")
    return {name: given[name] for name in (given if wanted is None else wanted)}


def _worth_counting(bits: Sequence[Bit], planes: _Planes) -> list[int]:
    """Categories, and a few of each number's thresholds. Of too many, the most even ones."""
    found = []
    for (_, _, kind), run in groupby(
        range(len(bits)), lambda n: (bits[n].column, bits[n].part, bits[n].kind)
    ):
        numbers = list(run)
        step = math.ceil(len(numbers) / _COUNTED_OF_A_NUMBER) if kind == "above" else 1
        found += numbers[step // 2 :: step]
    return sorted(sorted(found, key=lambda bit: abs(planes(bit).mean() - 0.5))[:_MOST_COUNTED])


def _fitted_counts(state: _Graphs, planes: _Planes, tally: Tally, parameters: Any) -> list[Count]:
    counts: list[Count] = []

    def add(part: Counted, of: int | None, most: int) -> range:
        """Returns the new bits, unless they are a total's."""
        values, first = tally.of(part, of), len(planes)
        cuts = find_thresholds(values.astype(np.float64), most, "quantile")
        if thresholds := sorted({math.floor(cut) + 1 for cut in cuts}):
            counts.append(Count(part=part, of=of, thresholds=thresholds))
            planes.add(values, [] if counts[-1].is_total else thresholds)
        return range(first, len(planes))

    counted = _worth_counting(state.nodes.bits, planes)
    types = range(len(state.type_names) if len(state.type_names) > 1 else 0)
    shapes: list[int] = []
    if parameters.neighbours:
        shapes += add("neighbours", None, _DEGREE_THRESHOLDS)
        for edge_type in types:
            shapes += add("edges", edge_type, _NEAR_THRESHOLDS)
        for bit in counted:
            add("neighbours", bit, _NEAR_THRESHOLDS)
    if parameters.totals:
        add("total_nodes", None, _SIZE_THRESHOLDS)
        add("total_edges", None, _SIZE_THRESHOLDS)
        add("total_cycles", None, _TOTAL_THRESHOLDS)
        for edge_type in types:
            add("total_edges", edge_type, _TOTAL_THRESHOLDS)
        for bit in counted + shapes:
            add("total_nodes", bit, _TOTAL_THRESHOLDS)
    return counts


def _node_bits(state: _Graphs, graphs: AttributedGraphs, edge_types: Integers) -> PackedBits:
    own = state.nodes.pack(graphs.node_attributes, graphs.node_starts, "node")
    words, planes = blank_words(len(own), len(state.bits)), _Planes(own, len(state.nodes.bits))
    if not len(words):
        return PackedBits(words, len(state.bits))
    writer, tally = PlaneWriter(words, 1), Tally(graphs, edge_types, planes)
    for bit in range(len(planes)):
        writer.take(1)[0] = planes(bit)
    for count in state.counts:
        values = tally.of(count.part, count.of)
        if count.is_total:
            values = values[tally.owners]
        else:
            planes.add(values, count.thresholds)
        for least in count.thresholds:
            writer.take(1)[0] = values >= least
    writer.flush()
    return PackedBits(words, len(state.bits))
