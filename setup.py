"""Builds the extension modules. Everything else is in pyproject.toml."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

ABI_FOLDER = "tmkit/include"
ABI_HEADER = f"{ABI_FOLDER}/tmkit_abi.h"
PACKING = "tmkit/data/pack_bytes.h"
KERNELS = Path("backends/tmkit_cpu/kernels")
OPENMP_PROBE = "#include <omp.h>\nint probe(void) { return omp_get_max_threads(); }\n"


def compile_flags(optimisation: str) -> list[str]:
    """They come after CFLAGS, and so give way where those ask for a build to debug.

    -O2 is no such wish: conda and the Linux distributions export it for every package.
    """
    asked = os.getenv("CFLAGS", "").split()
    unoptimised = not {"-O0", "-O1", "-Og"}.isdisjoint(asked)
    symbols = any(flag.startswith("-g") for flag in asked)
    return [optimisation] * (not unoptimised) + ["-g0"] * (not symbols)


native_bank = Extension(
    "tmkit.abi._native",
    ["tmkit/abi/_native.pyx"],
    include_dirs=[ABI_FOLDER, "tmkit/data"],
    depends=[ABI_HEADER, PACKING],
    extra_compile_args=compile_flags("-O1"),  # glue code, where only the build time shows
)
native_bytes = Extension(
    "tmkit.data._pack_bytes",
    ["tmkit/data/_pack_bytes.pyx"],
    include_dirs=["tmkit/data"],
    depends=[PACKING],
    extra_compile_args=compile_flags("-O2"),
)
refit_kernels = Extension(
    "tmkit.refit._kernels",
    ["tmkit/refit/_kernels.pyx"],
    include_dirs=["tmkit/refit"],
    depends=["tmkit/refit/planes.h", "tmkit/refit/votes.h"],
    # A fused multiply and add rounds once, and so would give another model on another processor.
    extra_compile_args=[*compile_flags("-O3"), "-ffp-contract=off"],
)
cpu_kernels = Extension(
    "tmkit_cpu._kernels",
    ["backends/tmkit_cpu/_kernels.pyx", *sorted(map(str, KERNELS.rglob("*.c")))],
    include_dirs=[ABI_FOLDER, str(KERNELS)],
    depends=[ABI_HEADER, *sorted(map(str, KERNELS.rglob("*.h")))],
    # No -march: each kernel file names its own instruction set, and one is chosen at run time.
    extra_compile_args=compile_flags("-O3"),
)


class BuildWithOpenMP(build_ext):
    """Adds OpenMP if the compiler can link with it, unless TMKIT_NO_OPENMP is set."""

    def build_extension(self, ext: Extension) -> None:
        if ext.name == cpu_kernels.name and not os.getenv("TMKIT_NO_OPENMP") and self.has_openmp():
            ext.extra_compile_args.append("-fopenmp")
            ext.extra_link_args.append("-fopenmp")
        super().build_extension(ext)

    def build_extensions(self) -> None:
        # setuptools compiles an extension's files one after another, and each level takes long.
        compile_files = self.compiler.compile

        def compile_at_once(sources: list[str], *args: Any, **options: Any) -> list[str]:
            with ThreadPoolExecutor() as pool:
                objects = pool.map(lambda file: compile_files([file], *args, **options), sources)
                return [path for paths in objects for path in paths]

        self.compiler.compile = compile_at_once
        super().build_extensions()

    def has_openmp(self) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text(OPENMP_PROBE)
            try:
                objects = self.compiler.compile([str(source)], folder, extra_postargs=["-fopenmp"])
                # Linked as the extension will be: the command for programs leaves out LDFLAGS.
                self.compiler.link_shared_object(
                    objects, "probe.so", folder, extra_postargs=["-fopenmp"]
                )
            except (CompileError, LinkError):
                return False
        return True


setup(
    ext_modules=cythonize(
        [native_bank, native_bytes, refit_kernels, cpu_kernels], build_dir="build/cython"
    ),
    cmdclass={"build_ext": BuildWithOpenMP},
)
