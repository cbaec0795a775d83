"""The estimator that the flags of `tmkit train` ask for, and its refusals in their words."""

import argparse
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.base import clone

from tmkit import AttributedGraphs, ConfigError, TooLargeError
from tmkit.cli import flags
from tmkit.cli.examples import Examples
from tmkit.encoders import GraphEncoder
from tmkit.encoders._columns import ColumnEncoder
from tmkit.encoders._view import View
from tmkit.fitted import is_composite
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor, recipe
from tmkit.sklearn._config import requested_config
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


def take_on_recipe(arguments: argparse.Namespace) -> dict[str, Any]:
    """Reads it before any data. Returns what of a config decides how the targets are read."""
    arguments.described = model = recipe(arguments.recipe)
    task = "regression" if isinstance(model, TsetlinRegressor) else "classification"
    if arguments.task not in (None, task):
        raise ConfigError(f"--task is {arguments.task}, but the recipe is for {task}.")
    arguments.task = task
    if is_composite(model):
        unused = ["report", *["top"] * bool(arguments.top)]
        flags.refuse_unused(arguments, unused, "it shows one model, and the recipe has several")
        return {}
    return {"output": requested_config(model.get_params(deep=False))["output"]}


def estimator_for(arguments: argparse.Namespace, config: dict[str, Any], examples: Examples) -> Any:
    """A flag that is given overrides a recipe, and holds for each member of a composite."""
    train = examples.train
    if examples.task == "regression" or train.y.ndim == 2:
        flags.refuse_unused(arguments, ["class_weight"], "it needs one class a row")
    if arguments.recipe is None:
        model = (TsetlinRegressor if examples.task == "regression" else TsetlinClassifier)(
            config=config
        )
    else:
        model = clone(arguments.described)
        model.set_params(**_given(random_state=arguments.seed))
    model.set_params(progress=None, **_given(backend=arguments.backend))
    options = _given(
        refit=False if arguments.no_refit else None,
        max_rules=arguments.max_rules,
        monotonic_cst=examples.directions or None,
        epochs=arguments.epochs,
        class_weight=arguments.class_weight,
    )
    for _, member in model.members if is_composite(model) else [("", model)]:
        _require_suitable(member.encoder, train.x, arguments)
        member.set_params(**options)
        if examples.reading:
            _read_as_asked(member, arguments, examples)
    return model


def _require_suitable(encoder: Any, x: Any, arguments: argparse.Namespace) -> None:
    held = "graphs" if isinstance(x, AttributedGraphs) else "images" if x.ndim > 2 else "a table"
    for kind, reads, suits in (
        (ColumnEncoder, "tables or text", "a table"),
        (View, "images", "images"),
        (GraphEncoder, "graphs", "graphs"),
    ):
        if isinstance(encoder, kind) and held != suits:
            raise ConfigError(
                f"The recipe {arguments.recipe} is for {reads}, and {arguments.data} holds {held}. "
                "Choose another recipe, or leave out --recipe."
            )


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _read_as_asked(model: Any, arguments: argparse.Namespace, examples: Examples) -> None:
    encoder = model.encoder or table_encoder(model, examples.train.x, examples.train.y)
    known = {} if isinstance(encoder, str) else encoder.get_params(deep=False)
    lacking = [name for name in examples.reading if name not in known]
    flags.refuse_unused(arguments, lacking, "the recipe's encoder has no such setting")
    reading = dict(examples.reading)
    if "kinds" in reading:
        reading["kinds"] = (known["kinds"] or {}) | reading["kinds"]
    model.set_params(encoder=encoder.set_params(**reading))


@contextmanager
def naming_flags() -> Iterator[None]:
    """Words an estimator's refusal of its parameters for someone who gave flags."""
    try:
        yield
    except (ConfigError, TooLargeError) as error:
        text = _PYTHON_WORDS.sub(lambda found: _IN_FLAGS.get(found[0], found[0]), str(error))
        if text == str(error):
            raise
        reworded = type(error)(text)
        reworded.__notes__ = getattr(error, "__notes__", [])
        raise reworded from None
