"""The clauses as tables, and `votes(x, votes)`."""

from tmkit.export._c.inputs import Reader
from tmkit.export._c.sites import write_output
from tmkit.export._c.syntax import Source
from tmkit.export._description import ClauseTable, Gather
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
    source: Source, reader: Reader, clauses: ClauseTable, sites: Window | Gather | None
) -> None:
    vote = "int32_t" if clauses.most_votes < 1 << 31 else "int64_t"
    source.declare(
        _DECLARATIONS, n_outputs=clauses.n_outputs, vote=vote, parameter=reader.parameter
    )
    types = {"element": reader.element, "literal": source.integers("literals", clauses.literals)}
    source.integers("sizes", clauses.sizes)
    source.integers("weights", clauses.weights)
    source.integers("group_ends", clauses.group_ends)
    if sites:
        write_output(source, clauses, sites, types)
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
