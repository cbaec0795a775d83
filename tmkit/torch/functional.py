"""torchtsetlin's steps of learning. Here the kernels take them, so each name says what to use."""

from tmkit.torch._left_out import refusing

__getattr__ = refusing(
    __name__,
    {
        "feedback_probabilities sample_negative_classes sample_forget_events apply_feedback_rows "
        "commit_single_example type_i_counts type_ii_counts apply_feedback": (
            "model.update(x, y), or a plugin for a rule of your own (see docs/guides/plugins.md)"
        ),
        "clause_violations clause_outputs": "model.evaluate_clauses(x)",
        "vote_sums": "model(x)",
        "to_literals": "torch.cat([x, ~x], dim=-1)",
        "predict_proba_from_votes": "model.predict_proba(x)",
        "confidence_from_votes": "model.confidence(x)",
        "boolean_pool": "torch.nn.functional.max_pool2d",
        "thermometer_cast": "tmkit.torch.data.ColorThermometerEncoder",
        "set_compile": "nothing in its place: the kernels are compiled already",
    },
)
