"""One measurement."""

from dataclasses import dataclass

from .workloads import WORKLOADS, Conv, Workload

MODES = ("seq", "batch", "b100")


@dataclass(frozen=True)
class Cell:
    """It is made in a process of its own."""

    bench: str
    library: str = "tmkit"
    epochs: int = 1
    mode: str = "seq"
    seed: int = 0  # also picks the split, and the order of the training rows
    threads: int = 1
    train_rows: int | None = None  # None is all
    test_rows: int | None = None
    gpu: bool = False  # tmkit's triton backend, or torchtsetlin on CUDA

    @property
    def work(self) -> Workload:
        return WORKLOADS[self.bench]

    @property
    def batch_size(self) -> int | None:
        usual = 16 if isinstance(self.work, Conv) else 32
        return {"seq": None, "batch": usual, "b100": 100}[self.mode]

    @property
    def name(self) -> str:
        parts = [
            self.bench,
            self.library,
            self.mode,
            self.gpu and "gpu",
            f"e{self.epochs}",
            self.train_rows and f"n{self.train_rows}",
            self.test_rows and f"m{self.test_rows}",
            f"t{self.threads}",
            f"s{self.seed}",
        ]
        return "_".join(part for part in parts if isinstance(part, str))
