"""Memory, launches and CUDA graphs. `CudaDevice` is all the code that only a GPU can run."""

import gc
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl

from tmkit.plugin import Array, BackendError, ConfigError, TooLargeError
from tmkit_triton.availability import interpreted

Work = Callable[[], None]

# No kernel has a float, but Triton 3.9 warns unless this is settled.
COMPILER_OPTIONS = {"enable_fp_fusion": False}
# Without a stated limit, the assembler may spill a few registers in order to fit one more program.
ALL_REGISTERS = {"maxnreg": 255}
# Only page-locked memory is copied without a wait, and torch never gives that back to the system.
_MOST_STAGED_BYTES = 32 << 20


@dataclass(frozen=True)
class Limits:
    """How work is cut up. None of it changes a result, and all but the first are powers of two.

    The tiles were chosen from the code that they compile to for sm_90, not by timing.
    """

    scratch_bytes: int = 256 << 20  # for each kind of temporary
    commits_per_graph: int = 64
    clauses: int = 64  # of a tile that is matched or selected from
    examples: int = 32  # of such a tile, at most 32
    sites: int = 128  # in place of that for prediction; stored rows come in multiples of it
    outputs: int = 16  # of a tile of lessons
    words: int = 64  # 32 literals each, of the automata that one program moves at a time
    narrow_words: int = 64  # the same over several clauses, where one has fewer
    cut_words: int = 16  # that one program gathers from images, a bit at a time
    patch_words: int = 16  # 32 patches each, that are matched at a time in one example
    plane_words: int = 256  # the same over several examples and clauses
    list_clauses: int = 16  # of a tile that is matched on sparse rows
    slots: int = 128  # of a sparse clause or of a ring, that one program takes at a time
    narrow_slots: int = 128  # the same over several clauses, where one has fewer
    offers: int = 32  # features of a row or of a ring that are compared with those slots
    nodes: int = 16  # of one graph, that are matched or searched at a time
    graphs: int = 2  # whose nodes one program matches against 32 clauses
    node_cells: int = 1024  # of any other tile of nodes or edges


# The interpreter pays for each program, and hardly for its size.
_WIDE = Limits(
    clauses=256,
    sites=512,
    narrow_words=4096,
    cut_words=4096,
    plane_words=65536,
    list_clauses=256,
    narrow_slots=4096,
    graphs=32,
    node_cells=8192,
)


