"""From conditions to points, and from points to predictions and probabilities."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from tmkit import TooLargeError
from tmkit.export._description import (
    ClauseTable,
    ManyLabels,
    OneClass,
    Outcome,
    Probabilities,
    Quantities,
    Quantity,
)
from tmkit.export._sql.columns import Condition
from tmkit.export._sql.dialects import Dialect
from tmkit.export._sql.syntax import Query, among, case, chain

STEPS = "points", "best", "shares", "totals"

_MOST_CONDITIONS = 1_000_000

Named = list[tuple[str, str]]


def require_few_conditions(clauses: ClauseTable) -> None:
    if (count := int(clauses.sizes @ np.count_nonzero(clauses.weights, axis=1))) > _MOST_CONDITIONS:
        raise TooLargeError(
            f"The query would have {count:,} conditions, and may have {_MOST_CONDITIONS:,}. Fit "
            "with max_rules, prune the model, or export it to C."
        )


def sums_of_points(
    dialect: Dialect, clauses: ClauseTable, conditions: Mapping[int, Condition]
) -> list[str]:
    """For each output: its bias, and then its rules, from the heaviest."""
    width, full = clauses.weights.shape[1], clauses.full_output
    form = "{}" if clauses.most_votes < 1 << 31 else "CAST({} AS BIGINT)"
    biases = [0] * clauses.n_outputs
    terms: list[list[tuple[int, str]]] = [[] for _ in biases]
    groups = np.searchsorted(clauses.group_ends, range(len(clauses.sizes)), "right").tolist()
    of_each = np.split(clauses.literals, np.cumsum(clauses.sizes)[:-1])
    for group, literals, weights in zip(groups, of_each, clauses.weights.tolist(), strict=True):
        own = [(conditions[each >> 1], bool(each & 1)) for each in sorted(literals.tolist())]
        if full == 1:
            term = "CASE WHEN " + _all_of(own), " THEN {} ELSE 0 END"
        else:
            false = [f"CASE WHEN {each.text(negated)} THEN 0 ELSE 1 END" for each, negated in own]
            term = f"{dialect.greatest}(0, {full} - ({chain(false, ' + ')}))", " * {}"
        for output, weight in enumerate(weights, group * width):
            if not own:
                biases[output] += weight * full
            elif weight:
                terms[output].append((-abs(weight), term[0] + term[1].format(form.format(weight))))
    ordered = ([term for _, term in sorted(own, key=lambda each: each[0])] for own in terms)
    return [
        chain([f"CAST({bias} AS BIGINT)", *own], "\0  + ")
        for bias, own in zip(biases, ordered, strict=True)
    ]


def _all_of(literals: list[tuple[Condition, bool]]) -> str:
    """The categories of one column that are ruled out become a NOT IN."""
    alike = defaultdict(list)
    for at, (each, negated) in enumerate(literals):
        alike[each.subject if negated and each.comparison == "equals" else at].append(each)
    tests = [
        own[0].text(literals[key][1])
        if isinstance(key, int)
        else own[0].or_null(among(key, (each.value for each in own), negated=True))
        for key, own in alike.items()
    ]
    return chain(tests, " AND ")


def results(
    query: Query, dialect: Dialect, sums: list[str], outcome: Outcome, odds: Probabilities | None
) -> Named:
    """The names and expressions of the query's own columns."""
    ends = [""] if isinstance(outcome, Quantity) else [f"_{label}" for label in outcome.labels]
    points = [query.add("points", f"points{e}", each) for e, each in zip(ends, sums, strict=True)]

    def named(start: str, expressions: list[str]) -> Named:
        return [(start + end, each) for end, each in zip(ends, expressions, strict=False)]

    match outcome:
        case OneClass():
            predictions = [("prediction", _best_label(dialect, points, outcome))]
        case ManyLabels():
            predictions = named("prediction", [f"{each} > 0" for each in points])
        case Quantity():
            predictions = [("prediction", _in_units(dialect, points[0], outcome))]
        case Quantities(_, lows, highs, margin, clamp):
            targets = zip(points, lows.tolist(), highs.tolist(), strict=True)
            values = [_in_units(dialect, p, Quantity(a, b, margin, clamp)) for p, a, b in targets]
            predictions = named("prediction", values)
    shares = []
    if odds:
        shares = _probabilities(query, dialect, points, ends, odds, isinstance(outcome, OneClass))
    return predictions + named("probability", shares) + named("points", points)


def _best_label(dialect: Dialect, points: list[str], outcome: OneClass) -> str:
    if limits := outcome.limits:
        points = [dialect.clipped(each, str(limits[0]), str(limits[1])) for each in points]
    labels = [dialect.label(label) for label in outcome.labels]
    return case(zip(points[:-1], labels, strict=False), labels[-1], dialect.most(points))


def _in_units(dialect: Dialect, points: str, target: Quantity) -> str:
    low, high, margin = map(dialect.real, (target.low, target.high, target.margin))
    votes = f"{dialect.greatest}({points}, 0)" if target.clamp else points
    share = f"{dialect.least}(CAST({votes} AS {dialect.double}), {margin}) / {margin}"
    return f"{dialect.least}({low} + {share} * {dialect.real(target.high - target.low)}, {high})"


def _probabilities(
    query: Query,
    dialect: Dialect,
    points: list[str],
    ends: list[str],
    odds: Probabilities,
    add_up: bool,
) -> list[str]:
    scores = [f"{each} / {dialect.real(odds.margin)}" for each in points]
    if odds.clamp:
        scores = [dialect.clipped(each, "-1.0", "1.0") for each in scores]
    if add_up and len(scores) == 2 and not odds.linear:
        scores, add_up = [f"({a} - {b})" for a, b in (scores, scores[::-1])], False
    if odds.linear:
        shares = [f"(1 + {each}) / 2" for each in scores]
    elif add_up:
        best = query.add("best", "best score", dialect.most(scores))
        shares = [f"exp(2 * ({each} - {best}))" for each in scores]
    else:
        shares = [f"1 / (1 + exp({dialect.least}(-2 * {each}, 700)))" for each in scores]
    if not add_up:
        return shares
    shares = [query.add("shares", f"share{e}", each) for e, each in zip(ends, shares, strict=True)]
    total = query.add("totals", "all shares", chain(shares, " + "))
    if odds.linear:  # every class may have no share
        return [f"coalesce({each} / nullif({total}, 0), 1e0 / {len(shares)})" for each in shares]
    return [f"{each} / {total}" for each in shares]
