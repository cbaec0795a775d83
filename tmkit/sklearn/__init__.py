"""scikit-learn estimators: raw data in, the user's own labels out."""

from tmkit.sklearn._classifier import TsetlinClassifier
from tmkit.sklearn._composite import TsetlinComposite
from tmkit.sklearn._health import TuningWarning
from tmkit.sklearn._loading import load
from tmkit.sklearn._recipes import recipe
from tmkit.sklearn._regressor import TsetlinRegressor

__all__ = [
    "TsetlinClassifier",
    "TsetlinComposite",
    "TsetlinRegressor",
    "TuningWarning",
    "load",
    "recipe",
]
