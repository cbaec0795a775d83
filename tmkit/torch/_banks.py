"""The sparse and the fuzzy machine, whose clauses have options of their own."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor

from tmkit import DataError
from tmkit.torch._base import TsetlinMachineBase, plain
from tmkit.torch._classifiers import CoalescedTsetlinMachine, TsetlinMachine
from tmkit.torch._module import Settings


class _OtherBank(TsetlinMachineBase):
    """Options of the standard bank that mean nothing here are refused, and are no attributes."""

    _lacks: ClassVar[frozenset[str]]

    def _refuse(self, names: Any) -> None:
        for name in sorted(self._lacks.intersection(names)):
            raise TypeError(f"{type(self).__name__} has no option {name!r}.")

    def _forget_lacking(self) -> None:
        for name in self._lacks - {"state_dtype"}:
            del vars(self)[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if "_tensors" in vars(self):
            self._refuse([name])
        super().__setattr__(name, value)


class SparseTsetlinMachine(_OtherBank, CoalescedTsetlinMachine):
    """A `CoalescedTsetlinMachine` that stores only the literals in use, for wide and sparse data.

    It takes the options of the sparse bank, and refuses those that only the standard bank has.

    Attributes
    ----------
    n_active_literals : int
        The option ``active_literals``, since a buffer has that name.
    features, active_literals, active_cursors : Tensor
        The buffers of the sparse bank, beside ``ta_state``.
    """

    _lacks = frozenset({"n_states", "init", "budget_mode", "state_dtype"})

    def __init__(
        self,
        n_features: int | None,
        n_outputs: int,
        n_clauses: int,
        T: float,
        s: float = 2.0,
        *,
        active_literals: int = 100,
        lower_threshold: int = 40,
        max_clause_size: int = 100,
        dynamic: bool = True,
        negated_literals: bool = True,
        focused_negative_sampling: bool = True,
        **kwargs: Any,
    ) -> None:
        self._refuse(kwargs)
        self.n_active_literals, self.lower_threshold = active_literals, lower_threshold
        self.max_clause_size = max_clause_size
        self.dynamic, self.negated_literals = bool(dynamic), bool(negated_literals)
        kwargs["focused_negative_sampling"] = focused_negative_sampling
        super().__init__(n_features, n_outputs, n_clauses, T, s, **kwargs)
        self._forget_lacking()

    def _bank_slot(self) -> Settings:
        names = ["n_clauses", "s", "lower_threshold", "max_clause_size", "dynamic"]
        names += ["negated_literals", "boost_true_positive", "max_included_literals"]
        own = {name: getattr(self, name) for name in names}
        return {"type": "sparse", "active_literals": self.n_active_literals, **own}

    def _dtypes(self, state: Mapping[str, Any]) -> dict[str, torch.dtype]:
        lists = dict.fromkeys(("features", "active_literals", "active_cursors"), torch.int32)
        return super()._dtypes(state) | lists

    def _unshaped(self) -> frozenset[str]:
        return frozenset()  # no shape depends on the number of features

    def _sizes_in(self, state: Mapping[str, Tensor]) -> Settings:
        return {}

    def _take_state(self, given: Mapping[str, Tensor], saved: Settings) -> None:
        if "features" in given and not saved and not self.is_initialized:
            raise DataError("A sparse state does not show n_features. Give it to the constructor.")
        super()._take_state(given, saved)


class FuzzyTsetlinMachine(_OtherBank, TsetlinMachine):
    """A `TsetlinMachine` whose clauses count ``LF``, less 1 for each literal that fails.

    It takes the options of the fuzzy bank, and refuses those that only the standard bank has.
    """

    _lacks = frozenset(
        {"s", "n_states", "init", "boost_true_positive", "state_dtype"}
        | {"max_included_literals", "budget_mode"}
    )

    def __init__(
        self,
        n_features: int | None,
        n_classes: int,
        n_clauses: int,
        T: float,
        S: float | None = None,
        *,
        L: int = 16,
        LF: int = 4,
        include_limit: int = 128,
        states_num: int = 256,
        teach_every_class: bool = True,
        **kwargs: Any,
    ) -> None:
        self._refuse(kwargs)
        self.S, self.L, self.LF = plain(S), plain(L), plain(LF)
        self.include_limit, self.states_num = include_limit, states_num
        self.teach_every_class = bool(teach_every_class)
        super().__init__(n_features, n_classes, n_clauses, T, **kwargs)
        self._forget_lacking()

    def _bank_slot(self) -> Settings:
        names = "n_clauses", "L", "LF", "include_limit", "states_num"
        # The core would warn that S is too large for the one feature of a stand-in.
        specificity = self.S if self.is_initialized else None
        return {"type": "fuzzy", "S": specificity} | {name: getattr(self, name) for name in names}

    def _feedback_slot(self) -> Settings:
        return super()._feedback_slot() | {"teach_every_class": self.teach_every_class}

    def _outputs(self, outputs: Any) -> Tensor:
        return self._tensor(outputs)

    def _expression(self, machine: Any, clause: int, names: list[str], joiner: str) -> str:
        return str(machine.clause_expression(clause, names)).replace(" AND ", joiner)
