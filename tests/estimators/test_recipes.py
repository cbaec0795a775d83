import json

import numpy as np
import pytest

from tmkit import ConfigError
from tmkit.encoders import TextEncoder
from tmkit.sklearn import TsetlinComposite, TsetlinRegressor, recipe
from tmkit.sklearn._recipes import SHIPPED

SHAPES = {"mnist": (28, 28), "fashion_mnist": (28, 28), "cifar10": (32, 32, 3), "imdb": None}


def written(folder, text, name="mine.toml"):
    (folder / name).write_text(text)
    return recipe(folder / name)


@pytest.mark.filterwarnings("ignore::tmkit.sklearn.TuningWarning")
@pytest.mark.parametrize("name", SHAPES)
def test_a_shipped_recipe_fits_data_of_its_kind(name):
    assert {path.stem for path in SHIPPED.iterdir()} == set(SHAPES)
    model, y = recipe(name), np.arange(12) % 2
    for _, each in getattr(model, "members", [(name, model)]):
        each.set_params(n_clauses=4, epochs=1)
    if SHAPES[name]:
        X = np.random.default_rng(0).integers(0, 256, (12, *SHAPES[name]), np.uint8)
    else:
        X = ["not a good film", "a very good film"] * 6
    assert model.fit(X, y).predict_proba(X).shape == (12, 2)


def test_members_take_what_they_share_key_by_key(tmp_path):
    text = """
        random_state = 4
        [every_member]
        epochs = 3
        encoder = { type = "TextEncoder", ngram_range = [1, 3] }
        config.bank = { type = "fuzzy", LF = 5 }
        [members.b]
        encoder.min_count = 2
        config.bank.L = 9
        [members.a]
        epochs = 1
        encoder = "TableEncoder"
        config.bank = { type = "sparse" }
    """
    model = written(tmp_path, text)
    assert isinstance(model, TsetlinComposite)
    (first, b), (_, a) = model.members
    assert (first, model.random_state, b.epochs, a.epochs) == ("b", 4, 3, 1)
    assert b.encoder.get_params() == TextEncoder(ngram_range=(1, 3), min_count=2).get_params()
    assert b.config == {"bank": {"type": "fuzzy", "LF": 5, "L": 9}}
    assert (type(a.encoder).__name__, a.config) == ("TableEncoder", {"bank": {"type": "sparse"}})


def test_json_and_encoders_within_encoders(tmp_path):
    kinds = {"id": "drop", "note": {"type": "TextEncoder", "max_features": None}}
    table = {"type": "TsetlinRegressor", "y_range": [0, 5]}
    table["encoder"] = {"type": "TableEncoder", "kinds": kinds}
    model = written(tmp_path, json.dumps(table), "mine.json")
    assert isinstance(model, TsetlinRegressor)
    assert model.encoder.kinds["note"].max_features is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("epochs = ", "cannot be read as TOML"),
        ('type = "os.system"', "type cannot be 'os.system'.*TsetlinComposite"),
        ('encoder = "from_dict"', "encoder.type cannot be 'from_dict'"),
        ("encoder.n_bits = 3", "encoder.type is missing"),
        ("encoder = 3", "encoder must be a table"),
        ('encoder = { type = "ImageEncoder", n_bit = 3 }', "no parameter 'n_bit'.*'n_bits'"),
        ('encoder = { type = "ImageEncoder", n_bits = 0 }', "cannot take 0 for n_bits"),
        ("n_clause = 3", "Did you mean 'n_clauses'"),
        ("epochs = 0", "epochs must be"),
        ("refit = 'no'", "refit must be"),
        ("config.bank.LF = 3", "no option 'LF'"),
        ("[members.a]\ns = 'high'", "member 'a': bank.s"),
        ("[members.a]\ntype = 'TsetlinRegressor'", "member 'a': type cannot be"),
        ("epochs = 3\n[members.a]", "A composite has no parameter 'epochs'"),
        ("relearn = 3\n[members.a]", "relearn must be"),
        ("[[members]]\nepochs = 3", "members must be a table"),
        ("type = 'TsetlinComposite'", "needs members"),
    ],
)
def test_a_bad_recipe_is_refused_with_its_name_and_the_cause(text, message, tmp_path):
    with pytest.raises(ConfigError, match=rf"mine\.toml.*{message}"):
        written(tmp_path, text)


def test_unknown_recipes(tmp_path):
    with pytest.raises(ConfigError, match="Did you mean 'cifar10'"):
        recipe("CIFAR-10")
    with pytest.raises(FileNotFoundError):
        recipe(tmp_path / "absent.toml")


def test_a_recipe_augments_and_its_wrong_augmentation_is_refused(tmp_path):
    text = (
        "[every_member]\naugment = { mirror = true }\n[members.a]\naugment.shift = 2\n[members.b]"
    )
    found = [member.augment for _, member in written(tmp_path, text).members]
    assert found == [{"mirror": True, "shift": 2}, {"mirror": True}]
    with pytest.raises(ConfigError, match=r"member 'b'.*mirorr"):
        written(tmp_path, f"{text}\naugment.mirorr = true")
