"""The model classes, for `from tmkit.torch.models import ...`."""

from tmkit.torch import *  # noqa: F403
from tmkit.torch._left_out import refusing

__getattr__ = refusing(__name__, {"FeedbackAccumulator": "a plugin (see docs/guides/plugins.md)"})
