"""The estimator that the flags of `tmkit train` ask for, and its refusals in their words."""

import argparse
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tmkit import ConfigError, TooLargeError
from tmkit.cli import flags
from tmkit.cli.examples import Examples
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor
from tmkit.sklearn._starting import table_encoder

_IN_FLAGS = {
    "max_rules": "--max-rules",
    "monotonic_cst": "--monotonic",
    "class_weight": "--class-weight",
    "refit=True, ": "",
    "TsetlinClassifier": "--task classification",
    "TsetlinRegressor": "--task regression",
    "X has": "the data has",
    "and y has": "and the target has",
}
# What stands in quotes is the user's own, and stays.
_PYTHON_WORDS = re.compile(
    r"""(?<!\w)(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|(?:"""
    + "|".join(map(re.escape, _IN_FLAGS))
    + r")\b)"
)


def estimator_for(arguments: argparse.Namespace, config: dict[str, Any], examples: Examples) -> Any:
    options = {
        "refit": not arguments.no_refit,
        "max_rules": arguments.max_rules,
        "monotonic_cst": examples.directions or None,
        "config": config,
        "epochs": arguments.epochs,
        "backend": arguments.backend,
        "progress": None,
    }
    train = examples.train
    if examples.task == "regression" or train.y.ndim == 2:
        flags.refuse_unused(arguments, ["class_weight"], "it needs one class a row")
    model: Any
    if examples.task == "regression":
        model = TsetlinRegressor(**options)
    else:
        model = TsetlinClassifier(class_weight=arguments.class_weight, **options)
    if examples.reading:
        encoder = table_encoder(model, train.x, train.y)
        model.set_params(encoder=encoder.set_params(**examples.reading))
    return model


@contextmanager
def naming_flags() -> Iterator[None]:
    """Words an estimator's refusal of its parameters for someone who gave flags."""
    try:
        yield
    except (ConfigError, TooLargeError) as error:
        text = _PYTHON_WORDS.sub(lambda found: _IN_FLAGS.get(found[0], found[0]), str(error))
        if text == str(error):
            raise
        raise type(error)(text) from None
