"""The classifiers: with clauses that each class owns, and with shared ones."""

import math
from typing import Any

import torch
from torch import Tensor

from tmkit import ConfigError
from tmkit.plugin import as_array, shape_of
from tmkit.torch._base import TsetlinMachineBase, plain
from tmkit.torch._clauses import Names, counted_names
from tmkit.torch._module import Settings


class Classifier(TsetlinMachineBase):
    weights: Tensor
    T: float
    class_names: list[str] | None

    def _is_multi_label(self) -> bool:
        return False

    def predict(self, x: Any) -> Tensor:
        """A class per example, or a Boolean (examples, labels) matrix for multi-label."""
        with self._predicting():
            return self._decided(self.forward(x))

    def _decided(self, votes: Tensor) -> Tensor:
        return votes > 0 if self._is_multi_label() else votes.argmax(dim=1)

    def predict_proba(self, x: Any, method: str = "linear", temperature: float = 1.0) -> Tensor:
        """Uncalibrated probabilities from clipped votes, by `linear` or `softmax`."""
        if method not in ("linear", "softmax"):
            raise ConfigError(f"method must be 'linear' or 'softmax', not {method!r}.")
        if not 0 < temperature < math.inf:
            raise ConfigError(f"temperature must be a positive number, not {temperature!r}.")
        support = self._support(x)
        if self._is_multi_label():
            return support
        if method == "softmax":
            return (2 * support / temperature).softmax(dim=1)
        support[~support.any(dim=1).bool()] = 1
        return support / support.sum(dim=1, keepdim=True)

    def confidence(self, x: Any) -> Tensor:
        """Each example's largest clipped vote, on a scale from 0 to 1."""
        return self._support(x).amax(dim=1)

    def _support(self, x: Any) -> Tensor:
        with self._predicting():
            return ((1 + self.forward(x) / self.T) / 2).clamp(0, 1)

    def _class_names(self, given: Names, count: int) -> list[str]:
        names = self.class_names if given is None else given
        return counted_names(range(count) if names is None else names, count, "class_names")


class TsetlinMachine(Classifier):
    """A classifier in which each class owns its clauses. Half vote for it, and half against.

    Parameters
    ----------
    n_features : int or None
    n_classes : int
    n_clauses : int
        For each class.
    T : float
        The votes at which an example gets no more feedback.
    s : float
        Higher values give longer clauses.
    weighted : bool
        Learn a whole-number weight for each clause.
    max_weight : int, optional
        The largest weight.
    focused_negative_sampling : bool
        Choose the class to vote against by its votes, and not uniformly.
    **kwargs
        Those of `TsetlinMachineBase`.

    Attributes
    ----------
    weights : Tensor
        A buffer. Each is at least 1, and exactly 1 unless ``weighted``.
    class_names : list of str, or None
        The names that rules use.
    """

    def __init__(
        self,
        n_features: int | None,
        n_classes: int,
        n_clauses: int,
        T: float,
        s: float = 10.0,
        *,
        weighted: bool = False,
        max_weight: int | None = None,
        focused_negative_sampling: bool = False,
        **kwargs: Any,
    ) -> None:
        self.n_classes, self.n_clauses, self.T = plain(n_classes), plain(n_clauses), float(T)
        self.weighted, self.max_weight = bool(weighted), max_weight
        self.focused_negative_sampling = bool(focused_negative_sampling)
        self.class_names = None
        super().__init__(n_features, n_classes * n_clauses, s=s, **kwargs)

    def _output_slot(self) -> Settings:
        return {
            "type": "class_owned",
            "n_classes": self.n_classes,
            "T": self.T,
            "weighted": self.weighted,
            "max_weight": self.max_weight,
        }

    def _feedback_slot(self) -> Settings:
        focused = {"focused_negative_sampling": self.focused_negative_sampling}
        return super()._feedback_slot() | focused

    @property
    def n_outputs(self) -> int:
        """The number of classes."""
        return int(self.n_classes)

    @property
    def clause_class(self) -> Tensor:
        """The class that owns each clause."""
        return torch.arange(self.n_classes, device=self.device).repeat_interleave(self.n_clauses)

    @property
    def clause_polarity(self) -> Tensor:
        """1.0 for each clause that votes for its class, and -1.0 for the others."""
        first_half = 2 * torch.arange(self.n_clauses, device=self.device) < self.n_clauses
        return torch.where(first_half, 1.0, -1.0).repeat(self.n_classes)

    def clause_info(self, clause: int, feature_names: Names = None) -> dict[str, Any]:
        """A clause's class, polarity, weight, size and expression."""
        found = self._machine().clause_info(self._clause_number(clause))
        return {
            "clause": found["clause"],
            "class": found["class"],
            "class_name": self._class_names(None, self.n_classes)[found["class"]],
            "polarity": found["polarity"],
            "weight": found["weight"],
            "n_literals": found["n_literals"],
            "expression": self.clause_expression(clause, feature_names),
        }

    def rules(
        self,
        feature_names: Names = None,
        class_names: Names = None,
        skip_empty: bool = True,
        polarity: int | None = None,
        class_index: int | None = None,
    ) -> list[str]:
        """`IF ... THEN ...` for each clause, or for those of one polarity or class."""
        names, weights = self._class_names(class_names, self.n_classes), self.weights.tolist()
        owners, signs = self.clause_class.tolist(), self.clause_polarity.tolist()
        return [
            f"IF {condition} THEN {'NOT ' * (signs[j] < 0)}{names[owners[j]]}"
            + f" (weight {weights[j]})" * self.weighted
            for j, condition in self._conditions(feature_names, skip_empty).items()
            if polarity in (None, signs[j]) and class_index in (None, owners[j])
        ]


