"""An estimator's side of the refit: what it asks of it, and when a stream is due for one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tmkit import ConfigError, Machine
from tmkit.base.arguments import is_whole
from tmkit.base.wording import listed
from tmkit.core import model_of, parse_config, unfolds
from tmkit.data.packed_rows import PackedRows
from tmkit.data.sparse_bits import SparseBits, as_matrix
from tmkit.descriptions.clauses import ClauseForm
from tmkit.descriptions.readout import observed_readout
from tmkit.plugin import GatherInput, PackedBits
from tmkit.refit import Examples, Refit, Sample, is_usual
from tmkit.refit.graph_rows import GraphRows
from tmkit.sklearn._config import Config, input_of

_GROWTH = 8  # a stream is refitted once its rows have grown by an eighth
_A_FAIR_SAMPLE = 1000  # rows
_PROBED_CLAUSES = 120  # the size of the real layer has not been checked yet
NEEDS = (
    "needs the refit, which takes refit=True, a flat input, encoded graphs with one_hot messages "
    "or for classes a convolution, clauses that are plain ANDs and an output that sums their votes."
)


def check_parameters(refit: Any, max_rules: Any) -> None:
    if not isinstance(refit, bool | np.bool_):
        raise ConfigError(f"refit must be True or False, not {refit!r}.")
    if max_rules is not None and not (is_whole(max_rules) and max_rules >= 1):
        raise ConfigError(
            f"max_rules must be None or a whole number of at least 1, not {max_rules!r}."
        )


def suits(config: Config) -> bool:
    """Whether the layers may be refitted, as far as can be told before there is any data."""
    layer = input_of(config)
    if (
        layer.site not in ("row", "patch", "node")
        or issubclass(layer, GatherInput)
        or unfolds(layer)
    ):
        return False
    bank = parse_config({"bank": config["bank"]}).bank
    form = bank.component(bank.options, bank.options.n_clauses, 1, 2).clause_form()
    return bool((form or ClauseForm()).full_output == 1) and _reads_votes_as_usual(config)


def _reads_votes_as_usual(config: Config) -> bool:
    """Found out only after learning, it would leave a machine that was never meant to predict."""
    known = parse_config(config)
    if known.output.missing():
        return True
    output = known.output.component(
        known.output.options, min(known.bank.options.n_clauses, _PROBED_CLAUSES)
    )
    output.reset(0)
    return is_usual(observed_readout(output, known.task, signed=False))


def as_input(bits: PackedBits, machine: Machine) -> Any:
    """Rows of `Examples` in a form that `predict` takes."""
    if isinstance(bits, GraphRows):
        return bits.batch
    if isinstance(bits, SparseBits):
        return as_matrix(bits)
    return PackedRows(bits.words, model_of(machine).layers.layout.shape or ())


def directions_of(constraints: Any, columns: list[str], encoder: Any) -> dict[str, int]:
    """`monotonic_cst` by the names in `columns`."""
    if constraints is None:
        return {}
    if isinstance(constraints, Mapping):
        given = {_column_called(str(name), columns): to for name, to in constraints.items()}
        if unknown := [name for name in given if name not in columns]:
            raise ConfigError(
                f"monotonic_cst names {listed(unknown)}, but X has {listed(columns, 10)}."
            )
    elif np.shape(constraints) == (len(columns),):
        given = dict(zip(columns, np.asarray(constraints, object).tolist(), strict=True))
    else:
        raise ConfigError(
            f"monotonic_cst must be a dict by column name, or have an entry for each of the "
            f"{len(columns)} columns, not {constraints!r}."
        )
    for name, direction in given.items():
        if np.ndim(direction) or direction not in (-1, 0, 1):
            raise ConfigError(f"monotonic_cst has {direction!r} for {name!r}; give 1, -1 or 0.")
    require_order(given, encoder)
    return {name: int(direction) for name, direction in given.items() if direction}


def require_order(directions: Mapping[str, int], encoder: Any) -> None:
    for bit in getattr(encoder, "bits_", ()):
        unordered = bit.kind == "contains" or (bit.kind == "equals" and bit.value is not True)
        if unordered and directions.get(bit.column) and not bit.part:
            raise ConfigError(
                f"monotonic_cst needs a column with an order, but {bit.column!r} is read as "
                f"{'text' if bit.kind == 'contains' else 'categories'}. Pass it as numbers."
            )


def _column_called(name: str, columns: list[str]) -> str:
    """Columns without names go by their number, or by what the rules call them: 0 or x0."""
    number = name.removeprefix("x")
    spellings = [name, number, f"x{number}"] if number.isdecimal() else []
    return next((each for each in spellings if each in columns), name)


class Stream:
    """What `partial_fit` remembers. It holds training rows, and so is never saved or pickled."""

    def __init__(self, earlier: Refit | None, is_corrected: bool, seed: int) -> None:
        self.earlier, self.sample = earlier, Sample(seed)
        self._used, self._was_corrected = 0, is_corrected

    @property
    def may_correct(self) -> bool:
        """A regression's correction from before the stream stays until there is a fair sample."""
        return not self._was_corrected or self.sample.n_seen >= _A_FAIR_SAMPLE

    def is_due_after(self, chunk: Examples) -> bool:
        """A refit for each chunk would make a long stream of short chunks very slow."""
        self.sample.add(chunk)
        # Earlier rows do not count, or rows between a load and a save could all be lost.
        wanted = min(max(1, self._used // _GROWTH), self.sample.capacity)
        if self.sample.n_seen - self._used < wanted:
            return False
        self._used = self.sample.n_seen
        return True
