"""`python -m tests.release.arm`: 64-bit Arm gives the same bits as this computer.

It unpacks Debian's arm64 Python and PyPI's aarch64 wheels into build/arm, and cross-compiles tmkit
with setup.py. That build has no OpenMP, as on macOS. The same tests then run here and under qemu,
where they must pass and see the same arrays and saved files (see same_bits.py).

It needs Debian with the packages in NEEDED, and no root. Arguments go to pytest in place of the
usual tests. qemu keeps this computer's order of memory accesses, so a missing barrier goes unseen.
"""

import compileall
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata

from tests.release.copies import KERNEL_TESTS, build_copy
from tests.support.paths import ROOT

BUILD = ROOT / "build" / "arm"
SYSTEM, WHEELS, COPY = BUILD / "system", BUILD / "wheels", BUILD / "lib"

COMPILER, QEMU = "aarch64-linux-gnu-gcc", "qemu-aarch64"
NEEDED = "gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user"
PROCESSOR = "neoverse-n1"  # qemu's default signs every return address, which is slow to emulate
ARM_PACKAGES = ["python3-minimal", "libpython3-dev", "libstdc++6"]
FOR_THE_TESTS = ["hypothesis", "networkx", "opencv-python-headless", "Pillow", "pytest"]
OWN_PYTHON = "{}.{}".format(*sys.version_info)

TESTS = [
    "tests/release/arm_cases.py",
    *KERNEL_TESTS,
    "tests/refit/test_kernels.py",
    "tests/compat/test_migrations.py",
    "tests/core/test_model_file.py::test_kept_files_vote_and_learn_as_they_did",
    "tests/estimators/test_files.py::test_kept_estimators_predict_and_learn_as_they_did",
]


def run(*command, **options):
    subprocess.run(list(map(str, command)), check=True, **options)


def require_tools():
    missing = [tool for tool in ("apt-get", "dpkg-deb", COMPILER, QEMU) if not shutil.which(tool)]
    if not missing:
        probe = subprocess.run(
            [COMPILER, "-E", "-"], input=b"#include <stdio.h>", capture_output=True
        )
        missing = ["the C headers for Arm"] if probe.returncode else []
    if missing:
        sys.exit(
            f"The check on Arm cannot find {', '.join(missing)}. It runs on Debian, after:\n"
            f"    apt-get install {NEEDED}"
        )


def unpack_python():
    """Returns its version. apt keeps its lists in build/arm, and installs nothing."""
    if not SYSTEM.exists():
        apt, draft = BUILD / "apt", BUILD / "unpacking"
        for folder in apt / "lists/partial", apt / "archives/partial":
            folder.mkdir(parents=True, exist_ok=True)
        (apt / "status").touch()
        settings = {
            "APT::Architecture": "arm64",
            "APT::Architectures": "arm64",
            "Dir::State": apt,
            "Dir::State::status": apt / "status",
            "Dir::Cache": apt,
        }
        apt_get = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
        run(*apt_get, "update")
        run(*apt_get, "install", "--download-only", "--no-install-recommends", *ARM_PACKAGES)
        for package in sorted(apt.glob("archives/*.deb")):
            run("dpkg-deb", "--extract", package, draft)
        if not (draft / "lib").exists():  # from Debian 13 on
            (draft / "lib").symlink_to("usr/lib")
        compile_bytecode(draft / "usr/lib" / f"python{OWN_PYTHON}")
        draft.rename(SYSTEM)
        shutil.rmtree(apt)
    return (SYSTEM / "usr/bin/python3").resolve().name.removeprefix("python")


