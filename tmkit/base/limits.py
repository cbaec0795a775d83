"""Sizes that are refused up front, before an index overflows or the machine starts to swap."""

from pathlib import Path

from tmkit.base.errors import TooLargeError

MAX_CLAUSES = 1 << 30
MAX_FEATURES = 1 << 28
MAX_INPUT_BITS = (1 << 31) - 1  # of one image or volume, and its patches
MAX_OUTPUTS = 1 << 20
MAX_STATES = 1 << 30
MAX_MARGIN = 1 << 30
MAX_WEIGHT = (1 << 31) - 1
MAX_THREADS = 256

# Asking the system costs more than a small request is worth.
_ALWAYS_FITS = 64 << 20
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def require_at_most(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise TooLargeError(f"{count:,} {what} are past the limit of {limit:,}.")


def require_memory(n_bytes: int, what: str, advice: str) -> None:
    """Raise `TooLargeError`, naming ``what`` and giving ``advice``, unless that much is free."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (free := _free_memory()):
        raise TooLargeError(
            f"{what} needs {_gibibytes(n_bytes)} of memory, and {_gibibytes(free)} is free. "
            f"{advice}"
        )


def _gibibytes(n_bytes: int) -> str:
    # In integers, because a mistyped size can be past the largest float.
    whole, hundredths = divmod(max(0, n_bytes) * 100 >> 30, 100)
    return f"{whole:,}.{hundredths:02} GiB"


def _free_memory() -> int:
    import psutil

    free = int(psutil.virtual_memory().available)
    for path in map(Path, _CONTAINER_LIMITS):
        if path.exists() and (limit := path.read_text().strip()).isdigit():
            free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return free
