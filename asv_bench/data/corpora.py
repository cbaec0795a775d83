"""Texts, and the sparse paper's table, as sparse matrices of the features that each row has."""

import csv
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.model_selection import train_test_split

from ..protocol.sparse_paper import Settings
from ..protocol.workloads import Array, Split
from .files import data_path

_WORD = r"\S+"  # all but IMDb come split into tokens, and their punctuation is telling
_RAW_WORD = r"[\w']+"
_KERAS_SEPARATORS = str.maketrans(dict.fromkeys('!"#$%&()*+,-./:;<=>?@[\\]^_`{|}~', " "))


def of_paper(name: str, settings: Settings, validate: bool = False) -> Split:
    if name == "tunadromd":
        return tunadromd(validate)
    return bag_of_words(name, settings.vocabulary, validate=validate)


def bag_of_words(
    name: str, vocabulary: int | None, longest_gram: int = 1, validate: bool = False
) -> Split:
    """The commonest n-grams of the training texts. `validate` leaves the test texts unread."""
    train, test = _texts(name)
    if validate:
        train, test = _hold_out(train, train.label)
    counter = CountVectorizer(
        token_pattern=_RAW_WORD if name == "imdb" else _WORD,
        ngram_range=(1, longest_gram),
        binary=True,
        dtype=np.int32,  # the commonest are found by summing in this type
    )
    x_train, x_test = counter.fit_transform(train.text), counter.transform(test.text)
    # `max_features` would break ties by a sort whose order depends on the processor.
    common = np.sort(np.argsort(-np.ravel(x_train.sum(axis=0)), kind="stable")[:vocabulary])
    x_train, x_test = _bits(x_train[:, common]), _bits(x_test[:, common])
    return Split(x_train, train.label.to_numpy(), x_test, test.label.to_numpy())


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


def tunadromd(validate: bool = False, distinct: bool = False) -> Split:
    """A stratified 80/20 split. `distinct` first drops repeats, which most rows are."""
    rows = pd.read_csv(data_path("tunadromd.csv.gz")).dropna()
    if distinct:
        rows = rows.drop_duplicates(rows.columns.drop("Label"))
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
