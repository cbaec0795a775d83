"""The hooks of a plugin. Each returns the classes that it adds to one slot."""

from collections.abc import Sequence

import pluggy

from tmkit.abi.backends import Backend, Kernels
from tmkit.abi.contracts import Contract
from tmkit.base.options import BackendOptions, BankOptions, FeedbackOptions, Options
from tmkit.core.protocols import BankKind, FeedbackPolicy, InputLayer, OutputLayer

hookspec = pluggy.HookspecMarker("tmkit")
hookimpl = pluggy.HookimplMarker("tmkit")


@hookspec
def tmkit_inputs() -> Sequence[type[InputLayer]]:
    """Types for the `input` slot."""
    raise NotImplementedError


@hookspec
def tmkit_banks() -> Sequence[type[BankKind]]:
    """Types for the `bank` slot."""
    raise NotImplementedError


@hookspec
def tmkit_outputs() -> Sequence[type[OutputLayer]]:
    """Types for the `output` slot."""
    raise NotImplementedError


@hookspec
def tmkit_policies() -> Sequence[type[FeedbackPolicy]]:
    """Types for the `feedback` slot."""
    raise NotImplementedError


@hookspec
def tmkit_backends() -> Sequence[type[Backend]]:
    """Types for the `backend` slot."""
    raise NotImplementedError


@hookspec
def tmkit_kernels() -> Sequence[type[Kernels]]:
    """Fast banks, each for one bank kind on one backend."""
    raise NotImplementedError


CONTRACTS = {
    "input": Contract("tmkit_inputs", InputLayer, Options, "n_features prepare"),
    "bank": Contract(
        "tmkit_banks",
        BankKind,
        BankOptions,
        "memory_needed create initial_state checked_state rule included_mask",
    ),
    "output": Contract(
        "tmkit_outputs",
        OutputLayer,
        Options,
        "n_clauses n_outputs margin reset state load_state encode_targets votes voters learn "
        "predict score clause_info",
    ),
    "feedback": Contract("tmkit_policies", FeedbackPolicy, FeedbackOptions, "select"),
    "backend": Contract("tmkit_backends", Backend, BackendOptions, "create_bank"),
    "kernels": Contract("tmkit_kernels", Kernels, None, "create"),
}
