"""What features and classes are called, and the DataFrame columns that they were learned from."""

import unicodedata
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any

from tmkit.base.errors import DataError


@dataclass(frozen=True)
class Names:
    features: list[str] | None = None
    classes: list[str] | None = None
    # Under "x" and "y". Kept apart, so that renaming features for rules does not end the check.
    columns: dict[str, list[str]] = field(default_factory=dict)

    def check_columns(self, what: str, table: Any) -> None:
        """Features and labels count by position, so a moved or renamed column is refused."""
        given = column_names(table)
        if given is None:
            return
        numbers = _numbers(len(given))
        known = self.columns.get(what) or (self.features if what == "x" else None) or numbers
        # Columns that are merely numbered have no names, but can still be out of order.
        unnamed = numbers in (known, given) and set(known) != set(given)
        if unnamed or len(given) != len(known):
            return
        exact = len(set(map(loose_name, known))) < len(set(known))
        for position, (name, wanted) in enumerate(zip(given, known, strict=True)):
            if name != wanted and (exact or loose_name(name) != loose_name(wanted)):
                raise DataError(
                    f"Column {position} of {what} is {name!r}, but the machine learned {wanted!r} "
                    f"there. Put the columns in the order of the training data, or pass "
                    f"`{what}.to_numpy()` if only their names have changed."
                )

    def labels(self, n_outputs: int, numbered: bool = True) -> list[Any]:
        """What the outputs are called, or else their numbers, if those are what is predicted."""
        if self.classes is None or not (numbered or len(self.classes) == n_outputs):
            return [k if numbered else f"vote {k}" for k in range(n_outputs)]
        return checked_names(self.classes, n_outputs, "class_names")

    def with_columns(self, x: Any, y: Any) -> "Names":
        """The first names that `x` and `y` come with are the ones that later tables must have."""
        columns = dict(self.columns)
        for what, table in ("x", x), ("y", y):
            if (names := column_names(table)) and not _are_telling(columns.get(what)):
                columns[what] = names
        return replace(self, columns=columns)

    def named_after_columns(self, *, features: bool) -> "Names":
        x, y = (names if _are_telling(names) else None for names in map(self.columns.get, "xy"))
        return Names(self.features or (x if features else None), self.classes or y, self.columns)


def named_columns(table: Any) -> list[str] | None:
    """None also if they are merely numbered."""
    return names if _are_telling(names := column_names(table)) else None


def _are_telling(names: list[str] | None) -> bool:
    return names is not None and names != _numbers(len(names))


def loose_name(name: object) -> str:
    """A column is the same whatever its letter case and spaces."""
    return unicodedata.normalize("NFC", "".join(str(name).replace("\ufeff", "").split()).casefold())


def column_names(table: Any) -> list[str] | None:
    # pyarrow has `column_names`, and its `columns` are the data.
    columns = getattr(
        table, "column_names" if hasattr(type(table), "column_names") else "columns", ()
    )
    return [str(name) for name in columns] or None


def checked_names(names: Any, count: int | None, what: str) -> list[str]:
    require_count(names, count, what)
    return [str(name) for name in names]


def require_count(names: Any, count: int | None, what: str) -> None:
    """`count` is None while the machine does not know its shapes."""
    unordered = isinstance(names, str | Mapping | Set) or not hasattr(names, "__len__")
    if unordered or count not in (None, len(names)):
        raise DataError(f"{what} must be a list of {count or 'its'} names, in order.")


@dataclass(frozen=True)
class NumberedNames(Sequence[str]):
    """x0, x1 and so on, each made when it is asked for: there may be millions."""

    length: int

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: Any) -> Any:
        found = range(self.length)[index]
        return f"x{found}" if isinstance(found, int) else [f"x{number}" for number in found]


def _numbers(count: int) -> list[str]:
    return [str(number) for number in range(count)]
