"""The graph input: its evaluation, codes, rules and state, and what it learns."""

import copy
import itertools
import pickle
from collections import Counter

import numpy as np
import pytest

import tmkit
from tests.support.graphs import as_sets, evaluate_slowly, graph_config, random_batch, random_lists
from tests.support.machines import assert_same_state
from tmkit import ConfigError, DataError, GraphBatch, TooLargeError
from tmkit.plugin import draws


def with_literals(config, backend, n_features, literals, **state):
    """A machine whose clause j includes `literals[j]`."""
    automata = np.zeros((len(literals), 2 * n_features), np.uint8)
    for row, included in zip(automata, literals, strict=True):
        row[included] = 200
    machine = tmkit.build(config, backend)
    machine.load_state_dict({"ta_state": automata, "weights": [[1, -1]] * len(literals), **state})
    return machine


def test_exact_inboxes(backend):
    config = graph_config(
        1, depth=2, message_size=8, symbols=list("ABE"), edge_type_names=["right", "left"]
    )
    machine = with_literals(config, backend, 11, [[0]], msg_bits=[[4, 5]])
    x = GraphBatch.from_symbols(["BAAAE"])
    assert as_sets(machine.node_messages(x, 1)) == [{5, 6}, {5, 6}, {4, 5, 6}, {4, 5}, {4, 5}]
    assert machine.node_clause_outputs(x).ravel().tolist() == [0, 1, 1, 1, 0]
    machine = with_literals(config, backend, 11, [[0, 3 + 4, 3 + 6]], msg_bits=[[4, 5]])
    x = GraphBatch.from_symbols(["BAAAE", "BAABA", "", "AAA"])
    assert machine.votes(x).tolist() == [[1, -1], [0, 0], [0, 0], [1, -1]]


@pytest.mark.parametrize("encoding", ["random", "double_hashing", "one_hot"])
@pytest.mark.parametrize(
    ("depth", "n_edge_types", "n_node_types"), [(1, 1, 2), (2, 3, 1), (4, 30, 2)]
)
def test_against_a_slow_evaluation(backend, encoding, depth, n_edge_types, n_node_types):
    shape = {"n_features": 4, "n_edge_types": n_edge_types, "n_node_types": n_node_types}
    lists, rng = (
        random_lists([5, 0, 9, 1, 12, 3, 2] + [1, 2] * 5, **shape),
        np.random.default_rng(depth),
    )
    size = 12 * n_edge_types if encoding == "one_hot" else 23
    total = 4 + (depth - 1) * size
    literals = [[]] + [[rng.integers(4), *rng.integers(0, 2 * total, j % 3)] for j in range(11)]
    config = graph_config(12, depth=depth, message_encoding=encoding, message_size=23, **shape)
    machine, x = with_literals(config, backend, total, literals), GraphBatch.from_edges(**lists)
    included, codes = machine.included_mask().tolist(), machine.state_dict()["msg_bits"].tolist()
    graphs = [{name: each[i].tolist() for name, each in lists.items()} for i in range(len(x))]
    slow = [evaluate_slowly(g, included, codes, depth, size, n_node_types) for g in graphs]

    assert as_sets(machine.node_clause_outputs(x)) == [m for nodes, _ in slow for m in nodes]
    for layer in range(1, depth):
        expected = [inbox for _, layers in slow for inbox in layers[layer - 1]]
        assert as_sets(machine.node_messages(x, layer)) == expected
    fired = [set().union(*nodes) for nodes, _ in slow]
    assert len(set(map(frozenset, fired))) > 2
    assert as_sets(machine.clause_outputs(x)) == [each - {0} for each in fired]
    assert machine.votes(x)[:, 0].tolist() == [len(each - {0}) for each in fired]
    assert machine.votes(x, learning=True)[:, 0].tolist() == list(map(len, fired))


def test_edge_order_and_repeats_have_no_effect(backend):
    lists = random_lists([6, 9, 4] * 4, n_edge_types=3)
    doubled = {k: [np.concatenate([e[::-1], e]) for e in lists[k]] for k in ("edges", "edge_types")}
    machines = [tmkit.build(graph_config(depth=3, message_size=16), backend) for _ in range(2)]
    for machine, each in zip(machines, (lists, lists | doubled), strict=True):
        machine.fit(GraphBatch.from_edges(**each), np.arange(12) % 2)
    assert_same_state(*machines)


