"""Beside torchtsetlin 0.5.0 itself: the same signatures, and from one state the same results."""

import inspect
import warnings

import pytest
import torch
import torchtsetlin

import tmkit.torch as tt
from tests.support.torch_cases import IN_TORCHTSETLIN, assert_close, assert_equal, name_of
from tests.support.torch_cases import one_thread as one_thread

CLASSES = sorted({case.name for case in IN_TORCHTSETLIN} | {"TsetlinMachineBase"})
each_case = pytest.mark.parametrize("case", IN_TORCHTSETLIN, ids=name_of)
torchtsetlin.functional.set_compile(False)  # which would take many seconds


def peer_with_short_clauses(case):
    """With learned weights. Its learned clauses would seldom match, so they are replaced."""
    torch.manual_seed(0)
    peer = case.trained(torchtsetlin, steps=1)
    state = peer.state_dict()
    automata = torch.randint_like(state["ta_state"], peer.n_states)
    chosen = torch.randint(automata.shape[1], (len(automata), 2 + len(case.row)))
    state["ta_state"] = automata.scatter(1, chosen, peer.n_states)
    state["ta_state"][1] = 0
    peer.load_state_dict(state)
    return peer


def test_every_class_has_a_case():
    models = {name for name in torchtsetlin.models.__all__ if "TsetlinMachine" in name}
    assert models == set(CLASSES)


OWN_ARGUMENTS = "seed", "dilation"


@pytest.mark.parametrize("name", CLASSES)
def test_signatures(name):
    def parameters(function):
        found = inspect.signature(function).parameters.values()
        return [(p.name, p.kind, p.default) for p in found if p.name not in OWN_ARGUMENTS]

    ours, theirs = getattr(tt, name), getattr(torchtsetlin, name)
    assert parameters(ours) == parameters(theirs)
    for method, function in inspect.getmembers(theirs, inspect.isfunction):
        if not method.startswith("_") and not method.endswith("extra_repr"):
            assert parameters(getattr(ours, method)) == parameters(function), method
    bases = [other for other in CLASSES if issubclass(theirs, getattr(torchtsetlin, other))]
    assert [other for other in CLASSES if issubclass(ours, getattr(tt, other))] == bases


@each_case
@pytest.mark.parametrize("lazy", [False, True], ids=["sized", "lazy"])
def test_its_state_dict_gives_its_votes(case, lazy, tmp_path):
    peer, model, (x, _) = peer_with_short_clauses(case), case.build(lazy=lazy), case.data(9)
    torch.save(peer.state_dict(), tmp_path / "state.pt")
    model.load_state_dict(torch.load(tmp_path / "state.pt", weights_only=True))
    if case.task == "values":  # its empty clauses are the intercept only in train() mode
        assert_equal(model.eval()(x), peer.train()(x))
        model.empty_clauses_vote = False
    for training in True, False:
        votes = peer.train(training)(x)
        assert len(votes.unique()) > 2
        assert_equal(model.train(training)(x), votes)
        single = x[:1] if "1d" in case.name else x[0]  # (channels, length) would be a batch
        assert_equal(model(single), peer(single))
        assert_close(model.predict(x), peer.eval().predict(x))
    assert_equal(model.state_dict(), peer.state_dict())


@each_case
def test_it_loads_ours(case):
    model, peer, (x, _) = case.trained(), case.build(torchtsetlin), case.data(9)
    peer.load_state_dict(model.state_dict())
    assert_equal(peer(x), model(x))


