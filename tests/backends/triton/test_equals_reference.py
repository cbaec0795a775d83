"""The bits of `reference`, however the work is cut up."""

import numpy as np
import pytest

from tests.support.machines import assert_same_state
from tests.support.triton.guard import GuardedDevice, checked_device, launch_a_store
from tests.support.triton.problems import (
    DROPOUT,
    FOCUSED,
    HARD_BUDGET,
    TINY,
    both,
    fit_and_look,
    problem,
    use_device,
)
from tmkit.plugin import (
    BankRule,
    BankSpec,
    Dropout,
    Feedback,
    FlatGeometry,
    Margin,
    Method,
    Sites,
    Span,
    StandardAutomata,
    Teaching,
    VoteTable,
    pack_bits,
    to_chance,
)
from tmkit_triton.bank import DenseBank
from tmkit_triton.device import Limits, open_device
from tmkit_triton.standard import StandardBank

GPU_TILES = Limits()
NO_BOOST = {"boost_true_positive": False}


CASES = {
    "a tile and a bit": (GPU_TILES, problem("class_owned", 12, 65, 2, 35, batch_size=33)),
    "two blocks of literals": (
        GPU_TILES,
        problem("coalesced", 1030, 2, 2, 4, HARD_BUDGET | {"init": "random"}, batch_size=4),
    ),
    "many classes": (GPU_TILES, problem("coalesced", 33, 7, 19, 12, **FOCUSED)),
    "every class": (
        GPU_TILES,
        problem("coalesced", 5, 3, 17, 4, teach_every_class=True, negative_scale=0.6),
    ),
    "one of everything": (GPU_TILES, problem("regression", 1, 1, 1, 5, {"n_states": 1})),
    "one label": (GPU_TILES, problem("multi_label", 16, 3, 1, 9, negative_scale=2.5)),
    "tiny, owned": (
        TINY,
        problem("class_owned", 33, 5, 3, 5, NO_BOOST, {"weighted": True}, batch_size=4, **FOCUSED),
    ),
    "tiny, a roster": (TINY, problem("class_owned", 9, 2, 5, 6, batch_size=5, **DROPOUT)),
    "tiny, shared": (
        TINY,
        problem("multi_label", 40, 5, 3, 5, HARD_BUDGET, batch_size=3, **DROPOUT),
    ),
    "tiny, sequential": (
        TINY,
        problem(
            "coalesced", 7, 3, 3, 7, {"n_states": 129}, mode="sequential", batch_size=3, **DROPOUT
        ),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_fused(name, monkeypatch):
    limits, (config, x, y) = CASES[name]
    use_device(monkeypatch, checked_device(monkeypatch, limits))
    machine, reference = both(config)
    monkeypatch.delattr(DenseBank, "evaluate")  # so that declining cannot pass
    assert_same_state(fit_and_look(machine, x, y), fit_and_look(reference, x, y))


def test_the_limits_of_every_integer():
    """Top states, top weights, votes past 32 bits, and counters far past them."""
    bank, output = {"n_states": 2**30, "s": 1.5}, {"T": 2**30}
    config, x, y = problem("coalesced", 6, 40, 3, 16, bank, output)
    machine, reference = both(config | {"seed": 2**64 - 1})
    rng, state = np.random.default_rng(0), reference.state_dict()
    state["ta_state"] = np.where(
        rng.random((40, 12)) < 0.1, 2**31 - 1, rng.integers(2, size=(40, 12))
    )
    state["weights"] = state["weights"] * (2**31 - 1 - rng.integers(3, size=(40, 3)))
    state["progress"][:2] = 2**61, 2**40
    for each in (machine, reference):
        each.load_state_dict(state)
    expected = fit_and_look(reference, x, y)
    assert np.abs(expected["learning votes"]).max() > 2**32
    assert_same_state(fit_and_look(machine, x, y), expected)


@pytest.mark.parametrize(
    ("limits", "n_states"), [(GPU_TILES, 128), (TINY, 200)], ids=["gpu", "tiny"]
)
def test_primitives(limits, n_states, monkeypatch):
    rng, spec = np.random.default_rng(1), BankSpec(6, 37, n_states, first_clause=2**33 + 5)
    states = (n_states - 1 + (rng.random((6, 74)) < 0.03)).astype(spec.state_dtype)
    states[2] = n_states - 1
    # Empty groups, and one that spans chunks.
    sites = Sites(pack_bits(rng.random((19, 37)) < 0.5), np.array([0, 0, 1, 15, 15, 19, 19]))
    dropped, start = rng.random(74) < 0.2, rng.random((6, 19)) < 0.7
    clause = np.array([1, 1, 1, 2, 2, 2, 2, 4, 5, 5])
    kind = np.array([0, 1, 2, 0, 0, 2, 1, 1, 2, 0], np.uint8)
    keys = rng.integers(2**64, size=10, dtype=np.uint64)
    feedback = Feedback(
        clause, clause, clause, kind, rng.integers(19, size=10), keys, 2**64 - 3, dropped
    )
    forget = tuple((end, int(to_chance(1 / s))) for end, s in ((5, 1), (34, 3.9), (37, 700)))

    def run(bank):
        bank.import_state({"ta_state": states})
        seen = {}
        for name, options in {
            "before": {"features": (3, 35), "start": start, "dropped_literals": dropped},
            "after": {},
        }.items():
            matches = bank.evaluate(sites, learning=False, **options)
            bank.apply(sites, feedback, BankRule(forget, name == "after", 9, name == "before"))
            seen |= {(name, key): value for key, value in vars(matches).items()}
            seen[name] = bank.export_state()["ta_state"]
        return {str(key): value for key, value in seen.items()}

    bank = StandardBank(checked_device(monkeypatch, limits), spec)
    assert_same_state(run(bank), run(StandardAutomata(spec)))


def test_no_sites_and_unknown_geometries():
    spec = BankSpec(2, 3, 4)
    bank = StandardBank(open_device(None), spec)
    bank.import_state({"ta_state": np.full((2, 6), 3, np.uint8)})
    nothing, one = Sites(pack_bits(np.zeros((0, 3))), np.array([0, 0])), np.array([1])
    matches = bank.evaluate(nothing, learning=True)
    assert (matches.per_site.shape, matches.outputs.tolist()) == ((2, 0), [[0, 0]])
    rule = BankRule(((3, int(to_chance(1))),), True)
    type_ib = Feedback(one, one, one, one.astype(np.uint8), 0 * one, one.astype(np.uint64), 0)
    bank.apply(nothing, type_ib, rule)
    assert bank.export_state()["ta_state"].tolist() == [[3] * 6, [2] * 6]

    table = VoteTable(np.ones((1, 2), np.int32), True, True, 1)
    span = Span(0, 0, 0 * one, one[None], None, 1, 1, Dropout(0, False, 0, 0))
    known, unknown = (Teaching(method, Margin.of(2), 1) for method in (Method.REGRESSION, 99))
    assert not bank.learn_span(object(), span, rule, table, known, None)
    assert not bank.learn_span(
        FlatGeometry(pack_bits([[0, 1, 0]])), span, rule, table, unknown, None
    )
    assert bank.predict_span(object(), 0, 1, table, False) is None


@pytest.mark.interpreted
@pytest.mark.parametrize(("programs", "offset", "fault"), [(1, 4, "stray write"), (2, 3, "race")])
def test_the_guard_sees_faults(programs, offset, fault, monkeypatch):
    device = GuardedDevice(monkeypatch, TINY)
    with pytest.raises(Exception, match=fault):
        launch_a_store(device, programs, offset)
