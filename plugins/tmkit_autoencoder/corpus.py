"""Raw text as the sets of words that its documents have."""

import re
import sys
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import count
from typing import Any

import numpy as np

from tmkit.plugin import ConfigError, DataError, Integers

_SENTENCE_END = re.compile(r"[.!?]\s|[\n\u0964\u3002]")


@cache
def _word() -> re.Pattern[str]:
    r"""With the vowel marks and accents at which \w alone would split, and "don't" whole."""
    marks = "".join(c for c in map(chr, range(1 << 16)) if unicodedata.category(c)[0] == "M")
    return re.compile(rf"[\w{marks}]+(?:'[\w{marks}]+)*")


def _folded(text: str) -> str:
    return text.lower().replace("\u2019", "'")


def sentences(text: str) -> list[list[str]]:
    """The words of each sentence or line of a text, in lower case."""
    return list(filter(None, map(_word().findall, _SENTENCE_END.split(_folded(text)))))


def place_of(word: object, places: Mapping[str, int]) -> int | None:
    """As it is written, or else as raw text would have it."""
    if not isinstance(word, str):
        raise DataError(f"A word is a string, not {word!r}.")
    return places.get(word, places.get(_folded(word)))


class Corpus:
    """Documents as sets of words. `fit` makes one; make your own to read the texts only once.

    Parameters
    ----------
    texts : iterable
        A string is cut into sentences, and each is a document. A list of strings is one
        document, whose words stay as they are.
    max_words : int or None
        The vocabulary is this many words, those in the most documents.
    min_count : int
        Leave out words that are in fewer documents.
    stop_words : iterable of str
        Leave out these too. On real text pass a list such as scikit-learn's
        ``ENGLISH_STOP_WORDS``: words such as "the" cost time and clutter the clauses.

    Attributes
    ----------
    vocabulary : list of str
        The commonest word first.
    matrix : scipy.sparse.csr_array
        Boolean, with a row for each document and a column for each word.
    counts : ndarray
        How many documents have each word.
    """

    def __init__(
        self,
        texts: Iterable[Any],
        max_words: int | None = 10_000,
        *,
        min_count: int = 1,
        stop_words: Iterable[str] = (),
    ) -> None:
        from scipy.sparse import csr_array  # every `build` imports this package

        max_words = sys.maxsize if max_words is None else positive(max_words, "max_words")
        min_count = positive(min_count, "min_count")
        stop_words = _listed(stop_words, "stop_words")
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        entries, ends = array("i"), array("q", [0])
        for document in _documents(texts):
            entries.extend(map(numbers.__getitem__, document))
            ends.append(len(entries))
        if not entries:
            raise DataError("The corpus is empty: its texts have no words.")
        words = list(numbers)
        for word in words:
            place_of(word, {})
        counts = np.bincount(entries).tolist()
        stopped = {place_of(word, numbers) for word in stop_words}
        kept = [at for at, n in enumerate(counts) if n >= min_count and at not in stopped]
        kept = sorted(kept, key=lambda at: (-counts[at], words[at]))[:max_words]
        if not kept:
            raise DataError(f"min_count={min_count} and stop_words leave no word of the corpus.")
        starts = np.asarray(ends, np.int32 if len(entries) < 1 << 31 else np.int64)
        whole = csr_array((np.ones(len(entries), np.bool_), np.asarray(entries), starts))
        self.matrix = whole[:, kept]
        self.matrix.sort_indices()
        self.vocabulary = [str(words[at]) for at in kept]
        self.counts: Integers = np.array([counts[at] for at in kept])

    def __repr__(self) -> str:
        return "<Corpus of {:,} documents and {:,} words>".format(*self.matrix.shape)

    def features_of(self, words: Iterable[str] | None) -> Integers:
        """The columns of some words to learn, or of all that can be learned."""
        n_documents = self.matrix.shape[0]
        if words is None:
            if not len(features := np.flatnonzero(self.counts < n_documents)):
                raise DataError(
                    f"Every word is in all {n_documents} of the documents. A word is learned by "
                    "comparing the sentences that have it with those that lack it."
                )
            return features
        places = {word: at for at, word in enumerate(self.vocabulary)}
        found = {word: place_of(word, places) for word in _listed(words, "words")}
        if unknown := [word for word, at in found.items() if at is None]:
            more = f" and {len(unknown) - 5} more" * (len(unknown) > 5)
            raise DataError(
                f"The corpus's {len(places):,} words lack {', '.join(map(repr, unknown[:5]))}"
                f"{more}. If the texts have them, pass a Corpus with a larger max_words."
            )
        if not found:
            raise DataError("words is empty. Leave it out to learn every word.")
        features = np.array(list(dict.fromkeys(found.values())), np.int64)
        for feature in features[self.counts[features] == n_documents]:
            raise DataError(
                f"{self.vocabulary[feature]!r} is in every document, so no example can lack it."
            )
        return np.array(sorted(features)) if isinstance(words, set | frozenset) else features


def positive(value: Any, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
        raise ConfigError(f"{name} must be a whole number from 1 up, not {value!r}.")
    return int(value)


def _listed(words: Any, name: str) -> list[str]:
    if isinstance(words, str) or not isinstance(words, Iterable):
        raise DataError(f"{name} must be a list of words, not {words!r}.")
    return list(words)


def _documents(texts: Any) -> Iterator[set[str]]:
    if isinstance(texts, bytes | Mapping) or not isinstance(texts, Iterable):
        raise DataError(f"texts must be a list of strings, not a {type(texts).__name__}.")
    if hasattr(texts, "columns"):  # iterating over it would give the names of its columns
        raise DataError("texts is a table. Pass the column that holds the texts.")
    for number, text in enumerate([texts] if isinstance(texts, str) else texts):
        if isinstance(text, str):
            yield from map(set, sentences(text))
            continue
        if isinstance(text, bytes | bytearray):
            raise DataError(f"Text {number} is bytes. Decode it, or open its file in text mode.")
        try:
            words = set(text)
        except TypeError:
            raise DataError(
                f"Text {number} is {text!r:.40}, and must be a string or a list of words."
            ) from None
        if words:
            yield words
