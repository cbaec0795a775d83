"""What a record says about the machine and the checkout."""

import os
import platform
import subprocess
import sys
from pathlib import Path
from typing import Any

from .. import CHECKOUT


def hardware() -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    fields = {key.strip(): value.strip() for key, _, value in (s.partition(":") for s in lines)}
    flags = fields.get("flags", "").split()
    return {
        "cpu": fields.get("model name") or platform.processor() or platform.machine(),
        "simd": "avx512" if "avx512bw" in flags else "avx2" if "avx2" in flags else "baseline",
        "cores": len(os.sched_getaffinity(0))
        if hasattr(os, "sched_getaffinity")
        else os.cpu_count(),
        "system": platform.platform(),
    }


def load() -> float | None:
    """The one-minute load average: well above the cell's threads, the timing was not exclusive."""
    return round(os.getloadavg()[0], 2) if hasattr(os, "getloadavg") else None


def commit() -> str | None:
    """With "-dirty" if a tracked file has changed, other than the records and the docs."""

    def git(*arguments: str) -> str:
        done = subprocess.run(["git", *arguments], cwd=CHECKOUT, capture_output=True, text=True)
        return done.stdout.strip()

    try:
        name = git("rev-parse", "--short=12", "HEAD")
        changed = git("status", "--porcelain", "-uno", "--", ":!asv_bench/records", ":!docs")
    except OSError:
        return None
    return name + "-dirty" * bool(changed) if name else None


def gpu() -> dict[str, Any] | None:
    """The card that this process has used, and the most memory that torch has held on it."""
    torch = sys.modules.get("torch")
    if not torch or not torch.cuda.is_initialized():
        return None
    return {"name": torch.cuda.get_device_name(), "peak_mb": torch.cuda.max_memory_reserved() / 1e6}


def pin(threads: int) -> None:
    """Linux only. It numbers the physical cores first, and their siblings after them."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])


def peak_rss_mb() -> float | None:
    """Linux only. `ru_maxrss` will not do: it starts from the parent's peak, and VmHWM does not."""
    status = Path("/proc/self/status")
    for line in status.read_text().splitlines() if status.exists() else []:
        if line.startswith("VmHWM:"):
            return int(line.split()[1]) * 1024 / 1e6
    return None
