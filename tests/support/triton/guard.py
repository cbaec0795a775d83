"""Finds what the interpreter lets pass and a GPU would not: stray addresses, and races."""

from collections import defaultdict

import numpy as np
import torch
import triton.language as tl
from triton.runtime.interpreter import interpreter_builder as builder

from tmkit_triton.availability import interpreted
from tmkit_triton.device import CudaDevice, Device
from tmkit_triton.kernels import kernel

# Where each of the interpreter's memory operations has its pointers and its mask.
OPERATIONS = {
    "create_masked_load": ("read", 0, 1),
    "create_masked_store": ("write", 0, 2),
    "create_atomic_rmw": ("atomic", 1, 3),
}
# Flags that programs only ever set to 1, in any order.
SHARED_FLAGS = {("match_sites", "fired_ptr"), ("pack_rows", "refused_ptr")}


class GuardedDevice(Device):
    def __init__(self, monkeypatch, limits):
        super().__init__(torch.device("cpu"), limits)
        self.accesses = []
        for name, places in OPERATIONS.items():
            monkeypatch.setattr(builder, name, self.watched(getattr(builder, name), *places))

    def watched(self, operation, kind, pointers_at, mask_at):
        def watch(*args, **kwargs):
            pointers, mask = np.broadcast_arrays(args[pointers_at].data, args[mask_at].data)
            addresses = pointers[mask.astype(bool)]
            owner = np.searchsorted(self.starts, addresses, side="right") - 1
            assert ((owner >= 0) & (addresses < self.ends[owner])).all(), f"a stray {kind}"
            self.accesses.append((kind, builder.grid_idx, addresses.tolist()))
            return operation(*args, **kwargs)

        return watch

    def launch(self, kernel, programs, **arguments):
        tensors = {name: value for name, value in arguments.items() if torch.is_tensor(value)}
        assert all(tensor.is_contiguous() for tensor in tensors.values())
        spans = {name: (t.data_ptr(), t.data_ptr() + t.nbytes) for name, t in tensors.items()}
        self.starts, self.ends = np.array(sorted(spans.values()), np.uint64).T
        self.accesses.clear()
        super().launch(kernel, programs, **arguments)
        assert self.accesses

        users, kinds = defaultdict(set), defaultdict(set)
        for kind, program, addresses in self.accesses:
            for address in set(addresses):
                users[address].add(program)
                kinds[address].add(kind)
        for address, programs_there in users.items():
            if len(programs_there) > 1 and kinds[address] not in ({"read"}, {"atomic"}):
                name = next(name for name, (start, end) in spans.items() if start <= address < end)
                assert (kernel.__name__, name) in SHARED_FLAGS, f"a race on {name}"


def checked_device(monkeypatch, limits):
    """The guarded interpreter, or the card itself where the cases run on one."""
    if interpreted():
        return GuardedDevice(monkeypatch, limits)
    return CudaDevice(torch.device("cuda", 0), limits)


def launch_a_store(device, programs, offset):
    """Every program writes to one place in a tensor of four."""
    device.launch(kernel(_store_at), programs, target_ptr=device.zeros(4), offset=offset)


def _store_at(target_ptr, offset):
    tl.store(target_ptr + offset, tl.program_id(0))
