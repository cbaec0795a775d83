"""`GraphBatch`: each way to make one, indexing, and bad input."""

import pickle
from itertools import pairwise
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from sklearn.model_selection import train_test_split

import tmkit
from tests.support.graphs import graph_config, random_batch
from tmkit import ConfigError, DataError, GraphBatch
from tmkit.graphs import arrays_of


def described(batch):
    """Each graph as (its nodes' (content, type), its sorted (source, destination, type))."""
    a = arrays_of(batch)

    def named(labels, count):
        return [labels.names[i] for i in labels.ids] if labels else [None] * count

    content = [None] * batch.n_nodes if a.features is None else a.features.unpack().tolist()
    if a.symbols:
        held = named(a.symbols, 0)
        content = [set(held[low:high]) for low, high in pairwise(a.symbol_starts)]
    nodes = list(zip(content, named(a.node_types, batch.n_nodes), strict=True))
    types = named(a.edge_types, batch.n_edges)
    edges = [(*pair, kind) for pair, kind in zip(a.edges.tolist(), types, strict=True)]
    return [
        (nodes[slice(*n)], sorted(edges[slice(*e)]))
        for n, e in zip(pairwise(a.node_starts), pairwise(a.edge_starts), strict=True)
    ]


def test_edge_lists():
    batch = GraphBatch.from_edges(
        [[(0, 1)], [], np.empty((0, 2))],
        symbols=[[{"Cl", 3}, None, "Cl"], [], np.array(["N"])],
        edge_types=[["bond"], [], []],
        node_types=[np.array([1.0, 0.0, 1.0]), [], [np.int8(5)]],
        directed=False,
    )
    assert described(batch) == [
        ([({"Cl", 3}, 1), (set(), 0), ({"Cl"}, 1)], [(0, 1, "bond"), (1, 0, "bond")]),
        ([], []),
        ([({"N"}, 5)], []),
    ]
    assert repr(batch) == "<tmkit.GraphBatch of 3 graphs, 4 nodes, 2 edges>"
    assert batch.node_starts.tolist() == [0, 3, 3, 4]


def test_symbol_sets():
    chain = [(0, 1, "right"), (1, 0, "left"), (1, 2, "right"), (2, 1, "left")]
    complete = [(u, v, None) for u in range(3) for v in range(3) if u != v]
    for connect, edges in ("chain", chain), ("complete", complete), (None, []):
        graphs = described(GraphBatch.from_symbols(["ABA", "", [["A", "B"]], "CCC"], connect))
        assert [found for _, found in graphs] == [edges, [], [], edges]
        assert graphs[2][0] == [({"A", "B"}, None)]
    assert len(GraphBatch.from_symbols("ABA")) == 1
    with pytest.raises(ConfigError, match="connect"):
        GraphBatch.from_symbols(["AB"], "ring")


def test_images():
    image = [[1, 0, 0], [0, 1, 1], [0, 0, 1]]
    ((nodes, edges),) = described(GraphBatch.from_images([image], 2))
    assert [bits for bits, _ in nodes[1:3]] == [[0, 0, 1, 1, 0, 1], [0, 1, 0, 0, 1, 0]]
    onward = [(0, 1, "right"), (2, 3, "right"), (0, 2, "down"), (1, 3, "down")]
    back = [(v, u, {"right": "left", "down": "up"}[kind]) for u, v, kind in onward]
    assert edges == sorted(onward + back)
    assert len(GraphBatch.from_images(np.zeros((0, 3, 3)), 2)) == 0
    with pytest.raises(ConfigError, match="does not fit"):
        GraphBatch.from_images([image], 4)
    with pytest.raises(DataError, match="only 0 and 1"):
        GraphBatch.from_images(np.full((1, 3, 3), 255), 2)


