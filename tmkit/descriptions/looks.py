"""What the planes of an image measure, in the words that rules use and that pictures read back."""

import re
from itertools import product

GREY, RED, BLUE = "grey level", "red less green", "blue less yellow"
OUTLINE = "Canny edge"

_SIDES = ("right", "up-right", "up", "up-left", "left", "down-left", "down", "down-right")
_EDGE = "edge brighter "


def edge_part(angle: float) -> str:
    """`angle` points to the brighter side, in degrees anticlockwise from the right."""
    return _EDGE + (f"toward {angle:.0f}°" if angle % 45 else _SIDES[int(angle // 45) % 8])


def line_part(is_upright: bool, is_bright: bool) -> str:
    return f"{'bright' if is_bright else 'dark'} {'upright' if is_upright else 'level'} line"


LINES = {line_part(*kind): kind for kind in product([True, False], repeat=2)}


def edge_angle(part: str | None) -> float | None:
    """The reverse of `edge_part`. None if the plane is no edge."""
    if part is None or (side := part.removeprefix(_EDGE)) == part:
        return None
    if side in _SIDES:
        return 45.0 * _SIDES.index(side)
    return float(found[1]) if (found := re.fullmatch(r"toward ([0-9]{1,3})°", side)) else None
