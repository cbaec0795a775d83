"""The records as Markdown tables."""

from collections.abc import Sequence
from statistics import mean, median
from typing import Any

from ...protocol.markdown import table
from .data import MAIN, OTHERS, TASKS, TEXTS
from .models import FOR_OTHERS, FOR_TEXT

_TITLES = {
    "tmkit": "tmkit",
    "single_bits": "Single bits",
    "plain": "Plain machine",
    "lightgbm": "LightGBM",
    "ebm": "EBM",
    "linear": "Linear",
    "ten_rules": "tmkit, 10 rules",
    "figs": "FIGS, 10 splits",
}
_SCORES = {"binary": "AUC", "multi-class": "Accuracy", "regression": "R²", "text": "Accuracy"}
_EVERY_MAIN = [name for names in MAIN.values() for name in names]
_CLASSES = [*MAIN["binary"], *MAIN["multi-class"]]


def tables(records: dict[str, Any]) -> dict[str, str]:
    def row(
        models: Sequence[str], names: Sequence[str], key: str, how: Any = mean, form: str = ".3f"
    ) -> list[str]:
        found = ([records.get(m, {}).get(n, {}).get(key) for n in names] for m in models)
        return ["" if None in values else format(how(values), form) for values in found]

    def by_name(models: Sequence[str], names: Sequence[str]) -> list[list[str]]:
        head = ["Data", "Score", *(_TITLES[model] for model in models)]
        return [head, *([n, _SCORES[TASKS[n]], *row(models, [n], "score")] for n in names)]

    every = list(_TITLES)
    summary = [
        ["", *_TITLES.values()],
        *(
            [f"{_SCORES[task]}, {len(names)} {task} tables", *row(every, names, "score")]
            for task, names in MAIN.items()
        ),
        ["Log loss, binary", *row(every, MAIN["binary"], "log_loss")],
        ["Log loss, multi-class", *row(every, MAIN["multi-class"], "log_loss")],
        ["Calibration error", *row(every, _CLASSES, "calibration")],
        ["Rules, median", *row(every, _EVERY_MAIN, "rules", median, ".0f")],
        ["Conditions in a rule, median", *row(every, _EVERY_MAIN, "conditions", median, ".2g")],
        ["Seconds to fit all", *row(every, _EVERY_MAIN, "seconds", sum, ".1f")],
    ]
    main = by_name(every, _EVERY_MAIN)
    rules = ["Rules", *(row(["tmkit"], [name], "rules", form=",.0f")[0] for name in _EVERY_MAIN)]
    main = [[*line[:3], count, *line[3:]] for line, count in zip(main, rules, strict=True)]
    texts = [
        *by_name(FOR_TEXT, TEXTS),
        ["All", "Seconds", *row(FOR_TEXT, TEXTS, "seconds", sum, ".0f")],
    ]
    parts = {"summary": summary, "main": main, "others": by_name(FOR_OTHERS, list(OTHERS))}
    return {name: table(rows) for name, rows in (parts | {"texts": texts}).items()}
