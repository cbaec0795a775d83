"""What each stage of `python -m asv_bench` does. Each returns the exit status."""

from argparse import Namespace
from collections.abc import Iterable

from filelock import FileLock, Timeout

from .. import BENCH_DIR, CHECKOUT, PROGRAM, BenchmarkError
from ..data import datasets, manifest
from . import installs, markdown, runner
from . import report as reports
from .cells import Cell
from .libraries import LIBRARIES
from .plans import PLANS
from .records import Changes, Records

COMMITTED, LOCAL = BENCH_DIR / "records", BENCH_DIR / ".records"
PAGE = CHECKOUT / "docs" / "reference" / "benchmarks.md"


def setup(options: Namespace) -> int:
    used = {cell.library for cell in PLANS[options.plan].cells}
    for name in options.library or [name for name in LIBRARIES if name in used]:
        installs.interpreter(name)
        print(f"{name} is ready")
    return 0


def data(options: Namespace) -> int:
    cells = _chosen(options, PLANS["full" if options.bench else options.plan].cells)
    rows, status = [], 0
    for name in dict.fromkeys(cell.work.dataset for cell in cells):
        if options.update_manifest:
            manifest.write(manifest.read() | {name: manifest.describe(datasets.booleanize(name))})
        try:
            datasets.bits(name)
            result = "equals the manifest"
        except BenchmarkError as error:
            result, status = f"FAILED: {error}", 1
        x = next(iter(manifest.read()[name].values()))
        shape = " × ".join(f"{n:,}" for n in x["shape"])
        rows.append({"Data": name, "Bits": shape, "Ones": f"{x['density']:.1%}", "Result": result})
    print(markdown.table(rows))
    return status


def timing(options: Namespace) -> int:
    return _run(options, PLANS[options.plan].timed, exclusive=True)


def seeds(options: Namespace) -> int:
    cells = [c for c in PLANS[options.plan].cells if not options.seeds or c.seed < options.seeds]
    return _run(options, cells, exclusive=False)


def report(options: Namespace) -> int:
    if not options.write:
        _show(options)
        return 0
    if _changes(options) != Changes():
        raise BenchmarkError("the docs hold the plans as they are, so --write takes no changes")
    from ..report import page  # late, since it imports the studies' data and settings

    lacking = page.write(COMMITTED, PAGE)
    print(f"wrote {PAGE} and its pictures")
    for command in lacking:
        print(f"a record is missing: run `{PROGRAM} {command}`")
    return int(bool(lacking))


def list_cells(options: Namespace) -> int:
    records = _records(options)
    print(f"{options.plan}: {PLANS[options.plan].summary}")
    for cell in _chosen(options, PLANS[options.plan].cells):
        print(f"  {records.changes.applied(cell).name}  {'done' if records.get(cell) else 'to do'}")
    return 0


def _run(options: Namespace, cells: list[Cell], exclusive: bool) -> int:
    chosen, jobs = _chosen(options, cells), 1 if exclusive else options.jobs
    try:
        with FileLock(LOCAL / "running.lock", timeout=0):
            failed = runner.run(chosen, _records(options), exclusive, jobs, options.redo)
    except Timeout:
        raise BenchmarkError("another stage is running, and a timing needs the computer") from None
    _show(options)
    for cell in failed:
        print(f"{cell.name} failed")
    return int(bool(failed))


def _show(options: Namespace) -> None:
    texts = reports.sections(options.plan, _records(options)).values()
    print("\n\n".join(text for text in texts if text != reports.NOT_RUN) or reports.NOT_RUN)


def _changes(options: Namespace) -> Changes:
    rows = (options.rows[0], options.rows[1]) if options.rows else None
    return Changes(rows, options.epochs, options.threads, options.backend == "triton")


def _records(options: Namespace) -> Records:
    """Only a plan that is run as it stands may touch the records behind the docs."""
    changes = _changes(options)
    is_committed = PLANS[options.plan].committed and changes == Changes()
    folder = options.records or (COMMITTED if is_committed else LOCAL)
    return Records(folder / f"{options.plan}.json", changes)


def _chosen(options: Namespace, cells: Iterable[Cell]) -> list[Cell]:
    def matches(cell: Cell) -> bool:
        asked = options.bench, options.library, options.mode
        given = cell.bench, cell.library, cell.mode
        return all(not names or name in names for names, name in zip(asked, given, strict=True))

    if chosen := list(filter(matches, cells)):
        return chosen
    raise BenchmarkError(
        "no cell matches these filters. `list --plan full` shows what each library can run"
    )
