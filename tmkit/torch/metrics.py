"""Scores of votes or predictions. Votes have their classes along axis 1."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from tmkit import DataError
from tmkit.data.targets import class_labels
from tmkit.plugin import Array, as_array, require_memory
from tmkit.torch._clauses import Names, counted_names

__all__ = [
    "accuracy",
    "boundary_f1",
    "classification_report",
    "confusion_matrix",
    "dice",
    "dice_from_confusion",
    "expected_calibration_error",
    "iou",
    "iou_from_confusion",
    "mean_iou",
    "multilabel_metrics",
    "pixel_accuracy",
    "precision_recall_f1",
    "regression_metrics",
    "segmentation_confusion_matrix",
    "segmentation_metrics",
    "segmentation_report",
    "trustworthiness_curve",
    "vote_margin",
]


def _like(said: Array, y: Any) -> Array:
    """`y` in the shape of the predictions. Broadcasting would give a score without meaning."""
    true = as_array(y, "y")
    if true.squeeze().shape != said.squeeze().shape and not (
        true.size == said.size and 1 in (true.ndim, said.ndim)
    ):
        raise DataError(f"y has shape {true.shape}, but the predictions {said.shape}.")
    return true.reshape(said.shape)


def _labels(votes_or_pred: Any, y: Any, ignore_index: int | None = None) -> tuple[Array, Array]:
    """The predicted and the true class of each example or pixel that counts."""
    said, true = as_array(votes_or_pred, "The predictions"), as_array(y, "y")
    if said.ndim > 1 and said.size != true.size:
        said = said.argmax(axis=1)
    true = _like(said, true)
    counted = np.ones(true.shape, bool) if ignore_index is None else true != np.int64(ignore_index)
    return said[counted], true[counted]


def accuracy(votes_or_pred: Any, y: Any) -> float:
    """The share of examples whose class is right."""
    return pixel_accuracy(votes_or_pred, y)


def confusion_matrix(
    votes_or_pred: Any, y: Any, n_classes: int | None = None, ignore_index: int | None = None
) -> Tensor:
    """Counts, with a row for each true class and a column for each predicted one."""
    if n_classes is None and (votes := as_array(votes_or_pred, "The predictions")).ndim > 1:
        n_classes = votes.shape[1] if votes.size != as_array(y, "y").size else None
    said, true = (class_labels(each, n_classes) for each in _labels(votes_or_pred, y, ignore_index))
    count = n_classes or 1 + int(max(said.max(initial=0), true.max(initial=0)))
    require_memory(8 * count * count, "A confusion matrix", "Number the classes from 0.")
    cells = np.bincount(true.astype(np.int64) * count + said, minlength=count * count)
    return torch.from_numpy(cells.reshape(count, count))


def precision_recall_f1(cm: Any) -> dict[str, Tensor]:
    """`precision`, `recall`, `f1` and `support` by class; 0 where there is nothing to count."""
    cm = torch.as_tensor(cm).double()
    return {
        "precision": (cm.diag() / cm.sum(0)).nan_to_num(),
        "recall": (cm.diag() / cm.sum(1)).nan_to_num(),
        "f1": dice_from_confusion(cm).nan_to_num(),
        "support": cm.sum(1),
    }


def classification_report(
    votes_or_pred: Any, y: Any, class_names: Names = None, digits: int = 3
) -> str:
    """scikit-learn's table of precision, recall and F1."""
    from sklearn.metrics import classification_report as report

    said, true = _labels(votes_or_pred, y)
    labels = None if class_names is None else range(len(class_names))
    options = {"labels": labels, "target_names": class_names, "digits": digits}
    return str(report(true, said, zero_division=0, **options))


def regression_metrics(pred: Any, y: Any) -> dict[str, float]:
    """`mae`, `rmse` and `r2`."""
    said = as_array(pred, "pred").astype(np.float64)
    true = _like(said, y).astype(np.float64)
    squared, spread = float(np.mean((said - true) ** 2)), float(true.var())
    r2 = 1 - squared / spread if spread else np.nan
    return {"mae": float(np.abs(said - true).mean()), "rmse": squared**0.5, "r2": r2}


