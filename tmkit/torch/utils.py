"""Seeding."""

import random

import numpy as np
import torch

from tmkit.torch._left_out import refusing

__all__ = ["seed_everything"]


def seed_everything(seed: int) -> None:
    """Seed Python, NumPy and PyTorch. A model draws its own seed when built, so call this first."""
    random.seed(int(seed))
    np.random.seed(seed % 2**32)  # noqa: NPY002
    torch.manual_seed(seed)


__getattr__ = refusing(
    __name__,
    {
        "DeviceLike as_device": "torch.device",
        "as_bool_tensor as_long_tensor as_float_tensor": "torch.as_tensor",
        "chunk_indices elements_budget_chunks": "Tensor.split",
        "format_int": "format(n, ',')",
    },
)
