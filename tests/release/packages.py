"""Tests of what `make dist` built, each installed by pip in a new environment, as a user would.

They download libraries and compile tmkit twice, so only `make release-check` runs them. The git
URL names HEAD, so commit first. Nothing here imports tmkit: installed.py does, in those
environments.
"""

import email
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.support import requirements
from tests.support.paths import ROOT

TOOLS = Path(sysconfig.get_path("scripts"))
JOBS = Path(__file__).with_name("installed.py")
SOURCES = "tmkit", "backends", "plugins", "MANIFEST.in", "README.md", "pyproject.toml", "setup.py"


def run(*command, cwd=ROOT, env=None):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    if done.returncode:  # with no traceback, which would show the variables
        pytest.fail(f"{command}\n{done.stdout}{done.stderr}", pytrace=False)
    return done.stdout


def built(pattern):
    (path,) = (ROOT / "dist").glob(pattern)
    return path


class Environment:
    """A virtual environment outside the checkout. Unless it compiles, it has no other programs."""

    def __init__(self, folder, compiles):
        run(sys.executable, "-m", "venv", folder)
        self.folder, self.python = folder, folder / "bin" / "python"
        self.variables = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PYTHON", "OMP_", "TMKIT_", "LD_"))
        }
        if not compiles:
            self.variables |= {"PATH": str(folder / "bin"), "CC": "no-compiler"}
        shutil.copy(JOBS, folder)

    def install(self, *arguments):
        pip = [self.python, "-m", "pip", "install", "--no-compile"]
        run(*pip, *arguments, cwd=self.folder, env=self.variables)
        return self

    def run(self, *arguments, **variables):
        return run(self.python, *arguments, cwd=self.folder, env=self.variables | variables)

    def job(self, *arguments, **variables):
        return self.run(JOBS.name, *arguments, **variables)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """With no extra."""
    environment = Environment(tmp_path_factory.mktemp("wheel"), compiles=False)
    return environment.install("--only-binary", ":all:", built("*.whl"))


@pytest.fixture(scope="module")
def wheel_and_extras(tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("extras"), compiles=False)
    (torch,) = (each for each in requirements.EXTRAS["docs"] if each.startswith("torch"))
    return environment.install("--only-binary", ":all:", f"{built('*.whl')}[plot,torch]", torch)


@pytest.fixture(scope="module")
def results_of_the_wheel(wheel):
    return wheel.job("main_job")


def test_the_sdist_holds_the_sources_and_nothing_else():
    with tarfile.open(built("*.tar.gz")) as archive:
        files = {member.name.partition("/")[2] for member in archive if member.isfile()}
    written_by_setuptools = {name for name in files if ".egg-info/" in name}
    written_by_setuptools |= {"PKG-INFO", "setup.cfg"}
    assert files - written_by_setuptools == set(run("git", "ls-files", *SOURCES).split())


def test_metadata():
    run(TOOLS / "twine", "check", "--strict", built("*.whl"), built("*.tar.gz"))
    with zipfile.ZipFile(built("*.whl")) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
        metadata = email.message_from_string(archive.read(name).decode())
    assert metadata["Name"] == "tmkit-engine"
    assert metadata.get_payload().strip() == (ROOT / "README.md").read_text("utf-8").strip()
    always = [each for each in metadata.get_all("Requires-Dist") if "extra ==" not in each]
    assert always == requirements.PROJECT["dependencies"]


def test_the_wheel_is_manylinux_and_looks_for_libraries_only_in_itself(tmp_path):
    assert "manylinux_2_" in built("*.whl").name
    shutil.unpack_archive(built("*.whl"), tmp_path, "zip")
    paths = {run(TOOLS / "patchelf", "--print-rpath", file) for file in tmp_path.rglob("*.so*")}
    assert set("".join(paths).split()) == {"$ORIGIN/../tmkit_engine.libs"}


@pytest.mark.parametrize(
    ("platform", "kinds"),
    [
        ("linux", ["manylinux_x86_64", "manylinux_aarch64"]),
        ("macos", ["macosx_x86_64", "macosx_arm64"]),
    ],
)
def test_cibuildwheel_would_build_for_every_python(platform, kinds):
    listed = run(TOOLS / "cibuildwheel", "--print-build-identifiers", "--platform", platform)
    minors = re.findall(r"Python :: 3\.(\d+)", str(requirements.PROJECT["classifiers"]))
    assert set(listed.split()) == {f"cp3{minor}-{kind}" for minor in minors for kind in kinds}


def test_every_instruction_set_gives_the_same_files(wheel, results_of_the_wheel):
    *lower, chosen = wheel.job("levels").split()
    assert f"SIMD: {chosen}" in wheel.run("-m", "tmkit", "info")
    for level in lower:
        assert f"SIMD: {level}" in wheel.run("-m", "tmkit", "info", TMKIT_SIMD=level)
        assert wheel.job("main_job", TMKIT_SIMD=level) == results_of_the_wheel


@pytest.mark.parametrize("source", ["sdist", "git"])
def test_a_build_from_source_gives_the_same_files(source, results_of_the_wheel, tmp_path):
    commit = run("git", "rev-parse", "HEAD").strip()
    requirement = built("*.tar.gz") if source == "sdist" else f"git+{ROOT.as_uri()}@{commit}"
    environment = Environment(tmp_path, compiles=True).install(requirement)
    assert environment.job("main_job") == results_of_the_wheel


def test_the_wheel_runs_threads_from_its_own_libgomp(wheel):
    wheel.job("own_threads", OMP_NUM_THREADS="2")


def test_the_wheel_passes_the_conformance_suite(wheel):
    wheel.run("-m", "tmkit.testing", "--quick", "cpu")


@pytest.mark.parametrize("job", ["composite", "recipe", "embedding"])
def test_features_that_need_no_extra(job, wheel):
    wheel.job(job)


@pytest.mark.parametrize("job", ["report", "trainer"])
def test_features_of_the_extras(job, wheel_and_extras):
    wheel_and_extras.job(job)


@pytest.mark.parametrize("order", ["tmkit_cpu torch sklearn", "sklearn torch tmkit_cpu"])
def test_three_openmp_libraries_share_a_process(order, wheel, wheel_and_extras):
    together = wheel_and_extras.job("beside_others", *order.split(), OMP_NUM_THREADS="2")
    assert together == wheel.job("large_machine", OMP_NUM_THREADS="1")
