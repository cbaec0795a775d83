"""gensim's word2vec with its default settings, on one thread so that it repeats."""

from importlib.metadata import version
from typing import Any

from ... import BenchmarkError
from .data import Pair, score


def scores(text: list[list[str]], sets: dict[str, list[Pair]], skip_gram: bool) -> dict[str, Any]:
    try:
        from gensim.models import Word2Vec
    except ImportError:
        raise BenchmarkError("word2vec needs `pip install gensim`") from None
    vectors = Word2Vec(text, sg=int(skip_gram), workers=1, seed=0).wv
    found = {name: score(pairs, vectors.similarity) for name, pairs in sets.items()}
    return {"scores": found, "version": f"gensim {version('gensim')}"}
