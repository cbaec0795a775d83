"""The example distributions, each built and installed on its own as a stranger's would be."""

import shutil
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

import tmkit
from tests.support.pages import files_of
from tests.support.paths import ROOT
from tests.support.processes import CC, run_with

EXAMPLES = ROOT / "docs" / "examples"

pytestmark = pytest.mark.long  # all of them, so that one worker builds the examples

RANKS = """
        import numpy as np, tmkit
        from tmkit.testing import check_layer
        x = np.random.default_rng(1).random((1600, 10)) < 0.5
        y = x[:, :3].sum(axis=1)
        config = {"bank": {"n_clauses": 40, "s": 3.0}, "output": "ordinal"}
"""


def install(name, tmp_path_factory, examples=EXAMPLES):
    folder = tmp_path_factory.mktemp(name)
    source = shutil.copytree(examples / name, folder / "source")  # pip builds in the source tree
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "install", "--no-index"]
    options = ["--no-build-isolation", "--no-deps", "--no-cache-dir", "--target", folder / "site"]
    subprocess.run([*pip, *options, source], check=True)
    shutil.rmtree(source)
    return folder / "site"


@pytest.fixture(scope="module")
def scalar(tmp_path_factory):
    return install("tmkit-scalar", tmp_path_factory)


@pytest.fixture(scope="module")
def ordinal(tmp_path_factory):
    return install("tmkit-ordinal", tmp_path_factory)


def run(code, *sites, **environment):
    return run_with(code, *sites, PYTHONWARNINGS="error", **environment)


def test_the_package_of_the_tutorial_is_found_once_installed(tmp_path, tmp_path_factory):
    for name, text in files_of(ROOT / "docs/tutorials/plugin.md").items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    site = install("tmkit-sceptical", tmp_path_factory, tmp_path)
    code = "import tmkit; print(tmkit.build({'feedback': 'sceptical'}).config['feedback']['trust'])"
    assert run(code, site) == "2.0"


def test_the_c_backend_needs_only_c99_and_the_header():
    source = EXAMPLES / "tmkit-scalar" / "src" / "tmkit_scalar" / "backend.c"
    strict = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic-errors", "-fsyntax-only"]
    subprocess.run([*CC, *strict, f"-I{tmkit.get_include()}", source], check=True)


def test_the_c_backend_conforms(scalar, shared_folder):
    code = f"""
        import tmkit, tmkit.testing
        from tests.support.reference_runs import reference_run_once
        with reference_run_once({str(shared_folder)!r}):
            tmkit.testing.check_backend("scalar")
        print(tmkit.build({{}}).config["backend"]["type"])
    """
    assert run(code, scalar) == "cpu", "installing it must not change what auto picks"


def test_the_c_backend_says_when_its_table_does_not_fit(scalar):
    code = """
        import tmkit_scalar
        print(tmkit_scalar.ScalarBackend.unavailable())
        tmkit_scalar._table.capsule = lambda: None
        print(tmkit_scalar.ScalarBackend.unavailable())
    """
    assert run(code, scalar).splitlines() == ["None", "it gave no capsule named 'tmkit.backend'."]


def test_the_python_layer_conforms_even_on_the_c_backend(scalar, ordinal):
    code = """
        check_layer(config, x[:20], y[:20], backends=["cpu", "scalar"])
        try:
            check_layer(config, backends=[])
        except tmkit.ConfigError as error:
            print(error)
    """
    assert "Pass x and y" in run(RANKS + code, scalar, ordinal)


def test_the_python_layer_learns_and_its_model_needs_its_plugin(ordinal, tmp_path):
    model, results = str(tmp_path / "ranks.tmk"), str(tmp_path / "ranks.npy")
    train = f"""
        machine = tmkit.build(config)
        machine.fit(x[:600], y[:600], epochs=3)
        machine.save({model!r})
        np.save({results!r}, [machine.predict(x[600:]), y[600:]])
    """
    run(RANKS + train, ordinal)
    predicted, truth = np.load(results)
    assert np.mean(predicted == truth) > 0.8  # the commonest rank has 0.375

    predict = f"        print(*tmkit.load({model!r}, 'reference').predict(x[600:]))"
    assert list(map(int, run(RANKS + predict, ordinal).split())) == predicted.tolist()
    with pytest.raises(tmkit.ModelFileError, match=r"'ordinal'.* pip install .*tmkit-ordinal"):
        tmkit.load(model)


@pytest.mark.skipif(not find_spec("triton"), reason="needs the gpu extra")
def test_the_python_layer_gives_the_same_bits_on_triton(ordinal):
    code = """
        import tests.support.triton.quicker
        small = {"bank": {"n_clauses": 8, "s": 3.0}, "output": {"type": "ordinal", "half_band": 2}}
        check_layer(small, x[:6], y[:6], backends=["cpu", "triton"], quick=True)
    """
    run(RANKS + code, ordinal, TRITON_INTERPRET="1")
