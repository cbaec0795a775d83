"""Dealing with the cluster: sending it models, and noticing that a worker is gone."""

import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

import dask
from distributed import Client, Future, get_worker

from tmkit.base.errors import BackendError, ConfigError, TmkitError
from tmkit.base.limits import MAX_THREADS
from tmkit.core import Machine, backend_request

_SECONDS_BETWEEN_CHECKS = 0.5
_SECONDS_TO_NOTICE_A_LOSS = 3  # the scheduler may hear of it after the other workers
_SECONDS_FOR_A_FIRST_WORKER = 120


class WorkerLost(Exception):
    """Its argument is the address."""


def require_client(client: object) -> None:
    if not isinstance(client, Client) or client.asynchronous:
        raise ConfigError(
            f"The first argument must be a synchronous dask.distributed.Client, not {client!r}."
        )


def living_workers(client: Client) -> list[str]:
    """At least one, which a cluster may first have to start."""
    while not (workers := sorted(client.nthreads())):
        try:
            client.wait_for_workers(1, timeout=_SECONDS_FOR_A_FIRST_WORKER)
        except TimeoutError:
            raise BackendError(
                f"The cluster has had no worker for {_SECONDS_FOR_A_FIRST_WORKER} seconds."
            ) from None
    return workers


def submit(client: Client, function: Callable[..., Any], *arguments: Any, **options: Any) -> Future:
    """For arguments that may be large. Unlike scattered data, they outlive any worker."""
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        return client.submit(function, *arguments, pure=False, **options)


def send_model(client: Client, model: Any) -> Future:
    """A machine or an estimator as it is now."""
    return submit(client, _load_model, pickle.dumps(model))


def with_worker_threads(request: dict[str, Any]) -> dict[str, Any]:
    """Dask tells OpenMP to use one thread, whatever the size of the worker."""
    threads = request.get("threads") or min(get_worker().state.nthreads, MAX_THREADS)
    return request | {"threads": threads}


def _load_model(pickled: bytes) -> Any:
    model = pickle.loads(pickled)
    machine: Machine = getattr(model, "machine_", model)
    request = with_worker_threads(backend_request(machine))
    machine.set_options(threads=request["threads"])
    return model


@contextmanager
def cancelled_on_failure(client: Client) -> Iterator[list[Future]]:
    """A list for the block's futures. A kept traceback would otherwise keep their tasks running."""
    futures: list[Future] = []
    try:
        yield futures
    except BaseException:
        client.cancel(futures)
        raise


def gather_from_team(client: Client, futures: list[Future], team: Sequence[str]) -> list[Any]:
    """The results of tasks tied to these workers. Dask would wait for a lost one forever."""

    def require_team() -> None:
        for lost in set(team) - client.nthreads().keys():
            raise WorkerLost(lost)

    pool = ThreadPoolExecutor(1)
    try:
        results = pool.submit(client.gather, futures)
        while not wait([results], _SECONDS_BETWEEN_CHECKS).done:
            require_team()
        if not isinstance(results.exception(), TmkitError | None):
            deadline = time.monotonic() + _SECONDS_TO_NOTICE_A_LOSS
            while time.monotonic() < deadline:
                require_team()
                time.sleep(0.1)
        return list(results.result())
    finally:
        pool.shutdown(wait=False)
