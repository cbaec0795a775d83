"""What a classifier does of its own accord with images, and their augmentation."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

import tmkit
from tmkit import ConfigError
from tmkit.base.options import suggestion
from tmkit.base.types import Array
from tmkit.descriptions.bit import Places
from tmkit.encoders import Augmentation, EdgeEncoder
from tmkit.encoders._pixels import FEW_CHANNELS, as_images, is_picture, sampled
from tmkit.encoders._view import View
from tmkit.plugin import PackedBits
from tmkit.sklearn._config import Config, has_maps
from tmkit.sklearn._targets import Goal

_WINDOW = 3
_TRIAL_ROWS, _TRIAL_EXAMPLES, _TRIAL_CLAUSES = 9000, 27_000, 2000
_ONE_IN, _FEWEST_JUDGES = 3, 5  # rows that judge the trial, and how many a class needs
_EASY = 0.93
_HARMLESS = 0.25  # the share of a class's hits that a change may cost, beyond chance


def are_pictures(row: tuple[int, ...]) -> bool:
    """Whether rows of this shape are grey or colour images."""
    if len(row) == 3 and (row[0] <= FEW_CHANNELS) != (row[2] <= FEW_CHANNELS):
        row = row[1:] if row[0] <= FEW_CHANNELS else row[:2]
    return len(row) == 2 and is_picture(*row)


def default_view() -> EdgeEncoder:
    return EdgeEncoder(levels=3, lines=2, brightness=5)


def _leaves_the_input_open(config: Config) -> bool:
    """The fuzzy and sparse banks do better on whole rows."""
    return not config["input"] and config["bank"].get("type", "standard") == "standard"


def default_input(view: View) -> Config:
    return {"type": "conv", "patch_size": [min(_WINDOW, side) for side in view.shape_[1:]]}


def checked_augmentation(augment: Any) -> Augmentation | None:
    """None if it is left to the data."""
    if augment is None or isinstance(augment, Augmentation):
        return augment
    if isinstance(augment, bool | np.bool_) and not augment:
        return Augmentation()
    if not isinstance(augment, Mapping):
        raise ConfigError(
            'augment must be None, False or a dict such as {"mirror": True, "shift": 2}, not '
            f"{augment!r}."
        )
    known = [each.name for each in fields(Augmentation)]
    for name in augment.keys() - known:
        raise ConfigError(f"augment has no option {name!r}. {suggestion(name, known)}")
    return Augmentation(**augment)


def changed_rows(
    augmentation: Augmentation, encoder: Any, X: Any, config: Config, backend: Config | None
) -> Callable[[int], PackedBits] | None:
    """Gives the bits of `X` as they are changed for an epoch."""
    if not augmentation:
        return None
    seed, threads = config.get("seed", 0), (backend or {}).get("threads")
    is_bits = encoder is None and not isinstance(X, tmkit.GraphBatch) and len(np.shape(X)) in (3, 4)
    if has_maps(config) or not (is_bits or isinstance(encoder, View)):
        raise ConfigError("augment needs images with one label each, and an encoder of images.")

    def changed(epoch: int, rows: Any = X) -> Any:
        if is_bits:
            return augmentation.pack(rows, seed, epoch, threads=threads)
        return encoder.pack_changed(rows, augmentation, seed, epoch, threads=threads)

    changed(0, X[:1])  # so that a shift that is too long is refused before any learning
    return changed


@dataclass(frozen=True)
class Trial:
    """What a small machine has shown of the images."""

    is_easy: bool  # it gets nearly all of them right
    harmless: Augmentation


def take_defaults(
    config: Config,
    view: Any,
    X: Any,
    goal: Goal,
    asked: Augmentation | None,
    backend: Config | None,
    stream: bool,
) -> Trial:
    """Puts a convolution over pictures' edges, and runs a trial if it has anything to decide."""
    if goal.task == "multi_class" and isinstance(view, EdgeEncoder):
        if _leaves_the_input_open(config):
            config["input"] = default_input(view)
        if not stream and (asked is None or "n_clauses" not in config["bank"]):
            return trial(view, X, goal.targets, goal.weights, config, backend)
    return Trial(False, Augmentation())


def does_no_harm(labels: Array, right: Array, still_right: Array) -> bool:
    """No class may lose many hits. If few are more than luck, neither may half of those go."""
    lost, sizes = right * 1.0 - still_right, np.bincount(labels).clip(min=1)
    hits, losses, noise = (np.bincount(labels, each) for each in (right, lost, lost * lost))
    lead = max(0.0, math.fsum(hits / sizes) - 1)  # guesses have recalls that add up to 1
    chance = 2 * math.sqrt(math.fsum(noise / sizes**2))
    keeps_the_lead = math.fsum(losses / sizes) <= lead / 2 + chance
    return keeps_the_lead and bool((losses <= _HARMLESS * hits + np.sqrt(noise)).all())


def trial(
    view: View, X: Any, targets: Array, weights: Array | None, config: Config, backend: Any
) -> Trial:
    """A change is harmless if the machine, which never saw it, still knows every class."""
    rows = np.arange(len(targets)) if weights is None else np.flatnonzero(weights)
    rows = rows[sampled(len(rows), _TRIAL_ROWS)]
    rows = rows[np.argsort(targets[rows], kind="stable")]
    classes, labels = np.unique(targets[rows], return_inverse=True)
    if len(classes) < 2 or len(rows) < _ONE_IN * _FEWEST_JUDGES * len(classes):
        return Trial(False, Augmentation())
    judges = np.arange(len(rows)) % _ONE_IN == _ONE_IN - 1
    n_clauses, seed = 2 * max(10, _TRIAL_CLAUSES // 2 // len(classes)), config.get("seed", 0)
    machine = tmkit.build(
        {
            "input": default_input(view),
            "bank": {"n_clauses": n_clauses, "s": 4, "max_included_literals": 24},
            "output": {"T": n_clauses, "weighted": True, "n_classes": len(classes)},
            "seed": seed,
        },
        backend,
    )
    images, threads = as_images(X)[rows], (backend or {}).get("threads")
    epochs = min(20, math.ceil(_TRIAL_EXAMPLES / len(rows)))
    bits = view.pack(images[~judges], threads=threads)
    machine.fit(bits, labels[~judges], epochs=epochs, progress=False)
    images, labels = images[judges], labels[judges]
    right = machine.predict(view.pack(images, threads=threads)) == labels

    def is_harmless(changed: PackedBits) -> bool:
        return does_no_harm(labels, right, machine.predict(changed) == labels)

    shift = Augmentation(shift=max(1, Places(view.planes_).cell // 2))
    mirror = is_harmless(view._pack(np.flip(view._images(images), -1), None, threads))
    moves = min(view.shape_[1:]) > _WINDOW and is_harmless(
        view.pack_changed(images, shift, seed, 1, threads=threads)
    )
    return Trial(bool(right.mean() > _EASY), Augmentation(mirror, shift.shift * moves))
