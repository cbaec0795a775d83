"""The sparse bank: cases worked by hand, known tasks, and SciPy input as it really comes."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
from scipy import sparse

import tmkit
from tests.support.machines import accuracy, assert_same_state, median_score, xor_data
from tmkit.core.model_file import read_model
from tmkit.plugin import Feedback, Kind, Sites, pack_bits, to_chance
from tmkit_sparse.kind import SparseKind

IA, IB, II = Kind.TYPE_IA, Kind.TYPE_IB, Kind.TYPE_II


def commit(backend, clauses, ring, rows, events, cursor=0, **options):
    """One commit with s = 1, t = 10 and three slots to a list. Events are (clause, type, row).

    A clause is two lists of (feature, state). Returns the clauses, the ring and its cursor.
    """
    bank = {"type": "sparse", "n_clauses": len(clauses), "s": 1, "lower_threshold": 10}
    bank |= {"max_clause_size": 3, "active_literals": len(ring), **options}
    config = {"input": {"n_features": 10}, "bank": bank, "output": {"n_outputs": 2}}
    machine = tmkit.build(config, backend)
    state = machine.state_dict()
    for j, lists in enumerate(clauses):
        for negated, entries in enumerate(lists):
            for slot, entry in enumerate(entries):
                state["features"][j, negated, slot], state["ta_state"][j, negated, slot] = entry
    state["active_literals"][0], state["active_cursors"][0] = ring, cursor
    machine.load_state_dict(state)

    clause, kind, row = np.array(events).T
    sites = Sites(pack_bits([np.isin(range(10), r) for r in rows]), np.arange(len(rows) + 1))
    feedback = Feedback(row, 0 * row, clause, kind.astype(np.uint8), row, row.astype(np.uint64), 0)
    machine._model.bank.apply(sites, feedback, machine._model.layers.rule)
    state = machine.state_dict()
    pairs = np.stack([state["features"], state["ta_state"]], axis=-1).tolist()
    after = [[[tuple(p) for p in slots if p[0] >= 0] for slots in lists] for lists in pairs]
    return after, state["active_literals"][0].tolist(), state["active_cursors"][0]


def test_type_ia_moves_what_is_stored_and_offers_the_rest(backend):
    clause = [[(1, 127), (2, -3), (5, -10)], [(7, 0), (3, -1)]]
    after = commit(backend, [clause], [-1] * 3, [[1, 2, 3, 4]], [(0, IA, 0)])
    assert after == ([[[(1, 127), (2, -2)], [(7, 1), (3, -2)]]], [3, 4, -1], 2)


def test_type_ib_forgets_and_offers_nothing(backend):
    after = commit(backend, [[[(1, 0), (2, -9)], [(3, -10)]]], [-1], [[4]], [(0, IB, 0)])
    assert after == ([[[(1, -1), (2, -10)], []]], [-1], 0)


def test_type_ii_pushes_and_inserts_false_literals_while_there_is_room(backend):
    clause = [[(1, -1), (2, -4)], [(9, -2)]]
    after = commit(backend, [clause], [1, 6, 2, 7, 9], [[2, 9]], [(0, II, 0)])
    assert after[0] == [[[(1, 0), (2, -4), (6, -5)], [(9, -1), (2, -5)]]]


def test_without_negated_literals_there_is_one_list(backend):
    after = commit(backend, [[[]]], [1, 2], [[2]], [(0, II, 0)], negated_literals=False)
    assert after[0] == [[[(1, -5)]]]


@pytest.mark.parametrize(
    ("dynamic", "ring", "cursor"), [(True, [8, 2, 5], 1), (False, [1, 2, 5], 0)]
)
def test_a_full_ring_is_overwritten_only_if_dynamic(backend, dynamic, ring, cursor):
    after = commit(backend, [[[], []]], [1, 2, -1], [[2, 5, 8]], [(0, IA, 0)], 2, dynamic=dynamic)
    assert after[1:] == (ring, cursor)


def test_a_commit_inserts_from_the_ring_as_it_stood(backend):
    """Clause 0 offers 4, which clause 1 does not see yet. Clause 2 lacks 3, so 3 is offered."""
    clauses = [[[(3, 5)], []], [[], []], [[], []]]
    after = commit(backend, clauses, [6, -1, -1], [[3, 4]], [(0, IA, 0), (1, II, 0), (2, IA, 0)], 1)
    assert after == ([[[(3, 6)], []], [[(6, -5)], []], [[], []]], [6, 3, 4], 0)


def test_a_batch_sums_its_moves_before_it_removes(backend):
    events = [(0, IB, 0), (0, IA, 1), (0, II, 2), (0, II, 3)]
    after = commit(backend, [[[(1, -10), (2, -1)], []]], [-1], [[], [1, 2], [1], [1]], events)
    assert after[0] == [[[(1, -10), (2, 0)], []]]


def test_over_budget_type_ia_acts_as_type_ib(backend):
    clause = [[(1, 5), (2, 5)], []]
    after = commit(backend, [clause], [-1], [[1, 2, 3]], [(0, IA, 0)], max_included_literals=1)
    assert after == ([[[(1, 4), (2, 4)], []]], [-1], 0)


def keyword_data(n_rows, seed, n_features=10_000):
    """A row has one of its class's five keywords, and ten other words."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, n_rows)
    words = np.column_stack(
        [5 * y + rng.integers(0, 5, n_rows), rng.integers(10, n_features, (n_rows, 10))]
    )
    cells = np.repeat(np.arange(n_rows), 11), words.ravel()
    return sparse.csr_array((np.ones(words.size, bool), cells), (n_rows, n_features)), y


