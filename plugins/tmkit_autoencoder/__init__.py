"""Word embeddings from the Tsetlin machine autoencoder."""

from tmkit.plugin import FeedbackPolicy, hookimpl
from tmkit_autoencoder.base import Embedding, WordClause
from tmkit_autoencoder.corpus import Corpus, sentences
from tmkit_autoencoder.embeddings import AutoencoderEmbedding, OmniEmbedding, load
from tmkit_autoencoder.policy import AutoencoderPolicy

__all__ = [
    "AutoencoderEmbedding",
    "Corpus",
    "Embedding",
    "OmniEmbedding",
    "WordClause",
    "load",
    "sentences",
]

TMKIT_ABI_VERSION = 1


@hookimpl
def tmkit_policies() -> list[type[FeedbackPolicy]]:
    return [AutoencoderPolicy]
