"""Shortens a command's start. These change the whole process, so they are for its own only."""

import atexit
import gc
import os
import sys
from importlib import import_module

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def spare_needless_work() -> None:
    # Python would search all that imports make for garbage many times, and again as it exits.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # To find its plugins, pydantic would read the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")


def load_pandas_without_arrow() -> None:
    """As in a plain install. pandas loads pyarrow wherever it is, but only Parquet needs it."""
    if "pyarrow" not in sys.modules:
        sys.modules["pyarrow"] = None  # type: ignore[assignment]
        try:
            import_module("pandas")
        finally:
            del sys.modules["pyarrow"]
