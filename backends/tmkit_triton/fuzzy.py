"""The fuzzy bank: stored and matched as the standard one is, with moves of its own.

`tally_forgetting` counts how often a commit's Type Ib events draw each literal, with integer
atomics, and `move_fuzzy` sums that and the other events. The tally takes 4 * clauses * literals
bytes, up to the limit for a temporary.
"""

from typing import Any

import numpy as np
import torch

from tmkit.plugin import FlatGeometry, GraphGeometry, KindSpec, Settings, WindowGeometry
from tmkit_triton.automata import Automata, EventLists, Hiding
from tmkit_triton.bank import DenseBank
from tmkit_triton.dense import DenseMatcher
from tmkit_triton.device import Device, block_size, blocks
from tmkit_triton.flat import FlatMatcher
from tmkit_triton.graph import FuzzyGraphMatcher
from tmkit_triton.kernels import layout
from tmkit_triton.kernels.fuzzy import move_fuzzy, tally_forgetting
from tmkit_triton.matcher import Matcher
from tmkit_triton.patches import can_cut

_EVENTS, _DRAWS = 16, 8  # of a tile of Type Ib draws


class FuzzyAutomata(Automata):
    def __init__(self, device: Device, spec: KindSpec) -> None:
        super().__init__(device, spec, np.dtype(np.uint8), spec.settings["include_limit"])
        self.clause_worth, self._top_state = spec.settings["LF"], spec.settings["states_num"] - 1
        # How often a commit forgets each literal, for as many clauses as move at a time.
        fitting = max(1, device.limits.scratch_bytes // (128 * self.n_words))
        self._tally = device.zeros(min(spec.n_clauses, fitting), 32 * self.n_words)

    def least_size(self, learning: bool) -> int:
        return 0  # so `sizes` is never compared with more, and no commit renews it

    def set_rule(self, rule: Settings) -> None:
        numbers = np.zeros(layout.RULE_SIZE, np.int64)
        numbers[layout.MOST_WIDTH] = rule["L"]
        numbers[layout.FORGET_COUNT] = rule["forget_count"]
        self._rule_numbers.copy_(self.device.upload(numbers))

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
        device, step = self.device, len(self._tally)
        per_program = block_size(step, max(1, device.limits.narrow_slots // (_EVENTS * _DRAWS)))
        for first in range(0, len(clauses), step):
            run = clauses[first : first + step]
            common = lists.arguments() | {
                "tally_ptr": self._tally,
                "rule_ptr": self._rule_numbers,
                "first_list": first,
                "n_features": self.spec.n_features,
            }
            device.launch(
                tally_forgetting,
                blocks(len(run), per_program),
                **common,
                n_clauses=len(run),
                N_WORDS=self.n_words,
                CLAUSES=per_program,
                EVENTS=_EVENTS,
                DRAWS=_DRAWS,
            )
            self._over_clauses(
                move_fuzzy,
                run,
                **common,
                **rows,
                live_ptr=live,
                include_limit=self._include_limit,
                top_state=self._top_state,
            )


class FuzzyBank(DenseBank):
    def __init__(self, device: Device, spec: KindSpec) -> None:
        super().__init__(device, FuzzyAutomata, spec)

    @staticmethod
    def matcher(geometry: object) -> type[Matcher] | None:
        if type(geometry) is WindowGeometry and geometry.dense and can_cut(geometry.window):
            return DenseMatcher
        if type(geometry) is GraphGeometry:
            return FuzzyGraphMatcher
        return FlatMatcher if type(geometry) is FlatGeometry else None
