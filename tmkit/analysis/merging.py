"""Groups the clauses that fire on the same rows."""

from collections.abc import Hashable, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tmkit.analysis.conditions import Condition, as_condition, simplified, telling_first
from tmkit.analysis.features import closed_columns, columns_with_gaps, features_of
from tmkit.analysis.phrases import phrases
from tmkit.analysis.sites import site_text, words_of
from tmkit.analysis.subject import Subject
from tmkit.plugin import Integers, require_memory

_BYTES_PER_VOTE = 56  # the arrays of rules by labels that measuring and ranking hold at once


@dataclass(frozen=True)
class Group:
    clauses: tuple[int, ...]
    weights: Integers  # by output: the sum over the clauses
    conditions: tuple[Condition, ...] | None


class Merger:
    def __init__(self, subject: Subject, x: Any = None, new_categories: bool = False) -> None:
        """`Sex != male` counts as `Sex = female`, unless a third value is in `x` or may come."""
        self.closed = {} if new_categories else closed_columns(subject, x)
        self.subject = subject
        self.features = features_of(subject)
        self.site_words = words_of(subject)
        self.gaps = columns_with_gaps(subject)
        coders = subject.encoder._state.coders if hasattr(subject.encoder, "kinds_") else ()
        self.filled_in = {coder.column: coder for coder in coders if not coder.missing_bits}

    def groups(self, clauses: Any = None) -> list[Group]:
        """Of all clauses or some. Those that never fire, or whose votes cancel, are left out."""
        weights = self.subject.weights
        if clauses is None:
            require_memory(
                _BYTES_PER_VOTE * weights.size,
                f"Ranking {len(weights):,} clauses for {weights.shape[1]:,} labels",
                "Machine.rules() lists them unranked, and explain needs far less.",
            )
        found: dict[Hashable, tuple[tuple[Condition, ...] | None, list[int]]] = {}
        for clause in range(len(weights)) if clauses is None else clauses.tolist():
            if meaning := self._meaning(clause):
                key, conditions = meaning
                key = key, self.subject.target_of_clause[clause]
                found.setdefault(key, (conditions, []))[1].append(clause)
        groups = (
            Group(tuple(members), weights[members].sum(axis=0), conditions)
            for conditions, members in found.values()
        )
        return [group for group in groups if group.weights.any()]

    def text(self, group: Group, also_missing: Set[str] = frozenset(), x: Any = None) -> str:
        """Given the one row `x`, a table of sites names the positions that matched in it."""
        subject, gaps = self.subject, self.gaps | also_missing
        if self.site_words and (x is not None or not subject.clause_model.names.features):
            return site_text(self.site_words, subject.clauses[group.clauses[0]], gaps, x)
        if group.conditions is None:
            return subject.clause_model.clause_expression(group.clauses[0])
        if not group.conditions:
            return "always"
        if subject.form.full_output == 1:
            return " and ".join(phrases(group.conditions, gaps))
        each = "; ".join(phrases([condition], gaps)[0] for condition in group.conditions)
        return f"{subject.form.full_output}, less 1 for each that fails: {each}"

    def _meaning(self, clause: int) -> tuple[Hashable, tuple[Condition, ...] | None] | None:
        """A key that equal clauses share, and the conditions. None if the clause never fires."""
        subject = self.subject
        negated, numbers = np.divmod(subject.clauses[clause], subject.n_features)
        if not len(numbers) and not subject.form.empty_clauses_vote:
            return None
        # Each feature that is included both ways is one sure miss.
        if len(numbers) - len(set(numbers.tolist())) >= subject.form.full_output:
            return None if subject.layout.period else (clause, None)
        if self.site_words and not len(self.site_words.open_sites(subject.clauses[clause])):
            return None
        if self.features is None:
            return self._opaque_key(clause), None
        order = np.argsort(numbers, kind="stable")
        literals = [
            (self.features[number], not is_negated)
            for number, is_negated in zip(
                numbers[order].tolist(), negated[order].tolist(), strict=True
            )
        ]
        if subject.form.full_output > 1:  # every literal counts, so none is redundant
            return tuple(literals), self._exact(telling_first(map(as_condition, literals)))
        conditions = simplified(literals, self.closed)
        if conditions is None:
            return None
        conditions = self._exact(conditions)
        # The user's own names for bits may repeat, so there the bits themselves decide.
        flags = tuple(literal for literal in literals if literal[0].kind == "flag")
        return (frozenset(conditions), flags), conditions

    def _exact(self, conditions: tuple[Condition, ...]) -> tuple[Condition, ...]:
        """Where training had no missing value, one reads as the column's typical value."""

        def exact(each: Condition) -> Condition:
            if (coder := self.filled_in.get(each.column)) is None:
                return each
            is_set = any(
                (b.value, b.part) == (each.value, each.part) for b in coder.bits_if_missing
            )
            return replace(
                each, if_missing=is_set == (each.operator in (">", ">=", "=", "contains"))
            )

        return tuple(map(exact, conditions))

    def _opaque_key(self, clause: int) -> Hashable:
        if (period := self.subject.layout.period) is None:
            return clause  # its clauses may differ in more than their literals
        return clause % period, self.subject.clauses[clause].tobytes()
