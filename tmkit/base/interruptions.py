"""Keeps signals and forks out of the middle of a change to a model, and Ctrl-C prompt."""

# `signal` wraps this in enum conversions, which raise and catch five exceptions for each span.
import _signal as signal  # type: ignore[import-not-found]
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import FrameType
from typing import TypeVar

T = TypeVar("T")

# Those whose handlers end a job by raising: Ctrl-C, a scheduler's notices, a closed terminal.
_STOPPING = (
    *(signal.SIGINT, signal.SIGTERM, signal.SIGHUP),
    *(signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM),
)
_FORK_PATIENCE_SECONDS = 10  # a change might itself be waiting for the thread that forks


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C, and other signals that have a Python handler, back until the block is over."""
    if threading.current_thread() is not threading.main_thread():
        yield  # Python will raise nothing here
        return
    handlers = {n: handler for n in _STOPPING if callable(handler := signal.getsignal(n))}
    caught: dict[int, FrameType | None] = {}
    try:
        for number in handlers:
            signal.signal(number, caught.setdefault)
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number, frame in caught.items():
            handlers[number](number, frame)


def perform(
    work: Callable[[], T],
    guard: Callable[[], AbstractContextManager[None]] = nullcontext,
    *,
    slow: bool,
) -> T:
    """`work` inside `guard`. Python hears no signal during a kernel, so `slow` work gets a thread.

    Ctrl-C then ends the wait at once, and the work finishes by itself behind its guard.
    """
    if not slow or threading.current_thread() is not threading.main_thread():
        with guard():
            return work()
    from concurrent.futures import ThreadPoolExecutor

    from threadpoolctl import ThreadpoolController

    begun, openmp = threading.Event(), ThreadpoolController().select(user_api="openmp")
    limits = [(library, library.num_threads) for library in openmp.lib_controllers]

    def guarded() -> T:
        for library, count in limits:  # each thread has its own
            library.set_num_threads(count)
        with guard():
            begun.set()
            return work()

    with uninterrupted():
        pool = ThreadPoolExecutor(1)
        result = pool.submit(guarded)
        result.add_done_callback(lambda _: begun.set())
        pool.shutdown(wait=False)
        begun.wait()
    return result.result()


class _Changes:
    """Those under way in this process. A fork waits for them, and new ones wait for the fork."""

    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(
            before=self._before_fork, after_in_parent=self._in_parent, after_in_child=self._in_child
        )

    def _reset(self) -> None:
        self._settled = threading.Condition()
        self._forks = 0
        self._under_way: list[tuple[int, Callable[[], None]]] = []  # with the thread of each

    @contextmanager
    def whole(self, if_torn: Callable[[], None]) -> Iterator[None]:
        """`if_torn` is called in a child that could not wait for the end of the block."""
        change = threading.get_ident(), if_torn
        with self._settled:
            while self._forks:
                self._settled.wait()
            self._under_way.append(change)
        try:
            yield
        finally:
            with self._settled:
                self._under_way.remove(change)
                self._settled.notify_all()

    def _of_other_threads(self) -> list[Callable[[], None]]:
        return [if_torn for thread, if_torn in self._under_way if thread != threading.get_ident()]

    def _before_fork(self) -> None:
        self._settled.acquire()
        self._forks += 1
        self._settled.wait_for(lambda: not self._of_other_threads(), _FORK_PATIENCE_SECONDS)

    def _in_parent(self) -> None:
        self._forks -= 1
        self._settled.notify_all()
        self._settled.release()

    def _in_child(self) -> None:
        for if_torn in self._of_other_threads():
            if_torn()
        own = [change for change in self._under_way if change[0] == threading.get_ident()]
        self._reset()
        self._under_way = own


unforked = _Changes().whole
