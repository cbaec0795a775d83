"""Reading a model: its rules, the reasons for a prediction, and what each column counts for.

Every function takes a fitted estimator, a bare `Machine` or a `ClauseModel`.
"""

from tmkit.analysis.conditions import Condition
from tmkit.analysis.explain import Explanation, Reason, explain
from tmkit.analysis.importance import importance
from tmkit.analysis.prune import Pruned, prune
from tmkit.analysis.rules import Rule, Rules, rules
from tmkit.interpret._report import report

__all__ = [
    "Condition",
    "Explanation",
    "Pruned",
    "Reason",
    "Rule",
    "Rules",
    "explain",
    "importance",
    "prune",
    "report",
    "rules",
]
