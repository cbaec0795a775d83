"""torchtsetlin's hooks. Here the kernels learn and vote, so an override could never run."""

from collections.abc import Iterable

from tmkit import ConfigError

# By the kind of plugin that does their job.
_HOOKS = {
    "a feedback policy": (
        *("_select_feedback", "_feedback_counts", "_write_single_counts", "_new_accumulator"),
        *("_accumulate_one", "_accumulate_chunk", "_accumulate_literals", "_commit"),
        "resample_dropout",
    ),
    "an output layer": (
        *("_votes", "_signed_weights", "_accumulate_weights", "_commit_weights"),
        *("_coerce_targets", "_label_map_to_patches", "_valid_mask", "_mask_aux"),
        "targets_to_votes",
    ),
    "an input layer": (
        *("_prepare", "_coerce_input", "_encode", "_infer_n_features"),
        *("_grid", "_position_bits", "_position_bits_table", "_patch_block"),
    ),
    "a bank": ("_evaluate", "_initialize_state", "_on_initialized", "_refresh_include"),
}


def refuse_hooks(cls: type) -> None:
    """Of the classes that it inherits from, tmkit's own may use these names."""
    for owner in cls.__mro__:
        if not owner.__module__.startswith("tmkit.torch."):
            refuse_names(cls, vars(owner))


def refuse_names(cls: type, names: Iterable[str]) -> None:
    defined = set(names)
    for plugin, hooks in _HOOKS.items():
        for hook in defined.intersection(hooks):
            raise ConfigError(
                f"{cls.__name__} defines {hook}, a hook of torchtsetlin that tmkit.torch would "
                f"never call in learning. Write it as {plugin} "
                "(see docs/guides/plugins.md), or give the "
                "method another name if only your own code calls it."
            )
