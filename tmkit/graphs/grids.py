"""Graphs whose edges follow from their shape: chains of symbols, and grids of patches."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from tmkit.base.errors import ConfigError
from tmkit.base.limits import require_memory
from tmkit.base.types import Array
from tmkit.core import parse_options
from tmkit.data.arrays import ranges
from tmkit.data.bits import pack_bits
from tmkit.graphs.arrays import GraphArrays
from tmkit.graphs.edge_lists import in_order, join_edge_lists
from tmkit.graphs.labels import Labels
from tmkit.layers.window_input import WindowInput, WindowOptions

# Towards higher and lower indices, from the last axis to the first.
_DIRECTIONS = (("right", "left"), ("down", "up"), ("back", "front"))


class _PatchOptions(WindowOptions):
    position_encoding: bool = True

    def position_bits(self, cells: int) -> int:
        return cells - 1 if self.position_encoding else 0


class _Patches(WindowInput):
    name = "patches"
    Options = _PatchOptions

    def prepare(self, x: Any, pack: Any) -> Any:
        return self.packed(x, pack)


def read_images(x: Any, **given: Any) -> GraphArrays:
    inferred = _Patches.infer(parse_options("from_images", _Patches, given), x)
    layer = _Patches(parse_options("from_images", _Patches, given | inferred))
    window, images = layer.window, layer.prepare(x, pack_bits)
    n_nodes = max(1, len(images)) * window.n_patches
    require_memory(
        n_nodes * (window.n_features // 8 + 32 + 48 * len(window.grid)),
        f"Making {n_nodes:,} patches into nodes",
        "Pass fewer images, or use the conv input, which keeps no patches.",
    )
    pairs, types = _grid_edges(window.grid)
    graphs = np.arange(len(images) + 1)
    return GraphArrays(
        graphs * window.n_patches,
        graphs * len(pairs),
        np.tile(pairs, (len(images), 1)),
        Labels(np.tile(types.ids, len(images)), types.names),
        features=window.patches(
            images, *np.divmod(np.arange(len(images) * window.n_patches), window.n_patches)
        ),
    )


def _grid_edges(grid: tuple[int, ...]) -> tuple[Array, Labels]:
    nodes = np.arange(math.prod(grid), dtype=np.int32).reshape(grid)
    pairs: list[Array] = []
    names: list[str] = []
    for axis, directions in zip(reversed(range(len(grid))), _DIRECTIONS, strict=False):
        along = np.moveaxis(nodes, axis, 0)
        forward = np.stack([along[:-1].ravel(), along[1:].ravel()], axis=1)
        pairs += [forward, forward[:, ::-1]]
        names += directions
    types = Labels.of(names, "Edge types")
    return np.concatenate(pairs), Labels(np.repeat(types.ids, list(map(len, pairs))), types.names)


def read_symbols(symbols: Any, connect: str | None) -> GraphArrays:
    if connect not in ("chain", "complete", None):
        raise ConfigError(f"connect must be 'chain', 'complete' or None, not {connect!r}.")
    graphs = [symbols] if isinstance(symbols, str) else in_order(symbols, "symbols", "graph")
    arrays = join_edge_lists([np.empty((0, 2))] * len(graphs), symbols=graphs)
    if connect is None or not graphs:
        return arrays
    # Graphs of one size have the same edges, so those are made once and repeated.
    sizes, size_of_graph = np.unique(np.diff(arrays.node_starts), return_inverse=True)
    types = None
    if connect == "chain":
        each, typed = zip(*(_grid_edges((int(size),)) for size in sizes), strict=True)
        types = Labels(np.concatenate([labels.ids for labels in typed]), typed[0].names)
    else:
        n_edges = sum(size * size for size in sizes[size_of_graph].tolist())
        require_memory(48 * n_edges, f"Making {n_edges:,} edges", "Use smaller graphs.")
        each = tuple(np.argwhere(~np.eye(size, dtype=np.bool_)).astype(np.int32) for size in sizes)
    edges, edge_starts = ranges(np.cumsum([0, *map(len, each)]), size_of_graph)
    return replace(
        arrays,
        edge_starts=edge_starts,
        edges=np.concatenate(each)[edges],
        edge_types=None if types is None else types.take(edges),
    )
