"""Tables, and the forms of the figures in them."""

import re
from collections.abc import Sequence
from math import floor, log10

Row = dict[str, str]


def table(rows: Sequence[Row]) -> str:
    """A column that is empty in every row is left out."""
    names = dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
    columns = [name for name in names if any(row.get(name) for row in rows)]
    lines = [columns, *([row.get(column, "") for column in columns] for row in rows)]
    widths = [max(map(len, texts)) for texts in zip(*lines, strict=True)]
    head, *body = (f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
    return "\n".join([head, f"|{'|'.join('-' * (width + 2) for width in widths)}|", *body])


def digits(value: float) -> str:
    """Three significant ones, or all of the whole part."""
    return f"{value:,.{max(0, 2 - floor(log10(abs(value))))}f}" if value else "0"


def seconds(value: float | None) -> str:
    if value is None:
        return ""
    scale, unit = (1, "s") if value >= 1 else (1e3, "ms") if value >= 1e-3 else (1e6, "µs")
    return f"{digits(value * scale)} {unit}"


def size(n_bytes: float | None) -> str:
    if n_bytes is None:
        return ""
    if n_bytes < 1000:
        return f"{n_bytes:.0f} bytes"
    return f"{digits(n_bytes / 1e6)} MB" if n_bytes >= 1e6 else f"{digits(n_bytes / 1e3)} kB"


def ratio(value: float) -> str:
    """Bold where tmkit loses."""
    return f"{digits(value)}×" if value >= 1 else f"**{digits(value)}×**"


def processor(name: str) -> str:
    """Without its trade marks."""
    return " ".join(re.sub(r"\((R|TM)\)|Processor|CPU|@", "", name).split())


def score(metric: str, value: float) -> str:
    formats = {"mean_iou": "mean IoU {:.3f}", "rmse": "RMSE {:.3f}", "mae": "MAE {:.3f}"}
    return formats.get(metric, "{:.2%}").format(value)


def score_range(metric: str, low: float, high: float) -> str:
    return score(metric, low) + (
        f"\N{EN DASH}{score(metric, high).split()[-1]}" if high != low else ""
    )
