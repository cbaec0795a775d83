"""A model on one HTML page that needs no other file and no network."""

import base64
import hashlib
import io
import json
import os
import warnings
from collections.abc import Callable
from importlib import import_module, resources
from typing import Any

import numpy as np
import pandas as pd

from tmkit import ConfigError, __version__
from tmkit.analysis.explain import Example, empty_columns, explanation
from tmkit.analysis.features import patch_shape_of
from tmkit.analysis.importance import chosen_method, importance
from tmkit.analysis.merging import Merger
from tmkit.analysis.phrases import amount, plain, score_text, shortened
from tmkit.analysis.rules import Rules, measure_text, ranked
from tmkit.analysis.scorecard import Scorecard
from tmkit.analysis.sites import words_of
from tmkit.analysis.subject import Outcomes, Subject
from tmkit.base.arguments import require_whole
from tmkit.base.files import replace_file, require_writable
from tmkit.base.types import Array
from tmkit.base.wording import counted, printable

_MOST_BARS = 20
_MOST_RULES_ON_THE_CARD = 25
_MOST_TARGETS_EXPLAINED = 4
_MOST_CLASSES_IN_A_MATRIX = 12

# The page's policy lets this script run, by its hash, and no other.
_SCRIPT = """
const filter = document.getElementById("filter");
if (filter) {
  const rows = [...document.querySelectorAll("#rules tbody tr")];
  document.getElementById("search").hidden = false;
  filter.addEventListener("input", () => {
    const wanted = filter.value.trim().toLowerCase();
    for (const row of rows) {
      const text = `${row.cells[1].textContent} then ${row.cells[2].textContent}`;
      row.hidden = !text.toLowerCase().includes(wanted);
    }
    const count = rows.filter((row) => !row.hidden).length;
    document.getElementById("found").textContent = wanted ? `${count} of ${rows.length}` : "";
  });
}
"""


def report(
    model: Any,
    path: str | os.PathLike[str],
    X: Any = None,
    y: Any = None,
    *,
    title: str | None = None,
    history: Any = None,
    max_rules: int = 200,
) -> None:
    """Write the model to one HTML file that loads nothing else. Needs the extra ``plot``.

    It starts with the scorecard, unless the model reads images, graphs or sites. Then come the
    rules, importance, the columns left out, learning curves, patches and the config. Names and
    labels are always shown as text, never read as HTML.

    Parameters
    ----------
    model : fitted estimator, Machine or ClauseModel
    path : path
    X : data, optional
        Adds support, pictures of images, and a few explained rows, named by their index. Pass
        rows that the model has not learned from.
    y : array-like, optional
        Adds scores beside a baseline.
    title : str, optional
    history : list, optional
        What `tmkit.Machine.fit` returned. An estimator has its own.
    max_rules : int
        The most rules to list.
    """
    import_module("tmkit.plot")  # first, since it says what to install
    import jinja2

    require_whole(max_rules, "max_rules")
    require_writable(path)
    if X is None and y is not None:
        raise ConfigError("y needs the X that it belongs to.")
    subject = Subject(model)
    x, merger = None if X is None else subject.encode(X), Merger(subject, certain=True)
    all_rules, card = ranked(merger, x, y), None
    if subject.layout.is_row and not patch_shape_of(subject):  # pixels show better as patches
        card = Scorecard(merger, all_rules, "training rows" if X is None else "the given rows")
    outcomes = None if x is None else subject.outcomes(x, y)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"printable": printable, "plain": plain, "shortened": shortened}
    template = resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    page = environment.from_string(template).render(
        title="Tsetlin machine report" if title is None else title,
        subject=subject,
        version=__version__,
        health=subject.clauses.summary(),
        scorecard=card and card.to_html(min(max_rules, _MOST_RULES_ON_THE_CARD)),
        has_data=X is not None,
        n_rules=len(all_rules),
        n_learned=sum(bool(rule.clauses) for rule in all_rules),
        rules=all_rules[:max_rules],
        measures=all_rules._measures(),
        scores=_scores(subject, outcomes) if outcomes and y is not None else None,
        importance=_importance(subject, X if x is not None and x.shape[0] > 1 else None),
        left_out=getattr(subject.encoder, "left_out_", {}),
        examples=_examples(subject, X, x, outcomes, y is not None) if outcomes else [],
        pictures=_pictures(subject, all_rules, X, y, history),
        config=json.dumps(getattr(model, "machine_", subject.clause_model).config, indent=2),
        script=_SCRIPT,
        script_hash=base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode(),
        amount=amount,
        counted=counted,
        measure_text=measure_text,
        score_text=score_text,
    )
    replace_file(path, page.encode("utf-8", "backslashreplace"))


