"""Research ideas as a stranger's plugins, which must keep the speed of the built-in layers."""

import numpy as np
from pydantic import Field

import tmkit
from tmkit import plugin


class Gaussian(plugin.StandardPolicy):
    name = "gaussian"

    def chance(self, error, turn_on, type_one):
        return np.exp(-4 * (1 - error) ** 2) * np.where(type_one, 1.0, 0.8)


class DilatedOptions(plugin.GatherOptions):
    size: int = Field(5, ge=1)
    gap: int = Field(2, ge=1)


class Dilated(plugin.GatherInput):
    """Windows with gaps over a square image, and a thermometer for each axis of their place."""

    name = "dilated"
    Options = DilatedOptions

    def site_table(self, shape):
        side, size, gap = shape[-1], self.options.size, self.options.gap
        grid = side - gap * (size - 1)
        row, column = np.divmod(np.arange(grid * grid)[:, None], grid)
        down, across = np.divmod(np.arange(size * size), size)
        place = np.hstack([row >= np.arange(1, grid), column >= np.arange(1, grid)])
        cells = (row + down * gap) * side + column + across * gap
        return np.hstack([cells, np.where(place, plugin.ALWAYS_ON, plugin.ALWAYS_OFF)])


class OneLabel(plugin.StandardPolicy):
    """As in an autoencoder: an example teaches one label, and hides the feature of that number."""

    name = "one_label"

    def masks(self, span, output, n_features):
        keys = plugin.draws.stream(span.seed, 70_001, span.counters)
        label = plugin.draws.below(keys, output.n_outputs)[:, None]
        return plugin.Masks(
            taught=label == np.arange(output.n_outputs), hidden=label + np.array([0, n_features])
        )


def register() -> None:
    for idea in Gaussian, Dilated, OneLabel:
        tmkit.register_plugin(idea)
