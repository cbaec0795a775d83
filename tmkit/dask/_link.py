"""Moves bytes over a socket between two shards, and waits only while the round is wanted."""

import socket
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")
Check = Callable[[], None]  # raises once the round is cancelled

SECONDS_BETWEEN_CHECKS = 0.5


def patiently(call: Callable[[], T], check: Check) -> T:
    """Another shard may take any time, or never answer."""
    while True:
        try:
            return call()
        except TimeoutError:
            check()


def send(link: socket.socket, buffer: Any, check: Check) -> None:
    _transfer(link.send, buffer, check)


def receive_into(link: socket.socket, buffer: Any, check: Check) -> None:
    _transfer(link.recv_into, buffer, check)


def _transfer(move: Callable[[memoryview], int], buffer: Any, check: Check) -> None:
    rest = memoryview(buffer).cast("B")
    while rest:
        if not (moved := patiently(partial(move, rest), check)):
            raise ConnectionError("a shard has closed its connection")
        rest = rest[moved:]