@pytest.mark.parametrize("shared", [False, True])
def test_the_node_that_teaches_is_the_written_draw(backend, shared):
    """With s = 1, an empty clause copies the node of each of its Type I events."""
    output = {"multi_label": True, "n_outputs": 2, "T": 40}
    config = graph_config(40, {"s": 1}, output, shared_node_draw=shared, symbols=list(range(7)))
    machine = tmkit.build(config | {"seed": 5}, backend)
    # Forty clauses of weight -1 put both votes at -T, so each gets a Type II event for each.
    machine.load_state_dict({"ta_state": np.full((40, 14), 100), "weights": np.full((40, 2), -1)})
    machine.update(GraphBatch.from_symbols([range(7)], None), [[1, 1]])
    pushes = machine.state_dict()["ta_state"][:, 7:] - 100
    keys = draws.stream(5, draws.Purpose.SITE, 0, [[0], [0 if shared else 1]], np.arange(40))
    np.testing.assert_array_equal(pushes, np.eye(7)[draws.below(keys, 7)].sum(axis=0))


@pytest.mark.parametrize(
    ("shape", "window"),
    [
        ((2, 5, 7), {"patch_size": [3, 2], "stride": [1, 2]}),
        ((1, 20), {"patch_size": [4], "position_encoding": False}),
        ((2, 3, 4, 4), {"patch_size": 2}),
    ],
)
def test_depth_one_on_patches_is_convolution(backend, shape, window):
    x = np.random.default_rng(0).random((30, *shape)) < 0.3
    y, graphs = x.reshape(30, -1)[:, 0].astype(int), GraphBatch.from_images(x, **window)
    config = graph_config(12, {"s": 3.0})
    conv = tmkit.build(config | {"input": {"type": "conv", **window}}, backend)
    graph = tmkit.build(config, backend)
    conv.fit(x, y, epochs=2)
    graph.fit(graphs, y, epochs=2)
    assert_same_state({k: graph.state_dict()[k] for k in conv.state_dict()}, conv.state_dict())
    given = tmkit.build(graph_config(12, edge_type_names=graph.config["input"]["edge_type_names"]))
    given.load_state_dict(conv.state_dict())
    assert len(np.unique(conv.votes(x))) > 2
    np.testing.assert_array_equal(given.votes(graphs), conv.votes(x))


# Codes


def codes_of(n_clauses, seed=0, name="msg_bits", **layer):
    layer = {"n_edge_types": 1, "n_node_types": 1, "symbols": ["A"], "depth": 2} | layer
    config = graph_config(n_clauses, output={"n_outputs": 2}, **layer)
    return tmkit.build(config | {"seed": seed}).state_dict()[name].tolist()


def test_exact_codes():
    assert codes_of(3, message_encoding="one_hot", n_edge_types=4) == [[0], [4], [8]]
    hashed = codes_of(9, message_encoding="double_hashing", message_size=7)
    assert hashed == [[0, 5], [1, 4], [2, 3], [3, 2], [4, 1], [5, 5], [6, 4], [0, 3], [1, 2]]
    assert codes_of(2, message_encoding="double_hashing", message_size=3) == [[0, 2], [1, 1]]
    assert codes_of(2, name="symbol_codes", symbols=["b", 7, "a"]) == [[0], [1], [2]]


def test_random_codes_are_the_written_draws():
    symbols = {"symbols": list(range(20)), "symbol_encoding": "random", "symbol_bits": 3}
    found = {
        13: codes_of(20, 9, message_size=6, message_bits=3),
        14: codes_of(2, 9, "symbol_codes", symbol_size=6, **symbols),
    }
    for (purpose, codes), item in itertools.product(found.items(), range(20)):
        code = []
        for bit in range(3):
            drawn = int(draws.below(draws.stream(9, purpose, item, bit), 4 + bit))
            code.append(3 + bit if drawn in code else drawn)
        assert codes[item] == code


def test_random_codes_are_distinct_and_uniform():
    counts = Counter(map(frozenset, codes_of(10_000, message_size=5, message_bits=3)))
    assert set(counts) == set(map(frozenset, itertools.combinations(range(5), 3)))
    assert all(abs(count - 1000) < 120 for count in counts.values())  # four standard deviations


