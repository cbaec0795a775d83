"""What the two embeddings share: settings, training a machine, and reading the result."""

import difflib
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, ValidationError

import tmkit
from tmkit.plugin import Array, ConfigError, DataError, Integers, Options
from tmkit_autoencoder.corpus import Corpus, place_of, positive
from tmkit_autoencoder.examples import Sampler
from tmkit_autoencoder.learned import Learned, PathLike, write

BackendRequest = str | Mapping[str, Any] | None
Advance = Callable[[int], object]

_CHUNK_BYTES = 1 << 23  # of examples at a time; it never changes the result


class Settings(Options):
    n_clauses: int = Field(ge=1)
    T: float = Field(gt=0)
    s: float = Field(ge=1)
    max_included_literals: int | None = Field(ge=1)
    negated_literals: bool
    accumulation: int = Field(ge=1, le=10_000)
    examples_per_word: int = Field(ge=1, lt=1 << 40)
    seed: int = Field(ge=0, lt=1 << 64)


class WordClause(NamedTuple):
    """A clause that votes for a word where all of `present` occur, and none of `absent`.

    Attributes
    ----------
    weight : int
        The votes that it casts.
    present, absent : tuple of str
    """

    weight: int
    present: tuple[str, ...]
    absent: tuple[str, ...]

    def __str__(self) -> str:
        literals = *self.present, *(f"NOT {word}" for word in self.absent)
        return f"{self.weight:+d} {' AND '.join(literals)}"