def multilabel_metrics(pred: Any, y: Any) -> dict[str, float]:
    """The share of rows and of labels that are right, and F1 over all labels."""
    said = as_array(pred, "pred") > 0
    right = said == (true := _like(said, y) > 0)
    return {
        "subset_accuracy": float(right.reshape(len(right), -1).all(axis=1).mean()),
        "hamming_accuracy": float(right.mean()),
        "micro_f1": float(2 * (said & true).sum() / max(said.sum() + true.sum(), 1)),
    }


def vote_margin(votes: Any) -> Tensor:
    """Each example's lead of the first class over the second."""
    first, second = torch.as_tensor(votes).topk(2, dim=1).values.unbind(1)
    return first - second


def _confidence_and_hits(votes: Any, y: Any) -> tuple[Array, Array]:
    said, true = _labels(votes, y)
    return as_array(votes, "votes").max(axis=1).ravel().astype(np.float64), said == true


def expected_calibration_error(proba: Any, y: Any, n_bins: int = 10) -> float:
    """The mean distance between confidence and accuracy, in bins of equal width."""
    confidence, hits = _confidence_and_hits(proba, y)
    bins = np.searchsorted(np.linspace(0, 1, n_bins + 1)[1:-1], confidence)
    return float(np.abs(np.bincount(bins, confidence - hits)).sum() / len(hits))


def trustworthiness_curve(votes: Any, y: Any, n_levels: int = 10) -> dict[str, Tensor]:
    """For rising levels of the winning vote: accuracy and share of the examples that reach it."""
    confidence, hits = _confidence_and_hits(votes, y)
    levels = np.quantile(confidence, np.linspace(0, 0.9, n_levels))
    reached = confidence >= levels[:, None]
    curve = {
        "confidence": levels,
        "accuracy": (reached & hits).sum(axis=1) / reached.sum(axis=1),
        "coverage": reached.mean(axis=1),
    }
    return {name: torch.from_numpy(values).float() for name, values in curve.items()}


def pixel_accuracy(votes_or_pred: Any, target: Any, ignore_index: int | None = None) -> float:
    """The share of labelled pixels whose class is right."""
    said, true = _labels(votes_or_pred, target, ignore_index)
    if not len(true):
        raise DataError("There are no labels to score.")
    return float(np.mean(said == true))


def segmentation_confusion_matrix(
    votes_or_pred: Any, target: Any, n_classes: int | None = None, ignore_index: int | None = None
) -> Tensor:
    """`confusion_matrix` of pixels."""
    return confusion_matrix(votes_or_pred, target, n_classes, ignore_index)


def iou_from_confusion(cm: Any) -> Tensor:
    """Intersection over union by class. NaN for one that is neither true nor predicted."""
    cm = torch.as_tensor(cm).double()
    return torch.div(cm.diag(), cm.sum(0) + cm.sum(1) - cm.diag())


def dice_from_confusion(cm: Any) -> Tensor:
    """The Dice coefficient by class. NaN for one that is neither true nor predicted."""
    cm = torch.as_tensor(cm).double()
    return torch.div(2 * cm.diag(), cm.sum(0) + cm.sum(1))


def iou(
    votes_or_pred: Any, target: Any, n_classes: int | None = None, ignore_index: int | None = None
) -> Tensor:
    """`iou_from_confusion` of maps."""
    return iou_from_confusion(confusion_matrix(votes_or_pred, target, n_classes, ignore_index))


def dice(
    votes_or_pred: Any, target: Any, n_classes: int | None = None, ignore_index: int | None = None
) -> Tensor:
    """`dice_from_confusion` of maps."""
    return dice_from_confusion(confusion_matrix(votes_or_pred, target, n_classes, ignore_index))


