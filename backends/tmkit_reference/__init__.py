"""The reference backend: the definition of the standard bank, and no kernels. It is slow."""

from tmkit.plugin import (
    Backend,
    BackendOptions,
    BankSpec,
    ClauseBank,
    ConfigError,
    StandardAutomata,
    hookimpl,
)

TMKIT_ABI_VERSION = 1


class ReferenceBackend(Backend):
    """Plain NumPy, which defines the results that every other backend must give bit for bit.

    It is slow, and meant for tests and for reading.
    """

    name = "reference"

    def __init__(self, options: BackendOptions) -> None:
        if options.device not in (None, "cpu"):
            raise ConfigError(f"The reference backend cannot use the device {options.device!r}.")

    def create_bank(self, spec: BankSpec) -> ClauseBank:
        return StandardAutomata(spec)


@hookimpl
def tmkit_backends() -> list[type[Backend]]:
    return [ReferenceBackend]
