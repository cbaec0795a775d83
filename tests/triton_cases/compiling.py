"""Without the interpreter: every kernel compiles for sm_90, as real calls launch it."""

import pkgutil
import re
from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest
import torch

import tmkit
from tests.triton_cases.common import (
    DROPOUT,
    FOCUSED,
    FULL,
    FUZZY,
    HARD_BUDGET,
    SPARSE,
    conv,
    problem,
    segmentation,
    use_device,
)
from tests.triton_cases.compiler import CompilingDevice, resources
from tmkit.plugin import BankRule, BankSpec, Feedback, Sites, pack_bits
from tmkit_triton import TritonBackend, kernels, probe
from tmkit_triton.device import CudaDevice, open_device
from tmkit_triton.standard import StandardBank

B5 = problem("class_owned", 784, 2000, 10, 64, {}, {"weighted": True}, batch_size=32)
B7 = conv([1, 28, 28], {"patch_size": 10}, "class_owned", 2000, 10, 32, batch_size=16)
WIDE_STATES = HARD_BUDGET | {"n_states": 200, "boost_true_positive": False}
LONG_LISTS = SPARSE | {"max_clause_size": 1000, "active_literals": 1000}
ONE_SLOT = {"max_clause_size": 1, "active_literals": 1}


def sparse(**options):
    return problem("coalesced", 5000, 2000, 2, 64, {"type": "sparse", **options}, batch_size=32)


# Compiling is slow, so these share what variants they can. TMKIT_TEST_FULL=1 adds other shapes.
PROBLEMS = [
    B5,
    B7,
    problem("class_owned", 784, 160, 10, 64, FUZZY, batch_size=32),
    sparse(),
    sparse(max_clause_size=30),  # several lists to a program
    problem("multi_label", 2, 1, 1, 3, WIDE_STATES, mode="sequential", **DROPOUT),
    segmentation([2, 1, 1], {"patch_size": 1}, "regression", 1, 1, 1, WIDE_STATES),
]
OTHER_SHAPES = [
    conv([2, 9, 40, 70], {"patch_size": 3, "stride": [2, 1, 3]}, "regression", 1, 1, 1),
    segmentation([2, 8, 8], {"patch_size": [2, 3]}, "coalesced", 6, 3, 1),
    problem("coalesced", 12, 6, 3, 64, batch_size=64),
    problem("coalesced", 784, 2000, 10, 64, HARD_BUDGET, batch_size=32, **FOCUSED, **DROPOUT),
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
    *(sparse(max_clause_size=size, active_literals=size) for size in (2, 4, 8, 16, 64)),
]
EVENT = Feedback(
    *np.zeros((3, 1), int), np.zeros(1, np.uint8), np.zeros(1, int), np.ones(1, np.uint64), 0
)


def entry_points():
    names = [module.name for module in pkgutil.iter_modules(kernels.__path__)]
    members = [vars(import_module(f"{kernels.__name__}.{name}")).values() for name in names]
    return {f.__name__ for each in members for f in each if getattr(f, "do_not_specialize", None)}


def launch_primitives(model, x):
    sites, dropped = Sites(pack_bits(x), np.arange(len(x) + 1)), np.zeros(2 * x.shape[1], bool)
    model.bank.evaluate(sites, learning=True, dropped_literals=dropped)
    model.bank.apply(sites, replace(EVENT, dropped_literals=dropped), model.layers.rule)


def launch_everything(device):
    for config, x, y in PROBLEMS + OTHER_SHAPES * FULL:
        machine = tmkit.build(config, "triton")
        machine.fit(x, y)
        machine.votes(x)
        if "type" in config["bank"] and (FULL or config is PROBLEMS[3][0]):
            launch_primitives(machine._model, x)
    for dtype in [torch.bool, torch.bfloat16] + [torch.int32, torch.float64] * FULL:
        machine._running.backend.pack(torch.zeros(100, 784, dtype=dtype))

    bank = StandardBank(device, BankSpec(20000, 784, 128))
    sites = Sites(pack_bits(B5[1]), np.array([0, 60, 64]))
    for start in [np.ones((20000, 64), np.bool_)] + [None] * FULL:
        bank.evaluate(sites, learning=True, start=start)
    bank.apply(sites, EVENT, BankRule(((5, 1), (784, 2)), boost=False))


