"""Finds the machine or the clauses in whatever a user passes as a model."""

from typing import Any

from tmkit.base.errors import ConfigError, NotFittedError
from tmkit.core import ClauseModel, Machine, output_labels, task_of


def machine_of(model: Any, accepted: str, of_a_pipeline: str) -> Machine:
    """The last two arguments word the refusal of anything else."""
    machine = getattr(model, "machine_", model)
    if isinstance(machine, Machine):
        return machine
    if is_composite(model):
        raise ConfigError(
            "This takes one model, and a TsetlinComposite has several. Pass one of its members, "
            "as composite.members_[name]."
        )
    if hasattr(model, "fit") and hasattr(model, "encode"):
        raise NotFittedError(f"This {type(model).__name__} is not fitted yet. Call fit first.")
    raise ConfigError(
        f"The model must be {accepted}, not a {type(model).__name__}. Of a search pass its "
        f"best_estimator_. Of a Pipeline {of_a_pipeline}."
    )


def clause_model_of(model: Any, accepted: str, of_a_pipeline: str) -> ClauseModel:
    if isinstance(model, ClauseModel):
        return model
    if not hasattr(model, "clause_model"):
        machine_of(model, accepted, of_a_pipeline)
    found: ClauseModel = model.clause_model()
    return found


def is_composite(model: Any) -> bool:
    return hasattr(model, "_fitted_members")


def members_of(model: Any) -> list[Any]:
    """Of a fitted composite. Any other model is its own only member."""
    return list(model.members_.values()) if is_composite(model) else [model]


def is_refitted(model: Any) -> bool:
    """Of an estimator, or of its machine, which carries the rules that predict in its place."""
    machine = getattr(model, "machine_", model)
    saved = machine.metadata.get("estimator") if isinstance(machine, Machine) else None
    return isinstance(saved, dict) and bool(saved.get("refit"))


def labels_of(model: Any) -> list[Any]:
    """What the user calls each output of a machine, an estimator or a composite."""
    model = members_of(model)[0]
    machine = getattr(model, "machine_", model)
    if hasattr(model, "classes_") and task_of(machine) != "multi_label":
        return list(model.classes_.tolist())
    return output_labels(machine)
