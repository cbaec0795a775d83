"""The options of a slot: their base classes, and what a user hears about wrong ones."""

import difflib
import json
from collections.abc import Collection, Mapping
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError

from tmkit.base.errors import ConfigError
from tmkit.base.limits import MAX_THREADS

# What other libraries call things, where spelling alone would not lead to our name.
_ELSEWHERE = {
    "cuda": "triton",
    "gpu": "triton",
    "feedback_mode": "mode",
    "kernel_size": "patch_size",
    "n_classes": "n_outputs",
    "n_outputs": "n_classes",
    "random_state": "seed",
    "n_jobs": "threads",
}


class Options(BaseModel):
    """The keys that a component accepts in its slot, as a pydantic model."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True
    )

    fixed: ClassVar[frozenset[str]] = frozenset()
    """Keys that shape the state or give it its meaning, so `set_options` refuses them."""

    inferred: ClassVar[frozenset[str]] = frozenset()
    """Keys that come from the first data when left as None. No state exists until all are set."""


class BankOptions(Options):
    n_clauses: int = Field(100, ge=1)

    fixed: ClassVar[frozenset[str]] = frozenset({"n_clauses"})


class FeedbackOptions(Options):
    """The schedule and dropout, which the core carries out for every policy."""

    mode: Literal["sequential", "batch"] = "sequential"
    batch_size: int = Field(32, ge=1, lt=1 << 62)
    drop_clause_p: float = Field(0.0, ge=0, lt=1)
    drop_literal_p: float = Field(0.0, ge=0, lt=1)
    drop_granularity: Literal["epoch", "batch"] = "epoch"
    frozen_clauses: tuple[NonNegativeInt, ...] = ()


class BackendOptions(Options):
    threads: int | None = Field(None, ge=1, le=MAX_THREADS)
    device: str | None = None


def validated(options: type[Options], values: Mapping[str, Any], slot: str) -> Any:
    try:
        # By way of JSON, so that tuples and NumPy scalars pass while "10" and True are no numbers.
        text = json.dumps(values, default=lambda value: value.tolist())
    except (AttributeError, TypeError, ValueError, RecursionError) as error:
        raise ConfigError(f"{slot} must hold plain JSON data: {error}.") from None
    try:
        return options.model_validate_json(text)
    except ValidationError as error:
        raise ConfigError(" ".join(_describe(slot, e) for e in _telling(error))) from None


def suggestion(name: object, known: Collection[str]) -> str:
    by_case = {option.lower(): option for option in known}
    typed = str(name).lower()
    typed = _ELSEWHERE[typed] if _ELSEWHERE.get(typed) in by_case else typed
    nearest = difflib.get_close_matches(typed, by_case, n=1)
    guess = f"Did you mean {by_case[nearest[0]]!r}? " if nearest else ""
    return f"{guess}Choose from: {', '.join(sorted(known)) or 'nothing'}."


def _telling(error: ValidationError) -> list[Any]:
    """An option with several forms fails each. Leave out those of the wrong type if one fits."""
    problems = error.errors()
    fitting = {p["loc"][:1] for p in problems if not p["type"].endswith("_type")}
    return [p for p in problems if not p["type"].endswith("_type") or p["loc"][:1] not in fitting]


def _describe(slot: str, problem: Mapping[str, Any]) -> str:
    message = problem["msg"].removeprefix("Value error, ")
    if not problem["loc"]:
        return f"{slot}: {message}."
    given = "" if problem["type"] == "missing" else f" (got {problem['input']!r})"
    return f"{slot}.{problem['loc'][0]}: {message}{given}."
