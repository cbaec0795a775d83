"""A training run, which holds what callbacks remember so that they hold nothing themselves."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar, cast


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
        self.before_saving: Callable[[], object] = lambda: None
        self._scored_on: int | None = None
        self._memories: dict[int, Memory] = {}  # by the callback's id, for as long as it lives
        self._in_use: set[int] = set()
        self._wrapped: set[int] = set()  # in use, though `fit` was given some other function

    def memory(self, callback: object, make: Callable[[], M]) -> M:
        if (key := id(callback)) not in self._memories:
            self._memories[key] = make()
            weakref.finalize(callback, _drop, weakref.ref(self), key)
        self._in_use.add(key)
        return cast(M, self._memories[key])

    @contextmanager
    def saving_after(self, prepare: Callable[[], object]) -> Iterator[None]:
        """Lets the machine's owner bring its metadata up to date for a callback that saves it."""
        usual, self.before_saving = self.before_saving, prepare
        try:
            yield
        finally:
            self.before_saving = usual

    def forget(self) -> None:
        self._memories.clear()

    @contextmanager
    def fitting(
        self, machine: Any, callbacks: Sequence[object], scored_on: Callable[[], int] | None
    ) -> Iterator[None]:
        """Surrounds the epochs of one `fit`. `scored_on` is a checksum of its validation data."""
        if callbacks and scored_on and (checksum := scored_on()) != self._scored_on:
            self.forget()
            self._scored_on = checksum
        self.in_fit, self._in_use, given = True, set(), set(map(id, callbacks))
        try:
            for memory in self._of(given | self._wrapped if callbacks else set()):
                memory.resume(machine)
            yield
            for memory in self._of(self._in_use):
                memory.finish(machine)
        finally:
            self.in_fit, self._wrapped = False, self._in_use - given

    def _of(self, keys: set[int]) -> list[Memory]:
        return [memory for key, memory in list(self._memories.items()) if key in keys]


def _drop(run: "weakref.ref[Run]", key: int) -> None:
    if alive := run():
        alive._memories.pop(key, None)
