"""Groups the clauses that fire on the same rows."""

from collections.abc import Hashable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tmkit.analysis.conditions import (
    Condition,
    as_condition,
    simplified,
    telling_first,
    with_stand_in,
)
from tmkit.analysis.features import closed_columns, columns_with_gaps, features_of
from tmkit.analysis.nodes import Patterns
from tmkit.analysis.phrases import phrases
from tmkit.analysis.sites import site_text, words_of
from tmkit.analysis.subject import Subject
from tmkit.plugin import Integers, require_memory

_BYTES_PER_VOTE = 200  # in a rule's dict, and in the arrays that measuring and ranking hold


@dataclass(frozen=True, slots=True)
class Group:
    clauses: tuple[int, ...]
    votes: dict[int, int]  # by output: the sum over the clauses, without the zeros
    conditions: tuple[Condition, ...] | None


def first_clauses(groups: Sequence[Group]) -> Integers:
    """One of each group, which fires where they all do."""
    return np.array([group.clauses[0] for group in groups], np.int64)


def vote_table(subject: Subject, groups: Sequence[Group]) -> Any:
    """(rules, outputs) as CSR."""
    return summed_weights(subject, [group.clauses for group in groups])


def summed_weights(subject: Subject, members: Sequence[Sequence[int]]) -> Any:
    starts = np.cumsum([0, *map(len, members)])
    clauses = np.array([clause for each in members for clause in each], np.int64)
    entries = np.ones(len(clauses), np.int64), clauses, starts
    sums = sparse.csr_array(entries, (len(members), len(subject.clauses))) @ subject.sparse_weights
    sums.eliminate_zeros()
    sums.sort_indices()
    return sums


class Merger:
    def __init__(
        self, subject: Subject, x: Any = None, new_categories: bool = False, certain: bool = False
    ) -> None:
        """`Sex != male` counts as `Sex = female`, unless a third value is in `x` or may come.

        If it must be `certain`, that takes an encoder which reads any third value as one of them.
        """
        self.closed = {} if new_categories else closed_columns(subject, x, certain)
        self.subject = subject
        self.features = features_of(subject)
        self.site_words = words_of(subject)
        self.patterns = Patterns.of(subject)
        self.gaps = columns_with_gaps(subject)
        self.names: Mapping[str, str] = {}  # to use in texts, for some columns

    def groups(self, clauses: Any = None) -> list[Group]:
        """Of all clauses or some. Those that never fire, or whose votes cancel, are left out."""
        weights = self.subject.sparse_weights
        if clauses is None:
            require_memory(
                _BYTES_PER_VOTE * weights.nnz,
                f"Ranking {weights.shape[0]:,} clauses for {weights.shape[1]:,} labels",
                "Machine.rules() lists them unranked, and explain needs far less.",
            )
        found: dict[Hashable, tuple[tuple[Condition, ...] | None, list[int]]] = {}
        for clause in range(weights.shape[0]) if clauses is None else clauses.tolist():
            if meaning := self._meaning(clause):
                key, conditions = meaning
                key = key, self.subject.target_of_clause[clause]
                found.setdefault(key, (conditions, []))[1].append(clause)
        sums = summed_weights(self.subject, [members for _, members in found.values()])
        starts, outputs, votes = sums.indptr.tolist(), sums.indices.tolist(), sums.data.tolist()
        return [
            Group(tuple(members), dict(zip(outputs[a:b], votes[a:b], strict=True)), conditions)
            for (conditions, members), a, b in zip(found.values(), starts, starts[1:], strict=False)
            if a < b
        ]

    def text(self, group: Group, also_missing: Set[str] = frozenset(), x: Any = None) -> str:
        """Given the one row `x`, a table of sites names the positions that matched in it."""
        subject, gaps = self.subject, self.gaps | also_missing
        if self.site_words and (x is not None or not subject.clause_model.names.features):
            return site_text(self.site_words, subject.clauses[group.clauses[0]], gaps, x)
        if group.conditions is None:
            is_renamed = subject.clause_model.names.features
            unfolded = self.patterns and not is_renamed and self.patterns.text(group.clauses[0])
            return unfolded or subject.clause_model.clause_expression(group.clauses[0])
        if not group.conditions:
            return "always"
        if subject.form.full_output == 1:
            return " and ".join(phrases(group.conditions, gaps, self.closed, self.names))
        each = "; ".join(phrases([c], gaps, names=self.names)[0] for c in group.conditions)
        return f"{subject.form.full_output}, less 1 for each that fails: {each}"

    def _meaning(self, clause: int) -> tuple[Hashable, tuple[Condition, ...] | None] | None:
        """A key that equal clauses share, and the conditions. None if the clause never fires."""
        subject, count = self.subject, self.subject.n_features
        first, end = subject.clauses.starts[clause : clause + 2].tolist()
        numbers = subject.clauses.literals[first:end].tolist()
        if not numbers and not subject.form.empty_clauses_vote:
            return None
        # Each feature that is included both ways is one sure miss.
        if len(numbers) - len({number % count for number in numbers}) >= subject.form.full_output:
            return None if subject.layout.period else (clause, None)
        if self.site_words and not len(self.site_words.open_sites(subject.clauses[clause])):
            return None
        if self.features is None:
            return self._opaque_key(clause), None
        numbers.sort(key=lambda number: number % count)
        literals = [(self.features[number % count], number < count) for number in numbers]
        missing = subject.stand_ins.missing
        if subject.form.full_output > 1:  # every literal counts, so none is redundant
            return tuple(literals), telling_first(
                with_stand_in(c, missing[c.column]) if missing.get(c.column) else c
                for c in map(as_condition, literals)
            )
        conditions = simplified(literals, self.closed, missing)
        if conditions is None:
            return None
        # The user's own names for bits may repeat, so there the bits themselves decide.
        flags = tuple(literal for literal in literals if literal[0].kind == "flag")
        return (frozenset(conditions) if len(conditions) > 1 else conditions, flags), conditions

    def _opaque_key(self, clause: int) -> Hashable:
        if (period := self.subject.layout.period) is None:
            return clause  # its clauses may differ in more than their literals
        return clause % period, self.subject.clauses[clause].tobytes()
