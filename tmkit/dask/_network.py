"""Links the shards over the network, on the address and with the TLS of their own workers."""

import secrets
import selectors
import socket
import ssl
import weakref
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from distributed import Worker, get_worker
from distributed.comm import get_address_host, parse_address

from tmkit.dask._link import SECONDS_BETWEEN_CHECKS, Check, patiently, receive_into, send

_ENCRYPTED_PROTOCOLS = "tls", "wss"
_EVERY_INTERFACE = "", "0.0.0.0", "::"
_SECONDS_TO_CONNECT = 10
_MOST_STRANGERS = 64  # that may wait at once, since each takes one of the worker's descriptors
_WELCOME = b"\x01"


@dataclass(frozen=True)
class NetworkSpoke:
    address: tuple[str, int]
    encrypted: bool
    token: bytes = field(repr=False)  # which keeps it out of logs

    def connect(self, stack: ExitStack, check: Check) -> list[socket.socket]:
        link = stack.enter_context(socket.create_connection(self.address, _SECONDS_TO_CONNECT))
        _prepare(link)
        if self.encrypted:
            settings = get_worker().connection_args
            link = secured = stack.enter_context(
                settings["ssl_context"].wrap_socket(
                    link,
                    server_hostname=settings.get("server_hostname") or self.address[0],
                    do_handshake_on_connect=False,
                )
            )
            patiently(secured.do_handshake, check)  # the first shard may still be fetching rows
        send(link, self.token, check)
        # Hanging up before this could reset the link while the hub has yet to read the token.
        receive_into(link, bytearray(len(_WELCOME)), check)
        return [link]


class NetworkHub:
    """Listens until every other shard has come."""

    def __init__(self, worker: Worker, n_others: int) -> None:
        self._n_others = n_others
        self._tls: ssl.SSLContext | None = None
        if parse_address(worker.listen_address)[0] in _ENCRYPTED_PROTOCOLS:
            # The worker's own context: building another would read its key again, or write it out.
            self._tls = worker.listener.server_args["ssl_options"]
        family, *_, address = socket.getaddrinfo(_host(worker), 0, type=socket.SOCK_STREAM)[0]
        backlog = n_others + _MOST_STRANGERS
        self._listener = socket.create_server(address, family=family, backlog=backlog)
        weakref.finalize(self, self._listener.close)  # if the round never starts
        bound = self._listener.getsockname()[:2]
        self.spoke = NetworkSpoke(bound, self._tls is not None, secrets.token_bytes(16))

    def connect(self, stack: ExitStack, check: Check) -> list[socket.socket]:
        links: list[socket.socket] = []
        room = self._n_others + _MOST_STRANGERS
        with closing(_Lobby(self._listener, self._tls, self.spoke.token, room)) as lobby:
            while len(links) < self._n_others:
                check()
                if link := lobby.next_shard():
                    links.append(stack.enter_context(link))
                    _prepare(link)
                    send(link, _WELCOME, check)
        return links


class _Lobby:
    """Hears all callers at once, so that a silent stranger holds up no shard."""

    def __init__(
        self, listener: socket.socket, tls: ssl.SSLContext | None, token: bytes, room: int
    ) -> None:
        self._listener, self._tls, self._token, self._room = listener, tls, token, room
        self._heard: dict[socket.socket, bytes] = {}  # from each caller, the oldest first
        self._selector = selectors.DefaultSelector()
        listener.setblocking(False)
        self._selector.register(listener, selectors.EVENT_READ)

    def next_shard(self) -> socket.socket | None:
        """A caller that has given the token, or None if it is time to ask again."""
        ready = {key.fileobj for key, _ in self._selector.select(SECONDS_BETWEEN_CHECKS)}
        for caller in [caller for caller in self._heard if caller in ready]:
            if self._has_given_the_token(caller):
                return self._release(caller)
        if self._listener in ready:
            self._accept()
        return None

    def close(self) -> None:
        self._selector.close()
        for each in (*self._heard, self._listener):
            each.close()

    def _accept(self) -> None:
        try:
            caller = self._listener.accept()[0]
        except (BlockingIOError, ConnectionError):
            return  # it has left already
        caller.setblocking(False)
        if self._tls:
            try:
                caller = self._tls.wrap_socket(caller, True, do_handshake_on_connect=False)
            except OSError:
                caller.close()
                return
        if len(self._heard) == self._room:
            self._release(next(iter(self._heard))).close()
        self._heard[caller] = b""
        self._selector.register(caller, selectors.EVENT_READ)

    def _has_given_the_token(self, caller: socket.socket) -> bool:
        """Hangs up on a wrong certificate or token."""
        try:
            if isinstance(caller, ssl.SSLSocket):
                caller.do_handshake()  # which does nothing once it has succeeded
            while missing := len(self._token) - len(self._heard[caller]):
                if not (piece := caller.recv(missing)):
                    break
                self._heard[caller] += piece
            if secrets.compare_digest(self._heard[caller], self._token):
                return True
        except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
            return False
        except OSError:
            pass
        self._release(caller).close()
        return False

    def _release(self, caller: socket.socket) -> socket.socket:
        self._selector.unregister(caller)
        del self._heard[caller]
        return caller


def _host(worker: Worker) -> str:
    """`worker.ip` is where it says it is, which a contact address sets apart from where it is."""
    host: str = get_address_host(worker.listen_address)
    return worker.ip if host in _EVERY_INTERFACE else host


def _prepare(link: socket.socket) -> None:
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    link.settimeout(SECONDS_BETWEEN_CHECKS)
