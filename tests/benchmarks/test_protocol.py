"""The comparison with other libraries, on made-up records and one real cell. No peer is run."""

import json
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from filelock import FileLock

from asv_bench import BenchmarkError
from asv_bench.__main__ import main
from asv_bench.data import datasets, files
from asv_bench.protocol import host, installs, metrics, plans, report, runner, stages, tables
from asv_bench.protocol.adapters import tmkit as tmkit_adapter
from asv_bench.protocol.adapters import tsetlin_jl
from asv_bench.protocol.cells import Cell
from asv_bench.protocol.libraries import JULIA, LIBRARIES, PYTM, TMU
from asv_bench.protocol.plans import PLANS, Comparison, Series
from asv_bench.protocol.records import Records
from asv_bench.protocol.workloads import WORKLOADS
from asv_bench.report import page

OURS = Cell("B5", epochs=5)


@pytest.fixture
def records(tmp_path):
    return Records(tmp_path / "committed/peers.json")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "CACHE", tmp_path / "cache")
    monkeypatch.setattr(stages, "COMMITTED", tmp_path / "committed")
    monkeypatch.setattr(stages, "LOCAL", tmp_path / "local")
    monkeypatch.setattr(stages, "PAGE", tmp_path / "page.md")
    return lambda line: main(line.split())


def made_up(cell, train=1.0, predict=1.0, score=0.9, **more):
    return {
        "scores": {cell.work.metric: score},
        "rows": [100, 10],
        "version": "1.0",
        "train_s": train,
        "predict_s": predict,
        "one_row_s": predict,
        "model": "0",
        "date": "2030-01-02",
        "commit": "abc",
        "exclusive": True,
        "cpu": "A processor",
        "simd": "avx2",
        "cores": 2,
    } | more


def put(records, cell, **figures):
    records.put(cell, made_up(cell, **figures))


@pytest.fixture
def measured(monkeypatch):
    """The cells that a stage has run, with nothing installed, loaded or measured."""
    cells = []

    def measure(cell, exclusive):
        cells.append(cell)
        return made_up(cell)

    monkeypatch.setattr(runner, "_measure", measure)
    monkeypatch.setattr(runner, "interpreter", lambda name: None)
    monkeypatch.setattr(datasets, "bits", lambda name: None)
    monkeypatch.setattr(host, "commit", lambda: "abc")
    return cells


@pytest.mark.parametrize(
    ("metric", "y", "predicted", "expected"),
    [
        ("accuracy", [1, 1, 1, 0], [1, 0, 0, 0], [1 / 2, 1, 1 / 3, 1 / 2]),  # of class 1
        ("accuracy", [0, 1, 2, 2], [0, 2, 2, 2], [3 / 4, 5 / 9, 2 / 3, 3 / 5]),  # over classes
        ("rmse", [0.0, 0, 0, 0], [3.0, -4, 0, 0], [2.5, 1.75]),
        ("mean_iou", [0, 0, 1, 11], [0, 1, 1, 0], [1 / 2]),
    ],
)
def test_scores(metric, y, predicted, expected):
    scores = metrics.final_scores(metric, np.array(y), np.array(predicted))
    assert list(scores.values()) == pytest.approx(expected)


def test_a_real_cell(run, tmp_path, capsys):
    assert run("timing --plan full --bench B3 --library tmkit --mode batch --epochs 2") == 0
    text = (tmp_path / "local/full.json").read_text()
    (record,) = json.loads(text).values()
    assert list(record["scores"]) == ["accuracy", "precision", "recall", "f1"]
    assert record["scores"]["accuracy"] > 0.8
    assert record["train_s"] > 0 < record["predict_s"]
    assert record["state_bytes"] > 2 * 800 * 600
    assert "/" not in text.replace(record["cpu"], "")  # no path
    assert "| 2×455 | 114 |" in " ".join(capsys.readouterr().out.split())


