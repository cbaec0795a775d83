"""Reads a config or a recipe from JSON or TOML."""

import json
import tomllib
from pathlib import Path
from typing import Any

from tmkit.base.errors import ConfigError


def read_config(
    path: Path, if_empty: str = "For the defaults, leave out --config."
) -> dict[str, Any]:
    kind = path.suffix.removeprefix(".").upper()
    if kind not in ("JSON", "TOML"):
        raise ConfigError(f"{path}: the name of a config must end in .json or .toml.")
    try:
        content = path.read_text("utf-8-sig")
        if kind == "JSON" and content.strip():
            config = json.loads(content, object_pairs_hook=_without_duplicates)
        else:
            config = tomllib.loads(content)
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        raise ConfigError(
            f"{path} cannot be read as JSON: {error}. JSON needs double quotes, and allows no "
            "comments or trailing commas."
        ) from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} cannot be read as {kind}: {error}") from None
    if not content.strip():
        # That is valid TOML, but more likely a failed copy than a wish for every default.
        raise ConfigError(f"{path} is empty. {if_empty}")
    if not isinstance(config, dict):
        raise ConfigError(f'{path} must hold one object, such as {{"bank": {{"n_clauses": 100}}}}.')
    return config


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The json module would silently keep the last."""
    values: dict[str, Any] = {}
    for key, value in pairs:
        if key in values:
            raise ValueError(f"the key {key!r} appears twice.")
        values[key] = value
    return values
