"""Word embeddings: from text to examples, the learning rule, and reading and saving the result."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import tmkit
from tests.support.machines import assert_same_state
from tmkit import ConfigError, DataError, ModelFileError
from tmkit.plugin import ONE, Margin, draws, to_chance
from tmkit.testing import check_layer
from tmkit_autoencoder import (
    AutoencoderEmbedding,
    Corpus,
    OmniEmbedding,
    WordClause,
    base,
    examples,
    load,
    sentences,
)

KINDS = pytest.mark.parametrize("cls", [AutoencoderEmbedding, OmniEmbedding])
# Each word has one partner, and never occurs without it.
PARTNERS = "Cat dog. Tea milk. Sun moon. Bus car."


def random_corpus(n_words=70, n_documents=40):
    rows = np.random.default_rng(0).random((n_documents, n_words)) < 0.15
    return Corpus([[f"w{at}" for at in np.flatnonzero(row)] for row in rows])


def small(cls, **settings):
    return cls(6, **{"T": 8, "s": 2.5, "accumulation": 3, "examples_per_word": 25} | settings)


def arrays_of(embedding):
    learned = embedding._learned
    arrays = learned.vectors, learned.weights, learned.clauses.starts, learned.clauses.literals
    return [array.tolist() for array in arrays]


# Text


def test_sentences_by_hand():
    text = "Don\u2019t stop. It's 3.5 m\nCafe\u0301? \u0939\u093f\u0902\u0926\u0940 ... "
    words = [["don't", "stop"], ["it's", "3", "5", "m"], ["cafe\u0301"]]
    assert sentences(text) == [*words, ["\u0939\u093f\u0902\u0926\u0940"]]


def test_corpus_by_hand():
    texts = ["The cat, the dog. The cat!", ["Owl", "cat"], "", "An ant"]
    corpus = Corpus(iter(texts), 3, stop_words=["THE", "an"])
    assert corpus.vocabulary == ["cat", "Owl", "ant"]
    assert corpus.matrix.toarray().tolist() == [[1, 0, 0], [1, 0, 0], [1, 1, 0], [0, 0, 1]]
    assert corpus.counts.tolist() == [3, 1, 1]
    assert corpus.features_of(["ANT", "Owl", "ant"]).tolist() == [2, 1]
    assert Corpus(pd.Series(texts), min_count=2).vocabulary == ["cat", "the"]


# Examples


def plain_example(rows, features, accumulation, seed, t):
    """The word, whether it is present, and the union."""
    word = int(draws.below(draws.stream(seed, 5, t), len(features)))
    present = draws.below(draws.stream(seed, 71_001, t), 2) == 1
    fitting = np.flatnonzero(rows[:, features[word]] == present)
    union = np.zeros(rows.shape[1], bool)
    for key in draws.stream(seed, 71_002, t, np.arange(accumulation)):
        if present:
            document = fitting[draws.below(key, len(fitting))]
        elif (document := draws.below(key, len(rows))) not in fitting:
            document = fitting[draws.below(draws.derive(key, 71_003), len(fitting))]
        union |= rows[document]
    return word, present, union


@pytest.mark.parametrize("words_per_entry", [0, 1 << 20], ids=["listed", "packed"])
def test_examples_equal_plain_ones(words_per_entry, monkeypatch):
    monkeypatch.setattr(examples, "_WORDS_PER_ENTRY", words_per_entry)
    monkeypatch.setattr(examples, "_CACHED_BYTES", 120)
    rows = np.random.default_rng(1).random((12, 70)) < 0.1
    rows[:, 3], rows[:, 69], rows[::2, 0] = np.arange(12) != 7, np.arange(12) == 11, True
    features = np.array([0, 69, 3, 0])
    sampler = examples.Sampler(csr_array(rows), features, 3)
    for counters in np.arange(100, 180), *np.arange(6)[:, None]:
        bits, labels = sampler.examples(9, counters, range(1, 4))
        for t, row, label in zip(counters, bits.unpack(), labels, strict=True):
            word, present, union = plain_example(rows, features[1:], 3, 9, t)
            assert (label, row.tolist()) == (word if present else 3, union.tolist())
            assert row[features[1 + word]] == present


# The rule


def plain_machine(rows, features, settings, seed):
    """The states and weights that the rule in docs/internals/variants.md gives."""
    n, clauses = rows.shape[1], np.arange(settings.n_clauses)
    states = np.full((len(clauses), 2 * n), 127)
    states[:, n:] *= settings.negated_literals
    keys = draws.stream(seed, 2, np.arange(len(features)))[:, None]
    weights = np.where(draws.happens(keys, clauses, ONE // 2), 1, -1)
    for t in range(len(features) * settings.examples_per_word):
        word, present, union = plain_example(rows, features, settings.accumulation, seed, t)
        true, moves = np.r_[union, ~union], np.arange(2 * n) % n != features[word]
        moves[features[word]] = len(features) > 1 and not present
        moves[n:] &= settings.negated_literals
        included, toward = states >= 128, 1 if present else -1
        fired = ~(included & ~true & moves).any(axis=1)
        level = Margin.of(settings.T).levels(np.array([weights[word] @ fired]))
        chosen = draws.happens(draws.stream(seed, 6, t, word), clauses, ONE - toward * level >> 1)
        for j in clauses[chosen]:
            if (weights[word, j] >= 0) == present:
                key, forget = draws.stream(seed, 7, t, word, j), to_chance(1 / settings.s)
                hit = draws.literal_hits(key, np.arange(2 * n), forget)
                grows = fired[j] and included[j].sum() <= settings.max_included_literals
                states[j] += moves * np.where(true & grows, 1, -1 * hit)
            elif fired[j]:
                states[j] += moves & ~true & ~included[j]
            weights[word, j] += toward * fired[j]
        states = states.clip(0, 255)
    return states, weights


@pytest.mark.parametrize("negated_literals", [False, True])
def test_the_autoencoder_equals_a_plain_one(negated_literals):
    corpus = random_corpus()
    fitted = small(AutoencoderEmbedding, negated_literals=negated_literals, seed=3)
    fitted.fit(corpus, ["w9", "w2", "w66"])
    features = corpus.features_of(fitted.words_)
    states, weights = plain_machine(corpus.matrix.toarray(), features, fitted.settings, 3)
    assert (states >= 128).any()
    assert fitted._learned.clauses.mask().tolist() == (states >= 128).tolist()
    assert fitted._learned.weights.tolist() == weights.tolist()
    a, b, _ = vectors = np.maximum(weights, 0)
    assert fitted.vectors_.tolist() == vectors.tolist()
    assert fitted.similarity("w9", "w2") == pytest.approx(a @ b / np.sqrt((a @ a) * (b @ b)))


def test_omni_equals_a_plain_one():
    corpus, vectors = random_corpus(), []
    fitted = small(OmniEmbedding, s=1, seed=3).fit(corpus, ["w9", "w2", "w66"])
    for feature in (features := corpus.features_of(fitted.words_)):
        seed = int(draws.stream(3, 71_004, feature))
        states, weights = plain_machine(corpus.matrix.toarray(), [feature], fitted.settings, seed)
        plain, negated = np.hsplit(states[weights[0] > 0], 2)
        vectors.append(((plain - negated).mean(axis=0) / 2).astype(int))
    assert fitted.vectors_.tolist() == np.array(vectors).tolist()
    centred = (vectors - np.mean(vectors, axis=0))[:, features]
    assert fitted.similarity("w9", "w2") == pytest.approx((centred[0, 1] + centred[1, 0]) / 2)


@KINDS
def test_cpu_equals_reference_and_is_fused(cls, monkeypatch):
    built, build = [], tmkit.build
    monkeypatch.setattr(tmkit, "build", lambda *given: built.append(build(*given)) or built[-1])
    corpus = random_corpus(600)  # wide enough for the kernels to put feedback off
    for backend in "reference", "cpu":
        small(cls, backend=backend, examples_per_word=120).fit(corpus, corpus.vocabulary[5:7])
    half = len(built) // 2
    for reference, cpu in zip(built[:half], built[half:], strict=True):
        assert_same_state(cpu, reference)
        assert cpu.execution.learning.fused


def test_the_policy_conforms():
    config = {"bank": {"n_clauses": 4}, "output": "coalesced", "feedback": "autoencoder"}
    check_layer(config, backends=["cpu"], quick=True)


@KINDS
def test_one_seed_gives_one_model_in_chunks_of_any_size(cls, monkeypatch):
    def fitted(seed):
        return arrays_of(small(cls, seed=seed).fit(random_corpus(), {"w1", "w2", "w3"}))

    first = fitted(1)
    monkeypatch.setattr(base, "_CHUNK_BYTES", 1000)
    assert fitted(1) == first != fitted(2)


# Reading it


@KINDS
def test_a_word_is_told_by_its_partner(cls):
    fitted = cls(40, accumulation=2, examples_per_word=500).fit(PARTNERS)
    for pair in sentences(PARTNERS):
        for word, partner in pair, pair[::-1]:
            nearest = fitted.nearest(word.upper(), 99)
            assert len(nearest) == 7
            assert nearest[0] == (partner, fitted.similarity(partner, word))
            assert fitted.clauses(word)[0].present == (partner,)


def test_omni_by_hand():
    """A clause for "cat" fires on "cat dog" and on nothing else. With s = 1 it raises what is true
    there and lowers the rest, until each literal is at 255 or 0. The word's own stay at 127."""
    fitted = OmniEmbedding(8, T=1e6, max_included_literals=None, accumulation=1)
    fitted.fit("Cat dog. Tea.", ["cat"])
    assert dict(zip(fitted.vocabulary_, fitted.vector("cat"), strict=True)) == {
        "cat": 0,
        "dog": 127,
        "tea": -127,
    }
    (clause,) = fitted.clauses("cat")
    assert clause[1:] == (("dog",), ("tea",))
    assert str(WordClause(3, *clause[1:])) == "+3 dog AND NOT tea"


