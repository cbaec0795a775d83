"""The trainer, its history and its callbacks."""

from tmkit.torch._callbacks import (
    Callback,
    CSVLogger,
    EarlyStopping,
    HyperparameterSchedule,
    LambdaCallback,
    ModelCheckpoint,
    ProgressLogger,
    StateSummaryLogger,
)
from tmkit.torch._history import History
from tmkit.torch._trainer import Trainer, evaluate, predict

__all__ = [
    "CSVLogger",
    "Callback",
    "EarlyStopping",
    "History",
    "HyperparameterSchedule",
    "LambdaCallback",
    "ModelCheckpoint",
    "ProgressLogger",
    "StateSummaryLogger",
    "Trainer",
    "evaluate",
    "predict",
]
