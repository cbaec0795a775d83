"""Reads a data set in the TU format, which is a few text files of numbers."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from tmkit.base.errors import ConfigError, DataError
from tmkit.base.limits import require_memory
from tmkit.base.types import Array
from tmkit.base.wording import counted, listed, printable
from tmkit.data.arrays import starts_of
from tmkit.graphs.arrays import GraphArrays
from tmkit.graphs.attributed import AttributedGraphs

_PARTS = "A|graph_indicator|(?:graph|node|edge)_(?:labels|attributes)"
_FILE = re.compile(rf"((?:.*/)?[^/.][^/]*)_({_PARTS})\.txt", re.I)
_PLACES = "*.txt", "*/*.txt", "*/raw/*.txt"  # the last is where PyTorch Geometric keeps them
_BYTES_PER_CHARACTER = 24  # while a file's lines are strings
_EXACT = 2**53

Target = Literal["labels", "attributes"]


def read_tu(
    path: str | os.PathLike[str],
    *,
    target: Target | None = None,
    node_labels: Sequence[str] | None = None,
    edge_labels: Sequence[str] | None = None,
) -> tuple[AttributedGraphs, Array | None]:
    """The graphs of a TU data set, from its folder or zip file, and their targets if it has any.

    Nodes and edges get the attributes ``label`` and ``attribute``, where the files have them.

    Parameters
    ----------
    path : path
        A folder or a zip file with NAME_A.txt, NAME_graph_indicator.txt and the others.
    target : "labels" or "attributes", optional
        Which of the graphs' files holds the targets. By default the labels, if it has any.
    node_labels, edge_labels : list of str, optional
        Names for the labels 0, 1, 2 and so on, such as chemical elements, for the rules to use.

    Returns
    -------
    graphs : AttributedGraphs
    y : ndarray or None
    """
    if target not in (None, "labels", "attributes"):
        raise ConfigError(f"target must be 'labels' or 'attributes', not {target!r}.")
    with _opened(Path(path)) as found:
        files = _Files(str(path), found)
        owners = _owners(files)
        order = np.argsort(owners, kind="stable")
        structure, edge_order = _structure(files, owners, order)
        nodes = _attributes(files, "node", order, "graph_indicator", node_labels)
        edges = _attributes(files, "edge", edge_order, "A", edge_labels)
        graphs = AttributedGraphs(structure, nodes, edges, order + 1, frozenset({"label"}))
        return graphs, _targets(files, target, len(graphs))


def targets_in(path: Path) -> list[Target]:
    """The kinds that a data set has files for."""
    with _opened(path) as found:
        return _Files(str(path), found).targets


def holds_tu(path: Path) -> bool:
    """Whether a folder or a zip file is meant as such a data set, sound or not."""
    if path.is_file() and (match := _FILE.fullmatch(path.name)):
        siblings = (f"{match[1]}_{part}.txt" for part in ("A", "graph_indicator"))
        return all(path.with_name(name).is_file() for name in siblings)
    if not (path.is_dir() or (path.is_file() and zipfile.is_zipfile(path))):
        return False
    with suppress(DataError), _opened(path) as found:
        return any(part != "a" for parts in found.values() for part in parts)
    return False


@contextmanager
def _opened(path: Path) -> Iterator[dict[str, dict[str, tuple[Any, int]]]]:
    """By data set and by part, a file and its size."""

    def grouped(files: list[tuple[str, Any, int]]) -> dict[str, dict[str, tuple[Any, int]]]:
        found: dict[str, dict[str, tuple[Any, int]]] = {}
        for name, file, size in sorted(files, key=lambda each: each[0]):
            if match := _FILE.fullmatch(name):
                found.setdefault(match[1], {})[match[2].lower()] = file, size
        return found

    if path.is_dir():
        files = (file for place in _PLACES for file in path.glob(place) if file.is_file())
        yield grouped([(f.relative_to(path).as_posix(), f, f.stat().st_size) for f in files])
        return
    if _FILE.fullmatch(path.name):
        raise DataError(f"{path} is one file of a TU data set. Give its folder.")
    try:
        with zipfile.ZipFile(path) as archive:
            members = [(each.filename, each.file_size) for each in archive.infolist()]
            yield grouped([(name, zipfile.Path(archive, name), size) for name, size in members])
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeDecodeError) as error:
        raise DataError(
            f"{path} is neither a folder nor a zip file that can be read ({error})."
        ) from None


class _Files:
    def __init__(self, place: str, found: dict[str, dict[str, tuple[Any, int]]]) -> None:
        if len(found) > 1:
            raise DataError(f"{place} holds several TU data sets: {listed(found)}. Give one.")
        if not found:
            raise DataError(
                f"{place} holds no TU data set, which has files such as NAME_A.txt and "
                "NAME_graph_indicator.txt."
            )
        self._place, ((self._prefix, self._files),) = place, found.items()

    def __contains__(self, part: str) -> bool:
        return part.lower() in self._files

    @property
    def targets(self) -> list[Target]:
        return [each for each in get_args(Target) if f"graph_{each}" in self]

    def name(self, part: str) -> str:
        return printable(f"{self._prefix.rpartition('/')[2]}_{part}.txt")

    def _lines(self, part: str) -> list[str]:
        if part not in self:
            raise DataError(f"{self._place} lacks {self.name(part)}.")
        file, size = self._files[part.lower()]
        require_memory(size * _BYTES_PER_CHARACTER, f"Reading {self.name(part)}", "Split it.")
        try:
            return list(file.read_bytes().decode("utf-8-sig").splitlines())
        except UnicodeDecodeError:
            raise DataError(f"{self.name(part)} is not ASCII or UTF-8 text.") from None

    def _rows(self, part: str) -> Iterator[tuple[int, str]]:
        return ((n, line) for n, line in enumerate(self._lines(part), 1) if line.strip())

    def numbers(self, part: str, width: int | None = None, whole: bool = True) -> Array:
        """(lines, numbers). Blank lines do not count."""
        if not (lines := list(filter(str.strip, self._lines(part)))):
            return np.empty((0, width or 1), np.int64)
        mark = "," if "," in lines[0] else None
        try:
            table = np.loadtxt(lines, delimiter=mark, comments=None, ndmin=2)
        except ValueError as error:
            self._find_fault(part, mark, len(lines[0].split(mark)))
            raise DataError(f"{self.name(part)} cannot be read: {error}") from None
        if width not in (None, table.shape[1]):
            self._find_fault(part, mark, width)
        if not whole:
            return table
        exact = (table == np.floor(table)) & (np.abs(table) < _EXACT)
        self.require(part, exact.all(axis=1), "it needs whole numbers of at most 15 digits")
        return table.astype(np.int64)

    def _find_fault(self, part: str, mark: str | None, width: int | None) -> None:
        for number, line in self._rows(part):
            try:
                count = len(list(map(float, line.split(mark))))
            except ValueError:
                raise self._fault(part, number, line, "it needs numbers between commas") from None
            if count != width:
                why = f"each line needs {counted(width or 0, 'number')}"
                raise self._fault(part, number, line, why)

    def require(self, part: str, sound: Any, why: str) -> None:
        """`sound` has a flag for each line."""
        if not sound.all():
            number, line = list(self._rows(part))[int(sound.argmin())]
            raise self._fault(part, number, line, why)

    def _fault(self, part: str, number: int, line: str, why: str) -> DataError:
        return DataError(f"Line {number:,} of {self.name(part)} is {listed([line])}, but {why}.")

    def require_count(self, part: str, found: int, count: int, item: str, source: str) -> None:
        if found != count:
            raise DataError(
                f"{self.name(part)} has {counted(found, 'line')}, but needs one for each of the "
                f"{counted(count, item)} in {self.name(source)}."
            )


def _owners(files: _Files) -> Array:
    """Each node's graph, from 0."""
    owners = files.numbers("graph_indicator", 1)[:, 0] - 1
    if not len(owners):
        raise DataError(f"{files.name('graph_indicator')} is empty.")
    files.require("graph_indicator", owners >= 0, "graphs count from 1")
    distinct = np.unique(owners)
    if distinct[-1] >= len(distinct):
        absent = int((distinct != np.arange(len(distinct))).argmax())
        files.require("graph_indicator", owners < absent, f"no line has the graph {absent + 1}")
    return owners


