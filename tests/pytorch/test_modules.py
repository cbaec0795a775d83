"""tmkit.torch behaves as PyTorch users expect, and learns exactly what a Machine does."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

import tmkit
import tmkit.torch as tt
from tests.support.machines import assert_same_state
from tests.support.torch_cases import (
    CASES,
    DROPOUT,
    FLAT,
    FUZZY,
    GRAPH,
    SPARSE,
    assert_close,
    assert_equal,
    name_of,
)
from tests.support.torch_cases import one_thread as one_thread

each_case = pytest.mark.parametrize("case", CASES, ids=name_of)
X, Y = FLAT.data()


# Learning


def test_every_class_has_a_case():
    models = {name for name in tt.__all__ if name.endswith("TsetlinMachine")}
    assert {case.name for case in CASES} == models


BUDGET = {"max_included_literals": 2, "budget_mode": "hard", "boost_true_positive": False}


@pytest.mark.parametrize(
    ("model", "config"),
    [
        (
            lambda: tt.TsetlinMachine(9, 3, 6, 4, 3, weighted=True, max_weight=2, **DROPOUT),
            {
                "bank": {"s": 3},
                "output": {"weighted": True, "max_weight": 2},
                "feedback": DROPOUT,
            },
        ),
        (
            lambda: tt.CoalescedTsetlinMachine(
                None, 3, 6, 4, focused_negative_sampling=True, init="random", n_states=5, **BUDGET
            ),
            {
                "bank": {"init": "random", "n_states": 5, **BUDGET},
                "output": {"type": "coalesced"},
                "feedback": {"focused_negative_sampling": True},
            },
        ),
        (
            lambda: tt.RegressionTsetlinMachine(
                9, 6, 4, y_range=(0, 2), feedback_mode="sequential"
            ),
            {
                "output": {"type": "regression"},
                "feedback": {"mode": "sequential"},
            },
        ),
        (
            lambda: tt.Conv1dTsetlinMachine(3, 6, 4, kernel_size=3, stride=2),
            {"input": {"type": "conv", "patch_size": 3, "stride": 2}},
        ),
        (
            lambda: tt.SparseTsetlinMachine(None, 3, 6, 4, active_literals=4, dynamic=False),
            {"bank": {"type": "sparse", "active_literals": 4, "dynamic": False}},
        ),
        (
            lambda: tt.FuzzyTsetlinMachine(None, 3, 6, 4, 3, LF=2, L=5),
            {"bank": {"type": "fuzzy", "S": 3, "LF": 2, "L": 5}},
        ),
    ],
)
def test_it_learns_what_a_machine_does(model, config):
    model = model()
    defaults = {
        "input": {},
        "bank": {"n_clauses": 6},
        "output": {"T": 4},
        "feedback": {"mode": "batch", "drop_granularity": "batch"},
    }
    config = {slot: options | config.get(slot, {}) for slot, options in defaults.items()}
    machine = tmkit.build(config | {"seed": model.seed})
    for step, sequential in enumerate([None, None, True, False]):
        x, y = FLAT.data(step)
        votes = model.update(x, y, sequential)
        assert_equal(votes, torch.tensor(machine.update(x, y, sequential=sequential)).float())
    assert_same_state(model.to_machine(), machine)
    assert_equal(model(X), torch.tensor(machine.votes(X, True)).clamp(max=clamp(model)).float())
    assert_close(model.eval().predict(X).float(), torch.tensor(machine.predict(X)).float())
    for method in ("linear", "softmax") * hasattr(model, "predict_proba"):
        expected = torch.tensor(machine.predict_proba(X, method, 0.7)).float()
        assert_close(model.predict_proba(X, method, 0.7), expected)


def clamp(model):
    return int(model.T) if model.clamp_prediction_votes else 1000


def test_a_training_loop_learns_xor():
    torch.manual_seed(0)
    x = torch.rand(600, 2, 3) < 0.5
    y = (x[:, 0, 0] ^ x[:, 0, 1]).long()
    model = tt.TsetlinMachine(None, 2, 100, 40, 3.0)
    for _ in range(10):
        for batch in DataLoader(TensorDataset(x[:500].float(), y[:500]), 32, shuffle=True):
            model.update(*batch)
    assert_equal(model.eval().predict(x[500:]), y[500:])


@each_case
def test_one_seed_gives_one_model_lazy_or_not(case):
    states = []
    for seed, lazy in (1, False), (1, True), (2, False):
        torch.manual_seed(seed)
        states.append(case.trained(lazy=lazy).state_dict())
    assert_equal(states[0], states[1])
    assert not torch.equal(states[0]["ta_state"], states[2]["ta_state"])


@each_case
def test_an_untrained_model_predicts(case):
    model, (x, _) = case.build(lazy=True).eval(), case.data()
    assert not model.is_initialized
    assert (model(x) == (model.n_clauses if case.task == "values" else 0)).all()
    assert model.is_initialized
    assert model.rules() == []
    assert len(model.rules(skip_empty=False)) == model.n_clauses_total
    assert model(x[:0]).shape == (0, model.n_outputs)
    assert len(model.predict(x[:0])) == 0
    assert repr(model).startswith(f"{case.name}(n_features={model.n_features}")


@each_case
def test_refused_data_leaves_a_lazy_model_lazy(case):
    model, (x, y) = case.build(lazy=True), case.data()
    before = model.state_dict()
    with pytest.raises(tmkit.DataError):
        model.update(x, y[:5])
    assert model.n_features is None
    assert_equal(model.state_dict(), before)
    with pytest.raises(RuntimeError, match="lazy"):
        model.included_mask()
    case.build(lazy=True).load_state_dict(before)


def test_containers_and_single_examples():
    model = FLAT.trained()
    for x in X.numpy(), X.tolist(), X.half(), X.float().requires_grad_(), X.to_sparse():
        assert_equal(model(x), model(X))
    other = copy.deepcopy(model)
    assert_equal(model.update(X[0], Y[0]), other.update(X[:1].tolist(), [int(Y[0])]))
    assert_equal(model.state_dict(), other.state_dict())
    for case in CASES[3], CASES[12], CASES[14]:
        x, y = case.data()
        assert_equal(case.build(seed=0).update(x[0], y[0]), case.build(seed=0).update(x[:1], y[:1]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FLAT.build()(X * 255), "only 0 and 1"),
        (lambda: FLAT.build()(X[:, 1:]), "8 features"),
        (lambda: FLAT.build().update(X, Y + 1), "3 classes"),
        (lambda: FLAT.build().rules(["a"]), "9 names"),
        (lambda: FLAT.build().clause_outputs(torch.ones(1, 18)), "negate"),
        (lambda: FLAT.build().predict_proba(X, "soft"), "softmax"),
        (lambda: FLAT.build(lazy=True, feedback_mode="fast"), "sequential"),
        (lambda: FLAT.build(state_dtype=torch.int8), "holds 255"),
        (lambda: FLAT.build().share_memory(), "between processes"),
        (lambda: CASES[5].build()(torch.ones(3, 2, 6, 5)), r"takes \(examples, 2, 5, 6\)"),
        (lambda: CASES[5].build(lazy=True)(torch.ones(3, 1, 1)), "does not fit"),
        (lambda: CASES[5].build(lazy=True, stride=0), "stride"),
        (lambda: CASES[5].build(patch_size=(1, 2, 3)), "one number or 2"),
        (lambda: CASES[8].build(lazy=True)(torch.ones(3, 2, 4, 10)), r"\(3, 2, 4, 10\)"),
        (lambda: CASES[12].build(lazy=True, class_feedback_p=[1, 1]), "3 numbers"),
        (lambda: GRAPH.build()(X), "GraphBatch"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_options_are_attributes():
    model = FLAT.trained()
    machine = model.to_machine()
    model.s, model.T, model.drop_clause_p, model.drop_granularity = 1.5, 2, 0.5, "epoch"
    machine.set_options(s=1.5, T=2, drop_clause_p=0.5, drop_granularity="epoch")
    for name, value in ("s", 0.5), ("n_states", 9), ("n_features", 4), ("seed", 1):
        before = getattr(model, name)
        with pytest.raises(tmkit.ConfigError, match=name):
            setattr(model, name, value)
        assert getattr(model, name) == before
    for each in model, machine:
        each.update(X, Y)
        each.resample_dropout()
        each.update(X, Y)
    assert_same_state(model.to_machine(), machine)


@pytest.mark.parametrize(
    ("name", "value"),
    [("n_clauses_total", 3), ("state_dtype", torch.int32), ("patch_size", 2), ("stride", 2)],
)
def test_what_a_lazy_machine_cannot_see_is_fixed_too(name, value):
    with pytest.raises(tmkit.ConfigError, match=f"{name} cannot change"):
        setattr(CASES[5].build(lazy=True), name, value)


def test_a_functional_call_leaves_the_model_as_it_was():
    model = FLAT.trained()
    before, blank = model(X), FLAT.build()
    assert not torch.equal(before, blank(X))
    assert_equal(torch.func.functional_call(model, dict(blank.state_dict()), X), blank(X))
    assert_equal(model(X), before)


def test_class_feedback_p():
    case = CASES[12]
    model = case.trained(lazy=True, class_feedback_p=torch.zeros(3))
    assert not model.include_count.any()
    model.class_feedback_p = None
    model.update(*case.data())
    assert model.include_count.any()


def test_reset_parameters():
    model = FLAT.trained()
    torch.manual_seed(3)
    model.reset_parameters()
    torch.manual_seed(3)
    assert_same_state(model.to_machine(), FLAT.build().to_machine())


@each_case
def test_a_model_left_in_training_mode_predicts_without_empty_clauses(case):
    model, (x, _) = case.trained(steps=0, seed=0), case.data(9)
    if case.task == "values":
        model.empty_clauses_vote = False
    elif "Coalesced" in case.name or case in (GRAPH, SPARSE):
        model.weights[:] = torch.arange(3)
    for each in model, tt.from_machine(model.to_machine()):
        for name in ("predict", "predict_proba", "confidence")[: 1 if case.task == "values" else 3]:
            assert_equal(getattr(each.train(), name)(x), getattr(each.eval(), name)(x))
    assert_equal(model.train()(x), tt.from_machine(model.to_machine())(x).clamp(max=clamp(model)))


def test_the_base_class_has_clauses_and_no_votes():
    model = tt.TsetlinMachineBase(20, 2, state_dtype=torch.int32)
    model.ta_state[1, [0, 31, 33]] = 128
    assert_equal(model.include_bits(), torch.tensor([[0, 0], [1 - 2**31, 2]], dtype=torch.int32))
    assert model.clause_expression(-1) == "x0 AND NOT x11 AND NOT x13"
    assert {name: t.dtype for name, t in model.state_dict().items()} == {"ta_state": torch.int32}
    with pytest.raises(NotImplementedError, match="subclass"):
        model(torch.ones(1, 20))


# Devices


def test_cuda_asks_for_the_triton_backend(monkeypatch):
    """As far as a machine with no GPU can show: the request, and that a refusal loses nothing."""
    model, requests = FLAT.trained(), []
    votes = model(X)

    def refuse(config, backend):
        requests.append(backend)
        raise tmkit.BackendError("no card")

    monkeypatch.setattr(tmkit, "build", refuse)
    with pytest.raises(tmkit.BackendError, match="no card"):
        model._apply(lambda tensor: SimpleNamespace(device=torch.device("cuda:1")))
    assert requests == [{"type": "triton", "device": "cuda:1"}]
    with pytest.raises(tmkit.BackendError, match="not on meta"):
        model.to("meta")
    assert_equal(model.to("cpu").float()(X), votes)


def test_the_backend_and_threads_change_nothing(monkeypatch):
    expected = FLAT.trained(seed=0)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    assert expected.to_machine().config["backend"]["threads"] == 3
    monkeypatch.setenv("TMKIT_BACKEND", "reference")
    model = FLAT.trained(seed=0)
    assert model.to_machine().config["backend"]["type"] == "reference"
    assert_equal(model.state_dict(), expected.state_dict())


# Graphs and the other banks

WORDS = tmkit.GraphBatch.from_symbols(["AAB", "ABC", "CCA", "BB"])


@pytest.mark.parametrize("encoding", ["random", "double_hashing", "one_hot"])
def test_the_first_graphs_supply_the_tables(encoding):
    options = {"depth": 2, "message_encoding": encoding, "message_size": 11}
    model = tt.GraphTsetlinMachine(None, 2, 5, 4, 2.0, **options)
    machine = tmkit.build(
        {
            "input": {"type": "graph", **options},
            "bank": {"n_clauses": 5, "s": 2.0},
            "output": {"type": "coalesced", "T": 4},
            "feedback": {"mode": "batch"},
            "seed": model.seed,
        }
    )
    for each in model, machine:
        each.update(WORDS, [0, 1, 0, 1])
    assert (model.symbols, model.edge_type_names) == (["A", "B", "C"], ["left", "right"])
    assert model.ta_state.shape == (5, 2 * model.n_features)
    assert model.rules(min_abs_weight=0)[0].startswith(machine.rules()[0].split("THEN")[0])
    assert model.literal_names(list("xyz"))[2:4] == ["z", machine.literal_names()[3]]
    np.testing.assert_array_equal(model.node_messages(WORDS, 1), machine.node_messages(WORDS, 1))

    # A later batch with other symbols must be read by the saved table, or else be refused.
    later = tmkit.GraphBatch.from_symbols(["CB", "C"])
    loaded, bare = (tt.GraphTsetlinMachine(None, 2, 5, 4, n_edge_types=2, **options) for _ in "12")
    loaded.load_state_dict(model.state_dict())
    expected = machine.node_clause_outputs(later)
    np.testing.assert_array_equal(loaded.node_clause_outputs(later), expected)
    with pytest.raises(RuntimeError, match="inboxes included"):
        tt.GraphTsetlinMachine(3, 2, 5, 4, depth=2).load_state_dict(model.state_dict())
    bare.load_state_dict(dict(model.state_dict()))
    with pytest.raises(tmkit.DataError):
        bare(later)


def test_a_graph_of_patches_is_a_convolution():
    x, y = CASES[6].data()
    conv = tt.ConvCoalescedTsetlinMachine(3, 9, 6, patch_size=2, input_shape=x.shape[1:], seed=0)
    graph = tt.GraphTsetlinMachine(conv.n_features, 3, 9, 6, seed=0)
    conv.update(x, y), graph.update(tmkit.GraphBatch.from_images(x, 2), y)
    assert_equal(graph.ta_state, conv.ta_state)


def test_sparse_tensors_in_and_out():
    model, dense = SPARSE.build(seed=0), SPARSE.build(seed=0)
    for _ in range(20):
        assert_equal(model.update(X.to_sparse(), Y), dense.update(X, Y))
    mask = model.included_mask()
    assert mask.is_sparse
    assert model.include_count.any()
    assert_equal(mask.to_dense().sum(dim=1), model.include_count)
    with pytest.raises(RuntimeError, match="n_features"):
        SPARSE.build(lazy=True).load_state_dict(dict(model.state_dict()))


def test_fuzzy_clauses_count():
    model = FUZZY.trained()
    outputs = model.evaluate_clauses(X)
    assert outputs.unique().tolist() == [0, 1, 2]
    assert_equal((outputs * model.clause_polarity).reshape(-1, 3, 6).sum(dim=2), model.eval()(X))
    assert "worth 2" in model.rules()[0]


@pytest.mark.parametrize("case", [SPARSE, FUZZY], ids=name_of)
def test_options_of_the_standard_bank_are_refused(case):
    with pytest.raises(TypeError, match="n_states"):
        case.build(n_states=50)
    with pytest.raises(TypeError, match="n_states"):
        case.build().n_states = 50


@pytest.mark.parametrize(
    "hook",
    [
        "_select_feedback",
        "_votes",
        "_encode",
        "_commit_weights",
        "resample_dropout",
        "targets_to_votes",
    ],
)
def test_a_hook_that_would_never_run_is_refused(hook):
    own, refused = {hook: lambda *_: None}, pytest.raises(tmkit.ConfigError, match=hook)
    with refused:
        type("Mine", (tt.TsetlinMachine,), own)
    with refused:
        type("Mixed", (type("Mixin", (), own), tt.ConvTsetlinMachine), {})
    with refused:
        setattr(tt.TsetlinMachine(4, 2, 4, 3), hook, own[hook])
    patched = type("Patched", (tt.TsetlinMachine,), {})
    setattr(patched, hook, own[hook])
    with refused:
        patched(4, 2, 4, 3)
