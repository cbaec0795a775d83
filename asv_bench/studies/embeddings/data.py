"""The reviews, and pairs of words with people's ratings of how alike they are."""

import csv
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

import pandas as pd
from scipy.stats import spearmanr

from tmkit_autoencoder import sentences

from ...data.files import data_path

# Settings are chosen on the first.
SETS = {
    "MEN": "EN-MEN-TR-3k.txt",
    "WordSim-353": "EN-WS-353-ALL.txt",
    "SimLex-999": "EN-SIMLEX-999.txt",
    "RG-65": "EN-RG-65.txt",
}


class Pair(NamedTuple):
    word: str
    other: str
    rating: float


def review_sentences() -> list[list[str]]:
    """Of the 25,000 training reviews."""
    rows = pd.read_csv(
        data_path("imdb.tsv.gz"), sep="\t", quoting=csv.QUOTE_NONE, keep_default_na=False
    )
    reviews = rows.text[rows.split == "train"]
    return [words for text in reviews for words in sentences(text.replace("<br />", "\n"))]


def known_pairs(name: str, vocabulary: Iterable[str]) -> list[Pair]:
    known = set(vocabulary)
    lines = map(str.split, data_path(f"wordsim/{SETS[name]}").read_text().lower().splitlines())
    return [Pair(a, b, float(rating)) for a, b, rating in lines if a != b and {a, b} <= known]


def words_of(sets: Iterable[list[Pair]]) -> list[str]:
    return sorted({word for pairs in sets for pair in pairs for word in pair[:2]})


def score(pairs: list[Pair], similarity: Callable[[str, str], float]) -> float:
    found = [similarity(pair.word, pair.other) for pair in pairs]
    return round(float(spearmanr(found, [pair.rating for pair in pairs]).statistic), 4)


def among_busiest(pairs: list[Pair], n_words: int) -> list[Pair]:
    """Many pairs for few words, which is what a slow library can be scored on."""
    counts = Counter(word for pair in pairs for word in pair[:2])
    kept = {word for word, _ in counts.most_common(n_words)}
    return [pair for pair in pairs if {pair.word, pair.other} <= kept]
