"""Tsetlin machines as PyTorch modules, with the names and arguments of torchtsetlin's."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

from tmkit.base.extras import require_extra as _require_extra

_require_extra("torch", "tmkit.torch")

from tmkit import GraphBatch
from tmkit import __version__ as __version__
from tmkit.torch import data, metrics
from tmkit.torch._banks import FuzzyTsetlinMachine, SparseTsetlinMachine
from tmkit.torch._base import TsetlinMachineBase
from tmkit.torch._classifiers import CoalescedTsetlinMachine, TsetlinMachine
from tmkit.torch._conv import (
    Conv1dTsetlinMachine,
    Conv3dCoalescedTsetlinMachine,
    Conv3dRegressionTsetlinMachine,
    Conv3dTsetlinMachine,
    ConvCoalescedTsetlinMachine,
    ConvRegressionTsetlinMachine,
    ConvTsetlinMachine,
)
from tmkit.torch._from_machine import from_machine
from tmkit.torch._graph import GraphTsetlinMachine
from tmkit.torch._regression import RegressionTsetlinMachine
from tmkit.torch._segmentation import (
    CoalescedSegmentationTsetlinMachine,
    SegmentationTsetlinMachine,
)
from tmkit.torch.train import (
    Callback,
    CSVLogger,
    EarlyStopping,
    History,
    HyperparameterSchedule,
    LambdaCallback,
    ModelCheckpoint,
    ProgressLogger,
    StateSummaryLogger,
    Trainer,
    evaluate,
    predict,
)
from tmkit.torch.utils import seed_everything

if TYPE_CHECKING:
    from tmkit.torch import interpret

__all__ = [
    "CSVLogger",
    "Callback",
    "CoalescedSegmentationTsetlinMachine",
    "CoalescedTsetlinMachine",
    "Conv1dTsetlinMachine",
    "Conv3dCoalescedTsetlinMachine",
    "Conv3dRegressionTsetlinMachine",
    "Conv3dTsetlinMachine",
    "ConvCoalescedTsetlinMachine",
    "ConvRegressionTsetlinMachine",
    "ConvTsetlinMachine",
    "EarlyStopping",
    "FuzzyTsetlinMachine",
    "GraphBatch",
    "GraphTsetlinMachine",
    "History",
    "HyperparameterSchedule",
    "LambdaCallback",
    "ModelCheckpoint",
    "ProgressLogger",
    "RegressionTsetlinMachine",
    "SegmentationTsetlinMachine",
    "SparseTsetlinMachine",
    "StateSummaryLogger",
    "Trainer",
    "TsetlinMachine",
    "TsetlinMachineBase",
    "data",
    "evaluate",
    "from_machine",
    "interpret",
    "metrics",
    "predict",
    "seed_everything",
]


def __getattr__(name: str) -> Any:
    # These load on first use: `interpret` needs pandas, and `viz` an extra.
    if name not in ("functional", "interpret", "models", "viz"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _import_module(f"{__name__}.{name}")
