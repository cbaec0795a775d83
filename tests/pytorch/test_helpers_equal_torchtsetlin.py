"""The trainer and helpers beside those of torchtsetlin 0.5.0: signatures, and results."""

import dataclasses
import inspect
from importlib import import_module

import pytest
import torch
import torchtsetlin

import tmkit.torch as tt
from tests.support.torch_cases import IN_TORCHTSETLIN, assert_close, assert_equal, name_of
from tests.support.torch_cases import one_thread as one_thread
from tmkit import TmkitError

MODULES = "data", "functional", "interpret", "metrics", "train", "utils", "viz"


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [(p.name, p.kind, repr(None if p.default is print else p.default)) for p in found]


def assert_same(ours, theirs, what=""):
    if dataclasses.is_dataclass(theirs):
        assert dataclasses.asdict(ours) == dataclasses.asdict(theirs)
    elif isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        for key in theirs:
            assert_close(ours[key], theirs[key], f"{what} {key}")
    else:
        assert_close(ours, theirs, what)


def test_the_top_level_names():
    assert [name for name in torchtsetlin.__all__ if not hasattr(tt, name)] == []
    for name in set(torchtsetlin.models.__all__) - {"FeedbackAccumulator"}:
        assert getattr(tt.models, name) is getattr(tt, name)


@pytest.mark.parametrize("module", MODULES)
def test_each_name_has_its_signature_or_says_what_to_use(module):
    ours, theirs = (import_module(f"{top}.{module}") for top in ("tmkit.torch", "torchtsetlin"))
    for name in theirs.__all__:
        if name not in getattr(ours, "__all__", ()):
            with pytest.raises(TmkitError, match=rf"leaves out .*{name}\. Use \w"):
                exec(f"from tmkit.torch.{module} import {name}")
        elif callable(thing := getattr(theirs, name)):
            own = getattr(ours, name)
            assert parameters(own) == parameters(thing), name
            for method, function in inspect.getmembers(thing, inspect.isfunction):
                if method[0] != "_" and method != "forward":
                    assert parameters(getattr(own, method)) == parameters(function), method
    assert not hasattr(ours, "no_such_name")


RANDOM = torch.Generator().manual_seed(0)
TABLE = torch.randn(40, 3, generator=RANDOM)
CODES = torch.randint(9, (40, 3), generator=RANDOM) % torch.tensor([9, 3, 1])
IMAGES = torch.randint(256, (2, 3, 9, 10), generator=RANDOM)


@pytest.mark.parametrize(
    ("name", "arguments", "x"),
    [
        ("ThermometerEncoder", (4,), TABLE),
        ("ThermometerEncoder", (4, "uniform"), TABLE),
        ("ThermometerEncoder", (4, "uniform", None, (-1, 2), False), TABLE),
        ("ThermometerEncoder", (5, "unique"), TABLE),
        ("ThermometerEncoder", (4, "unique"), CODES),
        ("Binarizer", (1, True), CODES),
        ("Binarizer", (TABLE[0],), TABLE),
        ("OneHotEncoder", (), CODES),
        ("BitPlaneEncoder", (), IMAGES),
        ("ColorThermometerEncoder", (4,), IMAGES),
        ("AdaptiveThresholdEncoder", (5,), IMAGES),
        ("AdaptiveThresholdEncoder", (3, 1.5, "mean"), IMAGES[0]),
        ("PyramidEncoder", (), IMAGES > 230),
        ("PyramidEncoder", ((2, 3), 1, "and"), IMAGES > 30),
        ("Flatten", (), IMAGES > 9),
    ],
)
def test_encoders_give_its_bits_and_load_its_state(name, arguments, x):
    ours, loaded, theirs = (getattr(each.data, name)(*arguments) for each in (tt, tt, torchtsetlin))
    bits = theirs.fit_transform(x)
    assert_equal(ours.fit_transform(x), bits)
    assert ours.output_size(3) == theirs.output_size(3)
    loaded.load_state_dict(theirs.state_dict())
    assert_equal(loaded(x), bits)
    if hasattr(theirs, "feature_names"):
        assert loaded.feature_names(list("abc")) == theirs.feature_names(list("abc"))
    if hasattr(theirs, "decode_range"):
        assert loaded.decode_range(1, [0], [1]) == theirs.decode_range(1, [0], [1])