def _structure(files: _Files, owners: Array, order: Array) -> tuple[GraphArrays, Array]:
    """With the order that brings each graph's edges together, as `order` does its nodes."""
    edges = files.numbers("A", 2) - 1
    if not len(edges) and len(owners) > owners.max() + 1:  # not every graph is a lone node
        raise DataError(f"{files.name('A')} is empty, so no graph would have an edge.")
    exists = ((edges >= 0) & (edges < len(owners))).all(axis=1)
    known = f"{files.name('graph_indicator')} has the nodes 1 to {len(owners):,}"
    files.require("A", exists, known)
    graphs = owners[edges[:, 0]]
    files.require("A", graphs == owners[edges[:, 1]], "those nodes are in two different graphs")
    node_starts, places = starts_of(np.bincount(owners)), np.empty(len(owners), np.int32)
    places[order] = np.arange(len(owners)) - node_starts[owners[order]]
    edge_order = np.argsort(graphs, kind="stable")
    edge_starts = starts_of(np.bincount(graphs, minlength=len(node_starts) - 1))
    return GraphArrays(node_starts, edge_starts, places[edges[edge_order]]), edge_order


def _columns(table: Array) -> Array:
    return table[:, 0] if table.shape[1] == 1 else table


def _attributes(
    files: _Files, item: str, order: Array, source: str, names: Sequence[str] | None
) -> dict[str, Array]:
    found = {}
    for attribute in "label", "attribute":
        if (part := f"{item}_{attribute}s") in files:
            table = files.numbers(part, whole=attribute == "label")
            files.require_count(part, len(table), len(order), item, source)
            if attribute == "label" and names is not None:
                named = ((table >= 0) & (table < len(names))).all(axis=1)
                files.require(part, named, f"{part} has names for 0 to {len(names) - 1}")
                table = np.array(list(names), object)[table]
            found[attribute] = _columns(table[order])
    if names is not None and "label" not in found:
        raise DataError(f"{item}_labels names the labels of a file that the data set lacks.")
    return found


def _targets(files: _Files, target: Target | None, n_graphs: int) -> Array | None:
    if not (chosen := target or next(iter(files.targets), None)):
        return None
    table = files.numbers(part := f"graph_{chosen}", whole=False)
    files.require_count(part, len(table), n_graphs, "graph", "graph_indicator")
    if chosen == "labels":
        files.require(part, np.isfinite(table).all(axis=1), "each graph needs a label")
    are_classes = (
        chosen == "labels" and ((table == np.floor(table)) & (np.abs(table) < _EXACT)).all()
    )
    return _columns(table.astype(np.int64) if are_classes else table)