@pytest.mark.parametrize(
    ("kind", "edges"),
    [
        (nx.DiGraph, [(1, 0, "b"), (1, 1, "c")]),
        (nx.Graph, [(0, 1, "b"), (1, 0, "b"), (1, 1, "c")]),
        (nx.MultiDiGraph, [(1, 0, "a"), (1, 0, "b"), (1, 1, "c")]),
        (nx.MultiGraph, [(0, 1, "a"), (0, 1, "b"), (1, 0, "a"), (1, 0, "b"), (1, 1, "c")]),
    ],
)
def test_networkx(kind, edges):
    graph = kind()
    for key, atom in ((4, 2), "C"), ("x", ["N", "O"]), (0, None):
        graph.add_node(key, atom=atom, bits=np.array([atom == "C", 1]), role="r")
    for target, bond in ((4, 2), "a"), ((4, 2), "b"), ("x", "c"):
        graph.add_edge("x", target, bond=bond)
    batch = GraphBatch.from_networkx(
        [graph, kind()], symbols="atom", edge_types="bond", node_types="role"
    )
    nodes = [({"C"}, "r"), ({"N", "O"}, "r"), (set(), "r")]
    assert described(batch) == [(nodes, edges), ([], [])]
    ((nodes, _),) = described(GraphBatch.from_networkx(graph, features="bits"))
    assert [bits for bits, _ in nodes] == [[1, 1], [0, 1], [0, 1]]
    with pytest.raises(DataError, match=r"Node \(4, 2\) of graph 0 has no attribute 'atoms'"):
        GraphBatch.from_networkx(graph, symbols="atoms")
    with pytest.raises(DataError, match="Graph 1 is a str"):
        GraphBatch.from_networkx([graph, "graph"])


def pyg_like(**changes):
    """Two graphs in one, as PyTorch Geometric batches them."""
    fields = {
        "x": np.eye(3)[[0, 2, 1, 1, 0]],
        "edge_index": np.array([[4, 0, 2], [2, 1, 3]]),
        "edge_attr": np.eye(2)[[1, 0, 0]],
        "batch": np.array([0, 0, 1, 1, 1]),
        "num_nodes": 5,
    }
    return SimpleNamespace(**fields | changes)


def test_pyg():
    expected = [
        ([({0}, None), ({2}, None)], [(0, 1, 0)]),
        ([({1}, None), ({1}, None), ({0}, None)], [(0, 1, 0), (2, 0, 1)]),
    ]
    names = {"symbols": "x", "edge_types": "edge_attr"}
    assert described(GraphBatch.from_pyg(pyg_like(), **names)) == expected
    with_empty = pyg_like(ptr=np.array([0, 2, 2, 5, 5]))
    assert described(GraphBatch.from_pyg([with_empty, pyg_like()], **names)) == [
        *(expected[0], ([], []), expected[1], ([], [])),
        *expected,
    ]
    ((nodes, edges),) = described(GraphBatch.from_pyg(pyg_like(batch=None, edge_index=None)))
    assert (nodes[1][0], edges) == ([0, 0, 1], [])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": np.full((5, 3), 0.5)}, "only 0 and 1"),
        ({"x": None}, "no attribute 'x'"),
        ({"x": np.eye(4)}, "there are 5 nodes"),
        ({"edge_index": np.array([[0, 0, 0], [1, 1, 2]])}, "does not exist"),
        ({"edge_index": np.array([[0, 0, 9], [1, 1, 2]])}, "does not exist"),
        ({"edge_index": np.zeros((3, 2))}, r"must be \(2, edges\)"),
        ({"edge_index": None, "adj_t": np.eye(5)}, "adjacency"),
        ({"edge_attr": np.ones((3, 2))}, "one-hot"),
        ({"batch": np.array([1, 0, 1, 1, 1])}, "rising order"),
        ({"ptr": np.array([0, 2])}, "ptr must run"),
    ],
)
def test_bad_pyg_data(changes, message):
    with pytest.raises(DataError, match=message):
        GraphBatch.from_pyg(pyg_like(**changes), edge_types="edge_attr")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"edges": [[(0, 1), (1, 2)]]}, "Edge 1 of graph 0 names the node 2"),
        ({"edges": [[(-1, 1)]]}, "the node -1"),
        ({"edges": [[(0.5, 1)]]}, "the node 0.5"),
        ({"edges": [[(np.nan, 1)]]}, "the node nan"),
        ({"edges": [[(2**32, 1)]]}, "does not exist"),
        ({"edges": [[(0, 1, 0)]]}, "Types go in edge_types"),
        ({"edges": [np.eye(2, dtype=bool)]}, "pairs of node numbers"),
        ({"edges": [(0, 1)]}, "pairs of node numbers"),
        ({"edges": [[(0, 1), (1,)]]}, "rectangular"),
        ({"edges": [(0, 1), (1, 0)]}, "one per graph"),
        ({"edges": 3}, "must be a list"),
        ({"symbols": None}, "how many nodes"),
        ({"symbols": [{"A", "B"}]}, "an entry per node, not a set"),
        ({"symbols": [["A", 0.5]]}, "strings or integers, and one is 0.5"),
        ({"symbols": [["A", {"B": 1}]]}, "strings or integers"),
        ({"n_nodes": [3]}, "3 by n_nodes and 2 by symbols"),
        ({"n_nodes": [-2]}, "a count for each graph"),
        ({"edge_types": [["a", "b"]]}, "1 edges, but 2 edge types"),
        ({"edge_types": [[None]]}, "Edge types must be"),
        ({"features": [np.eye(2)]}, "not both"),
        ({"symbols": None, "features": [[[0], [2]]]}, "only 0 and 1"),
        ({"symbols": None, "features": [[0, 1]]}, r"must be \(nodes, features\)"),
        ({"edges": [[], []], "symbols": None, "features": [np.eye(2), np.eye(3)]}, "before it"),
    ],
)
def test_bad_edge_lists(given, message):
    with pytest.raises(DataError, match=message):
        GraphBatch.from_edges(**{"edges": [[(0, 1)]], "symbols": ["AB"]} | given)


