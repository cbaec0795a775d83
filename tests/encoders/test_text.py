"""Columns of text."""

import numpy as np
import pandas as pd
import pytest

import tmkit
from tests.support.encoded_tables import set_bits
from tmkit.encoders import (
    TextEncoder,
)


def test_text_bits():
    encoder = TextEncoder().fit(["Not good", "I don\u2019t", None])
    bits = encoder.transform(["NOT, good " * 256, "i don't know", " ", "other"])
    assert (bits.format, bits.dtype, bits.sum(axis=1).T.tolist()) == ("csr", "u1", [[3, 3, 1, 0]])
    assert set_bits(encoder, ["don't", None]) == [['x0 contains "don\'t"'], ["x0 is missing"]]
    assert encoder.transform([]).shape == (0, 7)


def vocabulary(texts, y=None, **options):
    return [bit.value for bit in TextEncoder(**options).fit(texts, y).bits_]


@pytest.mark.parametrize(
    "options",
    [
        {"max_features": 30, "ngram_range": (1, 3)},
        {"max_features": None, "ngram_range": (2, 4), "min_count": 2, "lowercase": False},
        {"max_features": 20, "select": "chi2"},
        {"ngram_range": (9, 9)},
    ],
)
def test_many_texts_at_once_give_the_bits_of_one_at_a_time(options, monkeypatch):
    rng, words = np.random.default_rng(0), ["a", "B", "b", "don't", "é,", "7", "!"]
    texts = [" ".join(rng.choice(words, rng.integers(0, 8))) for _ in range(120)]
    texts, new = [*texts[:80], None, 7, "NA", *texts[:9]], [*texts[80:], "a new b", None]

    def encoded():
        encoder = TextEncoder(**options).fit(texts, np.arange(len(texts)) % 2)
        return encoder.to_dict(), encoder.transform(new)

    state, bits = encoded()
    monkeypatch.setattr("tmkit.encoders._text._FEWEST_IN_BULK", -np.inf)
    monkeypatch.setattr("tmkit.encoders._text.TextCoder.grams", None)
    in_bulk, found = encoded()
    assert in_bulk == state
    for part in "data", "indices", "indptr":
        np.testing.assert_array_equal(getattr(found, part), getattr(bits, part), strict=True)


def test_choosing_the_vocabulary():
    texts, words = (
        ["the good film", "the bad film", "the good", "the bad a"],
        {"ngram_range": (1, 1)},
    )
    assert vocabulary(texts, max_features=2, **words) == ["bad", "the"]
    assert vocabulary(texts, min_count=3) == ["the"]
    assert vocabulary(texts, list("ynyn"), max_features=2, select="chi2", **words) == [
        "bad",
        "good",
    ]
    assert vocabulary(["Abc"], analyzer="char", ngram_range=(2, 2), lowercase=False) == ["Ab", "bc"]
    within_words = vocabulary(["No!\ta"], analyzer="char_wb", ngram_range=(3, 4))
    assert within_words == [" a ", " no", " no!", "no!", "no! ", "o! "]
    labelled = vocabulary(
        ["a", "a b", "c", "c"], ["y", "n", None, None], max_features=1, select="chi2", **words
    )
    assert labelled == ["b"]
    assert vocabulary(["हिन्दी भाषा"], **words) == ["भाषा", "हिन्दी"]
    assert vocabulary(["!", "!?"]) == []
    with pytest.raises(tmkit.DataError, match="needs the labels"):
        vocabulary(texts, select="chi2")
    with pytest.raises(tmkit.DataError, match="not a str"):
        vocabulary("one text")


def test_each_text_column_has_its_own_words():
    table = pd.DataFrame({"title": ["a", "b"], "body": ["b", "c"]})
    assert set_bits(TextEncoder().fit(table), table[["body", "title"]])[0] == [
        'title contains "a"',
        'body contains "b"',
    ]
