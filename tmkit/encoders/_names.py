"""Finds columns by their names, as people retype them."""

import difflib
import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from tmkit.base.wording import listed
from tmkit.data.names import loose_name
from tmkit.encoders._problems import ColumnError, Fix


@functools.lru_cache(4096)  # every cell at the top of a file passes here, for each separator
def folded(name: str) -> str:
    return loose_name(name).replace("_", "")


def find_columns(
    wanted: Sequence[str],
    given: Sequence[str],
    others: Iterable[str] = (),
    table: str = "X",
    fixes: Sequence[Fix] = (),
) -> list[int]:
    """Where the wanted columns are. Case, spaces and underscores count only to tell them apart.

    `others` are names that are known to mean other columns. `fixes` are for an absent one.
    """
    exact, loose, taken = defaultdict(list), defaultdict(list), {*wanted, *others}
    for position, name in enumerate(given):
        exact[name].append(position)
        if name not in taken:
            loose[folded(name)].append(position)
    found = {name: exact.get(name) or loose.get(folded(name), []) for name in wanted}
    if absent := [name for name, positions in found.items() if not positions]:
        near = difflib.get_close_matches(folded(absent[0]), loose, n=1)
        hint = f" Did you mean {given[loose[near[0]][0]]!r}?" if near else ""
        raise ColumnError(
            f"{table} lacks the column{'s' * (len(absent) > 1)} {listed(absent, 10)}.{hint} It "
            f"has {listed(given, 20)}.",
            *fixes,
        )
    claims = Counter(positions[0] for positions in found.values())
    for name, positions in found.items():
        if len(positions) > 1:
            alike = listed(given[position] for position in positions)
            raise ColumnError(f"More than one column could be {name!r}: {alike}. Keep only one.")
        if claims[positions[0]] > 1:
            raise ColumnError(
                f"Column {given[positions[0]]!r} could be {name!r} or another whose name differs "
                "only in case or spaces. Spell it exactly."
            )
    return [found[name][0] for name in wanted]