def blocks(count: int, size: int) -> int:
    return -(-count // size)


def block_size(count: int, limit: int) -> int:
    """The power of two that covers `count`, up to `limit`."""
    return min(1 << (count - 1).bit_length(), limit)


def power_within(count: int) -> int:
    """The largest power of two up to `count`, and at least 1."""
    return 1 << max(1, count).bit_length() - 1


class _Locks:
    """The interpreter keeps its state in globals, and CUDA graphs are captured one at a time."""

    def __init__(self) -> None:
        self.reset()
        os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        self.capture = threading.Lock()
        self.by_device: dict[torch.device, threading.RLock] = {}


_locks = _Locks()


class Device:
    """The CPU, for Triton's interpreter."""

    def __init__(self, place: torch.device, limits: Limits) -> None:
        self.place, self.limits = place, limits
        self._arriving: list[tuple[torch.Tensor, Array]] = []

    @contextmanager
    def working(self, *, wait: bool = True) -> Iterator[None]:
        """Surrounds every call from the core. The device has finished when the block ends.

        The next call may come on another stream, so work that is not waited for needs a `mark`.
        """
        lock = _locks.by_device.setdefault(self.place, threading.RLock())
        try:
            # A tensor made in the caller's inference mode could not be written to outside it.
            with lock, torch.inference_mode(False), self._selected():
                try:
                    yield
                finally:
                    if wait:
                        self._finish()
        except torch.OutOfMemoryError as error:
            raise TooLargeError(
                f"{self.place} is out of memory. Use fewer clauses or smaller batches, or the cpu "
                f"backend. {error}"
            ) from None

    def _selected(self) -> AbstractContextManager[None]:
        return nullcontext()

    @contextmanager
    def resting(self) -> Iterator[None]:
        """A pause within `working`. The device has finished, and other threads may use it."""
        self._finish()
        lock = _locks.by_device[self.place]
        lock.release()
        try:
            yield
        finally:
            lock.acquire()

    def _finish(self) -> None:
        arriving, self._arriving = self._arriving, []
        self._wait()
        for staged, out in arriving:
            out[...] = staged.numpy()

    def _wait(self) -> None:
        pass

    def mark(self) -> Work:
        """Gives a call after which work, on any stream, follows all that is launched by now."""
        return lambda: None

    def zeros(self, *shape: int, dtype: torch.dtype = torch.int32) -> torch.Tensor:
        return torch.zeros(shape, dtype=dtype, device=self.place)

    def upload(self, array: Array) -> torch.Tensor:
        # torch takes neither read-only arrays nor negative strides, even on an axis of length 1.
        host = np.require(array, requirements=("C", "W")).reshape(-1)
        host = host.copy() if host.size == 1 else host
        source = torch.from_numpy(host)
        if not 0 < source.nbytes <= _MOST_STAGED_BYTES:
            return self._copy_and_wait(source, self.place).view(array.shape)
        # torch lends the staging memory to nobody else until the copy is over.
        staged = self._staging(source).copy_(source)
        return staged.to(self.place, non_blocking=True).view(array.shape)

    def download(self, tensor: torch.Tensor) -> Array:
        return self._copy_and_wait(tensor.contiguous(), torch.device("cpu")).numpy()

    def fetch(self, tensor: torch.Tensor, out: Array) -> None:
        """A download that does not wait. `out` is filled once the device has finished."""
        if tensor.nbytes > _MOST_STAGED_BYTES:
            out[...] = self.download(tensor)
        else:
            self._arriving.append((self._staging(tensor).copy_(tensor, non_blocking=True), out))

    def _staging(self, like: torch.Tensor) -> torch.Tensor:
        locked = self.place.type == "cuda"
        return torch.empty(like.shape, dtype=like.dtype, device="cpu", pin_memory=locked)

    def _copy_and_wait(self, tensor: torch.Tensor, place: torch.device) -> torch.Tensor:
        return tensor.to(place, copy=True)

    def launch(self, kernel: Any, programs: int, **arguments: Any) -> None:
        kernel[(programs,)](**arguments, **COMPILER_OPTIONS)

    def capture(self, launches: Work, warm_up: Work) -> Work:
        """A way to repeat `launches`, which must not allocate or wait. Capturing runs nothing.

        `warm_up` must launch the same kernels, without changing anything.
        """
        return launches


class CudaDevice(Device):
    @contextmanager
    def _selected(self) -> Iterator[None]:
        with torch.cuda.device(self.place):  # Triton launches on the current device and stream
            yield

    def _wait(self) -> None:
        torch.cuda.current_stream().synchronize()

    def mark(self) -> Work:
        event = torch.cuda.current_stream().record_event()
        return lambda: torch.cuda.current_stream(self.place).wait_event(event)

    def capture(self, launches: Work, warm_up: Work) -> Work:
        warm_up()  # a kernel is compiled and loaded at its first launch, which a capture forbids
        try:
            return self._graph_of(launches)
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            warnings.warn(
                f"A CUDA graph could not be captured ({str(error).splitlines()[0]}), so kernels "
                "are launched one by one. That is slower, and gives the same model.",
                RuntimeWarning,
                stacklevel=1,
            )
            return launches

    def _graph_of(self, launches: Work) -> Work:
        """Not by `torch.cuda.graph`, which empties the caller's memory cache each time, and after
        a failure leaves its own stream current."""
        graph = torch.cuda.CUDAGraph()
        stream = torch.cuda.Stream(self.place)  # type: ignore[no-untyped-call]
        with _locks.capture, _without_garbage_collection(), torch.cuda.stream(stream):
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                launches()
            finally:
                graph.capture_end()
        return graph.replay


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Freeing a dead machine's graph would spoil a capture."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def open_device(name: str | None) -> Device:
    if isinstance(tl.sum, triton.JITFunction) == interpreted():
        raise BackendError(
            "TRITON_INTERPRET was changed after Triton was imported. Set it before Python starts."
        )
    if interpreted():
        if name not in (None, "cpu"):
            raise ConfigError(f"With TRITON_INTERPRET set, the device must be 'cpu', not {name!r}.")
        return Device(torch.device("cpu"), _WIDE)
    names = ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if name not in (None, *names):
        raise ConfigError(
            f"The triton backend cannot use the device {name!r}. It can use {', '.join(names)}."
        )
    index = torch.cuda.current_device() if name in (None, "cuda") else names.index(name) - 1
    return CudaDevice(torch.device("cuda", index), Limits())