def test_metrics_give_its_values():
    torch.manual_seed(0)
    votes, y = torch.randn(60, 4), torch.randint(3, (60,))
    maps = torch.randn(2, 3, 3, 3).repeat_interleave(4, 2).repeat_interleave(4, 3)
    target = maps.roll(3, 2).argmax(1)
    void, cm = target.masked_fill(target == 1, 255), torch.tensor([[2, 1, 0], [0, 3, 0], [0] * 3])
    for name, *arguments in [
        ("accuracy", votes, y),
        ("confusion_matrix", votes, y),
        ("confusion_matrix", votes.argmax(1), y, 5, 1),
        ("precision_recall_f1", cm),
        ("regression_metrics", votes[:, 0], y),
        ("multilabel_metrics", votes > 0, votes.flip(0) > 0),
        ("vote_margin", votes),
        ("expected_calibration_error", votes.softmax(1), y),
        ("trustworthiness_curve", votes, y, 4),
        ("pixel_accuracy", maps, void, 255),
        ("iou", maps, target, 4),
        ("dice", maps.argmax(1), void, 3, 255),
        ("mean_iou", maps, target, 4),
        ("segmentation_confusion_matrix", maps, target),
        ("segmentation_metrics", maps, void, 3, list("abc"), 255),
        ("boundary_f1", maps, target, 1),
        ("boundary_f1", maps, void, 0, 255),
    ]:
        ours, theirs = (getattr(each.metrics, name)(*arguments) for each in (tt, torchtsetlin))
        assert_same(ours, theirs, name)


@pytest.mark.parametrize("case", IN_TORCHTSETLIN, ids=name_of)
def test_scores_and_readings_of_one_state(case):
    model, peer, (x, y) = case.trained(seed=0), case.build(torchtsetlin), case.data(9)
    chosen = torch.rand(model.ta_state.shape, generator=torch.Generator().manual_seed(0))
    model.ta_state = (chosen >= chosen.topk(2).values[:, 1:]) * model.n_states
    peer.load_state_dict(model.state_dict())

    def both(function, *arguments):
        pairs = (tt, model), (torchtsetlin, peer)
        return [function(library)(each, *arguments) for library, each in pairs]

    ours, theirs = both(lambda library: library.evaluate, (x, y), 5)
    assert {key: ours[key] for key in theirs} == pytest.approx(theirs, abs=1e-5, nan_ok=True)
    assert_same(*both(lambda library: library.predict, x, 5))
    assert_same(*both(lambda library: library.interpret.global_feature_importance, None, False))
    if "Segmentation" in case.name:
        ours, theirs = both(lambda library: library.interpret.explain_pixel, x[0], 1, 2, 0, 1, 99)
        assert {(m.clause, m.weight) for m in ours.matched} == {
            (m.clause, m.weight) for m in theirs.matched
        }
    elif case.task == "classes":
        assert_same(*both(lambda library: library.interpret.clause_activity, x, y, 3))
        assert_same(*both(lambda library: library.interpret.local_feature_importance, x))
        if "Coalesced" not in case.name:
            assert_same(*both(lambda library: library.interpret.clause_precision, x, y))
        if not model.clamp_prediction_votes:
            assert_same(*both(lambda library: library.interpret.explain, x[:1]))


@pytest.mark.parametrize("combined", [True, False])
def test_importance_by_group(combined):
    sums = [
        each.interpret.aggregate_literal_importance(TABLE.T[:, :8], [0, 2, 2, 0], None, combined)
        for each in (tt, torchtsetlin)
    ]
    assert_same(*sums)
