"""Which files are images, and which class each has, by the folder that it lies in."""

import os
import re
import unicodedata
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from tmkit.base.errors import DataError
from tmkit.base.extras import require_extra
from tmkit.base.wording import counted, printable

_READ = "apng avif bmp dib gif ico j2k jfif jp2 jpe jpeg jpg pbm pgm png pnm ppm tif tiff webp"
# Pictures too, so that one of them is refused by name, and not passed over as a stray file.
_FOREIGN = "arw cr2 cr3 dcm dng eps exr heic heif jxl nef psd svg tga"
_SUFFIXES = {f".{suffix}" for suffix in f"{_READ} {_FOREIGN}".split()}
_JUNK = {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "@eadir", "$recycle.bin"}
_PART_OF_WORD = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
}


@dataclass(frozen=True)
class Listing:
    paths: list[Path]
    labels: list[str] | None


def has_image_suffix(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def looks_like_image(path: Path) -> bool:
    """By its name, or else by its first bytes."""
    if has_image_suffix(path) or find_spec("PIL") is None:
        return has_image_suffix(path)
    from tmkit.image_files.decoding import is_image

    return is_image(path)


def text_of(path: Path | str) -> str:
    """Fit to be printed and saved, even if the name on disk is not UTF-8."""
    return os.fsencode(path).decode("utf-8", "backslashreplace")


def named(paths: Sequence[Path], most: int = 3) -> str:
    rest = f" and {len(paths) - most:,} more" if len(paths) > most else ""
    return ", ".join(printable(text_of(path)) for path in paths[:most]) + rest


def all_images(sources: Sequence[Path]) -> Listing:
    """The files as they are given, and those of each folder in the order of their names."""
    finder, paths = _Finder(), list[Path]()
    labels: list[str] = []
    for source in sources:
        if not source.is_dir():
            paths.append(source)
            continue
        if not (found := finder.below(source)):
            raise finder.no_images(source)
        paths += found
        if not _parts(root := _unwrapped(source)):
            steps = (path.relative_to(root).parts for path in found if path.is_relative_to(root))
            labels += (_label(first) for first, *rest in steps if rest)
    finder.announce()
    return Listing(paths, labels if len(labels) == len(paths) else None)


def by_class(folder: Path) -> tuple[Listing, Listing | None]:
    """The training images, and the test images if the folder has a part for each."""
    finder, test = _Finder(), None
    if parts := _parts(root := finder.unwrapped(folder)):
        train = finder.classes_in(finder.unwrapped(used := parts["train"]))
        known, unused = set(train.labels or ()), [each for each in _entries(root) if each != used]
        for part in filter(None, (parts.get("test"), parts.get("validation"))):
            if _subfolders(part):  # a contest's test images have no classes
                test = finder.classes_in(finder.unwrapped(part, known))
                unused.remove(part)
                break
        if unused:
            reason = "beside the folders of classes to train and test on"
            finder.notes.append(f"Left out {named(unused)}, {reason}.")
    else:
        train = finder.classes_in(root)
        if len(names := set(train.labels or ())) > 1 and names <= _PART_OF_WORD.keys():
            raise DataError(
                f"{named([root / name for name in sorted(names)])} are parts of a data set, and "
                "each needs a folder for each class."
            )
    finder.announce()
    return train, test


def has_parts(folder: Path) -> bool:
    return bool(_parts(_unwrapped(folder)))


class _Finder:
    def __init__(self) -> None:
        require_extra("images", "Reading image files", only="PIL")
        self.notes: list[str] = []
        self._strays: list[Path] = []

    def below(self, folder: Path) -> list[Path]:
        return self._images(_walk(folder))

    def unwrapped(self, folder: Path, classes: Collection[str] = ()) -> Path:
        inner = _unwrapped(folder, classes)
        for depth in range(len(inner.relative_to(folder).parts)):
            self._strays += (each for each in _entries(inner.parents[depth]) if not each.is_dir())
        return inner

    def classes_in(self, folder: Path) -> Listing:
        loose = self._images(each for each in _entries(folder) if not each.is_dir())
        found = {each: self.below(each) for each in _subfolders(folder)}
        if empty := [each for each, paths in found.items() if not paths]:
            self.notes.append(f"Left out {named(empty)}, with no images.")
        if len(empty) == len(found):
            if not loose:
                raise self.no_images(folder)
            return Listing(loose, None)
        if loose:
            self.notes.append(
                f"Left out {counted(len(loose), 'image')} in no class's folder: {named(loose)}."
            )
        return Listing(
            [path for paths in found.values() for path in paths],
            [label for each, paths in found.items() for label in [_label(each.name)] * len(paths)],
        )

    def no_images(self, folder: Path) -> DataError:
        others = [path for path in self._strays if path.is_relative_to(folder)]
        only = f", only {named(others)}" * bool(others)
        return DataError(f"{named([folder])} holds no images{only}.")

    def announce(self) -> None:
        if strays := self._strays:
            what = "is not an image" if len(strays) == 1 else "are not images"
            self.notes.append(
                f"Left out {counted(len(strays), 'file')} that {what}: {named(strays)}."
            )
        for note in self.notes:
            warnings.warn(note, stacklevel=4)

    def _images(self, files: Iterator[Path]) -> list[Path]:
        found: list[Path] = []
        for path in files:
            (found if looks_like_image(path) else self._strays).append(path)
        return found


def _entries(folder: Path) -> list[Path]:
    names = (name for name in os.listdir(folder) if name[0] != "." and name.lower() not in _JUNK)
    return [folder / name for name in sorted(names)]


def _subfolders(folder: Path) -> list[Path]:
    return [each for each in _entries(folder) if each.is_dir()]


def _walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    above |= {folder.resolve()}
    for each in _entries(folder):
        if not each.is_dir():
            yield each
        elif not any(outer.is_relative_to(each.resolve()) for outer in above):  # or it is a circle
            yield from _walk(each, above)


def _label(name: str) -> str:
    """macOS spells an accent otherwise than Linux and Windows do."""
    return unicodedata.normalize("NFC", text_of(name))


def _unwrapped(folder: Path, classes: Collection[str] = ()) -> Path:
    """Unpacking an archive often gives a folder that holds only the real one."""
    while len(inner := _subfolders(folder)) == 1 and _label(inner[0].name) not in classes:
        is_circle = folder.resolve().is_relative_to(inner[0].resolve())
        if is_circle or not _subfolders(inner[0]) or any(map(has_image_suffix, _entries(folder))):
            break
        folder = inner[0]
    return folder


def _parts(folder: Path) -> dict[str, Path]:
    """Of a data set that comes divided. A class of vehicles called train is no such part."""
    parts: dict[str, Path] = {}
    for each in _subfolders(folder):
        for word in re.findall("[a-z]+", each.name.lower()):
            if word in _PART_OF_WORD:
                parts.setdefault(_PART_OF_WORD[word], each)
                break
    return parts if len(parts) > 1 and "train" in parts and _subfolders(parts["train"]) else {}
