"""Reads users' containers as NumPy arrays, without importing the libraries they come from."""

import itertools
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tmkit.base.errors import ConfigError, DataError
from tmkit.base.limits import MAX_CLAUSES, require_at_most, require_memory
from tmkit.base.types import Array, Flags, Integers

# Small enough to stay in cache between the check and the packing.
_CHUNK_VALUES = 1 << 19


def _is_instance(x: object, module: str, name: str) -> bool:
    return isinstance(x, getattr(sys.modules.get(module), name, ()))


def is_sparse(x: object) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(x))


def shape_of(x: Any, what: str = "x") -> tuple[int, ...]:
    """The shape of any accepted input, without converting more than one row."""
    if type(x) is np.ndarray:
        return tuple(x.shape)
    if isinstance(x, list | tuple):
        return (len(x), *as_array(x[0], what).shape) if x else (0,)
    if not hasattr(x, "shape"):
        raise DataError(
            f"{what} must be an array, list, DataFrame, tensor or sparse matrix with a row per "
            f"example, not a {type(x).__name__}."
        )
    return tuple(int(size) for size in x.shape)


def as_array(x: Any, what: str) -> NDArray[Any]:
    """Any accepted input as a Boolean, integer or float array, shared where possible.

    ``what`` names it in a `DataError`.
    """
    if type(x) is not np.ndarray:
        x = _convert(x, what)
    if x.dtype.kind in "biuf":
        return x  # type: ignore[no-any-return]
    if x.size == 0:
        return np.empty(x.shape)
    if x.dtype.kind == "O":
        # Mixed and nullable DataFrame columns arrive as objects.
        numeric = (int, float, np.integer, np.floating, np.bool_)
        if all(issubclass(kind, numeric) for kind in set(map(type, x.flat))):
            try:
                return np.array(x, np.float64)
            except OverflowError:
                raise DataError(f"{what} holds a number that is far too large.") from None
        first = next(value for value in x.flat if not isinstance(value, numeric))
    else:
        # As a Python value, a date or a duration could be a plain integer.
        first = x.flat[0] if x.dtype.kind in "mM" else x.item(0)
    raise DataError(
        f"{what} holds {first!r}, which is not a real number. Turn text, categories and missing "
        "values into numbers first, with an encoder such as tmkit.encoders.TableEncoder "
        "(features) or scikit-learn's LabelEncoder (labels)."
    )


def _convert(x: Any, what: str) -> NDArray[Any]:
    if _has_masked_values(x):
        raise DataError(f"{what} has masked values. Fill them in first.")
    try:
        if _is_instance(x, "torch", "Tensor"):
            x = x.detach().cpu().to_dense()
            # NumPy has no bfloat16 or 8-bit floats.
            x = x.float() if x.is_floating_point() and x.element_size() < 4 else x
        return np.asarray(x.toarray() if is_sparse(x) else x)
    except ValueError as error:
        raise DataError(f"{what} is not a rectangular array: {error}") from None
    except (TypeError, RuntimeError) as error:
        raise DataError(f"{what} cannot be read as an array: {error}") from None


def _has_masked_values(x: Any) -> bool:
    """NumPy drops masks without a word, those of a list's rows too."""
    masked = getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())
    parts: Any = x if masked and isinstance(x, list | tuple) else [x]
    return any(part.mask.any() for part in parts if isinstance(part, masked))


def sparse_entries(x: Any, what: str) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]] | None:
    """(rows, columns, values) of a sparse matrix or tensor, flattened after its first axis."""
    if is_sparse(x):
        try:
            entries = x.reshape(x.shape[0], math.prod(x.shape[1:])).tocoo(copy=False)
        except ValueError as error:
            raise DataError(f"{what} is a malformed sparse matrix: {error}") from None
        return entries.row, entries.col, entries.data
    if _is_instance(x, "torch", "Tensor") and x.sparse_dim() and not x.dense_dim():
        entries = x.detach().to_sparse_coo().coalesce()
        rows, *others = as_array(entries.indices(), what)
        columns = np.ravel_multi_index(others, tuple(x.shape[1:]))
        return rows, np.asarray(columns), as_array(entries.values(), what)
    return None


