"""A bank's automata on the device, and the events that move them."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch

from tmkit.plugin import BankSpec, Feedback, Integers, KindSpec, State
from tmkit_triton.device import Device, block_size, blocks
from tmkit_triton.kernels import layout
from tmkit_triton.kernels.commit import summarize
from tmkit_triton.rows import ShownLiterals, literal_words
from tmkit_triton.weights import HeldWeights

_STATE_TYPES = {1: torch.uint8, 2: torch.int16, 4: torch.int32}


@dataclass(frozen=True)
class EventLists:
    """The events of one commit on a run of clauses."""

    starts: torch.Tensor  # int64, by clause: where its events begin
    counts: torch.Tensor  # int32, by clause
    events: torch.Tensor  # int64 pairs: the key of the draws, and 4 * site + kind

    @classmethod
    def of(cls, device: Device, feedback: Feedback, sites: Integers) -> tuple[range, "EventLists"]:
        """The run of clauses that has all the events, and its lists."""
        clauses = range(int(feedback.clause[0]), int(feedback.clause[-1]) + 1)
        counts = np.bincount(feedback.clause - clauses.start)
        events = np.stack([feedback.key.astype(np.int64), 4 * sites + feedback.kind], axis=1)
        starts, upload = counts.cumsum() - counts, device.upload
        return clauses, cls(upload(starts), upload(counts.astype(np.int32)), upload(events))

    def arguments(self) -> dict[str, Any]:
        return {"starts_ptr": self.starts, "counts_ptr": self.counts, "events_ptr": self.events}


@dataclass(frozen=True)
class Hiding:
    """The literals that the examples of some commits show, and how an event finds its example."""

    shown: ShownLiterals
    lessons: torch.Tensor | None  # by event: output * capacity + example. None: its site is that
    capacity: int  # a power of two


class Clauses(ABC):
    """The state of any kind of bank. Graphs hold its addresses, so no tensor is ever replaced."""

    device: Device
    spec: BankSpec | KindSpec
    sizes: torch.Tensor  # by clause: how many literals it includes
    n_words: int  # of a row or mask of all literals; 0 if the kind has no use for one
    rule_form: Hashable = None  # the part of the rule that picks kernels

    @cached_property
    def weights(self) -> HeldWeights:
        return HeldWeights(self.device)

    @abstractmethod
    def write(self, state: State) -> None: ...

    @abstractmethod
    def read(self) -> State: ...

    @abstractmethod
    def set_rule(self, rule: Any) -> None:
        """Put its numbers in device memory, where every graph reads them."""


class Automata(Clauses):
    """An automaton for every literal of every clause, and the include bits that are matched."""

    clause_worth: int | None = None  # the output with no false literal, if a few are forgiven

    def __init__(
        self, device: Device, spec: BankSpec | KindSpec, dtype: np.dtype[Any], include_limit: int
    ) -> None:
        self.device, self.spec = device, spec
        self._dtype, self._include_limit = dtype, include_limit
        self.n_words = literal_words(spec.n_features)
        state_type = _STATE_TYPES[dtype.itemsize]
        self._states = device.zeros(spec.n_clauses, 32 * self.n_words, dtype=state_type)
        # (words, clauses), with room for a tile that starts at any clause.
        width = 16 * blocks(spec.n_clauses + device.limits.clauses, 16)
        self._included = device.zeros(self.n_words, width)
        self.sizes = device.zeros(spec.n_clauses)
        self._rule_numbers = device.zeros(layout.RULE_SIZE, dtype=torch.int64)

        self._words_at_a_time = block_size(self.n_words, device.limits.words)
        self._clauses_at_a_time = block_size(
            spec.n_clauses, max(1, device.limits.narrow_words // self._words_at_a_time)
        )

    def write(self, state: State) -> None:
        states, everything = state["ta_state"], range(self.spec.n_clauses)
        for part in self._transfers():
            self._states[part, : states.shape[1]] = self.device.upload(states[part])
        self._over_clauses(
            summarize, everything, sizes_ptr=self.sizes, n_states=self._include_limit
        )

    def read(self) -> State:
        n_literals = 2 * self.spec.n_features
        states = np.empty((self.spec.n_clauses, n_literals), self._dtype)
        for part in self._transfers():
            states[part] = self.device.download(self._states[part, :n_literals])
        return {"ta_state": states}

    def _transfers(self) -> list[slice]:
        step = max(1, self.device.limits.scratch_bytes // self._states[0].nbytes)
        return [slice(first, first + step) for first in range(0, self.spec.n_clauses, step)]

    def includes(self) -> dict[str, Any]:
        """What a kernel needs to match clauses."""
        return {
            "included_ptr": self._included,
            "included_stride": self._included.shape[1],
            "N_WORDS": self.n_words,
        }

    def least_size(self, learning: bool) -> int:
        """Of a clause that has an output."""
        return int(not learning)

    @abstractmethod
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
        """Move the `live` literals of some clauses. `plan[slot]` has the keys of the commit."""

    def _over_clauses(self, kernel: Any, clauses: range, **arguments: Any) -> None:
        self.device.launch(
            kernel,
            blocks(len(clauses), self._clauses_at_a_time),
            states_ptr=self._states,
            **self.includes(),
            first_clause=clauses.start,
            n_clauses=len(clauses),
            CLAUSES=self._clauses_at_a_time,
            WORDS=self._words_at_a_time,
            **arguments,
        )
