"""Unfolded patterns match where their clauses do."""

from dataclasses import replace

import numpy as np
import pytest

import tmkit
from tests.support.graphs import graph_config, random_batch
from tmkit import interpret
from tmkit.descriptions.clauses import Clauses
from tmkit.graphs.matching import Matcher
from tmkit.graphs.patterns import Link, Pattern, Unfolder, as_clauses


def model_of(graphs, n_clauses, **layer):
    machine = tmkit.build(graph_config(n_clauses, depth=3, **layer))
    machine.fit(graphs, np.arange(len(graphs)) % 2)
    return machine.clause_model()


def holding(model, patterns):
    clauses = as_clauses(model.layout.nodes, patterns)
    weights = np.outer([0, 1], np.arange(len(clauses)) < len(patterns))
    return replace(model, clauses=clauses, weights=weights, input_state={})


@pytest.mark.parametrize(
    ("layer", "n_node_types"), [({"message_encoding": "one_hot"}, 1), ({"message_size": 16}, 2)]
)
def test_patterns_match_as_the_machine_does(layer, n_node_types):
    graphs = random_batch([0, *[9] * 20], n_edge_types=2, n_node_types=n_node_types)
    model = model_of(graphs, 30, **layer)
    width = model.clauses.n_features
    included = np.random.default_rng(0).random((30, 2 * width)) < 1.5 / width
    model = replace(model, clauses=Clauses.of(included))
    nodes, expected = model.layout.nodes, model.node_clause_outputs(graphs)
    patterns = list(map(Unfolder(nodes, model.clauses).pattern, range(30)))
    assert any(p.reach == 2 and 0 < expected[:, j].mean() < 1 for j, p in enumerate(patterns))
    found = np.column_stack(list(map(Matcher(nodes.geometry(graphs)).at, patterns)))
    assert (found == expected).all()
    if nodes.holds_any_patterns:
        assert (holding(model, patterns).node_clause_outputs(graphs)[:, :30] == expected).all()


def test_a_rule_reads_as_neighbours_and_an_explanation_names_them():
    words = tmkit.GraphBatch.from_symbols(["CABCB", "ABCA"])
    a, b, c = (Pattern(((bit, True),)) for bit in range(3))
    left, right = 0, 1  # the way that an edge runs, towards the node
    middle = replace(b, links=(Link(True, ((right, a),)),))
    last = replace(c, links=(Link(True, ((right, middle),)), Link(False, ((left, a),))))
    model = holding(model_of(words, 4, message_encoding="one_hot"), [last])
    (reason,) = interpret.explain(model, words[0]).reasons
    assert reason.text == (
        "a node with C and a neighbour via right (B and a neighbour via right (A)) "
        "and no neighbour via left (A)"
    )
    assert (reason.nodes, reason.neighbours) == ((3,), (1, 2))
    assert not interpret.explain(model, words[1]).reasons
