"""Users' arrays, tables and labels, checked and turned into bits and targets."""

from importlib.util import find_spec
from pathlib import Path

# Here, so that it comes before the import of any extension.
if find_spec("tmkit.data._pack_bytes") is None:
    raise ImportError(
        f"Python found tmkit's sources in {Path(__file__).parents[1]}, where its kernels are not "
        "built. Run Python from another folder to use an installed tmkit, or build them in place "
        "with `pip install -e .` in the checkout."
    )
