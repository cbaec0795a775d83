"""What a model file or a pickle says beside its arrays.

docs/reference/model-file.md has the format.
"""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from tmkit.base.arguments import plain_metadata
from tmkit.base.array_file import read_arrays, write_arrays
from tmkit.base.errors import ConfigError, ModelFileError
from tmkit.base.files import PathLike
from tmkit.base.installed import how_to_get
from tmkit.base.types import State
from tmkit.core.config import Config, parse_config
from tmkit.core.draws import DRAW_SCHEME
from tmkit.core.migrations import migrated
from tmkit.core.model import Layers
from tmkit.core.registry import get_registry
from tmkit.data.names import Names

FORMAT_VERSION = 2
_VERSIONS = {"format_version": FORMAT_VERSION, "draw_scheme": DRAW_SCHEME}


class Header(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)

    format_version: int = 1  # which its pickles did not state
    config: dict[str, Any]
    distributions: dict[str, str | None]  # by slot: what to install if its type is unknown
    fitted: bool
    feature_names: list[str] | None
    class_names: list[str] | None
    columns: dict[str, list[str]] = {}
    metadata: dict[str, Any] = {}

    @property
    def names(self) -> Names:
        return Names(self.feature_names, self.class_names, self.columns)


def write_model(path: PathLike, header: dict[str, Any], arrays: State) -> None:
    write_arrays(path, _VERSIONS | header, arrays)


def read_model(path: PathLike) -> tuple[dict[str, Any], State]:
    return read_arrays(path, _VERSIONS)


def header_of(
    config: dict[str, Any], needed: Iterable[str], fitted: bool, names: Names, metadata: object
) -> dict[str, Any]:
    """`needed` are the slots whose plugins it cannot do without."""
    header = Header(
        format_version=FORMAT_VERSION,
        config=config,
        distributions={s: get_registry().owner(s, config[s]["type"]).distribution for s in needed},
        fitted=fitted,
        feature_names=names.features,
        class_names=names.classes,
        columns=names.columns,
    ).model_dump(exclude={"metadata"})
    plain = plain_metadata(metadata)
    return header | {"metadata": plain} if plain else header


def checked_header(raw: dict[str, Any]) -> Header:
    """Also refuses a file whose plugins are missing."""
    try:
        header = Header.model_validate(raw)
    except ValidationError as error:
        problem = error.errors()[0]
        raise ModelFileError(
            f"Its header is damaged at {problem['loc'][0]}: {problem['msg']}."
        ) from None
    for slot, distribution in header.distributions.items():
        options = header.config.get(slot)
        name = options.get("type") if isinstance(options, dict) else None
        if isinstance(name, str) and name not in get_registry().components(slot):
            raise ModelFileError(how_to_get(slot, name, distribution, get_registry().plugins))
    return header


def machine_config(header: Header, arrays: State) -> Config:
    """As the current format would have it."""
    try:
        config = parse_config(header.config)
        if not config.missing():
            Layers(config)  # some options are checked only against the other layers' sizes
    except ConfigError as error:
        raise ModelFileError(f"Its config does not fit this release: {error}") from None
    if config.missing() and (arrays or header.fitted):
        raise ModelFileError(f"Its config lacks {' and '.join(config.missing())}.")
    return migrated(header.format_version, config, header.metadata, arrays)
