"""What an estimator does of its own accord with a text, or a bag of words, that it will refit."""

from tmkit.core import component_of, parse_config
from tmkit.sklearn import _defaults
from tmkit.sklearn._config import Config

_BANK = "sparse"  # its size does not follow the vocabulary's


def most_words(config: Config, n_outputs: int) -> int | None:
    """None if the user's bank cannot take a large vocabulary."""
    return _defaults.words_in_all(n_outputs) if _leaves_the_bank_open(config) else None


def take_defaults(config: Config) -> None:
    if _leaves_the_bank_open(config):
        config["output"]["type"] = parse_config(config).output.component.name
        config["bank"]["type"] = _BANK


def _leaves_the_bank_open(config: Config) -> bool:
    """Whether `_BANK` takes all that the user has asked for."""
    options = component_of("bank", _BANK).Options.model_fields
    of_output = config["output"].keys() - {"type", "T", "y_range", "partly_labelled"}
    set_by_targets = {"n_classes", "n_outputs", "multi_label"}
    return set(config["bank"]) <= set(options) and set(of_output) <= set_by_targets
