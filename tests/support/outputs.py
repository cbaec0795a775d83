"""Small machines with several targets, one team of clauses, or targets that are partly known."""

import numpy as np

X = np.random.default_rng(0).random((60, 6)) < 0.5
AMOUNTS = np.column_stack([X[:, 0] + 2.0 * X[:, 1], 1000.0 * X[:, 2] - 300, 0.01 * X[:, 0]])
LABELS = X[:, :3] * 1.0
CLASSES = (X[:, 0] & ~X[:, 1]).astype(int)


def with_unknowns(y):
    """The first rows lack the whole first column, and row 0 lacks everything."""
    unknown = np.random.default_rng(1).random(y.shape) < 0.3
    unknown[:16, 0] = unknown[0] = True
    return np.where(unknown, np.nan, y)


def config(output, bank="standard"):
    return {"bank": {"type": bank, "n_clauses": 10}, "output": output}


REGRESSION = {"type": "regression", "T": 20, "weighted": True}
MULTI_LABEL = {"type": "coalesced", "multi_label": True}
PARTLY = {"partly_labelled": True}
ONE_TEAM = {"type": "class_owned", "one_team": True}

CASES = {
    "several targets": (config(REGRESSION), AMOUNTS),
    "several targets, fuzzy": (config(REGRESSION, "fuzzy"), AMOUNTS),
    "partly known targets": (config(REGRESSION | PARTLY), with_unknowns(AMOUNTS)),
    "one partly known target": (config(REGRESSION | PARTLY), with_unknowns(AMOUNTS)[:, 1]),
    "partly known labels": (config(MULTI_LABEL | PARTLY), with_unknowns(LABELS)),
    "one team": (config(ONE_TEAM | {"weighted": True}), CLASSES),
    "one team, fuzzy": (config(ONE_TEAM, "fuzzy"), CLASSES),
}
for each, _ in CASES.values():
    if each["bank"]["type"] == "fuzzy":
        each["bank"]["LF"] = 2
