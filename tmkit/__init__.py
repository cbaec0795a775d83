"""tmkit: a Tsetlin machine engine. Start with `build`.

``tmkit.__version__`` is the release, and `tmkit.callbacks` has callbacks for `Machine.fit`.
"""

from pathlib import Path as _Path

from tmkit import callbacks
from tmkit.base.errors import (
    BackendError,
    ConfigError,
    DataError,
    ModelFileError,
    NotFittedError,
    PluginWarning,
    TmkitError,
    TooLargeError,
)
from tmkit.core import ClauseModel, Machine, build, register_plugin
from tmkit.data.balance import balanced_class_probabilities
from tmkit.fitted import load
from tmkit.graphs import AttributedGraphs, GraphBatch
from tmkit.graphs.tu import read_tu
from tmkit.image_files.reading import ImageFiles, read_images

__version__ = "0.2.0"

__all__ = [
    "AttributedGraphs",
    "BackendError",
    "ClauseModel",
    "ConfigError",
    "DataError",
    "GraphBatch",
    "ImageFiles",
    "Machine",
    "ModelFileError",
    "NotFittedError",
    "PluginWarning",
    "TmkitError",
    "TooLargeError",
    "balanced_class_probabilities",
    "build",
    "callbacks",
    "get_include",
    "load",
    "read_images",
    "read_tu",
    "register_plugin",
]


def get_include() -> str:
    """The folder that holds ``tmkit_abi.h``, for building a backend in C, C++ or Rust."""
    return str(_Path(__file__).parent / "include")
