"""The encoder that picks a kind for each column."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, get_args

from pydantic import PlainSerializer, PlainValidator, PositiveInt

from tmkit import ConfigError, DataError
from tmkit.encoders._categories import CategoryCoder
from tmkit.encoders._coder import Coder, Fitting, MissingCoder
from tmkit.encoders._columns import ColumnEncoder
from tmkit.encoders._columnwise import BitCount, TextEncoder
from tmkit.encoders._dates import DateCoder
from tmkit.encoders._kinds import Guess, Kind, guess_kind
from tmkit.encoders._names import find_columns
from tmkit.encoders._numbers import NumberCoder
from tmkit.encoders._problems import AmbiguousColumnError, ColumnError, EncodingWarning, Fix
from tmkit.encoders._reading import Mark, spelling_of
from tmkit.encoders._source import Column, Source
from tmkit.encoders._state import WORDS_PER_COLUMN, SpellingOptions, options_in
from tmkit.encoders._thresholds import Strategy
from tmkit.encoders._times import TimeCoder


def _check_choice(choice: object) -> object:
    one_kind = isinstance(choice, ColumnEncoder) and not isinstance(choice, TableEncoder)
    if not (one_kind or (isinstance(choice, str) and choice in get_args(Kind))):
        raise ValueError(f"A kind is one of {', '.join(get_args(Kind))}, or an encoder of one kind")
    return choice


_Choice = Annotated[
    Any,
    PlainValidator(_check_choice),
    PlainSerializer(lambda choice: choice if isinstance(choice, str) else choice._describe()),
]


class TableEncoder(ColumnEncoder):
    """Reads each column as numbers, categories, dates, times or text, and leaves out identifiers.

    It takes a DataFrame, a 2-D array, nested lists, a list of dicts, an Arrow table or a SciPy
    sparse matrix.

    Parameters
    ----------
    n_bits, strategy
        As in `ThermometerEncoder`. Dates and times take ``n_bits`` too.
    max_categories : int
        As in `CategoryEncoder`.
    max_words : int
        Up to 1,000, the most words and pairs of words for a text column, of those that occur twice.
        A larger number counts only if all the columns are text. They then share that many, however
        rare, and the bits come as a CSR matrix.
    kinds : dict, optional
        Overrules the choice for the columns that it names, with ``"number"``, ``"category"``,
        ``"date"``, ``"time"``, ``"text"``, ``"missing"`` (only whether there is a value),
        ``"drop"`` or an encoder of one kind. In a ``"number"`` column, words count as missing.
    date_format : str, optional
        In the notation of ``strptime``, where day and month could be swapped or dates are written
        in an unusual way. Columns in other formats take its order of day and month.
    decimal : {".", ","}, optional
        The decimal mark, where a number such as ``1,250`` fits both and no other settles it.
    missing : list of str, optional
        Spellings of a missing value, such as ``"-999"``. Among words, they replace the usual ones.

    Attributes
    ----------
    columns_ : list of str
        All the columns. Those of an array are ``x0``, ``x1`` and so on.
    kinds_ : dict
        The kind of each column that is used.
    left_out_ : dict
        The reason for each of the others.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Notes
    -----
    From 20 rows up, these count as identifiers, unless no other column gives a bit:

    - Strings other than phrases, with more distinct values than half their rows.
    - Whole numbers, at least 90% distinct, under a name such as ``CustomerID`` or ``Unnamed: 0``.
    - From 100 rows up, distinct whole numbers from 0 to twice the row count, in a named column.

    Integers that differ only past 15 digits, and a few names such as ``2XL``, are categories. So
    are, with a warning, ``2``, ``4`` and ``5more``, the grades ``2`` and ``2-``, and ``14-Mar``
    without a year. Versions such as ``1.2.21`` are not taken for dates.

    A category's spelling that differs only in letter case, spacing or a full stop joins the usual
    one if it is at most a tenth as common, with a warning. The kind ``"category"`` keeps it apart.
    """

    class _Parameters(SpellingOptions):
        n_bits: BitCount
        strategy: Strategy
        max_categories: PositiveInt
        max_words: PositiveInt
        kinds: dict[str, _Choice] | None

    def __init__(
        self,
        n_bits: int = 16,
        *,
        strategy: Strategy = "quantile",
        max_categories: int = 100,
        max_words: int = WORDS_PER_COLUMN,
        kinds: Mapping[str, Kind | ColumnEncoder] | None = None,
        date_format: str | None = None,
        decimal: Mark | None = None,
        missing: Sequence[str] | None = None,
    ) -> None:
        self.n_bits = n_bits
        self.strategy = strategy
        self.max_categories = max_categories
        self.max_words = max_words
        self.kinds = kinds
        self.date_format = date_format
        self.decimal = decimal
        self.missing = missing

    def _fits_bits_alike(self, parameters: Any) -> bool:
        return not parameters.kinds

    def _fit_columns(
        self, source: Source, names: dict[int, str], parameters: Any, fitting: Fitting
    ) -> dict[int, Coder | str]:
        chosen = _chosen(parameters, list(names.values()))
        fits: dict[int, Coder | str] = {}
        identifiers: dict[int, Guess] = {}
        texts: dict[int, Any] = {}  # they come last, as their size depends on the other columns

        def fit(at: int, column: Column, choice: Any) -> None:
            if getattr(choice, "kind", choice) == "text" or isinstance(choice, TextEncoder):
                texts[at] = choice
            else:
                fits[at] = _fit(column, choice, parameters, fitting)

        def has_bits() -> bool:
            return any(isinstance(each, Coder) and each.bits() for each in fits.values())

        for at, name in names.items():
            if chosen.get(name) == "drop":
                fits[at] = "it was dropped on request"
                continue
            column = source.column(at, name)
            choice = chosen.get(name) or guess_kind(column, source.named, fitting.spelling)
            if isinstance(choice, Guess) and choice.identifier:
                identifiers[at] = choice
            else:
                fit(at, column, choice)
        # Whoever passes nothing else means these columns to be used.
        alone = not (texts or has_bits())
        for at, guess in identifiers.items():
            name, reason = names[at], f"it looks like an identifier ({guess.identifier})"
            fits[at] = reason
            if alone:
                fit(at, source.column(at, name), guess)
            outcome = "is kept as there is no other, but" if alone else "is left out:"
            problem = f"Column {name!r} {outcome} {reason}."
            doubt = guess.doubt or EncodingWarning("", column=name)
            fitting.notices[name] = doubt._but(f"{problem} {doubt.problem}".rstrip())
        all_words = parameters.max_words > WORDS_PER_COLUMN and not has_bits()
        for at, choice in texts.items():
            if all_words and not isinstance(choice, TextEncoder):
                choice = TextEncoder(max(1, parameters.max_words // len(texts)))
            elif at in identifiers:  # whose notice has been given
                choice = "text"
            fits[at] = _fit(source.column(at, names[at]), choice, parameters, fitting)
        return fits

    def _category_columns(self, X: Any) -> Iterator[Column]:
        """Those of strings that `fit` would read as categories, for far less work than a fit.

        It also refuses the numbers, dates and times that `fit` would.
        """
        source, parameters = Source(X), self._checked_parameters()
        chosen = _chosen(parameters, source.headers)
        fitting = Fitting(None, spelling_of(source, **options_in(parameters)), {})
        for at in source.untyped():
            column = source.column(at, name := source.headers[at])
            choice = chosen.get(name) or guess_kind(column, source.named, fitting.spelling)
            if (kind := getattr(choice, "kind", choice)) == "category":
                yield column
            elif kind != "text":
                _fit(column, choice, parameters, fitting)

    def _is_sparse(self) -> bool:
        return bool(self._state.has_many_words(self.max_words))

    def _unused(self, parameters: Any, names: list[str]) -> list[int]:
        chosen = _chosen(parameters, names)
        return [at for at, name in enumerate(names) if chosen.get(name) == "drop"]

    def _fit_column(self, column: Column, parameters: Any, fitting: Fitting) -> Coder:
        """One that a stream had left waiting."""
        choice = _chosen(parameters, self.columns_).get(column.name)
        choice = choice or guess_kind(column, False, fitting.spelling)
        return _fit(column, choice, parameters, fitting)


def _chosen(parameters: Any, names: list[str]) -> dict[str, Any]:
    """`kinds`, by the table's own names."""
    if not (kinds := parameters.kinds):
        return {}
    try:
        positions = find_columns(list(kinds), names)
    except DataError as error:
        raise ConfigError(f"kinds does not fit the table. {error}") from None
    return {names[at]: kind for at, kind in zip(positions, kinds.values(), strict=True)}


