"""Whether the kernels can run here. With no GPU, the answer needs neither torch nor Triton."""

import os
import shutil
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

_PACKAGES = ("torch", "triton")
_DRIVER_FILES = ("/dev/nvidiactl", "/dev/dxg")  # Linux, and Linux under Windows
_OLDEST_TRITON = (3, 6)
_OLDEST_CARD = (8, 0)
_INSTEAD = "Use the cpu backend, or set TRITON_INTERPRET=1 to run the kernels slowly on the CPU."


def interpreted() -> bool:
    """The variable as Triton reads it."""
    return os.getenv("TRITON_INTERPRET", "").lower() in ("1", "true", "on", "yes", "y")


def obstacle() -> str | None:
    if missing := [name for name in _PACKAGES if find_spec(name) is None]:
        return f"it needs {' and '.join(missing)}. Run `pip install 'tmkit-engine[gpu]'`."
    if interpreted():
        return None
    if not any(Path(path).exists() for path in _DRIVER_FILES):
        return f"this computer has no NVIDIA GPU, or no driver for it. {_INSTEAD}"
    if os.getenv("CUDA_VISIBLE_DEVICES", "0").strip() in ("", "-1"):
        return f"CUDA_VISIBLE_DEVICES hides every GPU. {_INSTEAD}"
    try:
        return _gpu_obstacle()
    except (ImportError, OSError, RuntimeError) as error:  # must not stop `auto` from taking cpu
        return f"torch or Triton could not start: {error}"


def _gpu_obstacle() -> str | None:
    import torch
    import triton

    if tuple(map(int, triton.__version__.split(".")[:2])) < _OLDEST_TRITON:
        return f"it needs Triton 3.6 or later, and this is {triton.__version__}."
    if not torch.cuda.is_available():
        return f"torch {torch.__version__} finds no CUDA device. {_INSTEAD}"
    if torch.cuda.get_device_capability() < _OLDEST_CARD:
        return f"Triton needs compute capability 8.0, which a {torch.cuda.get_device_name()} lacks."
    if not (os.getenv("CC") or shutil.which("gcc") or shutil.which("clang")):
        return "Triton builds its launcher with a C compiler. Install gcc, or set CC."
    return None


def details() -> dict[str, str]:
    facts = {name: _version(name) for name in _PACKAGES}
    if obstacle() is not None:
        return facts
    if interpreted():
        return facts | {"device": "the CPU, under Triton's interpreter"}
    import torch

    names = map(torch.cuda.get_device_name, range(torch.cuda.device_count()))
    return facts | {f"cuda:{index}": name for index, name in enumerate(names)}


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed" if find_spec(package) is None else "unknown version"
