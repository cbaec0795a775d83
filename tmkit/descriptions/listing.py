"""A machine's clauses one by one, in the words of its own layers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tmkit.base.types import Array
from tmkit.data.names import Names, checked_names, require_count
from tmkit.descriptions.clauses import Clauses
from tmkit.descriptions.site_words import own_names


@dataclass(frozen=True)
class Listing:
    layers: Any  # with an `input`, a bank's `kind` and an `output`
    clauses: Clauses
    names: Names
    other_features: Sequence[str] | None = None  # in place of those names
    other_classes: Sequence[str] | None = None

    @cached_property
    def features(self) -> Sequence[str]:
        if self.other_features is not None:
            return checked_names(self.other_features, self.clauses.n_features, "feature_names")
        if self.names.features is None:
            return own_names(self.layers, self.names)
        require_count(self.names.features, self.clauses.n_features, "feature_names")
        return self.names.features

    @cached_property
    def classes(self) -> list[str]:
        given: Any = self.names.classes if self.other_classes is None else self.other_classes
        return list(
            map(str, replace(self.names, classes=given).labels(self.layers.output.n_outputs))
        )

    def literals(self, j: int) -> dict[str, list[int]]:
        negated, features = np.divmod(self.clauses[j], self.clauses.n_features)
        return {
            "positive": features[negated == 0].tolist(),
            "negated": features[negated == 1].tolist(),
        }

    def expression(self, j: int) -> str:
        text = self.layers.input.expression(j, self.clauses[j], self.features)
        return str(self.layers.kind.qualify(text))

    def info(self, j: int) -> dict[str, Any]:
        literals = self.clauses[j]
        return {
            "clause": int(j),
            "n_literals": len(literals),
            "expression": self.expression(j),
            **self.layers.input.clause_info(int(j), literals),
            **self.layers.output.clause_info(int(j), self.classes),
        }

    def rules(self) -> list[str]:
        _, classes = self.features, self.classes  # wrong names are refused even with no rule
        return [
            f"IF {self.expression(j)} THEN {self.layers.output.clause_info(j, classes)['verdict']}"
            for j in np.flatnonzero(self.clauses.sizes + self.layers.empty_clauses_vote).tolist()
        ]


class Listed(ABC):
    """The methods by which a `Machine` shows its clauses."""

    _lock: AbstractContextManager[Any]

    @abstractmethod
    def _listing(self, features: Any = None, classes: Any = None) -> Listing: ...

    def literal_frequency(self) -> Array:
        """How many clauses include each of the 2F literals."""
        clauses = self._listing().clauses
        return np.bincount(clauses.literals, minlength=2 * clauses.n_features)

    def literal_names(self, feature_names: Sequence[str] | None = None) -> list[str]:
        """A name for each column of `included_mask`, from these names or the machine's own."""
        names = list(self._listing(feature_names).features)
        return names + [f"NOT {name}" for name in names]

    def clause_literals(self, j: int) -> dict[str, list[int]]:
        """The features that clause ``j`` includes, under ``positive`` and ``negated``."""
        return self._listing().literals(j)

    def clause_expression(self, j: int, feature_names: Sequence[str] | None = None) -> str:
        """Clause ``j`` as text, such as ``x1 AND NOT x3``. An empty clause is ``TRUE``."""
        return self._listing(feature_names).expression(j)

    def clause_patch(self, j: int) -> Array:
        """What clause ``j`` asks of a window, as an array of channels by the patch's size.

        1 must be set, -1 must be clear and 0 may be either. 2 must be both, and so never matches.
        """
        listing = self._listing()
        patch: Array = listing.layers.input.clause_patch(listing.clauses[j])
        return patch

    def clause_info(self, j: int, feature_names: Sequence[str] | None = None) -> dict[str, Any]:
        """Clause ``j``'s expression, size, weight and vote; with a window, also its ``region``."""
        with self._lock:
            return self._listing(feature_names).info(j)

    def rules(
        self, feature_names: Sequence[str] | None = None, class_names: Sequence[str] | None = None
    ) -> list[str]:
        """``IF ... THEN ...`` for every clause that can vote, in clause order.

        `tmkit.interpret.rules` merges and ranks them.
        """
        with self._lock:
            return self._listing(feature_names, class_names).rules()

    def state_summary(self) -> dict[str, Any]:
        """The sizes of the clauses, and counts of the empty and the contradictory ones."""
        return self._listing().clauses.summary()


def expression_in(model: Any, layers: Any, j: int) -> str:
    """Clause `j` of a `ClauseModel`, which may have no bank, and may know what its bits mean."""
    known = model.names, model.meanings, model.form.full_output
    text = layers.input.expression(
        j, model.clauses[j], model.names.features or own_names(layers, *known)
    )
    return str(layers.kind.qualify(text) if layers.kind else text)
