"""A machine learned in shards, which here are threads."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np

from tmkit import sharding
from tmkit.core.backend_choice import start_backend
from tmkit.core.reader import Reader
from tmkit.core.schedule import Learner
from tmkit.data.names import Names
from tmkit.sources.resuming import WholeEpoch

N_ROWS = 27
WEIGHTS = np.linspace(0.5, 1, N_ROWS)


def sharded_epoch(machine, x, y, backends):
    """Returns how many times the shards added up their votes."""
    model = machine._shaped()
    data = Reader(model.layers, machine._running.backend, Names(), False).read(x, y, WEIGHTS)
    shards = sharding.plan_shards(model.layers, len(backends))
    ballots, totals = [], []

    def count():
        totals.append(sum(ballots))
        ballots.clear()

    barrier = threading.Barrier(len(shards), count, timeout=30)

    def add_votes(votes):
        ballots.append(votes)
        barrier.wait()
        return totals[-1]

    def learn(state, request):
        add = add_votes if sharding.share_votes(model.layers, shards) else None
        own = state.start(model.layers.config, start_backend(request, "batch").backend, add)
        learner = Learner(lambda: own, nullcontext)
        runs = [(data, learner.order(data.n_rows, shuffle=True))]
        epoch = WholeEpoch(own.progress, len(data.examples), lambda: 0, shuffle=True)
        learner.learn(runs, epoch)
        return sharding.ShardState.of(own)

    with ThreadPoolExecutor(len(shards)) as pool:
        sharding.merge(model, list(pool.map(learn, sharding.split(model, shards), backends)))
    return len(totals)
