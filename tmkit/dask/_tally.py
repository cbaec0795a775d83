"""Adds up the shards' votes at each commit, over a link from each shard to the first.

Dask's own messages pass through two event loops, and take twenty times as long as these links.
"""

import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np
from distributed import get_worker

from tmkit.base.errors import BackendError
from tmkit.base.types import Integers
from tmkit.dask._in_process import InProcessHub, InProcessSpoke
from tmkit.dask._link import Check, receive_into, send
from tmkit.dask._network import NetworkHub, NetworkSpoke
from tmkit.sharding.shard import AddVotes

Hub = InProcessHub | NetworkHub  # the first shard's end, which stays on its worker
Spoke = InProcessSpoke | NetworkSpoke  # what the other shards need to reach it

_SECONDS_FOR_A_VERDICT = 20


def open_hub(n_shards: int) -> Hub:
    worker = get_worker()
    if worker.listen_address.startswith("inproc://"):
        return InProcessHub(n_shards - 1)
    return NetworkHub(worker, n_shards - 1)


def spoke_of(hub: Hub) -> Spoke:
    return hub.spoke


@contextmanager
def tally(end: Hub | Spoke | None, check: Check) -> Iterator[AddVotes | None]:
    add_votes = _add_up if isinstance(end, Hub) else _ask_the_hub
    try:
        with ExitStack() as stack:
            yield partial(add_votes, end.connect(stack, check), check) if end else None
    except OSError as error:
        # Most likely another shard has failed, and it is that failure which the client should see.
        deadline = time.monotonic() + _SECONDS_FOR_A_VERDICT
        while time.monotonic() < deadline:
            check()
            time.sleep(0.1)
        raise BackendError(
            f"The shards cannot exchange votes: {error}. Workers must be able to reach each other "
            "on any port."
        ) from error


def _add_up(links: list[socket.socket], check: Check, votes: Integers) -> Integers:
    total = sum((_receive(link, votes.shape, check) for link in links), votes)
    for link in links:
        _send(link, total, check)
    return total


def _ask_the_hub(links: list[socket.socket], check: Check, votes: Integers) -> Integers:
    [link] = links
    _send(link, votes, check)
    return _receive(link, votes.shape, check)


def _send(link: socket.socket, votes: Integers, check: Check) -> None:
    send(link, np.ascontiguousarray(votes, "<i8"), check)


def _receive(link: socket.socket, shape: tuple[int, ...], check: Check) -> Integers:
    votes = np.empty(shape, "<i8")
    receive_into(link, votes, check)
    return votes
