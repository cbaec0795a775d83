"""A plan's records as Markdown."""

from . import markdown, plans, tables
from .records import Record, Records

NOT_RUN = "No records yet."


def sections(plan: str, records: Records) -> dict[str, str]:
    """Those of one plan, by name."""
    found = [(cell.library, r) for cell in plans.PLANS[plan].cells if (r := records.get(cell))]
    if plan == "peers":
        every = plans.AGAINST_PIP + plans.AGAINST_JULIA
        parts = {
            "peers": (
                tables.against_peers(every, records),
                *tables.one_row(every, records),
                _conditions(found),
            ),
            "two-threads": (tables.by_threads(plans.BY_THREADS, records),),
        }
    elif plan == "accuracy":
        parts = {plan: (tables.accuracy(plans.ACCURACY, records),)}
    else:
        parts = {plan: (tables.every_figure(plans.FULL, records), _conditions(found))}
    return {
        name: "\n\n".join([markdown.table(rows), *filter(None, notes)]) if rows else NOT_RUN
        for name, (rows, *notes) in parts.items()
    }


def _conditions(found: list[tuple[str, Record]]) -> str:
    """What a reader needs beside a table to judge its figures."""
    peers = sorted({f"{library} {r['version']}" for library, r in found if library != "tmkit"})
    lines = [f"Peers: {', '.join(peers)}."] if peers else []
    if timed := [record for _, record in found if record["exclusive"]]:
        computers = sorted(
            {f"{markdown.processor(r['cpu'])} ({r['simd']}), {r['cores']} cores" for r in timed}
        )
        cards = sorted({record["gpu"]["name"] for record in timed if "gpu" in record})
        lines.append(f"Timed on {'; '.join(computers + cards)}.")
        if len(computers) > 1:
            lines.append("**These times are from different computers, and do not compare.**")
    return "\n".join(lines)
