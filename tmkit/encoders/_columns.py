"""The base of the encoders that give each column of a table bits of its own."""

import copy
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from tmkit import DataError
from tmkit.base.wording import listed
from tmkit.descriptions.bit import Bit
from tmkit.encoders import _streams
from tmkit.encoders._base import Encoder
from tmkit.encoders._coder import Coder, Fitting
from tmkit.encoders._problems import Notices, announce
from tmkit.encoders._reading import Mark, spelling_of
from tmkit.encoders._source import Column, Source
from tmkit.encoders._state import NO_BITS, Columns, options_in


class ColumnEncoder(Encoder):
    _State = Columns
    _flat_is_column: ClassVar[bool] = False

    def _fit_column(self, column: Column, parameters: Any, fitting: Fitting) -> Coder:
        raise NotImplementedError

    def _fit_columns(
        self, source: Source, names: dict[int, str], parameters: Any, fitting: Fitting
    ) -> dict[int, Coder | str]:
        """For each of these positions a coder, or the reason why it is left out."""
        return {
            at: self._fit_column(source.column(at, name), parameters, fitting)
            for at, name in names.items()
        }

    def _fits_bits_alike(self, parameters: Any) -> bool:
        """Whether a column of 0 and 1 is fitted without regard to its name or its counts."""
        return False

    def _learn(self, X: Any, y: Any, parameters: Any) -> Columns:
        source = Source(X, self._flat_is_column)
        shape = source.n_rows, source.n_columns
        if 0 in shape:
            lacking = "feature" if source.n_rows else "sample"
            raise DataError(
                f"X has 0 {lacking}(s) (shape={shape}) while a minimum of 1 is required."
            )
        names = source.headers if source.named else [f"x{i}" for i in range(source.n_columns)]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise DataError(f"More than one column is named {listed(repeated)}. Rename them.")
        unused = self._unused(parameters, names)
        fitting = Fitting(y, spelling_of(source, unused, **options_in(parameters)), {})
        twins = _twins(source) if self._fits_bits_alike(parameters) else {}
        own = {at: name for at, name in enumerate(names) if at not in twins}
        fits = self._fit_columns(source, own, parameters, fitting)
        fits = {
            at: fit if isinstance(fit, str) or fit.bits() else NO_BITS for at, fit in fits.items()
        }
        coders, left_out = [], {}
        for at, name in enumerate(names):
            if isinstance(fit := fits[twins.get(at, at)], str):
                left_out[name] = fit
            else:
                coders.append(fit.model_copy(update={"column": name}) if at in twins else fit)
        announce(fitting.notices.values())
        return Columns.model_validate(
            {"names": names, "named": source.named, "coders": coders, "left_out": left_out}
        )

    def _adopt(self, state: Columns) -> None:
        self._state, self._bits = state, state.bits
        self.columns_ = list(state.names)
        self.kinds_ = {coder.column: coder.kind for coder in state.coders}
        self.left_out_ = dict(state.left_out)
        self.n_features_in_ = len(state.names)
        self.__dict__.pop("feature_names_in_", None)
        if state.named:
            self.feature_names_in_ = np.array(state.names, object)

    def _follow(self, X: Any, y: Any, is_first: bool, keeps_spare: bool = True) -> Self:
        """The encoder after a chunk of a stream. Only the first changes its number of bits."""
        state, parameters = self._fitted(), self._checked_parameters()
        source, positions = state.locate(X, self._flat_is_column, type(self).__name__)
        notices: Notices = {}
        n_bits, most = getattr(self, "n_bits", 16), getattr(self, "max_categories", 100)
        if not is_first:
            announce(_streams.passed_over(state, source))
            state = _streams.with_new_categories(state, source, positions, notices, most)
        if is_first or any(map(_streams.is_waiting, state.coders)):
            fitting = Fitting(y, spelling_of(source, **options_in(parameters)), notices)
            if is_first:
                state = _streams.with_room(state, source, fitting, n_bits, most * keeps_spare)
            else:
                fit = partial(self._fit_column, parameters=parameters)
                state = _streams.settled(state, source, positions, fitting, fit)
        announce(notices.values())
        if state is self._state:
            return self
        follower = copy.copy(self)
        follower._adopt(state)
        return follower

    def read_as(
        self,
        *,
        missing: Sequence[str] | None = None,
        decimal: Mark | None = None,
        date_format: str | None = None,
    ) -> Self:
        """From now on read data that is written otherwise than in training, and return the encoder.

        The parameters are as in `TableEncoder`, but ``missing`` adds to the spellings of training.
        The bits keep their meanings.
        """
        self._adopt(self._fitted().read_as(missing, decimal, date_format))
        return self

    @property
    def bits_(self) -> tuple[Bit, ...]:
        """The condition behind each output bit, as a `Bit`."""
        self._fitted()
        return self._bits

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Each bit's condition as text. ``input_features`` names the columns of an array."""
        state = self._fitted()
        if input_features is None:
            return super().get_feature_names_out()
        names = [str(name) for name in input_features]
        if state.named and names != state.names:
            raise DataError("input_features is not equal to feature_names_in_.")
        if len(names) != len(state.names):
            raise DataError(
                f"input_features should have length equal to the number of features "
                f"({len(state.names)}), not {len(names)}."
            )
        new = dict(zip(state.names, names, strict=True))
        return np.array([str(replace(bit, column=new[bit.column])) for bit in self.bits_], object)

    def pack(self, X: Any) -> Any:
        """The bits of `transform` at eight to a byte, for any method of a `~tmkit.Machine`.

        The result has ``shape`` and ``len``, gives rows by slice, numbers or mask, and unpacks with
        ``np.asarray``. Where `transform` gives a CSR matrix, so does this.
        """
        state = self._fitted()
        pack = state.matrix if self._is_sparse() else state.pack
        return pack(X, self._flat_is_column, type(self).__name__)

    def transform(self, X: Any) -> Any:
        """Zeros and ones as uint8, a row for each row of ``X``. Many words give a CSR matrix."""
        bits = self.pack(X)
        return bits if self._is_sparse() else np.asarray(bits)

    def _is_sparse(self) -> bool:
        return False

    def _unused(self, parameters: Any, names: list[str]) -> list[int]:
        """The positions of the columns that were dropped on request."""
        return []

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _twins(source: Source) -> dict[int, int]:
    """Columns of 0 and 1 that would be fitted just as an earlier one is, and its position."""
    if (cells := source.matrix()) is None:
        return {}
    n_rows, ones = len(cells), np.zeros(source.n_columns, np.int64)
    binary = np.ones(source.n_columns, np.bool_)
    step = max(1, (1 << 20) // source.n_columns)
    for start in range(0, n_rows, step):
        part = cells[start : start + step]
        is_one = part == 1
        binary &= (is_one | (part == 0)).all(axis=0)
        if not binary.any():
            return {}
        ones += is_one.sum(axis=0, dtype=np.int32)
    # Such a fit depends only on which values occur, and on which is the commoner.
    keys = (np.sign(2 * ones - n_rows) * (1 + (ones % n_rows == 0))).tolist()
    first: dict[int, int] = {}
    twins = {at: first.setdefault(keys[at], at) for at in np.flatnonzero(binary).tolist()}
    return {at: twin for at, twin in twins.items() if at != twin}
