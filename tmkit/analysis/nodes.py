"""A graph model's clauses as patterns of neighbours in words, and the nodes that make them hold."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from tmkit.analysis.conditions import simplified
from tmkit.analysis.phrases import phrases, plain
from tmkit.analysis.subject import Subject
from tmkit.base.wording import printable
from tmkit.descriptions.bit import Bit
from tmkit.descriptions.nodes import ALL, COUNTS, NodeLayout, is_total
from tmkit.graphs.matching import Matcher
from tmkit.graphs.patterns import Link, Pattern, Unfolder
from tmkit.plugin import Flags

_LONGEST = 300  # conditions; past that, the machine's own expression is the easier to read

Literals = Sequence[tuple[int, bool]]


class Patterns:
    def __init__(self, subject: Subject, nodes: NodeLayout) -> None:
        self.nodes, self.meanings = nodes, subject.clause_model.meanings
        self._unfolder = Unfolder(nodes, subject.clauses)
        self._unfolds = nodes.unfolds and subject.form.full_output == 1
        self._gaps = {bit.column for bit in self.meanings if bit.kind == "missing"}
        self._numbers = {str(bit): number for number, bit in enumerate(self.meanings)}

    @classmethod
    def of(cls, subject: Subject) -> "Patterns | None":
        return cls(subject, subject.layout.nodes) if subject.layout.nodes else None

    def pattern(self, clause: int) -> Pattern | None:
        found = self._unfolder.pattern(clause) if self._unfolds else None
        return found if found and found.size <= _LONGEST else None

    def counted_bit(self, count: Bit) -> int | None:
        """Of a count of nodes or neighbours that have it."""
        return None if "edges" in str(count.part) else self._numbers.get(count.column)

    def split(self, pattern: Pattern) -> tuple[Literals, Pattern]:
        """What it asks of the whole graph, and the rest."""
        totals = [x for x in pattern.own if self.meanings and is_total(self.meanings[x[0]])]
        own = tuple(literal for literal in pattern.own if literal not in totals)
        return totals, Pattern(own, pattern.links, pattern.node_type)

    def text(self, clause: int) -> str | None:
        """None if the clause cannot be unfolded."""
        if (pattern := self.pattern(clause)) is None:
            return None
        totals, local = self.split(pattern)
        parts = self._own(totals)
        if words := self._words(local):
            parts.append(f"a node with {words}")
        return " and ".join(parts) or "any node"

    def _words(self, pattern: Pattern) -> str:
        types, (totals, local) = self.nodes.node_types, self.split(pattern)
        parts = [f"type {plain(types[pattern.node_type])}"] * (len(types) > 1)
        parts += [*self._own(local.own), *map(self._link, pattern.links)]
        parts += [f"{each} in the graph" for each in self._own(totals)]
        return " and ".join(dict.fromkeys(parts))

    def _link(self, link: Link) -> str:
        types, ways = self.nodes.edge_types, []
        for edge_type, sender in link.senders:
            which = f" ({words})" if (words := self._words(sender)) else ""
            via = f" via {printable(types[edge_type])}" * (len(types) > 1)
            ways.append(f"{'a' if link.wanted else 'no'} neighbour{via}{which}")
        if not link.wanted:
            return " and ".join(ways)
        return (
            f"({' or '.join(ways)})" if len(ways) > 1 else "".join(ways) or "a message never sent"
        )

    def _own(self, literals: Literals) -> list[str]:
        if not self.meanings:
            names, can_be_set = self.nodes.described()
            told = (literal for literal in literals if literal[1] or can_be_set[literal[0]])
            return [f"{'not ' * (not on)}{printable(names[bit])}" for bit, on in told]
        terms = [(self.meanings[bit], on) for bit, on in literals]
        conditions = simplified([term for term in terms if term[0].part not in COUNTS], {})
        found = ["a contradiction"] if conditions is None else phrases(conditions, self._gaps)
        counts = (term for term in terms if term[0].part in COUNTS)
        runs = groupby(counts, lambda term: (term[0].part, term[0].column))
        return found + [self._count(list(run)) for _, run in runs]

    def _count(self, bounds: list[tuple[Bit, bool]]) -> str:
        low = max((int(bit.value or 0) for bit, on in bounds if on), default=0)
        high = min((int(bit.value or 0) - 1 for bit, on in bounds if not on), default=None)
        if high is None:
            amount = (
                f"at least {low}" if low > 1 else "an" if "edges" in str(bounds[0][0].part) else "a"
            )
        elif not low:
            amount = f"at most {high}" if high else "no"
        else:
            amount = f"exactly {low}" if low == high else f"{low} to {high}"
        bit = bounds[0][0]
        noun = str(bit.part).removeprefix("total_")
        noun = noun if (low if high is None else high) > 1 else noun.removesuffix("s")
        if bit.column == ALL:
            return f"{amount} {noun}"
        if (number := self.counted_bit(bit)) is None:
            return f"{amount} {noun} ({printable(bit.column)})"
        # Counts are of earlier bits. A model's file may claim otherwise, and must not loop.
        is_earlier = number < self._numbers[str(bit)]
        which = self._own([(number, True)])[0] if is_earlier else printable(bit.column)
        return f"{amount} {noun} ({which})"


class Witnesses:
    """Finds, in one graph, the nodes that make each clause hold."""

    def __init__(self, subject: Subject, patterns: Patterns, x: Any) -> None:
        self._patterns, self._matches = patterns, subject.clause_model.node_clause_outputs(x)
        self.matcher = Matcher(patterns.nodes.geometry(x))
        self._none = np.zeros(len(self._matches), np.bool_)

    def of(self, clause: int) -> tuple[Flags, Flags]:
        """The nodes that it matches at or counts, and the others that it needs around them."""
        matched = self._matches[:, clause] != 0
        if (pattern := self._patterns.pattern(clause)) is None:
            return matched, self._none
        totals, local = self._patterns.split(pattern)
        if totals and not local.size:
            return self._union(self._counted(totals, ~self._none)), self._none
        return matched, self._around(local, matched) & ~matched

    def _union(self, parts: Iterator[Flags]) -> Flags:
        return np.asarray(np.logical_or.reduce([self._none, *parts]))

    def _senders(self, to: Flags, edge_type: int | None) -> Flags:
        edges, found = self.matcher.edges, self._none.copy()
        edges = edges if edge_type is None else edges[edges[:, 2] == edge_type]
        found[edges[to[edges[:, 1]], 0]] = True
        return found

    def _around(self, pattern: Pattern, at: Flags) -> Flags:
        found = self._union(self._counted(self._patterns.split(pattern)[1].own, at))
        for link in pattern.links:
            for edge_type, sender in link.senders if link.wanted else ():
                senders = self._senders(at, edge_type) & self.matcher.at(sender)
                found = found | senders | self._around(sender, senders)
        return found

    def _counted(self, literals: Literals, at: Flags) -> Iterator[Flags]:
        """A count that must stay low is met by no node, nor is the size of the whole graph."""
        meanings, types = self._patterns.meanings, list(self._patterns.nodes.edge_types[:1024])
        for bit in (meanings[number] for number, on in literals if on and meanings):
            if bit.part not in COUNTS or (is_total(bit) and bit.column == ALL):
                continue
            among = ~self._none if is_total(bit) else self._senders(at, None)
            if (number := self._patterns.counted_bit(bit)) is not None:
                yield among & self.matcher.literal(number, True)
            else:
                yield self._senders(at, types.index(bit.column)) if bit.column in types else among
