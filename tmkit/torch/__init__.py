"""Tsetlin machines as `torch.nn.Module`s, with the names and arguments of torchtsetlin's."""

from tmkit.base.extras import require_extra as _require_extra

_require_extra("torch", "tmkit.torch")

from tmkit import GraphBatch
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

__all__ = [
    "CoalescedSegmentationTsetlinMachine",
    "CoalescedTsetlinMachine",
    "Conv1dTsetlinMachine",
    "Conv3dCoalescedTsetlinMachine",
    "Conv3dRegressionTsetlinMachine",
    "Conv3dTsetlinMachine",
    "ConvCoalescedTsetlinMachine",
    "ConvRegressionTsetlinMachine",
    "ConvTsetlinMachine",
    "FuzzyTsetlinMachine",
    "GraphBatch",
    "GraphTsetlinMachine",
    "RegressionTsetlinMachine",
    "SegmentationTsetlinMachine",
    "SparseTsetlinMachine",
    "TsetlinMachine",
    "TsetlinMachineBase",
    "from_machine",
]
