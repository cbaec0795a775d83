"""Puts the records on the page, each block between `<!-- NAME -->` and `<!-- end -->`."""

import re
from collections.abc import Callable
from pathlib import Path

from .. import BenchmarkError
from ..data.files import write_whole
from ..protocol import report as protocol
from ..protocol.plans import PLANS
from ..protocol.records import Records
from ..studies import records
from ..studies.records import Record
from . import costs, pictures, scores

BLOCK = re.compile(r"(<!-- ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)

# The blocks that are made from each study's record.
STUDIES: dict[str, dict[str, Callable[[Record], str]]] = {
    "batch_size": {"batch-size": scores.batch_size},
    "cluster": {"cluster": costs.cluster},
    "defaults": {"means": scores.means, "tables": scores.tables, "texts": scores.texts},
    "documents": {"documents": costs.documents},
    "embeddings": {"embeddings": scores.embeddings},
    "export": {"export": costs.export},
    "graph_kernel": {"graph-kernel": scores.graph_kernel},
    "graphs": {"graphs": costs.graphs},
    "images": {"images": scores.images, "imdb": scores.imdb_recipe},
    "instructions": {"instructions": costs.instructions},
    "memory": {"memory": costs.memory},
    "plugins": {"plugins": costs.plugins},
    "sparse": {"sparse": scores.sparse},
    "streaming": {"streaming": costs.streaming},
    "threads": {"small-threads": costs.threads},
    "torch_modules": {"torch": costs.torch_modules},
}


def shown(study: str, record: Record) -> str:
    return "\n\n".join(make(record) for make in STUDIES[study].values())


def blocks(folder: Path) -> dict[str, str]:
    texts = {}
    for plan, cells in _plans(folder).items():
        texts |= protocol.sections(plan, cells)
    for study, makers in STUDIES.items():
        record = _read(folder, study)
        texts |= {key: make(record) if record else protocol.NOT_RUN for key, make in makers.items()}
    return texts


def drawings(folder: Path) -> dict[str, pictures.Picture]:
    """By file name. A picture with nothing to show is left out."""
    found = {
        "benchmarks.svg": pictures.lead(_plans(folder)["peers"]),
        "images.svg": pictures.images(_read(folder, "images")),
    }
    return {name: picture for name, picture in found.items() if picture.description}


def lacking(folder: Path) -> list[str]:
    """The commands that would make the records that are missing."""
    commands = [
        f"{'timing' if plan == 'peers' else 'seeds'} --plan {plan}"
        for plan, cells in _plans(folder).items()
        if not all(map(cells.get, PLANS[plan].cells))
    ]
    return commands + [f"study {study}" for study in STUDIES if not _read(folder, study)]


def filled(text: str, texts: dict[str, str]) -> str:
    if odd := {block[2] for block in BLOCK.finditer(text)} ^ set(texts):
        raise BenchmarkError(f"the page and the report differ in the blocks {sorted(odd)}")
    return BLOCK.sub(lambda block: f"{block[1]}\n{texts[block[2]]}\n\n{block[3]}", text)


def write(folder: Path, page: Path) -> list[str]:
    """Returns what is `lacking`."""
    write_whole(page, filled(page.read_text("utf-8"), blocks(folder)).encode())
    for name, picture in drawings(folder).items():
        write_whole(page.with_name(name), picture.svg().encode())
    return lacking(folder)


def _plans(folder: Path) -> dict[str, Records]:
    return {name: Records(folder / f"{name}.json") for name in PLANS if PLANS[name].committed}


def _read(folder: Path, study: str) -> Record:
    return records.read(folder / study) or records.read(folder / f"{study}.json")
