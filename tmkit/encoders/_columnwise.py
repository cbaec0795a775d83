"""The encoders that read every column as one kind."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import AfterValidator, Field, PositiveInt
from sklearn.feature_selection import chi2

from tmkit import DataError
from tmkit.encoders._categories import CategoryCoder
from tmkit.encoders._coder import Coder, Fitting, MissingCoder
from tmkit.encoders._columns import ColumnEncoder
from tmkit.encoders._dates import PARTS, DateCoder, Part
from tmkit.encoders._moments import DateFormat
from tmkit.encoders._numbers import NumberCoder
from tmkit.encoders._reading import Mark, Reading, Record
from tmkit.encoders._source import Column
from tmkit.encoders._state import Words
from tmkit.encoders._text import Analyzer, Length, TextCoder, ascending
from tmkit.encoders._thresholds import Strategy

Selection = Literal["frequency", "chi2"]
BitCount = Annotated[int, Field(ge=1, le=4096)]


class ThermometerEncoder(ColumnEncoder):
    """Rising thresholds for each column of numbers, with a bit for each that a value passes.

    It takes the containers of `TableEncoder`, and has its attributes. Values are compared as
    float64, and an infinity counts as a value just past the others.

    Parameters
    ----------
    n_bits : int
        The most thresholds for a column, up to 4,096.
    strategy : {"quantile", "target", "uniform", "distinct"}
        ``"quantile"`` makes bins of equal row counts, and moves a threshold by up to 15% of a bin
        to reach a round number. A very common value takes one bin. ``"target"`` puts up to a
        quarter of the thresholds where ``y`` clearly changes, as a decision tree would, and so
        finds a rare extreme that matters; the rest, or all without ``y``, are quantiles.
        ``"uniform"`` takes equal steps from the least value to the greatest. ``"distinct"`` is
        pyTsetlinMachine's rule: equal steps through the sorted distinct values, with ``>=``.
    always_missing_bit : bool
        Give every column a bit for a missing value, not only those that have one in training.
    decimal : {".", ","}, optional
        As in `TableEncoder`.
    """

    class _Parameters(Record):
        n_bits: BitCount
        strategy: Strategy
        always_missing_bit: bool
        decimal: Mark | None

    def __init__(
        self,
        n_bits: int = 16,
        *,
        strategy: Strategy = "quantile",
        always_missing_bit: bool = False,
        decimal: Mark | None = None,
    ) -> None:
        self.n_bits = n_bits
        self.strategy = strategy
        self.always_missing_bit = always_missing_bit
        self.decimal = decimal

    def _fit_column(self, column: Column, parameters: Any, fitting: Fitting) -> Coder:
        coder = NumberCoder.fit(column, fitting, parameters.n_bits, parameters.strategy)
        return coder.changed(missing_bits=1) if parameters.always_missing_bit else coder


class CategoryEncoder(ColumnEncoder):
    """A bit for each of a column's commonest values.

    It takes the containers of `TableEncoder`, and has its attributes. A Boolean column has one bit,
    for true. ``3``, ``3.0`` and ``"3"`` are one category, and so are ``True`` and ``"true"``.

    Parameters
    ----------
    max_categories : int
        The most bits for a column. Rarer values set none, with a warning.
    min_count : int
        The fewest rows that a value needs for a bit.
    missing : list of str, optional
        As in `TableEncoder`.
    """

    class _Parameters(Record):
        max_categories: PositiveInt
        min_count: PositiveInt
        missing: Words | None

    def __init__(
        self, max_categories: int = 100, *, min_count: int = 1, missing: Sequence[str] | None = None
    ) -> None:
        self.max_categories = max_categories
        self.min_count = min_count
        self.missing = missing

    def _fit_column(self, column: Column, parameters: Any, fitting: Fitting) -> Coder:
        return CategoryCoder.fit(column, fitting, parameters.max_categories, parameters.min_count)


class MissingEncoder(ColumnEncoder):
    """One bit for each column, set where the value is missing or blank.

    It takes the containers of `TableEncoder`, and has its attributes.
    """

    class _Parameters(Record):
        pass

    def _fit_column(self, column: Column, parameters: Any, fitting: Fitting) -> Coder:
        return MissingCoder.fit(column, fitting)


class DateEncoder(ColumnEncoder):
    """Thresholds on each column of dates, and bits for the parts of them that vary.

    It takes a list of dates or the containers of `TableEncoder`, and has its attributes.

    Parameters
    ----------
    n_bits : int
        The most thresholds on the date itself, and on each part.
    parts : tuple of {"month", "day", "weekday", "hour"}
        Each weekday gets a bit, and the others get thresholds.
    date_format : str, optional
        As in `TableEncoder`.

    Notes
    -----
    Times are read to the second, and in UTC if they have a time zone. Times with and without a zone
    cannot be mixed, also between training and prediction.

    A year of two digits comes last. Its century keeps the column's years closest together, so
    ``50`` to ``94`` are 1950 to 1994. If that goes beyond 1969 to 2035, a warning names the years.
    """

    _flat_is_column = True

    class _Parameters(Record):
        n_bits: BitCount
        parts: tuple[Part, ...]
        date_format: DateFormat | None

    def __init__(
        self, n_bits: int = 16, *, parts: tuple[Part, ...] = PARTS, date_format: str | None = None
    ) -> None:
        self.n_bits = n_bits
        self.parts = parts
        self.date_format = date_format

    def _fit_column(self, column: Column, parameters: Any, fitting: Fitting) -> Coder:
        return DateCoder.fit(column, fitting, parameters.n_bits, parameters.parts)


class TextEncoder(ColumnEncoder):
    """A bit for each n-gram, or run of words or characters, in a SciPy CSR matrix.

    It takes a list of strings or the containers of `TableEncoder`, and has its attributes.

    Parameters
    ----------
    max_features : int or None
        The most n-grams for a column. None keeps all.
    ngram_range : (int, int)
        The shortest and the longest run.
    analyzer : {"word", "char", "char_wb"}
        ``"char"`` suits scripts without spaces between words. ``"char_wb"`` takes the characters
        within each word, with a space at either end, so that ``" un"`` begins a word.
    min_count : int
        The fewest texts that an n-gram must be in.
    select : {"frequency", "chi2"}
        Keep the commonest n-grams, or those that depend most on the class labels ``y``. Rows with
        no label, or with no weight in an estimator's fit, have no say in that.
    lowercase : bool
        Ignore letter case.
    """

    _flat_is_column = True

    class _Parameters(Record):
        max_features: PositiveInt | None
        ngram_range: Annotated[tuple[Length, Length], AfterValidator(ascending)]
        analyzer: Analyzer
        min_count: PositiveInt
        select: Selection
        lowercase: bool

    def __init__(
        self,
        max_features: int | None = 5000,
        *,
        ngram_range: tuple[int, int] = (1, 2),
        analyzer: Analyzer = "word",
        min_count: int = 1,
        select: Selection = "frequency",
        lowercase: bool = True,
    ) -> None:
        self.max_features = max_features
        self.ngram_range = ngram_range
        self.analyzer = analyzer
        self.min_count = min_count
        self.select = select
        self.lowercase = lowercase

    def _fit_column(self, column: Column, parameters: Any, fitting: Fitting) -> Coder:
        reading = Reading(missing=fitting.spelling.missing_among_words)
        gaps = reading.find_missing(column)
        coder = TextCoder(
            column=column.name,
            reading=reading,
            missing_bits=int(gaps.any() and not gaps.all()),
            analyzer=parameters.analyzer,
            lengths=list(parameters.ngram_range),
            lowercase=parameters.lowercase,
            vocabulary=[],
            takes_numbers=column.is_typed,
        )
        most = min(parameters.max_features or fitting.most, fitting.most)
        by_frequency = most if parameters.select == "frequency" else None
        grams = sorted(counts := coder.count_grams(column, parameters.min_count, by_frequency))
        scores = np.array([counts[gram] for gram in grams])
        if parameters.select == "chi2" and grams:
            whole = coder.changed(vocabulary=grams, missing_bits=0)
            scores = _dependence(whole.matrix(column), fitting.y)
        # Stable, unlike the choice of scikit-learn's CountVectorizer, whose ties differ by CPU.
        kept = np.sort(np.argsort(-scores, kind="stable")[:most])
        return coder.changed(vocabulary=[grams[at] for at in kept])

    def _is_sparse(self) -> bool:
        return True


def _dependence(present: Any, y: Any) -> Any:
    if y is None:
        raise DataError('select="chi2" needs the labels: call fit(X, y).')
    try:
        if np.shape(y) == present.shape[:1] and (unknown := pd.isna(np.asarray(y))).any():
            present, y = present[~unknown], np.asarray(y)[~unknown]
        scores = chi2(present.astype(np.float64), y)[0]
    except ValueError as error:
        raise DataError(f'select="chi2" needs a class label for each row: {error}') from None
    # Rounded, so that the last bit of a sum cannot decide a tie.
    return np.nan_to_num(scores).astype(np.float32)