def mean_iou(
    votes_or_pred: Any, target: Any, n_classes: int | None = None, ignore_index: int | None = None
) -> float:
    """The mean `iou` of the classes that occur."""
    return float(iou(votes_or_pred, target, n_classes, ignore_index).nanmean())


def segmentation_metrics(
    votes_or_pred: Any,
    target: Any,
    n_classes: int | None = None,
    class_names: Names = None,
    ignore_index: int | None = None,
    per_class: bool = True,
) -> dict[str, float]:
    """`pixel_accuracy`, `mean_iou`, ``mean_dice`` and, with ``per_class``, ``iou_<class>``."""
    cm, names = _named_confusion(votes_or_pred, target, n_classes, class_names, ignore_index)
    overlaps = iou_from_confusion(cm)
    by_class = {f"iou_{name}": value for name, value in zip(names, overlaps.tolist(), strict=True)}
    return {
        "pixel_accuracy": float(cm.double().trace() / cm.sum()),
        "mean_iou": float(overlaps.nanmean()),
        "mean_dice": float(dice_from_confusion(cm).nanmean()),
    } | (by_class if per_class else {})


def segmentation_report(
    votes_or_pred: Any,
    target: Any,
    class_names: Names = None,
    n_classes: int | None = None,
    ignore_index: int | None = None,
    digits: int = 3,
) -> str:
    """A table of each class's scores, and then the overall ones."""
    import pandas as pd

    cm, names = _named_confusion(votes_or_pred, target, n_classes, class_names, ignore_index)
    columns = {"IoU": iou_from_confusion(cm), "Dice": dice_from_confusion(cm)}
    columns |= {key: precision_recall_f1(cm)[key] for key in ("precision", "recall")}
    table = pd.DataFrame(columns | {"pixels": cm.sum(1)}, names).round(digits).to_string()
    overall = segmentation_metrics(votes_or_pred, target, len(cm), None, ignore_index, False)
    return "\n".join([table, "", *(f"{k}: {v:.{digits}f}" for k, v in overall.items())])


def _named_confusion(
    said: Any, true: Any, count: int | None, names: Names, ignore_index: int | None
) -> tuple[Tensor, list[str]]:
    cm = confusion_matrix(
        said, true, count or (None if names is None else len(names)), ignore_index
    )
    return cm, counted_names(range(len(cm)) if names is None else names, len(cm), "class_names")


def boundary_f1(
    votes_or_pred: Any, target: Any, tolerance: int = 2, ignore_index: int | None = None
) -> float:
    """F1 of the pixels at which the class changes, each of which may be `tolerance` pixels off."""
    from scipy.ndimage import maximum_filter

    if (true := as_array(target, "target")).ndim != 3:
        raise DataError(f"target has shape {true.shape}, not (images, height, width).")
    said = _labels(votes_or_pred, true)[0].reshape(true.shape)
    counted = np.ones(true.shape, bool) if ignore_index is None else true != np.int64(ignore_index)
    # An ignored pixel counts as rightly predicted, so that it makes no edge of its own.
    edges = [_edges(each) & counted for each in (said, np.where(counted, true, said))]
    near = [maximum_filter(each, 2 * tolerance + 1, axes=(1, 2)) for each in edges]
    if not (edges[0].any() and edges[1].any()):
        return 0.0 if edges[0].any() or edges[1].any() else np.nan
    precision, recall = near[1][edges[0]].mean(), near[0][edges[1]].mean()
    return float(2 * precision * recall / (precision + recall or 1))


def _edges(maps: Array) -> Array:
    """The pixels that differ from one of their four neighbours."""
    edges = np.zeros(maps.shape, bool)
    for one, other in (np.s_[:, 1:], np.s_[:, :-1]), (np.s_[:, :, 1:], np.s_[:, :, :-1]):
        differs = maps[one] != maps[other]
        edges[one] |= differs
        edges[other] |= differs
    return edges
