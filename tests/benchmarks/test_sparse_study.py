"""The sparse paper's table, and the page that shows its records."""

from dataclasses import asdict

from asv_bench.protocol import markdown
from asv_bench.studies.sparse import report, settings
from tests.support.paths import ROOT


def test_the_page_shows_the_records():
    page = (ROOT / "docs/guides/sparse.md").read_text()
    for rows in report.scores(report.read("table")), report.beside_green(report.read("green")):
        assert f"\n\n{markdown.table(rows)}\n\n" in page


def test_the_records_have_the_settings_that_a_rerun_would():
    table, green = report.read("table"), report.read("green")
    assert {name: (run["work"], run["grams"], run["epochs"]) for name, run in table.items()} == {
        name: (asdict(entry.work), entry.grams and asdict(entry.grams), settings.EPOCHS)
        for name, entry in settings.TABLE.items()
    }
    assert [run["work"] for run in green["runs"]] == [asdict(work) for work in settings.SMALL]
    assert green["epochs"] == settings.SMALL_EPOCHS
