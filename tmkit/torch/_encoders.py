"""Encoders as modules, with torchtsetlin's bits and buffers, so that its checkpoints load.

Unlike those of `tmkit.encoders`, each gives every column the same number of bits, even if some
repeat: scripts count on that to find a column's bits.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tmkit import ConfigError, DataError, NotFittedError
from tmkit.base.arguments import require_whole
from tmkit.plugin import as_array
from tmkit.torch._clauses import counted_names

Range = tuple[float, float]


def _tensor(x: Any) -> Tensor:
    values = x if isinstance(x, Tensor) else torch.tensor(as_array(x, "x"))
    if values.isnan().any():
        raise DataError("x has NaN. tmkit.encoders.TableEncoder takes missing values.")
    return values


def _columns(x: Any, count: int | None = None) -> Tensor:
    """(rows, columns). Without axes for both, it is one column or else one row."""
    values = _tensor(x)
    if values.dim() < 2:
        values = values.reshape((-1, 1) if count in (None, 1) else (1, -1))
    if count not in (None, (values := values.flatten(1)).shape[1]):
        raise DataError(f"x has {values.shape[1]} columns, and the encoder has {count}.")
    return values


def _images(x: Any) -> Tensor:
    if (images := _tensor(x)).dim() not in (3, 4):
        raise DataError(
            f"x has shape {tuple(images.shape)}, not (images, channels, height, width)."
        )
    return images if images.dim() == 4 else images[:, None]


def _whole(values: Tensor, limit: Any, what: str) -> Tensor:
    whole = values.long()
    if (wrong := (whole != values) | (whole < 0) | (whole >= limit)).any():
        raise DataError(f"x has {values[wrong][0].item():g}, but takes whole numbers {what}.")
    return whole


def _one_of(value: str, name: str, *choices: str) -> str:
    if value not in choices:
        raise ConfigError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
    return value


class BooleanEncoder(torch.nn.Module):
    """The base of the encoders. Subclasses define ``forward``, and `fit` if they learn."""

    def fit(self, x: Any, y: Any = None) -> Self:
        """Learn from the data, if there is anything to learn. Returns the encoder."""
        return self

    def transform(self, x: Any) -> Any:
        """The bits of ``x``, as from calling the encoder."""
        return self(x)

    def fit_transform(self, x: Any, y: Any = None) -> Any:
        """`fit`, and then `transform`."""
        return self.fit(x, y)(x)

    @property
    def device(self) -> torch.device:
        """Where its buffers are."""
        return next(self.buffers(), torch.empty(0)).device

    def output_size(self, n_inputs: int) -> int:
        """The bits or planes for that many columns or channels."""
        return n_inputs * int(getattr(self, "n_bits", 1))

    def _fitted(self, buffer: Tensor) -> Tensor:
        if not buffer.numel():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return buffer

    def _load_from_state_dict(self, state: Mapping[str, Any], prefix: str, *rest: Any) -> None:
        for name, buffer in self.named_buffers(recurse=False):  # the data settles their shapes
            setattr(self, name, state.get(prefix + name, buffer).to(buffer.device, copy=True))
        super()._load_from_state_dict(state, prefix, *rest)


def thermometer_thresholds(
    x: Any, n_bits: int, strategy: str = "quantile", value_range: Range | None = None
) -> Tensor:
    """(columns, n_bits) thresholds at equal steps.

    The steps go through the rows ("quantile"), the range ("uniform", by default that of ``x``) or
    the distinct values ("unique").
    """
    require_whole(n_bits, "n_bits")
    values = _columns(x).double().numpy(force=True)
    if not (values.size and np.isfinite(values).all()):
        raise DataError("Thresholds need at least one row, and finite values.")
    shares = np.arange(1, n_bits + 1) / (n_bits + 1)
    if _one_of(strategy, "strategy", "quantile", "uniform", "unique") == "quantile":
        cuts = np.quantile(values, shares, axis=0).T
    elif strategy == "uniform":
        low, high = value_range or (values.min(axis=0)[:, None], values.max(axis=0)[:, None])
        cuts = np.broadcast_to(low + (high - low) * shares, (values.shape[1], n_bits))
    else:
        cuts = np.array([_among(np.unique(column), n_bits) for column in values.T])
    return torch.tensor(cuts, dtype=torch.float32)


def _among(distinct: Any, n_bits: int) -> Any:
    last = len(distinct) - 1
    ranks = 1 + np.linspace(0, max(last, n_bits) - 1, n_bits).round().astype(int)
    return distinct[ranks.clip(max=last)]


class ThermometerEncoder(BooleanEncoder):
    """``n_bits`` bits ``value >= threshold`` for each column.

    `fit` finds the thresholds as `thermometer_thresholds` does, unless they are given. Without
    ``flatten``, the result is (rows, columns, bits).
    """

    thresholds: Tensor

    def __init__(
        self,
        n_bits: int = 8,
        strategy: str = "quantile",
        thresholds: Any = None,
        value_range: Range | None = None,
        flatten: bool = True,
    ) -> None:
        super().__init__()
        require_whole(n_bits, "n_bits")
        self.strategy = _one_of(strategy, "strategy", "quantile", "uniform", "unique")
        self.n_bits, self.value_range, self.flatten = n_bits, value_range, flatten
        self._is_given = thresholds is not None
        self.register_buffer("thresholds", torch.empty(0, n_bits))
        if self._is_given:
            self.thresholds = _tensor(np.atleast_2d(as_array(thresholds, "thresholds"))).float()
            self.n_bits = self.thresholds.shape[1]

    @property
    def is_fitted(self) -> bool:
        """Whether it has thresholds."""
        return bool(self.thresholds.numel())

    def fit(self, x: Any, y: Any = None) -> Self:
        if not self._is_given:
            cuts = thermometer_thresholds(x, self.n_bits, self.strategy, self.value_range)
            self.thresholds = cuts.to(self.device)
        return self

    def forward(self, x: Any) -> Tensor:
        if not self.is_fitted and self.strategy == "uniform" and self.value_range:
            self.fit(x)  # which reads only the number of columns
        cuts = self._fitted(self.thresholds)
        values = _columns(x, len(cuts)).float()
        bits = values[..., None] >= cuts.to(values.device)
        return bits.flatten(1) if self.flatten else bits

    def feature_names(self, names: Sequence[str]) -> list[str]:
        """Such as `age>=30`."""
        cuts = self._fitted(self.thresholds).tolist()
        named = zip(counted_names(names, len(cuts), "names"), cuts, strict=True)
        return [f"{name}>={cut:.4g}" for name, row in named for cut in row]

    def decode_range(
        self, feature: int, included_pos: Sequence[int], included_neg: Sequence[int]
    ) -> Range:
        """The interval that these plain and negated bits of one column allow."""
        cuts = self._fitted(self.thresholds)[feature].tolist()
        low = max((cuts[bit] for bit in included_pos), default=-math.inf)
        return low, min((cuts[bit] for bit in included_neg), default=math.inf)


class Binarizer(BooleanEncoder):
    """`x > threshold`, or `>=` if `inclusive`."""

    threshold: Tensor

    def __init__(self, threshold: Any = 0.5, inclusive: bool = False) -> None:
        super().__init__()
        self.register_buffer("threshold", _tensor(threshold).float())
        self.inclusive = inclusive

    def forward(self, x: Any) -> Tensor:
        values, compare = _tensor(x).float(), torch.ge if self.inclusive else torch.gt
        return compare(values, self.threshold.to(values.device))


class OneHotEncoder(BooleanEncoder):
    """A bit for each category of each column. Categories are numbered from 0.

    `fit` counts each column's categories, unless ``n_categories`` is given.
    """

    n_categories: Tensor

    def __init__(self, n_categories: Sequence[int] | None = None) -> None:
        super().__init__()
        self._is_given = n_categories is not None
        counts = _tensor(n_categories if self._is_given else [])
        self.register_buffer("n_categories", counts.long().reshape(-1))

    def fit(self, x: Any, y: Any = None) -> Self:
        if not self._is_given:
            self.n_categories = _whole(_columns(x), 2**31, "from 0").amax(0).to(self.device) + 1
        return self

    def forward(self, x: Any) -> Tensor:
        counts = self._fitted(self.n_categories)
        values = _columns(x, len(counts))
        codes = _whole(values, counts.to(values.device), "below each column's n_categories")
        return torch.cat([*map(functional.one_hot, codes.T, counts.tolist())], dim=1).bool()

    def output_size(self, n_inputs: int) -> int:
        return int(self._fitted(self.n_categories).sum())

    def feature_names(
        self, names: Sequence[str], categories: Sequence[Sequence[Any]] | None = None
    ) -> list[str]:
        """Such as `colour=red`, or without `categories` `colour=2`."""
        counts = self._fitted(self.n_categories).tolist()
        values = categories or [range(count) for count in counts]
        named = zip(counted_names(names, len(counts), "names"), values, counts, strict=True)
        return [f"{name}={each[code]}" for name, each, count in named for code in range(count)]


class BitPlaneEncoder(BooleanEncoder):
    """The binary digits of whole numbers, highest first, along `channel_dim`."""

    def __init__(self, n_bits: int = 8, channel_dim: int = 1) -> None:
        super().__init__()
        require_whole(n_bits, "n_bits")
        self.n_bits, self.channel_dim = n_bits, channel_dim

    def forward(self, x: Any) -> Tensor:
        values = _whole(_tensor(x), 2**self.n_bits, f"from 0 to {2**self.n_bits - 1}")
        axis = self.channel_dim % values.dim()
        digits = [(values >> place & 1).bool() for place in reversed(range(self.n_bits))]
        return torch.stack(digits, axis + 1).flatten(axis, axis + 1)


class ColorThermometerEncoder(BooleanEncoder):
    """`n_bits` planes for each channel, at equal steps through `value_range`."""

    thresholds: Tensor

    def __init__(self, n_bits: int = 8, value_range: Range = (0.0, 255.0)) -> None:
        super().__init__()
        self.n_bits = n_bits
        self.register_buffer(
            "thresholds", thermometer_thresholds(value_range, n_bits, "uniform")[0]
        )

    def forward(self, x: Any) -> Tensor:
        images = _images(x).float()
        if images.numel() and 0 < images.max() <= 1 < self.thresholds.min() and images.frac().any():
            raise DataError(
                "x runs from 0 to 1, below every threshold, so no bit would be set. Pass "
                "value_range=(0, 1) to ColorThermometerEncoder."
            )
        return (images[:, :, None] >= self.thresholds.to(images.device)[:, None, None]).flatten(
            1, 2
        )


class AdaptiveThresholdEncoder(BooleanEncoder):
    """Whether a pixel is above the `gaussian` or plain `mean` of its block, less `C`."""

    kernel: Tensor

    def __init__(self, block_size: int = 11, C: float = 2.0, method: str = "gaussian") -> None:
        super().__init__()
        require_whole(block_size, "block_size", lowest=3)
        if block_size % 2 == 0:
            raise ConfigError(f"block_size must be odd, not {block_size}.")
        self.block_size, self.C = block_size, C
        self.method = _one_of(method, "method", "gaussian", "mean")
        sigma = 0.3 * (block_size // 2 - 1) + 0.8 if method == "gaussian" else math.inf  # OpenCV's
        side = torch.exp(-(((torch.arange(block_size) - block_size // 2) / sigma) ** 2) / 2)
        self.register_buffer("kernel", torch.outer(side, side)[None, None] / side.sum() ** 2)

    def forward(self, x: Any) -> Tensor:
        planes = _images(values := _tensor(x)).float().flatten(0, 1)[:, None]
        padded = functional.pad(planes, [self.block_size // 2] * 4, "replicate")
        means = functional.conv2d(padded, self.kernel.to(planes.device))
        return (planes > means - self.C).reshape(values.shape)


class PyramidEncoder(BooleanEncoder):
    """Each pixel's `patch` x `patch` neighbours as planes, after pooling by each of `scales`."""

    def __init__(self, scales: Sequence[int] = (1, 2, 4), patch: int = 3, mode: str = "or") -> None:
        super().__init__()
        for scale in scales:
            require_whole(scale, "Each scale")
        if patch < 1 or patch % 2 == 0:
            raise ConfigError(f"patch must be odd and positive, not {patch}.")
        self.scales, self.patch, self.mode = (
            tuple(scales),
            patch,
            _one_of(mode, "mode", "or", "and"),
        )

    def forward(self, x: Any) -> Tensor:
        planes, sign, levels = _images(x).float(), 1 if self.mode == "or" else -1, []
        for scale in self.scales:
            pooled = sign * functional.max_pool2d(sign * planes, scale)
            around = functional.unfold(pooled, self.patch, padding=self.patch // 2)
            spread = functional.interpolate(
                torch.unflatten(around, 2, pooled.shape[2:]), planes.shape[2:]
            )
            levels.append(spread > 0.5)
        return torch.cat(levels, dim=1)

    def output_size(self, n_inputs: int) -> int:
        return n_inputs * self.patch**2 * len(self.scales)


class Flatten(BooleanEncoder):
    """One row for each example."""

    def forward(self, x: Any) -> Tensor:
        return _columns(x)


class _Function(BooleanEncoder):
    def __init__(self, function: Callable[[Any], Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Any) -> Any:
        return self.function(x)


class Compose(BooleanEncoder):
    """Encoders or functions in turn. Each is fitted on the output of those before it."""

    def __init__(self, *stages: Callable[[Any], Any]) -> None:
        super().__init__()
        encoders = [s if isinstance(s, BooleanEncoder) else _Function(s) for s in stages]
        self.stages: Any = torch.nn.Sequential(*encoders)

    def fit(self, x: Any, y: Any = None) -> Self:
        for stage in self.stages:
            x = stage.fit_transform(x, y)
        return self

    def forward(self, x: Any) -> Any:
        return self.stages(x)

    def output_size(self, n_inputs: int) -> int:
        for stage in self.stages:
            n_inputs = stage.output_size(n_inputs)
        return n_inputs