def test_a_stage_runs_only_what_it_lacks(run, measured, monkeypatch):
    def cells_run(line):
        measured.clear()
        assert run(f"{line} --plan accuracy --bench B3") == 0
        return [cell.seed for cell in measured]

    assert cells_run("seeds --seeds 2") == [0, 1]
    assert cells_run("seeds --seeds 3") == [2]
    assert cells_run("timing") == [0]  # it had shared the computer
    assert cells_run("timing") == cells_run("seeds --seeds 3") == []
    assert cells_run("timing --redo") == [0]
    monkeypatch.setitem(WORKLOADS, "B3", replace(WORKLOADS["B3"], T=41))
    assert cells_run("seeds --seeds 2") == [0, 1]
    monkeypatch.setattr(host, "commit", lambda: "def")
    assert cells_run("seeds --seeds 2") == [0, 1]


@pytest.mark.parametrize("change", ["--rows 9 9", "--epochs 1", "--threads 1", "--backend triton"])
def test_a_changed_plan_leaves_the_committed_records_alone(run, measured, tmp_path, change):
    assert run(f"timing --bench B3 {change}") == 0
    assert [path.parent.name for path in tmp_path.glob("*/*.json")] == ["local"]
    assert run(f"report --write {change}") == 2


def test_a_failed_cell_has_no_record_and_the_others_go_on(run, measured, monkeypatch, capsys):
    def measure(cell, exclusive):
        if cell.library == TMU:
            raise BenchmarkError("it broke")
        return made_up(cell)

    monkeypatch.setattr(runner, "_measure", measure)
    assert run("timing --bench B3") == 1
    assert "it broke" in capsys.readouterr().err
    records = Records(stages.COMMITTED / "peers.json")
    cells = [cell for cell in PLANS["peers"].cells if cell.bench == "B3"]
    assert all(bool(records.get(cell)) == (cell.library != TMU) for cell in cells)


def test_refusals(run, measured, tmp_path, capsys):
    with FileLock(stages.LOCAL / "running.lock"):
        assert run("timing --bench B3 --library tmkit") == 2
    assert run("timing --plan full --bench B7 --library green-tsetlin") == 2
    files.write_whole(tmp_path / "committed/peers.json", b'{"cut')
    assert run("timing") == 2
    errors = capsys.readouterr().err
    assert all(text in errors for text in ("another stage", "no cell matches", "is damaged"))
    assert not measured


def test_the_plans_are_sound():
    for plan in PLANS.values():
        assert len({cell.name for cell in plan.cells}) == len(plan.cells)
        assert all(c.work.model in LIBRARIES[c.library].models.split() for c in plan.cells)
    assert {c.cell.bench for c in plans.AGAINST_PIP} >= {f"B{i}" for i in range(1, 11)}
    assert {cell.bench for cell in PLANS["full"].cells} == set(WORKLOADS)
    assert {cell.library for cell in PLANS["full"].cells} == set(LIBRARIES)


def test_each_ratio_is_against_the_peer_that_is_fastest_at_it(records):
    comparison = Comparison(OURS, (PYTM, TMU), runs=3)
    put(records, replace(OURS, library=PYTM), train=60, predict=9, score=0.8)
    for seed, seconds in enumerate([2, 9, 1]):
        put(records, replace(OURS, seed=seed), train=seconds, predict=seconds)
    assert tables.against_peers([comparison], records) == []  # tmu may be the fastest
    put(records, replace(OURS, library=TMU), exclusive=False)
    assert tables.against_peers([comparison], records) == []
    put(records, replace(OURS, library=TMU), train=90, predict=1, score=0.7)
    (row,) = tables.against_peers([comparison], records)
    assert [row[key] for key in ("Peer", "Training", "Prediction", "Scores")] == [
        f"{PYTM}, {TMU}",
        "30.0× (2.00 s; 60.0 s)",
        "**0.500×** (2.00 s; 1.00 s)",
        "90.00%; 80.00%",  # the better peer's
    ]


