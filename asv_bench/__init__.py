"""Benchmarks of tmkit. They run from a checkout and are not part of the distribution.

| Package | Holds |
|---|---|
| `protocol` | The comparison with other libraries |
| `studies` | The other measurements |
| `records` | What the protocol and the studies measured, as JSON |
| `report` | The manual's tables and pictures, made from the records |
| `ptx` | Runs the compiled GPU kernels on the CPU, for a study and for the tests |
| `data` | The data sets of the protocol and the studies |
| `benchmarks` | The suite that asv tracks from commit to commit |
"""

from pathlib import Path

PROGRAM = "python -m asv_bench"
BENCH_DIR = Path(__file__).resolve().parent
CHECKOUT = BENCH_DIR.parent


class BenchmarkError(Exception):
    """A problem that the user can mend, reported without a traceback."""
