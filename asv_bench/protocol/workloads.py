"""What is trained. B1 to B10 have the settings of torchtsetlin's benchmark protocol."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

Array = NDArray[Any]

VOID = 11  # CamVid's label for a pixel of no class; the classes are 0 to VOID - 1


class Split(NamedTuple):
    """One run's data: uint8 bits, and labels, label maps or real targets.

    The bits are (rows, features), or (rows, channels, *axes) for a `Windowed` workload.
    """

    x_train: Array
    y_train: Array
    x_test: Array
    y_test: Array


@dataclass(frozen=True)
class Workload:
    """A data set and a model, in tmkit's terms. Each adapter translates them for its library."""

    dataset: str
    output: Literal["class_owned", "coalesced", "regression"]
    n_clauses: int  # per class for class_owned, otherwise in all
    T: int
    s: float
    boost: bool = True
    weighted: bool = False  # a coalesced model always is
    budget: int | None = None
    focused: bool = False

    @property
    def metric(self) -> str:
        return "rmse" if self.output == "regression" else "accuracy"

    @property
    def model(self) -> str:
        """What a library must have to run it."""
        return self.output.replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class Sparse(Workload):
    """Its libraries are given SciPy CSR matrices."""

    active_literals: int
    lower_threshold: int
    max_clause_size: int
    dynamic: bool

    @property
    def model(self) -> str:
        return "sparse"


@dataclass(frozen=True, kw_only=True)
class Fuzzy(Workload):
    """`s` stands for the fuzzy-pattern machine's S. Its libraries are given packed rows."""

    L: int
    LF: int
    include_limit: int = 128
    one_team: bool = False  # two classes share `n_clauses`, half for each

    @property
    def model(self) -> str:
        return "fuzzy"


@dataclass(frozen=True, kw_only=True)
class Windowed(Workload):
    patch_size: int  # on every axis


@dataclass(frozen=True)
class Conv(Windowed):
    """Stride 1 and position bits, which is all that tmu offers."""

    @property
    def model(self) -> str:
        return "convolutional"


@dataclass(frozen=True, kw_only=True)
class Segmentation(Windowed):
    """The pixels of a step's images are shuffled, and those labelled VOID are ignored."""

    position_bits: int  # per axis
    balance_floor: float  # the least chance that a pixel of a common class takes part
    images_per_step: int = 32
    patches_per_commit: int | None = None  # None is sequential feedback

    @property
    def metric(self) -> str:
        return "mean_iou"

    @property
    def model(self) -> str:
        return "segmentation"


def _coalesced(n_clauses: int) -> Workload:
    """B6 is green-tsetlin's own benchmark, so every side uses that library's focused sampling."""
    return Workload(
        "mnist_resplit", "coalesced", n_clauses, n_clauses // 4, s=3.0, budget=20, focused=True
    )


# Its encoding and settings were chosen on the validation images.
_CAMVID = Segmentation(
    "camvid",
    "class_owned",
    200,
    T=1000,
    s=10.0,
    weighted=True,
    patch_size=3,
    position_bits=15,
    balance_floor=0.1,
)

# The sizes are those of the sparse machine's paper.
TIMED_SPARSE = Sparse(
    "subj_5000",
    "coalesced",
    1000,
    T=2000,
    s=2.0,
    focused=True,
    active_literals=80,
    lower_threshold=40,
    max_clause_size=75,
    dynamic=True,
)

WORKLOADS = {
    "B1": Workload("noisy_xor", "class_owned", 10, T=15, s=3.9, boost=False),
    "B2": Conv("noisy_xor_2d", "class_owned", 40, T=60, s=3.9, boost=False, patch_size=2),
    "B3": Workload("breast_cancer", "class_owned", 800, T=40, s=5.0),
    "B4": Workload("mnist", "class_owned", 2000, T=50, s=10.0),
    "B5": Workload("mnist", "class_owned", 2000, T=5000, s=10.0, weighted=True),
    "B6": _coalesced(2000),
    **{f"B6-{n_clauses}": _coalesced(n_clauses) for n_clauses in (10, 100, 500, 1000, 5000)},
    "B7": Conv("mnist_images", "class_owned", 2000, T=5000, s=5.0, weighted=True, patch_size=10),
    "B8": Conv("fashion_mnist", "class_owned", 2000, T=5000, s=5.0, weighted=True, patch_size=10),
    "B9": Workload("imdb", "class_owned", 10_000, T=8000, s=10.0, weighted=True),
    "B10": Workload("california_housing", "regression", 1000, T=5000, s=2.75, weighted=True),
    "SUBJ": TIMED_SPARSE,
    # A quick way past 98% on MNIST, chosen on 10,000 held-out training rows. It takes six epochs.
    "MNIST-98": Conv(
        "mnist_images", "class_owned", 400, T=500, s=5.0, weighted=True, patch_size=10
    ),
    "Fuzzy-200": Fuzzy("mnist", "class_owned", 200, T=28, s=200, L=16, LF=8),
    "Fuzzy-20": Fuzzy("mnist", "class_owned", 20, T=20, s=200, L=150, LF=75, include_limit=240),
    # These two have the settings of Tsetlin.jl's examples.
    "Fuzzy-Fashion": Fuzzy(
        "fashion_mnist_wide", "class_owned", 20, T=100, s=700, L=200, LF=200, include_limit=230
    ),
    "Fuzzy-IMDb": Fuzzy(
        "imdb_wide", "class_owned", 2, T=18, s=1000, L=64, LF=64, include_limit=220, one_team=True
    ),
    # Its encoding and settings were chosen by cross-validation on the training series.
    "ItalyPowerDemand": Conv("italy_power_demand", "class_owned", 200, T=25, s=3.0, patch_size=6),
    "CamVid": _CAMVID,
    # What torchtsetlin can finish on a CPU: a few images, and its default commits of 128 pixels.
    "CamVid-sample": replace(_CAMVID, dataset="camvid_sample", patches_per_commit=128),
}
