"""Reading a model: its points and rules, the reasons for a prediction, and what columns count for.

Each function takes a fitted estimator with raw data, or a `tmkit.Machine` or `tmkit.ClauseModel`
with bits. `stability` takes only an estimator, and only `explain` takes a composite.
"""

from tmkit.analysis.composites import CompositeExplanation, MemberPart, explain
from tmkit.analysis.conditions import Condition
from tmkit.analysis.explain import Explanation, GraphExplanation, GraphReason, Reason
from tmkit.analysis.importance import importance
from tmkit.analysis.prune import Pruned, prune
from tmkit.analysis.rules import Rule, Rules, rules
from tmkit.analysis.scorecard import Scorecard, scorecard
from tmkit.analysis.stability import Stability, stability
from tmkit.interpret._report import report

__all__ = [
    "CompositeExplanation",
    "Condition",
    "Explanation",
    "GraphExplanation",
    "GraphReason",
    "MemberPart",
    "Pruned",
    "Reason",
    "Rule",
    "Rules",
    "Scorecard",
    "Stability",
    "explain",
    "importance",
    "prune",
    "report",
    "rules",
    "scorecard",
    "stability",
]
