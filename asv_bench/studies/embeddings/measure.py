"""The parts of the study. Each gives one entry of a record."""

import time
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from tmkit_autoencoder import AutoencoderEmbedding, Corpus, Embedding, OmniEmbedding

from . import data, tmu_peer, word2vec

Entry = dict[str, Any]

ONE_THREAD = {"type": "cpu", "threads": 1}
# tmu's IMDb demo and the Omni notebook, but for the number of examples.
RECIPES = {
    "autoencoder": partial(
        AutoencoderEmbedding, 80, T=160, s=5, max_included_literals=3, accumulation=25
    ),
    "omni": partial(OmniEmbedding, 32, T=3200, s=1, max_included_literals=3, accumulation=24),
}
# Words and examples for each, as many as tmu learns in a minute or so, and in ten seconds.
SCORED = {"autoencoder": (150, 800), "omni": (150, 800)}
TIMED = {"autoencoder": (24, 1500), "omni": (16, 2000)}


class Study:
    """Every model reads the same sentences, and is scored on the pairs that all of them know."""

    @cached_property
    def text(self) -> list[list[str]]:
        return data.review_sentences()

    @cached_property
    def corpus(self) -> Corpus:
        return Corpus(self.text, stop_words=ENGLISH_STOP_WORDS)

    @cached_property
    def sets(self) -> dict[str, list[data.Pair]]:
        return {name: data.known_pairs(name, self.corpus.vocabulary) for name in data.SETS}

    def describe(self) -> Entry:
        n_sentences, n_words = self.corpus.matrix.shape
        pairs = {name: len(pairs) for name, pairs in self.sets.items()}
        return {"sentences": n_sentences, "vocabulary": n_words, "pairs": pairs}

    def defaults(self, cls: Callable[..., Embedding]) -> Entry:
        words = data.words_of(self.sets.values())
        embedding = cls(backend=ONE_THREAD).fit(self.corpus, words)
        entry = {"settings": embedding.settings.model_dump(), "words": len(words)}
        entry["scores"] = self._scores(embedding.similarity)
        if isinstance(embedding, OmniEmbedding):
            place = {word: at for at, word in enumerate(embedding.vocabulary_)}
            entry["by one entry"] = self._scores(lambda a, b: embedding.vector(a)[place[b]])
        return entry

    def word2vec(self, skip_gram: bool) -> Entry:
        return word2vec.scores(self.text, self.sets, skip_gram)

    def scored_beside_tmu(self, kind: str) -> Entry:
        n_words, examples = SCORED[kind]
        pairs = data.among_busiest(self.sets["MEN"], n_words)
        ours, _ = self._fitted(kind, data.words_of([pairs]), examples)
        theirs, facts = tmu_peer.twin_of(ours, self.corpus)
        return _conditions(ours, facts) | {
            "pairs": len(pairs),
            "tmkit": data.score(pairs, ours.similarity),
            "tmu": data.score(pairs, theirs.similarity),
        }

    def other_seeds(self) -> Entry:
        """tmkit's side of `scored_beside_tmu` again, to show how much is chance."""
        entry: Entry = {}
        for kind, (n_words, examples) in SCORED.items():
            pairs = data.among_busiest(self.sets["MEN"], n_words)
            fits = (
                self._fitted(kind, data.words_of([pairs]), examples, seed) for seed in (1, 2, 3)
            )
            entry[kind] = [data.score(pairs, ours.similarity) for ours, _ in fits]
        return entry

    def timed_beside_tmu(self, kind: str) -> Entry:
        """CPU seconds from the matrix of documents to the trained model, examples included."""
        n_words, examples = TIMED[kind]
        words = data.words_of(self.sets.values())
        words = words[:: len(words) // n_words][:n_words]
        runs = [self._fitted(kind, words, examples) for _ in range(3)]
        ours, seconds = min(runs, key=lambda run: run[1])
        _, facts = tmu_peer.twin_of(ours, self.corpus)
        times = {"tmkit": round(seconds, 3), "tmu": round(facts["seconds"], 3)}
        return _conditions(ours, facts) | times

    def _fitted(
        self, kind: str, words: list[str], examples: int, seed: int = 0
    ) -> tuple[Embedding, float]:
        embedding = RECIPES[kind](examples_per_word=examples, seed=seed, backend=ONE_THREAD)
        corpus = self.corpus  # made before the clock starts
        began = time.process_time()
        return embedding.fit(corpus, words, progress=False), time.process_time() - began

    def _scores(self, similarity: Callable[[str, str], float]) -> dict[str, float]:
        return {name: data.score(pairs, similarity) for name, pairs in self.sets.items()}


def _conditions(ours: Embedding, of_tmu: Entry) -> Entry:
    return {
        "settings": ours.settings.model_dump(),
        "words": len(ours.words_),
        "tmu version": of_tmu["version"],
        "tmu's right labels": of_tmu["right_labels"],
    }


SCORES: dict[str, Callable[[Study], Entry]] = {
    "data": Study.describe,
    "autoencoder": lambda study: study.defaults(AutoencoderEmbedding),
    "omni": lambda study: study.defaults(OmniEmbedding),
    "cbow": lambda study: study.word2vec(skip_gram=False),
    "skip_gram": lambda study: study.word2vec(skip_gram=True),
    **{f"tmu_{kind}": partial(Study.scored_beside_tmu, kind=kind) for kind in RECIPES},
    "other_seeds": Study.other_seeds,
}
SPEED = {kind: partial(Study.timed_beside_tmu, kind=kind) for kind in RECIPES}
