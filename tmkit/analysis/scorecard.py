"""A model as a table of points that a person can add up."""

import html
import textwrap
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tmkit.analysis.merging import Merger
from tmkit.analysis.phrases import amount, percent, plain, shortened, table
from tmkit.analysis.rules import Rule, Rules, ranked, target_name
from tmkit.analysis.subject import Subject
from tmkit.analysis.totals import Totals, stand_in_notes
from tmkit.base.arguments import require_whole
from tmkit.base.wording import counted

_SHOWN = 25
_MOST_COLUMNS = 8  # of points; with more labels, each rule lists those that it has points for
_WIDTH, _LONGEST_RULE = 100, 600
_START = "Starting points"

_CELL = "padding:.25em .6em;vertical-align:top;border-bottom:1px solid #8884;"
_NUMBER = _CELL + "text-align:right;white-space:nowrap;font-variant-numeric:tabular-nums"
_WORDS = _CELL + "text-align:left;overflow-wrap:anywhere"


class Scorecard:
    """Starting points, and points for each rule that holds. Their total gives the prediction.

    It prints its 25 most important rules, and a notebook shows it as a table.

    Attributes
    ----------
    labels : list
        What there is a total for: each class, label or target. Of two classes it is only the
        second, and a regression's only target is called None.
    start : dict
        The starting points, by label.
    rules : Rules
        The most important first.
    """

    def __init__(self, merger: Merger, rules: Rules, support_on: str) -> None:
        self._merger, self._support_on = merger, support_on
        self._totals = Totals(merger.subject)
        self.labels = self._totals.labels
        self.rules = Rules(rule for rule in rules if rule.conditions != ())
        self.start = dict.fromkeys(self.labels, 0)
        for rule in (rule for rule in rules if rule.conditions == ()):
            times = merger.subject.form.full_output if rule.clauses else 1
            for label, points in self._totals.points(rule.votes).items():
                self.start[label] += times * points
        if self._totals.is_lead:  # a rule may give both classes the same
            self.rules = Rules(rule for rule in self.rules if self._totals.points(rule.votes))

    def to_frame(self) -> pd.DataFrame:
        """The starting points and every rule: ``rule``, the points of each label, ``support``."""
        places = {label: place for place, label in enumerate(self.labels)}
        points = np.zeros((1 + len(self.rules), len(places)), np.int64)
        for row, own in enumerate(self._points(self.rules)):
            for label, count in own.items():
                points[row, places[label]] = count
        names = [f"points for {label}" for label in self.labels] if len(places) > 1 else ["points"]
        frame = pd.DataFrame(points, columns=names)
        frame.insert(0, "rule", [_START, *(rule.text for rule in self.rules)])
        if self._has_support:
            frame["support"] = [1.0, *(rule.support for rule in self.rules)]
        return frame

    def text(self, top: int | None = None) -> str:
        """The card with all its rules, or with the first ``top``."""
        rules = self._top(top)
        heads, cells = self._cells(rules)
        # The mark keeps the padding of empty cells at the end of a line.
        lines = table([[*row, "|"] for row in [heads, *cells]], ">" * (len(heads) + 1)).split("\n")
        parts = [self._totals.title, ""]
        for line, words in zip(lines, ["rule", *self._words(rules)], strict=True):
            parts += _beside(line.removesuffix("|"), words)
        parts += [*self._rest(rules), ""]
        parts += [
            textwrap.fill(line, _WIDTH, break_on_hyphens=False) for line in self._totals.steps
        ]
        if scale := self._totals.scale:
            parts += ["", table(scale, "<" + ">" * (len(scale[0]) - 1))]
        if notes := self._notes(rules):
            parts += ["", *(line for note in notes for line in _packed(note, "; ", _WIDTH))]
        return "\n".join(parts)

    def to_html(self, top: int | None = None) -> str:
        """The same as a piece of HTML that needs no style sheet."""
        rules = self._top(top)
        heads, cells = self._cells(rules)
        bars = self._bars(rules)
        rows = [_row("th", heads, "rule", "" if bars else None)]
        for number, (own, words) in enumerate(zip(cells, self._words(rules), strict=True)):
            rows.append(_row("td", own, words, bars[number] if bars else None))
        style = 'style="border-collapse:collapse;margin:.5em 0"'
        parts = [
            '<div class="scorecard tex2jax_ignore mathjax_ignore" style="overflow-x:auto">',
            f"<b>{html.escape(self._totals.title)}</b>",
            f'<table id="scorecard" {style}><thead>{rows[0]}</thead><tbody>',
            *rows[1:],
            "</tbody></table>",
            *(f"<p>{html.escape(line)}</p>" for line in self._rest(rules)),
            f"<p>{html.escape(' '.join(self._totals.steps))}</p>",
        ]
        if scale := self._totals.scale:
            parts += [f"<table {style}>", *(_row("td", row) for row in scale), "</table>"]
        parts += [f"<p><small>{html.escape(note)}</small></p>" for note in self._notes(rules)]
        return "\n".join([*parts, "</div>"])

    def __str__(self) -> str:
        return self.text(_SHOWN)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return self.to_html(_SHOWN)

    @cached_property
    def _has_support(self) -> bool:
        return bool(self.rules) and self.rules[0].support is not None

    def _top(self, top: int | None) -> Rules:
        if top is not None:
            require_whole(top, "top", lowest=0)
        return self.rules[:top]

    def _points(self, rules: Sequence[Rule]) -> Iterator[dict[Any, int]]:
        yield self.start
        yield from (self._totals.points(rule.votes) for rule in rules)

    def _cells(self, rules: Rules) -> tuple[list[str], list[list[str]]]:
        """The headings of the columns of numbers, and their rows."""
        subject = self._merger.subject
        shown = self.labels * (len(self.labels) <= _MOST_COLUMNS)
        name = target_name if subject.several_targets else plain
        heads = ["points"] if len(shown) == 1 else [name(label) for label in shown]
        cells = [
            [_signed(own[label]) if label in own else "" for label in shown]
            for own in self._points(rules)
        ]
        if self.labels == [None]:
            heads.append("amount")
            each = subject.readout.vote_value
            cells[0].append(amount(subject.readout.y_range[0] + self.start[None] * each, 6))
            for row, rule in zip(cells[1:], rules, strict=True):
                row.append(amount(rule.votes[None] * each, 6, sign="+"))
        if self._has_support:
            heads.append("support")
            for row, support in zip(cells, [None, *(rule.support for rule in rules)], strict=True):
                row.append("" if support is None else percent(support))
        return heads, cells

    def _words(self, rules: Rules) -> list[str]:
        texts = [_START, *(shortened(rule.text, _LONGEST_RULE) for rule in rules)]
        if len(self.labels) <= _MOST_COLUMNS:
            return texts
        name = target_name if self._merger.subject.several_targets else plain
        lists = (sorted(own.items(), key=lambda item: -item[1]) for own in self._points(rules))
        listed = (", ".join(f"{name(label)} {n:+d}" for label, n in own if n) for own in lists)
        return [f"{text}\n→ {points or 0}" for text, points in zip(texts, listed, strict=True)]

    def _bars(self, rules: Rules) -> list[str]:
        """To the left or the right of a middle line, if there is one total."""
        if len(self.labels) > 1 or not rules:
            return []
        _, *points = (own[self.labels[0]] for own in self._points(rules))
        most, bars = max(map(abs, points)), [""]
        for count in points:
            width, colour = 3 * abs(count) / most, "#2c7bb6" if count > 0 else "#d95f02"
            bars.append(
                f'<div style="width:{width:.2f}em;margin:.3em {3 - width * (count > 0):.2f}em 0 '
                f"{3 - width * (count < 0):.2f}em;height:.8em;background:{colour};"
                'print-color-adjust:exact"></div>'
            )
        return bars

    def _rest(self, rules: Rules) -> list[str]:
        more = len(self.rules) - len(rules)
        return [f"… and {counted(more, 'more rule')} that a total needs too."] * (more > 0)

    def _notes(self, rules: Rules) -> list[str]:
        support = f"Support is the share of {self._support_on} on which a rule holds."
        return [support] * self._has_support + stand_in_notes(self._merger, rules)


