"""Reading the TU format."""

import shutil

import pytest

from tests.support.raw_graphs import write_tu
from tmkit import DataError, read_tu

# The two graphs' nodes take turns.
PARTS = {
    "A": "2, 4\n1, 3\n3, 5\n",
    "graph_indicator": "1\n2\n1\n2\n1\n",
    "graph_labels": "-1\n1\n",
    "graph_attributes": "0.5\n2.5\n",
    "node_labels": "0\n1\n2\n1\n0\n",
    "node_attributes": "1, 0.1\n2, 0.2\n3, 0.3\n4, 0.4\n5, 0.5\n",
    "edge_labels": "7\n8\n9\n",
}
SPELLINGS = {
    "plain": str,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "tabs": lambda text: text.replace(", ", "\t").rstrip(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("place", ["set/DS/raw", "set", "set.zip"])
def test_it_reads_each_graphs_own_nodes_and_edges(spelling, place, tmp_path):
    write_tu(tmp_path / "set/DS/raw", {k: SPELLINGS[spelling](v) for k, v in PARTS.items()})
    (tmp_path / "set/DS/raw/._DS_A.txt").write_bytes(b"\0\5")  # as macOS leaves them
    shutil.make_archive(tmp_path / "set", "zip", tmp_path / "set")
    graphs, y = read_tu(tmp_path / place, node_labels=["C", "N", "O"])
    assert (y.tolist(), y.dtype.kind) == ([-1, 1], "i")
    assert graphs.node_attributes["label"].tolist() == list("COCNN")
    assert graphs.edges.tolist() == [[0, 1], [1, 2], [0, 1]]
    second = graphs[1]
    assert second.node_names.tolist() == [2, 4]
    assert second.node_attributes["attribute"].tolist() == [[2, 0.2], [4, 0.4]]
    assert second.edge_attributes["label"].tolist() == [7]
    assert read_tu(tmp_path / place, target="attributes")[1].tolist() == [0.5, 2.5]


@pytest.mark.parametrize(
    ("part", "text", "message"),
    [
        ("A", None, "lacks DS_A.txt"),
        ("A", "2, 4\n\n0, 2\n", "Line 3 of DS_A.txt is '0, 2'.*nodes 1 to 5"),
        ("A", "2, 4\n1, 2\n", "Line 2 .* two different graphs"),
        ("A", "from, to\n2, 4\n", "Line 1 .* numbers between commas"),
        ("A", "2, 4\n1\n", "Line 2 .* needs 2 numbers"),
        ("A", "2, 4, 1\n", "Line 1 .* needs 2 numbers"),
        ("A", "2, 4.5\n", "whole numbers"),
        ("A", "2, 4\n", "DS_edge_labels.txt has 3 lines.* 1 edge in DS_A.txt"),
        ("A", b"\xff\xfe2\0", "not ASCII or UTF-8"),
        ("A", "\n", "DS_A.txt is empty"),
        ("graph_labels", "1\nnan\n", "Line 2 .* needs a label"),
        ("graph_indicator", "", "is empty"),
        ("graph_indicator", "0\n1\n0\n1\n0\n", "count from 1"),
        ("graph_indicator", "1\n99999999999\n1\n2\n1\n", "Line 2 .* no line has the graph 3"),
        ("graph_labels", "1\n", "1 line, .* 2 graphs"),
        ("node_labels", "0\n1\nnan\n1\n0\n", "Line 3 of DS_node_labels.txt"),
    ],
)
def test_a_bad_file_is_named_with_its_line(part, text, message, tmp_path):
    with pytest.raises(DataError, match=message):
        read_tu(write_tu(tmp_path, PARTS | {part: text}))


def test_it_needs_one_whole_data_set(tmp_path):
    with pytest.raises(DataError, match="no TU data set"):
        read_tu(tmp_path)
    for name in "ab":
        write_tu(tmp_path / name, PARTS)
    (tmp_path / "cut.zip").write_bytes(b"PK\3\4")
    for name, message in ("", "several"), ("a/DS_A.txt", "its folder"), ("cut.zip", "nor a zip"):
        with pytest.raises(DataError, match=message):
            read_tu(tmp_path / name)