def _scores(subject: Subject, outcomes: Outcomes) -> dict[str, Any]:
    """The baseline is the best that one fixed answer could do on these rows."""
    true, predicted = outcomes.true, outcomes.predicted
    scores: dict[str, Any] = {"count": len(true), "score": subject.score(outcomes)}
    if subject.task == "regression":
        return scores | {"labels": [], "matrix": None} | _errors(subject, outcomes)
    scores["baseline"] = _best_fixed_answer(subject, outcomes)
    count, scores["matrix"] = len(subject.labels), None
    if subject.task == "multi_label":
        on, predicted = true == 1, predicted & outcomes.known
        actual, said, both = (each.sum(axis=0) for each in (on, predicted, on & predicted))
    else:
        known = true >= 0
        actual, said, both = (
            np.bincount(each, minlength=count)
            for each in (true[known], predicted, true[true == predicted])
        )
        if count <= _MOST_CLASSES_IN_A_MATRIX:
            pairs = true[known] * count + predicted[known]
            scores["matrix"] = np.bincount(pairs, minlength=count**2).reshape(count, -1).tolist()
    scores["labels"] = [
        {
            "name": label,
            "count": int(actual[k]),
            "precision": both[k] / said[k] if said[k] else None,
            "recall": both[k] / actual[k] if actual[k] else None,
        }
        for k, label in enumerate(subject.labels)
    ]
    return scores


def _errors(subject: Subject, outcomes: Outcomes) -> dict[str, Any]:
    """Each target has its own, since their units differ."""
    targets = []
    for k, label in enumerate(subject.labels):
        true, predicted = (_column(each, k) for each in (outcomes.true, outcomes.predicted))
        if (known := ~np.isnan(true)).any():
            error = float(np.sqrt(np.mean((true - predicted)[known] ** 2)))
            count, baseline = int(known.sum()), float(true[known].std())
            targets.append({"name": label, "count": count, "score": error, "baseline": baseline})
    return {"targets": targets} if subject.several_targets else targets[0]


def _column(values: Array, target: int) -> Array:
    return values.reshape(len(values), -1)[:, target]


def _best_fixed_answer(subject: Subject, outcomes: Outcomes) -> float:
    """Its accuracy. Where some labels are not known, the commoner value of each stands in."""
    true = outcomes.true
    if outcomes.known.all():
        return float(np.unique(true, axis=0, return_counts=True)[1].max() / len(true))
    answer = (true == 1).sum(axis=0) > (true == 0).sum(axis=0)
    return subject.score(Outcomes(true, np.broadcast_to(answer, true.shape)))


def _importance(subject: Subject, X: Any) -> dict[str, Any] | None:
    if words_of(subject):
        X = None  # only its literals can be counted
    elif not subject.layout.is_row or hasattr(subject.encoder, "planes_"):
        return None  # pixels show better as patches
    shares = importance(subject.model, X)
    by = "column" if len(shares) > 1 else "bit"  # of a lone text, the words are worth seeing
    if by == "bit":
        shares = importance(subject.model, X, by="bit")
    shares = shares[shares > 0]
    shown = shares.nlargest(_MOST_BARS)
    method = chosen_method(subject, None, X is not None, False)
    return {
        "by": by,
        "method": method,
        "bars": list(shown.items()),
        "rest": len(shares) - len(shown),
    }