def test_every_kernel_compiles_to_integer_code_without_spills(monkeypatch, tmp_path):
    device = use_device(monkeypatch, CompilingDevice())
    launch_everything(device)
    assert {compiled.name for compiled in device.compiled.values()} == entry_points()
    for compiled in device.compiled.values():
        used = resources(compiled, tmp_path)
        assert used["REG"] > 0
        assert (used["STACK"], used["LOCAL"]) == (0, 0), compiled.name
        assert compiled.metadata.shared <= 48 << 10, compiled.name  # what every card offers
        assert ".target sm_90" in compiled.asm["ptx"]
        assert not re.search(r"[ x<]b?f(16|32|64)\b", compiled.asm["ttir"]), compiled.name


@pytest.mark.parametrize(
    ("case", "changes"),
    [
        (B5, {"s": 1.0, "max_included_literals": 16}),
        (PROBLEMS[2], {"S": 1.0, "L": 1}),
        (
            PROBLEMS[3],
            {"s": 1.0, "max_included_literals": 16, "dynamic": False, "drop_literal_p": 0.5},
        ),
    ],
    ids=["standard", "fuzzy", "sparse"],
)
def test_new_numbers_compile_nothing(case, changes, monkeypatch):
    device = use_device(monkeypatch, CompilingDevice())
    config, x, y = case
    machine = tmkit.build(config, "triton")
    machine.fit(x, y)
    machine.votes(x)
    compiled = set(device.compiled)
    machine.set_options(T=1, drop_clause_p=0.5, **changes)
    machine.fit(x[:49], y[:49], epochs=2, sample_weight=np.arange(49))
    machine.votes(x[:1], learning=True)
    assert set(device.compiled) == compiled


def test_choosing_a_card(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 1)
    for name, index in {None: 1, "cuda": 1, "cuda:0": 0, "cuda:1": 1}.items():
        device = open_device(name)
        assert (type(device), device.place) == (CudaDevice, torch.device("cuda", index))
    for name in ("cpu", "cuda:2", "gpu"):
        with pytest.raises(tmkit.ConfigError, match=f"{name}'. It can use cuda, cuda:0, cuda:1"):
            open_device(name)


def test_auto_takes_a_working_gpu_for_batches_only(monkeypatch):
    def chosen(mode, **backend):
        config = {"feedback": {"mode": mode}, "backend": backend}
        return tmkit.build(config).config["backend"]["type"]

    monkeypatch.setattr("tmkit_triton.availability._DRIVER_FILES", (__file__,))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "finds no CUDA device" in TritonBackend.unavailable()
    assert chosen("batch") == "cpu"

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda index=0: "Card")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (7, 0))
    assert "compute capability 8.0" in TritonBackend.unavailable()

    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (9, 0))
    assert TritonBackend.details()["cuda:0"] == "Card"
    monkeypatch.setattr(probe, "fault", lambda: "its bits differ.")
    with pytest.warns(tmkit.PluginWarning, match="The GPU is not used: its bits differ"):
        assert chosen("batch") == "cpu"
    monkeypatch.setattr(probe, "fault", lambda: None)
    assert chosen("batch") == "triton"
    assert chosen("sequential") == chosen("batch", device="cpu") == "cpu"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "hides every GPU" in TritonBackend.unavailable()


def test_asking_for_the_interpreter_too_late(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    with pytest.raises(tmkit.BackendError, match="after Triton was imported"):
        tmkit.build({}, "triton")
