"""Slips that are easy to make, and what the machine says to them."""

import numpy as np
import pytest

import tmkit
from tests.support.machines import assert_same_state, xor_data
from tmkit.base import limits
from tmkit.sklearn import TsetlinClassifier

X, Y = xor_data(300)


@pytest.mark.parametrize("layer", ["conv", "segmentation"])
def test_an_image_shape_without_channels_is_not_taken_for_a_series(layer):
    config = {"type": layer, "patch_size": 3, "input_shape": [8, 8]}
    with pytest.raises(tmkit.ConfigError, match=r"\[1, 8, 8\].*patch_size \[3\]"):
        tmkit.build({"input": config})
    assert tmkit.build({"input": config | {"patch_size": [3]}}).config["input"]["patch_size"] == [3]


def test_a_stray_label_is_refused_unless_the_classes_are_counted():
    config, y = {"bank": {"n_clauses": 2}}, np.where(Y, 3, 255)
    with pytest.raises(tmkit.DataError, match=r"256 classes, of which y has only 2.*n_classes"):
        tmkit.build(config).fit(X, y)
    machine = tmkit.build(config | {"output": {"n_classes": 256}})
    machine.fit(X, y)
    assert machine.votes(X).shape == (len(X), 256)


@pytest.mark.parametrize(
    ("config", "hint"),
    [
        ({"feedback": {"feedback_mode": "batch"}}, "mode"),
        ({"input": {"type": "conv", "kernel_size": 3}}, "patch_size"),
        ({"output": {"type": "coalesced", "n_classes": 3}}, "n_outputs"),
        ({"backend": "cuda"}, "triton"),
        ({"random_state": 1}, "seed"),
    ],
)
def test_other_libraries_names_lead_to_ours(config, hint):
    with pytest.raises(tmkit.ConfigError, match=f"Did you mean '{hint}'"):
        tmkit.build(config)


def test_an_option_with_two_forms_is_judged_by_the_one_that_was_meant():
    with pytest.raises(tmkit.ConfigError, match=r"^bank.s: [^.]* equal to 1 \(got 0.5\)\.$"):
        tmkit.build({"bank": {"s": 0.5}})


def test_options_that_contradict_the_learned_weights():
    machine = tmkit.build({"output": {"weighted": True, "T": 500}})
    machine.fit(X, Y)
    before = machine.state_dict()
    with pytest.raises(tmkit.ConfigError, match="does not fit the new options"):
        machine.set_options(weighted=False)
    assert machine.config["output"]["weighted"]
    assert_same_state(machine, before)


def test_a_first_commit_that_is_too_large_leaves_no_shapes_behind(monkeypatch):
    monkeypatch.setattr(limits, "_free_memory", lambda: 100 << 20)
    output = {"type": "coalesced", "multi_label": True}
    machine = tmkit.build({"output": output, "feedback": {"mode": "batch", "batch_size": 4000}})
    before = machine.config
    with pytest.raises(tmkit.TooLargeError, match="A commit of 4,000"):
        machine.fit(np.zeros((4000, 5), bool), np.zeros((4000, 1000), bool))
    assert machine.config == before


def test_few_clauses_over_very_many_features_count_their_working_memory(monkeypatch):
    monkeypatch.setattr(limits, "_free_memory", lambda: 300 << 20)
    config = {"input": {"n_features": 8_000_000}, "bank": {"n_clauses": 2}}
    with pytest.raises(tmkit.TooLargeError):
        tmkit.build(config | {"output": {"n_classes": 2}})


def pairs(edge_types):
    """Two linked nodes with every pair of symbols; the label is whether they differ."""
    symbols = [[[a], [b]] for a in "AB" for b in "AB"] * 10
    edges = [[(0, 1), (1, 0)]] * 40
    graphs = tmkit.GraphBatch.from_edges(edges, symbols=symbols, edge_types=[edge_types] * 40)
    return graphs, [a != b for a, b in symbols]


@pytest.mark.parametrize("encoding", ["random", "one_hot"])
def test_a_graph_state_brings_its_tables(encoding):
    config = {"input": {"type": "graph", "depth": 2, "message_encoding": encoding}}
    (graphs, y), machine, copy = pairs(["r", "l"]), tmkit.build(config), tmkit.build(config)
    machine.fit(graphs, y)
    copy.load_state_dict(machine.state_dict())
    assert copy.config == machine.config
    np.testing.assert_array_equal(copy.votes(graphs), machine.votes(graphs))
    swapped = tmkit.build({"input": config["input"] | {"symbols": ["B", "A"]}})
    with pytest.raises(tmkit.DataError, match=r"input\.symbols \['A', 'B'\]"):
        swapped.load_state_dict(machine.state_dict())


def test_numbered_edge_types_count_through_their_names():
    config = {"input": {"type": "graph", "depth": 2, "edge_type_names": ["r", "l"]}}
    by_name, by_number = tmkit.build(config), tmkit.build(config)
    by_name.fit(*pairs(["l", "r"]))
    by_number.fit(*pairs([1, 0]))
    assert_same_state(by_name, by_number)
    with pytest.raises(tmkit.DataError, match="Unknown edge type 2"):
        by_number.predict(pairs([0, 2])[0])


def test_graphs_for_a_flat_machine():
    with pytest.raises(tmkit.DataError, match='"input": "graph"'):
        tmkit.build({}).fit(*pairs(["r", "l"]))


def test_a_target_of_identifiers_is_refused_at_once(tmp_path, monkeypatch):
    x, ids = np.zeros((300, 4), np.uint8), np.arange(300)
    monkeypatch.setattr("tmkit.data.mapped_rows._BLOCK_EXAMPLES", 50)
    np.save(tmp_path / "x.npy", x)
    on_disk = np.load(tmp_path / "x.npy", mmap_mode="r")
    for fit in (
        lambda y: tmkit.build({}).fit(x, y),
        lambda y: tmkit.build({"output": "coalesced"}).fit(on_disk, y),
        lambda y: TsetlinClassifier().fit(x, [f"id {n}" for n in y]),
    ):
        for y, count in (ids, 300), (ids % 280, 280):
            with pytest.raises(tmkit.DataError, match=f"{count} different labels in 300 rows"):
                fit(y)
    with pytest.raises(tmkit.DataError, match="1,200 different labels in 2,000 rows"):
        tmkit.build({}).fit(np.zeros((2000, 4), np.uint8), np.arange(2000) % 1200)
    tmkit.build({}).fit(on_disk, ids % 200)  # many classes, of which some repeat
    tmkit.build({}).fit(x[:26], ids[:26])  # an alphabet
    tmkit.build({"output": {"n_classes": 300}}).fit(x, ids)  # one example each, on purpose
