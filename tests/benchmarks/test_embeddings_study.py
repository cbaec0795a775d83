"""The comparison of word embeddings."""

from asv_bench.studies import records
from asv_bench.studies.embeddings import command, data
from tmkit_autoencoder import AutoencoderEmbedding, OmniEmbedding


def test_the_record_is_of_the_defaults():
    record = records.read(command.RECORDS / "scores.json")
    for embedding in AutoencoderEmbedding(), OmniEmbedding():
        assert record[embedding.kind]["settings"] == embedding.settings.model_dump()


def test_a_score_by_hand(tmp_path, monkeypatch):
    monkeypatch.setenv("TMKIT_DATA", str(tmp_path))
    (tmp_path / "wordsim").mkdir()
    (tmp_path / "wordsim" / data.SETS["MEN"]).write_text("A b 1\na c 2\na a 9\na z 9\na d 3\n")
    pairs = data.known_pairs("MEN", "abcd")
    assert data.words_of([pairs]) == list("abcd")
    # Two of three ranks are swapped: 1 - 6 * 2 / (3 * 8).
    assert data.score(pairs, lambda _, other: "bdc".index(other)) == 0.5
