"""Small scikit-learn estimators, and a table for them."""

import numpy as np
import pandas as pd

from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor


def small_classifier(**parameters):
    return TsetlinClassifier(**{"n_clauses": 20, "epochs": 10} | parameters)


def small_regressor(**parameters):
    return TsetlinRegressor(**{"n_clauses": 200, "T": 400, "epochs": 30} | parameters)


def customers(n_rows=300, seed=0):
    """A table with gaps and categories; who leaves; and what they spend."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n_rows).astype(float),
            "plan": rng.choice(["basic", "plus", "pro"], n_rows),
            "noise": rng.normal(size=n_rows),
        }
    )
    leaves = np.where((table.age < 50) & (table.plan != "pro"), "leaves", "stays")
    spend = table.age + 30 * (table.plan == "pro")
    table.loc[::20, "noise"] = np.nan
    return table, pd.Series(leaves), spend


def quick(kind, **parameters):
    """The defaults, with a smaller machine."""
    return kind(**{"n_clauses": 60, "epochs": 8} | parameters)


def noisy_table(n_rows, seed):
    """A table, each row's true log-odds, and labels that are drawn with those."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=["a", "b", "c", "noise"])
    table["kind"] = rng.choice(["x", "y", "z"], n_rows)
    odds = table.a + 2.5 * ((table.b > 0) & (table.c < 0.5)) - 1.5 * (table.kind == "z") - 0.5
    return table, odds.to_numpy(), rng.logistic(size=n_rows) < odds.to_numpy()
