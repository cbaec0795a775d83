"""Scores of a prediction, computed by the same code for every library."""

from collections.abc import Callable

import numpy as np

from .workloads import VOID, Array


def _mean_iou(y: Array, predicted: Array) -> float:
    """Over all images' pixels at once, and the classes that occur in labels or predictions."""
    counted = y != VOID
    y, predicted = y[counted].astype(np.int64), predicted[counted]
    both, true, said = (np.bincount(v, minlength=VOID) for v in (y[y == predicted], y, predicted))
    either = true + said - both
    return float(np.mean(both[either > 0] / either[either > 0]))


METRICS: dict[str, Callable[[Array, Array], float]] = {
    "accuracy": lambda y, predicted: float(np.mean(predicted == y)),
    "mean_iou": _mean_iou,
    "rmse": lambda y, predicted: float(np.sqrt(np.mean((predicted - y) ** 2))),
}


def final_scores(metric: str, y: Array, predicted: Array) -> dict[str, float]:
    """The metric, and those that the protocol reports beside it."""
    from sklearn.metrics import precision_recall_fscore_support  # not every peer has scikit-learn

    scores = {metric: METRICS[metric](y, predicted)}
    if metric == "rmse":
        scores["mae"] = float(np.mean(np.abs(predicted - y)))
    if metric == "accuracy":
        average = "binary" if max(y.max(), predicted.max()) <= 1 else "macro"
        *values, _ = precision_recall_fscore_support(y, predicted, average=average, zero_division=0)
        scores |= dict(zip(("precision", "recall", "f1"), map(float, values), strict=True))
    return scores
