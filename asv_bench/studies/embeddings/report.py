"""The records as Markdown tables."""

from collections.abc import Iterable
from typing import Any

from .data import SETS

_KINDS = {"autoencoder": "Autoencoder", "omni": "Omni"}
_ROWS = [
    ("`OmniEmbedding`", "omni", "scores"),
    ("The same, by the paper's single entry", "omni", "by one entry"),
    ("`AutoencoderEmbedding`", "autoencoder", "scores"),
    ("word2vec, CBOW", "cbow", "scores"),
    ("word2vec, skip-gram", "skip_gram", "scores"),
]


def scores(record: dict[str, Any]) -> list[str]:
    rows = (
        [["Pairs", *map("{:,}".format, record["data"]["pairs"].values())]]
        if "data" in record
        else []
    )
    rows += [
        [label, *(f"{record[part][key][name]:.2f}" for name in SETS)]
        for label, part, key in _ROWS
        if part in record
    ]
    beside = [
        [
            *_sizes(label, entry),
            entry["pairs"],
            f"{entry['tmu']:.2f}",
            f"{entry['tmkit']:.2f}",
            ", ".join(map("{:.2f}".format, record.get("other_seeds", {}).get(kind, []))),
        ]
        for kind, label in _KINDS.items()
        if (entry := record.get(f"tmu_{kind}"))
    ]
    heading = ["Model", "Words", "Examples for each", "Pairs", "tmu", "tmkit", "tmkit, other seeds"]
    return [_table(["", *SETS], rows), _table(heading, beside)]


def speed(record: dict[str, Any]) -> list[str]:
    rows = []
    for kind, entry in record.items():
        ours, theirs = entry["tmkit"], entry["tmu"]
        times = f"{ours:.2f} s", f"{theirs:.1f} s", f"{theirs / ours:.0f}×"
        rows.append([*_sizes(_KINDS[kind], entry), *times])
    return [_table(["Model", "Words", "Examples for each", "tmkit", "tmu", "Speed-up"], rows)]


def _sizes(label: str, entry: dict[str, Any]) -> list[Any]:
    return [label, entry["words"], f"{entry['settings']['examples_per_word']:,}"]


def _table(heading: list[str], rows: Iterable[list[Any]]) -> str:
    first, *others = (f"| {' | '.join(map(str, row))} |" for row in (heading, *rows))
    return "\n".join([first, "|---" * len(heading) + "|", *others])
