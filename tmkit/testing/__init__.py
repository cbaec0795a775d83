"""The conformance suite, for the authors of backends and layers. It needs no test runner.

`python -m tmkit.testing` prints which layers run on which backends.
"""

from tmkit.testing._backend import check_backend
from tmkit.testing._layer import check_layer, check_services

__all__ = ["check_backend", "check_layer", "check_services"]
