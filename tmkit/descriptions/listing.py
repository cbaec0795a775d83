"""A machine's clauses one by one, in the words of its own layers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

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


def expression_in(model: Any, layers: Any, j: int) -> str:
    """Clause `j` of a `ClauseModel`, which may have no bank, and may know what its bits mean."""
    known = model.names, model.meanings, model.form.full_output
    text = layers.input.expression(
        j, model.clauses[j], model.names.features or own_names(layers, *known)
    )
    return str(layers.kind.qualify(text) if layers.kind else text)
