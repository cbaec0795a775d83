"""A module's buffers can be read, written, saved and copied."""

import copy
import gc
import io
import weakref

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import tmkit
import tmkit.torch as tt
from tests.support.torch_cases import CASES, DROPOUT, FLAT, SPARSE, assert_equal, name_of
from tests.support.torch_cases import one_thread as one_thread

each_case = pytest.mark.parametrize("case", CASES, ids=name_of)
X, Y = FLAT.data()


# Buffers


@pytest.mark.parametrize(
    "write",
    [
        lambda model, name, new: getattr(model, name).copy_(new),
        lambda model, name, new: getattr(model, name).data.copy_(new),
        lambda model, name, new: np.copyto(getattr(model, name).numpy(), new.numpy()),
        lambda model, name, new: setattr(getattr(model, name), "data", new),
        lambda model, name, new: setattr(model, name, new.long()),
        lambda model, name, new: dict(model.named_buffers())[name].copy_(new),
        lambda model, name, new: model.state_dict(keep_vars=True)[name].copy_(new),
        lambda model, name, new: model.load_state_dict({name: new}, strict=False),
    ],
)
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_a_write_reaches_the_next_prediction(write, mode):
    source, model = FLAT.trained(seed=0), FLAT.build()
    assert not torch.equal(model(X), source(X))
    with mode():
        for name, new in source.state_dict().items():
            write(model, name, new)
    assert_equal(model(X), source(X))
    assert model.rules() == source.rules()


@settings(max_examples=40)
@given(st.lists(st.sampled_from(["update", "hold", "view", "drop", "write", "load"]), max_size=12))
def test_held_tensors_are_live(steps):
    model, held = FLAT.trained(seed=0, steps=1), []
    machine, first = model.to_machine(), model.state_dict()
    for number, step in enumerate(steps):
        if step == "update":
            model.update(X, Y), machine.update(X, Y)
        elif step in ("hold", "view"):
            with torch.inference_mode(number % 2 == 0):
                held.append(model.ta_state if step == "hold" else model.ta_state.numpy()[:])
        elif step == "drop":
            held = held[1:]
        elif step == "write":
            state = machine.state_dict()
            state["ta_state"][number] = (held[0] if held else model.ta_state)[number] = 0
            machine.load_state_dict(state)
        else:
            model.load_state_dict(dict(first))
            machine.load_state_dict(first)
        for tensor in held:
            np.testing.assert_array_equal(tensor.tolist(), machine.state_dict()["ta_state"])
    np.testing.assert_array_equal(model(X).numpy(), machine.votes(X, True))


def test_updates_copy_no_state_unless_a_buffer_is_held(monkeypatch):
    model = FLAT.trained()
    checkpoint, before = model.state_dict(), model.ta_state.clone()
    monkeypatch.delattr(tmkit.Machine, "state_dict")
    model.update(X, Y), model(X), model.update(X, Y)
    assert_equal(checkpoint["ta_state"], before)


def test_a_refused_write_is_named_until_it_is_corrected():
    model = FLAT.trained()
    votes, weights = model(X), model.weights.clone()
    with pytest.raises(tmkit.DataError, match="shape"):
        model.weights = weights[1:]
    model.weights[0] = 0
    for _ in range(2):
        with pytest.raises(tmkit.DataError, match="weights holds values from 0"):
            model(X)
    model.weights = weights
    assert_equal(model(X), votes)


def test_a_model_is_freed_without_the_collector():
    gc.disable()
    try:
        model = FLAT.trained()
        machine = weakref.ref(model._machine())
        del model
        assert machine() is None
    finally:
        gc.enable()


# Saving and copying


def through_a_file(thing, **options):
    file = io.BytesIO()
    torch.save(thing, file)
    file.seek(0)
    return torch.load(file, **options)


def from_its_state_dict(model, case):
    outer, loaded = (
        torch.nn.Sequential(each) for each in (model, case.build(lazy=True, **DROPOUT))
    )
    loaded.load_state_dict(through_a_file(outer.state_dict(), weights_only=True))
    return loaded[0]


@each_case
@pytest.mark.parametrize(
    "duplicate",
    [
        lambda model, case: copy.deepcopy(model),
        lambda model, case: through_a_file(model, weights_only=False, map_location="cpu"),
        from_its_state_dict,
    ],
    ids=["deepcopy", "pickle", "state_dict"],
)
def test_a_copy_goes_on_as_the_original_would(case, duplicate):
    model = case.trained(steps=1, **DROPOUT)
    model.ta_state[0] = model.ta_state[1]
    if case is SPARSE:
        model.features[0] = model.features[1]
    other, before = duplicate(model, case), model.state_dict()
    votes = other.update(*case.data(5))
    assert_equal(model.state_dict(), before)
    assert_equal(model.update(*case.data(5)), votes)
    assert_equal(model.state_dict(), other.state_dict())


def test_a_state_that_does_not_fit_changes_nothing():
    model = FLAT.trained()
    state, seed = model.state_dict(), model.seed
    for wrong, message in [
        (tt.TsetlinMachine(8, 3, 7, 4).state_dict(), r"shape \(21, 16\)"),
        (FLAT.build(lazy=True).state_dict(), r"shape \(0,\)"),
        (state | {"weights": -state["weights"]}, "weights holds"),
        ({"ta_state": state["ta_state"]}, 'Missing.*"weights"'),
        (state | {"bias": X}, 'Unexpected.*"bias"'),
    ]:
        with pytest.raises(RuntimeError, match=message):
            model.load_state_dict(wrong)
        assert_equal(model.state_dict(), state)
        assert model.seed == seed


def test_a_subclass_keeps_its_own_buffers_and_children():
    def build():
        model = FLAT.build()
        model.register_buffer("scale", torch.rand(1))
        model.head = torch.nn.Linear(3, 1)
        return model

    model, other = build().double(), build().to(torch.float64)
    assert list(model.state_dict()) == ["ta_state", "weights", "scale", "head.weight", "head.bias"]
    assert (model.scale.dtype, model.head.bias.dtype) == (torch.float64, torch.float64)
    other.load_state_dict(model.state_dict())
    assert_equal(copy.deepcopy(other).state_dict(), model.state_dict())


def test_to_machine_has_the_names_and_is_a_copy():
    model = FLAT.trained()
    model.feature_names, model.class_names = list("abcdefghi"), list("xyz")
    machine, before = model.to_machine(), model.state_dict()
    assert machine.rules() == model.rules()
    assert machine.literal_names() == model.literal_names()
    machine.fit(X, Y)
    assert_equal(model.state_dict(), before)


def test_a_module_and_its_copy_refuse_other_columns():
    table = pd.DataFrame(np.eye(4, dtype=int), columns=[*"abcd"])
    module = tt.TsetlinMachine(4, 2, 4, 3)
    module.update(table, [0, 1, 0, 1])
    for each in module, copy.deepcopy(module):
        assert each.predict(table).tolist() == module.predict(table.to_numpy()).tolist()
        for use in each.predict, lambda x, each=each: each.update(x, [0, 1, 0, 1]):
            with pytest.raises(tmkit.DataError, match="order"):
                use(table[[*"dcba"]])