@KINDS
def test_progress_counts_every_example(cls, capsys):
    small(cls).fit(PARTNERS)
    assert not capsys.readouterr().err
    small(cls).fit(PARTNERS, progress=True)
    assert "200/200" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("texts", "words", "message"),
    [
        ([], None, "corpus is empty"),
        (["", " ... ", []], None, "corpus is empty"),
        (None, None, "list of strings, not a NoneType"),
        (["a", float("nan")], None, "Text 1 is nan"),
        ([["a", 1]], None, "A word is a string, not 1"),
        (pd.DataFrame({"text": ["a"]}), None, "Pass the column"),
        (["one sentence"], None, "Every word is in all 1"),
        ("a b. a c.", ["a"], "'a' is in every document"),
        (PARTNERS, ["cat", "owl"], "8 words lack 'owl'"),
        (PARTNERS, "cat", "list of words"),
        (PARTNERS, [], "words is empty"),
    ],
)
def test_bad_data_is_refused_and_nothing_is_lost(texts, words, message):
    fitted = small(AutoencoderEmbedding).fit(PARTNERS)
    before = arrays_of(fitted)
    with pytest.raises(DataError, match=message):
        fitted.fit(texts, words)
    assert arrays_of(fitted) == before


def test_bad_questions_are_refused():
    with pytest.raises(tmkit.NotFittedError):
        OmniEmbedding().nearest("cat")
    with pytest.raises(ConfigError, match=r"accumulation: .* \(got 0\)"):
        OmniEmbedding(np.int64(4), accumulation=0)
    fitted = small(OmniEmbedding).fit(PARTNERS, ["moon", "cat"])
    assert "Moon" in fitted
    assert "dog" not in fitted
    with pytest.raises(DataError, match=r"'mooon' is not among the 2 .* Did you mean 'moon'"):
        fitted.nearest("mooon")
    with pytest.raises(DataError, match="'dog' has no vector"):
        fitted.similarity("cat", "dog")
    with pytest.raises(ConfigError, match="n must be"):
        fitted.clauses("cat", -1)
    feedback = {"type": "autoencoder", "features": [2]}
    with pytest.raises(ConfigError, match="one of the 2 features"):
        tmkit.build({"feedback": feedback}).fit([[0, 1], [1, 0]], [0, 1])


