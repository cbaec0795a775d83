"""What a trainer logged, by epoch."""

import math
from typing import Any

from tmkit import ConfigError

Logs = dict[str, Any]


def is_minimized(key: str, mode: str) -> bool:
    if mode not in ("min", "max"):
        raise ConfigError(f"mode must be 'min' or 'max', not {mode!r}.")
    if mode == "max" and key.endswith(("_mae", "_rmse")):
        raise ConfigError(f"A lower {key} is better, so pass mode='min'.")
    return mode == "min"


class History:
    """What a trainer logged. ``history[key]`` has a value for each epoch, or None if it had none.

    Attributes
    ----------
    epochs : list of dict
        Each epoch's logs.
    """

    def __init__(self) -> None:
        self.epochs: list[Logs] = []

    def append(self, logs: Logs) -> None:
        """Add an epoch's logs."""
        self.epochs.append(dict(logs))

    def keys(self) -> list[str]:
        """The names of all that was logged."""
        return list(dict.fromkeys(key for logs in self.epochs for key in logs))

    def __len__(self) -> int:
        return len(self.epochs)

    def __contains__(self, key: object) -> bool:
        return any(key in logs for logs in self.epochs)

    def __getitem__(self, key: str) -> list[Any]:
        if key not in self:
            raise KeyError(f"Nothing was logged as {key!r}. The history has {self.keys()}.")
        return [logs.get(key) for logs in self.epochs]

    def __repr__(self) -> str:
        return f"<History of {len(self)} epochs: {', '.join(self.keys())}>"

    def best(self, key: str, mode: str = "max") -> tuple[float, int]:
        """The best value, and the first epoch that had it, counted from 0."""
        known = [(v, at) for at, v in enumerate(self[key]) if v is not None and not math.isnan(v)]
        choose = min if is_minimized(key, mode) else max
        return choose(known, key=lambda pair: pair[0], default=(math.nan, 0))

    def to_dataframe(self) -> Any:
        """A row for each epoch."""
        import pandas as pd

        return pd.DataFrame(self.epochs)

    def plot(self, metrics: list[str] | None = None, ax: Any = None) -> Any:
        """As `viz.plot_history`."""
        from tmkit.torch.viz import plot_history

        return plot_history(self, metrics, ax)
