"""Rules, explanations, importance and pruning, all read from a `ClauseModel`.

Users get them from `tmkit.interpret`, which adds the report, and see them in `tmkit.plot`.
"""
