"""Keeps text in a CSV file from being run as a formula."""

import re
from typing import Any

from tmkit.encoders._cells import as_bare_amount

# Also after a semicolon or tab: a spreadsheet in another locale cuts the line there.
_FORMULA_START = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[ \"]*[=+\-@])")


def defused(cell: Any) -> Any:
    """CSV has no types. An apostrophe is what stops a spreadsheet from running a formula."""
    if (
        not isinstance(cell, str)
        or cell in ("+", "-")
        or (cell[-1:].isdigit() and as_bare_amount(cell))
    ):
        return cell
    # The csv module would not quote a lone CR, and the row would break in two.
    return _FORMULA_START.sub("'", re.sub("\r\n?", "\n", cell))
