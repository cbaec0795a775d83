"""`GraphEncoder`."""

import json
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

from tests.support.raw_graphs import as_data, molecule, molecules
from tmkit import ConfigError, DataError, GraphBatch, ModelFileError
from tmkit.encoders import EncodingWarning, GraphEncoder, from_dict
from tmkit.graphs import arrays_of
from tmkit.graphs.attributes import read_attributes


def bits_of(encoder, graphs):
    """For each node, the names of the bits that it sets."""
    names = encoder.get_feature_names_out()
    return [set(names[row]) for row in arrays_of(encoder.pack(graphs)).features.unpack()]


def test_counts_are_those_of_networkx():
    graphs = [nx.gnm_random_graph(n, m, seed=n) for n, m in [(1, 0), (5, 9), (8, 6), (9, 14)]]
    for graph in graphs:
        nx.set_node_attributes(graph, {n: "AB"[n % 2] for n in graph}, "kind")
        nx.set_edge_attributes(graph, {e: sum(e) % 3 == 0 for e in graph.edges}, "odd")
    encoder = GraphEncoder().fit(graphs := [nx.Graph(), *graphs])
    rows = iter(arrays_of(encoder.pack(graphs)).features.unpack())
    for graph, node in [(each, node) for each in graphs for node in each]:
        expected = {
            ("neighbours", "all"): graph.degree[node],
            ("neighbours", "kind = B"): sum(other % 2 for other in graph[node]),
            ("edges", "odd = True"): sum(edge["odd"] for edge in graph[node].values()),
            ("total_nodes", "neighbours(all) >= 2"): sum(d >= 2 for _, d in graph.degree),
            ("total_edges", "all"): len(graph.edges),
            ("total_cycles", "all"): len(nx.cycle_basis(graph)),
        }
        assert expected.keys() <= {(bit.part, bit.column) for bit in encoder.bits_}
        for bit, is_set in zip(encoder.bits_, next(rows), strict=True):
            if (bit.part, bit.column) in expected:
                assert is_set == (expected[bit.part, bit.column] >= bit.value), bit


def test_attributes_of_every_kind_survive_saving():
    graph = nx.path_graph(3)
    graph.nodes[0].update(z=6, mass=1.5, at=np.array([0.0, 2.0]), tags={"a", "b"}, ring=True)
    graph.nodes[1].update(z=8, mass=2.5, at=[1.0, 2.0], tags="a", ring=False)
    graph.nodes[2].update(z=6, at=(0.0, 2.0), ring=False)
    nx.set_edge_attributes(graph, {(0, 1): 0.5, (1, 2): 1.5}, "weight")
    fitted = GraphEncoder(neighbours=False, totals=False).fit([graph])
    encoder = from_dict(json.loads(json.dumps(fitted.to_dict())))
    assert bits_of(encoder, [graph]) == [
        {"z = 6", "tags has a = True", "tags has b = True", "ring = True"},
        {"z = 8", "mass > 2", "at[0] > 0", "tags has a = True"},
        {"z = 6", "mass is missing"},
    ]
    assert encoder.edge_types_ == ("weight <= 1", "weight > 1")
    assert bits_of(encoder, [graph.subgraph([2])]) == [{"z = 6", "mass is missing"}]
    assert bits_of(encoder, []) == bits_of(encoder, [nx.Graph()]) == []
    damaged = fitted.to_dict()
    damaged["state"]["counts"] = [{"part": "neighbours", "of": 99, "thresholds": [1]}]
    with pytest.raises(ModelFileError, match="earlier bit"):
        from_dict(damaged)


@pytest.mark.parametrize("gap", [None, np.nan])
def test_a_missing_vector_has_the_same_bits_in_any_company(gap):
    graphs = [nx.empty_graph(1) for _ in range(3)]
    for graph, at in zip(graphs, [(0.0, 1.5), (2.5, 0.0), gap], strict=True):
        graph.nodes[0]["at"] = at
    encoder = GraphEncoder().fit(graphs)
    expected = bits_of(encoder, graphs)[2:]
    assert "at[0] is missing" in expected[0]
    assert bits_of(encoder, graphs[2:]) == bits_of(encoder, [nx.empty_graph(1)]) == expected


