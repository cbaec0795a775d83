"""Estimators from TOML or JSON files of their parameters. See docs/guides/composites.md."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tmkit import ConfigError, encoders
from tmkit.base.config_file import read_config
from tmkit.base.options import suggestion
from tmkit.base.wording import listed
from tmkit.sklearn import _config
from tmkit.sklearn._checking import check_parameters
from tmkit.sklearn._classifier import TsetlinClassifier
from tmkit.sklearn._composite import TsetlinComposite
from tmkit.sklearn._regressor import TsetlinRegressor

SHIPPED = Path(__file__).with_name("recipes")
_ESTIMATORS = {k.__name__: k for k in (TsetlinClassifier, TsetlinComposite, TsetlinRegressor)}
_SHARED = "every_member"

Table = dict[str, Any]


def recipe(name_or_path: str | os.PathLike[str]) -> Any:
    """The unfitted estimator or composite that a recipe describes.

    A recipe runs no code, and can name no class beyond those below. Unknown names and wrong
    settings raise `tmkit.ConfigError`.

    Parameters
    ----------
    name_or_path : str or path
        "mnist", "fashion_mnist", "cifar10" or "imdb", or a file that ends in .toml or .json.

    Notes
    -----
    Each key of the file is a parameter of the model, apart from these.

    ``type``
        ``TsetlinClassifier``, ``TsetlinRegressor`` or ``TsetlinComposite``. By default it is the
        first, or with ``members`` the last.
    ``encoder``
        The name of one of `tmkit.encoders`, a table of that ``type`` and its parameters, or
        "passthrough".
    ``members``
        A table for each member of a composite, in order.
    ``every_member``
        What the members have in common. A member's own tables are merged into it key by key, unless
        their ``type`` differs.
    """
    path = _found(name_or_path)
    table = read_config(path, "A recipe needs at least a type.")
    with _within(f"The recipe {os.fspath(name_or_path)}"):
        usual = TsetlinComposite if "members" in table else TsetlinClassifier
        kind = _ESTIMATORS[_one_of(table.pop("type", usual.__name__), _ESTIMATORS, "type")]
        try:
            return _composite(table) if kind is TsetlinComposite else _estimator(kind, table)
        except RecursionError:
            raise ConfigError("Its tables are nested too deeply.") from None


def _found(name_or_path: Any) -> Path:
    if not isinstance(name_or_path, str | os.PathLike):
        raise ConfigError(
            f"A recipe is given by its name or path, not as {listed([name_or_path])}."
        )
    shipped, path = {each.stem: each for each in SHIPPED.glob("*.toml")}, Path(name_or_path)
    if isinstance(name_or_path, str) and name_or_path in shipped:
        return shipped[name_or_path]
    if not path.suffix:
        raise ConfigError(
            f"No recipe is called {str(name_or_path)!r}. {suggestion(name_or_path, shipped)} Or "
            "pass a file that ends in .toml or .json."
        )
    return path


def _composite(table: Table) -> TsetlinComposite:
    composite = TsetlinComposite([])
    _require_known(table, [*composite.get_params(), _SHARED], "A composite")
    shared, members = _table(table.pop(_SHARED, {}), _SHARED), []
    for name, own in _table(table.pop("members", {}), "members").items():
        with _within(f"In the member {name!r}"):
            settings = _merged(shared, _table(own, "It"))
            _one_of(settings.pop("type", "TsetlinClassifier"), ["TsetlinClassifier"], "type")
            members.append((name, _estimator(TsetlinClassifier, settings)))
    if not members:
        raise ConfigError("A composite needs members, each in a table such as [members.edges].")
    composite.set_params(**table).set_params(members=members)
    _config.seed_of(0 if composite.random_state is None else composite.random_state)
    composite._unfitted_members(0)
    return composite


def _estimator(kind: Any, table: Table) -> Any:
    _require_known(table, kind().get_params(), kind.__name__)
    if table.get("encoder") not in (None, "passthrough"):
        table = table | {"encoder": _encoder(table["encoder"])}
    estimator = kind(**table)
    check_parameters(estimator)
    return estimator


def _encoder(given: Any) -> Any:
    table = dict(_table(_as_table(given), "encoder"))
    known = [name for name in encoders.__all__ if name.endswith("Encoder")]
    encoder = getattr(encoders, _one_of(table.pop("type", None), known, "encoder.type"))()
    _require_known(table, encoder.get_params(), type(encoder).__name__)
    for name, value in table.items():
        if isinstance(value, dict):  # the kinds of a table's columns, which may be encoders
            value = {key: _encoder(k) if isinstance(k, dict) else k for key, k in value.items()}
        encoder.set_params(**{name: tuple(value) if isinstance(value, list) else value})
    encoder._checked_parameters()
    return encoder


def _merged(shared: Table, own: Table) -> Table:
    """Tables are merged key by key, unless they are of different types."""
    merged = shared | own
    for key in shared.keys() & own.keys():
        below, above = shared[key], own[key]
        if isinstance(below, dict) and isinstance(above, dict):
            is_alike = "type" not in below or above.get("type", below["type"]) == below["type"]
            merged[key] = _merged(below, above) if is_alike else above
    return merged


def _as_table(value: Any) -> Any:
    return {"type": value} if isinstance(value, str) else value


def _table(value: Any, what: str) -> Table:
    if not isinstance(value, dict):
        raise ConfigError(f"{what} must be a table of names and values, not {listed([value])}.")
    return value


def _one_of(value: Any, known: Collection[str], what: str) -> str:
    if not isinstance(value, str) or value not in known:
        problem = "is missing" if value is None else f"cannot be {listed([value])}"
        raise ConfigError(f"{what} {problem}. {suggestion(value, known)}")
    return value


def _require_known(table: Table, known: Collection[str], owner: str) -> None:
    for key in table:
        if key not in known:
            raise ConfigError(f"{owner} has no parameter {key!r}. {suggestion(key, known)}")


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{place}: {error}") from None