@pytest.mark.parametrize("encoding", ["random", "double_hashing", "one_hot"])
def test_a_node_shows_the_or_of_its_symbols_codes(encoding):
    nodes = [{3, 69}, None, 5, [0, 0, 64]]
    x = GraphBatch.from_symbols([nodes], None)
    layer = {"symbols": list(range(70)), "symbol_encoding": encoding, "symbol_size": 70}
    machine = with_literals(graph_config(70, **layer), "cpu", 70, [[f] for f in range(70)])
    codes = machine.state_dict()["symbol_codes"]
    expected = [set(codes[held].ravel().tolist()) for held in ([3, 69], [], [5], [0, 64])]
    assert as_sets(machine.node_clause_outputs(x)) == expected


# Rules


def test_rules_name_symbols_messages_and_types():
    layer = {"symbols": ["A", "B"], "edge_type_names": ["left", "right"], "depth": 3}
    config = graph_config(2, message_encoding="one_hot", node_type_names=["atom", "ring"], **layer)
    machine = with_literals(config, "cpu", 10, [[0, 2 + 3, 10 + 6], [11]])
    assert machine.clause_expression(0) == (
        "type == atom AND A AND msg1[c1 via right] AND NOT msg2[c0 via left]"
    )
    assert machine.rules()[1].startswith("IF type == ring AND NOT B THEN ")
    info = machine.clause_info(0)
    assert (info["node_type"], info["literals_by_layer"]) == ("atom", [1, 1, 1])


def test_rules_name_everything_that_shares_a_bit():
    layer = {"symbols": ["A", "B"], "symbol_encoding": "random", "symbol_size": 4, "depth": 2}
    config = graph_config(3, message_size=8, edge_type_names=["in", "out"], **layer)
    state = {"symbol_codes": [[0, 1], [1, 2]], "msg_bits": [[7, 2], [0, 2], [0, 2]]}
    literals = [[0, 1, 4 + 7, 12 + 3, 12 + 4 + 5], [4 + 0, 12 + 4 + 1], [3, 4 + 5]]
    machine = with_literals(config, "cpu", 12, literals, **state)
    assert [machine.clause_expression(j) for j in range(3)] == [
        "A AND (A | B) AND msg1[c0 via in]",
        "msg1[c0 via out | c1 via in | c2 via in] AND NOT msg1[c1 via out | c2 via out]",
        "unused bit 3 AND msg1[unused bit 5]",
    ]
    config = graph_config(6, depth=2, message_size=1, message_bits=1)
    crowded = with_literals(config, "cpu", 2, [[0, 1]] * 6)
    assert crowded.clause_expression(0) == "x0 AND msg1[c0 | c1 | c2 | c3 | others at bit 0]"


# Tables and state

WORDS, LABELS = ["ABBA", "CAB", "AAC", "BB", "C", "BCA"] * 3, [0, 1, 1, 0, 1, 0] * 3


def trained(backend=None, **layer):
    config = graph_config(8, {"s": [2.0, 4.0]}, depth=2, message_size=16, **layer)
    machine = tmkit.build(config, backend)
    machine.fit(GraphBatch.from_symbols(WORDS), LABELS)
    return machine


def test_the_machine_keeps_the_tables():
    machine = trained()
    layer = machine.config["input"]
    assert (layer["symbols"], layer["edge_type_names"]) == (["A", "B", "C"], ["left", "right"])
    alone = GraphBatch.from_edges([[(1, 0)]], symbols=["CB"], edge_types=[["right"]])
    among = GraphBatch.from_edges(
        [[(1, 0)], [(0, 0)]], symbols=["CB", "A"], edge_types=[["right"], ["left"]]
    )
    for read in machine.node_clause_outputs, lambda x: machine.node_messages(x, 1):
        assert read(alone).any()
        np.testing.assert_array_equal(read(alone), read(among)[:2])


@pytest.mark.parametrize("symbol_encoding", ["one_hot", "random"])
def test_saving_pickling_and_resuming(backend, symbol_encoding, tmp_path):
    x, machine = GraphBatch.from_symbols(WORDS), trained(backend, symbol_encoding=symbol_encoding)
    state = machine.state_dict()
    machine.load_state_dict(state | {k: state[k][::-1] for k in ("msg_bits", "symbol_codes")})
    machine.set_options(s=[3.0, 2.0], shared_node_draw=True)
    np.testing.assert_array_equal(machine.state_dict()["msg_bits"], state["msg_bits"][::-1])
    machine.save(tmp_path / "model")
    copies = [
        tmkit.load(tmp_path / "model"),
        pickle.loads(pickle.dumps(machine)),
        copy.deepcopy(machine).to("reference"),
    ]
    machine.fit(x, LABELS)
    for other in copies:
        other.fit(x, LABELS)
        assert_same_state(other, machine)
        assert other.rules() == machine.rules()


