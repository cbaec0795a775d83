"""The standard bank: how its automata move, and the geometries that it is fused on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from tmkit.plugin import (
    Ability,
    BankRule,
    BankSpec,
    FlatGeometry,
    GatherGeometry,
    GraphGeometry,
    WindowGeometry,
)
from tmkit_triton.automata import Automata, EventLists, Hiding
from tmkit_triton.bank import DenseBank
from tmkit_triton.conv import ConvMatcher
from tmkit_triton.dense import DenseMatcher
from tmkit_triton.device import ALL_REGISTERS, Device
from tmkit_triton.flat import FlatMatcher
from tmkit_triton.graph import GraphMatcher
from tmkit_triton.kernels import layout
from tmkit_triton.kernels.commit import move_automata
from tmkit_triton.kernels.repair import repair_budget
from tmkit_triton.matcher import Matcher
from tmkit_triton.patches import MOST_PATCHES, can_cut
from tmkit_triton.rows import shown_arguments


@dataclass(frozen=True)
class RuleForm:
    """The part of a rule that picks kernels. Its numbers are read from device memory."""

    ranged: bool
    boost: bool
    repairs: bool
    holds_back: bool

    @classmethod
    def of(cls, rule: BankRule) -> "RuleForm":
        repairs = rule.hard_budget and rule.budget is not None
        absorbs = rule.low_barrier is not None or rule.high_barrier is not None
        holds_back = absorbs or not rule.negated_literals
        return cls(len(rule.forget) > 1, bool(rule.boost), bool(repairs), holds_back)


class StandardAutomata(Automata):
    rule_form: RuleForm
    reads_busy = True

    def __init__(self, device: Device, spec: BankSpec) -> None:
        super().__init__(device, spec, spec.state_dtype, spec.n_states)
        self._fresh: torch.Tensor | None = None  # what the last commit newly included
        self._forget = device.zeros(32 * self.n_words)
        self._rule: BankRule | None = None

    def set_rule(self, rule: BankRule) -> None:
        if rule == self._rule:
            return
        self._rule = None  # in case an upload fails
        ends, chances = np.array(rule.forget).T
        feature = np.arange(len(self._forget)) % self.spec.n_features
        per_literal = chances[np.searchsorted(ends, feature, side="right")]
        self._forget.copy_(self.device.upload(per_literal.astype(np.int32)))
        numbers = np.zeros(layout.RULE_SIZE, np.int64)
        n_literals = 2 * self.spec.n_features
        numbers[layout.BUDGET] = n_literals if rule.budget is None else min(rule.budget, n_literals)
        numbers[layout.FIRST_CLAUSE] = self.spec.first_clause
        low, high = rule.low_barrier, rule.high_barrier
        numbers[layout.LOW_BARRIER] = -1 if low is None else low
        numbers[layout.HIGH_BARRIER] = 2 * self._include_limit if high is None else high
        numbers[layout.MOVABLE_LITERALS] = n_literals if rule.negated_literals else n_literals // 2
        self._rule_numbers.copy_(self.device.upload(numbers))
        self.rule_form = RuleForm.of(rule)
        if self.rule_form.repairs and self._fresh is None:
            self._fresh = self.device.zeros(self.spec.n_clauses, self.n_words)
        self._rule = rule

    def commit(
        self,
        clauses: range,
        lists: EventLists,
        rows: dict[str, Any],
        live: torch.Tensor | None,
        plan: torch.Tensor,
        slot: int,
        hiding: Hiding | None,
    ) -> None:
        form = self.rule_form
        common = {
            "sizes_ptr": self.sizes,
            "counts_ptr": lists.counts,
            "fresh_ptr": self._fresh if form.repairs else None,
            "rule_ptr": self._rule_numbers,
            "plan_ptr": plan,
            "slot": slot,
            "n_states": self._include_limit,
        }
        self._over_clauses(
            move_automata,
            clauses,
            **common | lists.arguments() | lists.busy_arguments() | rows,
            **shown_arguments(hiding.shown if hiding else None),
            **(ALL_REGISTERS if hiding else {}),
            lessons_ptr=hiding.lessons if hiding else None,
            capacity=hiding.capacity if hiding else None,
            live_ptr=live,
            forget_ptr=self._forget,
            RANGED=form.ranged,
            BOOST=form.boost,
            HOLDS_BACK=form.holds_back,
            PLAIN_BYTES=self._dtype.itemsize == 1
            and not (form.ranged or form.holds_back or hiding),
        )
        if form.repairs:
            self._over_clauses(repair_budget, clauses, **common)


class StandardBank(DenseBank):
    abilities = DenseBank.abilities | Ability.HIDDEN | Ability.ABSORBING | Ability.PLAIN_ONLY

    def __init__(self, device: Device, spec: BankSpec) -> None:
        super().__init__(device, StandardAutomata, spec)

    @staticmethod
    def matcher(geometry: object) -> type[Matcher] | None:
        if type(geometry) is FlatGeometry:
            return FlatMatcher
        if type(geometry) is WindowGeometry and can_cut(geometry.window):
            return DenseMatcher if geometry.dense else ConvMatcher
        if type(geometry) is GatherGeometry and len(geometry.table) <= MOST_PATCHES:
            return ConvMatcher
        return GraphMatcher if type(geometry) is GraphGeometry else None
