"""Data sets of Boolean tensors."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, TensorDataset

from tmkit import DataError
from tmkit.base.extras import MissingLibraryError
from tmkit.data import balance
from tmkit.data.targets import class_labels
from tmkit.plugin import as_array, pack_bits
from tmkit.torch._encoders import Binarizer

Transform = Callable[[Any], Any] | None

_IMAGES_AT_A_TIME = 1024


def balanced_class_probabilities(
    labels: Any, n_classes: int | None = None, ignore_index: int | None = None, floor: float = 0.0
) -> Tensor:
    """A `class_feedback_p` under which every class takes part about as often as the rarest."""
    return torch.tensor(
        balance.balanced_class_probabilities(
            labels, n_classes, ignore_index=ignore_index, floor=floor
        )
    )


def to_boolean_tensors(x: Any, y: Any = None, device: Any = None) -> Any:
    """Zeros and ones as a Boolean tensor. Given labels, a pair with those as int64."""
    array = as_array(x, "x")
    bits = pack_bits(array.reshape(len(array), -1), "x").unpack().reshape(array.shape)
    inputs = torch.tensor(bits, device=device).bool()
    if y is None:
        return inputs
    labels = as_array(y, "y")
    return inputs, torch.tensor(class_labels(labels.ravel(), None), device=device).long().view(
        labels.shape
    )


class BooleanTensorDataset(TensorDataset):
    """Bits with labels, or with `regression` with float32 targets."""

    def __init__(self, x: Any, y: Any, device: Any = None, regression: bool = False) -> None:
        if len(x) != len(y):
            raise DataError(f"x has {len(x)} rows, and y has {len(y)}.")
        if regression:
            self.x = to_boolean_tensors(x, None, device)
            self.y = torch.tensor(as_array(y, "y"), device=device).float()
        else:
            self.x, self.y = to_boolean_tensors(x, y, device)
        super().__init__(self.x, self.y)


class TransformDataset(Dataset[tuple[Any, Any]]):
    """Another data set, whose examples are transformed as they are read."""

    def __init__(
        self, base: Any, transform: Transform = None, target_transform: Transform = None
    ) -> None:
        self.base, self.transform, self.target_transform = base, transform, target_transform

    def __len__(self) -> int:
        return len(self.base)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        x, y = self.base[index]
        x = x if self.transform is None else self.transform(x)
        return x, y if self.target_transform is None else self.target_transform(y)


def load_torchvision_boolean(
    dataset_cls: Callable[..., Any],
    root: str,
    train: bool,
    encoder: Transform = None,
    threshold: float = 0.3,
    device: Any = None,
    download: bool = True,
    max_samples: int | None = None,
    **kwargs: Any,
) -> tuple[Tensor, Tensor]:
    """8-bit images as bits. `encoder` gets them from 0 to 1, with their channels first."""
    source = dataset_cls(root, train=train, download=download, **kwargs)
    images, labels = np.asarray(source.data[:max_samples]), np.asarray(source.targets[:max_samples])
    pixels = torch.tensor(images[:, None] if images.ndim == 3 else np.moveaxis(images, 3, 1))
    encode = Binarizer(threshold) if encoder is None else encoder
    x = torch.cat([encode(chunk / 255) for chunk in torch.split(pixels, _IMAGES_AT_A_TIME)])
    return x.to(device), torch.tensor(labels, device=device).long()


def load_mnist_boolean(
    root: str = "./data",
    train: bool = True,
    threshold: float = 0.3,
    encoder: Transform = None,
    device: Any = None,
    flatten: bool = False,
    max_samples: int | None = None,
) -> tuple[Tensor, Tensor]:
    """MNIST as (images, 1, 28, 28), or flat. torchvision downloads it into `root` if need be."""
    if find_spec("torchvision") is None:
        raise MissingLibraryError("MNIST needs torchvision. Run `pip install torchvision`.")
    mnist = import_module("torchvision.datasets").MNIST
    x, y = load_torchvision_boolean(
        mnist, root, train, encoder, threshold, device, True, max_samples
    )
    return x.flatten(1) if flatten else x, y
