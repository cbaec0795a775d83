"""Each header of the cpu kernels compiles alone, and includes only the folders below its own."""

import platform
import re
import subprocess

import pytest

from tests.support.checked_kernels import INCLUDES, KERNELS
from tests.support.processes import CC

SHARED = {"base", "threads", "sites", "learning", "voting"}
MAY_INCLUDE = {
    "base": set(),
    "threads": {"base"},
    "sites": {"base"},
    "learning": {"base", "threads"},
    "voting": {"base"},
    "standard": SHARED,
    "sparse": SHARED,
    "fuzzy": SHARED,
}
SOURCES = {
    path.relative_to(KERNELS).as_posix(): path.read_text() for path in KERNELS.glob("*/**/*.[ch]")
}
HEADERS = sorted(name for name in SOURCES if name.endswith(".h"))
STRICT = ["-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-Wno-unused-function", *INCLUDES]
X86_LEVELS = {
    "avx2": ["-DLEVEL=LEVEL_AVX2", "-march=haswell"],
    "avx512": ["-DLEVEL=LEVEL_AVX512", "-march=skylake-avx512"],
}


def includes_of(name):
    return [each for each in re.findall(r'#include "(.+)"', SOURCES[name]) if each != "tmkit_abi.h"]


def compile_alone(headers, flags, folder):
    sources = [folder / name.replace("/", "-").replace(".h", ".c") for name in headers]
    for name, source in zip(headers, sources, strict=True):
        source.write_text(f'#include "{name}"\n' * 2)  # twice, to try its guard
    done = subprocess.run([*CC, *STRICT, *flags, *sources], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_each_header_compiles_alone(tmp_path):
    compile_alone(HEADERS, [], tmp_path)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these levels are for x86-64")
@pytest.mark.parametrize("level", X86_LEVELS)
def test_so_does_each_that_differs_between_levels(level, tmp_path):
    differing = [name for name in HEADERS if re.search(r"\bLEVEL\b", SOURCES[name])]
    assert "base/simd.h" in differing
    compile_alone(differing, X86_LEVELS[level], tmp_path)


def test_the_root_has_only_the_levels_and_their_table():
    names = {path.name for path in KERNELS.iterdir()}
    assert names == {"baseline.c", "avx2.c", "avx512.c", "table.h", *MAY_INCLUDE}


def test_includes_go_only_to_lower_folders():
    for name in SOURCES:
        folder = name.split("/")[0]
        for included in includes_of(name):
            assert included in SOURCES, f"{name} must name {included} from the kernels' root"
            assert included.split("/")[0] in {folder, *MAY_INCLUDE[folder]}, (name, included)


def test_what_makes_planes_knows_no_bank():
    assert not [name for name in SOURCES if name.startswith("sites/") and "bank *" in SOURCES[name]]
