import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import tmkit
from tests.support.image_files import bars, saved, write_classes
from tests.support.machines import assert_same_state
from tmkit.sklearn import TsetlinClassifier, load

IMAGES, LABELS = bars(60, colour=True)
CONFIG = {"input": {"type": "conv", "patch_size": [4, 4]}, "bank": {"n_clauses": 20}}
TRAIN = "train d --config c.json --epochs 10"


@pytest.fixture(autouse=True)
def _folder_with_inputs(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("c.json").write_text(json.dumps(CONFIG))


def test_from_a_folder_to_predictions_and_their_reasons(run, refuse):
    write_classes("d", IMAGES[:56], LABELS[:56])
    run(f"{TRAIN} --test-size 0 --top 1")
    assert "Read 56 images at 16 x 12 pixels, in colour." in run.stderr
    found = tmkit.read_images("d")
    in_python = TsetlinClassifier(config=CONFIG, epochs=10).fit(found.images, found.labels)
    assert_same_state(load("model.tmk").machine_, in_python.machine_)

    saved("=a,b.JPG", Image.fromarray(IMAGES[56]).resize((160, 120)))
    saved("new/1.png", Image.fromarray(IMAGES[57]).convert("L"))
    saved(os.fsdecode(b"new/deeper/\xe9.png"), IMAGES[58])
    lines = [
        "file,class",
        '"\'=a,b.JPG",across',
        "new/1.png,upright",
        r"new/deeper/\xe9.png,across",
    ]
    assert run("predict model.tmk =a,b.JPG new") == lines
    said = json.loads(run("predict model.tmk --json --probabilities d")[0])
    assert said["files"] == list(map(str, found.paths))
    assert said["probabilities"] == in_python.predict_proba(found.images).tolist()

    reasons = run("explain model.tmk new/1.png --picture why.png")
    assert reasons[0] == "new/1.png"
    assert reasons[1].startswith("Prediction: upright")
    with Image.open("why.png") as picture:
        assert len(picture.getcolors(1 << 24)) > 100
    assert json.loads(run("explain model.tmk new --row 1 --json")[0])["file"] == "new/1.png"
    assert "support" in run("rules model.tmk d --top 1")[0]
    assert "images: 16 x 12 pixels, in colour" in run("info model.tmk")

    Path("t.csv").write_text("a,b\n1,2\n")
    for line, message in {
        "predict model.tmk t.csv": "Give it image files",
        "predict model.tmk new t.csv": "t.csv is damaged, or in a format",
        "predict model.tmk lost.png": "lost.png cannot be opened",
        "predict model.tmk new --keep id": "--keep does not apply",
        "explain model.tmk new": "Give one image of new",
        "explain model.tmk new/1.png --picture new/1.png": "is an input",
        "explain model.tmk new --row 1 --picture new/1.png": "is an input",
        "explain model.tmk new/1.png --picture why.txt": "must end in",
    }.items():
        assert message in refuse(line)


def test_a_model_that_learned_from_arrays(run):
    x = np.moveaxis(IMAGES, 3, 1) / 255
    model = TsetlinClassifier(config=CONFIG, epochs=3).fit(x, (LABELS == "across") * 7)
    model.save("m.tmk")
    write_classes("d", IMAGES, ["any"] * len(IMAGES))
    said = json.loads(run("predict m.tmk d --json --probabilities")[0])
    assert said["predictions"] == model.predict(x).tolist()
    assert said["probabilities"] == model.predict_proba(x).tolist()


@pytest.mark.parametrize(
    ("train", "test", "others"),
    [
        ("train", "test", ["val/across"]),
        ("set/Train", "set/valid", ["set/test"]),
        ("seg_train/seg_train", "seg_test/seg_test", ["seg_pred"]),
    ],
)
@pytest.mark.filterwarnings("default::UserWarning")
def test_a_folder_with_its_own_test_images(train, test, others, run, refuse):
    write_classes(f"d/{train}", IMAGES[:50], LABELS[:50])
    write_classes(f"d/{test}", IMAGES[50:].repeat(3, axis=1), LABELS[50:])
    write_classes("d", IMAGES[:1], others)
    said = json.loads(run(f"{TRAIN} --size 10x8 --grey --top 0 --json")[0])
    assert "at 10 x 8 pixels, in grey" in run.stderr
    assert f"Left out d/{others[0].removesuffix('/across')}," in run.stderr
    assert said["classes"] == ["across", "upright"]
    assert (said["rows"]["train"], said["rows"]["test"]) == (50, 10)
    assert said["scores"]["accuracy"] >= 0.9
    assert "has its own test images" in refuse(f"{TRAIN} --cv 2")


def test_refusals(run, refuse):
    write_classes("d", IMAGES[:4], LABELS[:4])
    write_classes("one", IMAGES[:1], LABELS[:1])
    write_classes("flat", IMAGES[:2], ["train", "test"])
    Path("t.csv").write_text("a,b\n" + "1,x\n2,y\n" * 5)
    run("train t.csv --target b --top 0")
    for line, message in {
        "train one": "only the class 'across'",
        "train d/across": "no folders of them",
        "train d/across/00.png": "is one image",
        "train flat": "each needs a folder for each class",
        "train d --target class": "--target does not apply",
        "train d --task regression": "Folders name classes",
        "train t.csv --target b --size 8": "--size does not apply",
        "predict model.tmk d": "does not read image files",
        "predict model.tmk t.csv t.csv": "Give one data file",
    }.items():
        assert message in refuse(line)
