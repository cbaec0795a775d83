"""Stand-ins for the few parts of torch.cuda that the backend uses, over the interpreter."""

import gc
import inspect
import weakref
from collections import Counter
from contextlib import nullcontext
from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tmkit_triton.device import CudaDevice

REAL_BEGIN = inspect.signature(torch.cuda.CUDAGraph.capture_begin)


class Watching(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls):
        return False  # nothing is compiled here, and importing the compiler takes seconds


class NoHiddenWaits(Watching):
    """On a card, these operations of torch wait for their result or their operand."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.overloadpacket.__name__
        assert name not in ("_local_scalar_dense", "nonzero", "equal", "masked_select")
        assert name != "lift_fresh" or args[0].ndim, "a number is assigned to a tensor"
        return operation(*args, **kwargs or {})


class NoTorchOperations(Watching):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        raise AssertionError(f"{operation} in a capture")


class Graph:
    """Like a CUDA graph, it freezes the arguments, and does not keep their memory alive."""

    def __init__(self, device):
        self.device, self.launches = weakref.proxy(device), []

    def capture_begin(self, **options):
        REAL_BEGIN.bind(self, **options)
        assert not gc.isenabled()
        self.device.counts["captures"] += 1
        self.device.capturing, self.forbidding = self, NoTorchOperations()
        self.forbidding.__enter__()

    def capture_end(self):
        self.forbidding.__exit__(None, None, None)
        self.device.capturing = None

    def record(self, kernel, programs, arguments):
        tensors = {name: value for name, value in arguments.items() if torch.is_tensor(value)}
        addresses = {name: (weakref.ref(t), t.data_ptr()) for name, t in tensors.items()}
        rest = {name: value for name, value in arguments.items() if name not in tensors}
        self.launches.append((kernel, programs, addresses, rest))

    def replay(self):
        self.device.counts["replays"] += 1
        for kernel, programs, addresses, rest in self.launches:
            tensors = {name: tensor() for name, (tensor, _) in addresses.items()}
            for name, (_, address) in addresses.items():
                assert tensors[name] is not None, f"{name} was freed"
                assert tensors[name].data_ptr() == address, f"{name} has moved"
            kernel[(programs,)](**tensors, **rest)


class FakeCudaDevice(CudaDevice):
    """`CudaDevice` itself, with what it calls replaced, and counts of what it did."""

    def __init__(self, monkeypatch, limits):
        super().__init__(torch.device("cpu"), limits)
        self.counts, self.uploaded, self.downloaded, self.capturing = Counter(), [], [], None
        stream = SimpleNamespace(
            synchronize=lambda: self.counts.update(["waits"]),
            record_event=object,
            wait_event=lambda event: self.counts.update(["events followed"]),
        )
        monkeypatch.setattr(torch.cuda, "stream", lambda stream: nullcontext())
        monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: Graph(self))
        monkeypatch.setattr(torch.cuda, "Stream", lambda device: stream)
        monkeypatch.setattr(torch.cuda, "current_stream", lambda device=None: stream)
        monkeypatch.setattr(torch.cuda, "device", lambda device: nullcontext())

    def launch(self, kernel, programs, **arguments):
        if self.capturing is not None:
            self.capturing.record(kernel, programs, arguments)
        else:
            self.counts["launches"] += 1
            super().launch(kernel, programs, **arguments)

    def upload(self, array):
        self.uploaded.append(array.shape)
        return super().upload(array)

    def download(self, tensor):
        self.downloaded.append(tuple(tensor.shape))
        return super().download(tensor)

    def fetch(self, tensor, out):
        self.downloaded.append(tuple(tensor.shape))
        super().fetch(tensor, out)

    def _copy_and_wait(self, tensor, place):
        self.counts["waits"] += 1
        return super()._copy_and_wait(tensor, place)
