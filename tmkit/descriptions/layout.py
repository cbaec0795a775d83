"""How a row of `x` becomes the sites that clauses are matched on."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from tmkit.abi.records import FlatGeometry, GatherGeometry, WindowGeometry
from tmkit.abi.windows import Window
from tmkit.base.errors import ConfigError
from tmkit.base.types import Array, Integers
from tmkit.data.bits import pack_bits
from tmkit.descriptions.nodes import NodeLayout

AXIS_NAMES = {1: ("position",), 2: ("row", "column"), 3: ("depth", "row", "column")}


@dataclass(frozen=True, eq=False)
class Layout:
    """How a row of ``x`` becomes the sites that clauses are matched on.

    With the defaults, only the input layer itself can tell what a clause asks of a row.

    Attributes
    ----------
    shape
        The shape of a row, if clauses read its very bits.
    window, table
        The `Window`, or the table of a `GatherGeometry`, through which they do. A dilated window
        has both.
    per_patch
        Each patch is an example, as in segmentation.
    period
        Equal clauses act alike if their numbers differ by a multiple of it.
    coupled
        What one clause matches depends on the others.
    takes_any_row
        ``prepare`` checks only the shape, so a few rows may skip it.
    nodes
        How the ``graph`` input lays out a node's bits and messages.
    """

    shape: tuple[int, ...] | None = None
    window: Window | None = None
    per_patch: bool = False
    period: int | None = None
    coupled: bool = False
    table: Array | None = None
    takes_any_row: bool = False
    nodes: NodeLayout | None = None

    @property
    def is_row(self) -> bool:
        """Whether the row itself is the one site."""
        return self.shape is not None and self.window is None and self.table is None


def observed_layout(layer: Any, shape: tuple[int, ...]) -> Layout:
    """Find a layer's `Layout` by trying it on a blank, a full and a random row of that shape.

    It is a row, a window or a table only if ``prepare`` hands the bits to such a geometry
    untouched. The layer may refuse some of the three rows.
    """
    found, mixed = [], np.random.default_rng(0).random(4099) < 0.5
    for bits in mixed & False, mixed | True, mixed:
        with suppress(Exception):  # it takes other data
            found.append(_untouched_geometry(layer, np.resize(bits, (1, *shape))))
    geometry = found[0] if len({type(each) for each in found}) == 1 else None
    if type(geometry) is FlatGeometry and layer.unfolding() is None:
        return Layout(shape, period=1)
    if type(geometry) is WindowGeometry:
        return Layout(shape, geometry.window, geometry.dense, period=1)
    if type(geometry) is GatherGeometry:
        return Layout(shape, period=1, table=geometry.table)
    try:
        layer.check_sharding()
    except ConfigError:
        return Layout(coupled=True)
    return Layout()


def _untouched_geometry(layer: Any, x: Array) -> Any:
    packed = pack_bits(x)
    geometry = layer.prepare(x, lambda given: packed if given is x else pack_bits(given)).geometry()
    return geometry if getattr(geometry, "bits", None) is packed else None


def region_of(window: Window, literals: Integers) -> dict[str, tuple[int, int]]:
    """The first and last grid index that a clause allows on each axis; last < first if none."""
    negated, features = np.divmod(literals, window.n_features)
    region, start = {}, window.n_window_bits
    for axis, name in enumerate(AXIS_NAMES[len(window.grid)]):
        own = (features >= start) & (features < start + window.position_bits[axis])
        limits, below = window.thresholds(axis)[features[own] - start], negated[own] == 1
        end = limits[below].min(initial=window.grid[axis])
        region[name] = int(limits[~below].max(initial=0)), int(end) - 1
        start += window.position_bits[axis]
    return region


def patch_of(literals: Integers, n_features: int, shape: tuple[int, ...]) -> Array:
    """The first features as a picture: 1 must be set, -1 must be clear, and 2 must be both."""
    halves = np.isin(np.arange(2 * n_features), literals).reshape(2, -1)
    plain, negated = halves[:, : math.prod(shape)].astype(np.int8)
    patch: Array = np.where(plain & negated, 2, plain - negated).astype(np.int8)
    return patch.reshape(shape)


def count_meanings(layout: Layout, n_features: int) -> int:
    """A model has one for each bit of a row, each plane of an image or each bit of a node."""
    if layout.nodes:
        return layout.nodes.n_own + layout.nodes.n_unread
    if layout.window:
        return layout.window.channels
    if layout.shape is None or layout.table is None:
        return n_features
    return 1 if len(layout.shape) == 2 else layout.shape[0]
