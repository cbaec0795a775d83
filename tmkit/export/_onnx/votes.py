"""From bits to votes. Floats only ever hold counts below 2**24, so every step is exact."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from tmkit import TooLargeError
from tmkit.export._description import ClauseTable, Gather
from tmkit.export._onnx.graph import Graph
from tmkit.export._storage import narrowed
from tmkit.plugin import Window

Step = Callable[[str], str]

# Past this many working values for a row, a batch goes through a row at a time.
_MOST_VALUES_A_ROW = 1 << 17
# Past this many cells, a matrix that is mostly zeros is stored as lists.
_MOST_DENSE_CELLS = 1 << 25


def add_votes(graph: Graph, bits: str, clauses: ClauseTable, sites: Window | Gather | None) -> str:
    """Constants are made first and steps applied after, as the steps may lie inside a loop."""
    n_clauses = len(clauses.sizes)
    if clauses.sizes.max() >= 1 << 24:
        raise TooLargeError("A clause has 2**24 literals or more. Export this model to C.")
    features, negated = np.divmod(clauses.literals, 2)
    owners = np.repeat(np.arange(n_clauses), clauses.sizes)
    # With +1 for a plain literal and -1 for a negated one, a clause's sum falls short of its
    # number of plain literals by just the number of its literals that are false.
    n_features = sites.n_features if isinstance(sites, Window) else features.max(initial=0) + 1
    signs = sparse.coo_array((1 - 2 * negated, (features, owners)), (n_features, n_clauses))
    spare = clauses.full_output - np.bincount(owners[negated == 0], minlength=n_clauses)
    if isinstance(sites, Window):
        outputs, n_values = _convolved(graph, signs, spare, clauses, sites)
    elif sites:
        outputs, n_values = _gathered(graph, signs, spare, sites)
    else:
        outputs, n_values = _flat(graph, signs, spare)
    weigh, n_weighed = _product(graph, _weight_matrix(clauses), np.int64)

    def votes(rows: str) -> str:
        return weigh(graph.cast(outputs(rows), np.int64))

    if max(n_values, n_weighed) > _MOST_VALUES_A_ROW:
        return graph.row_by_row(bits, clauses.n_outputs, votes)
    return votes(bits)


def _weight_matrix(clauses: ClauseTable) -> sparse.coo_array:
    n_clauses, width = clauses.weights.shape
    clause, place = clauses.weights.nonzero()
    output = np.searchsorted(clauses.group_ends, clause, "right") * width + place
    shape = n_clauses, clauses.n_outputs
    return sparse.coo_array((clauses.weights[clause, place], (clause, output)), shape)


def _flat(graph: Graph, signs: sparse.coo_array, spare: Any) -> tuple[Step, int]:
    used = np.union1d(signs.row, [0])
    chosen, bias = graph.whole_numbers(used), graph.whole_numbers(spare, np.float32)
    sums, n_values = _product(graph, signs.tocsr()[used], np.float32)

    def outputs(bits: str) -> str:
        return graph("Relu", graph("Add", sums(graph("Gather", bits, chosen, axis=1)), bias))

    return outputs, n_values


def _gathered(graph: Graph, signs: sparse.coo_array, spare: Any, sites: Gather) -> tuple[Step, int]:
    # With a 0 and a 1 put before the row, the two constants are positions like any other.
    starts = graph.whole_numbers(sites.starts + 2)
    by_feature = graph("Gather", starts, graph.whole_numbers(sites.moves), axis=1)
    table = graph("Add", by_feature, graph.whole_numbers(sites.offsets))
    bias, n_sites = graph.whole_numbers(spare, np.float32), len(sites.starts)
    sums, n_values = _product(graph, signs, np.float32)

    def outputs(bits: str) -> str:
        shape = graph("Concat", graph.count_rows(bits), [2], axis=0)
        row = graph("Concat", graph("Expand", [False, True], shape), bits, axis=1)
        features = graph("Reshape", graph("Gather", row, table, axis=1), [-1, len(sites.moves)])
        scores = graph("Reshape", sums(features), [-1, n_sites, len(spare)])
        return graph("Relu", graph("Add", graph("ReduceMax", scores, [1], keepdims=0), bias))

    return outputs, n_sites * n_values


def _convolved(
    graph: Graph, signs: sparse.coo_array, spare: Any, clauses: ClauseTable, window: Window
) -> tuple[Step, int]:
    n_clauses, n_axes = len(spare), len(window.grid)
    by_feature = signs.tocsr()
    dense = _dense(graph, by_feature[: window.n_window_bits].T)
    dense = dense.reshape(n_clauses, window.channels, *window.size)
    kernels, bias = graph.cast(graph.constant(dense), "f4"), graph.whole_numbers(spare, "f4")
    penalty = _region_penalty(graph, clauses, window) if clauses.keep_to_regions(window) else None
    if (of_positions := by_feature[window.n_window_bits :]).nnz:
        penalty = _position_penalty(graph, of_positions, window)
    steps: dict[str, Any] = {
        "kernel_shape": window.size,
        "strides": window.stride,
        "dilations": window.dilation,
    }

    def outputs(bits: str) -> str:
        x = graph("Reshape", graph.cast(bits, np.float32), [-1, window.channels, *window.shape])
        scores = graph("Conv", x, kernels, bias, **steps)
        if penalty:
            scores = graph("Sub", scores, penalty)
        best = graph("ReduceMax", scores, list(range(2, 2 + n_axes)), keepdims=0)
        if clauses.full_output > 1:
            return graph("Relu", graph("Round", best))
        # A match scores 1. Halfway below also suits a runtime that convolves by a transform.
        return graph("Greater", best, np.float32(0.5))

    return outputs, n_clauses * window.n_patches


def _region_penalty(graph: Graph, clauses: ClauseTable, window: Window) -> str:
    """(clauses, *grid): 1 where a patch is outside a clause's region."""
    outside, n_axes = "", len(window.grid)
    for axis, cells in enumerate(window.grid):
        at = graph.whole_numbers(np.arange(cells).reshape(-1, *[1] * (n_axes - 1 - axis)))
        first, end = (
            graph.whole_numbers(edge.reshape(-1, *[1] * n_axes))
            for edge in clauses.regions[:, axis].T
        )
        here = graph("Or", graph("Less", at, first), graph("GreaterOrEqual", at, end))
        outside = graph("Or", outside, here) if outside else here
    return graph.cast(outside, np.float32)


