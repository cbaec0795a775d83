"""Runs one launch of a kernel's PTX, on tensors in the host's memory."""

import ctypes
import subprocess
import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from .parser import Code, parse


class KernelFault(Exception):
    """The kernel did something whose result on a card is undefined."""


class Cost(NamedTuple):
    instructions: int  # of PTX, each counted once for a warp of 32 threads
    sectors: int  # pieces of 32 bytes that those ask of global memory, cached or not
    waits: int  # for a load, one after another, in the program that has the most


class _Launch(ctypes.Structure):
    """As in runner.c."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("code", "initial_values", "tensors")),
        *((name, ctypes.c_int64) for name in ("n_registers", "n_tensors", "shared_bytes")),
        *((name, ctypes.c_int64) for name in ("n_programs", "n_warps", "finds_races")),
        *((name, ctypes.c_int64) for name in Cost._fields),
        ("fault", ctypes.c_char_p),
        ("fault_at", ctypes.c_int64),
        ("fault_address", ctypes.c_uint64),
    )


def run(
    ptx: str,
    arguments: Mapping[str, Any],
    n_programs: int,
    n_warps: int,
    shared_bytes: int = 0,
    finds_races: bool = True,
) -> Cost:
    """`arguments` are the kernel's parameters in order: integers, and contiguous tensors."""
    code = _parsed(ptx)
    tensors = {name: value for name, value in arguments.items() if torch.is_tensor(value)}
    if not all(tensor.is_contiguous() for tensor in tensors.values()):
        raise KernelFault("a tensor that is not contiguous")
    spans = np.array(
        [(t.data_ptr(), t.nbytes, t.element_size()) for t in tensors.values()], np.uint64
    )
    numbers = [v.data_ptr() if name in tensors else int(v) for name, v in arguments.items()]
    values = code.initial_values([*numbers, 0, 0])  # Triton adds two pointers that none here uses
    arrays = (array.ctypes.data for array in (code.instructions, values, spans))
    sizes = len(values), len(spans), shared_bytes, n_programs, n_warps
    launch = _Launch(*arrays, *sizes, finds_races)
    _library().run(ctypes.byref(launch))
    if launch.fault:
        statement = code.text[launch.fault_at]
        message = f"{launch.fault.decode()} at `{statement}`"
        for name, tensor in tensors.items():
            if (
                ".global" in statement
                and 0 <= launch.fault_address - tensor.data_ptr() < tensor.nbytes
            ):
                message += f", in {name}"
        raise KernelFault(message)
    return Cost(launch.instructions, launch.sectors, launch.waits)


@cache
def _parsed(ptx: str) -> Code:
    names = ctypes.c_char_p.in_dll(_library(), "operations").value
    return parse(ptx, names.decode().split())


@cache
def _library() -> ctypes.PyDLL:
    """A PyDLL keeps the GIL, which guards the runner's globals."""
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_suffix(".c"), Path(folder, "runner.so")
        flags = ["-O2", "-march=native", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, source, "-o", built], check=True)
        return ctypes.PyDLL(str(built))
