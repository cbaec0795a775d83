"""A composite's file.

Each member's header and arrays, and the shares. See docs/reference/model-file.md.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tmkit import ModelFileError
from tmkit.base.files import PathLike
from tmkit.base.types import State
from tmkit.core import (
    BackendRequest,
    merge_requests,
    read_model,
    restored,
    snapshot_of,
    write_model,
)
from tmkit.refit.shares import Shares
from tmkit.sklearn import _members
from tmkit.sklearn._classifier import TsetlinClassifier

_FORMAT = 1
_FAR = 1e100  # past any fitted value, and short of an overflow


@dataclass(frozen=True)
class Team:
    """All that a composite has fitted."""

    members: _members.Members
    shares: Shares
    history: list[dict[str, Any]]
    seeded: frozenset[str] = frozenset()  # the members whose seed was the composite's choice
    seed: int | None = None
    relearn: bool | None = None


class _Plain(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class _Member(_Plain):
    name: str
    share: Annotated[float, Field(ge=0, le=_FAR)]
    accuracy: Annotated[float, Field(ge=0, le=1)] | None
    seeded: bool
    header: dict[str, Any]


class _Saved(_Plain):
    format: Literal[1]
    members: Annotated[list[_Member], Field(min_length=1)]
    bias: list[Annotated[float, Field(ge=-_FAR, le=_FAR)]]
    random_state: Annotated[int, Field(ge=0, lt=1 << 64)] | None
    relearn: bool | None


def write(path: PathLike, team: Team) -> None:
    members, arrays = [], State()
    for number, (name, member) in enumerate(team.members.items()):
        header, own = snapshot_of(member._machine_to_save())
        arrays |= {f"{number}.{key}": array for key, array in own.items()}
        share, accuracy = float(team.shares.of_members[number]), team.history[number]["accuracy"]
        members.append(
            {"name": name, "share": share, "accuracy": accuracy}
            | {"seeded": name in team.seeded, "header": header}
        )
    saved = {"format": _FORMAT, "members": members, "bias": team.shares.bias.tolist()}
    saved |= {"random_state": team.seed, "relearn": team.relearn}
    write_model(path, {"composite": saved}, arrays)


def read(path: PathLike, backend: BackendRequest) -> Team:
    header, arrays = read_model(path)
    if "composite" not in header:
        raise ModelFileError(f"{path} holds no composite; open it with tmkit.sklearn.load.")
    request = merge_requests(backend, None)
    try:
        return _team(_checked(header["composite"]), header, arrays, backend, request)
    except ValueError as error:
        if isinstance(error, MemoryError):
            raise
        raise ModelFileError(f"{path} cannot be loaded. {error}") from None


def _checked(raw: Any) -> _Saved:
    version = raw.get("format") if isinstance(raw, dict) else None
    if type(version) is int and version > _FORMAT:
        raise ModelFileError(
            f"Its composite comes from a newer tmkit: its format is {version}, and this release "
            f"reads up to {_FORMAT}. Upgrade tmkit-engine."
        )
    try:
        return _Saved.model_validate(raw)
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise ModelFileError(f"Its composite is damaged at {where or 'the top'}.") from None


def _team(
    saved: _Saved, top: dict[str, Any], arrays: State, backend: BackendRequest, request: Any
) -> Team:
    members = {}
    named = _members.by_name([(each.name, each) for each in saved.members])
    for number, (name, each) in enumerate(named.items()):
        prefix = f"{number}."
        own = {
            key.removeprefix(prefix): arrays.pop(key) for key in [*arrays] if key.startswith(prefix)
        }
        try:
            machine = restored(
                each.header | {"format_version": top["format_version"]}, own, request
            )
            members[name] = TsetlinClassifier._around(machine, backend)
        except (ValueError, TypeError, OverflowError) as error:
            if isinstance(error, MemoryError):
                raise
            raise ModelFileError(f"In its member {name!r}: {error}") from None
    if arrays:
        raise ModelFileError(f"Its array {min(arrays)!r} belongs to no member.")
    if len(saved.bias) != len(_members.common_classes(members)):
        raise ModelFileError("Its composite is damaged at bias.")
    return Team(
        members,
        Shares(np.array([each.share for each in saved.members]), np.array(saved.bias)),
        [{"member": each.name, "accuracy": each.accuracy} for each in saved.members],
        frozenset(each.name for each in saved.members if each.seeded),
        saved.random_state,
        saved.relearn,
    )
