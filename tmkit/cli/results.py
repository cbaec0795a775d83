"""What `tmkit train` prints: the scores and the rules, as text or as JSON."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from tmkit.base.wording import counted, printable
from tmkit.cli.examples import Examples
from tmkit.cli.models import count_rules
from tmkit.cli.scores import Scores
from tmkit.cli.streams import note
from tmkit.cli.thresholds import Thresholds
from tmkit.core import has_label_maps, task_of
from tmkit.fitted import is_composite, is_refitted, labels_of, members_of

_TOP_RULES = 5
_RULES_ON_A_PAGE = 20
_ROWS_FOR_RULES = 50_000  # enough to measure support to a quarter of a point
_MOST_CLASSES_WITH_RULES = 100  # the work grows with the square of their number


@dataclass(frozen=True)
class Results:
    model: Any
    examples: Examples
    scores: Scores
    thresholds: Thresholds | None
    top: int | None

    def to_dict(self) -> dict[str, Any]:
        model, examples, scores, rules = self.model, self.examples, self.scores, self._top_rules()
        first = members_of(model)[0]
        results = {
            "task": "multi_label" if task_of(first.machine_) == "multi_label" else examples.task,
            "targets": examples.targets,
            "classes": self._classes,
            "rows": {
                "train": len(examples.train.y),
                "test": len(examples.test.y) if examples.test else 0,
                "without_target": examples.rows_without_target,
            },
            "columns": getattr(first.encoder_, "kinds_", {}),
            "left_out": getattr(first.encoder_, "left_out_", {}),
            "scored_on": self._scored_on,
            **scores.to_dict(),
            "epochs": [] if is_composite(model) else model.history_,
            "refitted": is_refitted(model),
            "n_rules": count_rules(model),
            "rules": [] if rules is None else rules.to_dicts(),
        }
        if is_composite(model):
            results["members"] = self._members()
        return results | ({"thresholds": self.thresholds.to_dicts()} if self.thresholds else {})

    def show(self) -> None:
        examples, classes, guessed = self.examples, self._classes, self.scores.guess
        if classes is None:
            task, guess = "regression", ", ".join(f"{mean:.5g}" for mean in np.ravel(guessed))
        elif examples.train.y.ndim == 2:
            task = f"{len(classes)} labels"
            guess = " and ".join(map(str, compress(classes, guessed))) or "no label"
        else:
            task, guess = f"{len(classes)} classes", str(guessed)
        rows = f"Trained on {counted(len(examples.train.y), 'row')}"
        if examples.test:
            rows += f", tested on {counted(len(examples.test.y), 'other')}"
        elif examples.folds:
            rows += f", scored on {len(examples.folds)} folds (mean ± standard deviation)"
        print(f"{printable(', '.join(examples.targets))}: {task}. {rows}.")
        print(self.scores.table(self._scored_on, printable(guess)))
        if self.thresholds:
            print(f"At threshold: predicting {self.thresholds}.")
            print("The saved model does not keep it: give the same --threshold to tmkit predict.")
        if examples.directions:
            print(self._directions())
        if is_composite(self.model):
            self._show_members()
        else:
            self._show_rules()

    @property
    def _scored_on(self) -> str:
        return "cv" if self.examples.folds else "test" if self.examples.test else "train"

    @property
    def _classes(self) -> list[Any] | None:
        return None if self.examples.task == "regression" else labels_of(self.model)

    def _directions(self) -> str:
        """Of two classes, it is not plain which one is up."""
        if self._classes is None:
            what = "The prediction"
        elif self.examples.train.y.ndim == 2:
            what = "Each label's probability"
        else:
            what = f"The probability of {self._classes[1]!r}"
        promises = (
            f"never {'falls' if direction > 0 else 'rises'} as {name!r} grows"
            for name, direction in self.examples.directions.items()
        )
        return f"{what} {', and '.join(promises)}."

    def _members(self) -> list[dict[str, Any]]:
        return [
            each | {"share": self.model.shares_[each["member"]]} for each in self.model.history_
        ]

    def _show_members(self) -> None:
        print("\nMembers, with their accuracy on training rows that were kept from them:")
        for each in self._members():
            accuracy = "unknown" if each["accuracy"] is None else f"{each['accuracy']:.4f}"
            print(f"{printable(each['member'])}: {accuracy}, with a share of {each['share']:g}")

    def _show_rules(self) -> None:
        count = count_rules(self.model)
        if self.top is None and count is not None and count <= _RULES_ON_A_PAGE:
            print(f"\n{self.model.scorecard().text()}")
        elif (rules := self._top_rules()) is not None:
            of_all = "" if count is None else f" of {count:,}"
            print(f"\nTop rules{of_all}, measured on training rows:\n{rules}")

    def _top_rules(self) -> Any:
        """Ranked on training rows: the test rows would flatter the rules that they picked."""
        if is_composite(self.model):
            return None
        if not (count := self._usual_count() if self.top is None else self.top):
            return None
        train = self.examples.train
        rows = slice(None, None, -(-len(train.y) // _ROWS_FOR_RULES))
        return self.model.rules(train.x[rows], train.y[rows])[:count]

    def _usual_count(self) -> int:
        if has_label_maps(self.model.machine_):
            return 0
        if len(self._classes or ()) > _MOST_CLASSES_WITH_RULES:
            note("Ranking the rules of so many classes is slow, so it is done only for --top N.")
            return 0
        return _TOP_RULES
