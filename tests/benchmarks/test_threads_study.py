"""The study of two threads against one, at a tiny size."""

import json

from tests.support.processes import run_python


def test_the_study_records_each_workload(tmp_path):
    names, path = ["sparse", "large_graphs"], tmp_path / "threads.json"
    arguments = ["study", "threads", "--smoke", "--out", str(path), "--workloads", *names]
    # In a process of its own, since the workloads register plugins.
    printed = run_python(f"from asv_bench.__main__ import main; assert not main({arguments})")
    results = json.loads(path.read_text())["workloads"]
    assert list(results) == names
    for name, result in results.items():
        assert result["same_bits"]
        assert result["gain"] > 0
        assert f"| {name} | 1 |" in printed