def _fit(column: Column, choice: Any, parameters: Any, fitting: Fitting) -> Coder:
    if not isinstance(choice, Guess):
        return _fit_as(column, choice, False, parameters, fitting)
    if doubt := choice.doubt:
        fitting.notices[column.name] = doubt._but(f"{doubt.problem} It is read as categories.")
    try:
        return _fit_as(column, choice.kind, True, parameters, fitting)
    except ColumnError as error:
        fix = Fix("kinds", ({column.name: "category"},), f"if they are not {choice.kind}s")
        if error.fixes and error.fixes[0].values:  # a plain choice, as between two marks
            raise
        where = {"column": error.column, "cell": error.cell, "row": error.row}
        raise AmbiguousColumnError(error.problem, fix, *error.fixes, **where) from None


def _fit_as(column: Column, kind: Any, guessed: bool, parameters: Any, fitting: Fitting) -> Coder:
    n_bits, most = parameters.n_bits, parameters.max_categories
    if kind == "number":
        return NumberCoder.fit(column, fitting, n_bits, parameters.strategy, not guessed)
    if kind == "category":
        return CategoryCoder.fit(column, fitting, most, keep_constant=False, join_slips=guessed)
    if kind in ("date", "time"):
        return (DateCoder.fit if kind == "date" else TimeCoder.fit)(column, fitting, n_bits)
    if kind == "missing":
        return MissingCoder.fit(column, fitting)
    encoder: ColumnEncoder = kind
    if kind == "text":
        encoder = TextEncoder(min(parameters.max_words, WORDS_PER_COLUMN), min_count=2)
    own = encoder._checked_parameters()
    spelling = replace(fitting.spelling, **options_in(own))
    return encoder._fit_column(column, own, replace(fitting, spelling=spelling))
