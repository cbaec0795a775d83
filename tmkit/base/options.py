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
    """The keys that a type accepts in its slot: a frozen, strict pydantic model of JSON data.

    Attributes
    ----------
    fixed
        The keys that shape the state or give it its meaning, so that ``set_options`` refuses them.
    inferred
        The keys that come from the first data when they are None. No layer is constructed before
        they are all set.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True
    )

    fixed: ClassVar[frozenset[str]] = frozenset()
    inferred: ClassVar[frozenset[str]] = frozenset()


class BankOptions(Options):
    """The `Options` of every bank: ``n_clauses``."""

    n_clauses: int = Field(
        100,
        ge=1,
        description="Clauses per class for `class_owned` (at least 2), per target for "
        "`regression`, and in all for `coalesced`.",
    )

    fixed: ClassVar[frozenset[str]] = frozenset({"n_clauses"})


class FeedbackOptions(Options):
    """The `Options` of every policy: the schedule and dropout, which the core carries out.

    They are ``mode``, ``batch_size``, ``drop_clause_p``, ``drop_literal_p``, ``drop_granularity``
    and ``frozen_clauses``.
    """

    mode: Literal["sequential", "batch"] = Field(
        "sequential",
        description='Commit (apply the feedback) after every example, or with `"batch"` once a '
        "step. Segmentation then commits every `patches_per_commit` pixels.",
    )
    batch_size: int = Field(32, ge=1, lt=1 << 62, description="Rows of `x` in a step.")
    drop_clause_p: float = Field(
        0.0,
        ge=0,
        lt=1,
        description="The chance that a clause sits out of learning. In a regression, the others "
        "learn only their share of the target.",
    )
    drop_literal_p: float = Field(
        0.0,
        ge=0,
        lt=1,
        description="The chance that a literal sits out of learning, and counts as true.",
    )
    drop_granularity: Literal["epoch", "batch"] = Field(
        "epoch", description='Draw new dropout masks each epoch, or with `"batch"` each step.'
    )
    frozen_clauses: tuple[NonNegativeInt, ...] = Field(
        (), description="Numbers of clauses that vote, and keep their automata and weights."
    )


class BackendOptions(Options):
    """The `Options` of every backend: ``threads`` and ``device``."""

    threads: int | None = Field(
        None,
        ge=1,
        le=MAX_THREADS,
        description="The most threads that `cpu` uses. By default, OpenMP's count.",
    )
    device: str | None = Field(
        None, description='The device of a GPU backend. `cpu` and `reference` accept only `"cpu"`.'
    )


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
