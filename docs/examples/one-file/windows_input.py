"""An input that makes its own sites: the windows of a sequence of any length."""

import numpy as np
from pydantic import Field

import tmkit
from tmkit import plugin
from tmkit.testing import check_layer, check_services


class WindowOptions(plugin.Options):
    width: int = Field(3, ge=1)

    fixed = frozenset({"width"})


class Windows(plugin.Examples):
    def __init__(self, bits, width):
        self.bits, self.width = bits, width

    def __len__(self):
        return len(self.bits)

    def sites_per_example(self):
        return self.bits.n_bits - self.width + 1

    def sites(self, rows):
        sequences = self.bits.take(rows).unpack()
        windows = np.lib.stride_tricks.sliding_window_view(sequences, self.width, axis=1)
        starts = np.arange(len(rows) + 1) * self.sites_per_example()
        return plugin.Sites(plugin.pack_bits(windows.reshape(-1, self.width)), starts)


class WindowInput(plugin.InputLayer):
    name = "windows"
    Options = WindowOptions

    def __init__(self, options):
        self.options = options

    @property
    def n_features(self):
        return self.options.width

    def prepare(self, x, pack):
        bits = pack(x)
        if bits.n_bits < self.options.width:
            raise plugin.DataError(f"A row needs at least {self.options.width} bits.")
        return Windows(bits, self.options.width)


if __name__ == "__main__":
    tmkit.register_plugin(WindowInput)
    x = np.random.default_rng(0).random((12, 6)) < 0.5
    y = x[:, 0] ^ x[:, 1]
    check_layer({"input": "windows", "bank": {"n_clauses": 4}}, x, y, backends=["cpu"])
    check_services({"input": "windows"}, x, y, without=["export"])
