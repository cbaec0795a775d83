"""Fitted models of every kind, as the packages below the estimators see them."""

from tmkit.fitted.finding import (
    clause_model_of,
    is_composite,
    is_refitted,
    labels_of,
    machine_of,
    members_of,
)
from tmkit.fitted.loading import load

__all__ = [
    "clause_model_of",
    "is_composite",
    "is_refitted",
    "labels_of",
    "load",
    "machine_of",
    "members_of",
]
