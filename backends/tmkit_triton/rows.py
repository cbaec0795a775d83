"""Literal rows: for each site, which of the 2F literals are false there."""

from typing import Any

import numpy as np
import torch

from tmkit.plugin import Array, Flags
from tmkit_triton.device import Device, block_size, blocks
from tmkit_triton.kernels.rows import fill_rows, hide_literals


def literal_words(n_features: int) -> int:
    return blocks(2 * n_features, 32)


def literal_mask(flags: Flags) -> Array:
    """A flag per literal as 32-bit words, with the spare bits clear."""
    return np.packbits(np.pad(flags, (0, -len(flags) % 32)), bitorder="little").view(np.int32)


def _room_for_rows(device: Device, n_features: int, capacity: int) -> torch.Tensor:
    """Whole tiles, so that matching needs no mask, and a stride that allows wide loads."""
    multiple = max(16, device.limits.sites)
    return device.zeros(literal_words(n_features), blocks(max(1, capacity), multiple) * multiple)


class ShownLiterals:
    """For each of `capacity` examples, the literals that it does not hide, stored as rows are."""

    def __init__(self, device: Device, n_features: int, capacity: int) -> None:
        self._device, self.words = device, _room_for_rows(device, n_features, capacity)

    def fill(self, hidden: torch.Tensor, examples: range) -> None:
        """`hidden` is int32, with a list of at least one entry for each example."""
        n_words = len(self.words)
        tile, words = self._device.limits.sites, block_size(n_words, 8)
        self._device.launch(
            hide_literals,
            blocks(len(examples), tile) * blocks(n_words, words),
            hidden_ptr=hidden,
            **shown_arguments(self),
            first_example=examples.start,
            n_examples=len(examples),
            n_hidden=hidden.shape[1],
            n_words=n_words,
            EXAMPLES=tile,
            WORDS=words,
        )


def shown_arguments(shown: ShownLiterals | None) -> dict[str, Any]:
    if shown is None:
        return {"shown_ptr": None, "shown_stride": None}
    return {"shown_ptr": shown.words, "shown_stride": shown.words.shape[1]}


class StoredRows:
    """Room for the rows of `capacity` sites, as (words, sites): a tile's sites are adjacent."""

    def __init__(self, device: Device, n_features: int, capacity: int) -> None:
        self._device, self._n_features = device, n_features
        self._words = _room_for_rows(device, n_features, capacity)

    def fill(self, bits: torch.Tensor, picks: torch.Tensor | None = None, first: int = 0) -> None:
        """Hold every row of `bits`, or as many as fit of those that `picks[first:]` names."""
        n_words, capacity = self._words.shape
        count = len(bits) if picks is None else min(len(picks) - first, capacity)
        sites, words = self._device.limits.sites, block_size(n_words, 8)
        if count:
            self._device.launch(
                fill_rows,
                blocks(count, sites) * blocks(n_words, words),
                bits_ptr=bits,
                picks_ptr=picks,
                first_pick=first,
                n_sites=count,
                n_features=self._n_features,
                **self.arguments(),
                SITES=sites,
                WORDS=words,
            )

    def keep(self, shown: ShownLiterals) -> None:
        """No hidden literal is false any more. The two have the same capacity."""
        self._words &= shown.words

    def arguments(self) -> dict[str, Any]:
        return {"rows_ptr": self._words, "row_stride": self._words.shape[1]}
