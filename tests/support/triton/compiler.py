"""Jobs whose kernels are compiled for an H100, through Triton's own launcher, and run as PTX.

A process that interprets cannot compile, so all this runs in `compiling_process`.
"""

import multiprocessing
import os
import pkgutil
import re
import subprocess
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch
import triton

import tmkit
from asv_bench.ptx import runner
from asv_bench.ptx.device import PtxDevice
from asv_bench.studies.instructions import commit_costs
from tests.support.triton import rules
from tests.support.triton.kinds import lived_in
from tmkit.plugin import BackendOptions, BankRule, BankSpec, Feedback, Sites, pack_bits
from tmkit_cpu import CpuBackend
from tmkit_triton import TritonBackend, kernels
from tmkit_triton.device import Limits

# Few enough that each program takes several turns at the clauses with events.
LIMITS = Limits(warps=64)
BACKENDS = {"triton": TritonBackend, "cpu": CpuBackend}
EVENT = Feedback(
    *np.zeros((3, 1), int), np.zeros(1, np.uint8), np.zeros(1, int), np.ones(1, np.uint64), 0
)


@cache
def resources(cubin):
    """Such as REG, and STACK, which holds the spilled registers."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        Path(file.name).write_bytes(cubin)
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return {name: int(amount) for name, amount in re.findall(r"\b([A-Z]+):(\d+)", report)}


@contextmanager
def compiling_process(cache_folder):
    """Gives `call(function, *arguments)`, which returns what the function returns there."""
    variables = {"TRITON_CACHE_DIR": str(cache_folder), "TRITON_DISABLE_LINE_INFO": "1"}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        with mock.patch.dict(os.environ, variables, TRITON_INTERPRET="0"):
            pool.submit(_prepare).result()
        yield lambda *call: pool.submit(*call).result()


def _prepare():
    warnings.simplefilter("error")
    rules.register()
    # The cache is a new folder, so its keys need no digest of Triton, which takes a second to make.
    triton.runtime.cache.triton_key = lambda: triton.__version__


def run_job(job, *arguments):
    """What the job finds on the compiled kernels and on `cpu`, and those kernels."""
    with PtxDevice(LIMITS).in_use() as device:
        found = job("triton", *arguments)
    launched = [
        SimpleNamespace(
            name=each.name,
            hash=each.hash,
            shared=each.metadata.shared,
            used=resources(each.asm["cubin"]),
            ptx=each.asm["ptx"],
            ttir=each.asm["ttir"],
        )
        for each in device.compiled.values()
    ]
    return SimpleNamespace(found=found, expected=job("cpu", *arguments), kernels=launched)


def run_damaged(kernel, damage, job, *arguments):
    """`damage` takes the PTX and the arguments of each launch of one kernel, and gives others."""

    def run(ptx, passed, *rest):
        return runner.run(
            *damage(ptx, passed) if f".entry {kernel}(" in ptx else (ptx, passed), *rest
        )

    with mock.patch("asv_bench.ptx.device.run", run):
        run_job(job, *arguments)


def without_barriers(ptx, passed):
    return re.sub(r"\bbar\.sync.*", "", ptx), passed


def with_a_short_tensor(ptx, passed):
    return ptx, passed | {"included_ptr": passed["included_ptr"][:-1]}


def hashes_of(config, x, y):
    """Of the kernels that a fit launches. None of them runs."""
    with PtxDevice().in_use() as device, mock.patch("asv_bench.ptx.device.run"):
        tmkit.build(config, "triton").fit(x, y)
    return set(device.compiled)


def count_work(config, x, y):
    return commit_costs(lived_in_machine("cpu", config), x, y, PtxDevice(LIMITS, finds_races=False))


def entry_points():
    names = [module.name for module in pkgutil.iter_modules(kernels.__path__)]
    members = [vars(import_module(f"{kernels.__name__}.{name}")).values() for name in names]
    return {f.__name__ for each in members for f in each if getattr(f, "do_not_specialize", None)}


def ask_for_the_interpreter():
    with mock.patch.dict(os.environ, TRITON_INTERPRET="1"):
        tmkit.build({}, "triton")


# Jobs. Each takes a backend, and gives arrays by name.


def lived_in_machine(backend, config):
    machine = tmkit.build(config, backend)
    machine.load_state_dict(lived_in(tmkit.build(config, "cpu"), np.random.default_rng(0)))
    return machine


def fit_and_vote(backend, config, x, y, changes=None):
    """With `changes` to the options, it goes on with those, and with other numbers of rows."""
    machine = lived_in_machine(backend, config)
    machine.fit(x, y)
    seen = {"votes": machine.votes(x)}
    if changes:
        machine.set_options(**changes)
        machine.fit(x[:17], y[:17], sample_weight=np.arange(17))
        seen["learning votes"] = machine.votes(x[:1], learning=True)
    return seen | machine.state_dict()


def update(backend, config, x, y):
    machine = lived_in_machine(backend, config)
    return {"votes": machine.update(x, y)} | machine.state_dict()


def vote(backend, config, x):
    return {"votes": lived_in_machine(backend, config).votes(x, learning=True)}


def primitives_of_a_kind(backend, config, x, y):
    model = lived_in_machine(backend, config)._model
    sites, dropped = Sites(pack_bits(x), np.arange(len(x) + 1)), np.zeros(2 * x.shape[1], bool)
    matches = model.bank.evaluate(sites, learning=True, dropped_literals=dropped)
    model.bank.apply(sites, replace(EVENT, dropped_literals=dropped), model.layers.rule)
    return vars(matches) | model.bank.export_state()


def standard_bank(backend):
    bank = BACKENDS[backend](BackendOptions()).create_bank(BankSpec(80, 784, 128))
    included = np.random.default_rng(0).random((80, 2 * 784)) < 0.002
    bank.import_state({"ta_state": (127 + included).astype(np.uint8)})
    return bank


def standard_primitives(backend, x, start):
    bank, sites = standard_bank(backend), Sites(pack_bits(x), np.array([0, 60, 64]))
    matches = bank.evaluate(sites, learning=True, start=x[:, :80].T.copy() if start else None)
    bank.apply(sites, EVENT, BankRule(((5, 2**29), (784, 2**28)), boost=False))
    return vars(matches) | bank.export_state()


def hiding_primitive(backend, x):
    bank, sites = standard_bank(backend), Sites(pack_bits(x), np.arange(65))
    feedback = replace(EVENT, hidden=np.zeros((64, 2), int))
    bank.apply(sites, feedback, BankRule(((784, 2**28),), boost=True, low_barrier=1))
    return bank.export_state()


def pack(backend, dtype):
    x = np.random.default_rng(0).random((100, 784)) < 0.5
    if backend == "cpu":
        return {"words": pack_bits(x).words}
    tensor = torch.from_numpy(x).to(getattr(torch, dtype))
    return {"words": TritonBackend(BackendOptions()).pack(tensor).words}
