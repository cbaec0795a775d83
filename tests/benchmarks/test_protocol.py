"""The comparison with other libraries, on made-up records and one real cell. No peer is run."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from filelock import FileLock

from asv_bench import CHECKOUT
from asv_bench.__main__ import main
from asv_bench.data import files
from asv_bench.protocol import chart, metrics, report, runner, stages, tables, timings
from asv_bench.protocol.cells import Cell
from asv_bench.protocol.checks import Ratio, Reproduction, Score
from asv_bench.protocol.libraries import unsupported
from asv_bench.protocol.plans import PLANS
from asv_bench.protocol.records import Records
from asv_bench.protocol.workloads import WORKLOADS

OURS = Cell("B5", epochs=5)
PYTM, TMU = (replace(OURS, library=name) for name in ("pyTsetlinMachine", "tmu"))


@pytest.fixture
def records(tmp_path):
    return Records(tmp_path / "targets")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "CACHE", tmp_path / "cache")
    monkeypatch.setattr(stages, "LOCK", tmp_path / "lock")
    return lambda line: main([*line.split(), "--records", str(tmp_path)])


def made_up(cell, train=1.0, predict=1.0, score=0.9, exclusive=True, **more):
    epoch = {"train_s": train / 2, "predict_s": predict, "score": score}
    return {
        "status": "done",
        "exclusive": exclusive,
        "commit": "abc",
        "started": "2030-01-02T03:04:05",
        "hardware": runner.host.hardware(),
        "versions": {cell.library: "1.0"},
        "rows": [100, 10],
        "score": score,
        "scores": {cell.work.metric: score},
        "first_predict_s": predict,
        "later_predict_s": [predict / 10],
        "log": [epoch, epoch],
        **dict.fromkeys(["build_s", "peak_host_mb", "state_bytes", "load_before", "load_after"], 1),
        "gpu": None,
        "model_sha256": "0",
        **more,
    }


def put(records, cell, **figures):
    records.put(cell, made_up(cell, **figures))


@pytest.fixture
def measured(monkeypatch):
    """The cells that a stage has run, with nothing measured."""
    cells = []

    def measure(cell, exclusive):
        cells.append(cell)
        return made_up(cell, exclusive=exclusive)

    monkeypatch.setattr(runner, "_measure", measure)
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


def test_a_real_cell(run, tmp_path):
    assert run("smoke --bench B3 --library tmkit --mode batch") == 0
    (record,) = (json.loads(path.read_text()) for path in tmp_path.glob("smoke/*.json"))
    assert record["score"] > 0.8 > record["guessing"]
    assert list(record["scores"]) == ["accuracy", "precision", "recall", "f1"]
    assert record["score"] == record["log"][-1]["score"]
    assert record["first_predict_s"] == record["log"][-1]["predict_s"]
    assert 2 * 800 * 600 < record["state_bytes"] < record["saved_bytes"]


def test_a_stage_runs_only_what_it_lacks(run, measured, tmp_path, monkeypatch):
    def cells_run(line):
        measured.clear()
        assert run(f"{line} --plan full --bench B3 --mode seq") == 0
        return [cell.seed for cell in measured]

    assert cells_run("seeds --seeds 2") == [0, 1]
    assert cells_run("seeds --seeds 3") == [2]
    assert cells_run("timing") == [0]  # it had shared the machine
    assert cells_run("timing") == cells_run("seeds --seeds 3") == []
    assert cells_run("timing --redo") == cells_run("timing --rows 9 9") == [0]

    records, cell = Records(tmp_path / "full"), Cell("B3", epochs=25)
    records.put(replace(cell, seed=1), {"status": "failed"})
    (records.folder / f"{cell.name}.json").write_text('{"cut')
    assert cells_run("seeds --seeds 3") == [0, 1]
    monkeypatch.setitem(WORKLOADS, "B3", replace(WORKLOADS["B3"], T=41))
    assert cells_run("seeds --seeds 2") == [0, 1]


def test_refusals(run, measured, capsys):
    with FileLock(stages.LOCK):
        assert run("timing --bench B3 --library tmkit") == 2
    assert run("timing --plan full --library tmu") == run("report") == 2
    errors = capsys.readouterr().err
    assert all(text in errors for text in ("another stage", "no cell matches", "no records"))
    assert not measured


def test_a_missing_model_is_recorded_and_not_run(run, measured, capsys):
    assert run("timing --plan survey --bench B7 --library green-tsetlin") == 0
    assert run("report") == 0
    assert "unsupported: no convolutional model" in capsys.readouterr().out
    assert not measured


def test_the_plans_are_sound():
    for name, plan in PLANS.items():
        assert len({cell.name for cell in plan.cells()}) == len(plan.cells())
        assert name in ("survey", "smoke") or not any(map(unsupported, plan.cells()))
    for name in "survey", "targets", "full":
        assert {cell.bench for cell in PLANS[name].cells()} >= {f"B{i}" for i in range(1, 11)}


def test_each_ratio_is_against_the_peer_that_is_fastest_at_it(records):
    train, predict = (
        Ratio("", OURS, (PYTM, TMU), timing, 25, runs=3)
        for timing in (timings.training, timings.prediction)
    )
    put(records, PYTM, train=60, predict=9)
    put(records, TMU, train=90, predict=1)
    for seed, seconds in enumerate([2, 9, 1]):
        assert train.row(records)["Result"] == "not run"
        put(records, replace(OURS, seed=seed), train=seconds, predict=seconds)
    shown = [
        [c.row(records)[key] for key in ("Against", "Ratio", "Result")] for c in (train, predict)
    ]
    assert shown == [["pyTsetlinMachine", "30.0×", "met"], ["tmu", "**0.500×**", "MISSED"]]


@pytest.mark.parametrize(
    ("against", "figures", "least_score", "verdict"),
    [
        (PYTM, {"score": 0.905}, None, "met"),
        (PYTM, {"score": 0.906}, None, "MISSED (score)"),
        (PYTM, {"score": 0.5}, 0.91, "MISSED (score)"),
        (PYTM, {"exclusive": False}, None, "not run"),
        (PYTM, {"status": "failed"}, None, "FAILED"),
        (replace(OURS, threads=2), {}, None, "met"),
        (replace(OURS, threads=2), {"model_sha256": "1"}, None, "MISSED (another model)"),
    ],
)
def test_speed_alone_meets_no_target(records, against, figures, least_score, verdict):
    put(records, OURS)
    put(records, against, train=10, **figures)
    check = Ratio("", OURS, (against,), timings.training, 10, least_score=least_score)
    assert check.row(records)["Result"] == verdict


def test_a_peer_that_was_not_run_is_named(records):
    put(records, OURS)
    put(records, PYTM, train=10)
    check = Ratio("", OURS, (PYTM, TMU), timings.training, 10)
    assert check.row(records)["Result"] == "met, without tmu"


def test_scores_over_seeds(records):
    cell = Cell("B10")
    for seed, rmse in (0, 0.6), (1, 0.62), (3, 0.1):  # the last follows a gap
        put(records, replace(cell, seed=seed), score=rmse)
    rows = [Score("", cell, target, runs=5).row(records) for target in (0.61, 0.6)]
    assert [row["Result"] for row in rows] == ["met", "MISSED"]
    assert rows[0]["Score"] == "RMSE 0.610 ± 0.014 (2)"
    checks = [Reproduction("", cell, (low, 1), "", runs=2) for low in (0.638, 0.639)]
    assert [check.row(records)["Result"] for check in checks] == ["met", "MISSED"]


def test_a_faster_peer_in_the_survey_is_flagged(records):
    green = replace(OURS, library="green-tsetlin")  # it has another model
    for cell, seconds in (PYTM, 3), (TMU, 2), (green, 1):
        put(records, cell, train=seconds)
    cells = [OURS, PYTM, TMU, green]
    checks = [Ratio("B5", OURS, against, timings.training, 1) for against in [(PYTM,), (PYTM, TMU)]]
    (note,) = tables.overlooked_peers(checks, records, cells, records)
    assert "fastest peer is tmu, 1.50 times" in note
    put(records, OURS, train=4)
    assert tables.survey(cells, records)[0]["seq"] == "**0.250×**"


def test_the_report_fills_the_docs_and_draws_the_chart(run, records, tmp_path, monkeypatch):
    monkeypatch.setattr(stages, "CHECKOUT", tmp_path)
    monkeypatch.setattr(stages, "CHART", tmp_path / "chart.svg")
    block = "<!-- report {} -->\nold\n<!-- end of report -->\n"
    page = tmp_path / "README.md"
    page.write_text(f"A\n{block.format('targets')}B\n{block.format('full')}")
    for cell in PLANS["targets"].cells():
        if cell.bench == "B4":
            put(records, cell, train=1 if cell.library == "tmkit" else 37)
    assert run("report --write") == 1  # its prediction is no faster
    text = page.read_text(encoding="utf-8")
    assert text.startswith("A\n<!-- report targets -->\n\n![")
    assert text.endswith(f"<!-- end of report -->\nB\n{block.format('full')}")
    assert "37.0×" in text
    assert "37.0×" in ElementTree.parse(tmp_path / "chart.svg").getroot().itertext()
    assert run("report --write") == 1
    assert page.read_text(encoding="utf-8") == text
    assert chart.draw(PLANS["targets"].checks, Records(tmp_path / "none")) is None


def test_the_docs_ask_only_for_sections_that_there_are():
    text = "".join(page.read_text(encoding="utf-8") for page in CHECKOUT.glob("docs/*.md"))
    names = [block[2] for block in report._BLOCK.finditer(text)]
    assert len(names) == text.count("<!-- report ") > 0
    assert {name.removesuffix("-cells") for name in names} <= {*PLANS, "published"}
