"""The triton backend: integer Triton kernels on an NVIDIA GPU, or under Triton's interpreter.

Every process that uses tmkit loads this module, so torch and Triton are imported only later.
"""

import warnings
from typing import Any

from tmkit import PluginWarning
from tmkit.plugin import (
    Backend,
    BackendOptions,
    BankSpec,
    ClauseBank,
    Kernels,
    KindSpec,
    PackedBits,
    hookimpl,
)
from tmkit_triton import availability, probe

TMKIT_ABI_VERSION = 1


class TritonBackend(Backend):
    """Triton kernels for an NVIDIA GPU, which need the ``gpu`` extra and suit batch feedback.

    They have been checked on the CPU only, and have never run on a GPU.
    """

    name = "triton"
    pace = 64  # about how many CPU threads it is worth

    def __init__(self, options: BackendOptions) -> None:
        from tmkit_triton.device import open_device

        self.device = open_device(options.device)

    @classmethod
    def unavailable(cls) -> str | None:
        return availability.obstacle()

    @classmethod
    def priority(cls, mode: str) -> int | None:
        # One example at a time is too little work for a GPU, and the interpreter is for checking.
        if mode != "batch" or availability.interpreted() or cls.unavailable():
            return None
        if fault := probe.fault():
            warnings.warn(f"The GPU is not used: {fault}", PluginWarning, stacklevel=1)
            return None
        return 10

    @classmethod
    def details(cls) -> dict[str, str]:
        return availability.details()

    def create_bank(self, spec: BankSpec) -> ClauseBank:
        from tmkit_triton.standard import StandardBank

        return StandardBank(self.device, spec)

    def pack(self, x: Any) -> PackedBits | None:
        from tmkit_triton.bits import pack_tensor

        return pack_tensor(self.device, x)


class SparseKernels(Kernels):
    bank, backend = "sparse", TritonBackend.name

    @classmethod
    def create(cls, backend: TritonBackend, spec: KindSpec) -> ClauseBank:
        from tmkit_triton.sparse import SparseBank

        return SparseBank(backend.device, spec)


class FuzzyKernels(Kernels):
    bank, backend = "fuzzy", TritonBackend.name

    @classmethod
    def create(cls, backend: TritonBackend, spec: KindSpec) -> ClauseBank:
        from tmkit_triton.fuzzy import FuzzyBank

        return FuzzyBank(backend.device, spec)


@hookimpl
def tmkit_kernels() -> list[type[Kernels]]:
    return [SparseKernels, FuzzyKernels]


@hookimpl
def tmkit_backends() -> list[type[Backend]]:
    return [TritonBackend]
