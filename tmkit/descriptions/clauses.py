"""Clauses as the literals that they include, and what such a clause outputs."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tmkit.base.errors import ConfigError, DataError
from tmkit.base.types import Array, Integers
from tmkit.data.arrays import is_sparse, ranges, starts_of
from tmkit.data.sparse_bits import SparseBits

_AT_A_TIME = 1 << 22  # Ctrl-C is heard in between
_PROBED_CLAUSES = 32


@dataclass(frozen=True, eq=False)
class Clauses:
    """Clauses as the literals that they include. ``clauses[j]`` are those of clause j.

    Attributes
    ----------
    starts, literals
        Clause j includes ``literals[starts[j]:starts[j + 1]]``, in ascending order.
    n_features
        The number F. Literal f is feature f, and F + f is its negation.
    """

    starts: Integers
    literals: Array
    n_features: int

    @classmethod
    def of(cls, mask: Any) -> "Clauses":
        """From a Boolean (clauses, 2F), dense or SciPy's."""
        n_clauses, width = mask.shape
        if is_sparse(mask):
            rows = mask.tocsr(copy=True)
            rows.eliminate_zeros()
            rows.sort_indices()
            return cls(rows.indptr.astype(np.int64), rows.indices.astype(np.int32), width // 2)
        step = max(1, _AT_A_TIME // width)
        parts = [mask[first : first + step] for first in range(0, n_clauses, step)]
        sizes = np.concatenate([np.count_nonzero(part, axis=1) for part in parts])
        literals = [(np.flatnonzero(part) % width).astype(np.int32) for part in parts]
        return cls(starts_of(sizes), np.concatenate(literals), width // 2)

    def checked(self) -> "Clauses":
        """A copy, or a `DataError` if its arrays, perhaps from a file, do not fit together."""
        if np.asarray(self.starts).dtype.kind not in "iu":
            raise DataError("The clauses' starts must be whole numbers.")
        starts, literals = np.array(self.starts, np.int64), np.asarray(self.literals)
        sizes = np.diff(starts)
        fits = literals.dtype.kind in "iu" and literals.shape == (starts[-1],) and not starts[0]
        if not (fits and len(self) and sizes.min() >= 0 and sizes.max() <= len(literals)):
            raise DataError("The clauses' sizes do not add up to their literals.")
        cells = self.owners * 2 * self.n_features + literals.astype(np.int64)
        inside = 0 <= literals.min(initial=0) <= literals.max(initial=0) < 2 * self.n_features
        if not inside or (np.diff(cells) <= 0).any():
            raise DataError(f"A clause's literals must rise, from 0 to {2 * self.n_features - 1}.")
        return Clauses(starts, literals.astype(np.int32), self.n_features)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, j: int) -> Integers:
        if not 0 <= operator.index(j) < len(self):
            raise ConfigError(f"There is no clause {j}; they run from 0 to {len(self) - 1}.")
        return self.literals[self.starts[int(j)] : self.starts[int(j) + 1]].astype(np.int64)

    @property
    def sizes(self) -> Integers:
        """How many literals each clause includes."""
        return np.diff(self.starts)

    @property
    def owners(self) -> Integers:
        """The clause of each of ``literals``."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def take(self, clauses: Integers) -> "Clauses":
        """Those clauses alone."""
        places, starts = ranges(self.starts, clauses)
        return Clauses(starts, self.literals[places], self.n_features)

    def mask(self) -> Array:
        """As a Boolean (clauses, 2F)."""
        mask = np.zeros((len(self), 2 * self.n_features), np.bool_)
        mask[self.owners, self.literals] = True
        return mask

    def summary(self) -> dict[str, Any]:
        """What `tmkit.Machine.state_summary` returns."""
        sizes, contradictory = self.sizes, 0
        step = max(1, _AT_A_TIME // max(1, int(sizes.max())))
        for first in range(0, len(self), step):
            part = self.take(np.arange(first, min(first + step, len(self))))
            cells = np.sort(part.owners * self.n_features + part.literals % self.n_features)
            contradictory += len(np.unique(cells[1:][np.diff(cells) == 0] // self.n_features))
        return {
            "n_clauses": len(self),
            "n_literals": 2 * self.n_features,
            "included_literals_mean": float(sizes.mean()),
            "included_literals_max": int(sizes.max()),
            "empty_clauses": int((sizes == 0).sum()),
            "contradictory_clauses": contradictory,
        }


@dataclass(frozen=True)
class ClauseForm:
    """What a clause outputs.

    Attributes
    ----------
    full_output
        It outputs this, less 1 for each false literal, and never less than 0. For a fuzzy clause it
        is ``LF``.
    empty_clauses_vote
        Whether they do in prediction.
    """

    full_output: int = 1
    empty_clauses_vote: bool = False


def speaks_for_its_bank(kind: object, method: str) -> bool:
    """False for an inherited method of a `BankKind` that has a `create` of its own."""
    first = next(vars(cls) for cls in type(kind).__mro__ if {method, "create"} & vars(cls).keys())
    return method in first


def observed_form(clauses: Clauses, outputs_on: Callable[[SparseBits], Array]) -> ClauseForm | None:
    """Tries rows that just satisfy some of the clauses, and rows that just fail to."""
    n, rows = clauses.n_features, [np.empty(0, np.int64)]
    filled = np.flatnonzero(clauses.sizes)
    for clause in filled[:: 1 + len(filled) // _PROBED_CLAUSES].tolist():
        literals = clauses[clause]
        rows += [plain := literals[literals < n], np.setxor1d(plain, literals[:1] % n)]
    starts = starts_of(np.array([len(row) for row in rows]))
    found = outputs_on(SparseBits(starts, np.concatenate(rows).astype(np.int32), n))
    owners, (negated, features) = clauses.owners, np.divmod(clauses.literals, n)
    false = (np.isin(features, row) == negated for row in rows)
    matches = np.array([np.bincount(owners, each, len(clauses)) == 0 for each in false])
    for empty_vote in False, True:
        if np.array_equal(found, matches & (empty_vote | (clauses.sizes > 0))):
            return ClauseForm(1, empty_vote)
    return None
