"""One model on one data set."""

import time
from typing import Any

import numpy as np
from sklearn import metrics

from .data import TASKS, splits
from .models import MODELS

_BINS = 10


def calibration_error(said: Any, happened: Any) -> float:
    """Over ten bins of equal width: how far the mean probability is from what happens."""
    bins = np.minimum(_BINS * said, _BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, said - happened)).sum() / len(said))


def _on_split(model: Any, task: str, X: Any, X_test: Any, y: Any, y_test: Any) -> dict[str, float]:
    began = time.process_time()
    model.fit(X, y)
    found = {"seconds": time.process_time() - began}
    if task == "regression":
        found["score"] = model.score(X_test, y_test)
    else:
        chances, truth = model.predict_proba(X_test), np.searchsorted(np.unique(y), y_test)
        right = chances.argmax(axis=1) == truth
        found["log_loss"] = metrics.log_loss(truth, chances, labels=range(chances.shape[1]))
        if task == "binary":
            found["score"] = metrics.roc_auc_score(truth, chances[:, 1])
            found["calibration"] = calibration_error(chances[:, 1], truth)
        else:
            found["score"] = right.mean()
            found["calibration"] = calibration_error(chances.max(axis=1), right)
    if getattr(model, "refit", False) and task != "text":
        rules = [rule.conditions for rule in model.rules() if rule.conditions]
        found |= {"rules": len(rules), "conditions": np.median([len(each) for each in rules] or 0)}
        found["columns_named"] = sum(len({c.column for c in each}) for each in rules)
    return found


def measure(name: str, model: str) -> dict[str, float]:
    """Means over the splits. The score is AUC for two classes, R² for amounts, or accuracy."""
    runs = [_on_split(MODELS[model](TASKS[name]), TASKS[name], *each) for each in splits(name)]
    return {key: round(float(np.mean([run[key] for run in runs])), 4) for key in runs[0]}
