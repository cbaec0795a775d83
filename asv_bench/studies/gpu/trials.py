"""The workloads that are timed on a GPU, with their targets for an H100 and MNIST."""

from typing import NamedTuple


class Trial(NamedTuple):
    batch_size: int
    epoch_s: float  # at most, after the first
    predict_s: float | None = None  # at most


PEER_RATIO = 5  # at least, of torchtsetlin's time to tmkit's on the same card
TRIALS = {
    "B5": Trial(32, epoch_s=0.1, predict_s=0.002),
    "B7": Trial(16, epoch_s=0.3),
}
