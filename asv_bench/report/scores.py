"""The studies of accuracy, as Markdown. What has not been measured has an empty cell."""

from collections.abc import Callable, Sequence
from statistics import mean, median

from ..protocol.libraries import GREEN
from ..protocol.markdown import Row, ratio, seconds, size, table
from ..protocol.report import NOT_RUN
from ..studies.defaults.data import MAIN, OTHERS, TASKS, TEXTS
from ..studies.records import Record
from ..studies.sparse.settings import TABLE
from .costs import timed_on
from .published import PUBLISHED

IMAGE_DATA = {
    "mnist": "MNIST",
    "fashion_mnist": "Fashion-MNIST",
    "cifar10": "CIFAR-10",
    "imdb": "IMDb",
}
IMAGE_MODELS = {"default": "Default", "recipe": "Recipe"}

_MODELS = {
    "tmkit": "tmkit",
    "single_bits": "Single bits",
    "plain": "No refit",
    "lightgbm": "LightGBM",
    "ebm": "EBM",
    "linear": "Linear",
    "ten_rules": "tmkit, 10 rules",
    "figs": "FIGS, 10 splits",
}
_SCORES = {"binary": "AUC", "multi-class": "Accuracy", "regression": "R²"}
_EVERY_MAIN = [name for names in MAIN.values() for name in names]
_CLASSIFIED = [name for name in _EVERY_MAIN if TASKS[name] != "regression"]


def _cell(
    runs: Record,
    names: Sequence[str],
    key: str = "score",
    form: str = ".3f",
    how: Callable[[list[float]], float] = mean,
) -> str:
    values = [runs.get(name, {}).get(key) for name in names]
    return "" if None in values else format(how(values), form)


def means(record: Record) -> str:
    rows = [
        {"Model": title}
        | {_SCORES[task]: _cell(record[model], names) for task, names in MAIN.items()}
        | {"Calibration error": _cell(record[model], _CLASSIFIED, "calibration")}
        | {"Seconds": _cell(record[model], _EVERY_MAIN, "seconds", ".1f", sum)}
        for model, title in _MODELS.items()
        if model in record
    ]
    cpus = (run["cpu"] for runs in record.values() for run in runs.values())
    return f"{table(rows)}\n\n{timed_on(*cpus)}"


def tables(record: Record) -> str:
    ours, theirs = record.get("tmkit", {}), record.get("lightgbm", {})
    rows: list[Row] = []
    for task, score in _SCORES.items():
        rows += [
            {
                "Table": name + "†" * (name in OTHERS) + ("" if number else f" ({score})"),
                "tmkit": _cell(ours, [name]),
                "LightGBM": _cell(theirs, [name]),
                "Rules": _cell(ours, [name], "rules", ",.0f"),
            }
            for number, name in enumerate(name for name in TASKS if TASKS[name] == task)
        ]
    return table(rows)


def texts(record: Record) -> str:
    models = {_MODELS[m]: record.get(m, {}) for m in ("tmkit", "single_bits", "plain", "linear")}
    rows = [
        {"Data": TABLE[name].title}
        | {title: _cell(runs, [name], form=".1%") for title, runs in models.items()}
        for name in TEXTS
    ]
    times = {title: _cell(runs, TEXTS, "seconds", ".0f", sum) for title, runs in models.items()}
    return table([*rows, {"Data": "Seconds"} | times])


def tested(record: Record, data: str) -> list[Record]:
    """The images study's fits on this data that were scored on its test set."""
    return [record[key] for model in IMAGE_MODELS if (key := f"{data}-{model}-test") in record]


def images(record: Record) -> str:
    rows = [
        {
            "Data, model": f"{title}, {run['model']}",
            "Accuracy": _percent(run["accuracy"]),
            "Own votes": _percent(run["accuracy_without_refit"]),
            "Published": f"{100 * PUBLISHED[data][0].accuracy:g}%",
            "Time": seconds(run["seconds"]),
            "Memory": size(run["peak_mb"] and run["peak_mb"] * 1e6),
        }
        for data, title in IMAGE_DATA.items()
        for run in tested(record, data)
        if data != "imdb"
    ]
    if not rows:
        return NOT_RUN
    return f"{table(rows)}\n\n{timed_on(*(run['cpu'] for run in record.values()))}"


def imdb_recipe(record: Record) -> str:
    if not (run := record.get("imdb-recipe-test")):
        return NOT_RUN
    return (
        f"The IMDb recipe scores {_percent(run['accuracy'])}, where the best published Tsetlin "
        f"machine has {PUBLISHED['imdb'][0].accuracy:.1%}."
    )


def graph_kernel(record: Record) -> str:
    rows = []
    for name, run in record["tasks"].items():
        shares = {model: sum(right) / sum(run["tested"]) for model, right in run["right"].items()}
        ours, theirs = shares.pop("tmkit"), max(shares.values())
        rows.append({"Data": name, "tmkit": f"{ours:.1%}", "Kernel": f"{theirs:.1%}"})
    return table(rows)


def sparse(record: Record) -> str:
    rows = [
        {
            "Data": entry.title,
            "tmkit": _percent(mean(run["last_scores"])),
            "Paper": _percent(entry.published),
            "Linear": _percent(run["linear"]),
        }
        for name, entry in TABLE.items()
        if (run := record.get("table", {}).get(name))
    ]
    parts = [table(rows)] if rows else []
    if runs := [run for run in record.get("green", {}).get("runs", []) if GREEN in run]:
        ours, theirs = (" and ".join(f"{run[key]:.1%}" for run in runs) for key in ("tmkit", GREEN))
        parts.append(f"In small runs on MR, tmkit scores {ours} where {GREEN} scores {theirs}.")
    return "\n\n".join(parts)


def embeddings(record: Record) -> str:
    scores, times = record.get("scores", {}), record.get("speed", {})
    models = {
        "omni": "Omni",
        "autoencoder": "Autoencoder",
        "cbow": "word2vec, CBOW",
        "skip_gram": "word2vec, skip-gram",
    }
    # RG-65 keeps too few pairs to rank models by.
    sets = "MEN", "WordSim-353", "SimLex-999"
    rows = [
        {"Model": title} | {name: f"{scores[model]['scores'][name]:.2f}" for name in sets}
        for model, title in models.items()
        if model in scores
    ]
    lines = [
        f"With the same settings and bits, {models[model]} scores {both['tmkit']:.2f} where tmu "
        f"scores {both['tmu']:.2f}, and trains {ratio(run['tmu'] / run['tmkit'])} as fast."
        for model, run in times.items()
        if (both := scores.get(f"tmu_{model}"))
    ]
    if lines:
        lines.append(timed_on(*(run["hardware"]["cpu"] for run in times.values())))
    return "\n\n".join(filter(None, [rows and table(rows), "\n".join(lines)]))


def batch_size(record: Record) -> str:
    medians = {rows: f"{median(run['scores']):.1%}" for rows, run in record["batches"].items()}
    return table([{"Batch size": "Accuracy"} | medians])


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.2%}"
