"""A model's clauses, cut down to what can change a vote."""

from itertools import chain, compress, pairwise

import numpy as np

from tmkit.base.errors import ConfigError
from tmkit.core import ClauseModel
from tmkit.descriptions.layout import region_of
from tmkit.export._description import ClauseTable
from tmkit.plugin import Integers, Window

Literals = tuple[int, ...]
Region = tuple[tuple[int, int], ...]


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
    biases = model.bias.reshape(len(weights), -1) // full_output
    has_bias, anywhere = int(biases.any()), _region(window, [])

    # Plain lists, since a text's model has very many clauses of one literal.
    every, starts = model.clauses.literals.tolist(), model.clauses.starts.tolist()
    rungs = ladders.tolist() if ladders is not None and full_output == 1 else None
    kept: list[tuple[Literals, Region]] = []
    kept_weights, group_ends = [], []
    for group, own_weights in enumerate(weights):
        # The bias is a clause with no literal.
        places: dict[tuple[Literals, Region], int] = {((), anywhere): 0} if has_bias else {}
        first, voting, merged_into = group * len(own_weights), [], []
        for clause in range(len(own_weights)):
            found = every[starts[first + clause] : starts[first + clause + 1]]
            region = _region(window, found) if window and full_output == 1 else anywhere
            if not (found or model.form.empty_clauses_vote) or any(a >= b for a, b in region):
                continue
            plain = [each for each in found if each < n_kept]
            negated = [each - n_features for each in found if 0 <= each - n_features < n_kept]
            # In a fuzzy clause every false literal counts.
            if full_output == 1 and not set(plain).isdisjoint(negated):
                continue
            if rungs and len(found) > 1:
                plain, negated = _last_rungs(plain, rungs), _last_rungs(negated[::-1], rungs)
            # Most bits of most data are 0, so a clause fails soonest on its plain literals.
            literals = (*[2 * each for each in plain], *[2 * each + 1 for each in negated])
            voting.append(clause)
            merged_into.append(places.setdefault((literals, region), len(places)))
        sums = np.zeros((len(places), own_weights.shape[1]), np.int64)
        sums[:has_bias] = biases[group]
        np.add.at(sums, np.array(merged_into, np.intp), own_weights[voting])
        counts = np.count_nonzero(sums, axis=1) > 0
        kept += compress(places, counts)
        kept_weights.append(sums[counts])
        group_ends.append(len(kept))
    if not kept:  # neither C nor ONNX takes kindly to an empty table
        kept, kept_weights = [((), anywhere)], [0 * weights[0, :1]]
        group_ends[-1] = 1

    of_each, regions = zip(*kept, strict=True)
    return ClauseTable(
        literals=np.fromiter(chain.from_iterable(of_each), np.int64),
        sizes=np.array([len(literals) for literals in of_each]),
        regions=np.array(regions, np.int64).reshape(len(kept), len(anywhere), 2),
        weights=np.concatenate(kept_weights),
        group_ends=np.array(group_ends),
        full_output=full_output,
    )


def _region(window: Window | None, literals: list[int]) -> Region:
    """What a clause's position literals leave of the grid, as in `ClauseTable.regions`."""
    limits = region_of(window, np.array(literals, np.int64)).values() if window else ()
    return tuple((first, last + 1) for first, last in limits)


def _last_rungs(features: list[int], ladders: list[int]) -> list[int]:
    """Of "age > 20 and age > 30", only the second."""
    return [a for a, b in pairwise(features) if ladders[a] != ladders[b]] + features[-1:]
