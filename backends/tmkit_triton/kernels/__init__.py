"""The Triton kernels. They use integers only, and must run compiled and interpreted alike.

- Triton 3.6's interpreter has no `for` over a run-time bound and no `~` on unsigned integers.
- The interpreter mistypes a comparison of scalars when it is broadcast into a mask: use `if`.
- One program owns a clause while it learns, so no atomic touches the automata or the weights.
- The threads of a program may hold copies of one value, so a barrier comes between loading an
  address and storing to it. The interpreter would not show the race, but the PTX runner does.
- Whatever is multiplied into an address is widened to 64 bits first.
"""

import inspect
from collections.abc import Callable
from typing import Any

import triton


def kernel(function: Callable[..., None]) -> Any:
    """An entry point. Only `_ptr` and `_stride` arguments are specialised on their values.

    Triton would otherwise compile a variant whenever a count is 1 or a multiple of 16, and that
    could happen in the middle of a graph capture.
    """
    names = [name for name in inspect.signature(function).parameters if not name.isupper()]
    counts = [name for name in names if not name.endswith(("_ptr", "_stride"))]
    return triton.jit(function, do_not_specialize=counts)


def inline(function: Callable[..., Any]) -> Any:
    """A function that kernels call."""
    return triton.jit(function)
