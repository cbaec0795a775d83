"""A machine's clauses, cut down to what can change a vote."""

import numpy as np
from scipy import sparse

from tmkit import Machine
from tmkit.export._description import Clauses
from tmkit.plugin import Array, Integers, Window


def read_clauses(
    machine: Machine, n_outputs: int, window: Window | None, ladders: Integers | None = None
) -> Clauses:
    """Clauses that never vote are dropped, and equal ones become one with their weights summed.

    `ladders` has a number for each feature. Of two that share one, the later implies the earlier.
    """
    config = machine.config
    included = sparse.csr_array(machine.included_mask())
    included.sort_indices()
    n_features = included.shape[1] // 2
    n_kept = window.n_window_bits if window else n_features
    weights = _signed_weights(machine, n_outputs)
    regions = _regions(included, window)
    full_output, is_fuzzy = config["bank"].get("LF", 1), config["bank"]["type"] == "fuzzy"
    may_vote = np.diff(included.indptr) > 0
    may_vote |= is_fuzzy or config["output"].get("empty_clauses_vote", False)
    may_vote &= (np.diff(regions) > 0).all(axis=(1, 2))

    kept: list[tuple[Integers, Integers, Integers]] = []
    group_ends = []
    for group, own_weights in enumerate(weights):
        merged: dict[bytes, tuple[Integers, Integers, Integers]] = {}
        for clause, weight in enumerate(own_weights, group * len(own_weights)):
            if not may_vote[clause]:
                continue
            found = included.indices[included.indptr[clause] : included.indptr[clause + 1]]
            found = found.astype(np.int64)
            plain = found[found < n_kept]
            negated = found[(found >= n_features) & (found < n_features + n_kept)] - n_features
            if full_output == 1:  # or else every false literal counts
                if not set(plain.tolist()).isdisjoint(negated.tolist()):
                    continue
                if ladders is not None:
                    plain, negated = (
                        _last_rungs(plain, ladders),
                        _last_rungs(negated[::-1], ladders),
                    )
            # Most bits of most data are 0, so a clause fails soonest on its plain literals.
            literals = np.concatenate([2 * plain, 2 * negated + 1])
            key = regions[clause].tobytes() + literals.tobytes()
            if key in merged:
                weight = weight + merged[key][2]
            merged[key] = literals, regions[clause], weight
        kept += [each for each in merged.values() if each[2].any()]
        group_ends.append(len(kept))
    if not kept:  # neither C nor ONNX takes kindly to an empty table
        anywhere = np.array([(0, cells) for cells in (window.grid if window else ())], np.int64)
        kept = [(np.empty(0, np.int64), anywhere.reshape(-1, 2), 0 * weights[0, 0])]
        group_ends[-1] = 1

    of_each, kept_regions, kept_weights = zip(*kept, strict=True)
    return Clauses(
        literals=np.concatenate(of_each),
        sizes=np.array([len(literals) for literals in of_each]),
        regions=np.stack(kept_regions),
        weights=np.stack(kept_weights),
        group_ends=np.array(group_ends),
        full_output=full_output,
    )


def _signed_weights(machine: Machine, n_outputs: int) -> Array:
    """(groups, clauses of a group, outputs of a group)."""
    stored = machine.state_dict()["weights"].astype(np.int64)
    if machine.config["output"]["type"] != "class_owned":
        return stored.reshape(1, -1, n_outputs)
    by_class = stored.reshape(n_outputs, -1, 1)
    by_class[:, (by_class.shape[1] + 1) // 2 :] *= -1
    return by_class


def _regions(included: sparse.csr_array, window: Window | None) -> Integers:
    """What each clause's position literals leave of the grid, as in `Clauses.regions`."""
    n_clauses, n_features = included.shape[0], included.shape[1] // 2
    regions = np.zeros((n_clauses, len(window.grid) if window else 0, 2), np.int64)
    if window:
        start = window.n_window_bits
        for axis, cells in enumerate(window.grid):
            thresholds = window.thresholds(axis)
            bits = np.arange(start, start + len(thresholds))
            plain, negated = included[:, bits].tocoo(), included[:, n_features + bits].tocoo()
            regions[:, axis, 1] = cells
            np.maximum.at(regions[:, axis, 0], plain.row, thresholds[plain.col])
            np.minimum.at(regions[:, axis, 1], negated.row, thresholds[negated.col])
            start += len(thresholds)
    return regions


def _last_rungs(features: Integers, ladders: Integers) -> Integers:
    """Of "age > 20 and age > 30", only the second."""
    return np.asarray(features[np.diff(ladders[features], append=-1) != 0])
