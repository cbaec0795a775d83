"""The libraries under test, and what each can run."""

from dataclasses import dataclass

from .cells import MODES


@dataclass(frozen=True)
class Library:
    adapter: str  # a module of `adapters`
    pins: tuple[str, ...]  # pip's requirements, or Tsetlin.jl's commit
    models: str  # values of `Workload.model`, with spaces between
    modes: tuple[str, ...] = ("seq",)
    threaded: bool = False
    gpu: bool = False


PYTM, PARALLEL, TMU = "pyTsetlinMachine", "pyTsetlinMachineParallel", "tmu"
GREEN, JULIA = "green-tsetlin", "Tsetlin.jl"

_CLASSIC = "class-owned convolutional regression"

LIBRARIES = {
    "tmkit": Library(
        "tmkit",
        (),
        f"{_CLASSIC} coalesced sparse fuzzy segmentation",
        MODES,
        threaded=True,
        gpu=True,
    ),
    # The two cannot share an environment: their native libraries have the same name.
    PYTM: Library("pytsetlinmachine", ("pyTsetlinMachine==0.6.6", "numpy==2.4.6"), _CLASSIC),
    PARALLEL: Library(
        "pytsetlinmachine",
        ("pyTsetlinMachineParallel==0.2.1", "numpy==2.4.6"),
        _CLASSIC,
        threaded=True,
    ),
    # tmu 0.8.3 fails on NumPy 2. Its "CPU_sparse" platform has no active literals.
    TMU: Library("tmu", ("tmu==0.8.3", "numpy==1.26.4", "scipy==1.17.1"), f"{_CLASSIC} coalesced"),
    # Its convolutional class is unfinished: it is not exported, and its trainer raises an error.
    # On class-owned benchmarks it shares one pool of clauses, so it is no peer there.
    GREEN: Library(
        "green_tsetlin",
        ("green-tsetlin==1.1.0", "numpy==2.4.6"),
        "class-owned coalesced sparse",
        threaded=True,
    ),
    "torchtsetlin": Library(
        "torchtsetlin",
        ("torchtsetlin==0.5.0", "torch==2.13.0", "numpy==2.4.6"),
        f"{_CLASSIC} coalesced segmentation",
        MODES,
        threaded=True,
        gpu=True,
    ),
    JULIA: Library(
        "tsetlin_jl", ("0404454bab6144ee60ddc41f6f08949470aa960d",), "fuzzy", threaded=True
    ),
}
