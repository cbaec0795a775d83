"""The built-ins pass `tmkit.testing`, and it catches backends and layers that are wrong."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import tmkit
from tests.support.machines import xor_data
from tests.support.plugins import plugin_of
from tmkit.plugin import (
    Events,
    Kind,
    NativeBank,
    PackedBits,
    Sites,
    StandardAutomata,
    StandardPolicy,
)
from tmkit.testing import check_backend, check_layer
from tmkit.testing.__main__ import main
from tmkit.testing._machine_cases import MACHINE_CASES
from tmkit.testing._machine_run import case_data
from tmkit.testing._primitive_cases import PRIMITIVE_CASES
from tmkit.testing._probe_policy import register_probe
from tmkit_class_owned import ClassOwnedOutput
from tmkit_coalesced import CoalescedOutput
from tmkit_cpu import _kernels, supported_levels
from tmkit_reference import ReferenceBackend

pytestmark = pytest.mark.usefixtures("own_registry")


@pytest.mark.long
@pytest.mark.usefixtures("known_reference")
def test_cpu_conforms():
    names = check_backend("cpu")
    assert len(set(names)) == len(PRIMITIVE_CASES) + len(MACHINE_CASES)


@pytest.mark.parametrize("level", supported_levels()[:-1])
@pytest.mark.usefixtures("known_reference")
def test_the_lower_simd_levels_conform(monkeypatch, level):
    monkeypatch.setenv("TMKIT_SIMD", level)
    for case in PRIMITIVE_CASES:
        assert check_backend({"type": "cpu", "threads": 2}, only=case.name) == [case.name]
    check_backend("cpu", quick=True)


@pytest.mark.parametrize(
    "output", ["class_owned", "coalesced", {"type": "coalesced", "multi_label": True}, "regression"]
)
def test_the_built_in_layers_conform(output):
    check_layer({"bank": {"n_clauses": 10}, "output": output}, backends=["cpu"], quick=True)


@pytest.mark.parametrize(
    ("layer", "output"),
    [
        ({"type": "conv", "patch_size": [3]}, "class_owned"),
        ({"type": "conv", "patch_size": 2, "stride": [1, 2, 1]}, "regression"),
        ({"type": "segmentation", "patch_size": [1], "ignore_index": 9}, "coalesced"),
        ({"type": "segmentation", "patch_size": [2]}, {"type": "coalesced", "multi_label": True}),
    ],
)
def test_the_window_inputs_conform(layer, output):
    config = {"input": layer, "bank": {"n_clauses": 6}, "output": output}
    check_layer(config, backends=["cpu"], quick=True)


def test_every_machine_case_teaches_something():
    register_probe()
    for case in MACHINE_CASES:
        machine = tmkit.build(case.config, "cpu")
        machine.fit(*case_data(case, case.rows, 0))
        start = tmkit.build(machine.config, "cpu").included_mask()
        assert (machine.included_mask() != start).sum(), case.name


# Broken backends: each is right but for one slip.


class WrongDraw(StandardAutomata):
    def apply(self, sites, feedback, rule):
        super().apply(sites, replace(feedback, key=feedback.key & np.uint64(2**32 - 1)), rule)


class LostTailWord(StandardAutomata):
    def evaluate(self, sites, **options):
        words = sites.bits.words.copy()
        if words.shape[1] > 1 and self.spec.n_features % 64:
            words[:, -1] = 0
        bits = PackedBits(words, sites.bits.n_bits)
        return super().evaluate(Sites(bits, sites.group_starts), **options)


class StaleAfterApply(StandardAutomata):
    def import_state(self, state):
        super().import_state(state)
        self.cache = StandardAutomata(self.spec)
        self.cache.import_state(state)

    def evaluate(self, sites, **options):
        return self.cache.evaluate(sites, **options)


class StaleAfterImport(StandardAutomata):
    cache = None

    def apply(self, sites, feedback, rule):
        super().apply(sites, feedback, rule)
        self.cache = StandardAutomata(self.spec)
        self.cache.import_state(self.export_state())

    def evaluate(self, sites, **options):
        return StandardAutomata.evaluate(self.cache or self, sites, **options)


class KeepsTheCallersArray(StandardAutomata):
    def import_state(self, state):
        self.states = state["ta_state"]


class HandsOutItsOwnArray(StandardAutomata):
    def export_state(self):
        return {"ta_state": self.states}


class WritesToItsArguments(StandardAutomata):
    def apply(self, sites, feedback, rule):
        super().apply(sites, feedback, rule)
        feedback.kind[:] = Kind.TYPE_IB


class IgnoresItsShard(StandardAutomata):
    def __init__(self, spec):
        super().__init__(replace(spec, first_clause=0))


class OneRangeOfS(StandardAutomata):
    def apply(self, sites, feedback, rule):
        super().apply(sites, feedback, replace(rule, forget=rule.forget[-1:]))


class CountsEventsInAByte(StandardAutomata):
    def apply(self, sites, feedback, rule):
        before = self.states.astype(np.int64)
        super().apply(sites, feedback, rule)
        self.states[:] = before + np.fmod(self.states - before, 256)


class ByteStates(StandardAutomata):
    def import_state(self, state):
        self.states[:] = state["ta_state"].astype(np.uint8)


class NeverLearns(StandardAutomata):
    def apply(self, sites, feedback, rule):
        pass


class Raises(StandardAutomata):
    def apply(self, sites, feedback, rule):
        raise IndexError("off the end")


def ignoring(argument):
    def evaluate(self, sites, **options):
        return StandardAutomata.evaluate(self, sites, **options | {argument: None})

    return type(f"Ignores_{argument}", (StandardAutomata,), {"evaluate": evaluate})


class CpuBank(NativeBank):
    def __new__(cls, spec):
        return super().__new__(cls, _kernels.capsule(0), spec, name="broken")


class FusedCounterRestarts(CpuBank):
    def learn_span(self, geometry, span, *others):
        return super().learn_span(geometry, replace(span, first_example=0), *others)


class FusedStaleWeights(CpuBank):
    table = None

    def predict_span(self, geometry, start, stop, table, learning):
        self.table = self.table or replace(table, weights=table.weights.copy())
        return super().predict_span(geometry, start, stop, self.table, learning)


class FusedCountsForItself(CpuBank):
    """Right for as long as one bank sees all the training."""

    seen = 0

    def learn_span(self, geometry, span, *others):
        span, self.seen = replace(span, first_example=self.seen), self.seen + len(span.rows)
        return super().learn_span(geometry, span, *others)


def register_backend(bank, **members):
    members |= {"name": "broken", "create_bank": lambda self, spec: bank(spec)}
    tmkit.register_plugin(plugin_of(backend=[type("Broken", (ReferenceBackend,), members)]))


BROKEN_BANKS = [
    (
        WrongDraw,
        r"'plain' on broken: ta_state after commit 1 differs .* first at \[\d+, \d+\]: got",
    ),
    (LostTailWord, "per_site of evaluate before commit 1 differs"),
    (StaleAfterApply, "'plain' .* evaluate before commit 2 differs"),
    (StaleAfterImport, "'plain' .* after a second import_state differs"),
    (KeepsTheCallersArray, "ta_state after import_state differs"),
    (HandsOutItsOwnArray, "as exported before the commits differs"),
    (WritesToItsArguments, "the caller's feedback.kind after apply differs"),
    (IgnoresItsShard, "'(shard|everything at once)' .* ta_state after commit"),
    (OneRangeOfS, "'(s by range|everything at once)' .* ta_state after commit"),
    (CountsEventsInAByte, "events on a clause.* ta_state after commit"),
    (ByteStates, "ta_state after import_state differs"),
    (NeverLearns, "'plain' .* ta_state after commit 1"),
    (Raises, "'plain' on broken: IndexError: off the end"),
    (ignoring("start"), "'(start mask|everything at once)' .* per_site"),
    (ignoring("features"), r"'(feature ranges|everything at once)' .* features=\("),
    (ignoring("dropped_literals"), "'(dropped literals|everything at once)' .* per_site"),
    (FusedCounterRestarts, "sequential.* on broken: .* update 1 differs"),
    (FusedStaleWeights, "on broken: votes after .* differs"),
    (FusedCountsForItself, "on broken, fused and generic in turn: .* differs"),
]


@pytest.mark.parametrize("quick", [False, True], ids=["full", "quick"])
@pytest.mark.parametrize(
    ("bank", "report"), BROKEN_BANKS, ids=[b.__name__ for b, _ in BROKEN_BANKS]
)
@pytest.mark.usefixtures("known_reference")
def test_a_broken_backend_is_caught(bank, report, quick):
    register_backend(bank)
    only = "*, sequential*" if issubclass(bank, CpuBank) else "*"  # their primitives are cpu's
    with pytest.raises(AssertionError, match=report):
        check_backend("broken", quick=quick, only=only)


@pytest.mark.parametrize("bank", [StandardAutomata, CpuBank])
@pytest.mark.usefixtures("known_reference")
def test_the_same_backends_pass_without_their_slips(bank):
    register_backend(bank)
    check_backend("broken", quick=True)


def test_misuse_is_not_reported_as_a_failed_check():
    with pytest.raises(tmkit.ConfigError, match="Did you mean 'cpu'"):
        check_backend("cpuu")
    with pytest.raises(tmkit.ConfigError, match="No case has a name like"):
        check_backend("cpu", only="no such case")
    with pytest.raises(tmkit.ConfigError, match="both x and y"):
        check_layer({}, x=[[0]])
    register_backend(StandardAutomata, unavailable=classmethod(lambda _: "no card"))
    with pytest.raises(tmkit.BackendError, match="no card"):
        check_backend("broken")


# Broken layers.


class UnkeyedStart(CoalescedOutput):
    random = np.random.default_rng(0)

    def reset(self, seed):
        super().reset(int(self.random.integers(1 << 30)))


class UnsavedState(CoalescedOutput):
    commits = 0

    def learn(self, firing):
        self.commits += 1
        if self.commits > 1:
            super().learn(firing)


class FalseTable(CoalescedOutput):
    def votes(self, clause_outputs):
        return 2 * super().votes(clause_outputs)

    def table(self):
        return tmkit.plugin.VoteTable(self.weights, self.shared, self.keep_sign, self.max_weight)


class VotesWithABias(CoalescedOutput):
    def votes(self, clause_outputs):
        return super().votes(clause_outputs) + 1


class SharesItsWeights(CoalescedOutput):
    def state(self):
        return {"weights": self.weights.T}


class TrustsItsState(CoalescedOutput):
    def load_state(self, state):
        self.weights = state["weights"].T.copy()


class TeachesTwice(StandardPolicy):
    def select(self, commit):
        events = super().select(commit)
        return events.where(np.arange(len(events.clause)).repeat(2))


class TeachesNothing(StandardPolicy):
    def select(self, commit):
        return Events([], [], [], [])


@pytest.mark.parametrize(
    ("slot", "layer", "report"),
    [
        ("output", UnkeyedStart, "run again with the same seed: .* differs"),
        ("output", UnsavedState, "saved and loaded between steps: .* differs"),
        ("output", FalseTable, "on cpu: .* differs"),
        ("output", VotesWithABias, "sum of votes over two halves of the clauses differs"),
        ("output", SharesItsWeights, "weights after a write to the arrays that state_dict gave"),
        ("output", TrustsItsState, "load_state took weights in a wrong shape"),
        ("feedback", TeachesTwice, "two events for the same example and output"),
        ("feedback", TeachesNothing, "an epoch changed nothing"),
    ],
)
def test_a_broken_layer_is_caught(slot, layer, report):
    tmkit.register_plugin(plugin_of(**{slot: [type("Broken", (layer,), {"name": "broken"})]}))
    with pytest.raises(AssertionError, match=f"Case '.*broken.*{report}"):
        check_layer({"bank": {"n_clauses": 10}, slot: "broken"}, backends=["cpu"], quick=True)


def test_a_layer_is_checked_on_its_authors_data():
    x, y = xor_data(12)
    check_layer({"bank": {"n_clauses": 4}}, x.tolist(), y.tolist(), backends="cpu")
    with pytest.raises(AssertionError, match="DataError: x must hold only 0 and 1"):
        check_layer({}, x * 2, y, backends="cpu")


# The table.


def cells(text):
    lines = [line for line in text.splitlines() if line.startswith("| ")]
    heading, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return {
        (*row[:3], backend): cell
        for row in rows
        for backend, cell in zip(heading[3:], row[3:], strict=True)
    }


def test_every_combination_of_built_in_layers_passes(capsys):
    assert main(["--quick", "cpu", "reference"]) == 0
    layers = itertools.product(
        ["conv", "flat", "graph", "segmentation"],
        ["fuzzy", "sparse", "standard"],
        ["class_owned", "coalesced", "regression"],
    )
    rows = [("(primitives)", "standard", ""), *layers]
    wanted = {(*row, backend): "passed" for row in rows for backend in ("cpu", "reference")}
    assert cells(capsys.readouterr().out) == wanted


def test_the_table_tells_failed_refused_and_unavailable_apart(capsys):
    class Picky(ClassOwnedOutput):
        name = "picky"

        @classmethod
        def check_clauses(cls, options, n_clauses):
            raise tmkit.ConfigError("Nothing suits it.")

    absent = {"name": "absent", "unavailable": classmethod(lambda _: "no card")}
    others = plugin_of(output=[Picky], backend=[type("Absent", (ReferenceBackend,), absent)])
    tmkit.register_plugin(others, "others")
    register_backend(WrongDraw)
    assert main(["--quick", "absent", "broken"]) == 1
    printed = capsys.readouterr().out
    assert "| (primitives) | standard |  | unavailable | failed |" in printed
    assert "| flat | standard | coalesced | unavailable | failed |" in printed
    assert "| flat | standard | picky | refused | refused |" in printed
    for reason in ("absent: no card", "Nothing suits it.", "Case 'plain' on broken"):
        assert reason in printed
