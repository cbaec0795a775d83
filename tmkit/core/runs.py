"""A training run, which holds what callbacks remember so that they hold nothing themselves."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar
from weakref import WeakKeyDictionary


class Memory:
    """One callback's part of a run."""

    def resume(self, machine: Any) -> None:
        """Another `fit` with the callback carries the run on."""

    def finish(self, machine: Any) -> None:
        """A `fit` that called the callback has ended without an error."""


M = TypeVar("M", bound=Memory)


class Run:
    """One machine's training, for as long as its scores can be compared.

    It may span several calls of `fit`. Other validation data, or a state from elsewhere, ends it.
    """

    def __init__(self) -> None:
        self.in_fit = False
        self._scored_on: int | None = None
        self._memories = WeakKeyDictionary[Any, Any]()
        self._in_use: list[Memory] = []

    def memory(self, callback: object, make: Callable[[], M]) -> M:
        if callback not in self._memories:
            self._memories[callback] = make()
        found: M = self._memories[callback]
        if found not in self._in_use:
            self._in_use.append(found)
        return found

    def forget(self) -> None:
        self._memories.clear()
        self._in_use = []

    @contextmanager
    def fitting(
        self, machine: Any, callbacks: Sequence[object], scored_on: Callable[[], int | None]
    ) -> Iterator[None]:
        """Surrounds the epochs of one `fit`. `scored_on` is a checksum of its validation data."""
        if callbacks and (checksum := scored_on()) != self._scored_on:
            self.forget()
            self._scored_on = checksum
        self.in_fit, self._in_use = True, []
        try:
            for owner, memory in list(self._memories.items()):
                if any(owner is callback for callback in callbacks):
                    memory.resume(machine)
            yield
            for memory in self._in_use:
                memory.finish(machine)
        finally:
            self.in_fit, self._in_use = False, []
