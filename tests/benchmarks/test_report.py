"""The manual's page of benchmarks, and the records from which it is made."""

import json
import sys
from xml.etree import ElementTree

import pytest

from asv_bench import BenchmarkError
from asv_bench.protocol import plans, tables
from asv_bench.protocol.records import Records
from asv_bench.protocol.stages import COMMITTED, PAGE
from asv_bench.report import costs, page, pictures
from asv_bench.studies import STUDIES, records, runner

PLUGINS = {"ideas": {"Idea": {"train_seconds": [3.0, 2.0], "predict_seconds": [1.0, 2.0]}}}


def test_the_page_shows_the_records():
    text = PAGE.read_text("utf-8")
    assert page.filled(text, page.blocks(COMMITTED)) == text, "run `report --write`"
    for name, picture in page.drawings(COMMITTED).items():
        assert picture.description in ElementTree.parse(PAGE.with_name(name)).getroot().itertext()
    assert not page.lacking(COMMITTED)


def test_every_study_with_a_record_is_on_the_page():
    assert set(page.STUDIES) == set(STUDIES) - {"gpu", "busy_cores"}
    assert {path.stem for path in COMMITTED.iterdir()} <= {*page.STUDIES, *plans.PLANS}


def test_the_chart_has_the_smallest_ratios():
    cells = Records(COMMITTED / "peers.json")
    found = [tables.contests(each, cells) for each in plans.AGAINST_PIP + plans.AGAINST_JULIA]
    for contests in zip(*found, strict=False):  # of training, then of prediction
        assert min(contests, key=lambda each: each.ratio).ours.cell.bench in pictures.LEAD


@pytest.mark.parametrize("text", ["", "<!-- a -->\n<!-- end -->\n<!-- b -->\n<!-- end -->"])
def test_a_missing_or_unknown_block_is_refused(text):
    with pytest.raises(BenchmarkError, match="differ in the blocks"):
        page.filled(text, {"a": "A"})


def test_a_study_keeps_its_hardware_and_a_smoke_test_keeps_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(records, "FOLDER", tmp_path)
    for arguments, files in (["--smoke"], []), ([], ["plugins.json"]):
        monkeypatch.setattr(sys, "argv", ["study", *arguments])
        runner.run("plugins", None, lambda smoke: PLUGINS | {"smoke": smoke})
        assert [path.name for path in tmp_path.iterdir()] == files
    record = json.loads((tmp_path / "plugins.json").read_text())
    assert not record["smoke"]
    assert record["hardware"]["cores"] >= 1
    printed = " ".join(capsys.readouterr().out.split())
    assert "| Idea | 1.5 | 0.5 |" in printed
    assert costs.timed_on(record["hardware"]["cpu"]) in printed


def test_a_damaged_record_is_named(tmp_path):
    (tmp_path / "memory.json").write_text('{"cut')
    with pytest.raises(BenchmarkError, match=r"memory\.json is damaged"):
        page.blocks(tmp_path)
