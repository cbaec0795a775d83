"""The two embeddings, and opening a saved one."""

import numpy as np

from tmkit import ModelFileError
from tmkit.plugin import Array, Clauses, ConfigError, Integers, draws, require_memory
from tmkit_autoencoder.base import Advance, BackendRequest, Embedding
from tmkit_autoencoder.examples import WORD_SEED, Sampler
from tmkit_autoencoder.learned import Learned, PathLike, read


class AutoencoderEmbedding(Embedding):
    """One coalesced machine for all words. A word's vector is its weights, less the negative ones.

    The similarity of two words is the cosine of their vectors.

    Parameters
    ----------
    n_clauses : int
        Clauses in all, and so the length of a vector.
    T : float
        The vote margin at which feedback stops.
    s : float
        Literals are forgotten with chance 1/s.
    max_included_literals : int or None
        A clause's budget of literals.
    negated_literals : bool
        Whether a clause may ask that a word is absent.
    accumulation : int
        The documents that are joined into one example.
    examples_per_word : int
        On average. Half of them have the word.
    seed : int
        One seed gives one embedding, on every backend.
    backend : str or dict, optional
        As for `tmkit.build`.
    """

    kind = "autoencoder"

    def __init__(
        self,
        n_clauses: int = 320,
        *,
        T: float = 640.0,
        s: float = 5.0,
        max_included_literals: int | None = 3,
        negated_literals: bool = False,
        accumulation: int = 25,
        examples_per_word: int = 2000,
        seed: int = 0,
        backend: BackendRequest = None,
    ) -> None:
        super().__init__(
            backend,
            n_clauses=n_clauses,
            T=T,
            s=s,
            max_included_literals=max_included_literals,
            negated_literals=negated_literals,
            accumulation=accumulation,
            examples_per_word=examples_per_word,
            seed=seed,
        )

    def _learn(self, vocabulary: list[str], sampler: Sampler, advance: Advance) -> Learned:
        machine = self._trained(sampler, range(len(sampler.features)), self.settings.seed, advance)
        weights = machine.state_dict()["weights"].T[:-1].copy()
        clauses = Clauses.of(machine.included_mask())
        return Learned(vocabulary, sampler.features, clauses, weights, np.maximum(weights, 0))

    def _similarities(self, word: int, others: Integers) -> Array:
        own, rest = (self._learned.vectors[at].astype(np.float64) for at in (word, others))
        # A vector of whole numbers that is shorter than 1 is zero, and like no other.
        lengths = np.linalg.norm(own) * np.linalg.norm(rest, axis=1)
        return np.asarray(np.minimum(rest @ own / np.maximum(lengths, 1), 1))

    @staticmethod
    def _vector_size(learned: Learned) -> int:
        return len(learned.clauses)


class OmniEmbedding(Embedding):
    """A small machine for each word. Its vector has an entry for each word of the vocabulary.

    Entry b is half the state of the literal b less that of NOT b, averaged over the clauses that
    vote for the word. The similarity of a and b is the mean of entry b of a and entry a of b,
    each less the mean of that entry over all vectors.

    Parameters
    ----------
    n_clauses : int
        Clauses for each word.
    T : float
        The vote margin at which feedback stops.
    s : float
        Literals are forgotten with chance 1/s.
    max_included_literals : int or None
        A clause's budget of literals.
    accumulation : int
        The documents that are joined into one example.
    examples_per_word : int
        Half of them have the word.
    seed : int
        One seed gives one embedding, on every backend.
    backend : str or dict, optional
        As for `tmkit.build`.
    """

    kind = "omni"

    def __init__(
        self,
        n_clauses: int = 32,
        *,
        T: float = 3200.0,
        s: float = 1.0,
        max_included_literals: int | None = 3,
        accumulation: int = 24,
        examples_per_word: int = 2000,
        seed: int = 0,
        backend: BackendRequest = None,
    ) -> None:
        super().__init__(
            backend,
            n_clauses=n_clauses,
            T=T,
            s=s,
            max_included_literals=max_included_literals,
            negated_literals=True,
            accumulation=accumulation,
            examples_per_word=examples_per_word,
            seed=seed,
        )

    def _learn(self, vocabulary: list[str], sampler: Sampler, advance: Advance) -> Learned:
        n_words, n_features = len(sampler.features), len(vocabulary)
        require_memory(
            n_words * (n_features + 64 * self.settings.n_clauses),
            f"An embedding of {n_words:,} words with {n_features:,} entries each",
            "Pass fewer words, or a Corpus with a smaller max_words.",
        )
        vectors = np.empty((n_words, n_features), np.int8)
        weights = np.empty((n_words, self.settings.n_clauses), np.int32)
        sizes, literals = [np.zeros(1, np.int64)], []
        # By the word's feature, so that its vector does not depend on the other words.
        seeds = draws.stream(self.settings.seed, WORD_SEED, sampler.features).tolist()
        for word, seed in enumerate(seeds):
            machine = self._trained(sampler, range(word, word + 1), seed, advance)
            state = machine.state_dict()
            weights[word] = state["weights"][:, 0]
            voting = weights[word] > 0
            plain, negated = state["ta_state"][voting].sum(axis=0, dtype=np.int32).reshape(2, -1)
            vectors[word] = np.trunc((plain - negated) / max(1, 2 * voting.sum()))
            clauses = Clauses.of(machine.included_mask())
            sizes.append(clauses.sizes)
            literals.append(clauses.literals)
        clauses = Clauses(np.concatenate(sizes).cumsum(), np.concatenate(literals), n_features)
        return Learned(vocabulary, sampler.features, clauses, weights, vectors)

    def _similarities(self, word: int, others: Integers) -> Array:
        learned = self._learned
        own, rest = learned.features[word], learned.features[others]
        # A common word has a high entry in every vector, which says nothing of any of them.
        forth = learned.vectors[word, rest] - learned.mean_vector[rest]
        back = learned.vectors[others, own] - learned.mean_vector[own]
        return np.asarray((forth + back) / 2)

    @staticmethod
    def _vector_size(learned: Learned) -> int:
        return len(learned.vocabulary)


def load(path: PathLike) -> Embedding:
    """An embedding that `save` wrote. Nothing in the file is run as code."""
    header, learned = read(path)
    for cls in AutoencoderEmbedding, OmniEmbedding:
        if header.get("kind") == cls.kind and learned.vectors.shape[1] == cls._vector_size(learned):
            embedding = cls.__new__(cls)
            try:
                Embedding.__init__(embedding, None, **header.get("settings", {}))
            except (ConfigError, TypeError) as error:
                raise ModelFileError(f"{path} has damaged settings. {error}") from None
            embedding._result = learned
            return embedding
    raise ModelFileError(f"{path} is damaged: its vectors are of no known kind.")
