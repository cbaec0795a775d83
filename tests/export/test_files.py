"""Names, linking, files, refusals and `tmkit export`."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest

import tmkit
from tests.support.command_line import Run, refusal
from tests.support.exports import (
    QUICKLY_TRAINED,
    assert_exact,
    compile_c,
    run_c,
    run_onnx,
    scramble,
)
from tests.support.machines import small_machine
from tmkit import ConfigError, NotFittedError
from tmkit.encoders import CategoryEncoder
from tmkit.export import to_c, to_onnx
from tmkit.export._c import syntax
from tmkit.sklearn import TsetlinClassifier

pytestmark = QUICKLY_TRAINED

AWKWARD = [
    *(
        '"',
        "\\",
        'a\\"; b',
        "*/ x /*",
        "//",
        "??/",
        "??=??)",
        "a\\\nb",
        "a\r\n#error b",
        "é1",
        "日本",
    ),
    *("%s", "$p ${P}", "\u202ex", "int", "INT", "NULL", "errno", "class", "uint8_t", "2nd", "_"),
    *("votes", "votes_", "prediction", "constant_0", "x" * 5000, "é" * 2100),
]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    return Run(capsys)


def test_any_text_serves_as_a_name_a_category_and_a_label():
    count = len(AWKWARD)
    x = pd.DataFrame({name: np.roll(np.array(AWKWARD, object), 1) for name in AWKWARD[:2]})
    x = x.join(pd.DataFrame(np.eye(count), columns=AWKWARD).iloc[:, 2:]).assign(**{"": x.index % 2})
    model = TsetlinClassifier(n_clauses=count * 2, epochs=1, encoder=CategoryEncoder(), refit=False)
    scramble(model.fit(x, AWKWARD).machine_, 1)
    assert_exact(model, x)

    source = to_c(model, "model.c")
    assert max(map(len, source.splitlines())) < 4096
    Path("main.c").write_text(
        '#include <errno.h>\n#include <stdio.h>\n#include "model.c"\nint main(void) {\n'
        'for (int k = 0; k < MODEL_N_OUTPUTS; k++) printf("%s%c", model_labels[k], 0); }'
    )
    compile_c("main.c", "-o", "main", cwd=".")
    assert subprocess.check_output("./main").decode().split("\0")[:-1] == sorted(AWKWARD)
    exported = to_onnx(model)
    assert json.loads(exported.metadata_props[0].value) == sorted(AWKWARD)
    assert {"votes_", "votes__", "日本", "constant_0"} < {
        each.name for each in exported.graph.input
    }


def test_names_stay_in_their_place():
    rng, characters = np.random.default_rng(0), np.array([*'aA_2 é*/?"\\\n\0\ud800'], object)
    names = ["".join(rng.choice(characters, rng.integers(7))) for _ in range(500)]
    fields = syntax.fields(names)
    assert len(set(fields)) == len(names)
    assert all(re.fullmatch("[a-z][a-z0-9_]*", field) for field in fields)
    for remark in map(syntax.remark, names):
        assert re.fullmatch(r'"([ !#-)+->@-\[\]-~]|\\[0-7]{3})*"', remark)


def test_two_models_in_one_program():
    x = pd.DataFrame(
        {"Age (years)": [20.0, 30, 60, 70] * 10, "Home": np.repeat(["owned", "rented"], 20)}
    )
    for prefix, y in ("age", np.where(x.iloc[:, 0] > 40, "old", "young")), ("home", x["Home"]):
        to_c(TsetlinClassifier(n_clauses=20).fit(x, y), f"{prefix}.c", prefix=prefix)
    Path("main.c").write_text(
        """
        #include <stdio.h>
        #include "age.c"
        #include "home.c"
        int main(void) {
            age_row first = {.age_years = 70, .home = "rented"};
            home_row second = {.age_years = 20, .home = "\\xe2\\x80 \\xf0"};
            home_predict(&second); /* broken UTF-8 is just an unseen category */
            second.home = "rented";
            printf("%s %s ", age_predict(&first), home_predict(&second));
            printf("%zu", age_classify(&first));
        }
        """
    )
    apart = ["-DAGE_DECLARATIONS_ONLY", "-DHOME_DECLARATIONS_ONLY"]
    compile_c("-O2", "-c", "age.c", "home.c", cwd=".")
    for arguments in [], [*apart, "age.o", "home.o"]:
        compile_c("main.c", *arguments, "-o", "main", cwd=".")
        assert subprocess.check_output("./main") == b"old rented 0"
    with pytest.raises(AssertionError, match="without -ffast-math"):
        compile_c("-ffast-math", "-c", "age.c", cwd=".")


def test_a_file_and_its_machine_give_one_export():
    machine, x, _ = small_machine()
    machine.class_names = ["none", "one", "two"]
    machine.save("model.tmk")
    assert to_c(Path("model.tmk"), "a.c") == to_c(machine) == Path("a.c").read_text()
    assert to_onnx("model.tmk", "a.onnx") == to_onnx(machine) == onnx.load("a.onnx")
    assert_exact(machine, x)


@pytest.mark.parametrize("export", [to_c, to_onnx])
def test_refusals_leave_the_old_file(export, monkeypatch):
    machine, _, _ = small_machine()
    machine.save("model.tmk")
    Path("old").write_text("old")
    for model, error, reason in [
        (tmkit.build({"input": "graph"}), ConfigError, "graph input cannot be exported"),
        (tmkit.build({"input": "segmentation"}), ConfigError, "segmentation input cannot"),
        (tmkit.build({}), NotFittedError, "Call fit first"),
        (TsetlinClassifier(), NotFittedError, "Call fit first"),
        ({}, ConfigError, "not a dict"),
        ("old", ConfigError, "the model itself"),
        ("absent.tmk", FileNotFoundError, "absent.tmk"),
    ]:
        with pytest.raises(error, match=reason):
            export(model, "old")
    with pytest.raises(ConfigError, match="not a regular file"):
        export(machine, ".")

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space left on device: 'old'"):
        export(machine, "old")
    machine.class_names = ["a", "b", "\ud800"]
    with pytest.raises(ConfigError, match="not valid Unicode"):
        export(machine, "old")
    assert (sorted(os.listdir()), Path("old").read_text()) == (["model.tmk", "old"], "old")


@pytest.mark.parametrize("prefix", ["", "2nd", "_a", "a-b", "é", "a\n", "a" * 41, None])
def test_a_prefix_is_an_identifier(prefix):
    with pytest.raises(ConfigError, match="The prefix must be"):
        to_c(small_machine()[0], prefix=prefix)


def test_the_command_line_from_a_table_to_both_exports(run):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"age": rng.integers(18, 80, 100), "home": rng.choice(["own", "rent"], 100)})
    gaps = x.index % 10 == 0
    y = np.where(gaps | (x["age"] > 50) & (x["home"] == "own"), "007", "7")
    x.assign(age=x["age"].mask(gaps, -999), code=y).to_csv("a.csv", index=False)
    run("train a.csv --target code --task classification --missing=-999 --epochs 3 -o a.v1.tmk")
    expected = run("predict a.v1.tmk a.csv")
    assert set(expected) == {"007", "7"}

    assert run("export a.v1.tmk --to c") == []
    assert run.stderr == "Saved the export to a.v1.c\n"
    run("export a.v1.tmk --to onnx --dtype float32 -o b.onnx")
    for gap in np.nan, -999:
        x["age"] = x["age"].mask(gaps, gap)
        assert run_c(Path("a.v1.c").read_text(), x)[1] == expected
        assert run_onnx(onnx.load("b.onnx"), x)[1] == expected
    run("export a.v1.tmk --to c --prefix loans --no-encoder -o b.c")
    assert Path("b.c").read_text() == to_c("a.v1.tmk", prefix="loans", encoder=False)


@pytest.mark.parametrize("kind", ["c", "onnx"])
def test_the_default_output_replaces_only_an_export(kind, run, capsys):
    small_machine()[0].save("sensor.tmk")
    output = Path(f"sensor.{kind}")
    output.write_text("/* Calls the tmkit model. */")
    assert "is not an export" in refusal(f"export sensor.tmk --to {kind}", capsys)
    run(f"export sensor.tmk --to {kind} -o {output}")
    first = output.read_bytes()
    small_machine("regression")[0].save("sensor.tmk")
    run(f"export sensor.tmk --to {kind}")
    assert output.read_bytes() != first


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("model.tmk --to onnx --prefix a", "--prefix does not apply"),
        ("model.tmk --to c --prefix 1", "The prefix must be"),
        ("model.tmk --to c -o model.tmk", "is an input"),
        ("model.tmk --to c -o absent/model.c", "cannot be written"),
        ("model.tmk --to c -o -", "must name a file"),
        ("model.tmk --to c -o model.onnx", "ends in .onnx"),
        ("model.tmk --to c -o graph.tmk", "ends in .tmk"),
        ("model.tmk --to c --dtype float32", "takes bits"),
        ("model.tmk --to onnx", "pip install 'tmkit-engine[onnx]'"),
        ("absent.tmk --to c", "absent.tmk: No such file"),
        ("graph.tmk --to c", "graph input cannot be exported"),
    ],
)
def test_command_line_refusals(line, reason, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    small_machine()[0].save("model.tmk")
    tmkit.build({"input": "graph"}).save("graph.tmk")
    assert reason in refusal(f"export {line}", capsys)