@pytest.mark.parametrize(("model", "fault"), [("0", ""), ("1", "**The models differ**")])
def test_two_threads_against_one(records, model, fault):
    pair = Series(OURS, 1), Series(replace(OURS, threads=2), 1)
    put(records, pair[0].cell, train=3)
    put(records, pair[1].cell, train=2, model=model)
    (row,) = tables.by_threads([pair], records)
    assert (row["One thread"], row["Two"], row["Fault"]) == ("3.00 s", "2.00 s", fault)


def test_scores_over_seeds(records):
    cell = Cell("B10")
    for seed, rmse in (0, 0.6), (1, 0.62), (3, 0.1):  # the last follows a gap
        put(records, replace(cell, seed=seed), score=rmse)
    (row,) = tables.accuracy([Series(cell, 5)], records)
    assert (row["tmkit"], row["Epochs×runs"]) == ("RMSE 0.610 ±0.014", "1×2")


def test_the_report_fills_the_docs_and_draws_the_chart(run, records, capsys):
    block = "<!-- {} -->\n{}<!-- end -->\n"
    names = page.blocks(stages.COMMITTED)
    stages.PAGE.write_text("A\n" + "".join(block.format(name, "old\n") for name in names))
    assert not page.drawings(stages.COMMITTED)
    for cell in PLANS["peers"].cells:
        if cell.bench == "B3":
            put(records, cell, train=1 if cell.library == "tmkit" else 37)
    assert run("report --write") == 1  # the other cells and the studies have no record
    printed = capsys.readouterr().out
    assert all(command in printed for command in ("timing --plan peers", "study memory"))
    text = stages.PAGE.read_text(encoding="utf-8")
    assert text.startswith("A\n<!-- peers -->\n\n| Data, model")
    assert block.format("memory", f"\n{report.NOT_RUN}\n\n") in text
    assert "37.0× (1.00 s; 37.0 s)" in text
    assert "37×" in ElementTree.parse(stages.PAGE.with_name("benchmarks.svg")).getroot().itertext()


def test_tsetlin_jl_is_fetched_at_its_commit_or_taken_from_a_named_checkout(tmp_path, monkeypatch):
    def commit(text):
        files.write_whole(tmp_path / "origin/src/Tsetlin.jl", text)
        git = ["git", "-C", tmp_path / "origin", "-c", "user.name=A", "-c", "user.email=a@b"]
        for arguments in "init", "add .", "commit -m change", "rev-parse HEAD":
            printed = subprocess.run([*git, *arguments.split()], check=True, capture_output=True)
        return printed.stdout.decode().strip()

    def pin(name):
        monkeypatch.setitem(LIBRARIES, JULIA, replace(LIBRARIES[JULIA], pins=(name,)))

    pinned, _ = commit(b"pinned"), commit(b"later")
    monkeypatch.setattr(installs, "JULIA_REPOSITORY", str(tmp_path / "origin"))
    monkeypatch.setattr(installs, "FOLDER", tmp_path / "peers")
    monkeypatch.delenv("TSETLIN_JL", raising=False)
    pin("f" * 40)
    with pytest.raises(BenchmarkError, match="could not be installed"):
        installs.julia_source()
    assert not list(installs.FOLDER.iterdir())
    pin(pinned)
    assert installs.julia_source().read_text() == "pinned"
    monkeypatch.setenv("TSETLIN_JL", str(tmp_path / "origin"))
    assert installs.julia_source().read_text() == "later"
    monkeypatch.setenv("TSETLIN_JL", str(tmp_path))
    with pytest.raises(BenchmarkError, match="set TSETLIN_JL"):
        installs.julia_source()
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BenchmarkError, match="needs `julia`"):
        installs.interpreter(JULIA)


def test_tmkit_and_tsetlin_jl_get_the_same_packed_rows():
    x = np.random.default_rng(0).integers(2, size=(3, 784), dtype=np.uint8)
    assert np.array_equal(tsetlin_jl.words(x), tmkit_adapter._packed(x).words)
