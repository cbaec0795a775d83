"""Checks of the plain arguments of public functions."""

import json
import numbers
from typing import Any

from tmkit.base.errors import ConfigError, DataError


def is_whole(value: object) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def require_whole(value: object, name: str, lowest: int = 1) -> None:
    if not is_whole(value) or value < lowest:  # type: ignore[operator]
        raise ConfigError(f"{name} must be a whole number of at least {lowest}, not {value!r}.")


def plain_metadata(metadata: object) -> dict[str, Any]:
    """Refuses whatever would not come back from the file as it went in."""
    need = "metadata must be a dict of plain JSON data"
    try:
        copy = json.loads(json.dumps(metadata, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise DataError(f"{need}: {error}.") from None
    if not isinstance(copy, dict) or copy != metadata:
        raise DataError(f"{need}, with strings for keys and lists in place of tuples.")
    return copy
