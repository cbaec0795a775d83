"""The feedback policy: each example teaches one word from the others."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from tmkit.plugin import (
    ConfigError,
    Integers,
    Masks,
    OutputLayer,
    PolicyOptions,
    Span,
    StandardPolicy,
    Task,
    draws,
)


def taught_words(seed: int, counters: Integers, n_words: int) -> Integers:
    """The word that each example is about.

    It is the wrong class that the standard rule draws for an example of the last class. So a
    kernel needs the votes of two outputs for an example, however many words there are.
    """
    return draws.below(draws.stream(seed, draws.Purpose.NEGATIVE, counters), n_words)


class AutoencoderOptions(PolicyOptions):
    features: tuple[Annotated[int, Field(ge=0, lt=1 << 31)], ...] | None = Field(
        None,
        description="For each class but the last, the feature that is its word. By default the "
        "class's own number.",
    )

    fixed = frozenset({"features"})


class AutoencoderPolicy(StandardPolicy):
    """Teaches each word from the words around it. The word embeddings train with it.

    Class k is the word at `features[k]`, and one more class stands for "absent".

    An example's label is its `taught_words` if it has that word, and otherwise the last class.
    Only the word's output learns. The word's own literals are hidden, but for the plain one of an
    absent word, if there are other words.
    """

    name = "autoencoder"
    Options = AutoencoderOptions

    def __init__(self, options: Any) -> None:
        super().__init__(options)
        self._features = None if options.features is None else np.array(options.features, np.int64)

    @classmethod
    def check_task(cls, options: PolicyOptions, task: Task) -> None:
        if task != "multi_class" or options.focused_negative_sampling:
            raise ConfigError(
                "The autoencoder policy needs one label per example, and draws the wrong class "
                "uniformly."
            )
        super().check_task(options, task)

    def masks(self, span: Span, output: OutputLayer, n_features: int) -> Masks:
        n_words = output.n_outputs - 1
        features = np.arange(n_words) if self._features is None else self._features
        if len(features) != n_words or features.max() >= n_features:
            raise ConfigError(
                f"feedback.features must name one of the {n_features} features for each class but "
                f"the last, which makes {n_words}."
            )
        words = taught_words(span.seed, span.counters, n_words)
        taught = np.zeros((len(words), output.n_outputs), np.bool_)
        taught[np.arange(len(words)), words] = True
        hidden = features[words, None] + np.array([0, n_features])
        # A clause that asks for the word must not fire without it, or the word gains no weight on
        # the very clauses that its neighbours favour. Other words' feedback soon undoes what Type
        # II then does to the literal. A word on its own would learn to be told by itself.
        if n_words > 1:
            hidden[span.targets[:, 0] == n_words, 0] = -1
        return Masks(taught=taught, hidden=hidden)
