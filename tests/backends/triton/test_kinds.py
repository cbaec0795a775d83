"""The kernels of the sparse and fuzzy banks equal the portable banks."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from tests.support.cpu_comparison import TASKS
from tests.support.machines import assert_same_state
from tests.support.switches import FULL
from tests.support.triton.guard import checked_device
from tests.support.triton.kinds import machines_for
from tests.support.triton.problems import (
    DROPOUT,
    FOCUSED,
    FUZZY,
    SPARSE,
    TINY,
    both,
    fit_and_look,
    problem,
    use_device,
)
from tmkit.plugin import Feedback, Sites, SparseBits, pack_bits
from tmkit_triton.device import Limits, open_device

LONG_LISTS = SPARSE | {"max_clause_size": 130, "active_literals": 131}
WEIGHTED, EVERY_CLASS = {"weighted": True}, {"teach_every_class": True, "negative_scale": 0.6}
UNIFORM = {"focused_negative_sampling": False, "teach_every_class": False}


def check_fused(case, limits, monkeypatch, seed=0):
    config, x, y = case
    x[1] = False
    use_device(monkeypatch, checked_device(monkeypatch, limits))
    machine, reference = machines_for(config, np.random.default_rng(seed))
    machine._model.bank.evaluate = None  # so that declining cannot pass
    before, expected = reference.state_dict(), fit_and_look(reference, x, y)
    assert_same_state(fit_and_look(machine, csr_array(x), y), expected)
    return {name for name in before if (before[name] != expected[name]).any()}


CASES = {
    "sparse, two blocks of slots": (
        Limits(),
        problem("coalesced", 140, 3, 2, 4, LONG_LISTS, {"T": 2}),
    ),
    "sparse, tiny": (
        replace(TINY, offers=4, slots=2),
        problem("multi_label", 9, 5, 2, 5, SPARSE, {"T": 2}, batch_size=3, **DROPOUT),
    ),
    "fuzzy, two blocks of literals": (
        Limits(),
        problem("class_owned", 1030, 2, 2, 4, FUZZY | {"S": 200.0}, batch_size=4),
    ),
    "fuzzy, tiny": (
        TINY,
        problem(
            "class_owned", 21, 2, 3, 4, FUZZY | {"L": 4}, batch_size=3, **DROPOUT, **EVERY_CLASS
        ),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_fused(name, monkeypatch):
    limits, case = CASES[name]
    changed = check_fused(case, limits, monkeypatch)
    assert changed >= {"ta_state", *(["features", "active_literals"] * name.startswith("sparse"))}


def check_primitives(config, limits, monkeypatch, seed=0, n_events=24):
    """Events that no policy would give: any kind on any site, in any order within a clause."""
    rng, n_features = np.random.default_rng(seed), config["input"]["n_features"]
    use_device(monkeypatch, checked_device(monkeypatch, limits))
    machines = machines_for(config, rng)
    layers = machines[0]._model.layers
    bits = pack_bits(rng.random((5, n_features)) < np.array([[0.5], [0], [1], [0.2], [0.8]]))
    sites = Sites(SparseBits.of(bits) if layers.kind.reads_sparse else bits, np.arange(6))
    clause = np.sort(rng.integers(1, layers.output.n_clauses, n_events))
    site, kind = rng.integers(5, size=n_events), rng.integers(3, size=n_events, dtype=np.uint8)
    output = rng.integers(layers.output.n_outputs, size=n_events)
    keys, dropped = rng.integers(2**64, size=n_events, dtype=np.uint64), rng.random(2 * n_features)
    feedback = Feedback(site, output, clause, kind, site * (kind != 1), keys, 0, dropped < 0.2)
    seen = []
    for machine in machines:
        bank = machine._model.bank
        before = bank.evaluate(sites, learning=True, dropped_literals=feedback.dropped_literals)
        bank.apply(sites, feedback, layers.rule)
        after = {f"later {k}": v for k, v in vars(bank.evaluate(sites, learning=False)).items()}
        seen.append(vars(before) | after | bank.export_state())
    assert_same_state(*seen)


@pytest.mark.parametrize(
    "bank",
    [
        SPARSE | {"max_included_literals": 1, "boost_true_positive": False},
        SPARSE | {"dynamic": False, "negated_literals": False, "active_literals": 9},
        FUZZY | {"LF": 300, "L": 4, "states_num": 5, "include_limit": 3, "S": 2.0},
    ],
    ids=["sparse", "static", "fuzzy"],
)
def test_primitives(bank, monkeypatch):
    config, _, _ = problem("class_owned", 17, 4, 2, 1, bank)
    check_primitives(config, Limits(scratch_bytes=300, narrow_slots=512, offers=8), monkeypatch)


def test_a_vocabulary_costs_nothing(monkeypatch):
    """The most features that there can be, with the last of them in use."""
    n_features, sizes = 1 << 28, []
    device = use_device(monkeypatch, open_device(None))
    launch = device.launch

    def measured(kernel, programs, **arguments):
        sizes.extend(getattr(value, "nbytes", 0) for value in arguments.values())
        launch(kernel, programs, **arguments)

    monkeypatch.setattr(device, "launch", measured)
    config, x, y = problem("coalesced", 8, 6, 2, 16, SPARSE)
    config["input"]["n_features"], x = n_features, csr_array(x)
    x = csr_array((x.data, x.indices + n_features - 8, x.indptr), (len(y), n_features))
    machine, reference = both(config)
    for each in (machine, reference):
        each.fit(x, y)
    assert_same_state(machine, reference)
    assert machine.state_dict()["features"].max() == n_features - 1
    machine.set_options(drop_literal_p=0.3)  # for which the portable bank would draw every literal
    machine.update(x[:2], y[:2])
    machine.votes(x)
    assert 0 < max(sizes) <= 1 << 20


def random_case(rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    feedback = {"mode": pick("batch", "batch", "sequential"), "batch_size": pick(1, 3, 8, 33)}
    feedback |= pick({}, DROPOUT)
    if rng.random() < 0.3:
        task, output = "class_owned", {}
        bank = FUZZY | {"LF": pick(1, 3, 300), "L": pick(1, 4, 99), "S": pick(None, 1.0, 3.0)}
        bank |= pick({}, {"states_num": 2, "include_limit": 1}, {"include_limit": 255})
        n_clauses = pick(2, 6, 66)
    else:
        task = pick(*TASKS)
        output = pick({}, WEIGHTED) if task in ("class_owned", "regression") else {}
        bank = SPARSE | {
            "s": pick(1.0, 2.0, 7.0),
            "active_literals": pick(1, 2, 5, 40),
            "max_clause_size": pick(1, 3, 20),
            "lower_threshold": pick(6, 126),
            "max_included_literals": pick(None, 1),
        }
        bank |= {
            n: pick(True, False) for n in ("dynamic", "negated_literals", "boost_true_positive")
        }
        n_clauses = pick(2, 5, 17)
    if task in ("class_owned", "coalesced"):
        feedback |= UNIFORM | pick({}, FOCUSED, EVERY_CLASS)
    n_rows = 5 if feedback["mode"] == "sequential" else min(2 * feedback["batch_size"] + 2, 36)
    sizes = pick(2, 9, 33, 70), n_clauses, pick(2, 3), n_rows
    limits = pick(Limits(), Limits(narrow_slots=4096), replace(TINY, offers=8, slots=4))
    output = output | {"T": pick(2, 30)}
    if task == "regression":  # the only form that the sparse bank takes
        output = WEIGHTED | {"T": 3 * n_clauses}
    return problem(task, *sizes, bank, output, **feedback), limits


@pytest.mark.skipif(not FULL, reason="set TMKIT_TEST_FULL=1")
@pytest.mark.parametrize("seed", range(40))
def test_random_options(seed, monkeypatch):
    case, limits = random_case(np.random.default_rng(seed))
    with monkeypatch.context() as patch:
        check_primitives(case[0], limits, patch, seed, n_events=60)
    check_fused(case, limits, monkeypatch, seed)
