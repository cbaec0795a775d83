"""`python -m tests.release.sanitize`: the C code under GCC's sanitizers, on Linux.

Each stage builds the packages into its own folder in build/, and tests them there.

- `memory` looks for bad addresses and undefined behaviour, and checks the cpu kernels' caches.
- `threads` looks for races by the rules of C. It therefore also finds a missing barrier that only
  a processor with a weaker order of memory, such as Arm, would punish.

With a stage's name only that one runs. Further arguments go to pytest in place of its usual tests.
"""

import os
import subprocess
import sys
from dataclasses import dataclass

from tests.release.copies import CPU, KERNEL_TESTS, build_copy
from tests.support.paths import ROOT

CASES = "tests/release/sanitized_cases.py"
TEAMS = [
    f"{CPU}/test_threads.py::test_lone_threads_finish_what_a_stalled_team_gives_up",
    f"{CPU}/test_threads.py::test_overlapping_calls_each_get_their_own_workers",
]


@dataclass(frozen=True)
class Stage:
    flags: str
    runtime: str
    variables: dict[str, str]
    tests: list[str]


STAGES = {
    "memory": Stage(
        # Python's own flags can have -fwrapv, under which no signed overflow is reported.
        "-fno-wrapv -fsanitize=address,undefined -fno-sanitize-recover=undefined"
        " -DTMKIT_CHECK_CACHES",
        "libasan.so",
        {
            # A short trace of each allocation and a small quarantine keep Python itself quick.
            "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:abort_on_error=1"
            ":malloc_context_size=2:quarantine_size_mb=16",
            "UBSAN_OPTIONS": "print_stacktrace=1:abort_on_error=1",
        },
        [
            CASES,
            *KERNEL_TESTS,
            *TEAMS,
            "tests/abi/test_native_bank.py",
            "tests/data/test_input.py",
            "tests/fuzz/test_configs.py",
            "tests/fuzz/test_machines.py",
            "tests/refit/test_descent.py",
            "tests/refit/test_hard_cases.py",
            "tests/refit/test_kernels.py",
            "tests/refit/test_words.py",
            # It is slow, and reaches no other C code.
            "--deselect=tests/refit/test_words.py::test_a_text_column_helps_or_is_left_alone",
            "tests/sharding/test_shards.py",
        ],
    ),
    "threads": Stage(
        "-fsanitize=thread",
        "libtsan.so",
        # Python and the libraries were built without it, so their own locking is out of its sight.
        {
            "TSAN_OPTIONS": "halt_on_error=1:abort_on_error=1:ignore_noninstrumented_modules=1"
            f":suppressions='{ROOT}/tests/release/harmless_races.txt'"
        },
        [
            f"{CASES}::test_the_loaded_code_is_instrumented",
            f"{CPU}/test_clause_outputs.py",
            f"{CPU}/test_graphs.py::test_a_team_passes_messages_together",
            f"{CPU}/test_kinds_fast_paths.py::test_a_team_offers_only_what_some_clause_lacks",
            f"{CPU}/test_kinds_fast_paths.py::test_threads_pass_fuzzy_outputs_on_between_turns",
            f"{CPU}/test_threads.py::test_a_member_pays_its_backlog_while_it_waits",
            *TEAMS,
        ],
    ),
}


def run_stage(name, arguments):
    stage, copy = STAGES[name], ROOT / "build" / f"sanitize-{name}" / "lib"
    build_copy(copy, CC="gcc", CFLAGS=f"-O1 -g1 {stage.flags}")
    # Python was built without either. The sanitizer must load first, and aborts on PyTorch's C++
    # exceptions unless it finds their runtime as it starts.
    runtimes = [
        subprocess.check_output(["gcc", f"-print-file-name={library}"], text=True).strip()
        for library in (stage.runtime, "libstdc++.so.6")
    ]
    variables = {"PYTHONPATH": str(copy), "LD_PRELOAD": " ".join(runtimes)}
    variables |= {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"} | stage.variables
    # A report goes to the descriptor as the process dies, so pytest must not capture that.
    command = [sys.executable, "-m", "pytest", "--capture=sys", "--exitfirst"]
    command += arguments or ["-n", "2", "--dist", "worksteal", *stage.tests]
    return subprocess.run(command, cwd=copy, env=os.environ | variables).returncode


def main(arguments):
    if arguments and arguments[0] not in STAGES:
        sys.exit(__doc__)
    for name in arguments[:1] or STAGES:
        if status := run_stage(name, arguments[1:]):
            sys.exit(status)


if __name__ == "__main__":
    main(sys.argv[1:])
