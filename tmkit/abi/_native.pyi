from typing import Any

from tmkit.abi.records import (
    Ability,
    BankSpec,
    Feedback,
    KindSpec,
    Matches,
    Sites,
    Span,
    Teaching,
    VoteTable,
    Whole,
)
from tmkit.base.types import Array, Flags, Integers, State

class NativeBank:
    """A `ClauseBank`, a `FusedBank` and a `ShardBank`."""

    def __init__(
        self, capsule: object, spec: BankSpec | KindSpec, *, name: str, threads: int | None = None
    ) -> None: ...
    @staticmethod
    def mismatch(capsule: object) -> str | None: ...
    @property
    def abilities(self) -> Ability: ...
    def import_state(self, state: State) -> None: ...
    def export_state(self) -> State: ...
    def evaluate(
        self,
        sites: Sites,
        *,
        learning: bool,
        dropped_literals: Flags | None = None,
        features: tuple[int, int] | None = None,
        start: Flags | None = None,
    ) -> Matches: ...
    def apply(self, sites: Sites, feedback: Feedback, rule: Any) -> None: ...
    def learn_span(
        self,
        geometry: object,
        span: Span,
        rule: Any,
        table: VoteTable,
        teaching: Teaching,
        votes: Integers | None,
    ) -> bool: ...
    def learn_shard(
        self,
        geometry: object,
        span: Span,
        rule: Any,
        table: VoteTable,
        teaching: Teaching,
        votes: Integers | None,
        whole: Whole,
    ) -> bool: ...
    def predict_span(
        self, geometry: object, start: int, stop: int, table: VoteTable, learning: bool
    ) -> Integers | None: ...
    def outputs_span(
        self, geometry: object, start: int, stop: int, learning: bool, outputs: Array
    ) -> bool: ...
    def _predict_bytes(self, x: Any, table: VoteTable, learning: bool) -> Integers | None: ...
