"""`make sanitize`: the C code under AddressSanitizer and UndefinedBehaviorSanitizer, with GCC.

The packages are built into build/sanitize and tested there, so the normal build is left alone.
That build also checks the cpu kernels' caches after every commit.
Arguments go to pytest in place of the usual tests.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build" / "sanitize"
COPY = BUILD / "lib"

# Python's own flags can have -fwrapv, under which no signed overflow is reported.
FLAGS = "-O1 -g1 -fno-wrapv -fsanitize=address,undefined -fno-sanitize-recover=undefined"
FLAGS += " -DTMKIT_CHECK_CACHES"
TESTS = [
    "tests/backends/cpu/sanitized_cases.py",
    "tests/backends/cpu/test_equals_reference.py",
    "tests/backends/cpu/test_rows_fast_paths.py",
    "tests/backends/cpu/test_prediction.py",
    "tests/backends/cpu/test_kinds.py",
    "tests/backends/cpu/test_windows.py",
    "tests/backends/cpu/test_graphs.py",
    "tests/backends/cpu/test_gather.py",
    "tests/backends/cpu/test_kinds_anywhere.py",
    "tests/backends/cpu/test_plugin_rules.py",
    "tests/abi/test_native_bank.py",
    "tests/data/test_input.py",
    "tests/sharding/test_shards.py",
    "tests/fuzz/test_machines.py",
    "tests/fuzz/test_configs.py",
]


def build():
    places = ["--build-base", BUILD, "--build-lib", COPY]
    command = [sys.executable, "setup.py", "--quiet", "build", *places]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"CC": "gcc", "CFLAGS": FLAGS}, check=True)
    # pytest puts the folder that holds the tests first on the path.
    shutil.rmtree(COPY / "tests", ignore_errors=True)
    shutil.copytree(ROOT / "tests", COPY / "tests")
    shutil.copy(ROOT / "pyproject.toml", COPY)


def run_tests(arguments):
    # Python was built without either. ASan must load first, and aborts on PyTorch's C++ exceptions
    # unless it finds their runtime as it starts.
    runtimes = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so.6")
    ]
    variables = {
        "PYTHONPATH": str(COPY),
        "LD_PRELOAD": " ".join(runtimes),
        # A short trace of each allocation and a small quarantine keep Python itself quick.
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:abort_on_error=1"
        ":malloc_context_size=2:quarantine_size_mb=16",
        "UBSAN_OPTIONS": "print_stacktrace=1:abort_on_error=1",
        "OMP_NUM_THREADS": "2",
    }
    # A report goes to the descriptor as the process dies, so pytest must not capture that.
    command = [sys.executable, "-m", "pytest", "--capture=sys", "--exitfirst", *arguments]
    return subprocess.run(command, cwd=COPY, env=os.environ | variables).returncode


if __name__ == "__main__":
    build()
    sys.exit(run_tests(sys.argv[1:] or ["-n", "2", "--dist", "worksteal", *TESTS]))