def _examples(
    subject: Subject, X: Any, x: Any, outcomes: Outcomes, has_truth: bool
) -> list[dict[str, Any]]:
    """The first row for each of a few predictions, and the first or the worst mistake."""
    if subject.layout.per_patch:
        return []
    if subject.task == "regression":
        notes = _notable_amounts(subject, outcomes)
    else:
        notes = _notable_answers(subject, outcomes, has_truth)
    found = []
    for (row, label), note in notes.items():
        example = Example(subject, x[row : row + 1], None)
        rival = None
        if subject.task == "multi_class":
            by_votes = np.argsort(-example.votes, kind="stable")
            rival = subject.labels[by_votes[by_votes != example.leader][0]]
        explained = explanation(subject, example, label, rival, empty_columns(subject, X, row))
        found.append({"row": _row_name(X, row), "note": note, "explanation": explained})
    return found


def _notable_amounts(subject: Subject, outcomes: Outcomes) -> dict[tuple[int, Any], str]:
    """Notes, by the row and the label to explain."""
    notes = {}
    for k, label in enumerate(subject.labels[:_MOST_TARGETS_EXPLAINED]):
        true, predicted = (_column(each, k) for each in (outcomes.true, outcomes.predicted))
        if not subject.several_targets:
            notes[int(predicted.argmin()), label] = "lowest"
        notes[int(predicted.argmax()), label] = "highest"
        if (errors := np.nan_to_num(np.abs(true - predicted))).any():
            row = int(errors.argmax())
            notes[row, label] = f"largest error; the truth is {amount(true[row], 6)}"
    return notes


def _notable_answers(
    subject: Subject, outcomes: Outcomes, has_truth: bool
) -> dict[tuple[int, Any], str]:
    true, predicted = outcomes.true, outcomes.predicted
    errors = ((true != predicted) & outcomes.known).reshape(len(true), -1).any(axis=1)
    right = np.flatnonzero(~errors & outcomes.known.reshape(len(true), -1).any(axis=1))
    firsts = right[np.unique(predicted[right], axis=0, return_index=True)[1]]
    notes = {(row, None): "right" * has_truth for row in sorted(firsts.tolist())[:3]}
    if errors.any():
        row = int(errors.argmax())
        notes[row, None] = f"wrong; the truth is {_answer(subject, true[row])}"
    return notes


def _row_name(X: Any, row: int) -> str:
    """Held-out rows are found again by their labels, not by their places among each other."""
    if isinstance(X, pd.DataFrame | pd.Series):
        return f"{printable(X.index.name or 'index')} {printable(X.index[row])}"
    return f"X[{row}]"


def _answer(subject: Subject, target: Any) -> str:
    if subject.task == "multi_label":
        names = [
            plain(label) if value == 1 else f"perhaps {plain(label)}"
            for label, value in zip(subject.labels, target, strict=True)
            if value != 0
        ]
        return ", ".join(names) or "no label"
    return plain(subject.labels[target]) if target >= 0 else "a label that it never learned"


def _pictures(subject: Subject, rules: Rules, X: Any, y: Any, history: Any) -> dict[str, str]:
    from tmkit import plot
    from tmkit.plot._charts import scores_in

    model, pictures = subject.model, {}
    history = getattr(model, "history_", []) if history is None else history
    if scores_in(history):
        pictures["curves"] = _svg(lambda f: plot.learning_curves(history, ax=f.add_subplot()))
    if rules and patch_shape_of(subject):
        pictures["patches"] = _svg(lambda f: plot.clause_patches(model, rules, figure=f))
        if X is not None and len(patch_shape_of(subject) or ()) == 3 and not subject.map_window:
            pictures["matches"] = _svg(lambda f: plot.clause_matches(model, X[:1], figure=f))
    if X is not None and subject.map_window:
        pictures["maps"] = _svg(lambda f: plot.segmentation(model, X, y, figure=f))
    return pictures


def _svg(draw: Callable[[Any], object]) -> str:
    """As a data address for an <img>, in which a browser runs no script."""
    import matplotlib
    from matplotlib.figure import Figure

    file = io.BytesIO()
    # Text stays text, for the browser to set: it has the letters that matplotlib's font lacks.
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "tmkit", "svg.image_inline": True}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure = Figure((6.4, 3.2), layout="constrained")
        draw(figure)
        figure.savefig(file, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
