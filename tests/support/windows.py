"""Patches cut one bit at a time from the written rules, and machines with chosen clauses."""

import itertools

import numpy as np

import tmkit
from tmkit.plugin import ALWAYS_OFF, ALWAYS_ON, GATHER_OFF, GATHER_ON


def cut_patches(image, size, stride=None, padding=0, positions=False):
    """The features of each patch of one (channels, ...) image, as (*grid, features)."""
    shape, stride = image.shape[1:], stride or [1] * len(size)
    if padding == "same":
        before = [k // 2 for k in size]
        grid = [-(-d // r) for d, r in zip(shape, stride, strict=True)]
    else:
        before = np.broadcast_to(padding, len(size)).tolist()
        axes = zip(shape, before, size, stride, strict=True)
        grid = [(d + 2 * p - k) // r + 1 for d, p, k, r in axes]
    patches = []
    for cell in itertools.product(*map(range, grid)):
        bits = []
        for channel, *offset in itertools.product(range(len(image)), *map(range, size)):
            at = [g * r - p + o for g, r, p, o in zip(cell, stride, before, offset, strict=True)]
            inside = all(0 <= a < d for a, d in zip(at, shape, strict=True))
            bits.append(inside and image[channel, *at])
        for g, cells in zip(cell, grid, strict=True):
            if positions is True:
                bits += [g > u for u in range(cells - 1)]
            else:
                m = min(positions, cells - 1)
                bits += [g * (m + 1) > i * (cells - 1) for i in range(1, m + 1)]
        patches.append(bits)
    return np.array(patches, bool).reshape(*grid, -1)


def random_bits(*shape, seed=0):
    return np.random.default_rng(seed).random(shape) < 0.5


def with_clauses(layer, included, backend=None):
    """A regression machine whose clauses include the literals of a (clauses, 2F) mask."""
    bank = {"n_clauses": len(included), "n_states": 4}
    output = {"type": "regression", "y_range": [0, 1]}
    machine = tmkit.build({"input": layer, "bank": bank, "output": output}, backend)
    state = machine.state_dict()
    machine.load_state_dict(state | {"ta_state": 3 + np.asarray(included, int)})
    return machine


def including(n_features, *clauses):
    """The mask of clauses that list their features, with ~f for the negation of f."""
    mask = np.zeros((len(clauses), 2 * n_features), bool)
    for row, literals in zip(mask, clauses, strict=True):
        row[[f if f >= 0 else n_features + ~f for f in literals]] = True
    return mask


def matching(included, features):
    """(..., clauses): whether each clause accepts each row of features."""
    false = np.concatenate([~features, features], axis=-1)
    return false.astype(int) @ included.T.astype(int) == 0


def as_written(table):
    """A geometry's table as a `GatherInput` would give it."""
    table = np.asarray(table)
    return np.select([table == GATHER_ON, table == GATHER_OFF], [ALWAYS_ON, ALWAYS_OFF], table)