def keyword_machine(seed=0, **options):
    bank = {"type": "sparse", "n_clauses": 40, "active_literals": 50, "lower_threshold": 20}
    bank |= {"max_clause_size": 30, **options}
    return tmkit.build({"bank": bank, "output": {"T": 100}, "seed": seed})


@pytest.mark.parametrize("dynamic", [True, False])
def test_noisy_xor(dynamic):
    bank = {"type": "sparse", "n_clauses": 20, "s": 3.0, "dynamic": dynamic}
    bank |= {"active_literals": 8, "max_clause_size": 8}
    config, data = {"bank": bank, "output": {"T": 40}}, partial(xor_data, n_features=8)
    assert median_score(config, data, 2000, 10, accuracy, noise=0.1) >= 0.99


@pytest.mark.parametrize(("dynamic", "low", "high"), [(True, 0.99, 1), (False, 0.59, 0.82)])
def test_keywords_need_a_dynamic_ring(dynamic, low, high):
    scores = []
    for seed in range(9):
        machine = keyword_machine(seed, dynamic=dynamic)
        machine.fit(*keyword_data(2000, seed), epochs=5)
        x, y = keyword_data(1000, 1000 + seed)
        scores.append((machine.predict(x) == y).mean())
    assert low <= np.median(scores) <= high


def untidy(x):
    """Each row backwards, with its first feature stored twice and a stored zero."""
    rows = [[*row[::-1], *row[:1]] for row in x.tolil().rows]
    data = np.concatenate([[1] * len(row) + [0] for row in rows])
    indices = np.concatenate([[*row, 17] for row in rows]).astype(np.int64)
    indptr = np.cumsum([0] + [len(row) + 1 for row in rows])
    return sparse.csr_array((data, indices, indptr), x.shape)


def wide_indices(x):
    x = x.copy()
    x.indices, x.indptr = x.indices.astype(np.int64), x.indptr.astype(np.int64)
    return x


