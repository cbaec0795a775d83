"""Encoders, data sets and made-up data. `tmkit.encoders` reads raw tables and text.

Each ``make_`` function returns ``(x, y)`` on ``device``. ``SCENE_CLASSES`` names the classes of
`make_scenes`. Each encoder but `OneHotEncoder` gives every column the same number of bits.
"""

from tmkit.torch._datasets import (
    BooleanTensorDataset,
    TransformDataset,
    balanced_class_probabilities,
    load_mnist_boolean,
    load_torchvision_boolean,
    to_boolean_tensors,
)
from tmkit.torch._encoders import (
    AdaptiveThresholdEncoder,
    Binarizer,
    BitPlaneEncoder,
    BooleanEncoder,
    ColorThermometerEncoder,
    Compose,
    Flatten,
    OneHotEncoder,
    PyramidEncoder,
    ThermometerEncoder,
    thermometer_thresholds,
)
from tmkit.torch._left_out import refusing
from tmkit.torch._toy_data import (
    SCENE_CLASSES,
    make_2d_noisy_xor,
    make_3d_shapes,
    make_noisy_xor,
    make_parity,
    make_scenes,
    make_segmentation_shapes,
    make_shapes,
    make_xor,
)

__all__ = [
    "SCENE_CLASSES",
    "AdaptiveThresholdEncoder",
    "Binarizer",
    "BitPlaneEncoder",
    "BooleanEncoder",
    "BooleanTensorDataset",
    "ColorThermometerEncoder",
    "Compose",
    "Flatten",
    "OneHotEncoder",
    "PyramidEncoder",
    "ThermometerEncoder",
    "TransformDataset",
    "balanced_class_probabilities",
    "load_mnist_boolean",
    "load_torchvision_boolean",
    "make_2d_noisy_xor",
    "make_3d_shapes",
    "make_noisy_xor",
    "make_parity",
    "make_scenes",
    "make_segmentation_shapes",
    "make_shapes",
    "make_xor",
    "thermometer_thresholds",
    "to_boolean_tensors",
]

__getattr__ = refusing(
    __name__,
    {
        "HypervectorEncoder": "tmkit.encoders.TextEncoder, with the sparse bank for many words",
        "load_segmentation_boolean load_voc_segmentation_boolean": (
            "torchvision to read and resize the images and masks, and ColorThermometerEncoder"
        ),
    },
)
