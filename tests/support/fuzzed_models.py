"""A saved model of any kind, damaged: it is refused with a tmkit error, or else it works."""

import copy
import functools
import io
import json
from contextlib import suppress

import numpy as np

import tmkit
import tmkit_autoencoder
from tests.support.fuzzing import assert_it_works, damage_arrays, damage_bytes, damage_data
from tests.support.paths import MODEL_FILES
from tests.support.sample_models import as_input
from tmkit import interpret
from tmkit.core import model_file
from tmkit.opening import open_model

_REFUSALS = tmkit.ModelFileError, tmkit.TooLargeError
_FOLDERS = "", "estimators", "clause_models", "composites"
_USES = {
    "predict": lambda model, x: model.predict(x),
    "rules": lambda model, x: str(interpret.rules(model)),
    "rules with data": lambda model, x: str(interpret.rules(model, x)),
    "explain": lambda model, x: str(interpret.explain(model, x[:1])),
}


def damaged_model(path, rng, steps):
    """A case for `fuzz`, once it has the `path` to write to."""
    folder = rng.choice([*_FOLDERS, "estimators", "estimators", None])
    if folder is None:
        return _damaged_embedding(path, rng, steps)
    sample = rng.choice(_samples(folder))
    steps.append(str(sample.relative_to(MODEL_FILES)))
    header, arrays, x = _contents(sample)
    if rng.random() < 0.1:
        path.write_bytes(damage_bytes(rng, steps, sample.read_bytes()))
    else:
        header, arrays = copy.deepcopy((header, arrays))
        _damage(rng, steps, header, arrays)
        model_file.write_model(path, header, arrays)
    try:
        model = open_model(path, only_to_predict=rng.random() < 0.2)
    except _REFUSALS:
        return "refused"
    if isinstance(model, tmkit.Machine):
        with suppress(tmkit.ConfigError):  # a policy may check its options only as it learns
            return assert_it_works(model, path)
        return "cannot learn"
    use = "predict"
    if hasattr(model, "save"):  # which the predicting half of an estimator lacks
        steps.append(use := rng.choice(list(_USES)))
        model.save(path)
        open_model(path)
    try:
        _USES[use](model, x)
    except tmkit.TmkitError:
        return "is for other data"
    return "works"


def _damage(rng, steps, header, arrays):
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        if rng.random() < 0.75:
            damage_data(rng, steps, header)
        else:
            damage_arrays(rng, steps, arrays)
    for name in [name for name, array in arrays.items() if array.dtype.kind == "c"]:
        arrays[name] = arrays[name].real  # no file can hold these


@functools.cache
def _samples(folder):
    return sorted(MODEL_FILES.glob(f"format_*/{folder or '.'}/*.safetensors"))


@functools.cache
def _contents(sample):
    x = json.loads(sample.with_suffix(".json").read_text())["x"]
    rows = as_input(x)[:4]
    is_array = isinstance(x, list) and isinstance(rows, list)
    return *model_file.read_model(sample), np.array(rows) if is_array else rows


def _damaged_embedding(path, rng, steps):
    steps.append(kind := rng.choice(["OmniEmbedding", "AutoencoderEmbedding"]))
    content = _saved_embedding(kind, path)
    if rng.random() < 0.3:
        path.write_bytes(damage_bytes(rng, steps, content))
    else:
        arrays = dict(np.load(io.BytesIO(content)))
        header = json.loads(arrays.pop("header").tobytes())
        _damage(rng, steps, header, arrays)
        with path.open("wb") as file:
            np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    try:
        embedding = tmkit_autoencoder.load(path)
    except _REFUSALS:
        return "refused"
    for word in embedding.words_:
        with suppress(tmkit.DataError):
            assert all(np.isfinite(score) for _, score in embedding.nearest(word))
            embedding.clauses(word)
    embedding.save(path)
    assert tmkit_autoencoder.load(path).words_ == embedding.words_
    return "works"


@functools.cache
def _saved_embedding(kind, path):
    texts = ["drink tea", "pour tea", "drive cars", "park cars"]
    settings = {"n_clauses": 4, "examples_per_word": 20, "accumulation": 2}
    getattr(tmkit_autoencoder, kind)(**settings).fit(texts).save(path)
    return path.read_bytes()
