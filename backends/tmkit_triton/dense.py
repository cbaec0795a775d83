"""Dense windows: every patch is an example, so those in use are cut out and matched as flat.

`cut_patches` does that before each replay. A step's commits are then like any others.
"""

import torch

from tmkit.plugin import Integers, Span, VoteTable, Window, WindowGeometry
from tmkit_triton.automata import Automata
from tmkit_triton.bits import on_device
from tmkit_triton.device import Device, block_size, blocks
from tmkit_triton.flat import FlatMatcher, predict_rows
from tmkit_triton.kernels.patches import cut_patches
from tmkit_triton.matcher import Needs, Workspace
from tmkit_triton.patches import image_words, packed_words, window_arguments


class _Cutter:
    def __init__(self, device: Device, window: Window) -> None:
        self._device, self._arguments = device, window_arguments(device, window)
        self._n_packed = packed_words(window.n_features)

    def cut(self, images: torch.Tensor, numbers: torch.Tensor) -> torch.Tensor:
        """The packed patches with these numbers, counted through all of `images`."""
        patches = self._device.zeros(len(numbers), self._n_packed)
        words = block_size(patches.numel(), self._device.limits.cut_words)
        self._device.launch(
            cut_patches,
            blocks(patches.numel(), words),
            **self._arguments,
            images_ptr=images,
            numbers_ptr=numbers,
            patches_ptr=patches,
            n_sites=len(numbers),
            N_PACKED=self._n_packed,
            WORDS=words,
        )
        return patches


class DenseMatcher(FlatMatcher):
    def __init__(self, automata: Automata, space: Workspace, form: Window) -> None:
        super().__init__(automata, space, None)
        self._cutter = _Cutter(automata.device, form)

    @staticmethod
    def needs(geometry: WindowGeometry, span: Span) -> Needs:
        return Needs(geometry.window, example_bytes=4 * packed_words(geometry.window.n_features))

    def _fill(self, data: torch.Tensor, rows: torch.Tensor, first: int) -> None:
        self._rows.fill(self._cutter.cut(data, rows[first:]))

    @staticmethod
    def predict(
        automata: Automata,
        geometry: WindowGeometry,
        examples: range,
        table: VoteTable,
        learning: bool,
    ) -> Integers:
        device, window = automata.device, geometry.window
        cutter, n_patches = _Cutter(device, window), window.n_patches
        held: dict[range, torch.Tensor] = {}  # a large image serves many chunks

        def patches(part: range) -> torch.Tensor:
            images = range(part.start // n_patches, blocks(part.stop, n_patches))
            if images not in held:
                held.clear()
                held[images] = on_device(device, geometry.bits, slice(images.start, images.stop))
            first = part.start % n_patches
            numbers = torch.arange(first, first + len(part), device=device.place)
            return cutter.cut(held[images], numbers)

        image_share = blocks(4 * image_words(window), n_patches)
        return predict_rows(automata, patches, examples, table, learning, image_share)
