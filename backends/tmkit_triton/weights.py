"""The vote table's weights on the device."""

import numpy as np
import torch

from tmkit.plugin import Array, VoteTable
from tmkit_triton.device import Device


class HeldWeights:
    """The output layer owns the weights, and anything may write to them without a word.

    So they are compared with what was last sent, and cross again only if they differ.
    """

    def __init__(self, device: Device) -> None:
        self._device = device
        self._copies: tuple[Array, torch.Tensor] | None = None  # equal, on the host and the device

    def of(self, table: VoteTable) -> torch.Tensor:
        """Not to be written."""
        if self._copies is None or not np.array_equal(self._copies[0], table.weights):
            self._copies = None
            sent = table.weights.astype(np.int32)
            self._copies = sent, self._device.upload(sent)
        return self._copies[1]

    def take_learned(self, learned: torch.Tensor, table: VoteTable) -> None:
        """Into the table, and into both copies. It follows `of`, and needs no more of the card."""
        assert self._copies is not None
        (_, held), self._copies = self._copies, None
        table.weights[...] = found = self._device.download(learned)
        self._copies = found, held.copy_(learned)
