"""Writes a description as one C99 file: constant tables, and a few loops over them."""

import tmkit
from tmkit.export._c.inputs import write_input
from tmkit.export._c.outcomes import write_outcome
from tmkit.export._c.syntax import Source
from tmkit.export._c.votes import write_votes
from tmkit.export._description import Description

_FILE = """
    /* A Tsetlin machine, exported by tmkit ${version}.
     *
     * It is C99, calls no library and keeps no state. Either include this file in one source file,
     * or compile it by itself and use it as its own header:
     *
     *     #define ${P}_DECLARATIONS_ONLY
     *     #include "this file"
     */

    #ifndef ${P}_DECLARED
    #define ${P}_DECLARED

    #include <stddef.h>
    #include <stdint.h>

    #ifdef __cplusplus
    extern "C" {
    #endif

    ${declarations}

    #ifdef __cplusplus
    }
    #endif
    #endif

    #ifndef ${P}_DECLARATIONS_ONLY

    ${definitions}

    #endif
"""


def c_source(description: Description, prefix: str) -> str:
    source = Source(prefix)
    reader = write_input(source, description.input)
    write_votes(source, reader, description.clauses, description.sites)
    write_outcome(source, reader.parameter, description.outcome)
    text = source.fill(
        _FILE,
        version=tmkit.__version__,
        declarations="\n\n".join(source.declarations),
        definitions="\n\n".join(source.definitions),
    )
    return f"{text}\n"
