"""The defaults of three slots: flat input, the standard bank and the standard feedback policy."""

from tmkit.plugin import (
    BankKind,
    FeedbackPolicy,
    InputLayer,
    StandardKind,
    StandardPolicy,
    hookimpl,
)
from tmkit_standard.flat import FlatInput

TMKIT_ABI_VERSION = 1


@hookimpl
def tmkit_inputs() -> list[type[InputLayer]]:
    return [FlatInput]


@hookimpl
def tmkit_banks() -> list[type[BankKind]]:
    return [StandardKind]


@hookimpl
def tmkit_policies() -> list[type[FeedbackPolicy]]:
    return [StandardPolicy]
