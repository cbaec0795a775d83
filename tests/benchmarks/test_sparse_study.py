"""The sparse paper's table."""

from dataclasses import asdict

from asv_bench.studies import records
from asv_bench.studies.sparse import settings


def test_the_records_have_the_settings_that_a_rerun_would():
    table, green = map(records.read(records.FOLDER / "sparse").get, ("table", "green"))
    assert {name: (run["work"], run["grams"], run["epochs"]) for name, run in table.items()} == {
        name: (asdict(entry.work), entry.grams and asdict(entry.grams), settings.EPOCHS)
        for name, entry in settings.TABLE.items()
    }
    assert [run["work"] for run in green["runs"]] == [asdict(work) for work in settings.SMALL]
    assert green["epochs"] == settings.SMALL_EPOCHS
