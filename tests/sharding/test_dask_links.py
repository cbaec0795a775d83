"""The links that carry votes, on clusters of each protocol inside this process, on its loopback."""

import gc
import logging
import socket
import ssl
import subprocess
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from threading import Event
from types import SimpleNamespace

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster, Security

import tmkit
import tmkit.dask
from tests.support.every_kind import cut, task
from tests.support.machines import assert_same_state, trained
from tmkit.dask import _link, _network, _tally

LOOPBACK = "127.0.0.1"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """The key and self-signed certificate of the cluster, and those of an outsider."""
    folder, files = tmp_path_factory.mktemp("keys"), {}
    for owner in ("cluster", "outsider"):
        key, certificate = files[owner] = str(folder / f"{owner}.key"), str(folder / f"{owner}.pem")
        command = f"openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN={owner}".split()
        subprocess.run(
            [*command, "-keyout", key, "-out", certificate], check=True, capture_output=True
        )
    return files


def security(keys, owner="cluster", trusted="cluster"):
    files = {
        f"tls_{role}_{what}": file
        for role in ("client", "scheduler", "worker")
        for what, file in zip(("key", "cert"), keys[owner], strict=True)
    }
    return Security(require_encryption=True, tls_ca_file=keys[trusted][1], **files)


@pytest.fixture(scope="module", params=["tcp", "tls", "inproc"])
def client(request, keys, tmp_path_factory):
    protocol, settings = request.param, {"distributed.worker.profile.enabled": False}
    settings["temporary-directory"] = str(tmp_path_factory.mktemp("dask"))
    secured = {"security": security(keys)} if protocol == "tls" else {}
    with pytest.MonkeyPatch.context() as patch, dask.config.set(settings):
        patch.setattr("distributed.utils._get_ip", lambda *_, **__: LOOPBACK)
        with (
            LocalCluster(
                n_workers=3,
                threads_per_worker=1,
                processes=False,
                protocol=protocol,
                host=None if protocol == "inproc" else LOOPBACK,
                dashboard_address=None,
                worker_dashboard_address=f"{LOOPBACK}:0",
                scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0", "dashboard": False},
                **secured,
            ) as cluster,
            Client(cluster, set_as_default=False, **secured) as client,
        ):
            yield client


def fit(client, **options):
    config, x, y = task("coalesced, batch")
    machine = tmkit.build(config)
    tmkit.dask.fit(client, machine, da.from_array(x, (20, -1)), y, **options)
    return machine, trained(config, cut([20], x, y), epochs=options.get("epochs", 1))


def note_calls(monkeypatch, owner, name, note):
    notes, call = [], getattr(owner, name)

    def noting(*arguments):
        notes.append(note(*arguments))
        return call(*arguments)

    monkeypatch.setattr(owner, name, noting)
    return notes


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_votes_travel_as_the_cluster_does_and_give_the_same_bits(client, monkeypatch):
    protocol = client.scheduler.address.split(":")[0]
    bound = note_calls(monkeypatch, socket.socket, "bind", lambda _, address: address[0])
    links = note_calls(
        monkeypatch, _link, "_transfer", lambda move, *_: (type(s := move.__self__), s.family)
    )
    assert_same_state(*fit(client, epochs=2, checkpoint_every=2))
    assert set(bound) == (set() if protocol == "inproc" else {LOOPBACK})
    kind = ssl.SSLSocket if protocol == "tls" else socket.socket
    assert set(links) == {(kind, socket.AF_UNIX if protocol == "inproc" else socket.AF_INET)}


def test_a_failed_round_leaves_no_task_or_port_and_shows_no_token(client, monkeypatch, caplog):
    def fail(spoke, stack, check):
        spokes.append(spoke)
        raise tmkit.BackendError("out of order")

    spokes, workers = [], client.cluster.workers.values()
    for kind in _tally.Spoke.__args__:
        monkeypatch.setattr(kind, "connect", fail)
    listeners = note_calls(monkeypatch, socket.socket, "bind", lambda listener, _: listener)
    monkeypatch.setattr(logging.getLogger("distributed"), "propagate", True)
    with (
        caplog.at_level(logging.DEBUG, "distributed"),
        pytest.raises(tmkit.BackendError, match="out of order") as kept,
    ):
        fit(client)
    wait_until(lambda: not any(worker.active_keys for worker in workers))
    wait_until(lambda: all(listener.fileno() == -1 for listener in listeners))
    assert "learn_round" in caplog.text
    shown = f"{caplog.text} {kept.getrepr(funcargs=True)} {spokes}"
    shown += f"{client.cluster.scheduler.transition_log} {[w.state.log for w in workers]}"
    if token := getattr(spokes[0], "token", None):
        assert repr(token)[2:-1] not in shown
        assert token.hex() not in shown


def worker_at(address, settings=None, ip=LOOPBACK):
    """What the links read from a worker. The tests above show that real ones have it."""
    settings = settings or Security()
    context = settings.get_listen_args("worker")["ssl_context"]
    return SimpleNamespace(
        listen_address=address,
        ip=ip,
        listener=SimpleNamespace(server_args={"ssl_options": context}),
        connection_args=settings.get_connection_args("worker"),
    )


