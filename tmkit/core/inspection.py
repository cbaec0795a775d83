"""The methods of `Machine` that read clauses back as literals and rules."""

import operator
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tmkit.core.errors import ConfigError
from tmkit.core.evaluation import CHUNK_CELLS
from tmkit.core.model import Layers, Model
from tmkit.core.names import Names, checked_names, require_count
from tmkit.core.records import Array, Integers


class Inspection:
    _lock: threading.RLock
    _model: Model | None
    _names: Names

    @property
    def feature_names(self) -> list[str] | None:
        """Used in rules and saved with the model. A first DataFrame supplies them."""
        return self._names.features and list(self._names.features)

    @feature_names.setter
    def feature_names(self, names: Sequence[str] | None) -> None:
        count = self._model.layers.input.n_features if self._model else None
        checked = None if names is None else checked_names(names, count, "feature_names")
        self._names = replace(self._names, features=checked)

    @property
    def class_names(self) -> list[str] | None:
        """Names of the classes or labels, likewise."""
        return self._names.classes and list(self._names.classes)

    @class_names.setter
    def class_names(self, names: Sequence[str] | None) -> None:
        count = self._model.layers.output.n_outputs if self._model else None
        checked = None if names is None else checked_names(names, count, "class_names")
        self._names = replace(self._names, classes=checked)

    def _shaped(self) -> Model:
        raise NotImplementedError

    def included_mask(self) -> Any:
        """Which literals each clause includes: (clauses, 2F), plain ones first, then negated.

        The sparse bank gives a SciPy sparse array.
        """
        with self._lock:
            return self._shaped().included().copy()

    def literal_frequency(self) -> Array:
        """How many clauses include each of the 2F literals."""
        with self._lock:
            return np.asarray(self._shaped().included().sum(axis=0))

    def literal_names(self, feature_names: Sequence[str] | None = None) -> list[str]:
        """A name for each column of `included_mask`."""
        names = list(self._feature_names(self._shaped().layers, feature_names))
        return names + [f"NOT {name}" for name in names]

    def clause_literals(self, j: int) -> dict[str, list[int]]:
        """The features that clause `j` includes, under `positive` and `negated`."""
        negated, features = np.divmod(self._literals(j), self._shaped().layers.input.n_features)
        return {
            "positive": features[negated == 0].tolist(),
            "negated": features[negated == 1].tolist(),
        }

    def clause_expression(self, j: int, feature_names: Sequence[str] | None = None) -> str:
        """Clause `j` as text, such as `x1 AND NOT x3`. An empty clause is `TRUE`."""
        layers = self._shaped().layers
        return self._expression(layers, j, self._feature_names(layers, feature_names))

    def clause_patch(self, j: int) -> Array:
        """What clause `j` asks of a window, (channels, *patch_size).

        1 must be set, -1 must be clear and 0 may be either. 2 must be both, and so never matches.
        """
        return self._shaped().layers.input.clause_patch(self._literals(j))

    def clause_info(self, j: int, feature_names: Sequence[str] | None = None) -> dict[str, Any]:
        """Clause `j`'s expression and size, what it votes for and, with a window, its region."""
        with self._lock:
            layers, literals = self._shaped().layers, self._literals(j)
            return {
                "clause": int(j),
                "n_literals": len(literals),
                "expression": self.clause_expression(j, feature_names),
                **layers.input.clause_info(int(j), literals),
                **layers.output.clause_info(int(j), self._class_names(layers, None)),
            }

    def rules(
        self, feature_names: Sequence[str] | None = None, class_names: Sequence[str] | None = None
    ) -> list[str]:
        """`IF ... THEN ...` for every clause that can vote, in clause order."""
        with self._lock:
            model = self._shaped()
            included, output = model.included(), model.layers.output
            features = self._feature_names(model.layers, feature_names)
            classes = self._class_names(model.layers, class_names)
            sizes = included.sum(axis=1)
            return [
                f"IF {self._expression(model.layers, j, features)} "
                f"THEN {output.clause_info(j, classes)['verdict']}"
                for j in np.flatnonzero(sizes + model.layers.empty_clauses_vote).tolist()
            ]

    def state_summary(self) -> dict[str, Any]:
        """Counts that show how the clauses are doing."""
        with self._lock:
            included = self._shaped().included()
        n_features, step = included.shape[1] // 2, max(1, CHUNK_CELLS // included.shape[1])
        parts = [included]
        if isinstance(included, np.ndarray):  # in parts, for Ctrl-C's sake
            parts = [included[first : first + step] for first in range(0, len(included), step)]
        sizes = np.concatenate([part.sum(axis=1) for part in parts])
        both_ways = ((part[:, :n_features] * part[:, n_features:]).sum(axis=1) for part in parts)
        return {
            "n_clauses": len(sizes),
            "n_literals": included.shape[1],
            "included_literals_mean": float(sizes.mean()),
            "included_literals_max": int(sizes.max()),
            "empty_clauses": int((sizes == 0).sum()),
            "contradictory_clauses": sum(int(np.count_nonzero(counts)) for counts in both_ways),
        }

    def _literals(self, j: int) -> Integers:
        with self._lock:
            included = self._shaped().included()
        n_clauses = included.shape[0]
        if not 0 <= operator.index(j) < n_clauses:
            raise ConfigError(f"There is no clause {j}; they run from 0 to {n_clauses - 1}.")
        # The mask may be sparse and millions of literals wide, so a row is never made dense.
        return np.asarray(np.sort(included[int(j) : int(j) + 1].nonzero()[1]), np.int64)

    def _expression(self, layers: Layers, j: int, names: Sequence[str]) -> str:
        return layers.kind.qualify(layers.input.expression(j, self._literals(j), names))

    def _feature_names(self, layers: Layers, given: Sequence[str] | None) -> Sequence[str]:
        if given is not None:
            return checked_names(given, layers.input.n_features, "feature_names")
        if self._names.features is None:
            return layers.input.feature_names()
        require_count(self._names.features, layers.input.n_features, "feature_names")
        return self._names.features

    def _class_names(self, layers: Layers, given: Sequence[str] | None) -> list[str]:
        names = self.class_names if given is None else given
        if names is None:
            return [str(output) for output in range(layers.output.n_outputs)]
        return checked_names(names, layers.output.n_outputs, "class_names")
