"""Rules, explanations and importance for an input that gathers its sites by a table."""

from collections.abc import Set
from dataclasses import replace
from typing import Any

import numpy as np

from tmkit.abi.site_tables import GATHER_ON
from tmkit.analysis.conditions import as_condition, simplified
from tmkit.analysis.phrases import phrases
from tmkit.analysis.subject import Subject, dense
from tmkit.descriptions.site_words import SiteWords, Term, Wording
from tmkit.plugin import Array, Flags, Integers, pack_bits


def words_of(subject: Subject) -> SiteWords | None:
    """None unless the input is a table and no window."""
    layout, model = subject.layout, subject.clause_model
    if layout.shape is None or layout.table is None or layout.window:
        return None
    words = SiteWords(layout.table, layout.shape)
    return words.of_model(model.names, model.meanings, subject.form.full_output)


def site_text(words: SiteWords, literals: Integers, gaps: Set[str], x: Any = None) -> str:
    """A clause at all its sites, or at the first that suits it best in the one row `x`."""

    def in_words(terms: list[Term]) -> list[str] | None:
        if words.full_output > 1:  # every literal counts, so none is redundant
            return [phrases([as_condition(term)], gaps)[0] for term in terms]
        conditions = simplified(list(dict.fromkeys(terms)), {})
        return None if conditions is None else phrases(conditions, gaps)

    sites = None if x is None else _best(_holds(*words.read(literals), x))[:1]
    wording = Wording(in_words, " and ", " or ", "always", "never")
    text = replace(words, wording=wording).text(literals, sites)
    if words.full_output == 1 or text == "always":
        return text
    where = " at the best site" * (x is None)
    return f"{words.full_output}, less 1 for each that fails{where}: {text}"


def true_at_best_site(subject: Subject, x: Any, pixel: int, fired: Integers) -> Flags:
    """For each literal of the model, whether it holds where its clause does best in the row."""
    clauses, window = subject.clauses, subject.layout.window
    sites = dense(x) != 0
    if window:
        patches = np.array([pixel]) if subject.layout.per_patch else np.arange(window.n_patches)
        sites = window.patches(pack_bits(sites), 0 * patches, patches).unpack()
    true = np.zeros(len(clauses.literals), np.bool_)
    for clause in fired.tolist():
        negated, features = np.divmod(clauses[clause], subject.n_features)
        holds = sites[:, features] != negated
        true[clauses.starts[clause] : clauses.starts[clause + 1]] = holds[_best(holds)[0]]
    return true


def position_shares(subject: Subject, words: SiteWords, support: Array, x: Any = None) -> Array:
    """By position: each literal counts once, in equal parts for the sites of its clause.

    `support` is (clauses, outputs). In the one row `x`, those are the sites that match best.
    """
    shares = np.zeros((support.shape[1], np.prod(words.shape)))
    for clause in np.flatnonzero(support.any(axis=1)).tolist():
        literals = subject.clauses[clause]
        positions, plain = words.read(literals)
        counts = positions >= 0
        if x is None:
            sites = words.open_sites(literals)
        else:
            counts &= (holds := _holds(positions, plain, x))
            sites = _best(holds)
        read, times = np.unique(positions[sites][counts[sites]], return_counts=True)
        shares[:, read] += np.outer(support[clause], times / max(1, len(sites)))
    totals = shares.sum(axis=1, keepdims=True)
    return np.asarray((shares / np.where(totals, totals, 1)).sum(axis=0))


def _holds(positions: Array, plain: Flags, x: Any) -> Flags:
    bits = np.where(positions < 0, positions == GATHER_ON, dense(x)[0, positions.clip(0)] != 0)
    return np.asarray(bits == plain)


def _best(holds: Flags) -> Integers:
    counts = holds.sum(axis=1)
    return np.flatnonzero(counts == counts.max())
