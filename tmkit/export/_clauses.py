"""A model's clauses, cut down to what can change a vote."""

import numpy as np

from tmkit.base.errors import ConfigError
from tmkit.core import ClauseModel
from tmkit.descriptions.layout import region_of
from tmkit.export._description import ClauseTable
from tmkit.plugin import Integers, Window


def read_clauses(
    model: ClauseModel, window: Window | None = None, ladders: Integers | None = None
) -> ClauseTable:
    """Clauses that never vote are dropped, and equal ones become one with their weights summed.

    `ladders` has a number for each feature. Of two that share one, the later implies the earlier.
    """
    n_features, full_output = model.clauses.n_features, model.form.full_output
    n_kept = window.n_window_bits if window and full_output == 1 else n_features
    # (groups, clauses of a group, outputs of a group)
    weights = (model.weights.T[None] if model.shared else model.weights[..., None]).astype(np.int64)
    if (model.bias % full_output).any():
        raise ConfigError(f"To be exported, the bias must be a multiple of {full_output}.")
    biases, nothing = model.bias.reshape(len(weights), -1) // full_output, np.empty(0, np.int64)
    anywhere = _region(window, nothing)

    kept: list[tuple[Integers, Integers, Integers]] = []
    group_ends = []
    for group, own_weights in enumerate(weights):
        # The bias is a clause with no literal.
        merged = (
            {anywhere.tobytes(): (nothing, anywhere, biases[group])} if model.bias.any() else {}
        )
        for clause, weight in enumerate(own_weights, group * len(own_weights)):
            found = model.clauses[clause]
            region = _region(window, found) if full_output == 1 else anywhere
            if not (len(found) or model.form.empty_clauses_vote) or (np.diff(region) <= 0).any():
                continue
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
            key = region.tobytes() + literals.tobytes()
            if key in merged:
                weight = weight + merged[key][2]
            merged[key] = literals, region, weight
        kept += [each for each in merged.values() if each[2].any()]
        group_ends.append(len(kept))
    if not kept:  # neither C nor ONNX takes kindly to an empty table
        kept = [(nothing, anywhere, 0 * weights[0, 0])]
        group_ends[-1] = 1

    of_each, kept_regions, kept_weights = zip(*kept, strict=True)
    return ClauseTable(
        literals=np.concatenate(of_each),
        sizes=np.array([len(literals) for literals in of_each]),
        regions=np.stack(kept_regions),
        weights=np.stack(kept_weights),
        group_ends=np.array(group_ends),
        full_output=full_output,
    )


def _region(window: Window | None, literals: Integers) -> Integers:
    """What a clause's position literals leave of the grid, as in `ClauseTable.regions`."""
    limits = region_of(window, literals).values() if window else ()
    return np.array([(first, last + 1) for first, last in limits], np.int64).reshape(-1, 2)


def _last_rungs(features: Integers, ladders: Integers) -> Integers:
    """Of "age > 20 and age > 30", only the second."""
    return np.asarray(features[np.diff(ladders[features], append=-1) != 0])