def install_wheels(python):
    """This computer's versions, so that only the processor differs, if they suit that Python."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = project["dependencies"] + FOR_THE_TESTS
    if python == OWN_PYTHON:
        names = [re.match(r"[\w-]+", each)[0] for each in wanted]
        wanted = [f"{name}=={metadata.version(name)}" for name in names]
    record, listed = WHEELS / "wanted.txt", "\n".join(wanted)
    if record.exists() and record.read_text() == listed:
        return
    shutil.rmtree(WHEELS, ignore_errors=True)
    platforms = [f"--platform=manylinux{tag}_aarch64" for tag in ("2014", "_2_28", "_2_34")]
    target = ["--target", WHEELS, "--python-version", python, "--only-binary=:all:", *platforms]
    run(sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", *target, *wanted)
    if python == OWN_PYTHON:
        compile_bytecode(WHEELS)
    record.write_text(listed)


def compile_bytecode(folder):
    """It is the same on every processor, and takes ten times as long to make under qemu."""
    if folder.exists():
        compileall.compile_dir(folder, quiet=2, rx=re.compile(r"/tests/|/test_"), workers=0)


def cross_compile(python):
    headers = SYSTEM / "usr/include"
    build_copy(
        COPY,
        CC=COMPILER,
        LDSHARED=f"{COMPILER} -shared",
        CFLAGS=f"-O2 -fwrapv -I{headers}/python{python} -idirafter {headers}",  # as Debian's Python
        LDFLAGS="",
        SETUPTOOLS_EXT_SUFFIX=".so",
        TMKIT_NO_OPENMP="1",
    )
    if python == OWN_PYTHON:
        compile_bytecode(COPY)


def run_tests(name, python, folder, arguments, **variables):
    """Returns their digests, or None if one fails. The output is shown only then."""
    digests, log = BUILD / f"{name}.json", BUILD / f"{name}.log"
    digests.unlink(missing_ok=True)
    options = ["-p", "tests.release.same_bits", "-p", "no:cacheprovider", f"--digests={digests}"]
    options += ["-m", "not hypothesis", "--quiet", "--durations=20"]  # its draws are not portable
    variables |= {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}
    with log.open("w") as output:
        done = subprocess.run(
            [*python, "-m", "pytest", *options, *arguments],
            cwd=folder,
            env=os.environ | variables,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    report = log.read_text().strip()
    print(f"{name}: {report if done.returncode else report.splitlines()[-1]}", flush=True)
    return None if done.returncode else json.loads(digests.read_text())


def run_on_both(arguments):
    """The digests of this computer and of Arm, whose tests are shared among the cores."""
    emulated = [QEMU, "-cpu", PROCESSOR, "-L", SYSTEM, SYSTEM / "usr/bin/python3"]
    paths = {"PYTHONHOME": str(SYSTEM / "usr"), "PYTHONPATH": f"{COPY}:{WHEELS}"}
    n_parts = min(4, len(os.sched_getaffinity(0)))
    with ThreadPoolExecutor(1 + n_parts) as pool:
        runs = [pool.submit(run_tests, "native", [sys.executable], ROOT, arguments)]
        for part in range(1, n_parts + 1):
            own = [f"--part={part}/{n_parts}", *arguments]
            runs.append(pool.submit(run_tests, f"arm-{part}", emulated, COPY, own, **paths))
    native, *parts = results = [each.result() for each in runs]
    if None in results:
        sys.exit("Some tests failed.")
    return native, {test: digests for part in parts for test, digests in part.items()}


def differences(native, arm):
    """A line for each test of Arm's that differs. This computer may have more, for its levels."""
    for test, digests in arm.items():
        if differing := set(digests).symmetric_difference(native.get(test, ["no such test"])):
            names = sorted({each.rpartition(": ")[0] or each for each in differing})
            yield f"{test} differs on Arm: {', '.join(names[:3])}"


def main(arguments):
    require_tools()
    python = unpack_python()
    install_wheels(python)
    cross_compile(python)
    native, arm = run_on_both(arguments or TESTS)
    if found := list(differences(native, arm)):
        sys.exit("\n".join(found))
    if not (n_arrays := sum(map(len, arm.values()))):
        sys.exit("These tests compared no arrays.")
    print(f"Arm gives the same bits: {n_arrays:,} arrays and files in {len(arm):,} tests.")


if __name__ == "__main__":
    main(sys.argv[1:])
