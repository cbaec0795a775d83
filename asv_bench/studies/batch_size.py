"""How the size of a batch changes what tmkit.torch learns from noisy data.

The data is the Noisy XOR of torchtsetlin's README: its generator, with its seeds and share of
noise. The model has 20 clauses a class, T 15, s 3.9 and 50 states. Nothing is timed.
"""

import torch
from torchtsetlin.data import make_noisy_xor

import tmkit.torch

from .records import Record
from .runner import run
from .torch_modules import batches

EPOCHS = {1: 40, 10: 100, 50: 200, 200: 400}  # by the size of a batch
SEEDS = 10


def accuracy(size: int, epochs: int, seed: int) -> float:
    train, (x_test, y_test) = make_noisy_xor(2000, noise=0.4), make_noisy_xor(2000, noise=0, seed=1)
    torch.manual_seed(seed)
    model = tmkit.torch.TsetlinMachine(12, 2, 20, 15, 3.9, n_states=50)
    # Batches of one are a sequential epoch, which takes far fewer calls.
    for x, y in batches(train, size if size > 1 else len(train[1]), epochs, seed):
        model.update(x, y, sequential=size == 1)
    return round(float((model.eval().predict(x_test) == y_test).float().mean()), 4)


def measure(smoke: bool) -> Record:
    torch.set_num_threads(1)
    runs = {}
    for size, epochs in (dict.fromkeys(EPOCHS, 1) if smoke else EPOCHS).items():
        scores = [accuracy(size, epochs, seed) for seed in range(SEEDS)]
        runs[str(size)] = {"epochs": epochs, "scores": scores}
    return {"batches": runs}


def main() -> None:
    run("batch_size", __doc__, measure)