def test_codes_are_optional_in_a_state_and_checked():
    machine = trained()
    state, other = machine.state_dict(), tmkit.build(machine.config)
    other.load_state_dict({k: state[k] for k in ("ta_state", "weights", "progress")})
    assert_same_state(other, machine)
    for codes in np.full((8, 2), 16), np.full((8, 2), -1), np.zeros((8, 3)):
        with pytest.raises(DataError, match="msg_bits"):
            machine.load_state_dict(state | {"msg_bits": codes})
    assert_same_state(machine, other)


def test_graphs_with_nothing_in_them(backend):
    machine = trained(backend)
    for none in GraphBatch.from_symbols([]), GraphBatch.from_edges([], features=[]):
        assert machine.votes(none).shape == (0, 2)
        assert machine.node_messages(none, 1).shape == (0, 16)
        with pytest.raises(DataError, match="no rows"):
            machine.fit(none, [])
    empty = GraphBatch.from_edges([[], []], n_nodes=[0, 0])
    machine.fit(empty, [0, 1])
    assert not machine.votes(empty, learning=True).any()
    assert machine.node_clause_outputs(empty).shape == (0, 8)


def test_structure_alone_can_be_learned(backend):
    x = GraphBatch.from_edges([[(0, 1), (1, 0)], [(0, 1)]] * 20, n_nodes=[2] * 40)
    machine = tmkit.build(graph_config(10, {"s": 2.0}, depth=2, message_size=8), backend)
    machine.fit(x, [0, 1] * 20, epochs=3)
    assert machine.predict(x[:2]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"symbols": ["AZ"]}, "Unknown symbol 'Z'.*'A', 'B', 'C'"),
        ({"edge_types": [["up"]]}, "Unknown edge type 'up'.*'left', 'right'"),
        ({"edge_types": [[0]]}, "Unknown edge type 0"),
        ({"edge_types": None}, "edges have no types"),
        ({"node_types": [[0, 1]]}, "Unknown node type 1"),
        ({"symbols": None, "features": [np.eye(2, 3)]}, "takes symbols"),
        ({"symbols": None, "n_nodes": [2]}, "without symbols"),
    ],
)
def test_graphs_that_do_not_fit_the_machine(given, message):
    machine = trained()
    before = machine.state_dict()
    x = GraphBatch.from_edges([[(0, 1)]], **{"symbols": ["AB"], "edge_types": [["left"]]} | given)
    for call in machine.predict, lambda x: machine.fit(x, [0]):
        with pytest.raises(DataError, match=message):
            call(x)
    assert_same_state(machine.state_dict(), before)


def test_other_misuse():
    machine, x = tmkit.build(graph_config(depth=2)), random_batch([3, 4])
    with pytest.raises(DataError, match=r"takes a tmkit\.GraphBatch, not a ndarray"):
        machine.fit(np.eye(2), [0, 1])
    machine.fit(x, [0, 1])
    with pytest.raises(DataError, match="have 6 features, but this machine has 5"):
        machine.predict(random_batch([3], 6))
    with pytest.raises(DataError, match="takes 5 features per node"):
        machine.predict(GraphBatch.from_symbols(["A"], None))
    with pytest.raises(ConfigError, match="no inbox in layer 2"):
        machine.node_messages(x, 2)
    with pytest.raises(ConfigError, match="cannot change"):
        machine.set_options(depth=3)
    with pytest.raises(ConfigError, match="3 values"):
        machine.set_options(s=[2, 2, 2])
    huge = GraphBatch.from_edges([[]] * 1000, n_nodes=[2**31 - 1] * 1000)
    with pytest.raises(TooLargeError, match="nodes at once"):
        tmkit.build(graph_config(depth=2)).fit(huge, [0, 1] * 500)


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ({"depth": 0}, "depth"),
        ({"depth": 10**12}, "depth"),
        ({"message_size": 10**12}, "message_size"),
        ({"message_size": 2**28, "depth": 1000}, "GiB"),
        ({"message_size": 2, "message_bits": 3}, "more than the message_size"),
        ({"message_size": 2, "message_encoding": "double_hashing"}, "at least 3"),
        ({"message_encoding": "one_hot", "n_edge_types": 2**28}, "past the limit"),
        ({"message_encoding": "onehot"}, "one_hot"),
        ({"symbols": ["A", "B", "A"]}, "'A' more than once"),
        ({"symbols": ["A", "B"]}, "n_features is 3, but symbols makes it 2"),
        ({"symbols": "ABC"}, "symbols"),
        ({"edge_type_names": ["a", "b"]}, "n_edge_types is 1"),
        ({"n_node_types": 7}, "7 node types and 6 clauses"),
    ],
)
def test_bad_options(layer, message):
    layer = {"n_features": 3, "n_edge_types": 1, "n_node_types": 1} | layer
    with pytest.raises((ConfigError, TooLargeError), match=message):
        tmkit.build(graph_config(output={"n_outputs": 2}, **layer))


