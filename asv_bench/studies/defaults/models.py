"""The models that are compared. The peers are imported only when they are run."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor

# A machine whose clauses cannot grow past one literal offers the refit nothing new.
_NO_CLAUSES = {"n_clauses": 2, "epochs": 1, "max_included_literals": 1}


def _tmkit(task: str, **options: Any) -> Any:
    return (TsetlinRegressor if task == "regression" else TsetlinClassifier)(**options)


def _single_bits(task: str) -> Any:
    hard = None if task == "text" else {"bank": {"budget_mode": "hard"}}
    return _tmkit(task, config=hard, **_NO_CLAUSES)


def _as_categories(X: Any) -> Any:
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    return X.set_axis([f"c{number}" for number in range(X.shape[1])], axis=1)


def _as_numbers() -> Any:
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore", max_categories=100, sparse_output=False)
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")), remainder=categories
    )


def _lightgbm(task: str) -> Any:
    import lightgbm

    kind = lightgbm.LGBMRegressor if task == "regression" else lightgbm.LGBMClassifier
    return make_pipeline(FunctionTransformer(_as_categories), kind(verbose=-1, n_jobs=1))


def _ebm(task: str) -> Any:
    from interpret import glassbox

    name = f"ExplainableBoosting{'Regressor' if task == 'regression' else 'Classifier'}"
    return getattr(glassbox, name)(outer_bags=1, n_jobs=1)  # its 14 bags would take hours


def _figs(task: str) -> Any:
    import imodels

    kind = imodels.FIGSRegressor if task == "regression" else imodels.FIGSClassifier
    return make_pipeline(_as_numbers(), kind(max_rules=10, random_state=0))


def _linear(task: str) -> Any:
    if task == "text":
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
        options = {"solver": "liblinear", "dual": True, "random_state": 0}
        tuned = LogisticRegressionCV(Cs=[1, 10, 100], cv=3, scoring="accuracy", **options)
        return make_pipeline(words, tuned)
    if task == "regression":
        return make_pipeline(_as_numbers(), RidgeCV(np.geomspace(0.01, 1000, 11)))
    return make_pipeline(_as_numbers(), LogisticRegression(max_iter=500))


MODELS: dict[str, Callable[[str], Any]] = {
    "tmkit": _tmkit,
    "single_bits": _single_bits,
    "plain": partial(_tmkit, refit=False),
    "ten_rules": partial(_tmkit, max_rules=10),
    "lightgbm": _lightgbm,
    "ebm": _ebm,
    "figs": _figs,
    "linear": _linear,
}
DISTRIBUTIONS = {"lightgbm": "lightgbm", "ebm": "interpret-core", "figs": "imodels"}
DISTRIBUTIONS["linear"] = "scikit-learn"
FOR_TEXT = ("tmkit", "single_bits", "plain", "linear")
FOR_OTHERS = ("tmkit", "single_bits", "plain", "lightgbm")
