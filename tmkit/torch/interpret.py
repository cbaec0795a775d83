"""Clauses, literals and explanations by number, as tensors.

For rules and scorecards in the data's own units, pass `model.to_machine()` to `tmkit.interpret`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tmkit import ConfigError, DataError
from tmkit.analysis.explain import Example
from tmkit.analysis.subject import Subject
from tmkit.base.arguments import require_whole
from tmkit.data.targets import class_labels
from tmkit.plugin import Array, as_array
from tmkit.torch._clauses import Names

__all__ = [
    "Explanation",
    "MatchedClause",
    "PixelExplanation",
    "aggregate_literal_importance",
    "clause_activity",
    "clause_precision",
    "explain",
    "explain_pixel",
    "global_feature_importance",
    "local_feature_importance",
    "rules",
]


def rules(model: Any, **kwargs: Any) -> list[str]:
    """`model.rules`."""
    return list(model.rules(**kwargs))


def _weights(model: Any) -> Tensor:
    """Signed, (clauses, outputs)."""
    return torch.tensor(Subject(model.to_machine()).weights, device=model.device).float()


def _firing(model: Any, x: Any, y: Any, n_classes: int | None) -> tuple[Tensor, Tensor]:
    """By class: how often each clause fires, and the number of examples."""
    fired = model.evaluate_clauses(x) != 0
    labels = class_labels(as_array(y, "y").ravel(), n_classes)
    if len(labels) != len(fired):
        raise DataError(f"x has {len(fired)} examples, and y has {len(labels)} labels.")
    counts = np.bincount(labels, minlength=n_classes or 0)
    by_class = [fired[model._tensor(labels == k)].sum(0) for k in range(len(counts))]
    return torch.stack(by_class).float(), model._tensor(counts).float()


def clause_activity(model: Any, x: Any, y: Any = None, n_classes: int | None = None) -> Tensor:
    """The share of examples on which each clause fires. Given `y`, a row for each class."""
    if y is None:
        return torch.ne(model.evaluate_clauses(x), 0).float().mean(0)
    fired, counts = _firing(model, x, y, n_classes or getattr(model, "n_classes", None))
    return fired / counts.clamp(min=1)[:, None]


def clause_precision(model: Any, x: Any, y: Any) -> dict[str, Tensor]:
    """Each clause's `support`, and `precision` for or against the class of its largest weight."""
    weights = _weights(model)
    fired, counts = _firing(model, x, y, weights.shape[1])
    own, total = weights.abs().argmax(1, keepdim=True), fired.sum(0)
    hits = fired.T.gather(1, own)[:, 0]
    hits = torch.where(weights.gather(1, own)[:, 0] >= 0, hits, total - hits)
    return {"support": total / counts.sum(), "precision": hits / total.clamp(min=1)}


def _by_literal(model: Any, by_clause: Tensor, normalize: bool) -> Tensor:
    sums: Tensor = (model.included_mask().float().T @ by_clause.T).T
    return torch.nn.functional.normalize(sums, p=1, dim=1) if normalize else sums


def global_feature_importance(
    model: Any, class_index: int | None = None, normalize: bool = True
) -> Tensor:
    """(outputs, 2F), or one row: each literal's mean weight in the clauses that vote for it."""
    weights = _weights(model).clamp(min=0).T
    found = _by_literal(model, weights / (weights > 0).sum(1, keepdim=True).clamp(min=1), normalize)
    return found if class_index is None else found[class_index]


def local_feature_importance(
    model: Any, x: Any, class_index: int | None = None, normalize: bool = True
) -> Tensor:
    """(examples, 2F): the same over the clauses that fire, by default for the predicted class."""
    fired, weights = model.evaluate_clauses(x).float(), _weights(model)
    chosen = (fired @ weights).argmax(1) if class_index is None else class_index
    return _by_literal(model, fired * weights.clamp(min=0).T[chosen], normalize)


def aggregate_literal_importance(
    importance: Any,
    groups: Sequence[int],
    n_groups: int | None = None,
    combine_negated: bool = True,
) -> Tensor:
    """Sums over the features of each group. Uncombined, the negated literals' sums come last."""
    values = torch.as_tensor(importance)
    plain = torch.as_tensor(class_labels(groups, n_groups), device=values.device).long()
    if values.shape[-1] != 2 * len(plain):
        raise DataError(f"groups needs an entry for each of {values.shape[-1] // 2} features.")
    count = n_groups or int(plain.max()) + 1
    shift = 0 if combine_negated else count
    sums = values.new_zeros(*values.shape[:-1], count + shift)
    return sums.index_add(-1, torch.cat([plain, plain + shift]), values)


@dataclass
class MatchedClause:
    """A ``clause`` that fired, its ``expression``, and its ``weight`` for an ``output``."""

    clause: int
    output: int
    weight: float
    expression: str


@dataclass
class Explanation:
    """The leading output, all the votes, and the strongest clauses behind one output."""

    prediction: int
    votes: list[float]
    matched: list[MatchedClause] = field(default_factory=list)

    def __str__(self) -> str:
        reasons = [
            f"{each.weight:+6g} for {each.output}: {each.expression} (clause {each.clause})"
            for each in self.matched
        ]
        return "\n".join([f"Prediction: {self.prediction}, from the votes {self.votes}", *reasons])


@dataclass
class PixelExplanation(Explanation):
    """The `Explanation` of the pixel at ``row`` and ``col``, whose label is ``target``."""

    row: int = 0
    col: int = 0
    target: int | None = None

    def __str__(self) -> str:
        truth = "" if self.target is None else f", whose label is {self.target}"
        return f"Pixel ({self.row}, {self.col}){truth}\n{super().__str__()}"


def explain(
    model: Any,
    x: Any,
    feature_names: Names = None,
    output: int | None = None,
    max_clauses: int = 20,
) -> Explanation:
    """The clauses that fire on one example and vote on `output`, by default the predicted one."""
    return Explanation(*_explained(model, x, None, feature_names, output, max_clauses))


def explain_pixel(
    model: Any,
    x: Any,
    row: int,
    col: int,
    target: int | None = None,
    output: int | None = None,
    max_clauses: int = 20,
    absolute_names: bool = True,
) -> PixelExplanation:
    """`explain` for one pixel of an image, by default in the image's own coordinates."""
    if not hasattr(model, "pixel_feature_names"):
        raise ConfigError("explain_pixel needs a segmentation model. Use explain.")
    names = model.pixel_feature_names(row, col) if absolute_names else None
    found = _explained(model, x, (row, col), names, output, max_clauses)
    return PixelExplanation(*found, row, col, target)


def _explained(
    model: Any, x: Any, pixel: Any, names: Names, output: int | None, most: int
) -> tuple[int, list[float], list[MatchedClause]]:
    require_whole(most, "max_clauses", lowest=0)
    subject = Subject(model.to_machine())
    example = Example(subject, model._rows(x), pixel)
    output = example.leader if output is None else int(output)
    if output not in range(len(example.votes)):
        raise ConfigError(f"output must be from 0 to {len(example.votes) - 1}, not {output}.")
    cast: Array = example.outputs * subject.weights[:, output]
    strongest = np.argsort(-np.abs(cast), kind="stable")[: min(most, np.count_nonzero(cast))]
    matched = [
        MatchedClause(j, output, float(cast[j]), model.clause_expression(j, names))
        for j in strongest.tolist()
    ]
    return example.leader, example.votes.astype(float).tolist(), matched
