"""A saved model, as the commands that use one see it."""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tmkit
from tmkit.base.options import suggestion
from tmkit.base.wording import listed
from tmkit.cli import flags
from tmkit.core import model_of
from tmkit.fitted import is_composite, is_refitted, labels_of, members_of
from tmkit.opening import open_model

# Under this key of a machine's metadata, `tmkit train` keeps the names of the targets.
METADATA_KEY = "command_line"


def add_arguments(parser: argparse.ArgumentParser, needs_data: bool = True) -> None:
    add = parser.add_argument
    add("model", type=Path, help="a saved model")
    data = (
        "a table (- is standard input), an .npy or .npz, an image or a folder of them, or TU graphs"
    )
    if needs_data:
        add("data", type=Path, help=data)
    else:
        purpose = (
            "rows to measure support on (default: those of training, if the model is refitted)"
        )
        add("data", type=Path, nargs="?", help=f"{purpose}: {data}")
    add("--json", action="store_true", help="print the results as one JSON object")
    add("--backend", metavar="NAME", help="overrides TMKIT_BACKEND (default: auto)")
    add_member_flag(parser)
    flags.add_reading_flags(parser)
    parser.set_defaults(more=())


def add_member_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--member", metavar="NAME", help="use only this member of a composite")


def open_saved(arguments: argparse.Namespace, only_to_predict: bool = False) -> Any:
    """A machine, an estimator, a composite or a `ClauseModel`."""
    model = open_model(arguments.model, arguments.backend, only_to_predict)
    if not is_composite(model):
        flags.refuse_unused(arguments, ["member"], f"{arguments.model} is not a composite")
    if arguments.member is None:
        return model
    if arguments.member not in model.members_:
        advice = suggestion(arguments.member, model.members_)
        raise tmkit.ConfigError(f"The composite has no member {arguments.member!r}. {advice}")
    return model.members_[arguments.member]


def require_single(model: Any) -> Any:
    if is_composite(model):
        raise tmkit.ConfigError(
            f"This takes one model, and a composite has several: {listed(model.members_, 20)}. "
            "Choose one with --member."
        )
    return model


def count_rules(model: Any) -> int | None:
    """Of a refitted estimator. A plain machine's clauses repeat, and are not yet rules."""
    if not is_refitted(model):
        return None
    rules = model.clause_model()
    return int((rules.weights.any(axis=0) & (rules.clauses.sizes > 0)).sum())


@dataclass(frozen=True)
class Model:
    machine: tmkit.Machine  # of an estimator or a composite's first, it need not be what predicts
    estimator: Any  # None for a bare machine

    @classmethod
    def load(cls, arguments: argparse.Namespace, only_to_predict: bool = False) -> "Model":
        found = open_saved(arguments, only_to_predict)
        if isinstance(found, tmkit.ClauseModel):
            raise tmkit.ModelFileError(
                f"{arguments.model} holds a ClauseModel, which has no way to read a file. Pass the "
                "model that it came from, or open it in Python with tmkit.ClauseModel.load."
            )
        if isinstance(found, tmkit.Machine):
            return cls(found, None)
        return cls(members_of(found)[0].machine_, found)

    @property
    def predictor(self) -> Any:
        return self.estimator or self.machine

    @property
    def takes_graphs(self) -> bool:
        return bool(model_of(self.machine).layers.input.site == "node")

    @property
    def labels(self) -> list[Any]:
        return labels_of(self.predictor)

    @property
    def target(self) -> str:
        """A heading for the predictions."""
        ours = self.machine.metadata.get(METADATA_KEY)  # which is open to its user
        targets = ours.get("targets") if isinstance(ours, dict) else None
        return str(targets[0]) if isinstance(targets, list) and len(targets) == 1 else "prediction"
