"""The base of the encoders that give each column of a table bits of its own."""

from collections import Counter
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from tmkit import DataError
from tmkit.base.wording import listed
from tmkit.descriptions.bit import Bit
from tmkit.encoders._base import Encoder
from tmkit.encoders._categories import CategoryCoder, MissingCoder
from tmkit.encoders._coder import Coder, Notices, Record, Unique
from tmkit.encoders._dates import DateCoder
from tmkit.encoders._numbers import NumberCoder
from tmkit.encoders._problems import announce
from tmkit.encoders._rows import PackedRows, PlaneWriter, blank_words
from tmkit.encoders._source import Column, Source, find_columns
from tmkit.encoders._text import TextCoder
from tmkit.encoders._times import TimeCoder

AnyCoder = Annotated[
    NumberCoder | CategoryCoder | MissingCoder | DateCoder | TimeCoder | TextCoder,
    Field(discriminator="kind"),
]

_NO_BITS = "it has nothing that tells rows apart"
_ROWS_AT_A_TIME = 1 << 14
_BITS_AT_A_TIME = 1 << 24


class Columns(Record):
    names: Unique[str]
    named: bool  # or else the names are x0, x1 and so on
    coders: list[AnyCoder]
    left_out: dict[str, str]

    @model_validator(mode="after")
    def _cover_each_column_once(self) -> Self:
        if sorted([*(coder.column for coder in self.coders), *self.left_out]) != sorted(self.names):
            raise ValueError("each column must be either encoded or left out")
        if not all(coder.bits() for coder in self.coders):
            raise ValueError("an encoded column must have bits")
        return self


class ColumnEncoder(Encoder):
    _State = Columns
    _flat_is_column: ClassVar[bool] = False

    def _fit_column(self, column: Column, y: Any, parameters: Any, notices: Notices) -> Coder:
        raise NotImplementedError

    def _fit_columns(
        self, source: Source, names: list[str], y: Any, parameters: Any, notices: Notices
    ) -> list[Coder | str]:
        """For each column a coder, or the reason why it is left out."""
        columns = map(source.column, range(len(names)), names)
        return [self._fit_column(column, y, parameters, notices) for column in columns]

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
        notices: Notices = {}
        fits = self._fit_columns(source, names, y, parameters, notices)
        fits = [fit if isinstance(fit, str) or fit.bits() else _NO_BITS for fit in fits]
        announce(notices.values())
        return Columns.model_validate(
            {
                "names": names,
                "named": source.named,
                "coders": [fit for fit in fits if isinstance(fit, Coder)],
                "left_out": {n: f for n, f in zip(names, fits, strict=True) if isinstance(f, str)},
            }
        )

    def _adopt(self, state: Columns) -> None:
        self._state = state
        bits = [coder.bits() for coder in state.coders]
        self._bits = tuple(bit for each in bits for bit in each)
        self._widths = [len(each) for each in bits]
        self.columns_ = list(state.names)
        self.kinds_ = {coder.column: coder.kind for coder in state.coders}
        self.left_out_ = dict(state.left_out)
        self.n_features_in_ = len(state.names)
        self.__dict__.pop("feature_names_in_", None)
        if state.named:
            self.feature_names_in_ = np.array(state.names, object)

    @property
    def bits_(self) -> tuple[Bit, ...]:
        """The condition behind each output bit."""
        self._fitted()
        return self._bits

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Each bit's condition as text. `input_features` names the columns of an array."""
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

    def _locate(self, X: Any) -> tuple[Source, list[int]]:
        """`X`, and where in it each coder's column is."""
        state = self._fitted()
        if isinstance(X, list | tuple) and not X:  # an empty list cannot show its width
            X = np.empty((0, len(state.names)))
        source, wanted = Source(X, self._flat_is_column), [coder.column for coder in state.coders]
        if state.named and (source.named or set(source.headers) & set(state.names)):
            return source, find_columns(wanted, source.headers, state.names)
        # Columns that had no names can still show, by their numbers, that they have moved.
        for headers in source.headers, [f"x{header}" for header in source.headers]:
            if sorted(headers) == sorted(state.names):
                return source, find_columns(wanted, headers, state.names)
        if source.n_columns != len(state.names):
            raise DataError(
                f"X has {source.n_columns} features, but {type(self).__name__} is expecting "
                f"{len(state.names)} features as input."
            )
        return source, find_columns(wanted, state.names, state.names)

    def pack(self, X: Any) -> Any:
        """The bits of `transform` in an eighth of the memory, for any method of a `Machine`."""
        source, positions = self._locate(X)
        coders, n_bits = self._state.coders, len(self._bits)
        words = blank_words(source.n_rows, n_bits)
        notices: Notices = {}
        # In tiles, so that neither a long table nor a wide one is ever held as a byte a bit.
        widest = max(self._widths, default=1)
        step = min(_ROWS_AT_A_TIME, max(8, _BITS_AT_A_TIME // widest))
        for start in range(0, source.n_rows, step):
            part = source.rows(slice(start, start + step))
            writer = PlaneWriter(words[start : start + step], widest)
            for coder, position, width in zip(coders, positions, self._widths, strict=True):
                coder.fill(part.column(position, coder.column), writer.take(width), notices)
            writer.flush()
        announce(notices.values())
        return PackedRows(words, (n_bits,))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
