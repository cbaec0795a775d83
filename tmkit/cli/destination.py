"""Where results go, settled before any time is spent on them."""

import errno
import itertools
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tmkit import ConfigError
from tmkit.base.files import require_writable


def check_destination(name: str, inputs: Iterable[Path]) -> Path:
    if os.path.basename(name) in ("", ".", "..") or name == "-":
        raise ConfigError(f"The output must name a file, such as model.tmk, not {name!r}.")
    path = Path(name)
    for source in inputs:
        with suppress(OSError):  # one of the two does not exist
            if path.samefile(source):
                raise ConfigError(f"{name} is an input. Choose another file to write.")
    try:
        require_writable(name)
        if path.exists() and not os.access(path, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    except OSError as error:
        raise ConfigError(f"{name} cannot be written: {error.strerror}.") from None
    return path


def name_beside(path: Path) -> Path:
    """One that is free."""
    names = (path.with_stem(f"{path.stem}.partial{n}") for n in itertools.count(1))
    return next(name for name in names if not name.exists())
