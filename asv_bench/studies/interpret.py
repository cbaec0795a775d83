"""What pruning costs, and how each measure of importance treats a column of pure noise.

python -m asv_bench study interpret
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.model_selection import train_test_split

from tmkit import interpret
from tmkit.encoders import EncodingWarning, TableEncoder
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor

from ..data.files import data_path

SEEDS = range(5)
KEPT = (3, 10, 30, 100)
# Written out, so that the figures do not move with the estimators' defaults.
CLASSIFIER = {"refit": False, "n_clauses": 300, "s": 5.0, "T": 600, "epochs": 30}
REGRESSOR = {"refit": False, "n_clauses": 1000, "s": 5.0, "T": 2000, "epochs": 10}
CONFIG = {
    "bank": {"max_included_literals": None},
    "output": {"weighted": True},
    "feedback": {"drop_clause_p": 0.0, "focused_negative_sampling": False},
}


def tables():
    titanic = pd.read_csv(data_path("titanic.csv"))
    houses = pd.read_csv(data_path("california_housing.csv.gz"))
    return {
        "titanic": (titanic.drop(columns="Survived"), titanic["Survived"]),
        "breast cancer": load_breast_cancer(return_X_y=True, as_frame=True),
        "digits": load_digits(return_X_y=True, as_frame=True),
        "California housing": (houses.iloc[:, :-1], houses.iloc[:, -1]),
    }


def fitted(X, y, seed):
    kind, options = (
        (TsetlinRegressor, REGRESSOR) if y.dtype.kind == "f" else (TsetlinClassifier, CLASSIFIER)
    )
    model = kind(**options, encoder=TableEncoder(16), config=CONFIG, random_state=seed, n_jobs=1)
    return model.fit(X, y)


def pruning(X, y, seed):
    X, X_test, y, y_test = train_test_split(X, y, random_state=seed)
    model, row = fitted(X, y, seed), {}
    for k in KEPT:
        pruned = interpret.prune(model, k, X, y, validation=(X_test, y_test))
        row |= {"rules": pruned.n_rules_before, "all": pruned.score_before, k: pruned.score_after}
    return row


def noise_shares(X, y, seed):
    X = X.assign(noise=np.random.default_rng(seed).normal(size=len(X)).round(2))
    model = fitted(X, y, seed)
    shares = {
        "literals": interpret.importance(model, method="literals"),
        "effect, imagined rows": interpret.importance(model),
        "effect on X": interpret.importance(model, X),
    }
    return pd.DataFrame(shares).loc[["Sex", "noise"]].T


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    data = tables()
    warnings.simplefilter("ignore", EncodingWarning)
    costs = {
        name: pd.DataFrame([pruning(X, y, seed) for seed in SEEDS]).mean()
        for name, (X, y) in data.items()
    }
    print(pd.DataFrame(costs).T.round(3), end="\n\n")
    print((sum(noise_shares(*data["titanic"], seed) for seed in SEEDS) / len(SEEDS)).round(3))