@pytest.mark.parametrize(
    ("known", "new"), [("CN", "Br"), ("CN", "c"), ("CN", 7), ([6, 7], "X"), ([6, 7], 35)]
)
def test_a_new_symbol_is_none_of_the_known_ones(known, new):
    encoder = GraphEncoder(totals=False).fit([molecule([*known, known[0]])])
    with pytest.warns(EncodingWarning, match=f"Graph 1 has {new!r} for 'atom'"):
        assert bits_of(encoder, [molecule(known), molecule([new])])[2] == set()


def test_a_new_member_of_a_set_is_announced():
    encoder = GraphEncoder(totals=False).fit([molecule([{"C"}, {"N"}])])
    with pytest.warns(EncodingWarning, match="Graph 1 has 'Br' for 'atom'"):
        bits = bits_of(encoder, [molecule([{"C"}]), molecule([{"C", "Br"}])])
    assert bits == [{"atom has C = True"}] * 2


def test_a_new_edge_type_links_neighbours_but_carries_no_message():
    encoder, graph = GraphEncoder().fit(molecules(20)[0]), molecule("CNO", "#-")
    with pytest.warns(EncodingWarning, match="type of edge"):
        bits, batch = bits_of(encoder, [graph]), encoder.pack([graph])
    assert "neighbours(atom = N) >= 1" in bits[0]
    assert arrays_of(batch).edges.tolist() == [[1, 2], [2, 1]]


def test_data_objects_and_batches_are_read_by_their_attributes():
    encoder = GraphEncoder().fit(list(map(as_data, molecules(20)[0])))
    assert list(encoder.node_kinds_) == ["x[0]", "x[1]", "x[2]"]
    assert encoder.edge_types_ == ("edge_attr[0] > 0", "edge_attr[1] > 0")
    wider = as_data(molecule("CN"))
    wider.x = np.zeros((2, 4))
    with pytest.raises(DataError, match="'x' has 4 values, but had 3"):
        encoder.pack([wider])
    words = GraphBatch.from_symbols(["AB", "BAB"])
    assert "symbol = A" in bits_of(GraphEncoder().fit(words), words)[0]


@pytest.mark.parametrize(
    ("options", "graphs", "error", "message"),
    [
        ({}, [molecule("CN"), 3], DataError, "Graph 1 is a int"),
        ({}, [[1, 2]], DataError, "list of NetworkX"),
        ({}, [nx.Graph()], DataError, "no graph with a node"),
        ({}, [molecule("CC")], DataError, "Nothing tells"),
        ({}, [molecule([[1, 2], [1, 2, 3]])], DataError, "'atom' holds lists"),
        ({"node_attributes": ["atoms"]}, [molecule("CN")], DataError, "attribute 'atoms'"),
        ({"kinds": {"atoms": "drop"}}, [molecule("CN")], ConfigError, "names 'atoms'"),
    ],
)
def test_mistakes(options, graphs, error, message):
    with pytest.raises(error, match=message):
        GraphEncoder(**options).fit(graphs)


def test_an_attribute_that_was_learned_from_must_be_there():
    with pytest.raises(DataError, match="No node has the attribute 'atom'"):
        GraphEncoder().fit([molecule("CN")]).pack([nx.path_graph(2)])


@pytest.mark.parametrize("labels", [np.array, lambda k: np.c_[k, [5, 5, 5]]], ids=["one", "vector"])
def test_a_label_after_0_and_1_is_neither(labels):
    def path(*own):
        return replace(
            read_attributes([nx.path_graph(3)], None, None), node_attributes={"k": labels(own)}
        )

    encoder = GraphEncoder(neighbours=False, totals=False).fit(path(0, 1, 1))
    with pytest.warns(EncodingWarning, match="no such symbol"):
        zero, one, two = bits_of(encoder, path(0, 1, 2))
    assert two == zero & one
    assert two not in (zero, one)