class CoalescedTsetlinMachine(Classifier):
    """A classifier whose outputs share all the clauses, each with a weight for every output.

    Parameters
    ----------
    n_features, T, s, max_weight, focused_negative_sampling, **kwargs
        As in `TsetlinMachine`.
    n_outputs : int
        The number of classes or labels.
    n_clauses : int
        In all.
    multi_label : bool
        Each example has any number of labels, and ``y`` is a matrix of 0 and 1.
    negative_scale : float
        For multi-label, scales the feedback for the labels that an example lacks.

    Attributes
    ----------
    weights : Tensor
        A buffer, (clauses, outputs).
    class_names : list of str, or None
        The names that rules use.
    """

    def __init__(
        self,
        n_features: int | None,
        n_outputs: int,
        n_clauses: int,
        T: float,
        s: float = 10.0,
        *,
        multi_label: bool = False,
        negative_scale: float = 1.0,
        max_weight: int | None = None,
        focused_negative_sampling: bool = False,
        **kwargs: Any,
    ) -> None:
        self.n_outputs, self.n_clauses, self.T = plain(n_outputs), plain(n_clauses), float(T)
        self.multi_label, self.negative_scale = bool(multi_label), float(negative_scale)
        self.max_weight = max_weight
        self.focused_negative_sampling = bool(focused_negative_sampling)
        self.class_names = None
        super().__init__(n_features, n_clauses, s=s, **kwargs)

    def _output_slot(self) -> Settings:
        return {
            "type": "coalesced",
            "n_outputs": self.n_outputs,
            "T": self.T,
            "multi_label": self.multi_label,
            "max_weight": self.max_weight,
        }

    def _feedback_slot(self) -> Settings:
        # Each applies to one task. The core would refuse it for the other; torchtsetlin does not.
        name = "negative_scale" if self.multi_label else "focused_negative_sampling"
        return super()._feedback_slot() | {name: getattr(self, name)}

    def _is_multi_label(self) -> bool:
        return self.multi_label

    @property
    def n_classes(self) -> int:
        """The number of outputs."""
        return int(self.n_outputs)

    def _targets(self, y: Any, n_rows: int) -> Any:
        y = super()._targets(y, n_rows)
        if self.multi_label and len(shape_of(y, "y")) == 1:  # one example, or one label
            return as_array(y, "y").reshape((1, -1) if n_rows == 1 else (-1, 1))
        return y

    def rules(
        self,
        feature_names: Names = None,
        class_names: Names = None,
        skip_empty: bool = True,
        min_abs_weight: int = 1,
    ) -> list[str]:
        """`IF ... THEN +3 cat, -1 dog` for each clause that has a weight of that size."""
        names, weights = self._class_names(class_names, self.n_outputs), self.weights.tolist()
        rules = []
        for j, condition in self._conditions(feature_names, skip_empty).items():
            votes = zip(weights[j], names, strict=True)
            if verdict := ", ".join(f"{w:+d} {n}" for w, n in votes if abs(w) >= min_abs_weight):
                rules.append(f"IF {condition} THEN {verdict}")
        return rules
