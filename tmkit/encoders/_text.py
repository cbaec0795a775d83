"""Columns of text: a bit for each n-gram of a vocabulary."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
import scipy.sparse
from pydantic import AfterValidator, Field
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import chi2

from tmkit import DataError
from tmkit.base.wording import as_text
from tmkit.descriptions.bit import Bit
from tmkit.encoders._coder import Coder, Flags, Notices, Rising
from tmkit.encoders._source import Column

Analyzer = Literal["word", "char"]
Selection = Literal["frequency", "chi2"]
Length = Annotated[int, Field(ge=1, le=32)]

# Unlike scikit-learn's default, this keeps "I" and "5", and leaves "don't" whole. The ranges are
# the vowel marks of Hebrew, Arabic, the Indic scripts and Thai, at which \w alone would split.
# The C export builds its table of letters from this, and restates `_WORD`.
LETTERS = r"[\w\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0e3a\u0e47-\u0e4e]+"
_WORD = f"{LETTERS}(?:'{LETTERS})*"


def ascending(lengths: Sequence[int]) -> Sequence[int]:
    if lengths[0] > lengths[1]:
        raise ValueError("The shortest length comes first")
    return lengths


def _documents(column: Column) -> tuple[list[str], Flags]:
    codes, distinct = column.distinct
    texts = [*(as_text(value).replace("\u2019", "'") for value in distinct), ""]
    return [texts[code] for code in codes], codes < 0


class TextCoder(Coder):
    kind: Literal["text"] = "text"
    analyzer: Analyzer
    lengths: Annotated[list[Length], Field(min_length=2, max_length=2), AfterValidator(ascending)]
    lowercase: bool
    vocabulary: Rising[str]

    def _vectorizer(self, vocabulary: list[str] | None) -> Any:
        return CountVectorizer(
            analyzer=self.analyzer,
            token_pattern=_WORD if self.analyzer == "word" else None,
            ngram_range=tuple(self.lengths),
            lowercase=self.lowercase,
            vocabulary=vocabulary,
            binary=True,
            dtype=np.uint8,
        )

    def with_vocabulary(
        self, column: Column, y: Any, max_features: int | None, min_count: int, select: Selection
    ) -> "TextCoder":
        documents, gaps = _documents(column)
        vectorizer, vocabulary = self._vectorizer(None), []
        if any(map(vectorizer.build_analyzer(), documents)):
            present = vectorizer.fit_transform(documents)
            counts = np.bincount(present.indices, minlength=present.shape[1])
            scores = counts if select == "frequency" else _dependence(present, y)
            # Stable, unlike CountVectorizer's own choice, whose ties differ between CPUs.
            ranked = np.argsort(-scores, kind="stable")
            kept = np.sort(ranked[counts[ranked] >= min_count][:max_features])
            vocabulary = vectorizer.get_feature_names_out()[kept].tolist()
        return self.model_copy(update={"vocabulary": vocabulary, "missing_bit": bool(gaps.any())})

    def value_bits(self) -> list[Bit]:
        return [Bit(self.column, "contains", gram) for gram in self.vocabulary]

    def matrix(self, column: Column) -> Any:
        """All the column's bits, as CSR."""
        documents, gaps = _documents(column)
        blocks = [scipy.sparse.csr_matrix((len(documents), len(self.vocabulary)), dtype=np.uint8)]
        if self.vocabulary and documents:
            blocks = [self._vectorizer(self.vocabulary).transform(documents)]
        if self.missing_bit:
            blocks.append(scipy.sparse.csr_matrix(gaps[:, None], dtype=np.uint8))
        return side_by_side(blocks)

    def fill(self, column: Column, planes: Flags, notices: Notices) -> None:
        rows, bits = self.matrix(column).nonzero()
        planes[bits, rows] = True


def side_by_side(blocks: list[Any]) -> Any:
    return blocks[0] if len(blocks) == 1 else scipy.sparse.hstack(blocks, "csr")


def _dependence(present: Any, y: Any) -> Any:
    if y is None:
        raise DataError('select="chi2" needs the labels: call fit(X, y).')
    try:
        scores = chi2(present.astype(np.float64), y)[0]
    except ValueError as error:
        raise DataError(f'select="chi2" needs a class label for each row: {error}') from None
    # Rounded, so that the last bit of a sum cannot decide a tie.
    return np.nan_to_num(scores).astype(np.float32)