# Files


@KINDS
def test_a_saved_embedding_is_whole(cls, tmp_path):
    fitted = small(cls).fit(PARTNERS + " Caf\u00e9 tea.")
    (path := tmp_path / "words").touch(0o600)
    fitted.save(path)
    loaded = load(path)
    assert (type(loaded), loaded.settings, loaded.words_) == (cls, fitted.settings, fitted.words_)
    assert arrays_of(loaded) == arrays_of(fitted)
    assert loaded.nearest("caf\u00e9") == fitted.nearest("caf\u00e9")
    assert loaded.clauses("tea") == fitted.clauses("tea")
    assert [each.stat().st_mode & 0o777 for each in tmp_path.iterdir()] == [0o600]


def test_bad_files_are_refused(tmp_path):
    small(OmniEmbedding).fit(PARTNERS).save(path := tmp_path / "words")
    whole = path.read_bytes()
    arrays = dict(np.load(io.BytesIO(whole)))

    def with_arrays(**changes):
        np.savez(file := io.BytesIO(), **arrays | changes)
        return file.getvalue()

    def with_header(**changes):
        header = json.loads(arrays["header"].tobytes()) | changes
        return with_arrays(header=np.frombuffer(json.dumps(header).encode(), np.uint8))

    for content, message in [
        (b"", "not a tmkit embedding"),
        (whole[:-30], "truncated"),
        (whole[:100] + bytes([whole[100] ^ 1]) + whole[101:], "damaged"),
        (with_arrays(weights=np.array([print])), "allow_pickle"),
        (with_arrays(features=arrays["features"] + 1), "do not fit"),
        (with_arrays(vectors=arrays["vectors"][:, 1:]), "no known kind"),
        (with_header(settings={}), "damaged settings"),
        (with_header(format_version=2), "newer tmkit"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ModelFileError, match=message):
            load(path)


def test_lines_of_a_binary_file_are_named_as_bytes():
    with pytest.raises(DataError, match="Text 1 is bytes"):
        Corpus(["some tea", b"some milk"])
