"""A device for the triton backend that compiles each launch for an H100, and runs its PTX.

It needs a process in which Triton was imported without TRITON_INTERPRET.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
import triton
from triton.backends.compiler import GPUTarget

from tmkit_triton import TritonBackend
from tmkit_triton.device import COMPILER_OPTIONS, Device, Limits, Work

from .runner import Cost, KernelFault, run

# All that a launch asks of the driver before it compiles.
_H100_DRIVER = SimpleNamespace(
    get_current_device=lambda: 0,
    get_current_stream=lambda device: 0,
    get_current_target=lambda: GPUTarget("cuda", 90, 32),
)


class PtxDevice(Device):
    def __init__(self, limits: Limits | None = None, finds_races: bool = True) -> None:
        super().__init__(torch.device("cpu"), limits or Limits())
        triton.runtime.driver.set_active(_H100_DRIVER)
        self._finds_races = finds_races
        self.compiled: dict[str, Any] = {}  # by hash
        self.costs: list[tuple[str, Cost]] = []  # of each launch, with its kernel's name

    @contextmanager
    def in_use(self) -> Iterator["PtxDevice"]:
        """A triton machine that is built in this block runs here."""
        with (
            mock.patch("tmkit_triton.device.open_device", return_value=self),
            mock.patch.object(TritonBackend, "unavailable", return_value=None),
        ):
            yield self

    def launch(self, kernel: Any, programs: int, **arguments: Any) -> None:
        if not 0 < programs < 2**31:
            raise KernelFault(f"{kernel.__name__}: a grid of {programs} programs")
        compiled = kernel.warmup(grid=(programs,), **arguments, **COMPILER_OPTIONS)
        self.compiled[compiled.hash] = compiled
        passed = {
            name: arguments[name]
            for name, kind in compiled.src.signature.items()
            if kind != "constexpr" and not isinstance(kind, tuple)
        }
        sizes = programs, compiled.metadata.num_warps, compiled.metadata.shared
        try:
            cost = run(compiled.asm["ptx"], passed, *sizes, self._finds_races)
        except KernelFault as fault:
            raise KernelFault(f"{compiled.name}: {fault}") from None
        self.costs.append((compiled.name, cost))

    def capture(self, launches: Work, warm_up: Work) -> Work:
        n_before = len(self.costs)
        warm_up()
        del self.costs[n_before:]
        loaded = set(self.compiled)

        def replay() -> None:
            with mock.patch.object(self, "compiled", {}) as used:
                launches()
            if not loaded.issuperset(used):
                raise KernelFault("a kernel would be loaded during a graph's capture")

        return replay
