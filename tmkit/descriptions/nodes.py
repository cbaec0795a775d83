"""What the features of a graph's node are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from tmkit.abi.records import GraphGeometry
from tmkit.base.types import Array, Flags
from tmkit.descriptions.bit import Bit

# The `part` of a node's `Bit` that is a count. Its `column` names the bit or the edge type that is
# counted, or is ALL. The first two count around the node, and the others in its whole graph.
Counted = Literal["neighbours", "edges", "total_nodes", "total_edges", "total_cycles"]
TOTALS = "total_nodes", "total_edges", "total_cycles"
COUNTS = "neighbours", "edges", *TOTALS
ALL = "all"

_DEEPEST = 8


def is_total(bit: Bit) -> bool:
    """Then it is the same at every node of a graph."""
    return bit.part in TOTALS


@dataclass(frozen=True, eq=False)
class NodeLayout:
    """A node's features are `n_own` bits, and then an inbox for each layer after the first.

    Clause j sets bit (z + e) mod `inbox_size` over an edge of type e, for each z of its code.
    """

    n_own: int
    n_unread: int  # a node's further bits, which the clauses do not see
    depth: int
    inbox_size: int
    edge_types: Sequence[int | str]
    node_types: Sequence[int | str]
    one_hot: bool  # the code of clause j is j times the number of edge types
    has_symbols: bool
    codes: Callable[[], Array]  # (clauses, bits)
    described: Callable[[], tuple[list[str], Flags]]  # each feature's name, and if it can be set
    geometry: Callable[[Any], GraphGeometry]  # of a `GraphBatch`

    @property
    def unfolds(self) -> bool:
        """Whether it is practical to follow each message back to the clauses that send it."""
        return self.depth == 1 or (
            self.depth <= _DEEPEST and len(self.edge_types) <= self.inbox_size
        )

    @property
    def holds_any_patterns(self) -> bool:
        """Whether clauses can be written anew, in any number, with messages that never collide."""
        return self.unfolds and (self.one_hot or self.depth == 1) and len(self.node_types) == 1

    def n_features(self, n_clauses: int) -> int:
        """Of a model that `holds_any_patterns`, once it reads all of a node's bits."""
        return self.n_own + self.n_unread + (self.depth - 1) * n_clauses * len(self.edge_types)
