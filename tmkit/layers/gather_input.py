"""An input whose sites are any bits of the row, listed in a table that fused kernels read."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from tmkit.abi.site_tables import GATHER_OFF, GATHER_ON, SiteTable
from tmkit.base.errors import ConfigError, DataError
from tmkit.base.limits import MAX_INPUT_BITS, require_at_most
from tmkit.base.options import Options
from tmkit.base.types import Integers, State
from tmkit.core import InputLayer, Packer
from tmkit.data.arrays import shape_of, state_array, whole_numbers
from tmkit.descriptions.layout import Layout, observed_layout
from tmkit.descriptions.site_words import SiteWords
from tmkit.layers.many_sites import PatchExamples
from tmkit.layers.window_input import Length

# Far from 0, so that a position which slips below it is an error and no constant.
ALWAYS_ON, ALWAYS_OFF = -1_000_000_000, -2_000_000_000


class GatherOptions(Options):
    """The `Options` of a `GatherInput`: ``input_shape``. Any that you add are fixed."""

    input_shape: Annotated[tuple[Length, ...], Field(min_length=1)] | None = Field(
        None, description="The shape of one example."
    )

    fixed: ClassVar[frozenset[str]] = frozenset({"input_shape"})
    inferred: ClassVar[frozenset[str]] = frozenset({"input_shape"})

    @classmethod
    def __pydantic_init_subclass__(cls, **given: Any) -> None:
        """Every option acts through the table, which gives the clauses their meaning."""
        super().__pydantic_init_subclass__(**given)
        cls.fixed = frozenset(cls.model_fields)


class GatherInput(InputLayer):
    """An input whose sites are any bits of the row. Subclass it, and write `site_table`.

    A clause fires if it matches at any site. The table is saved with the model. Rules, explanations
    and importance name the row's own positions, and it exports to C and ONNX.

    Attributes
    ----------
    options, seed
        Its options, and the config's seed, by which to draw a random table.
    """

    Options: ClassVar[type[Options]] = GatherOptions

    def __init__(self, options: Any) -> None:
        self.options = options

    @abstractmethod
    def site_table(self, shape: tuple[int, ...]) -> Any:
        """Integers, (sites, features), for rows of that shape. Required.

        Each is a position in the flattened row, or ``ALWAYS_ON`` or ``ALWAYS_OFF`` for a constant
        bit, such as padding or a site's own place.
        """

    @classmethod
    def infer(cls, options: Any, x: Any) -> dict[str, Any]:
        if len(shape := shape_of(x)) < 2:
            raise DataError(f"x has shape {shape}, but needs a row per example.")
        return {"input_shape": shape[1:]}

    def attach(self, n_clauses: int, n_outputs: int, seed: int) -> None:
        self._n_clauses, self.seed = n_clauses, seed

    @cached_property
    def _sites(self) -> SiteTable:
        shape, what = self.options.input_shape, f"The site table of the {self.name} input"
        require_at_most(n_bits := math.prod(shape), MAX_INPUT_BITS, "bits in one input")
        table = whole_numbers(self.site_table(shape), what)
        if table.ndim != 2 or not table.size or table.dtype == np.bool_:
            raise ConfigError(
                f"{what} must hold positions, as (sites, features) with at least one of each. For "
                f"rows of shape {shape}, it has shape {table.shape} and type {table.dtype}."
            )
        on, off = table == ALWAYS_ON, table == ALWAYS_OFF
        positions = table[~(on | off)]
        if len(positions) and (positions.min() < 0 or positions.max() >= n_bits):
            raise ConfigError(
                f"{what} runs from {positions.min()} to {positions.max()}, and a row has the "
                f"positions 0 to {n_bits - 1}. Use ALWAYS_OFF for a bit outside it."
            )
        coded = np.select([on, off], [GATHER_ON, GATHER_OFF], table.astype(np.int64))
        return SiteTable(np.array(coded, np.int32, order="C"))

    @property
    def n_features(self) -> int:
        return self._sites.n_features

    def state(self) -> State:
        return {"site_table": self._sites.positions.copy()}

    def load_state(self, state: State) -> None:
        """The clauses mean what they did with the saved table, whatever the code gives today."""
        if "site_table" in state:
            bounds, shape = (
                (GATHER_OFF, math.prod(self.options.input_shape) - 1),
                self._sites.positions.shape,
            )
            saved = state_array(state, "site_table", shape, bounds, np.int32)
            self.__dict__["_sites"] = SiteTable(saved.copy())

    def prepare(self, x: Any, pack: Packer) -> PatchExamples:
        learned = self.options.input_shape
        if shape_of(x) == (0,):
            x = np.empty((0, *learned), np.bool_)
        row = shape_of(x)[1:]  # an image encoder gives even a single plane an axis
        if row not in (learned, (1, *learned), (math.prod(learned),)):
            raise DataError(f"A row of x has shape {row}, but this machine takes {learned}.")
        return PatchExamples(pack(x), self._sites, self._n_clauses)

    def layout(self) -> Layout:
        return observed_layout(self, self.options.input_shape)

    def feature_names(self) -> Sequence[str]:
        return SiteWords(self._sites.positions, self.options.input_shape)

    def expression(self, clause: int, literals: Integers, names: Sequence[str]) -> str:
        """In terms of the row's positions, unless the features were given names of their own."""
        if isinstance(names, SiteWords):
            return names.text(literals)
        return super().expression(clause, literals, names)
