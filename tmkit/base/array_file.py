"""The container of a model file: safetensors arrays under one JSON header, with a checksum."""

import hashlib
import json
import os
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from safetensors import SafetensorError, safe_open

from tmkit.base.errors import DataError, HoldsClauseModel, HoldsComposite, ModelFileError
from tmkit.base.files import PathLike, is_replaceable, replacing
from tmkit.base.limits import require_memory
from tmkit.base.types import Array, State

# safetensors refuses a header of over 100 MB, so long entries travel as an array of JSON.
_LONG_ENTRIES = "__header__"
_LONGEST_ENTRY = 1 << 22
_BYTES_AT_A_TIME = 1 << 24  # Ctrl-C is heard between them
_TYPE_LETTERS = {"u": "U", "i": "I", "f": "F"}


def write_arrays(path: PathLike, header: dict[str, Any], arrays: State) -> None:
    """Replace `path` in one step, so that a crash leaves either the old file or the new."""
    if not is_replaceable(path):
        raise ModelFileError(f"{path} is not a regular file, so a model cannot replace it.")
    header = dict(header)
    arrays = {name: _little_endian(array) for name, array in arrays.items()}
    if long := [key for key, value in header.items() if len(json.dumps(value)) > _LONGEST_ENTRY]:
        text = json.dumps({key: header.pop(key) for key in long})
        arrays[_LONG_ENTRIES] = np.frombuffer(text.encode(), np.uint8)
    header["sha256"] = _checksum(header, arrays)
    with replacing(path) as file:
        _write_safetensors(file, arrays, {"tmkit": json.dumps(header)})


def _write_safetensors(file: IO[bytes], arrays: State, metadata: dict[str, str]) -> None:
    """The library's own writers copy every array, and cannot write to an open file."""
    names = sorted(arrays, key=lambda name: (-arrays[name].itemsize, name))  # so each is aligned
    index: dict[str, Any] = {"__metadata__": metadata}
    end = 0
    for name in names:
        array, start, end = arrays[name], end, end + arrays[name].nbytes
        index[name] = {"dtype": _type_name(name, array), "shape": array.shape}
        index[name]["data_offsets"] = start, end
    text = json.dumps(index, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    file.write(len(text).to_bytes(8, "little") + text)
    for name in names:
        file.writelines(_pieces(arrays[name]))


def _little_endian(array: Array) -> Array:
    return np.require(array, array.dtype.newbyteorder("<"), "C")


def _type_name(name: str, array: Array) -> str:
    if array.dtype == np.bool_:
        return "BOOL"
    if array.dtype.kind not in _TYPE_LETTERS or array.itemsize > 8:
        raise DataError(f"A model file holds Booleans and numbers, and {name} is {array.dtype}.")
    return f"{_TYPE_LETTERS[array.dtype.kind]}{8 * array.itemsize}"


def _pieces(array: Array) -> Iterator[memoryview]:
    octets = array.reshape(-1).view(np.uint8)
    for start in range(0, len(octets), _BYTES_AT_A_TIME):
        yield octets[start : start + _BYTES_AT_A_TIME].data


def read_arrays(path: PathLike, newest: dict[str, int]) -> tuple[dict[str, Any], State]:
    """`newest` has the versions in the header, and the highest of each that can be read."""
    # For Python's own errors on a missing file or a folder. An integer would be a descriptor.
    with open(os.fspath(path), "rb") as handle:
        size = os.fstat(handle.fileno()).st_size
    require_memory(size, f"Reading {path}", "Load it on a larger machine.")
    try:
        with safe_open(os.fspath(path), framework="numpy") as file:
            header = json.loads((file.metadata() or {}).get("tmkit", "null"))
            _check_versions(path, header, newest)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header.pop("sha256", None) != _checksum(header, arrays):
            raise ModelFileError(f"{path} is damaged or was altered: its checksum does not match.")
        if _LONG_ENTRIES in arrays:
            header = json.loads(arrays.pop(_LONG_ENTRIES).tobytes()) | header
    except ModelFileError:
        raise
    except (SafetensorError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise ModelFileError(
            f"{path} is not a tmkit model, or is truncated or damaged ({error})."
        ) from None
    return header, arrays


def require_one_machine(path: PathLike, header: dict[str, Any]) -> None:
    if "clause_model" in header:
        raise HoldsClauseModel(f"{path} holds a ClauseModel; open it with tmkit.ClauseModel.load.")
    if "composite" in header:
        raise HoldsComposite(f"{path} holds a TsetlinComposite; open it with tmkit.sklearn.load.")


def _check_versions(path: PathLike, header: object, newest: dict[str, int]) -> None:
    if not isinstance(header, dict):
        raise ModelFileError(f"{path} is a safetensors file, but not a tmkit model.")
    for key, highest in newest.items():
        version = header.get(key)
        if type(version) is not int or version < 1:
            raise ModelFileError(f"{path} is damaged: it has no valid {key}.")
        if version > highest:
            raise ModelFileError(
                f"{path} comes from a newer tmkit: its {key.replace('_', ' ')} is {version}, and "
                f"this release reads up to {highest}. Upgrade tmkit-engine."
            )


def _checksum(header: dict[str, Any], arrays: State) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(json.dumps([name, array.dtype.str, array.shape]).encode())
        for piece in _pieces(array):
            digest.update(piece)
    return digest.hexdigest()
