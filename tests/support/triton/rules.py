"""Plugins that state a policy, masks and sites as data, and problems that use them."""

import numpy as np

import tmkit
from tests.support.triton.problems import problem
from tests.support.windows import as_written
from tmkit.plugin import GATHER_OFF, GatherInput, Masks, StandardPolicy, draws

BARRIERS = {"n_states": 4, "absorbing_exclude": 1, "absorbing_include": 5, "s": 1.5}


class Curved(StandardPolicy):
    """Four curves, none of which is 0 where the standard chance is, and a mask of outputs."""

    name = "curved"

    def chance(self, error, turn_on, type_one):
        return np.where(type_one, 0.3 + 0.7 * error**2, 1 - 0.5 * error) * (0.8 + 0.2 * turn_on)

    def masks(self, span, output, n_features):
        return Masks(taught=_drawn(span, output.n_outputs, 4) > 0)


class Hiding(Curved):
    name = "hiding"

    def masks(self, span, output, n_features):
        hidden = _drawn(span, n_features, 2 * n_features + 1) - 1
        return Masks(super().masks(span, output, n_features).taught, hidden)


class Scattered(GatherInput):
    """Two words of sites, with constant bits among them."""

    name = "scattered"

    def site_table(self, shape):
        return as_written(
            np.random.default_rng(self.seed).integers(GATHER_OFF, shape[0], size=(35, 17))
        )


def _drawn(span, width, bound):
    keys = draws.stream(span.seed, 70000, span.counters)
    return draws.below(draws.derive(keys[:, None], np.arange(width)), bound)


def register():
    for plugin in (Curved, Hiding, Scattered):
        tmkit.register_plugin(plugin)


def scattered(*arguments, **feedback):
    config, x, y = problem(*arguments, **feedback)
    return config | {"input": {"type": "scattered", "input_shape": x.shape[1:]}}, x, y


def two_targets(features, clauses, rows, bank=(), **feedback):
    output = {"y_range": [[0, 1], [-1, 0]], "weighted": True, "T": 4, "partly_labelled": True}
    config, x, y = problem("regression", features, clauses, 1, rows, bank, output, **feedback)
    y = np.stack([y, -y], axis=1)
    y[1, 0] = np.nan
    return config, x, y
