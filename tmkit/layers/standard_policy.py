"""The standard feedback policy: the further a vote is from its goal, the more clauses learn."""

import zlib
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from tmkit.abi.records import CHANCE_STEPS, Events, Method, Teaching
from tmkit.base.errors import ConfigError
from tmkit.base.fixed_point import ONE, SCALE_BITS, Margin
from tmkit.base.options import FeedbackOptions, Options
from tmkit.base.types import Array, Flags, Integers, State, Task
from tmkit.core import Commit, FeedbackPolicy, OutputLayer, draws
from tmkit.data.arrays import state_array
from tmkit.layers.selection import select_by_type, select_clauses

# `np.exp` may differ in its last digit between platforms, so chances are rounded this coarsely.
_GRAIN = 1 << 10
_STEP_BITS = 20
_IDENTITY = np.arange(CHANCE_STEPS + 1) << _STEP_BITS


class PolicyOptions(FeedbackOptions):
    """The `Options` of `StandardPolicy`, which :doc:`/reference/options` describes.

    To `FeedbackOptions` they add ``focused_negative_sampling``, ``teach_every_class``,
    ``negative_scale`` and ``type_i_ii_ratio``.
    """

    focused_negative_sampling: bool = Field(
        False,
        description="Draw the wrong class to teach by its votes, not uniformly. Multi-class only, "
        "and the default with the sparse bank.",
    )
    teach_every_class: bool = Field(
        False,
        description="Teach every wrong class, not one. Multi-class only, and the default with the "
        "fuzzy bank.",
    )
    negative_scale: float = Field(
        1.0,
        ge=0,
        le=256,
        description="Scales the feedback to labels that are off. For multi-label or "
        "`teach_every_class` only.",
    )
    type_i_ii_ratio: float = Field(
        1.0,
        gt=0,
        description="Above 1, Type II feedback is that many times rarer. Below 1, Type I is.",
    )


