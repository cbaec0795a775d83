"""Offers work to a bank only as far as its abilities go, so that an older one is never misled."""

from dataclasses import replace
from typing import Any

import numpy as np

from tmkit.abi.records import Ability, BankRule, Masks, Method, Span, Teaching, VoteTable
from tmkit.base.types import Array, Integers

_NONE = Ability(0)


def abilities_of(bank: object) -> Ability:
    return Ability(getattr(bank, "abilities", 0))


def needs_of_rule(rule: BankRule) -> Ability:
    absorbs = rule.low_barrier is not None or rule.high_barrier is not None
    needs = Ability.ABSORBING if absorbs else _NONE
    return needs if rule.negated_literals else needs | Ability.PLAIN_ONLY


def needs_of_span(teaching: Teaching, masks: Masks, n_outputs: int) -> Ability:
    needs = Ability.TARGETS if teaching.method == Method.REGRESSION and n_outputs > 1 else _NONE
    for given, ability in (
        (teaching.chances, Ability.CHANCES),
        (masks.taught, Ability.TAUGHT),
        (masks.frozen, Ability.FROZEN),
        (masks.hidden, Ability.HIDDEN),
    ):
        if given is not None:
            needs |= ability
    return needs


def learned_by_kernel(
    bank: Any,
    geometry: object,
    span: Span,
    rule: Any,
    table: VoteTable,
    teaching: Teaching,
    votes: Integers | None,
) -> bool:
    """A `FusedBank`'s `learn_span`. It sees a mirrored table as one label, on for class 0."""
    needs = needs_of_span(teaching, span.masks, len(table.weights))
    if needs and needs not in abilities_of(bank):
        return False
    if not table.mirrored:
        return bool(bank.learn_span(geometry, span, rule, table, teaching, votes))
    taught = None if span.masks.taught is None else span.masks.taught[:, :1]
    span = replace(span, targets=1 - span.targets, masks=replace(span.masks, taught=taught))
    own = None if votes is None else np.empty((len(votes), 1), np.int64)
    learned = bool(bank.learn_span(geometry, span, rule, table, teaching, own))
    if learned and votes is not None and own is not None:
        votes[:] = table.by_output(own)
    return learned


def outputs_by_kernel(bank: Any, geometry: object, rows: range, learning: bool, out: Array) -> bool:
    """A bank's `outputs_span`, which even a `FusedBank` may lack. False if `out` is not filled."""
    kernel = None if geometry is None else getattr(bank, "outputs_span", None)
    return kernel is not None and bool(kernel(geometry, rows.start, rows.stop, learning, out))
