"""The model classes, for `from tmkit.torch.models import ...`."""

from tmkit.torch import *  # noqa: F403
