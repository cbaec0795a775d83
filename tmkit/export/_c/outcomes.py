"""From votes to the user's labels or units: `predict(x)`."""

from typing import Any

from tmkit.export._c.syntax import Source, constant, declared, integer, real, string
from tmkit.export._description import ManyLabels, OneClass, Outcome, Quantities, Quantity

_ONE_CLASS = """
    size_t ${p}_classify(${parameter})
    {
        ${p}_vote votes[${P}_N_OUTPUTS];
        size_t best = 0;
        ${p}_votes(x, votes);
        for (size_t k = 0; k < ${P}_N_OUTPUTS; k++) {${clipping}
            if (votes[k] > votes[best])
                best = k;
        }
        return best;
    }

    ${predict}
    {
        return ${p}_labels[${p}_classify(x)];
    }
"""

_CLIPPING = """
        if (votes[k] < {0})
            votes[k] = {0};
        if (votes[k] > {1})
            votes[k] = {1};"""

_MANY_LABELS = """
    void ${p}_predict(${parameter}, uint8_t *present)
    {
        ${p}_vote votes[${P}_N_OUTPUTS];
        ${p}_votes(x, votes);
        for (size_t k = 0; k < ${P}_N_OUTPUTS; k++)
            present[k] = votes[k] > 0;
    }
"""

_QUANTITY = """
    double ${p}_predict(${parameter})
    {
        const double low = ${low}, high = ${high}, margin = ${margin}; /* ${in_decimal} */
        /* Volatile, so that each step is rounded as in tmkit and none is fused with the next. */
        volatile double value;
        ${p}_vote votes;
        ${p}_votes(x, &votes);${clamping}
        value = (double)votes < margin ? (double)votes / margin : 1.0;
        value = value * ${span};
        value = low + value;
        return value < high ? value : high;
    }
"""

_CLAMPING = """
    if (votes < 0)
        votes = 0;"""

_CLAMPING_EACH = """
    for (size_t k = 0; k < sizeof votes / sizeof *votes; k++)
        if (votes[k] < 0)
            votes[k] = 0;"""

_QUANTITIES = """
    void ${p}_predict(${parameter}, double *values)
    {
        const double margin = ${margin}; /* ${in_decimal} */
        ${p}_vote votes[${P}_N_OUTPUTS];
        ${p}_votes(x, votes);${clamping}
        for (size_t k = 0; k < ${P}_N_OUTPUTS; k++) {
            /* Volatile, so that each step is rounded as in tmkit and none is fused with another. */
            volatile double value = (double)votes[k] < margin ? (double)votes[k] / margin : 1.0;
            value = value * ${p}_spans[k];
            value = ${p}_lows[k] + value;
            values[k] = value < ${p}_highs[k] ? value : ${p}_highs[k];
        }
    }
"""


def write_outcome(source: Source, parameter: str, outcome: Outcome) -> None:
    match outcome:
        case OneClass(labels, limits):
            name = declared(_write_labels(source, labels), f"{source.prefix}_predict")
            predict = f"{name}({parameter})"
            source.declare(
                """
                /* The place of the predicted class in ${p}_labels, and the label there. */
                size_t ${p}_classify(${parameter});
                ${predict};
                """,
                parameter=parameter,
                predict=predict,
            )
            clipping = _CLIPPING.format(*limits) if limits else ""
            source.define(_ONE_CLASS, parameter=parameter, predict=predict, clipping=clipping)
        case ManyLabels(labels):
            _write_labels(source, labels)
            source.declare(
                """
                /* Fills in 1 or 0 for each of ${p}_labels. */
                void ${p}_predict(${parameter}, uint8_t *present);
                """,
                parameter=parameter,
            )
            source.define(_MANY_LABELS, parameter=parameter)
        case Quantity(low, high, margin, clamp):
            source.declare("double ${p}_predict(${parameter});", parameter=parameter)
            source.define(
                _QUANTITY,
                parameter=parameter,
                low=real(low),
                high=real(high),
                margin=real(margin),
                span=real(high - low),
                in_decimal=f"{low:g}, {high:g}, {margin:g}",
                clamping=_CLAMPING * clamp,
            )
        case Quantities(labels, lows, highs, margin, clamp):
            _write_labels(source, labels)
            for name, values in ("lows", lows), ("highs", highs), ("spans", highs - lows):
                source.table(name, "double", [real(value) for value in values.tolist()])
            source.declare(
                """
                /* Fills in a value for each of ${p}_labels. */
                void ${p}_predict(${parameter}, double *values);
                """,
                parameter=parameter,
            )
            source.define(
                _QUANTITIES,
                parameter=parameter,
                margin=real(margin),
                in_decimal=f"{margin:g}",
                clamping=_CLAMPING_EACH * clamp,
            )


def _write_labels(source: Source, labels: list[Any]) -> str:
    """Returns their type."""
    if isinstance(labels[0], str):
        kind, items = "const char *", [string(label) for label in labels]
    elif isinstance(labels[0], float):
        kind, items = "double", [real(label) for label in labels]
    else:
        kind = "int32_t" if max(map(abs, labels)) < 1 << 31 else "int64_t"
        items = [integer(int(label)) for label in labels]
    source.declare("extern ${kind} ${p}_labels[${P}_N_OUTPUTS];", kind=constant(kind))
    source.table("labels", kind, items, public=True)
    return kind
