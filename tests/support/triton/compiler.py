"""A device that compiles each launch for an H100, through Triton's own launcher, and runs none.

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
import pytest
import torch
import triton
from triton.backends.compiler import GPUTarget

import tmkit
from tests.support.triton import rules
from tests.support.triton.problems import use_device
from tmkit.plugin import BackendOptions, BankRule, BankSpec, Feedback, Sites, pack_bits
from tmkit_triton import TritonBackend, kernels
from tmkit_triton.device import COMPILER_OPTIONS, Device, Limits
from tmkit_triton.standard import StandardBank

# All that a launch asks of the driver before it compiles.
H100_DRIVER = SimpleNamespace(
    get_current_device=lambda: 0,
    get_current_stream=lambda device: 0,
    get_current_target=lambda: GPUTarget("cuda", 90, 32),
)
EVENT = Feedback(
    *np.zeros((3, 1), int), np.zeros(1, np.uint8), np.zeros(1, int), np.ones(1, np.uint64), 0
)


class CompilingDevice(Device):
    def __init__(self, limits=None):
        super().__init__(torch.device("cpu"), limits or Limits())
        triton.runtime.driver.set_active(H100_DRIVER)
        self.compiled = {}

    def launch(self, kernel, programs, **arguments):
        assert 0 < programs < 2**31
        compiled = kernel.warmup(grid=(programs,), **arguments, **COMPILER_OPTIONS)
        self.compiled[compiled.hash] = compiled

    def capture(self, launches, warm_up):
        warm_up()
        loaded = set(self.compiled)
        launches()
        assert set(self.compiled) == loaded, "a kernel would be loaded during the capture"
        return lambda: None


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


def kernels_of(job, *arguments):
    """What the job launches, as compiled."""
    with pytest.MonkeyPatch.context() as patch:
        device = use_device(patch, CompilingDevice())
        job(device, *arguments)
    return [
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


def entry_points():
    names = [module.name for module in pkgutil.iter_modules(kernels.__path__)]
    members = [vars(import_module(f"{kernels.__name__}.{name}")).values() for name in names]
    return {f.__name__ for each in members for f in each if getattr(f, "do_not_specialize", None)}


def ask_for_the_interpreter():
    with mock.patch.dict(os.environ, TRITON_INTERPRET="1"):
        tmkit.build({}, "triton")


# Jobs


def fit_and_vote(device, config, x, y, changes=None):
    """With `changes` to the options, it goes on with those, and with other numbers of rows."""
    machine = tmkit.build(config, "triton")
    machine.fit(x, y)
    machine.votes(x)
    if changes:
        machine.set_options(**changes)
        machine.fit(x[:49], y[:49], epochs=2, sample_weight=np.arange(49))
        machine.votes(x[:1], learning=True)
    return machine


def vote(device, config, x):
    tmkit.build(config, "triton").votes(x, learning=True)


def primitives_of_a_kind(device, config, x, y):
    model = fit_and_vote(device, config, x, y)._model
    sites, dropped = Sites(pack_bits(x), np.arange(len(x) + 1)), np.zeros(2 * x.shape[1], bool)
    model.bank.evaluate(sites, learning=True, dropped_literals=dropped)
    model.bank.apply(sites, replace(EVENT, dropped_literals=dropped), model.layers.rule)


def standard_primitives(device, x, start):
    bank = StandardBank(device, BankSpec(20000, 784, 128))
    sites = Sites(pack_bits(x), np.array([0, 60, 64]))
    bank.evaluate(sites, learning=True, start=np.ones((20000, 64), np.bool_) if start else None)
    bank.apply(sites, EVENT, BankRule(((5, 1), (784, 2)), boost=False))


def hiding_primitive(device, x):
    bank, sites = (
        StandardBank(device, BankSpec(20000, 784, 128)),
        Sites(pack_bits(x), np.arange(65)),
    )
    feedback = replace(EVENT, hidden=np.zeros((64, 2), int))
    bank.apply(sites, feedback, BankRule(((784, 2),), boost=True, low_barrier=1))


def pack(device, dtype):
    backend = TritonBackend(BackendOptions())
    backend.pack(torch.zeros(100, 784, dtype=getattr(torch, dtype)))