def row_chunks(x: Any, shape: tuple[int, ...], what: str) -> Iterator[tuple[int, NDArray[Any]]]:
    """(first row, 2-D rows) in pieces, so that nothing is ever converted whole."""
    width = math.prod(shape[1:])
    step = max(1, _CHUNK_VALUES // max(1, width))
    if _is_instance(x, "torch", "Tensor"):
        x = x.detach().to_dense()  # a half-sparse layout cannot be sliced
    source = getattr(x, "iloc", x)
    for start in range(0, shape[0], step):
        chunk = as_array(x if shape[0] <= step else source[start : start + step], what)
        if chunk.shape[1:] != shape[1:]:
            raise DataError(
                f"{what} is not a rectangular array: row 0 has shape {shape[1:]} and row {start} "
                f"has shape {chunk.shape[1:]}."
            )
        yield start, chunk.reshape(len(chunk), width)


def marked(frozen_clauses: Sequence[int], n_clauses: int) -> NDArray[np.bool_] | None:
    if frozen_clauses and max(frozen_clauses) >= n_clauses:
        raise ConfigError(
            f"feedback.frozen_clauses names clause {max(frozen_clauses)}, and the clauses run from "
            f"0 to {n_clauses - 1}."
        )
    if not frozen_clauses:
        return None
    require_at_most(n_clauses, MAX_CLAUSES, "clauses")
    frozen = np.zeros(n_clauses, np.bool_)  # which takes no memory until it is written
    frozen[list(frozen_clauses)] = True
    return frozen


def whole_numbers(values: Any, what: str) -> NDArray[Any]:
    """What a plugin hands back where integers are due. A cast would cut a chance of 0.5 to 0."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise ConfigError(f"{what} must be an array, with rows of one length.") from None
    if array.dtype.kind not in "biu" and array.size:
        raise ConfigError(
            f"{what} must be integers, not {array.dtype}. Round them with care: `to_chance` does "
            "it for a probability."
        )
    return array


def state_array(
    state: Mapping[str, Any],
    name: str,
    shape: tuple[int, ...],
    bounds: tuple[int, int],
    dtype: DTypeLike,
) -> NDArray[Any]:
    """An integer array of a state dict, or a `DataError` if it has another shape or bounds.

    It may share memory with the original.
    """
    if name not in state:
        raise DataError(f"The state has no {name!r}.")
    array = as_array(state[name], name)
    if array.shape != shape:
        raise DataError(f"{name} has shape {array.shape}, and this machine needs {shape}.")
    if array.dtype.kind == "f" and not np.array_equal(array, np.floor(array)):
        raise DataError(f"{name} must hold whole numbers.")
    low, high = array.min().item(), array.max().item()
    if low < bounds[0] or high > bounds[1]:
        raise DataError(
            f"{name} holds values from {low} to {high}, and this machine allows "
            f"{bounds[0]} to {bounds[1]}."
        )
    return np.ascontiguousarray(array, dtype)


def dense_feature_count(state: Mapping[str, Any]) -> int:
    """F, from a state whose ``ta_state`` is (clauses, 2F)."""
    if "ta_state" not in state:
        raise DataError("The state has no 'ta_state'.")
    shape = shape_of(state["ta_state"], "ta_state")
    if len(shape) != 2 or shape[1] % 2:
        raise DataError(f"ta_state has shape {shape}, but must be (clauses, 2 * features).")
    return shape[1] // 2


def has_no_rows(x: Any) -> bool:
    return getattr(x, "shape", (None,))[:1] == (0,) or (isinstance(x, list | tuple) and not x)


def starts_of(counts: Any) -> Integers:
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(counts, dtype=np.int64)])


def ranges(starts: Integers, owners: Integers | slice) -> tuple[Integers, Integers]:
    """The items of some owners, one owner after the other, and where each one's now start."""
    first = starts[:-1][owners]
    counts = starts[1:][owners] - first
    new = starts_of(counts)
    return np.arange(new[-1]) + np.repeat(first - new[:-1], counts), new


def empty_result(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Room for a result, once it is clear that it will fit."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    require_memory(size, f"A result of shape {shape}", "Pass fewer rows at a time.")
    return np.empty(shape, dtype)


def fill_rows(result: Array, chunks: Iterable[Array]) -> Array:
    done = 0
    for chunk in chunks:
        result[done : done + len(chunk)] = chunk
        done += len(chunk)
    return result


def gather(n_rows: int, chunks: Iterator[Array], nothing: Callable[[], Array]) -> Array:
    """Join chunks that have `n_rows` in all. Without any, the result is `nothing()`."""
    if (first := next(chunks, None)) is None:
        return nothing()
    if len(first) == n_rows:
        return first
    result = empty_result((n_rows, *first.shape[1:]), first.dtype)
    return fill_rows(result, itertools.chain([first], chunks))


def find_matches(
    per_site: Flags, clause: Integers, first: Integers, end: Integers
) -> tuple[Integers, Integers, Integers]:
    """Look up where clauses match, and return ``(sites, low, high)``.

    ``sites[low[i]:high[i]]`` are where ``clause[i]`` matches, from ``first[i]`` up to ``end[i]``.
    """
    matched = np.flatnonzero(per_site)  # sorted by clause, then by site
    row = clause * per_site.shape[1]
    low, high = np.searchsorted(matched, row + first), np.searchsorted(matched, row + end)
    return matched % max(1, per_site.shape[1]), low, high
