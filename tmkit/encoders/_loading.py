"""Encoders from the plain data of `to_dict`."""

from typing import Any

from pydantic import PositiveInt, ValidationError

from tmkit import ConfigError, ModelFileError
from tmkit.encoders._base import Encoder
from tmkit.encoders._canny import CannyEncoder
from tmkit.encoders._columnwise import (
    CategoryEncoder,
    DateEncoder,
    MissingEncoder,
    TextEncoder,
    ThermometerEncoder,
)
from tmkit.encoders._edges import EdgeEncoder
from tmkit.encoders._formats import FORMAT_VERSION, upgraded
from tmkit.encoders._graph import GraphEncoder
from tmkit.encoders._hog import HogEncoder
from tmkit.encoders._image import ImageEncoder
from tmkit.encoders._reading import Record
from tmkit.encoders._table import TableEncoder

_ENCODERS: dict[str, type[Encoder]] = {
    encoder.__name__: encoder
    for encoder in (
        CannyEncoder,
        CategoryEncoder,
        DateEncoder,
        EdgeEncoder,
        GraphEncoder,
        HogEncoder,
        ImageEncoder,
        MissingEncoder,
        TableEncoder,
        TextEncoder,
        ThermometerEncoder,
    )
}


class _Saved(Record):
    type: str
    version: PositiveInt
    parameters: dict[str, Any]
    state: dict[str, Any] | None = None


def from_dict(d: dict[str, Any]) -> Encoder:
    """The encoder that ``to_dict`` described, in this release or an earlier one.

    It gives the same bits, and no stored code is run. A damaged or newer description raises
    `~tmkit.ModelFileError`.
    """
    try:
        return _restore(d)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "its top"
        raise ModelFileError(f"The encoder is damaged at {place}: {problem['msg']}.") from None
    except ConfigError as error:
        raise ModelFileError(f"The encoder is damaged. {error}") from None


def _restore(d: object) -> Encoder:
    version = d.get("version") if isinstance(d, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ModelFileError(
            f"The encoder comes from a newer tmkit: its version is {version}, and this release "
            f"reads up to {FORMAT_VERSION}. Upgrade tmkit-engine."
        )
    saved = _Saved.model_validate(upgraded(d))
    if saved.type not in _ENCODERS:
        raise ModelFileError(f"This release of tmkit has no encoder called {saved.type!r}.")
    encoder = _ENCODERS[saved.type]()
    if unknown := saved.parameters.keys() - encoder.get_params().keys():
        raise ConfigError(f"{saved.type} has no parameter {min(unknown)!r}.")
    encoder.set_params(**{name: _parameter(value) for name, value in saved.parameters.items()})
    encoder._checked_parameters()
    if saved.state is not None:
        encoder._adopt(encoder._State.model_validate(saved.state))
    return encoder


def _parameter(value: Any) -> Any:
    if isinstance(value, dict):  # the kinds of a table, which may be encoders
        return {name: _restore(k) if isinstance(k, dict) else k for name, k in value.items()}
    return tuple(value) if isinstance(value, list) else value
