"""Links the shards of a cluster that lies in one process, by socket pairs, which have no port."""

import socket
import uuid
import weakref
from contextlib import ExitStack
from dataclasses import dataclass

from tmkit.dask._link import SECONDS_BETWEEN_CHECKS, Check, receive_into, send

_HELLO = b"\x01"


@dataclass(frozen=True)
class InProcessSpoke:
    """It only names its hub, since Dask may pickle it."""

    hub_name: uuid.UUID

    def connect(self, stack: ExitStack, check: Check) -> list[socket.socket]:
        if (hub := _hubs.get(self.hub_name)) is None:
            raise ConnectionError("the first shard is not in this process")
        link = stack.enter_context(hub.spare_ends.pop())
        send(link, _HELLO, check)
        return [link]


class InProcessHub:
    def __init__(self, n_others: int) -> None:
        pairs = [socket.socketpair() for _ in range(n_others)]
        for pair in pairs:
            for end in pair:
                end.settimeout(SECONDS_BETWEEN_CHECKS)
        self._own_ends = [own for own, _ in pairs]
        self.spare_ends = [spare for _, spare in pairs]
        weakref.finalize(self, _close, self._own_ends, self.spare_ends)  # if the round never starts
        self.spoke = InProcessSpoke(uuid.uuid4())
        _hubs[self.spoke.hub_name] = self

    def connect(self, stack: ExitStack, check: Check) -> list[socket.socket]:
        """Returns once every shard has its end, since Dask drops the hub after this shard."""
        links = [stack.enter_context(end) for end in self._own_ends]
        for link in links:
            receive_into(link, bytearray(len(_HELLO)), check)
        return links


def _close(own_ends: list[socket.socket], spare_ends: list[socket.socket]) -> None:
    for end in own_ends + spare_ends:
        end.close()


_hubs: weakref.WeakValueDictionary[uuid.UUID, InProcessHub] = weakref.WeakValueDictionary()
