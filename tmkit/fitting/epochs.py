"""The body of `fit`: epochs, the progress bar, validation and callbacks."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tmkit.base.arguments import require_whole
from tmkit.base.errors import ConfigError

Record = dict[str, Any]
Callback = Callable[[Any, Record], object]


def check_fit_arguments(epochs: object, callbacks: Any, validation: object) -> list[Callback]:
    """Refuse them before anything is learned, and return the callbacks as a list."""
    require_whole(epochs, "epochs", lowest=0)
    if validation is not None and not (
        isinstance(validation, tuple | list) and len(validation) == 2
    ):
        raise ConfigError("validation must be a pair, (x, y).")
    if callbacks is None:
        return []
    listed = list(callbacks) if isinstance(callbacks, Iterable) else [callbacks]
    if not all(map(callable, listed)):
        raise ConfigError("Each callback must be a function of (machine, record).")
    return listed


def run_epochs(
    machine: Any,
    epochs: int,
    n_rows: int | None,
    learn_epoch: Callable[[Callable[[int], object]], int],
    validate: Callable[[], dict[str, float]],
    callbacks: Sequence[Callback],
    progress: bool | None,
) -> list[Record]:
    """`learn_epoch` reports the rows that it has done and returns the epoch's number."""
    history: list[Record] = []
    with progress_bar(epochs and n_rows and epochs * n_rows, progress) as bar:
        for _ in range(epochs):
            began = time.perf_counter()
            number = learn_epoch(bar.update if bar is not None else lambda rows: None)
            record: Record = {"epoch": number, "seconds": time.perf_counter() - began}
            scores = {f"val_{name}": value for name, value in validate().items()}
            history.append(record | scores)
            if bar is not None:
                bar.set_postfix({"epoch": number, **scores})
            # Every callback sees the last epoch, also those after the one that stops.
            if any([_says_stop(callback(machine, history[-1])) for callback in callbacks]):  # noqa: C419
                break
    return history


def _says_stop(result: Any) -> bool:
    """Only a Boolean does, be it NumPy's or PyTorch's: a lambda returns whatever `write` does."""
    return result is True or (getattr(result, "shape", None) == () and result.item() is True)


@contextmanager
def progress_bar(total: int | None, wanted: bool | None, name: str | None = None) -> Iterator[Any]:
    if wanted is None:
        wanted = sys.stderr is not None and sys.stderr.isatty()
    if not wanted or total == 0:
        yield None
        return
    from tqdm import tqdm

    with tqdm(total=total, desc=name, unit=" rows", unit_scale=True, dynamic_ncols=True) as bar:
        yield bar