@each_case
def test_attributes_and_methods_agree(case):
    peer, model, (x, y) = peer_with_short_clauses(case), case.build(), case.data(9)
    model.load_state_dict(peer.state_dict())

    def agree(method, *arguments):
        if hasattr(peer, method):
            ours, theirs = (getattr(each, method)(*arguments) for each in (model, peer))
            if torch.is_tensor(theirs):
                assert_close(ours, theirs, method)
            else:
                assert ours == theirs, method

    for name in set(dir(peer)) - set(dir(torch.nn.Module)):
        if not name.startswith("_") and not callable(theirs := getattr(peer, name)):
            if torch.is_tensor(theirs):
                assert_equal(getattr(model, name), theirs)
            else:
                assert getattr(model, name) == theirs, name

    for method in "evaluate_clauses", "patch_clause_outputs", "vote_map", "clause_map":
        agree(method, x)
    agree("clause_map", x, [4, 0])
    agree("patch_clause_outputs", x, False)
    peer.eval()  # ours never predicts with empty clauses
    agree("confidence", x)
    agree("predict_proba", x, "softmax", 0.5)
    agree("predict_proba", x)
    peer.train()
    agree("targets_to_votes", 2 * y)
    agree("included_mask")
    agree("literal_frequency")
    for empty_value in None, False:
        agree("clause_outputs", peer._encode(peer._prepare(x)), empty_value)
    for method in "conv_features", "dense_features", "output_shape":
        agree(method, getattr(peer, "input_shape", None))
    agree("output_grid")
    summary = peer.state_summary()
    assert {key: model.state_summary()[key] for key in summary} == pytest.approx(summary)

    # It numbers coarse position bits in their names, and not the pixel that they compare with.
    if not getattr(peer, "position_bits", None):
        agree("literal_names")
        agree("pixel_feature_names", 1, 2)
        agree("rules")
    for each in model, peer:
        each.feature_names = [f"f{feature}" for feature in range(peer.n_features)]
        each.class_names = ["a", "b", "c"]
    agree("rules")
    if case.task != "values":
        agree("rules", None, ["d", "e", "f"], False, 2 if "Coalesced" in case.name else -1)
    for clause in range(peer.n_clauses_total):
        for method in "clause_literals", "clause_info", "clause_region":
            agree(method, clause)
        agree("clause_expression", clause, None, " & ")
        if case.has_window:
            assert_equal(model.clause_patch(clause).fmod(2), peer.clause_patch(clause))

    if "Segmentation" in case.name:  # later commits would depend on each side's own draws
        model.patches_per_commit = peer.patches_per_commit = None
    agree("update", x, y)


def test_a_batch_moves_both_alike():
    """Each automaton's and weight's mean and variance, over many draws from one state."""
    torch.manual_seed(0)
    x, y, n_draws = torch.rand(10, 4) < 0.5, torch.randint(3, (10,)), 300
    state = {
        "ta_state": torch.randint(120, 129, (18, 8), dtype=torch.uint8),
        "weights": torch.randint(1, 4, (18,), dtype=torch.int32),
    }
    peer = torchtsetlin.TsetlinMachine(4, 3, 6, 8, 3.9, weighted=True)
    model = tt.TsetlinMachine(4, 3, 6, 8, 3.9, weighted=True)

    def outcome(module):
        module.load_state_dict(state)  # which leaves the count of examples, so draws are new
        module.update(x, y)
        return torch.cat([module.ta_state.flatten(), module.weights]).double()

    both = torch.stack([torch.stack([outcome(model), outcome(peer)]) for _ in range(n_draws)])
    for values in both, (both - both.mean(0)) ** 2:
        ours, theirs = values.mean(0)
        errors = (ours - theirs) / (values.var(0).sum(0) / n_draws + 1e-12).sqrt()
        assert errors.abs().max() < 4.5
        assert 0.5 < errors.square().mean() < 1.5


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("n_bits", range(11, 16))
def test_position_bits_agree_or_warn(n_bits, lazy):
    arguments = {"patch_size": 1, "position_encoding": n_bits}
    peer = torchtsetlin.SegmentationTsetlinMachine(2, 16, 9, input_shape=(1, 1, 17), **arguments)
    state, x = peer.state_dict(), torch.zeros(1, 1, 1, 17)
    state["ta_state"][range(n_bits), range(1, n_bits + 1)] = 128
    peer.load_state_dict(state)
    shape = None if lazy else (1, 1, 17)
    model = tt.SegmentationTsetlinMachine(2, 16, 9, input_shape=shape, **arguments)
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.load_state_dict(state)
        differs = not torch.equal(model.clause_map(x), peer.clause_map(x))
    assert len(caught) == differs
