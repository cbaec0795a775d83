"""A model's scores, beside those of the best constant guess."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from tmkit.base.wording import printable
from tmkit.cli.thresholds import Thresholds
from tmkit.plugin import Array

Named = dict[str, float]

_LEAST_CHANCE = np.finfo(np.float64).eps  # as scikit-learn has it, so that no loss is infinite


@dataclass(frozen=True)
class Scores:
    model: Named
    baseline: Named
    guess: Any  # what the baseline always predicts
    folds: Sequence["Scores"] = ()  # of which these are the means

    def table(self, part: str, guess: str) -> str:
        rows = [["", "model", f"baseline (always {guess})"]]
        columns = list(zip((self.model, self.baseline), self._spreads(), strict=True))
        for name in self.model:
            is_error = name.startswith(("rmse", "mae"))
            label = printable(name) if is_error else name.replace("_", " ").replace("auc", "AUC")
            form, rough = (".5g", ".3g") if is_error else (".4f", ".4f")
            cells = (
                format(means[name], form) + (f" ± {spread[name]:{rough}}" if spread else "")
                for means, spread in columns
            )
            rows.append([f"{part} {label}", *cells])
        first, second = (max(len(row[at]) for row in rows) for at in (0, 1))
        return "\n".join(f"{a:{first}}  {b:{second}}  {c}" for a, b, c in rows)

    def to_dict(self) -> dict[str, Any]:
        baseline = {"prediction": self.guess, "scores": self.baseline}
        if not self.folds:
            return {"scores": self.model, "baseline": baseline}
        spread, of_baseline = self._spreads()
        return {
            "scores": self.model,
            "spread": spread,
            "folds": [fold.model for fold in self.folds],
            "baseline": baseline | {"spread": of_baseline},
        }

    def _spreads(self) -> tuple[Named, Named]:
        return _over(self.folds, np.std)


def averaged(folds: Sequence[Scores], task: str, y: Array) -> Scores:
    # The baseline of maps is one label for every pixel, which a fold tells well enough.
    guess = folds[0].guess if y.ndim > 2 else np.asarray(_guess(task, y)).tolist()
    return Scores(*_over(folds, np.mean), guess, folds)


def _over(folds: Sequence[Scores], summary: Callable[[list[float]], Any]) -> tuple[Named, Named]:
    """For the model and the baseline. A fold may lack a score, such as the AUC of a rare label."""

    def of(each: list[Named]) -> Named:
        names = dict.fromkeys(name for scores in each for name in scores)
        return {name: float(summary([s[name] for s in each if name in s])) for name in names}

    return of([fold.model for fold in folds]), of([fold.baseline for fold in folds])


def score(
    task: str,
    y_train: Array,
    y: Array,
    predicted: Array,
    names: Sequence[Any],
    chances: Array | None,
    thresholds: Thresholds | None,
) -> Scores:
    """The baseline is chosen on the training rows, like the model. NaN in y is passed over.

    Its probabilities are the labels' shares of those rows.
    """
    measure: Callable[[Array, Array], Named]
    if task == "regression":
        measure = _errors if y.ndim == 1 else partial(_errors_by_target, names)
    else:
        measure = _accuracies if y.ndim == 1 else _label_accuracies
    guess = _guess(task, y_train)
    constant = np.broadcast_to(np.array(guess, predicted.dtype), predicted.shape)
    model, baseline = measure(y, predicted), measure(y, constant)
    if chances is not None:
        model |= _of_chances(y, chances, names)
        shares = np.broadcast_to(_shares(y_train), chances.shape)
        baseline |= _of_chances(y, shares, names)
    if chances is not None and thresholds:
        for scores, said in (model, thresholds.decide(predicted, chances)), (baseline, constant):
            found = measure(y, said) | _precision_and_recall(y, said, thresholds)
            scores |= {f"{name}_at_threshold": value for name, value in found.items()}
    return Scores(model, baseline, np.asarray(guess).tolist())


def _guess(task: str, y: Array) -> Any:
    if task == "regression":
        return np.nanmean(y, axis=0)
    if y.ndim == 2:
        return ((y == 1).sum(axis=0) > (y == 0).sum(axis=0)).astype(int)
    labels, counts = np.unique(y, return_counts=True)
    return labels[counts.argmax()]


def _shares(y: Array) -> Array:
    if y.ndim == 2:
        return np.asarray((y == 1).sum(axis=0) / np.maximum(1, _is_known(y).sum(axis=0)))
    return np.asarray(np.unique(y, return_counts=True)[1] / len(y))


def _is_known(flags: Array) -> Array:
    return np.asarray((flags == 0) | (flags == 1))


def _of_chances(y: Array, chances: Array, labels: Sequence[Any]) -> Named:
    """The AUC is the mean of each label against the rest, over those that these rows tell apart."""
    if y.ndim == 2:
        known = _is_known(y)
        of_truth = np.where(y == 1, chances, 1 - chances)[known]
        pairs = ((y[rows, at] == 1, chances[rows, at]) for at, rows in enumerate(known.T))
    else:
        column_of = {label: at for at, label in enumerate(labels)}
        columns = np.array([column_of.get(label, -1) for label in y.tolist()])
        rows = np.flatnonzero(columns >= 0)
        of_truth = chances[rows, columns[rows]]
        ranked = [1] if len(labels) == 2 else range(len(labels))
        pairs = ((columns[rows] == at, chances[rows, at]) for at in ranked)
    areas = [roc_auc_score(true, said) for true, said in pairs if true.any() and not true.all()]
    found = {"auc": float(np.mean(areas))} if areas else {}
    if len(of_truth):
        found["log_loss"] = float(-np.log(np.maximum(of_truth, _LEAST_CHANCE)).mean()) + 0.0
    return found


def _precision_and_recall(y: Array, said: Array, thresholds: Thresholds) -> Named:
    """Of the labels that have a threshold, taken together."""
    columns = list(thresholds.by_column)
    if y.ndim == 2:
        true, found = y[:, columns] == 1, (said[:, columns] == 1) & _is_known(y[:, columns])
    else:
        true, found = y == thresholds.labels[columns[0]], said == thresholds.labels[columns[0]]
    hits = (true & found).sum()
    return {
        "precision": float(hits / max(1, found.sum())),
        "recall": float(hits / max(1, true.sum())),
    }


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
    right, known = predicted == y, _is_known(y)
    whole_rows = (right | ~known).all(axis=1)[known.any(axis=1)]
    return {"accuracy": float(whole_rows.mean()), "label_accuracy": float(right[known].mean())}
