"""A model's scores, beside those of the best constant guess."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tmkit.base.wording import printable
from tmkit.plugin import Array


@dataclass(frozen=True)
class Scores:
    model: dict[str, float]
    baseline: dict[str, float]
    guess: Any  # what the baseline always predicts

    def table(self, part: str, guess: str) -> str:
        rows = [["", "model", f"baseline (always {guess})"]]
        for name, score in self.model.items():
            is_error = name.startswith(("rmse", "mae"))
            form = ".5g" if is_error else ".4f"
            label = f"{part} {printable(name) if is_error else name.replace('_', ' ')}"
            rows.append([label, format(score, form), format(self.baseline[name], form)])
        first, second = (max(len(row[at]) for row in rows) for at in (0, 1))
        return "\n".join(f"{a:{first}}  {b:{second}}  {c}" for a, b, c in rows)


def score(task: str, y_train: Array, y: Array, predicted: Array, names: Sequence[Any]) -> Scores:
    """The baseline is chosen on the training rows, like the model. NaN in y is passed over."""
    measure: Callable[[Array, Array], dict[str, float]]
    if task == "regression":
        guess = np.nanmean(y_train, axis=0)
        measure = _errors if y.ndim == 1 else partial(_errors_by_target, names)
    elif y.ndim == 2:
        guess = ((y_train == 1).sum(axis=0) > (y_train == 0).sum(axis=0)).astype(int)
        measure = _label_accuracies
    else:
        labels, counts = np.unique(y_train, return_counts=True)
        guess, measure = labels[counts.argmax()], _accuracies
    constant = np.broadcast_to(np.array(guess, predicted.dtype), predicted.shape)
    return Scores(measure(y, predicted), measure(y, constant), np.asarray(guess).tolist())


def score_maps(
    y_train: Array, y: Array, predicted: Array, ignored: int | None, masks: bool
) -> Scores:
    """Over the pixels that have a label. `masks` have an axis of labels, as their second."""
    labels, counts = np.unique(y_train[y_train != ignored], return_counts=True)
    guess, known = labels[counts.argmax()], y != ignored

    def measure(said: Array) -> dict[str, float]:
        layers = zip(y.swapaxes(0, 1), said.swapaxes(0, 1), known.swapaxes(0, 1), strict=True)
        if masks:
            pairs = [(true == 1, (found == 1) & counted) for true, found, counted in layers]
        else:
            pairs = [(y == label, (said == label) & known) for label in np.union1d(y[known], said)]
        overlaps = [(a & b).sum() / (a | b).sum() for a, b in pairs if (a | b).any()] or [1.0]
        accuracy = float((y == said)[known].mean())
        return {"pixel_accuracy": accuracy, "mean_iou": float(np.mean(overlaps))}

    return Scores(measure(predicted), measure(np.full(y.shape, guess)), guess.item())


def _errors(y: Array, predicted: Array) -> dict[str, float]:
    misses = np.abs(predicted - y)
    return {"rmse": float(np.sqrt(np.mean(misses**2))), "mae": float(misses.mean())}


def _errors_by_target(names: Sequence[Any], y: Array, predicted: Array) -> dict[str, float]:
    """Their units differ, so one figure for all would mean little."""
    return {
        f"{measure} of {name}": error
        for name, true, said in zip(names, y.T, predicted.T, strict=True)
        if (known := ~np.isnan(true)).any()
        for measure, error in _errors(true[known], said[known]).items()
    }


def _accuracies(y: Array, predicted: Array) -> dict[str, float]:
    right, classes = predicted == y, np.unique(y, return_inverse=True)[1]
    recalls = np.bincount(classes, right) / np.bincount(classes)
    return {"accuracy": float(right.mean()), "balanced_accuracy": float(recalls.mean())}


def _label_accuracies(y: Array, predicted: Array) -> dict[str, float]:
    right, known = predicted == y, (y == 0) | (y == 1)
    whole_rows = (right | ~known).all(axis=1)[known.any(axis=1)]
    return {"accuracy": float(whole_rows.mean()), "label_accuracy": float(right[known].mean())}
