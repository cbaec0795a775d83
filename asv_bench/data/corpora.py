"""Texts, and the sparse paper's table, as sparse matrices of the features that each row has."""

import csv
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.model_selection import train_test_split

from ..protocol.workloads import Array, Split
from .files import data_path

_WORD = r"\S+"  # all but IMDb come split into tokens, and their punctuation is telling
_RAW_WORD = r"[\w']+"
_KERAS_SEPARATORS = str.maketrans(dict.fromkeys('!"#$%&()*+,-./:;<=>?@[\\]^_`{|}~', " "))


@dataclass(frozen=True)
class Grams:
    """Which runs of words become features. Only the training texts decide."""

    longest: int
    least_count: int = 1  # of texts that have it
    least_log_odds: float = 0.0  # for either class
    most: int | None = None  # the best by chi-squared


def bag_of_words(name: str, vocabulary: int) -> Split:
    """The commonest words of the training texts."""
    data = _presence(name, Grams(longest=1), validate=False)
    return _best_columns(data, data.x_train.sum(axis=0), vocabulary)


def telling_grams(name: str, grams: Grams, validate: bool = False) -> Split:
    """`validate` holds out a fifth of the training texts, in place of the test texts."""
    data = _presence(name, grams, validate)
    counts = np.array([data.x_train[data.y_train == label].sum(axis=0) for label in (0, 1)])
    rates = (counts + 1) / counts.sum(axis=1, keepdims=True)
    telling = np.abs(np.log(rates[1] / rates[0])) >= grams.least_log_odds
    merits = np.where(telling, chi2(data.x_train.astype(np.float64), data.y_train)[0], -1)
    return _best_columns(data, merits, min(telling.sum(), grams.most or len(telling)))


def _presence(name: str, grams: Grams, validate: bool) -> Split:
    train, test = _texts(name)
    if validate:
        train, test = _hold_out(train, train.label)
    counter = CountVectorizer(
        token_pattern=_RAW_WORD if name == "imdb" else _WORD,
        ngram_range=(1, grams.longest),
        min_df=grams.least_count,
        binary=True,
    )
    x_train, x_test = _bits(counter.fit_transform(train.text)), _bits(counter.transform(test.text))
    return Split(x_train, train.label.to_numpy(), x_test, test.label.to_numpy())


def _best_columns(data: Split, merits: Array, count: int) -> Split:
    # scikit-learn's `max_features` would break ties by a sort whose order depends on the processor.
    best = np.sort(np.argsort(-merits.astype(np.float64), kind="stable")[:count])
    return data._replace(x_train=_bits(data.x_train[:, best]), x_test=_bits(data.x_test[:, best]))


def imdb_grams(n_words: int, longest_gram: int, n_features: int, least_count: int = 10) -> Split:
    """The runs of words that tell the training reviews apart best, by chi-squared.

    Words are cut and numbered as in Keras' copy: 1 starts a review, and 2 is any rare word.
    """
    train, test = _texts("imdb")

    def words(text: str) -> list[str]:
        return text.lower().translate(_KERAS_SEPARATORS).split()

    counts = Counter(word for text in train.text for word in words(text))
    number = {word: i for i, (word, _) in enumerate(counts.most_common(n_words - 3), start=3)}

    def codes(text: str) -> Array:
        """Each run of words as a number whose digits, in base `n_words`, are its words."""
        runs = [np.array([1, *(number.get(word, 2) for word in words(text))], np.int64)]
        for length in range(1, longest_gram):
            runs.append(n_words * runs[-1][:-1] + runs[0][length:])
        return np.sort(np.concatenate(runs))

    train_codes, test_codes = ([codes(text) for text in part.text] for part in (train, test))
    distinct, times = np.unique(np.concatenate(train_codes), return_counts=True)
    frequent = distinct[times >= least_count]

    def presence(rows: list[Array]) -> Any:
        found = np.concatenate(rows)
        columns = np.searchsorted(frequent[:-1], found)
        starts = np.cumsum([0, *map(len, rows)])
        entries = frequent[columns] == found, columns, starts
        return (sparse.csr_array(entries, (len(rows), len(frequent))) > 0).astype(np.int32)

    x_train, x_test = presence(train_codes), presence(test_codes)
    best = SelectKBest(chi2, k=n_features).fit(x_train, train.label)
    x_train, x_test = _bits(best.transform(x_train)), _bits(best.transform(x_test))
    return Split(x_train, train.label.to_numpy(), x_test, test.label.to_numpy())


def tunadromd(validate: bool = False) -> Split:
    """A stratified 80/20 split. Most rows are repeats, so most test rows are training rows too."""
    rows = pd.read_csv(data_path("tunadromd.csv.gz")).dropna()
    train, test = _hold_out(rows, rows.Label)
    if validate:
        train, test = _hold_out(train, train.Label)
    arrays = []
    for part in train, test:
        arrays += [_bits(part.drop(columns="Label")), (part.Label == "malware").to_numpy(np.int64)]
    return Split(*arrays)


def _texts(name: str) -> list[Any]:
    rows = pd.read_csv(
        data_path(f"{name}.tsv.gz"), sep="\t", quoting=csv.QUOTE_NONE, keep_default_na=False
    )
    return [rows[rows.split == part] for part in ("train", "test")]


def _hold_out(rows: Any, labels: Any) -> list[Any]:
    return train_test_split(rows, test_size=0.2, stratify=labels, random_state=0)


def _bits(x: Any) -> Any:
    return sparse.csr_array(x).astype(np.uint8).sorted_indices()