FORMS = {
    "untidy": untidy,
    "untidy coo": lambda x: untidy(x).tocoo(),
    "64-bit": wide_indices,
    "matrix": sparse.csr_matrix,
    "floats": lambda x: x.astype(np.float32),
    "csc": lambda x: x.tocsc(),
    "lil": lambda x: x.tolil(),
    "dense": lambda x: x.toarray(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_matrix_gives_the_same_model(form, monkeypatch):
    monkeypatch.setattr("tmkit.data.sparse_bits._ENTRIES_AT_A_TIME", 100)
    x, y = keyword_data(200, 0, n_features=300)
    x = sparse.csr_array(x.toarray() * (np.arange(200) % 7 > 0)[:, None])  # with empty rows
    clean, other, given = keyword_machine(), keyword_machine(), FORMS[form](x)
    clean.fit(x, y, epochs=2)
    other.fit(given, y, epochs=2)
    assert_same_state(clean, other)
    assert clean.votes(x).any()
    np.testing.assert_array_equal(other.votes(given), clean.votes(x))
    if form == "untidy":
        np.testing.assert_array_equal(given.indices, untidy(x).indices)


def test_rows_that_are_all_empty(backend):
    machine = keyword_machine().to(backend)
    machine.fit(sparse.csr_array((4, 50)), [0, 1, 0, 1])
    assert machine.votes(sparse.csr_array((3, 50))).tolist() == [[0, 0]] * 3
    assert machine.predict(sparse.csr_array((0, 50))).shape == (0,)


@pytest.mark.parametrize(
    ("part", "place", "value", "message"),
    [
        ("data", 3, 2, "only 0 and 1"),
        ("indices", 3, 300, "index is outside"),
        ("indices", 3, -1, "index is outside"),
        ("indptr", 2, 1, "indptr"),
        ("indptr", -1, 10**6, "indptr"),
    ],
)
def test_a_bad_matrix_is_refused(part, place, value, message):
    x, y = keyword_data(20, 0, n_features=300)
    x = x.astype(np.int8)
    getattr(x, part)[place] = value
    with pytest.raises(tmkit.DataError, match=message):
        keyword_machine().fit(x, y)


def test_nothing_grows_with_the_vocabulary(backend, tmp_path):
    sizes = []
    for n_features in 1000, 2**28:
        (x, y), machine = keyword_data(150, 0, n_features), keyword_machine().to(backend)
        tracemalloc.start()
        machine.fit(x, y)
        machine.save(tmp_path / "model.tmk")
        loaded = tmkit.load(tmp_path / "model.tmk", backend)
        assert (loaded.predict(x) == machine.predict(x)).all()
        assert loaded.rules()
        assert loaded.included_mask().shape == (40, 2 * n_features)
        assert loaded.state_summary() == machine.state_summary()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 8e6  # a bit for each feature would be 33 MB
        sizes.append((tmp_path / "model.tmk").stat().st_size)
    assert abs(sizes[0] - sizes[1]) <= 16


def test_the_printed_rules_give_the_votes():
    (x, y), machine = keyword_data(500, 0, n_features=300), keyword_machine()
    machine.fit(x, y, epochs=3)
    x, votes = x.toarray(), np.zeros((500, 2), int)
    for j in np.flatnonzero(machine.included_mask().sum(axis=1)):
        terms = machine.clause_expression(j).split(" AND ")
        true = [x[:, int(term.split("x")[1])] != term.startswith("NOT") for term in terms]
        votes += np.outer(np.all(true, axis=0), machine.state_dict()["weights"][j])
    assert votes.any()
    np.testing.assert_array_equal(machine.votes(x), votes)


@pytest.mark.parametrize(
    ("name", "place", "value", "message"),
    [
        ("features", (0, 0, 0), 300, "features"),
        ("features", (0, 0), 4, "twice|free slots"),
        ("ta_state", (0, 0, 0), -21, "free slots"),
        ("active_literals", 0, 4, "twice"),
        ("active_cursors", 0, 50, "active_cursors"),
    ],
)
def test_an_impossible_state_is_refused(name, place, value, message):
    machine = keyword_machine()
    machine.fit(*keyword_data(100, 0, n_features=300))
    state = machine.state_dict()
    state[name][place] = value
    with pytest.raises(tmkit.DataError, match=message):
        machine.load_state_dict(state)


@pytest.mark.parametrize(
    ("slots", "message"),
    [
        ({"output": {"type": "class_owned", "one_team": True}}, "one team"),
        ({"output": {"type": "regression", "weighted": False}}, "weighted clauses and a T above"),
        ({"output": {"type": "regression", "weighted": True, "T": 100}}, "T above"),
        ({"bank": {"type": "sparse", "lower_threshold": 5}}, "lower_threshold"),
        ({"bank": {"type": "sparse", "lower_threshold": 127}}, "lower_threshold"),
    ],
)
def test_configs_that_make_no_sense(slots, message):
    with pytest.raises(tmkit.ConfigError, match=message):
        tmkit.build({"bank": "sparse"} | slots)


@pytest.mark.parametrize(
    ("bank", "n_features", "chosen"),
    [
        ("sparse", 50, {"s": 2.0, "active_literals": 100, "max_clause_size": 100}),
        ("sparse", 2000, {"s": 1.15, "active_literals": 2000, "max_clause_size": 256}),
        ("fuzzy", 4, {"LF": 2, "L": 8}),
    ],
)
def test_the_config_shows_and_saves_what_a_bank_chose(bank, n_features, chosen, tmp_path):
    machine = tmkit.build({"bank": bank})
    machine.fit(np.eye(2, n_features, dtype=bool), [0, 1])
    machine.save(tmp_path / "model.tmk")
    header, _ = read_model(tmp_path / "model.tmk")
    assert chosen.items() <= machine.config["bank"].items()
    assert header["config"]["bank"] == machine.config["bank"]


def test_defaults_follow_the_task():
    config = tmkit.build({"bank": "sparse"}).config
    assert (config["output"]["type"], config["output"]["T"]) == ("coalesced", 400)
    assert config["feedback"]["focused_negative_sampling"]
    config = tmkit.build({"bank": "sparse", "output": {"multi_label": True}}).config
    assert not config["feedback"]["focused_negative_sampling"]


@pytest.mark.parametrize(
    ("n_features", "n_outputs", "a", "p", "s"),
    [
        (12, 2, 100, 100, 2),
        (999, 2, 999, 100, 2),
        (1000, 2, 1000, 256, 1.15),
        (10**6, 2, 5000, 256, 1.15),
        (10**6, 8192, 512, 100, 2),
    ],
)
def test_what_saved_defaults_stand_for(n_features, n_outputs, a, p, s):
    whole = SparseKind(SparseKind.Options(), 4, n_features, n_outputs)
    for kind in whole, whole.shard(range(2), range(1)):
        assert [kind.spec.settings[key] for key in ("active_literals", "max_clause_size")] == [a, p]
        assert kind.rule((n_features,))["forget_chance"] == to_chance(1 / s)


def test_the_defaults_learn_from_rare_words():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2500)
    telling = 2 * rng.integers(200, size=(2500, 3)) + y[:, None]
    words = np.hstack([telling, rng.integers(400, 1200, (2500, 5))])
    x = sparse.csr_array((np.ones(words.size, bool), (np.arange(words.size) // 8, words.ravel())))
    scores = []
    for bank in {}, {"active_literals": 100}:
        machine = tmkit.build({"bank": {"type": "sparse", **bank}})
        machine.fit(x[:2000], y[:2000], epochs=6)
        scores.append(accuracy(machine.predict(x[2000:]), y[2000:]))
    assert scores[0] > 0.8 > 0.76 > scores[1]


def test_labels_and_values_are_learned_too():
    x, xor = xor_data(2000, 8)
    bank = {"type": "sparse", "n_clauses": 40, "s": 3.0}
    labels = np.column_stack([xor, x[:, 2] & x[:, 3], x[:, 4] | x[:, 5]])
    machine = tmkit.build({"bank": bank, "output": {"multi_label": True, "T": 40}})
    machine.fit(x, labels, epochs=10)
    assert (machine.predict(x) == labels).mean() >= 0.99
    values, output = x[:, :3].mean(axis=1), {"type": "regression", "weighted": True, "T": 400}
    machine = tmkit.build({"bank": bank, "output": output})
    machine.fit(x, values, epochs=10)
    assert np.abs(machine.predict(x) - values).mean() < 0.1  # the mean would be 0.25 off
