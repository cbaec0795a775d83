"""Brings an encoder that an earlier release saved to the current format."""

from contextlib import suppress
from typing import Any

from tmkit.encoders._cells import MISSING_WORDS
from tmkit.encoders._moments import day_is_first

FORMAT_VERSION = 2


def upgraded(saved: Any, command_line: Any = None) -> Any:
    """`command_line` is what `tmkit train` kept of its table, beside an encoder of format 1."""
    with suppress(AttributeError, KeyError, TypeError):  # validation says what is damaged
        if saved["version"] == 1:
            state = saved.get("state")
            if state and "coders" in state:
                state = state | {"coders": [_coder(dict(c), command_line) for c in state["coders"]]}
            return saved | {"version": 2, "state": state}
    return saved


def _coder(coder: dict[str, Any], command_line: Any) -> dict[str, Any]:
    notes = command_line if isinstance(command_line, dict) else {}
    missing, kind = notes.get("missing"), coder["kind"]
    if notes and missing is None and kind in ("category", "text", "missing"):
        missing = [word for word in MISSING_WORDS if word not in coder.get("categories", ())]
    reading: dict[str, Any] = {"missing": [word.strip() for word in missing or ()]}
    if kind == "number":
        unit = notes.get("units", {}).get(coder["column"], "")
        reading["unit"] = unit.removesuffix("s") if len(unit) > 2 else unit
        reading |= {"skip_words": coder.pop("skip_words"), "durations": None}
    elif kind == "date":
        layout = None if (layout := coder.pop("layout")) == "ISO8601" else layout
        reading |= {
            "layout": layout,
            "day_first": day_is_first(layout),
            "zoned": coder.pop("zoned"),
        }
    elif kind == "category":
        first = type(next(iter(coder["categories"]), ""))
        reading["holds"] = {bool: "truths", str: "codes"}.get(first, "numbers")
    return {"reading": reading, "missing_bits": int(coder.pop("missing_bit")), **coder}
