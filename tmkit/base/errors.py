"""Everything tmkit raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager


class TmkitError(Exception):
    """Base of every error whose message is written for the user."""


class ConfigError(TmkitError, ValueError):
    """A config, option or argument is unknown, out of range or contradictory. A ``ValueError``."""


class DataError(TmkitError, ValueError):
    """Examples, targets or a state dict do not fit the machine. A ``ValueError``."""


class NotFittedError(TmkitError, ValueError):
    """The machine has not learned or loaded anything yet. A ``ValueError``."""


class TooLargeError(TmkitError, MemoryError, ValueError):
    """A size is past a limit, or past free memory. A ``MemoryError`` and a ``ValueError``."""


class ModelFileError(TmkitError, ValueError):
    """A model file is damaged, foreign or newer, or its plugin is missing. A ``ValueError``."""


class HoldsClauseModel(ModelFileError):
    """A file is a whole model, but no machine."""


class HoldsComposite(ModelFileError):
    """A file is a whole model, but of several machines."""


class BackendError(TmkitError, RuntimeError):
    """A backend cannot run here, or has failed. A ``RuntimeError``."""


class PluginWarning(UserWarning):
    """A plugin, or one of its components, was left out."""


@contextmanager
def located(place: str) -> Iterator[None]:
    """Say where in the data a problem lies."""
    try:
        yield
    except DataError as error:
        raise DataError(f"In {place}: {error}") from None
