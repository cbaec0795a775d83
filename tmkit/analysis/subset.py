"""Chooses the few rules whose votes, taken together, come closest to the targets.

The k best rules taken singly tend to be near copies of each other, so this picks them as a set:
greedily and then by swaps, to lower the squared error of `scale * votes`. The right scale depends
on the set, so a range of scales each proposes one.
"""

from collections.abc import Iterator

import numpy as np

from tmkit.plugin import Array, Integers

_SCALES = 16
_SWAP_ROUNDS = 2


def proposals(outputs: Array, weights: Array, targets: Array, k: int) -> Iterator[Integers]:
    """Sets of k rules. The arrays are (examples, rules), (rules, labels) and (examples, labels)."""
    overlap = (outputs.T @ outputs) * (weights @ weights.T)
    targets = targets / (np.abs(targets).max() or 1)  # their unit may not suit float32
    merit = ((outputs.T @ targets.astype(outputs.dtype)) * weights).sum(axis=1)
    size = overlap.diagonal()
    useful = (merit > 0) & (size > 0)
    if not useful.any():
        return
    # From the scale that suits all the useful rules at once to one that suits the best alone.
    together = merit[useful].sum() / np.abs(overlap[np.ix_(useful, useful)]).sum()
    best = (merit[useful] ** 2 / size[useful]).argmax()
    alone = (merit[useful] / size[useful])[best]
    for scale in np.geomspace(together / 2, 2 * alone, _SCALES):
        yield _at_one_scale(overlap, 2 * merit / scale - size, k)


def _at_one_scale(overlap: Array, gain: Array, k: int) -> Integers:
    """`gain` is how far each rule would lower the error, and is kept so as the set changes."""
    chosen = np.full(k, -1)
    taken = np.zeros(len(gain), np.bool_)
    for _ in range(1 + _SWAP_ROUNDS):
        for place, old in enumerate(chosen.tolist()):
            if old >= 0:
                gain += 2 * overlap[old]
                taken[old] = False
            chosen[place] = new = np.where(taken, -np.inf, gain).argmax()
            gain -= 2 * overlap[new]
            taken[new] = True
    return chosen
