"""The study of two threads against one, at a tiny size."""

import json

from tests.support.processes import run_python


def test_the_study_records_each_workload(tmp_path):
    names = ["sparse", "large_graphs"]
    arguments = ["study", "threads", "--smoke", "--out", str(path := tmp_path / "threads.json")]
    # In a process of its own, since the workloads register plugins.
    printed = run_python(f"""
        from asv_bench.__main__ import main
        from asv_bench.studies import threads
        threads.USUAL = {names}
        assert not main({arguments})
    """)
    results = json.loads(path.read_text())["workloads"]
    assert list(results) == names
    for result in results.values():
        assert result["same_bits"]
        assert result["gain"] > 0
    assert "Over 2 small models" in printed
