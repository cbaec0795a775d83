"""The libraries that only some parts of tmkit need."""

from importlib.util import find_spec

from tmkit.base.errors import TmkitError

_MODULES = {
    "dask": ("dask", "distributed"),
    "excel": ("openpyxl",),
    "images": ("PIL", "cv2"),
    "onnx": ("onnx",),
    "parquet": ("pyarrow",),
    "plot": ("matplotlib", "jinja2"),
    "torch": ("torch",),
    "tune": ("optuna",),
}


class MissingLibraryError(TmkitError, ModuleNotFoundError):
    """A `TmkitError`, so that the command line shows it without a traceback."""


def require_extra(extra: str, what: str, only: str | None = None) -> None:
    """`only` is the one of its modules that is needed."""
    # pip takes the extra from the tmkit that is installed, so this compiles nothing.
    for module in [only] if only else _MODULES[extra]:
        if find_spec(module) is None:
            raise MissingLibraryError(
                f"{what} needs {module}. Run `pip install 'tmkit-engine[{extra}]'`.", name=module
            )