@pytest.mark.parametrize(
    "batch",
    [
        random_batch([3, 0, 5, 1, 4], n_edge_types=3, n_node_types=2),
        GraphBatch.from_symbols(["AB", "", [{"A", "C"}, None, "D"], "E", "BAD"]),
    ],
)
def test_indexing(batch):
    graphs, mask = described(batch), np.array([1, 0, 1, 0, 1], bool)
    for key in 2, -1, slice(1, 4), slice(None, None, -2), [4, 0, 4, -3], [], mask, np.uint8([1]):
        assert described(batch[key]) == [graphs[i] for i in np.atleast_1d(np.arange(5)[key])]
    assert [described(one)[0] for one in batch] == graphs
    for key in 5, -6, [0, 5], mask[:4], 0.5, "a", (0, 1), [[0]], None:
        with pytest.raises(IndexError):
            batch[key]


def test_a_split_keeps_the_symbols_that_only_the_other_part_has():
    x, y = GraphBatch.from_symbols(["AB", "BA", "AA", "AZ"]), np.array([0, 1, 0, 1])
    x_train, x_test, y_train, y_test = train_test_split(x, y, test_size=1, shuffle=False)
    machine = tmkit.build(graph_config())
    (record,) = machine.fit(x_train, y_train, validation=(x_test, y_test))
    assert "val_accuracy" in record
    assert machine.config["input"]["symbols"] == ["A", "B", "Z"]
    narrow = tmkit.build(graph_config(symbols=["A", "B"]))
    narrow.fit(x_train, y_train)
    with pytest.raises(DataError, match="Unknown symbol 'Z'"):
        narrow.predict(x_test)


def test_a_batch_is_immutable_and_owns_its_data():
    edges, features = np.int32([[0, 1]]), np.eye(2, dtype=bool)
    batch = GraphBatch.from_edges([edges], features=[features])
    before = described(batch)
    edges[:], features[:] = 9, False
    for each in batch, batch[:], pickle.loads(pickle.dumps(batch)):
        assert described(each) == before
        for array in each.node_starts, arrays_of(each).edges, arrays_of(each).features.words:
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 0
    with pytest.raises(AttributeError):
        batch.node_starts = None
    with pytest.raises(DataError, match="from_edges"):
        GraphBatch([edges])
