"""Every kernel compiles for sm_90, as real calls launch it, and its PTX gives the bits of `cpu`.

The runner fails a launch that has a stray or misaligned address, a stray barrier or a race.
"""

import re
from functools import cache

import pytest

import tmkit
from asv_bench.protocol.adapters.tmkit import config_of
from asv_bench.protocol.workloads import WORKLOADS
from tests.support.machines import assert_same_state
from tests.support.switches import FULL
from tests.support.triton import compiler, rules
from tests.support.triton.problems import (
    DROPOUT,
    FOCUSED,
    FUZZY,
    HARD_BUDGET,
    SPARSE,
    conv,
    graph,
    problem,
    segmentation,
)

CLAUSES = 80  # more than a tile, and the same kernels as for 2,000
WEIGHTED = {"weighted": True}
FLAT = problem("class_owned", 784, CLAUSES, 10, 64, {}, WEIGHTED, batch_size=32)
CONV = conv(
    [1, 28, 28], {"patch_size": 10}, "class_owned", CLAUSES, 10, 16, {}, WEIGHTED, batch_size=16
)
WIDE_STATES = HARD_BUDGET | {"n_states": 200, "boost_true_positive": False}
LONG_LISTS = SPARSE | {"max_clause_size": 1000, "active_literals": 1000}
ONE_SLOT = {"max_clause_size": 1, "active_literals": 1}
EVERY_MASK = {"type": "hiding", "frozen_clauses": [1]}
# As many features as FLAT.
GRAPHS = [20] * 32, 272, {"depth": 3, "message_size": 256}, "coalesced"


def sparse(**options):
    return problem(
        "coalesced",
        200,
        CLAUSES,
        2,
        32,
        {"type": "sparse", "active_literals": 100, **options},
        batch_size=32,
    )


# Compiling is slow, so these share what variants they can. TMKIT_TEST_FULL=1 adds other shapes.
PROBLEMS = {
    "flat": FLAT,
    "conv": CONV,
    "graph": graph(*GRAPHS, CLAUSES, 2, batch_size=32),
    "fuzzy": problem("class_owned", 784, CLAUSES, 10, 32, FUZZY, batch_size=32),
    "sparse": sparse(),
    "several lists to a program": sparse(max_clause_size=30),
    "sequential": problem("multi_label", 2, 1, 1, 3, WIDE_STATES, mode="sequential", **DROPOUT),
    "segmentation": segmentation([2, 1, 1], {"patch_size": 1}, "regression", 1, 1, 1, WIDE_STATES),
    "plugin rules": rules.scattered(
        "class_owned", 784, CLAUSES, 10, 16, rules.BARRIERS, batch_size=16, **EVERY_MASK
    ),
}
OTHER_SHAPES = [
    conv([2, 9, 40, 70], {"patch_size": 3, "stride": [2, 1, 3]}, "regression", 1, 1, 1),
    segmentation([2, 8, 8], {"patch_size": [2, 3]}, "coalesced", 6, 3, 1),
    graph(*GRAPHS, CLAUSES, 10, FUZZY, batch_size=32, **DROPOUT),
    graph(*GRAPHS, CLAUSES, 10, rules.BARRIERS, batch_size=32, **EVERY_MASK),
    graph([1, 0], 1, {"depth": 2, "message_size": 2}, "regression", 1, 1, mode="sequential"),
    graph([9999] * 2, 5, {"depth": 1}, "coalesced", 33, 3),
    problem("coalesced", 12, 6, 3, 64, batch_size=64),
    problem("coalesced", 784, CLAUSES, 10, 64, HARD_BUDGET, batch_size=32, **FOCUSED, **DROPOUT),
    problem("multi_label", 12, 101, 70, 99, HARD_BUDGET | {"n_states": 200}, batch_size=99),
    problem("class_owned", 5000, 33, 3, 3, HARD_BUDGET | {"n_states": 2**30}, mode="sequential"),
    problem("regression", 1, 1, 1, 3, {"boost_true_positive": False}, mode="sequential"),
    problem("class_owned", 784, 200, 10, 64, FUZZY | {"LF": 8}, batch_size=32),
    problem("class_owned", 12, 200, 2, 3, FUZZY, mode="sequential"),
    problem("class_owned", 100, 20, 3, 64, FUZZY, batch_size=64),
    problem("class_owned", 12800, 2, 2, 8, FUZZY | {"LF": 64}),
    problem("coalesced", 50, 200, 5, 3, SPARSE, mode="sequential"),
    problem("multi_label", 50, 33, 70, 99, LONG_LISTS, batch_size=99),
    problem("regression", 50, 1, 1, 8, SPARSE | ONE_SLOT, {"weighted": True, "T": 9}),
    problem(
        "coalesced", 784, CLAUSES, 10, 64, rules.BARRIERS, batch_size=32, **EVERY_MASK, **FOCUSED
    ),
    conv(
        [1, 28, 28], {"patch_size": 10}, "multi_label", CLAUSES, 20, 32, batch_size=32, **EVERY_MASK
    ),
    problem("coalesced", 784, CLAUSES, 10, 3, rules.BARRIERS, mode="sequential", **EVERY_MASK),
    rules.two_targets(784, CLAUSES, 64, FUZZY, batch_size=32, type="curved"),
    *(sparse(max_clause_size=size, active_literals=size) for size in (2, 4, 8, 16, 64)),
]
if FULL:
    PROBLEMS |= {f"shape {number}": shape for number, shape in enumerate(OTHER_SHAPES)}

