"""The cpu backend: C kernels over bit planes, on threads, behind the same ABI as anyone's."""

import math
import os
from pathlib import Path
from typing import Any

from tmkit.plugin import (
    Backend,
    BackendOptions,
    BankSpec,
    ClauseBank,
    ConfigError,
    Kernels,
    KindSpec,
    NativeBank,
    PackedBits,
    hookimpl,
)
from tmkit_cpu import _kernels
from tmkit_cpu._packing import pack_on_threads

TMKIT_ABI_VERSION = 1

_LEVELS = ("baseline", "avx2", "avx512")  # numbered as in kernels/base/levels.h
_KINDS = ("standard", "sparse", "fuzzy")  # likewise


def supported_levels() -> list[str]:
    return [name for level, name in enumerate(_LEVELS) if _kernels.capsule(level)]


def _chosen_level() -> str:
    return os.getenv("TMKIT_SIMD", "").strip().lower() or supported_levels()[-1]


def _container_quota() -> int:
    """The cores that a container may use, which OpenMP does not know of. 0 if there is no limit."""
    limits = Path("/sys/fs/cgroup/cpu.max")
    if "OMP_NUM_THREADS" in os.environ or not limits.exists():
        return 0
    quota, period = limits.read_text().split()
    return 0 if quota == "max" else math.ceil(int(quota) / int(period))


_kernels.init_threads(_container_quota())


class CpuBackend(Backend):
    """C kernels on this computer's processor, with the widest vector instructions that it offers.

    It uses several threads where the work repays them. The model is the same for any number of
    threads and any instruction set.
    """

    name = "cpu"

    def __init__(self, options: BackendOptions) -> None:
        if options.device not in (None, "cpu"):
            raise ConfigError(f"The cpu backend cannot use the device {options.device!r}.")
        self._threads = options.threads
        self._level = _LEVELS.index(_chosen_level())

    @classmethod
    def unavailable(cls) -> str | None:
        if _chosen_level() in supported_levels():
            return None
        return (
            f"TMKIT_SIMD asks for {_chosen_level()!r}, and this processor offers "
            f"{', '.join(supported_levels())}."
        )

    @classmethod
    def priority(cls, mode: str) -> int:
        return 0

    @classmethod
    def details(cls) -> dict[str, str]:
        lacking = [level for level in _LEVELS if level not in supported_levels()]
        note = f" (this processor lacks {' and '.join(lacking)})" if lacking else ""
        openmp = _kernels.openmp_version()
        return {
            "SIMD": _chosen_level() + note,
            "OpenMP": str(openmp or "missing (threads still work, but ignore threadpoolctl)"),
            "threads": str(_kernels.default_threads()),
        }

    def create_bank(self, spec: BankSpec) -> ClauseBank:
        return self.native_bank("standard", spec)

    def pack(self, x: Any) -> PackedBits | None:
        return pack_on_threads(x, self._threads or 0)

    def native_bank(self, kind: str, spec: BankSpec | KindSpec) -> ClauseBank:
        capsule = _kernels.capsule(self._level, _KINDS.index(kind))
        return NativeBank(capsule, spec, name=self.name, threads=self._threads)


class _CpuKernels(Kernels):
    backend = "cpu"

    @classmethod
    def create(cls, backend: CpuBackend, spec: KindSpec) -> ClauseBank:
        return backend.native_bank(cls.bank, spec)


class SparseKernels(_CpuKernels):
    bank = "sparse"


class FuzzyKernels(_CpuKernels):
    bank = "fuzzy"


@hookimpl
def tmkit_backends() -> list[type[Backend]]:
    return [CpuBackend]


@hookimpl
def tmkit_kernels() -> list[type[Kernels]]:
    return [SparseKernels, FuzzyKernels]
