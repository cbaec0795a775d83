"""torchtsetlin's hooks. Here the kernels learn and vote, so an override could never run."""

from collections.abc import Iterable

from tmkit import ConfigError

# By the kind of plugin that does their job.
_HOOKS = {
    "a feedback policy": (
        *("_select_feedback", "_feedback_counts", "_write_single_counts", "_new_accumulator"),
        *("_accumulate_one", "_accumulate_chunk", "_accumulate_literals", "_commit"),
    ),
    "an output layer": (
        *("_votes", "_signed_weights", "_accumulate_weights", "_commit_weights"),
        *("_coerce_targets", "_label_map_to_patches", "_valid_mask", "_mask_aux"),
    ),
    "an input layer": ("_prepare", "_coerce_input", "_encode", "_infer_n_features"),
    "a bank": ("_evaluate", "_initialize_state", "_on_initialized", "_refresh_include"),
}


def refuse_hooks(cls: type, names: Iterable[str]) -> None:
    defined = set(names)
    for plugin, hooks in _HOOKS.items():
        for hook in defined.intersection(hooks):
            raise ConfigError(
                f"{cls.__name__} defines {hook}, a hook of torchtsetlin that tmkit.torch would "
                f"never call. Write it as {plugin} (see docs/plugins.md), or give the method "
                "another name if only your own code calls it."
            )