class StandardPolicy(FeedbackPolicy):
    """The default policy: the further a vote is from its goal, the more clauses get feedback.

    A subclass stays in the fused kernels if it overrides only `chance` and `FeedbackPolicy.masks`.
    For options of your own, extend `PolicyOptions`, and read them from ``self.options``.
    """

    name: ClassVar[str] = "standard"
    Options: ClassVar[type[Options]] = PolicyOptions

    def __init__(self, options: Any) -> None:
        self.options = options

    def chance(self, error: Array, turn_on: Flags, type_one: Flags) -> Any:
        """The probability that a clause gets an event, for each entry of the arrays.

        It is called once, on 1,025 errors. tmkit interpolates between them, and saves the table
        with the model.

        Parameters
        ----------
        error
            The standard rule's probability, from 0 to 1.
        turn_on
            Whether the feedback raises the output's vote.
        type_one
            Whether the clause would get Type I.
        """
        return error

    @cached_property
    def _chances(self) -> Array | None:
        """As `Teaching` has them. It is made late, when a subclass has set its attributes."""
        ratio = self.options.type_i_ii_ratio
        if ratio == 1 and getattr(self.chance, "__func__", None) is StandardPolicy.chance:
            return None
        turn_on, type_one, step = np.indices((2, 2, CHANCE_STEPS + 1))
        given = np.asarray(self.chance(step / CHANCE_STEPS, turn_on == 1, type_one == 1), float)
        if given.shape not in ((), step.shape) or not ((given >= 0) & (given <= 1)).all():
            raise ConfigError(
                f"`chance` of the {self.name} policy must return a probability from 0 to 1 for "
                "each entry of its arguments."
            )
        given = given * np.where(type_one, min(ratio, 1), min(1 / ratio, 1))
        table = np.rint(given * (ONE // _GRAIN)).astype(np.int32) * _GRAIN
        return None if (table == _IDENTITY).all() else table

    def state(self) -> State:
        if type(self).chance is StandardPolicy.chance or self._chances is None:
            return {}
        return {"chances": self._chances.copy(), "chances_for": np.array([self._options_mark()])}

    def load_state(self, state: State) -> None:
        """A saved table stands, whatever the code gives today, unless other options change it."""
        if "chances" not in state or type(self).chance is StandardPolicy.chance:
            return
        saved = state_array(state, "chances", (2, 2, CHANCE_STEPS + 1), (0, ONE), np.int32)
        same_options = np.array_equal(state.get("chances_for", []), [self._options_mark()])
        own = _IDENTITY if self._chances is None else self._chances
        if same_options or np.abs(saved - own).max() <= _GRAIN:
            self.__dict__["_chances"] = saved.copy()

    def _options_mark(self) -> int:
        """The schedule and dropout are the core's, and no part of a table."""
        own = self.options.model_dump_json(
            exclude=set(FeedbackOptions.model_fields), exclude_defaults=True
        )
        return zlib.crc32(own.encode())

    @classmethod
    def check_task(cls, options: PolicyOptions, task: Task) -> None:
        if task == "other":
            raise ConfigError("The standard feedback policy cannot read this output's targets.")
        if options.focused_negative_sampling and task != "multi_class":
            raise ConfigError(
                "feedback.focused_negative_sampling picks one wrong class, so it needs a "
                f"multi-class output, and this one is {task.replace('_', '-')}."
            )
        if options.teach_every_class and task != "multi_class":
            raise ConfigError(
                "feedback.teach_every_class needs a multi-class output, and this one is "
                f"{task.replace('_', '-')}."
            )
        if options.teach_every_class and options.focused_negative_sampling:
            raise ConfigError(
                "feedback.focused_negative_sampling picks one wrong class, and teach_every_class "
                "takes them all. Set one of them to false; a bank may turn either on by default."
            )
        if options.negative_scale != 1 and not (task == "multi_label" or options.teach_every_class):
            raise ConfigError(
                "feedback.negative_scale thins the labels that are off, so it needs a coalesced "
                "output with multi_label, or teach_every_class."
            )

    def teaching(self, output: OutputLayer, task: Task) -> Teaching | None:
        # A subclass that selects in its own way must not be replaced by a kernel.
        own = (
            getattr(type(self), m) is not getattr(StandardPolicy, m) for m in ("select", "lessons")
        )
        return None if any(own) else self._teaching(output, task)

    def _teaching(self, output: OutputLayer, task: Task) -> Teaching:
        if getattr(output, "mirrored", False):
            method = Method.EVERY_OUTPUT
        elif self.options.teach_every_class:
            method = Method.EVERY_CLASS
        elif task == "multi_class":
            focused = self.options.focused_negative_sampling
            method = Method.FOCUSED_NEGATIVE if focused else Method.UNIFORM_NEGATIVE
        else:
            method = Method.EVERY_OUTPUT if task == "multi_label" else Method.REGRESSION
        scale = round(self.options.negative_scale * (1 << SCALE_BITS))
        return Teaching(method, Margin.of(output.margin), scale, self._chances)

    def lessons(self, commit: Commit) -> tuple[Flags, Flags, Integers]:
        """Three arrays by example and output, for a subclass with a `select` of its own.

        They say whether the output gets feedback, whether that turns it on, and the standard
        chance.
        """
        taught, on, chances = _lessons(commit, self._teaching(commit.output, commit.task))
        return taught, on, chances * taught

    def select(self, commit: Commit) -> Events:
        taught, on, chances = self.lessons(commit)
        if self._chances is None:
            return select_clauses(commit, chances, on)
        step, part = chances >> _STEP_BITS, chances & (1 << _STEP_BITS) - 1
        of_two, of_one = (
            table[1 * on, step] * ((1 << _STEP_BITS) - part)
            + table[1 * on, np.minimum(step + 1, CHANCE_STEPS)] * part
            >> _STEP_BITS
            for table in self._chances.swapaxes(0, 1)
        )
        return select_by_type(commit, of_one * taught, of_two * taught, on)


def _lessons(commit: Commit, teaching: Teaching) -> tuple[Flags, Flags, Integers]:
    """By example and output: whether there is a lesson, its direction, and its chance."""
    levels = teaching.margin.levels(commit.votes)
    taught = np.ones(levels.shape, np.bool_)
    if teaching.method == Method.REGRESSION:
        error = commit.targets - np.maximum(levels, 0)
        return taught, error > 0, error * error // ONE

    to_raise, to_lower = (ONE - levels) >> 1, (ONE + levels) >> 1
    labels = commit.targets == np.arange(commit.output.n_outputs)
    on = commit.targets != 0 if commit.task == "multi_label" else labels
    if teaching.method in (Method.EVERY_OUTPUT, Method.EVERY_CLASS):
        to_lower = np.minimum(to_lower * teaching.negative_scale >> SCALE_BITS, ONE)
        taught[:, 1:] = not getattr(commit.output, "mirrored", False)
    else:
        focused = teaching.method == Method.FOCUSED_NEGATIVE
        taught = on | _negative_class(commit, on, to_lower if focused else None)
    return taught, on, np.where(on, to_raise, to_lower)


def _negative_class(commit: Commit, on: Flags, shares: Integers | None) -> Flags:
    """Mark one wrong class per example, drawn in proportion to `shares` or else uniformly."""
    shares = ~on * (1 if shares is None else shares)
    ends = shares.cumsum(axis=1)
    keys = draws.stream(commit.seed, draws.Purpose.NEGATIVE, commit.counters)
    point = draws.below(keys, np.maximum(ends[:, -1], 1))[:, None]
    return np.asarray((ends - shares <= point) & (point < ends))
