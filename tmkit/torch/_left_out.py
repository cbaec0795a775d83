"""What to use in place of the names of torchtsetlin that tmkit.torch does not have."""

from collections.abc import Callable, Mapping
from typing import NoReturn

from tmkit import TmkitError


class LeftOutError(TmkitError, ImportError):
    """Not an AttributeError, whose message `from ... import` would replace."""


def refusing(module: str, advice: Mapping[str, str]) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`. Each key of `advice` lists the names that it is for."""

    def refuse(name: str) -> NoReturn:
        for names, instead in advice.items():
            if name in names.split():
                raise LeftOutError(f"{module} leaves out torchtsetlin's {name}. Use {instead}.")
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return refuse