def _signed(points: int) -> str:
    return f"{points:+d}" if points else "0"


def _packed(text: str, joint: str, width: int) -> list[str]:
    """Lines that break only at a `joint`, so that no condition is torn apart."""
    lines: list[str] = []
    for part in text.split(joint):
        if lines and len(lines[-1] + joint + part) <= width:
            lines[-1] += joint + part
        else:
            lines[-1:] = [*(line + joint.rstrip() for line in lines[-1:]), part]
    return lines


def _beside(numbers: str, words: str) -> list[str]:
    rule, *points = words.split("\n")
    width = max(40, _WIDTH - len(numbers) - 2)
    first, *rest = _packed(rule, " and ", width) + [
        line for each in points for line in _packed(each, ", ", width)
    ]
    return [numbers + first, *(" " * (len(numbers) + 2) + line for line in rest)]


def _row(tag: str, numbers: Sequence[str], words: str | None = None, bar: str | None = None) -> str:
    cells = [(_NUMBER, html.escape(number)) for number in numbers]
    if bar is not None:
        cells.insert(1, (_CELL, bar))
    if words is not None:
        cells.append((_WORDS, html.escape(words).replace("\n", "<br>")))
    inner = "".join(f'<{tag} style="{style}">{content}</{tag}>' for style, content in cells)
    return f"<tr>{inner}</tr>"


def scorecard(model: Any, X: Any = None) -> Scorecard:
    """The model as a table of points. Those of the rules that hold add up to exactly its votes.

    The rules' order and support come from `X`, or else from a refitted estimator's training rows.
    """
    subject = Subject(model)
    merger, x = Merger(subject, certain=True), None if X is None else subject.encode(X)
    return Scorecard(merger, ranked(merger, x), "training rows" if X is None else "the given rows")
