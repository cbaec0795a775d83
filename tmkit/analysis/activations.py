"""A model's rules as columns, which say on each row whether they hold."""

from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from tmkit import ConfigError
from tmkit.analysis.merging import Merger, first_clauses
from tmkit.analysis.subject import Subject
from tmkit.core import ClauseModel
from tmkit.plugin import Integers, require_memory

# Merging a text's rules takes seconds, and a `ClauseModel` never changes.
_COLUMNS: WeakKeyDictionary[ClauseModel, tuple[Integers, list[str]]] = WeakKeyDictionary()


def _columns(subject: Subject, renamed: Mapping[str, str]) -> tuple[Integers, list[str]]:
    """A clause and the text of each rule, in the clauses' order, which no ranking can change."""
    if subject.layout.per_patch:
        raise ConfigError(
            "A segmentation's rules hold at pixels, not on rows. Use machine_.clause_map."
        )
    if not renamed and subject.clause_model in _COLUMNS:
        return _COLUMNS[subject.clause_model]
    merger = Merger(subject, certain=True)
    merger.names = renamed
    groups = [group for group in merger.groups() if group.conditions != ()]
    if subject.several_targets:  # which may each have a rule of the same conditions
        groups = list({merger.text(group): group for group in groups}.values())
    found = first_clauses(groups), [merger.text(group) for group in groups]
    if not renamed:
        _COLUMNS[subject.clause_model] = found
    return found


def activation_names(model: Any, renamed: Mapping[str, str]) -> list[str]:
    return _columns(Subject(model), renamed)[1] or ["always"]


def activations(model: Any, X: Any) -> Any:
    """Sparse if the model's bits are. Without rules there is one column, since few take none."""
    subject = Subject(model)
    clauses, x = _columns(subject, {})[0], subject.encode(X)
    dtype = np.min_scalar_type(subject.form.full_output)
    if not len(clauses):
        subject.clause_model.votes(x)  # refuses what is not this model's bits
        ones = np.ones((x.shape[0], 1), dtype)
        return sparse.csr_matrix(ones) if sparse.issparse(x) else ones
    if sparse.issparse(x):
        return sparse.csr_matrix(subject.activations(x, clauses), dtype=dtype).sorted_indices()
    require_memory(
        x.shape[0] * len(clauses) * dtype.itemsize, "The rules' outputs", "Pass fewer rows."
    )
    found = np.zeros((x.shape[0], len(clauses)), dtype)
    for rows, outputs in subject.clause_outputs(x, clauses):
        found[rows] = outputs.toarray()
    return found
