"""The one way that tmkit writes a file: whole or not at all, and as private as the old one."""

import errno
import os
import stat
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from tmkit.base.errors import ConfigError

PathLike = str | os.PathLike[str]

_ACCESS_LIST = "system.posix_acl_access"


def is_replaceable(path: PathLike) -> bool:
    """A folder, a device or a pipe is not."""
    return os.path.isfile(Path(path)) or not os.path.exists(Path(path))


def require_writable(path: PathLike, *, folders_are_made: bool = False) -> None:
    """Fail before the work that is to be saved, where `replacing` would fail after it."""
    with _errors_naming(path):
        folders = _target(path).parents
        folder = next(filter(Path.exists, folders)) if folders_are_made else folders[0]
        tempfile.TemporaryFile(dir=folder).close()


@contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is whole. The writer may close it."""
    with _errors_naming(path):
        target = _target(path)
        temporary, replaces = target.with_name(f".{uuid.uuid4().hex}.tmp"), target.exists()
        # Whoever opens a file keeps it open, so it is private from the start.
        mode, flags = 0o600 if replaces else 0o666, os.O_WRONLY | os.O_CREAT | os.O_EXCL
        try:
            with open(os.open(temporary, flags, mode), "wb") as kept_open:
                with open(kept_open.fileno(), "wb", closefd=False) as file:
                    yield file
                with suppress(FileNotFoundError):
                    _copy_access(target, kept_open.fileno())
                os.fsync(kept_open.fileno())
            os.replace(temporary, target)
        finally:
            temporary.unlink(missing_ok=True)


def replace_file(path: PathLike, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def _target(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ConfigError(f"A path must name a file, and cannot be a {type(path).__name__}.")
    with suppress(FileNotFoundError):
        if not stat.S_ISREG(os.stat(Path(path)).st_mode):
            raise ConfigError(f"{path} is not a regular file, so it cannot be replaced.")
    return Path(path).resolve()


def _copy_access(old: Path, descriptor: int) -> None:
    """The same readers, or fewer. The mode alone would hand the group's rights to another group."""
    status = old.stat()
    for owner, group in (-1, status.st_gid), (status.st_uid, -1):
        with suppress(OSError):  # only root may give a file away, and only members to a group
            os.fchown(descriptor, owner, group)
    mode = stat.S_IMODE(status.st_mode)
    if os.fstat(descriptor).st_gid != status.st_gid:
        shared = mode >> 3 & mode & 0o7  # what the old group and everyone else could both do
        os.fchmod(descriptor, mode & 0o700 | shared)
        return
    if sys.platform == "linux":
        _copy_access_list(old, descriptor)
    os.fchmod(descriptor, mode)


def _copy_access_list(old: Path, descriptor: int) -> None:
    """A new file inherits its folder's list, which may name readers that the old one did not."""
    with _unless_there_is_no_list():
        os.removexattr(descriptor, _ACCESS_LIST)
    with _unless_there_is_no_list():
        os.setxattr(descriptor, _ACCESS_LIST, os.getxattr(old, _ACCESS_LIST))


@contextmanager
def _unless_there_is_no_list() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENODATA, errno.ENOTSUP):
            raise


@contextmanager
def _errors_naming(path: PathLike) -> Iterator[None]:
    """The user has never heard of the temporary file."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
