import json
from pathlib import Path

import numpy as np
import pytest

import tmkit
from tests.support.image_files import bars, write_classes
from tmkit.sklearn import load, recipe

VIEWS = """
every_member = { n_clauses = 10, epochs = 50, config.input = { type = "conv", patch_size = 4 } }
members.edges.encoder = "EdgeEncoder"
members.tones.encoder = "ImageEncoder"
"""
COLUMNS = """
every_member = { n_clauses = 10, epochs = 3, refit = false }
members.size.encoder = { type = "TableEncoder", kinds = { code = "drop" } }
members.code.encoder = { type = "TableEncoder", kinds = { size = "drop" } }
"""


@pytest.fixture(autouse=True)
def _in_a_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.mark.filterwarnings("ignore::tmkit.sklearn.TuningWarning")
def test_a_composite_of_views(run, refuse):
    write_classes("d", *bars(40))
    Path("r.toml").write_text(VIEWS)
    lines = run("train d --recipe r.toml --epochs 3 --seed 5 --test-size 0")
    assert [line.split(":")[0] for line in lines[-2:]] == ["edges", "tones"]
    found = tmkit.read_images("d")
    model = recipe("r.toml").set_params(random_state=5, edges__epochs=3, tones__epochs=3)
    model.fit(found.images, found.labels)
    for flag, each in ("", model), ("--member tones", model.members_["tones"]):
        said = json.loads(run(f"predict model.tmk d --json --probabilities {flag}")[0])
        assert said["probabilities"] == each.predict_proba(found.images).tolist()
    assert run("predict model.tmk d/across/00.png") == ["file,class", "d/across/00.png,across"]
    reasons = run("explain model.tmk d/across/00.png --label upright --picture why.svg")
    assert reasons[-1].endswith("log-odds of upright over across in all")
    assert "<svg" in Path("why.svg").read_text()
    assert run("info model.tmk")[-2].startswith("member 'edges': a share of")
    assert len(run("rules model.tmk --member edges --top 2")) == 3
    for line, message in {
        "rules model.tmk": "Choose one with --member",
        "export model.tmk --to c": "Choose one with --member",
        "rules model.tmk --member edge": "Did you mean 'edges'?",
        "train d --recipe r.toml --report r.html": "--report does not apply",
        "train d --recipe r.toml --config c.json": "--config does not apply",
        "train d --recipe r.toml --task regression": "the recipe is for classification",
        "train d --recipe r.toml -o r.toml": "is an input",
        "train d --recipe minst": "Did you mean 'mnist'?",
    }.items():
        assert message in refuse(line)


@pytest.mark.filterwarnings("ignore::tmkit.sklearn.TuningWarning")
def test_members_that_read_different_columns(run):
    Path("t.csv").write_text("size,code,y\n" + "1,p,a\n2,p,a\n?!,q,b\n9,q,b\n" * 10)
    Path("r.toml").write_text(COLUMNS)
    said = json.loads(run("train t.csv --target y --recipe r.toml --missing ?! --json")[0])
    assert [each["member"] for each in said["members"]] == ["size", "code"]
    Path("new.csv").write_text("code,size\np,1\nq,9\n")
    assert run("predict model.tmk new.csv") == ["a", "b"]


def test_a_recipe_of_one_estimator_sets_the_task(run, refuse):
    np.savez("d.npz", x=np.arange(40.0)[:, None], y=np.arange(40) // 10)
    Path("r.json").write_text('{"type": "TsetlinRegressor", "n_clauses": 8, "epochs": 2}')
    assert "regression" in run("train d.npz --recipe r.json --max-rules 3")[0]
    assert (load("model.tmk").n_clauses, load("model.tmk").max_rules) == (8, 3)
    assert "is not a composite" in refuse("info model.tmk --member a")


def test_a_recipe_for_another_kind_of_data(refuse):
    write_classes("d", *bars(4))
    Path("t.csv").write_text("a,y\n1,p\n2,q\n")
    assert "imdb is for tables or text, and d holds images" in refuse("train d --recipe imdb")
    assert "for images, and t.csv holds a table" in refuse("train t.csv --target y --recipe mnist")
