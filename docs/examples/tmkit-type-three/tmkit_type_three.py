"""An example plugin with events of its own: tmu's Type III feedback.

It drops literals that say nothing about the target once the rest of their clause is known. Each
literal has a counter and a flag. While a clause fires, the flag makes the counter fall and rise by
turns, with a slow drift down. A literal that alone stops a wrong firing skips a fall, so the
counters of useful literals stay high. The others sink, and then push their automata down.

Use both halves: `{"bank": "type_three", "feedback": "type_three"}`. An idle counter takes about
256 d firings to sink, so tmu's d of 200 suits long runs. Too small a d empties the clauses.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field

from tmkit import plugin
from tmkit.plugin import ONE, ConfigError, draws

TMKIT_ABI_VERSION = 1

UNWANTED = plugin.FIRST_OWN_KIND  # the clause should not fire
WANTED = UNWANTED + 1  # it should
WANTED_NO_RISE = UNWANTED + 2  # it should, but this is the one time in d that no counter rises
PRUNE = UNWANTED + 3  # low counters push their automata down
PRUNE_DRAW, RISE_DRAW = 73_001, 73_002
FULL, LOW = 255, 128  # a counter starts full, and prunes below LOW


class TypeThreeOptions(plugin.PolicyOptions):
    d: float = Field(200.0, ge=1)  # a counter misses one rise in d, so a smaller d prunes sooner


class TypeThreePolicy(plugin.StandardPolicy):
    name = "type_three"
    Options = TypeThreeOptions

    @classmethod
    def check_task(cls, options: TypeThreeOptions, task: plugin.Task) -> None:
        super().check_task(options, task)
        if task == "regression":
            raise ConfigError("Type III feedback needs classes or labels.")

    def select(self, commit: plugin.Commit) -> plugin.Events:
        taught, on, chances = self.lessons(commit)

        # Every voter of a taught output keeps count.
        every = plugin.select_clauses(commit, taught * ONE, on)
        keys = draws.stream(commit.seed, RISE_DRAW, commit.counters[every.example], every.output)
        rises = draws.happens(keys, every.clause, plugin.to_chance(1 - 1 / self.options.d))
        wanted = np.where(rises, WANTED, WANTED_NO_RISE)
        counting = replace(every, own_kind=np.where(every.type_one, wanted, UNWANTED))

        # Pruning has the usual chance. Another seed makes its draws independent of the usual ones.
        redrawn = replace(commit, seed=int(draws.stream(commit.seed, PRUNE_DRAW)))
        some = plugin.select_clauses(redrawn, chances, on)
        pruning = replace(some, own_kind=np.full(len(some.clause), PRUNE))
        return super().select(commit).joined(counting).joined(pruning)


class TypeThreeBank(plugin.StandardAutomata):
    def import_state(self, state: plugin.State) -> None:
        super().import_state(state)
        self.counters, self.flags = state["counters"].copy(), state["flags"].astype(bool)

    def export_state(self) -> plugin.State:
        own = {"counters": self.counters.copy(), "flags": self.flags.astype(np.uint8)}
        return super().export_state() | own

    def apply(self, sites: plugin.Sites, feedback: plugin.Feedback, rule: plugin.BankRule) -> None:
        dropped = feedback.dropped_literals
        in_play = np.ones(self.states.shape[1], bool) if dropped is None else ~dropped
        # In this order, each part reads only what the parts before it have left alone.
        prunes = np.bincount(feedback.clause[feedback.kind == PRUNE], minlength=len(self.states))
        down = prunes[:, None] * (in_play & (self.counters < LOW))
        counting = np.isin(feedback.kind, (UNWANTED, WANTED, WANTED_NO_RISE))
        self.count(sites, feedback.where(counting), in_play)
        super().apply(sites, feedback.where(feedback.kind < plugin.FIRST_OWN_KIND), rule)
        self.states[:] = np.maximum(self.states - down, 0)

    def count(self, sites: plugin.Sites, events: plugin.Feedback, in_play: plugin.Flags) -> None:
        """Move the counters and flags. The arrays have a row per event and a column per literal."""
        bits = sites.bits.unpack()[sites.group_starts[events.example]]
        true, flag = np.hstack([bits, ~bits]), self.flags[events.clause]
        fired, kind = events.fired[:, None], events.kind[:, None]

        step = np.where(flag, kind == WANTED, -1) * (fired & true & in_play)
        counters = self.counters.astype(np.int64)
        np.add.at(counters, events.clause, step)
        self.counters = counters.clip(0, FULL).astype(np.uint8)

        # A firing reaches all flags, and a miss by one literal reaches that literal's.
        failing = (self.states[events.clause] >= self.spec.n_states) & ~true & in_play
        reached = fired & in_play | failing & (failing.sum(axis=1, keepdims=True) == 1)
        new_flag = (kind == UNWANTED) | ~flag
        # Flags cannot be summed, so the last event to reach one decides. That is a fair sample of
        # a batch, and keeps the counters' mean drift what it is in sequential mode.
        turn = np.lexsort((events.output, events.example)).argsort()[:, None]
        last = np.full(self.flags.shape, -1)
        np.maximum.at(last, events.clause, np.where(reached, 2 * turn + new_flag, -1))
        self.flags = np.where(last < 0, self.flags, last % 2 == 1)


class TypeThreeKind(plugin.StandardKind):
    name = "type_three"
    event_kinds = frozenset({UNWANTED, WANTED, WANTED_NO_RISE, PRUNE})

    @classmethod
    def check_layers(cls, config: dict[str, Any]) -> None:
        super().check_layers(config)
        if config["feedback"]["type"] != TypeThreePolicy.name:
            raise ConfigError('The type_three bank needs "feedback": "type_three".')

    @classmethod
    def check_neighbours(cls, options: Any, input: Any, output: Any, output_options: Any) -> None:
        super().check_neighbours(options, input, output, output_options)
        if input.site != "row":  # a clause that is silent has no site at which to count misses
            raise ConfigError("Type III feedback takes one site for each example.")
        if {options.absorbing_exclude, options.absorbing_include} != {None}:
            raise ConfigError("Type III feedback would move automata that are absorbed.")

    def memory_needed(self) -> int:
        return super().memory_needed() + 48 * self.shape[0] * self.shape[1]

    def create(self, backend: plugin.Backend) -> TypeThreeBank:
        return TypeThreeBank(self.spec)

    def initial_state(self, seed: int) -> plugin.State:
        counters, flags = np.full(self.shape, FULL, np.uint8), np.zeros(self.shape, np.uint8)
        return super().initial_state(seed) | {"counters": counters, "flags": flags}

    def checked_state(self, state: plugin.State) -> plugin.State:
        return super().checked_state(state) | {
            "counters": plugin.state_array(state, "counters", self.shape, (0, FULL), np.uint8),
            "flags": plugin.state_array(state, "flags", self.shape, (0, 1), np.uint8),
        }


@plugin.hookimpl
def tmkit_banks() -> list[type[plugin.BankKind]]:
    return [TypeThreeKind]


@plugin.hookimpl
def tmkit_policies() -> list[type[plugin.FeedbackPolicy]]:
    return [TypeThreePolicy]
