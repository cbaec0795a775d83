"""`output(bits, literals, clause)` for clauses that are tried at every site of a row."""

import math

import numpy as np

from tmkit.export._c.syntax import Source
from tmkit.export._description import ClauseTable, Gather
from tmkit.plugin import Window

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

_BEST_SITE = """
    static int ${p}_feature(const ${element} *bits, size_t site, size_t feature)
    {
        ${feature}
    }

    /* The score at the best site. A literal is twice its feature, plus 1 if it is negated. */
    static int ${p}_output(const ${element} *bits, const ${literal} *literals, size_t clause)
    {
        int best = 0;
        for (size_t site = 0; site < ${n_sites} && best < ${full_output}; site++) {
            int score = ${full_output};
            for (size_t i = 0; i < ${p}_sizes[clause] && score > best; i++)
                if (${p}_feature(bits, site, (size_t)(literals[i] >> 1)) == (int)(literals[i] & 1))
                    score--;
            if (score > best)
                best = score;
        }
        return best;
    }
"""

_GATHERED = """
    /* Features that move together share a start. A start of -1 is always on, and -2 off. */
        int32_t start = (int32_t)${p}_starts[site * ${n_moves} + ${p}_moves[feature]];
        return start < 0 ? start == -1 : ${p}_bit(bits, (size_t)start + ${p}_offsets[feature]);
"""

_IN_A_PATCH = """
    const size_t place[] = {${places}};
        ${position}return ${p}_bit(bits, ${corner} + ${p}_window[feature]);
"""

_POSITION = """
    if (feature >= ${first}) /* it tells where the patch is */
            return place[${p}_axes[feature - ${first}]] >= ${p}_firsts[feature - ${first}];
"""


def write_output(
    source: Source, clauses: ClauseTable, sites: Window | Gather, types: dict[str, str]
) -> None:
    if isinstance(sites, Gather):
        for name in "starts", "moves", "offsets":
            source.integers(name, getattr(sites, name))
        n_sites, n_moves = sites.starts.shape
        feature = source.fill(_GATHERED, n_moves=n_moves)
    else:
        offsets = np.indices((sites.channels, *sites.size)).reshape(len(sites.size) + 1, -1)
        offsets[1:] *= np.array(sites.dilation or (1,))[:, None]
        cells = np.ravel_multi_index(tuple(offsets), (sites.channels, *sites.shape))
        source.integers("window", cells)
        if clauses.full_output == 1:
            source.define(_WINDOW_OUTPUT, search=_search(source, clauses, sites), **types)
            return
        n_sites, feature = sites.n_patches, _patch_feature(source, sites)
    source.define(
        _BEST_SITE, feature=feature, n_sites=n_sites, full_output=clauses.full_output, **types
    )


def _corner(window: Window, places: list[str]) -> str:
    return " + ".join(
        f"{at} * {window.stride[axis] * math.prod(window.shape[axis + 1 :])}"
        for axis, at in enumerate(places)
    )


def _patch_feature(source: Source, window: Window) -> str:
    axes, position = range(len(window.grid)), ""
    if any(window.position_bits):
        source.integers("axes", np.repeat(axes, window.position_bits))
        source.integers("firsts", np.concatenate([window.thresholds(axis) for axis in axes]))
        position = source.fill(_POSITION, first=window.n_window_bits) + "\n    "
    places = (f"site / {math.prod(window.grid[a + 1 :])} % {window.grid[a]}" for a in axes)
    corner = _corner(window, [f"place[{axis}]" for axis in axes])
    return source.fill(_IN_A_PATCH, places=", ".join(places), position=position, corner=corner)


def _search(source: Source, clauses: ClauseTable, window: Window) -> str:
    """Nested loops over the patches of a clause's region."""
    n_axes, lines = len(window.grid), []
    bounds = [("0", str(cells)) for cells in window.grid]
    if clauses.keep_to_regions(window):
        region = source.integers("regions", clauses.regions)
        lines.append(f"    const {region} *region = ${{p}}_regions + clause * {2 * n_axes};")
        bounds = [(f"region[{2 * axis}]", f"region[{2 * axis + 1}]") for axis in range(n_axes)]
    for axis, (first, end) in enumerate(bounds):
        at = "ijk"[axis]
        lines.append(f"{'    ' * (axis + 1)}for (size_t {at} = {first}; {at} < {end}; {at}++)")
    indent, corner = "    " * (n_axes + 1), _corner(window, list("ijk"[:n_axes]))
    lines.append(f"{indent}if (${{p}}_matches(bits, literals, ${{p}}_sizes[clause], {corner}))")
    lines.append(f"{indent}    return 1;")
    return "\n".join(f"    {line}" for line in source.fill("\n".join(lines)).splitlines())