class Embedding(ABC):
    """Vectors for words, from machines that learn to tell each word from the words around it.

    ``word in embedding`` says whether a word has a vector. Asking about any other word raises
    `tmkit.DataError`.

    Attributes
    ----------
    kind : str
        ``"omni"`` or ``"autoencoder"``.
    settings
        The constructor's parameters, as attributes.
    backend : str, dict or None
        Where `fit` runs.
    """

    kind: ClassVar[str]  # as its file names it

    def __init__(self, backend: BackendRequest, **settings: Any) -> None:
        plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in settings.items()}
        try:
            self.settings = Settings(**plain)
        except ValidationError as error:
            problems = (f"{e['loc'][0]}: {e['msg']} (got {e['input']!r})." for e in error.errors())
            raise ConfigError(" ".join(problems)) from None
        self.backend = backend
        self._result: Learned | None = None

    def __repr__(self) -> str:
        state = f"of {len(self._result.words):,} words" if self._result else "not fitted"
        return f"<{type(self).__name__} {state}>"

    def fit(
        self,
        texts: Corpus | Iterable[Any],
        words: Iterable[str] | None = None,
        *,
        progress: bool | None = None,
    ) -> Self:
        """Learn from the start, and return the embedding. An interrupted fit changes nothing.

        Parameters
        ----------
        texts : iterable or Corpus
            Strings, or whatever else `Corpus` takes.
        words : iterable of str, optional
            Those that get a vector. By default it is every word of the vocabulary that some
            document lacks. Clauses may use the whole vocabulary either way.
        progress : bool, optional
            Show a progress bar. By default, if standard error is a terminal.
        """
        corpus = texts if isinstance(texts, Corpus) else Corpus(texts)
        features = corpus.features_of(words)
        sampler = Sampler(corpus.matrix, features, self.settings.accumulation)
        with _progress_bar(len(features) * self.settings.examples_per_word, progress) as advance:
            self._result = self._learn(list(corpus.vocabulary), sampler, advance)
        return self

    @property
    def words_(self) -> list[str]:
        """The words that have a vector."""
        return list(self._learned.words)

    @property
    def vocabulary_(self) -> list[str]:
        """The words that clauses may use. The entries of an Omni vector are in this order."""
        return list(self._learned.vocabulary)

    @property
    def vectors_(self) -> Array:
        """Integers, a row for each of `words_`. It is read-only."""
        vectors = self._learned.vectors.view()
        vectors.flags.writeable = False
        return vectors

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and place_of(word, self._learned.places) is not None

    def vector(self, word: str) -> Array:
        """The word's row of `vectors_`, as floats."""
        return np.asarray(self._learned.vectors[self._place(word)], np.float64)

    def similarity(self, word: str, other: str) -> float:
        """Higher for words that are more alike."""
        return float(self._similarities(self._place(word), np.array([self._place(other)]))[0])

    def nearest(self, word: str, n: int = 10) -> list[tuple[str, float]]:
        """The ``n`` other words that are most like it, each with its similarity."""
        place, words = self._place(word), self._learned.words
        others = np.delete(np.arange(len(words)), place)
        scores = self._similarities(place, others)
        best = np.argsort(-scores, kind="stable")[: positive(n, "n")]
        return [(words[others[at]], float(scores[at])) for at in best]

    def clauses(self, word: str, n: int = 10) -> list[WordClause]:
        """The ``n`` heaviest clauses that vote for the word. Equal ones are added up.

        The word itself was hidden in the examples that have it, so it is left out.
        """
        place, learned = self._place(word), self._learned
        totals: dict[tuple[tuple[str, ...], ...], int] = {}
        for column, weight in enumerate(learned.weights[place].tolist()):
            negated, features = np.divmod(learned.literals(place, column), len(learned.vocabulary))
            shown = features != learned.features[place]
            if shown.any():
                sides = (features[shown & (negated == side)] for side in (0, 1))
                key = tuple(tuple(learned.vocabulary[at] for at in side) for side in sides)
                totals[key] = totals.get(key, 0) + weight
        found = [WordClause(weight, *key) for key, weight in totals.items() if weight > 0]
        return sorted(found, key=lambda clause: -clause.weight)[: positive(n, "n")]

    def save(self, path: PathLike) -> None:
        """Write an ``.npz`` file for `load`. An old one is replaced only once this one is whole."""
        write(path, {"kind": self.kind, "settings": self.settings.model_dump()}, self._learned)

    @property
    def _learned(self) -> Learned:
        if self._result is None:
            raise tmkit.NotFittedError("This embedding has not learned anything. Call fit first.")
        return self._result

    def _place(self, word: str) -> int:
        learned = self._learned
        if (place := place_of(word, learned.places)) is not None:
            return place
        if place_of(word, dict.fromkeys(learned.vocabulary, 0)) is not None:
            raise DataError(f"{word!r} has no vector: it is not among the words that fit learned.")
        guesses = difflib.get_close_matches(word.lower(), learned.words, n=1)
        raise DataError(
            f"{word!r} is not among the {len(learned.words):,} words of this embedding."
            + "".join(f" Did you mean {guess!r}?" for guess in guesses)
        )

    def _trained(
        self, sampler: Sampler, words: range, seed: int, advance: Advance
    ) -> tmkit.Machine:
        """A machine with a class for each of those of the sampler's words."""
        settings = self.settings
        of_bank = {"n_clauses", "s", "max_included_literals", "negated_literals"}
        config = {
            "input": {"n_features": sampler.n_features},
            "bank": settings.model_dump(include=of_bank),
            "output": {"type": "coalesced", "T": settings.T, "n_outputs": len(words) + 1},
            "feedback": {"type": "autoencoder", "features": sampler.features[words].tolist()},
            "seed": seed,
        }
        total = len(words) * settings.examples_per_word
        size = max(1, _CHUNK_BYTES // (sampler.n_features // 8 + 32 * settings.accumulation))

        def chunks() -> Iterator[tuple[Any, Array]]:
            for start in range(0, total, size):
                counters = np.arange(start, min(start + size, total))
                yield sampler.examples(seed, counters, words)
                advance(len(counters))

        machine = tmkit.build(config, self.backend)
        machine.fit(chunks, shuffle=False, progress=False)
        return machine

    @abstractmethod
    def _learn(self, vocabulary: list[str], sampler: Sampler, advance: Advance) -> Learned: ...

    @abstractmethod
    def _similarities(self, word: int, others: Integers) -> Array: ...

    @staticmethod
    @abstractmethod
    def _vector_size(learned: Learned) -> int: ...


@contextmanager
def _progress_bar(total: int, wanted: bool | None) -> Iterator[Advance]:
    from tqdm import tqdm

    if wanted is None:
        wanted = sys.stderr is not None and sys.stderr.isatty()
    if not wanted:
        yield lambda examples: None
        return
    with tqdm(total=total, unit=" examples", unit_scale=True, dynamic_ncols=True) as bar:
        yield bar.update
