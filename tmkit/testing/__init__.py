"""The conformance suite, for the authors of backends and layers. It needs no test runner.

The first difference raises ``AssertionError``, which names the case, the step, the array, the index
and both values.

``python -m tmkit.testing [--quick] [backend ...]`` runs every installed combination of layers on
each backend, in both feedback modes, and prints a table. A cell is ``passed`` (the bits of
``reference``), ``failed``, ``refused`` (the layers make no sense together, on any backend),
``unavailable`` (the backend cannot run here) or ``no data`` (a plugin's input or task: use
`check_layer`). The reasons follow the table, and a failure gives exit status 1.
"""

from tmkit.testing._backend import check_backend
from tmkit.testing._layer import check_layer, check_services

__all__ = ["check_backend", "check_layer", "check_services"]
