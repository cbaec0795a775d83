"""Draws the examples: unions of documents that all have a word, or that all lack it."""

from typing import Any

import numpy as np

from tmkit.plugin import Array, Flags, Integers, PackedBits, draws, pack_bits
from tmkit_autoencoder.policy import taught_words

PRESENT, DOCUMENT, OTHER_DOCUMENT, WORD_SEED = range(71_001, 71_005)  # purposes of draws
_CACHED_BYTES = 1 << 18  # of unions at a time, so that they stay in the processor's cache
# Setting one listed word costs about as much as joining this many words of packed bits.
_WORDS_PER_ENTRY = 4


class Unions(PackedBits):
    """With a shape, `fit` takes them as they are."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.n_bits


class PackedDocuments:
    """Long documents, as rows of bits."""

    def __init__(self, matrix: Any) -> None:
        self._bits = pack_bits(matrix, "the corpus")

    def have(self, documents: Integers, features: Integers) -> Flags:
        octets = self._bits.words.view(np.uint8)
        return np.asarray(octets[documents, features >> 3] >> (features & 7) & 1 == 1)

    def unions(self, documents: Integers) -> Unions:
        table = self._bits.words
        unions = np.empty((len(documents), table.shape[1]), np.uint64)
        size = max(1, _CACHED_BYTES // table[0].nbytes)
        for start in range(0, len(documents), size):
            first, *others = documents[start : start + size].T
            # Any mode but the default writes straight to `out`.
            block = table.take(first, axis=0, out=unions[start : start + size], mode="clip")
            more = np.empty_like(block)
            for rows in others:
                block |= table.take(rows, axis=0, out=more, mode="clip")
        return Unions(unions, self._bits.n_bits)


class ListedDocuments:
    """Short documents, whose rows of bits would be nearly all zeros, as lists of words."""

    def __init__(self, matrix: Any) -> None:
        self._matrix = matrix

    def have(self, documents: Integers, features: Integers) -> Flags:
        return np.asarray(self._matrix[documents, features] if len(documents) else [], np.bool_)

    def unions(self, documents: Integers) -> Unions:
        n_features, each = self._matrix.shape[1], documents.shape[1]
        unions = np.empty((len(documents), -(-n_features // 64)), np.uint64)
        rows, width = self._matrix[documents.ravel()], 64 * unions.shape[1]
        size = max(1, 2 * _CACHED_BYTES // width)
        flags, offsets = np.empty(size * width, np.bool_), np.arange(size) * width
        for start in range(0, len(documents), size):
            ends = rows.indptr[start * each : (start + size) * each + 1 : each]
            count = len(ends) - 1
            flags.fill(False)
            places = offsets[:count].repeat(ends[1:] - ends[:-1])
            places += rows.indices[ends[0] : ends[-1]]
            flags[places] = True
            unions[start : start + count] = pack_bits(flags.reshape(size, width)[:count]).words
        return Unions(unions, n_features)


class Sampler:
    """Examples about some features of a Boolean CSR array, each of which some row has and lacks."""

    def __init__(self, matrix: Any, features: Integers, accumulation: int) -> None:
        self.n_documents, self.n_features = matrix.shape
        self.features, self.accumulation = features, accumulation
        is_long = _WORDS_PER_ENTRY * matrix.nnz * 64 >= self.n_documents * self.n_features
        self._documents = PackedDocuments(matrix) if is_long else ListedDocuments(matrix)
        columns = matrix[:, features].tocsc()
        self._starts, self._holders = columns.indptr.astype(np.int64), columns.indices
        self._counts = np.diff(self._starts)
        # For each holder of a word, how many documents before it lack the word. Every word's run
        # is lifted above the one before, so that one search serves them all.
        lifts = np.arange(len(features)) * self.n_documents + self._starts[:-1]
        self._lacking = self._holders - np.arange(columns.nnz) + lifts.repeat(self._counts)

    def examples(self, seed: int, counters: Integers, words: range) -> tuple[Unions, Array]:
        """Rows and labels for a machine whose classes are `features[words]`, and "absent"."""
        classes = taught_words(seed, counters, len(words))
        word = (words.start + classes)[:, None]
        present = draws.below(draws.stream(seed, PRESENT, counters), 2) == 1
        keys = draws.stream(seed, DOCUMENT, counters[:, None], np.arange(self.accumulation))
        documents = draws.below(
            keys, np.where(present[:, None], self._counts[word], self.n_documents)
        )
        documents[present] = self._holders[self._starts[word[present]] + documents[present]]
        documents[~present] = self._without(word[~present], documents[~present], keys[~present])
        return self._documents.unions(documents), np.where(present, classes, len(words))

    def _without(self, word: Integers, documents: Integers, keys: Array) -> Integers:
        """Replaces those that have the word. Few do, and finding one that lacks it is slow."""
        wrong = self._have(word, documents)
        word = np.broadcast_to(word, documents.shape)[wrong]
        keys = draws.derive(keys[wrong], OTHER_DOCUMENT)
        rank = draws.below(keys, self.n_documents - self._counts[word])
        skipped = np.searchsorted(self._lacking, word * self.n_documents + rank, side="right")
        documents[wrong] = rank + skipped - self._starts[word]
        return documents

    def _have(self, word: Integers, documents: Integers) -> Flags:
        """Whether each document has the word of its row."""
        if len(word) and (word == (only := word.item(0))).all():
            # One word's flags stay in the processor's cache, as the whole corpus does not.
            flags = np.zeros(self.n_documents, np.bool_)
            flags[self._holders[self._starts[only] : self._starts[only + 1]]] = True
            return flags[documents]
        features = np.broadcast_to(self.features[word], documents.shape)
        return self._documents.have(documents.ravel(), features.ravel()).reshape(documents.shape)
