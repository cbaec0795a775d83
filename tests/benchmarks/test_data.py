"""The benchmarks' data: downloads, the cache of bits, and the manifest."""

import hashlib

import numpy as np
import pytest

from asv_bench import BenchmarkError
from asv_bench.__main__ import main
from asv_bench.data import corpora, datasets, downloads, encodings, files, manifest
from asv_bench.protocol.workloads import WORKLOADS

XOR = np.random.default_rng(0).integers(0, 2, (2, 30, 13), dtype=np.uint8)


@pytest.fixture(autouse=True)
def served(tmp_path, monkeypatch):
    """A folder stands in for the public sources. Returns a function that puts a file there."""
    monkeypatch.delenv("TMKIT_DATA", raising=False)
    monkeypatch.setattr(files, "CACHE", tmp_path / "cache")
    monkeypatch.setattr(downloads, "GITHUB", (tmp_path / "served").as_uri())
    (tmp_path / "manifest.json").write_bytes(manifest.PATH.read_bytes())
    monkeypatch.setattr(manifest, "PATH", tmp_path / "manifest.json")

    def serve(path, content):
        files.write_whole(tmp_path / "served" / path, content)
        return (tmp_path / "served" / path).as_uri()

    datasets.bits.cache_clear()
    yield serve
    datasets.bits.cache_clear()


def serve_xor(serve):
    for part, table in zip(("Training", "Test"), XOR, strict=True):
        text = "".join(" ".join(map(str, row)) + " \n" for row in table)
        serve(f"{downloads._XOR}/NoisyXOR{part}Data.txt", text.encode())


def test_the_manifest_lists_every_data_set():
    assert set(manifest.read()) == {work.dataset for work in WORKLOADS.values()}


def test_breast_cancer_has_the_bits_of_the_manifest_and_a_split_for_each_seed():
    first, second = (datasets.load("breast_cancer", seed) for seed in (0, 1))
    assert (first.x_train.shape, first.x_test.shape) == ((455, 300), (114, 300))
    assert not np.array_equal(first.y_test, second.y_test)
    short = datasets.load("breast_cancer", 0, train_rows=40, test_rows=10)
    assert np.array_equal(short.x_train, first.x_train[:40])
    assert len(short.y_test) == 10


def test_other_bits_are_refused_until_the_manifest_is_updated(served, capsys):
    serve_xor(served)
    assert main(["data", "--bench", "B1"]) == 1
    assert "x_train has shape [30, 12], not [5000, 12]" in capsys.readouterr().out
    assert main(["data", "--bench", "B1", "--update-manifest"]) == 0
    assert np.array_equal(datasets.bits("noisy_xor")["x_test"], XOR[1, :, :12])
    assert np.array_equal(datasets.bits("noisy_xor")["y_train"], XOR[0, :, 12])


def test_one_moved_bit_is_a_difference():
    arrays = datasets.booleanize("breast_cancer")
    row = arrays["x"][0]
    row[[row.argmin(), row.argmax()]] ^= 1
    (difference,) = manifest.differences("breast_cancer", manifest.describe(arrays))
    assert difference.startswith("x has sha256")


@pytest.mark.parametrize("damage", ["other bits", "cut short"])
def test_a_damaged_cache_is_made_again(damage):
    arrays = datasets.bits("breast_cancer")
    path = files.CACHE / "bits/breast_cancer.npz"
    other = datasets._pack(arrays | {"x": 1 - arrays["x"]})
    path.write_bytes(other if damage == "other bits" else other[:100])
    datasets.bits.cache_clear()
    assert np.array_equal(datasets.bits("breast_cancer")["x"], arrays["x"])


def test_a_download_is_checked(served):
    url = served("file", b"rows")
    assert downloads.fetch(url, f"md5:{hashlib.md5(b'rows').hexdigest()}") == b"rows"
    served("datasciencedojo/datasets/master/titanic.csv", b"other rows")
    with pytest.raises(BenchmarkError, match="should have sha256:4a43"):
        files.data_path("titanic.csv")
    with pytest.raises(BenchmarkError, match="could not be downloaded"):
        files.data_path("mutag.zip")
    assert not files.CACHE.exists()


def test_sentences_are_labelled_split_and_cut_to_a_vocabulary(served):
    lines = [b"%d caf\xe9 word%d \n" % (i % 2, i % 2) for i in range(20)]
    served(f"{downloads._SENTENCES}/subj.all", b"".join(lines))
    data = corpora.bag_of_words("subj", vocabulary=2)  # word0 and word1 tie, and the first stays
    assert data.y_test.tolist() == [0, 0, 1, 1]
    assert data.x_test.toarray().tolist() == [[1, 0], [1, 0], [1, 1], [1, 1]]


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({}, "bad film good odd"),
        ({"least_count": 2}, "bad film good"),
        ({"least_log_odds": 0.5}, "bad good odd"),
        ({"most": 2}, "bad good"),
    ],
)
def test_only_the_training_texts_choose_the_telling_words(options, kept):
    train = [(0, "bad film")] * 4 + [(1, "good film")] * 3 + [(1, "good film odd")]
    words = ["bad", "film", "good", "odd", "unseen"]
    rows = [(*row, "train") for row in train] + [(0, word, "test") for word in words]
    files.write_whole(files.CACHE / "files/mr.tsv.gz", downloads._tsv(rows))
    x_test = corpora.telling_grams("mr", corpora.Grams(longest=1, **options)).x_test
    assert [words[row] for row in x_test.nonzero()[0]] == kept.split()
    assert x_test.shape[1] == len(kept.split())


@pytest.mark.parametrize(("longest_gram", "telling"), [(2, False), (3, True)])
def test_runs_of_words_reach_the_length_that_is_asked(longest_gram, telling):
    """The two classes have the same words and pairs. Only their triples differ."""
    texts = "a b c a d b e a", "a b e a d b c a"
    rows = [(i % 2, texts[i % 2], "train" if i < 24 else "test") for i in range(26)]
    files.write_whole(files.CACHE / "files/imdb.tsv.gz", downloads._tsv(rows))
    first, second = corpora.imdb_grams(50, longest_gram, n_features=4).x_test.toarray()
    assert (first != second).tolist() == [telling] * 4


def test_filter_planes_find_an_edge_and_learn_nothing_from_the_test_images():
    train = np.random.default_rng(0).integers(256, size=(5, 8, 8), dtype=np.uint8)
    edge = np.zeros((1, 8, 8), np.uint8)
    edge[:, :, 4:] = 255
    x_train, x_test = encodings.filter_planes(train, edge)
    assert np.array_equal(x_train, encodings.filter_planes(train, train)[0])
    planes = x_test.reshape(76, 8, 8)
    assert (planes[:4] == (edge > 0)).all()
    # A true convolution flips Sobel's kernel, so a rise to the right gives a negative response.
    assert planes[9:13, 4, :7].tolist() == [[0, 0, 0, 1, 1, 0, 0]] * 4
    assert not planes[4:9, 4, :7].any()


def test_a_named_folder_is_never_made_up_for_by_a_download(served, tmp_path, monkeypatch):
    serve_xor(served)
    monkeypatch.setenv("TMKIT_DATA", str(tmp_path))
    with pytest.raises(BenchmarkError, match=r"noisy_xor\.npz is missing"):
        files.data_path("noisy_xor.npz")