# Tasks with known answers


def pairs(rng, count, n_symbols):
    symbols = rng.integers(0, n_symbols, (count, 2))
    return GraphBatch.from_symbols(symbols, "complete"), symbols.sum(axis=1) % 2


def runs(rng, count):
    lengths, y = rng.integers(3, 11, count), rng.integers(0, 3, count)
    before = rng.integers(0, lengths - y)
    chains = [
        [None] * b + ["A"] * (run + 1) + [None] * (n - b - run - 1)
        for n, run, b in zip(lengths, y, before, strict=True)
    ]
    return GraphBatch.from_symbols(chains), y


def triples(rng, count):
    letters = rng.choice(list("ABCDE"), (count, 5))
    for word in letters[::2]:
        start = rng.integers(3)
        word[start : start + 3] = "A"
    return GraphBatch.from_symbols(letters), np.array(["AAA" in "".join(w) for w in letters], int)


KNOWN_TASKS = {
    # data, graphs, noise, clauses, T, s, budget, epochs
    "xor": (lambda rng, n: pairs(rng, n, 2), 2000, 0.01, 10, 100, 2, 4, 3),
    "multivalue xor": (lambda rng, n: pairs(rng, n, 10), 4000, 0, 100, 1000, 2.2, None, 5),
    "run length": (runs, 4000, 0.01, 40, 200, 3, 8, 5),
    "contains AAA": (triples, 3000, 0, 8, 40, 2, None, 3),
}


@pytest.mark.parametrize(
    ("task", "depth", "low", "high"),
    [
        ("xor", 2, 1, 1),
        ("xor", 1, 0.4, 0.8),
        ("multivalue xor", 2, 1, 1),
        ("run length", 2, 1, 1),
        ("contains AAA", 2, 0.99, 1),
        ("contains AAA", 1, 0.5, 0.85),
    ],
)
def test_known_tasks(task, depth, low, high):
    make, count, noise, n_clauses, margin, s, budget, epochs = KNOWN_TASKS[task]
    bank, scores = {"s": s, "max_included_literals": budget}, []
    config = graph_config(n_clauses, bank, {"T": margin}, depth=depth, message_encoding="one_hot")
    for seed in range(5):
        rng = np.random.default_rng(seed)
        (x, y), (x_test, y_test) = make(rng, count), make(rng, 1000)
        n_classes = y.max() + 1
        y = (y + (rng.random(count) < noise) * rng.integers(1, n_classes, count)) % n_classes
        machine = tmkit.build(config | {"seed": seed}, {"type": "cpu", "threads": 1})
        machine.fit(x, y, epochs=epochs)
        scores.append((machine.predict(x_test) == y_test).mean())
    assert low <= np.median(scores) <= high


@pytest.mark.parametrize(("layer", "size"), [({}, 400), ({"message_size": 64}, 64)])
def test_messages_are_hashed_only_on_request(layer, size):
    machine, x = tmkit.build(graph_config(200, depth=2, **layer)), GraphBatch.from_symbols(["AB"])
    machine.fit(GraphBatch.from_symbols(["AB", "BA"]), [0, 1])
    assert machine.node_messages(x, 1).shape[1] == size
    assert (len(np.unique(machine.state_dict()["msg_bits"])) == 200) == (not layer)
