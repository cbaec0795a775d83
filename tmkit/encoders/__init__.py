"""scikit-learn transformers that turn tables, text, images and graphs into named bits.

The estimators choose and fit one themselves. Use one with a bare `~tmkit.Machine`, or pass it as an
estimator's ``encoder`` to change how data is read.
"""

# The transformers load on first use. The modules that hold and apply a fitted state, from `_state`
# down, need no scikit-learn.

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tmkit.descriptions.bit import Bit
from tmkit.encoders._problems import AmbiguousColumnError, ColumnError, EncodingWarning

if TYPE_CHECKING:
    from tmkit.encoders._augmentation import Augmentation
    from tmkit.encoders._canny import CannyEncoder
    from tmkit.encoders._columnwise import (
        CategoryEncoder,
        DateEncoder,
        MissingEncoder,
        TextEncoder,
        ThermometerEncoder,
    )
    from tmkit.encoders._edges import EdgeEncoder
    from tmkit.encoders._graph import GraphEncoder
    from tmkit.encoders._hog import HogEncoder
    from tmkit.encoders._image import ImageEncoder
    from tmkit.encoders._loading import from_dict
    from tmkit.encoders._table import TableEncoder

__all__ = [
    "AmbiguousColumnError",
    "Augmentation",
    "Bit",
    "CannyEncoder",
    "CategoryEncoder",
    "ColumnError",
    "DateEncoder",
    "EdgeEncoder",
    "EncodingWarning",
    "GraphEncoder",
    "HogEncoder",
    "ImageEncoder",
    "MissingEncoder",
    "TableEncoder",
    "TextEncoder",
    "ThermometerEncoder",
    "from_dict",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "_augmentation" if name == "Augmentation" else "_loading"
    return getattr(import_module(f"{__name__}.{module}"), name)


def __dir__() -> list[str]:
    return __all__
