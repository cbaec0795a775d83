"""scikit-learn transformers that turn tables, text and images into named bits."""

from tmkit.descriptions.bit import Bit
from tmkit.encoders._columnwise import (
    CategoryEncoder,
    DateEncoder,
    MissingEncoder,
    TextEncoder,
    ThermometerEncoder,
)
from tmkit.encoders._image import ImageEncoder
from tmkit.encoders._loading import from_dict
from tmkit.encoders._problems import AmbiguousColumnError, EncodingWarning
from tmkit.encoders._table import TableEncoder

__all__ = [
    "AmbiguousColumnError",
    "Bit",
    "CategoryEncoder",
    "DateEncoder",
    "EncodingWarning",
    "ImageEncoder",
    "MissingEncoder",
    "TableEncoder",
    "TextEncoder",
    "ThermometerEncoder",
    "from_dict",
]
