"""Packed data on the device: packed there from a tensor, or copied there once."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from tmkit.plugin import Integers, PackedBits
from tmkit_triton.device import Device, block_size, blocks
from tmkit_triton.kernels.pack import pack_rows

_INTEGER_OF_SIZE = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_INTEGERS = {torch.uint8, torch.uint16, torch.uint32, torch.uint64, *_INTEGER_OF_SIZE.values()}
_FLOATS = {torch.float16, torch.bfloat16, torch.float32, torch.float64}


class DeviceBits(PackedBits):
    """Holds the host layout as 32-bit words, and fetches `words` only if they are asked for."""

    def __init__(self, device: Device, tensor: torch.Tensor, n_bits: int) -> None:
        """`tensor` need not have been written yet."""
        self.device, self.n_bits = device, n_bits
        self._tensor, self._follow_writing = tensor, device.mark()

    @property
    def tensor(self) -> torch.Tensor:
        self._follow_writing()
        return self._tensor

    @cached_property
    def words(self) -> NDArray[np.uint64]:
        with self.device.working():
            flat = self.device.download(self.tensor).reshape(-1)
        return flat.view(np.uint64).reshape(len(self), blocks(self.n_bits, 64))

    def __len__(self) -> int:
        return len(self._tensor)

    def __reduce__(self) -> tuple[Any, ...]:
        """What marks the writing means nothing in another process."""
        return PackedBits, (self.words, self.n_bits)

    def take(self, rows: Integers | slice) -> PackedBits:
        # NumPy checks the indices: a bad one on a GPU would end every later CUDA call.
        picked = self._row_numbers[rows]
        with self.device.working():
            return DeviceBits(self.device, self.tensor[self.device.upload(picked)], self.n_bits)

    @cached_property
    def _row_numbers(self) -> Integers:
        return np.arange(len(self))


def on_device(device: Device, bits: PackedBits, rows: Integers | slice) -> torch.Tensor:
    """Some rows as (rows, 32-bit words)."""
    if isinstance(bits, DeviceBits):
        index = rows if isinstance(rows, slice) else bits.device.upload(rows)
        return bits.tensor[index].to(device.place)
    return device.upload(np.ascontiguousarray(bits.words[rows]).view(np.int32))


def pack_tensor(device: Device, x: Any) -> DeviceBits | None:
    """None leaves `x` to the core. That includes bad values, which the core finds and names."""
    if not (
        isinstance(x, torch.Tensor)
        and x.device.type == device.place.type
        and x.layout == torch.strided
        and x.dtype in {torch.bool, *_INTEGERS, *_FLOATS}
        and x.ndim
        and x.numel()
    ):
        return None
    n_rows, n_bits, integer = len(x), math.prod(x.shape[1:]), _INTEGER_OF_SIZE[x.element_size()]
    n_words = 2 * blocks(n_bits, 64)
    per_program = block_size(n_rows * n_words, device.limits.narrow_words)
    step = max(1, device.limits.scratch_bytes // (32 * n_words * x.element_size()))
    checked, found = x.dtype != torch.bool, np.zeros(1, np.int32)
    with device.working(wait=checked):
        words, refused = device.zeros(n_rows, n_words), device.zeros(1)
        for first in range(0, n_rows, step):
            chunk = x[first : first + step].detach().resolve_neg().to(device.place).contiguous()
            device.launch(
                pack_rows,
                blocks(len(chunk) * n_words, per_program),
                values_ptr=chunk.view(integer),
                words_ptr=words[first:],
                refused_ptr=refused,
                n_rows=len(chunk),
                n_bits=n_bits,
                n_words=n_words,
                ONE=_bits_of_one(x.dtype, integer) if checked else None,
                SIGNED_ZERO=x.dtype in _FLOATS,
                WORDS=per_program,
            )
        if checked:
            device.fetch(refused, found)
        bits = DeviceBits(device, words, n_bits)
    return None if found[0] else bits


def _bits_of_one(dtype: torch.dtype, integer: torch.dtype) -> int:
    return int(torch.ones(1, dtype=dtype, device="cpu").view(integer).item())