def _position_penalty(graph: Graph, signs: Any, window: Window) -> str:
    """(clauses, *grid): what the position literals, with those `signs`, take from each sum."""
    total, first = "", 0
    for axis, cells in enumerate(window.grid):
        bits = (window.thresholds(axis)[:, None] <= np.arange(cells)).astype(np.int64)
        shape = [cells if other == axis else 1 for other in range(len(window.grid))]
        taken = -(signs[first : first + len(bits)].T @ bits).reshape(-1, *shape)
        here = graph.whole_numbers(taken, np.float32)
        total, first = graph("Add", total, here) if total else here, first + len(bits)
    return total


def _product(graph: Graph, matrix: Any, dtype: Any) -> tuple[Step, int]:
    """A step that multiplies rows by `matrix` in `dtype`, and its working values for a row."""
    matrix = sparse.csc_array(matrix)
    if matrix.shape[0] * matrix.shape[1] <= max(_MOST_DENSE_CELLS, 8 * matrix.nnz):
        dense = graph.cast(graph.constant(_dense(graph, matrix)), dtype)
        return lambda rows: graph("MatMul", graph.cast(rows, dtype), dense), max(matrix.shape)

    # A column's sum is the rise of a running total over its entries. A leading 0 starts that.
    places, factors = (graph.whole_numbers([0, *each]) for each in (matrix.indices, matrix.data))
    starts, ends = graph.whole_numbers(matrix.indptr[:-1]), graph.whole_numbers(matrix.indptr[1:])

    def step(rows: str) -> str:
        terms = graph("Mul", graph.cast(graph("Gather", rows, places, axis=1), np.int64), factors)
        running = graph("CumSum", terms, 1)
        before, after = (graph("Gather", running, each, axis=1) for each in (starts, ends))
        return graph.cast(graph("Sub", after, before), dtype)

    return step, max(matrix.nnz, *matrix.shape)


def _dense(graph: Graph, matrix: Any) -> Any:
    small = matrix.astype(narrowed(matrix.data).dtype)
    graph.require_room(small.shape[0] * small.shape[1] * small.dtype.itemsize)
    return small.toarray()
