"""Markdown from the records, and its place in the docs.

A page takes a section by holding `<!-- report NAME -->` and, after it, `<!-- end of report -->`.
"""

import re
from collections.abc import Mapping

from . import markdown, plans, tables
from .records import Record, Records

_BLOCK = re.compile(r"(<!-- report ([\w-]+) -->\n).*?(<!-- end of report -->)", re.DOTALL)
NOT_RUN = "No records yet."


def sections(plan: str, records: Records) -> dict[str, str]:
    """Those of one plan, by name."""
    if plan == "peers":
        rows = {
            "pip": tables.against_peers(plans.AGAINST_PIP, records),
            "julia": tables.against_peers(plans.AGAINST_JULIA, records),
            "threads": tables.by_threads(plans.BY_THREADS, records),
        }
    elif plan == "accuracy":
        rows = {plan: tables.accuracy(plans.ACCURACY, records)}
    else:
        rows = {plan: tables.every_figure(plans.FULL, records)}
    texts = {name: markdown.table(some) if some else NOT_RUN for name, some in rows.items()}
    found = [(cell.library, r) for cell in plans.PLANS[plan].cells if (r := records.get(cell))]
    return texts | {f"{plan}-conditions": _conditions(found) if found else NOT_RUN}


def filled(page: str, texts: Mapping[str, str]) -> str:
    return _BLOCK.sub(lambda block: f"{block[1]}\n{texts[block[2]]}\n\n{block[3]}", page)


def _conditions(found: list[tuple[str, Record]]) -> str:
    """What a reader needs beside a table to judge its figures."""
    commits = sorted({r.get("commit", "unknown") for library, r in found if library == "tmkit"})
    peers = sorted({f"{library} {r['version']}" for library, r in found if library != "tmkit"})
    lines = [f"tmkit is at commit {' and '.join(commits)}."] if commits else []
    if peers:
        lines.append(f"The peers are {', '.join(peers)}.")
    if timed := [record for _, record in found if record["exclusive"]]:
        computers = sorted({"{cpu} ({simd}), {cores} cores".format(**r) for r in timed})
        cards = sorted({record["gpu"]["name"] for record in timed if "gpu" in record})
        days = " and ".join(sorted({record["date"] for record in timed}))
        loads = [record["load"] for record in timed if "load" in record]
        load = f", at a load average of {min(loads)} to {max(loads)}" if loads else ""
        lines.append(f"Timed on {days}{load}: {'; '.join(computers + cards)}.")
        if len(computers) > 1:
            lines.append("**These times are from different computers, and do not compare.**")
    return "\n".join(lines)
