"""A saved model, and a file of new examples in the form that this model takes."""

import argparse
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tmkit
from tmkit.cli import flags
from tmkit.fitted import labels_of
from tmkit.opening import open_model

if TYPE_CHECKING:
    from tmkit.cli.tables.source import Table

# Under this key of a machine's metadata, `tmkit train` keeps how it read its table.
METADATA_KEY = "command_line"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, help="a saved model")
    add("data", type=Path, help="a table (CSV, TSV, Parquet, .xlsx), an .npy or an .npz")
    add("--json", action="store_true", help="print the results as JSON")
    add("--backend", metavar="NAME", help="overrides TMKIT_BACKEND")
    flags.add_reading_flags(parser)


@dataclass(frozen=True)
class Model:
    machine: tmkit.Machine
    estimator: Any  # None for a bare machine

    @classmethod
    def load(cls, arguments: argparse.Namespace) -> "Model":
        found = open_model(arguments.model, arguments.backend)
        if isinstance(found, tmkit.ClauseModel):
            raise tmkit.ModelFileError(
                f"{arguments.model} holds a ClauseModel, which has no way to read a file. Pass the "
                "model that it came from, or open it in Python with tmkit.ClauseModel.load."
            )
        return cls(found, None) if isinstance(found, tmkit.Machine) else cls(found.machine_, found)

    @property
    def labels(self) -> list[Any]:
        return labels_of(self.estimator or self.machine)

    @property
    def target(self) -> str:
        """A heading for the predictions."""
        targets = self._remembered("targets", list)
        return str(targets[0]) if len(targets) == 1 else "prediction"

    @property
    def units(self) -> dict[str, str]:
        return dict(self._remembered("units", dict))

    @property
    def missing(self) -> list[str] | None:
        """The --missing of training, without which -999 would now be read as a number."""
        return list(map(str, self._remembered("missing", list))) or None

    def _remembered(self, key: str, kind: type) -> Any:
        """Metadata is open to its user, so nothing in it can be relied on."""
        ours = self.machine.metadata.get(METADATA_KEY)
        value = ours.get(key) if isinstance(ours, dict) else None
        return value if isinstance(value, kind) else kind()


@dataclass(frozen=True)
class NewData:
    x: Any
    table: "Table | None" = None
    kept: dict[str, list[Any]] = field(default_factory=dict)  # columns to copy to the output

    def advice(self) -> AbstractContextManager[None]:
        """Within this, the encoder's messages name the file and its flags."""
        if self.table is None:
            return nullcontext()
        from tmkit.cli.tables.advice import in_terms_of_flags

        return in_terms_of_flags(self.table)