JOBS = {name: (compiler.fit_and_vote, *case) for name, case in PROBLEMS.items()}
for name, case in PROBLEMS.items():
    on_rows = not isinstance(case[1], tmkit.GraphBatch)
    if on_rows and "type" in case[0]["bank"] and (FULL or name == "sparse"):
        JOBS[f"primitives, {name}"] = compiler.primitives_of_a_kind, *case
JOBS["fuzzy graph"] = compiler.vote, *graph(*GRAPHS, CLAUSES, 2, FUZZY)[:2]
JOBS["primitives, with a start"] = compiler.standard_primitives, FLAT[1], True
if FULL:
    JOBS["every vote, flat"] = compiler.update, *FLAT
    JOBS["every vote, conv"] = compiler.update, *CONV
    JOBS["primitives, with no start"] = compiler.standard_primitives, FLAT[1], False
    JOBS["primitives, hiding"] = compiler.hiding_primitive, FLAT[1]
for dtype in ["bool", "bfloat16"] + ["int32", "float64"] * FULL:
    JOBS[f"packing {dtype}"] = compiler.pack, dtype

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    with compiler.compiling_process(tmp_path_factory.mktemp("triton")) as call:
        yield call


@pytest.fixture(scope="module")
def outcome(elsewhere):
    return cache(lambda name: elsewhere(compiler.run_job, *JOBS[name]))


@pytest.mark.parametrize("name", JOBS)
def test_kernels_give_the_bits_of_cpu_in_integer_code_without_spills(name, outcome):
    assert_same_state(outcome(name).found, outcome(name).expected)
    launched = outcome(name).kernels
    assert launched
    for kernel in launched:
        assert kernel.used["REG"] > 0
        assert (kernel.used["STACK"], kernel.used["LOCAL"]) == (0, 0), kernel.name
        assert kernel.shared <= 48 << 10, kernel.name  # what every card offers
        assert ".target sm_90" in kernel.ptx
        assert not re.search(r"[ x<]b?f(16|32|64)\b", kernel.ttir), kernel.name


def test_those_are_all_the_kernels(elsewhere, outcome):
    launched = {kernel.name for name in JOBS for kernel in outcome(name).kernels}
    assert launched == elsewhere(compiler.entry_points)


@pytest.mark.parametrize(
    ("kernel", "damage", "fault"),
    [
        ("move_automata", compiler.without_barriers, "a race between threads"),
        ("match_commit", compiler.with_a_short_tensor, "an address out of bounds at `ld.global"),
    ],
)
def test_a_damaged_kernel_fails(kernel, damage, fault, elsewhere):
    with pytest.raises(compiler.runner.KernelFault, match=f"{kernel}: {fault}"):
        elsewhere(compiler.run_damaged, kernel, damage, *JOBS["flat"])


@pytest.mark.parametrize(("workload", "name"), [("B5", "flat"), ("B7", "conv")])
def test_the_benchmarks_take_these_same_kernels(workload, name, elsewhere, outcome):
    config, x, y = PROBLEMS[name]
    config = config_of(WORKLOADS[workload], config["feedback"]["batch_size"])
    config["output"]["n_classes"] = 10
    used = elsewhere(compiler.hashes_of, config, x, y)
    assert len(used) > 4
    assert used <= {kernel.hash for kernel in outcome(name).kernels}


def test_an_example_meets_only_the_classes_that_it_teaches(elsewhere):
    config, x, y = FLAT
    costs = elsewhere(compiler.count_work, config, x, y)
    counts = {kernel: cost["instructions"] for kernel, cost in costs.items()}
    assert counts.pop("total") == sum(counts.values())
    assert 100_000 < counts["match_commit"] < 250_000  # all ten classes would take 410,000


CHANGES = {
    "flat": {"s": 1.0, "max_included_literals": 16},
    "fuzzy": {"S": 1.0, "L": 1},
    "sparse": {"s": 1.0, "max_included_literals": 16, "dynamic": False, "drop_literal_p": 0.5},
}


@pytest.mark.parametrize("name", CHANGES)
def test_new_numbers_compile_nothing(name, elsewhere, outcome):
    changes = {"T": 1, "drop_clause_p": 0.5} | CHANGES[name]
    before, after = outcome(name), elsewhere(compiler.run_job, *JOBS[name], changes)
    assert {kernel.hash for kernel in after.kernels} == {kernel.hash for kernel in before.kernels}
    assert_same_state(after.found, after.expected)


def test_asking_for_the_interpreter_too_late(elsewhere):
    with pytest.raises(tmkit.BackendError, match="after Triton was imported"):
        elsewhere(compiler.ask_for_the_interpreter)
