"""A budget keeps the rules that are always right."""

import numpy as np
import pytest

from tmkit.sklearn import TsetlinClassifier


@pytest.mark.parametrize("max_rules", [3, 4, 5])
def test_a_budget_holds_the_commonest_of_words_that_never_mislead(max_rules):
    counts = [150, 120, 100, 80, 60, 45, 35, 25]
    texts = [f"cue{word} filler{row % 7}" for word, n in enumerate(counts) for row in range(n)]
    texts += [f"plain{row % 50} filler{row % 7}" for row in range(900)]
    y = np.arange(len(texts)) < sum(counts)

    model = TsetlinClassifier(max_rules=max_rules, n_clauses=10, epochs=1).fit(texts, y)
    assert model.predict(texts).sum() >= sum(counts[:max_rules])