@pytest.mark.parametrize(
    ("listening", "contact"), [(f"tcp://{LOOPBACK}:1", "127.0.0.2"), ("tcp://0.0.0.0:1", LOOPBACK)]
)
def test_the_hub_binds_one_address_on_which_its_worker_listens(listening, contact):
    hub = _network.NetworkHub(worker_at(listening, ip=contact), 1)
    assert hub.spoke.address[0] == LOOPBACK
    listener = hub._listener
    del hub
    gc.collect()
    assert listener.fileno() == -1


@contextmanager
def waiting_hub(worker, monkeypatch, votes=(1, 2), delay=0):
    """(the spoke, the future sum) of a hub that adds one shard's votes to its own."""
    monkeypatch.setattr(_network, "get_worker", lambda: worker)
    hub, over = _network.NetworkHub(worker, 1), Event()

    def check():
        if over.is_set():
            raise CancelledError

    def add_up():
        time.sleep(delay)
        with _tally.tally(hub, check) as add_votes:
            return add_votes(np.array(votes))

    with ThreadPoolExecutor(1) as pool:
        try:
            yield hub.spoke, pool.submit(add_up)
        finally:
            over.set()


@pytest.fixture(params=["tcp", "tls"])
def worker(request, keys):
    settings = security(keys) if request.param == "tls" else None
    return worker_at(f"{request.param}://{LOOPBACK}:1", settings)


def within_seconds(seconds):
    deadline = time.monotonic() + seconds

    def check():
        assert time.monotonic() < deadline

    return check


def vote(spoke, votes=(10, -20)):
    with _tally.tally(spoke, within_seconds(8)) as add_votes:
        return add_votes(np.array(votes)).tolist()


@contextmanager
def calling(spoke, context):
    with socket.create_connection(spoke.address, 20) as link:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with context.wrap_socket(link) if context else link as caller:
            yield caller


def answer_to(message, spoke, context):
    with suppress(ssl.SSLError, ConnectionError), calling(spoke, context) as caller:
        caller.sendall(message)
        return caller.recv(1)
    return b""


def test_strangers_are_dropped_and_hold_up_no_shard(worker, monkeypatch):
    monkeypatch.setattr(_network, "_MOST_STRANGERS", 3)
    with waiting_hub(worker, monkeypatch) as (spoke, total), ExitStack() as stack:
        silent = [stack.enter_context(calling(spoke, None)) for _ in range(5)]
        assert silent[0].recv(1) == b""  # it has had to make room
        silent[-1].sendall(b"\x16")  # the start of a handshake or a token
        assert answer_to(bytes(16), spoke, worker.connection_args["ssl_context"]) == b""
        assert vote(spoke) == total.result().tolist() == [11, -18]
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(spoke.address)


def test_a_token_and_votes_may_come_in_pieces(worker, monkeypatch):
    with (
        waiting_hub(worker, monkeypatch) as (spoke, total),
        calling(spoke, worker.connection_args["ssl_context"]) as shard,
    ):
        for byte in spoke.token + np.array([10, -20], "<i8").tobytes():
            shard.sendall(bytes([byte]))
            time.sleep(0.002)
        assert total.result(20).tolist() == [11, -18]


def test_a_shard_waits_for_a_late_hub_and_sends_more_than_a_socket_holds(worker, monkeypatch):
    monkeypatch.setattr(_network, "SECONDS_BETWEEN_CHECKS", 0.001)
    votes = np.arange(1 << 20)
    with waiting_hub(worker, monkeypatch, votes, delay=0.2) as (spoke, _):
        assert vote(spoke, votes) == (2 * votes).tolist()


def test_with_tls_the_token_alone_admits_nobody(keys, monkeypatch):
    worker = worker_at(f"tls://{LOOPBACK}:1", security(keys))
    anonymous = ssl.create_default_context(cafile=keys["cluster"][1])
    anonymous.check_hostname = False
    outsider = security(keys, "outsider").get_connection_args("worker")["ssl_context"]
    with waiting_hub(worker, monkeypatch) as (spoke, total):
        for context in (None, anonymous, outsider):
            assert answer_to(spoke.token, spoke, context) != _network._WELCOME
        assert vote(spoke) == total.result().tolist() == [11, -18]


def test_a_shard_sends_nothing_to_a_hub_with_another_certificate(keys, monkeypatch):
    impostor = worker_at(f"tls://{LOOPBACK}:1", security(keys, "outsider"))
    impostor.connection_args = security(keys).get_connection_args("worker")  # for the shard
    monkeypatch.setattr(_tally, "_SECONDS_FOR_A_VERDICT", 0)
    sent = note_calls(monkeypatch, _link, "_transfer", lambda *arguments: arguments)
    with (
        waiting_hub(impostor, monkeypatch) as (spoke, _),
        pytest.raises(tmkit.BackendError, match="certificate verify failed"),
    ):
        vote(spoke)
    assert not sent
