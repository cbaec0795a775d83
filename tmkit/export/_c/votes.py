"""The clauses as tables, and `votes(x, votes)`."""

import math

import numpy as np

from tmkit.export._c.inputs import Reader
from tmkit.export._c.syntax import Source
from tmkit.export._description import ClauseTable
from tmkit.plugin import Window

_DECLARATIONS = """
    #define ${P}_N_OUTPUTS ${n_outputs}
    typedef ${vote} ${p}_vote;

    /* Fills in the ${P}_N_OUTPUTS vote sums, unclipped. */
    void ${p}_votes(${parameter}, ${p}_vote *votes);
"""

_FLAT_OUTPUT = """
    /* A literal is twice its bit's number, plus 1 if it is negated. */
    static int ${p}_output(const ${element} *bits, const ${literal} *literals, size_t clause)
    {
        int output = ${full_output};
        for (size_t i = 0; i < ${p}_sizes[clause]; i++)
            if (${p}_bit(bits, (size_t)(literals[i] >> 1)) == (int)(literals[i] & 1) && !--output)
                break;
        return output;
    }
"""

_WINDOW_OUTPUT = """
    /* A literal is twice its number in the window, plus 1 if it is negated. */
    static int ${p}_matches(
        const ${element} *bits, const ${literal} *literals, size_t size, size_t corner)
    {
        for (size_t i = 0; i < size; i++)
            if (${p}_bit(bits, corner + ${p}_window[literals[i] >> 1]) == (int)(literals[i] & 1))
                return 0;
        return 1;
    }

    static int ${p}_output(const ${element} *bits, const ${literal} *literals, size_t clause)
    {
    ${search}
        return 0;
    }
"""

_VOTES = """
    void ${p}_votes(${parameter}, ${p}_vote *votes)
    {
        const ${literal} *literals = ${p}_literals;
        size_t clause = 0;
        ${preparation}
        /* Each group of clauses votes for outputs of its own, ${width} in number. */
        for (size_t group = 0; group < ${n_groups}; group++, votes += ${width}) {
            for (size_t k = 0; k < ${width}; k++)
                votes[k] = 0;
            for (; clause < ${p}_group_ends[group]; literals += ${p}_sizes[clause++]) {
                ${p}_vote output = ${p}_output(bits, literals, clause);
                for (size_t k = 0; output && k < ${width}; k++)
                    votes[k] += output * (${p}_vote)${p}_weights[clause * ${width} + k];
            }
        }
    }
"""


def write_votes(
    source: Source, reader: Reader, clauses: ClauseTable, window: Window | None
) -> None:
    vote = "int32_t" if clauses.most_votes < 1 << 31 else "int64_t"
    source.declare(
        _DECLARATIONS, n_outputs=clauses.n_outputs, vote=vote, parameter=reader.parameter
    )
    types = {"element": reader.element, "literal": source.integers("literals", clauses.literals)}
    source.integers("sizes", clauses.sizes)
    source.integers("weights", clauses.weights)
    source.integers("group_ends", clauses.group_ends)
    if window:
        source.define(_WINDOW_OUTPUT, search=_search(source, clauses, window), **types)
    else:
        source.define(_FLAT_OUTPUT, full_output=clauses.full_output, **types)
    source.define(
        _VOTES,
        parameter=reader.parameter,
        preparation=reader.preparation,
        n_groups=len(clauses.group_ends),
        width=clauses.weights.shape[1],
        **types,
    )


def _search(source: Source, clauses: ClauseTable, window: Window) -> str:
    """Nested loops over the patches of a clause's region."""
    offsets = np.indices((window.channels, *window.size))
    source.integers(
        "window", np.ravel_multi_index(tuple(offsets), (window.channels, *window.shape))
    )
    n_axes, lines = len(window.grid), []
    bounds = [("0", str(cells)) for cells in window.grid]
    if clauses.keep_to_regions(window):
        region = source.integers("regions", clauses.regions)
        lines.append(f"    const {region} *region = ${{p}}_regions + clause * {2 * n_axes};")
        bounds = [(f"region[{2 * axis}]", f"region[{2 * axis + 1}]") for axis in range(n_axes)]
    steps = []
    for axis, (first, end) in enumerate(bounds):
        at = "ijk"[axis]
        lines.append(f"{'    ' * (axis + 1)}for (size_t {at} = {first}; {at} < {end}; {at}++)")
        steps.append(f"{at} * {window.stride[axis] * math.prod(window.shape[axis + 1 :])}")
    indent, corner = "    " * (n_axes + 1), " + ".join(steps)
    lines.append(f"{indent}if (${{p}}_matches(bits, literals, ${{p}}_sizes[clause], {corner}))")
    lines.append(f"{indent}    return 1;")
    return "\n".join(f"    {line}" for line in source.fill("\n".join(lines)).splitlines())
