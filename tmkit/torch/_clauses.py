"""The methods that read a module's clauses back as masks, names and text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tmkit import DataError
from tmkit.torch._module import MachineModule

Names = Sequence[str] | None


class Clauses(MachineModule):
    n_clauses_total: int
    compute_dtype: torch.dtype
    feature_names: list[str] | None

    @property
    def n_literals(self) -> int:
        """Twice the number of features."""
        return 2 * self._require_features()

    def included_mask(self) -> Tensor:
        """Booleans, (clauses, literals): the plain literals, then the negated ones."""
        self._require_features()
        mask = self._machine().included_mask()
        if isinstance(mask, np.ndarray):
            return self._tensor(mask)
        cells = self._tensor(np.stack(mask.nonzero()))
        ones = torch.ones_like(cells[0], dtype=torch.bool)
        return torch.sparse_coo_tensor(cells, ones, mask.shape, check_invariants=True).coalesce()

    @property
    def include(self) -> Tensor:
        """`included_mask` as ``compute_dtype``. It is a copy, so writing to it has no effect."""
        return self.included_mask().to(self.compute_dtype)

    @property
    def include_count(self) -> Tensor:
        """How many literals each clause includes."""
        self._require_features()
        machine, derived = self._machine(), self._tensors.derived
        if "sizes" not in derived:
            derived["sizes"] = machine.included_mask().sum(axis=1, dtype=np.int64)
        return self._tensor(derived["sizes"].copy())

    def include_bits(self) -> Tensor:
        """`included_mask()` packed into int32: literal l is bit l % 32 of word l // 32."""
        octets = np.packbits(self.included_mask().to_dense().cpu().numpy(), 1, bitorder="little")
        return self._tensor(np.pad(octets, [(0, 0), (0, -octets.shape[1] % 4)]).view("<i4"))

    def include_bits_buffer(self) -> Tensor:
        """The same as `include_bits()`."""
        return self.include_bits()

    def literal_frequency(self) -> Tensor:
        """How many clauses include each of the 2F literals."""
        self._require_features()
        return self._tensor(self._machine().literal_frequency()).long()

    def state_summary(self) -> dict[str, Any]:
        """Clause sizes, and counts of empty and contradictory clauses."""
        self._require_features()
        return self._machine().state_summary()

    def clause_literals(self, clause: int) -> dict[str, list[int]]:
        """The features that a clause includes, under `positive` and `negated`."""
        return self._machine().clause_literals(self._clause_number(clause))

    def default_feature_names(self) -> list[str]:
        """The names that rules use if ``feature_names`` is None."""
        return [f"x{feature}" for feature in range(self._require_features())]

    def literal_names(self, feature_names: Names = None) -> list[str]:
        """The names of the features, and then of their negations."""
        names = self._feature_names(feature_names)
        return names + [f"NOT {name}" for name in names]

    def clause_expression(
        self, clause: int, feature_names: Names = None, joiner: str = " AND "
    ) -> str:
        """A clause as text, such as `x1 AND NOT x3`. An empty one is `TRUE`."""
        number, names = self._clause_number(clause), self._feature_names(feature_names)
        return self._expression(self._machine(), number, names, joiner)

    def _expression(self, machine: Any, clause: int, names: list[str], joiner: str) -> str:
        literals = machine.clause_literals(clause)
        terms = [names[feature] for feature in literals["positive"]]
        terms += [f"NOT {names[feature]}" for feature in literals["negated"]]
        return joiner.join(terms) or "TRUE"

    def _conditions(self, feature_names: Names, skip_empty: bool) -> dict[int, str]:
        """The expression of each clause that makes a rule."""
        names, machine = self._feature_names(feature_names), self._machine()
        sizes = self.include_count.tolist()
        return {
            clause: self._expression(machine, clause, names, " AND ")
            for clause, size in enumerate(sizes)
            if size or not skip_empty
        }

    def _feature_names(self, given: Names) -> list[str]:
        names = self.feature_names if given is None else given
        if names is None:
            return self.default_feature_names()
        return counted_names(names, self._require_features(), "feature_names")

    def _clause_number(self, clause: int) -> int:
        self._require_features()
        try:
            return range(self.n_clauses_total)[clause]
        except IndexError:
            raise IndexError(f"There is no clause {clause} among {self.n_clauses_total}.") from None

    def _tensor(self, array: Any) -> Tensor:
        return torch.from_numpy(array).to(self.device)


def counted_names(names: Sequence[Any], count: int, what: str) -> list[str]:
    if isinstance(names, str) or len(names) != count:
        raise DataError(f"{what} must be a list of {count} names.")
    return [str(name) for name in names]
