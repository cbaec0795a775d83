"""Checks what a policy hands back. A slip must be an error here, not a wrong model later."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from tmkit.abi.records import FIRST_OWN_KIND, Events, Masks, Span
from tmkit.base.errors import ConfigError
from tmkit.base.types import Flags
from tmkit.data.arrays import whole_numbers


def selected_events(
    policy: Any, commit: Any, bounds: tuple[int, int, int], own_kinds: Collection[int]
) -> Events:
    """`bounds` count the examples, outputs and clauses."""
    who = f"The feedback policy {policy.name!r}"
    try:
        events = policy.select(commit)
    except ConfigError as error:
        raise ConfigError(f"{who} failed. {error}") from error
    type_one = whole_numbers(events.type_one, f"{who} gave type_one, which").astype(np.bool_)
    columns = {}
    for name, bound in zip(
        ("example", "output", "clause", "own_kind"), (*bounds, 256), strict=True
    ):
        if (given := getattr(events, name)) is None:
            continue
        columns[name] = column = whole_numbers(given, f"{who} gave {name}s, which").astype(np.int64)
        if column.ndim != 1 or column.shape != type_one.shape:
            raise ConfigError(f"{who} gave arrays of unequal shapes.")
        if len(column) and not 0 <= column.min() <= column.max() < bound:
            raise ConfigError(f"{who} named a {name} outside 0..{bound - 1}.")
    known = {0, *(kind for kind in own_kinds if kind >= FIRST_OWN_KIND)}
    for kind in set(np.unique(columns["own_kind"]).tolist()) - known if len(columns) > 3 else ():
        raise ConfigError(
            f"{who} gave an event of kind {kind}, which is not in the bank's `event_kinds`. Those "
            f"run from {FIRST_OWN_KIND} to 255."
        )
    return Events(**columns, type_one=type_one)


def sorted_events(events: Events, policy: str) -> Events:
    """By clause, as a bank gets them."""
    keys = np.array([events.own_kinds, events.output, events.example, events.clause])
    order = np.lexsort(keys)
    keys = keys[:, order]
    if (keys[:, 1:] == keys[:, :-1]).all(axis=0).any():
        raise ConfigError(
            f"The feedback policy {policy!r} gave a clause two events for the same example and "
            "output, which would share their draws."
        )
    return events.where(order)


def masked(span: Span, policy: Any, output: Any, n_features: int, frozen: Flags | None) -> Span:
    """With the policy's masks, those of targets that are unknown, and the config's `frozen`."""
    masks, n = policy.masks(span, output, n_features) or Masks(), len(span.rows)
    who = f"The feedback policy {policy.name!r}"
    if not isinstance(masks, Masks):
        raise ConfigError(f"{who} must give `Masks` or None, not a {type(masks).__name__}.")

    def flags(given: Any, name: str, shape: tuple[int, ...]) -> Flags | None:
        if given is not None and (np.shape(given) != shape or np.asarray(given).dtype != np.bool_):
            raise ConfigError(f"{who} must give Masks.{name} as Booleans of shape {shape}.")
        return None if given is None else np.asarray(given)

    taught = flags(masks.taught, "taught", (n, output.n_outputs))
    if taught is not None and getattr(output, "mirrored", False):  # either class teaches its team
        taught = taught.any(axis=1, keepdims=True).repeat(2, axis=1)
    if (own := flags(masks.frozen, "frozen", (output.n_clauses,))) is not None:
        frozen = own if frozen is None else own | frozen
    if (hidden := masks.hidden) is not None:
        hidden = whole_numbers(hidden, f"{who} gave hidden literals, which")
        inside = -1 <= hidden.min(initial=0) <= hidden.max(initial=0) < 2 * n_features
        if hidden.ndim != 2 or len(hidden) != n or not inside or hidden.dtype == np.bool_:
            raise ConfigError(
                f"{who} must give Masks.hidden as a row for each of {n} examples, of literals "
                f"from 0 to {2 * n_features - 1}, or -1 for none."
            )
        hidden = hidden.astype(np.int64) if hidden.size else None
    if (known := output.known_targets(span.targets)) is not None:
        span = replace(span, targets=span.targets * known)
        taught = known if taught is None else taught & known
    if taught is None and hidden is None and frozen is None:
        return span
    return replace(span, masks=Masks(taught, hidden, frozen))
