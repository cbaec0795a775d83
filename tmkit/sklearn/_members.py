"""A composite's members: their names, what they must have in common, and their scores."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tmkit import ConfigError, DataError
from tmkit.base.types import Array
from tmkit.base.wording import listed
from tmkit.core import has_label_maps, task_of
from tmkit.sklearn._classifier import TsetlinClassifier

DROP = "drop"
ONE_LABEL = "A composite predicts one label a row."
_TAKEN = "members", "relearn", "backend", "random_state", "n_jobs", "progress"

Members = dict[str, TsetlinClassifier]


def are_pairs(members: Any) -> bool:
    return isinstance(members, list | tuple) and all(
        isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str)
        for pair in members
    )


def by_name(members: Any) -> dict[str, Any]:
    if not (are_pairs(members) and members):
        raise ConfigError(
            'members must be a list of pairs, such as [("edges", TsetlinClassifier())], not '
            f"{listed([members])}."
        )
    found: dict[str, Any] = {}
    for name, member in members:
        if name in found:
            raise ConfigError(f"Two members are called {name!r}.")
        if not (name and name.isprintable()) or "__" in name or name[-1] == "_" or name in _TAKEN:
            raise ConfigError(
                f"A member cannot be called {name!r}. Its name is printable, has no '__' in it or "
                "'_' at its end, and is no parameter of the composite."
            )
        found[name] = member
    return found


def require_classifier(name: str, member: Any) -> None:
    if not isinstance(member, TsetlinClassifier):
        raise ConfigError(
            f"The member {name!r} is a {type(member).__name__}, and must be a TsetlinClassifier. "
            "Its view of the data is its encoder, and TsetlinComposite.join takes fitted ones."
        )


def has_own_seed(member: TsetlinClassifier) -> bool:
    in_config = isinstance(member.config, Mapping) and "seed" in member.config
    return member.random_state is not None or in_config


def common_classes(members: Members) -> Array:
    """Of fitted members."""
    first, classes = next((name, member.classes_) for name, member in members.items())
    for name, member in members.items():
        if task_of(member.machine_) != "multi_class" or has_label_maps(member.machine_):
            raise ConfigError(f"The member {name!r} predicts several labels a row. {ONE_LABEL}")
        if (own := member.classes_.tolist()) != classes.tolist():
            odd = [label for label in own if label not in classes.tolist()]
            odd += [label for label in classes.tolist() if label not in own]
            raise DataError(
                f"The members {first!r} and {name!r} learned different classes: only one of them "
                f"has {listed(odd)}. Train them on the same classes."
            )
    return classes


def log_odds(member: TsetlinClassifier, X: Any) -> Array:
    """(rows, classes). Of a member without a refit, they are twice its votes over T."""
    return by_class(2 * member.decision_function(X))


def by_class(scores: Array) -> Array:
    """Of two classes, an estimator gives only the second's lead."""
    return scores if scores.ndim == 2 else np.column_stack([np.zeros(len(scores)), scores])


def class_weights(members: Members, targets: Array, weights: Array, n_classes: int) -> Array:
    """The mean of those that the members learned with, which the shares must not undo."""
    totals = np.bincount(targets, weights, n_classes)
    asked = [member._class_weights(totals) for member in members.values()]
    each = [np.ones(n_classes) if own is None else own for own in asked]
    return np.asarray(sum(own / ((own * totals).sum() / totals.sum() or 1) for own in each))
