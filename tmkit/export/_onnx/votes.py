"""From bits to votes. Floats only ever hold counts below 2**24, so every step is exact."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from tmkit import TooLargeError
from tmkit.export._description import ClauseTable
from tmkit.export._onnx.graph import Graph
from tmkit.export._storage import narrowed
from tmkit.plugin import Window

Step = Callable[[str], str]

# Past this many working values for a row, a batch goes through a row at a time.
_MOST_VALUES_A_ROW = 1 << 17
# Past this many cells, a matrix that is mostly zeros is stored as lists.
_MOST_DENSE_CELLS = 1 << 25


def add_votes(graph: Graph, bits: str, clauses: ClauseTable, window: Window | None) -> str:
    """Constants are made first and steps applied after, as the steps may lie inside a loop."""
    n_clauses = len(clauses.sizes)
    if clauses.sizes.max() >= 1 << 24:
        raise TooLargeError("A clause has 2**24 literals or more. Export this model to C.")
    features, negated = np.divmod(clauses.literals, 2)
    owners = np.repeat(np.arange(n_clauses), clauses.sizes)
    # With +1 for a plain literal and -1 for a negated one, a clause's sum falls short of its
    # number of plain literals by just the number of its literals that are false.
    signs = sparse.coo_array(
        (1 - 2 * negated, (features, owners)),
        (window.n_window_bits if window else features.max(initial=0) + 1, n_clauses),
    )
    spare = clauses.full_output - np.bincount(owners[negated == 0], minlength=n_clauses)
    if window:
        outputs, n_values = _convolved(graph, signs, spare, clauses, window)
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


def _convolved(
    graph: Graph, signs: sparse.coo_array, spare: Any, clauses: ClauseTable, window: Window
) -> tuple[Step, int]:
    n_clauses, n_axes = len(spare), len(window.grid)
    dense = _dense(graph, signs.T).reshape(n_clauses, window.channels, *window.size)
    kernels, bias = graph.cast(graph.constant(dense), "f4"), graph.whole_numbers(spare, "f4")
    penalty = _region_penalty(graph, clauses, window) if clauses.keep_to_regions(window) else None

    def outputs(bits: str) -> str:
        x = graph("Reshape", graph.cast(bits, np.float32), [-1, window.channels, *window.shape])
        scores = graph("Conv", x, kernels, bias, kernel_shape=window.size, strides=window.stride)
        if penalty:
            scores = graph("Sub", scores, penalty)
        best = graph("ReduceMax", scores, list(range(2, 2 + n_axes)), keepdims=0)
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
