"""A wheel, an sdist and a git URL each install outside the checkout and train to the same bits."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import numpy as np
import pytest

import tmkit
from tests.support import requirements
from tests.support.machines import assert_same_state, xor_data
from tests.support.paths import ROOT

PIP = [sys.executable, "-m", "pip"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]

# The last -O wins. The log keeps the flags that a user's compiler would have got. A source is
# compiled once for both builds, if it is the same after preprocessing and has no OpenMP pragma.
COMPILER = """#!/bin/sh
echo "$@" >> {log}
quickly="-O0 -Dalways_inline=unused"
{refusal}
case " $* " in *" -c "*) ;; *) exec {compiler} "$@";; esac
for argument; do [ "$last" = -o ] && object=$argument; last=$argument; done
set -e
{compiler} "$@" $quickly -E -P
kept={objects}/$(cksum < "$object" | tr ' ' _).o
grep -q "pragma omp" "$object" && exec {compiler} "$@" $quickly
[ -f "$kept" ] && exec cp "$kept" "$object"
{compiler} "$@" $quickly
cp "$object" "$kept.$$" && mv "$kept.$$" "$kept"
"""
NO_OPENMP = 'case " $* " in *" -fopenmp "*) echo "unknown option -fopenmp" >&2; exit 1;; esac'


def run(*command, cwd, **variables):
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def quick_compiler(folder, shared_folder, refusal=""):
    wrapper, log = folder / "cc", shlex.quote(str(folder / "cc.log"))
    compiler = os.getenv("CC", sysconfig.get_config_var("CC"))
    objects = shlex.quote(str(shared_folder))
    wrapper.write_text(
        COMPILER.format(log=log, objects=objects, refusal=refusal, compiler=compiler)
    )
    wrapper.chmod(0o755)
    return str(wrapper)


@pytest.fixture
def source(tmp_path):
    """A copy of the checkout, with the litter of a developer's own build left in."""
    skipped = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "venv")
    return shutil.copytree(ROOT, tmp_path / "source", ignore=skipped)


def install_and_train(requirement, folder, **variables):
    """Returns what the installed `tmkit info` prints."""
    site = folder / "site"
    places = ["--no-compile", "--target", site, "--cache-dir", folder / "cache"]
    run(*PIP, "install", *OFFLINE, *places, requirement, cwd=folder, **variables)

    # With -S, the hook of the editable install is not loaded, so the checkout is out of reach.
    def installed(*arguments):
        path = os.pathsep.join([str(site), sysconfig.get_path("purelib")])
        return run(sys.executable, "-S", *arguments, cwd=folder, PYTHONPATH=path, **variables)

    assert installed("-c", "import tmkit; print(tmkit.get_include())").startswith(str(site))
    x, y = xor_data(300, n_features=70)
    np.savez(folder / "data.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    (folder / "c.toml").write_text('[backend]\ntype = "cpu"\nthreads = 2\n[bank]\nn_clauses = 20\n')
    installed(
        site / "bin/tmkit", "train", "data.npz", "--config", "c.toml", "--epochs", "2", "--no-refit"
    )
    trained = tmkit.load(folder / "model.tmk")
    expected = tmkit.build(trained.config, "reference")
    expected.fit(x, y, epochs=2)
    assert_same_state(trained, expected)

    info = installed("-m", "tmkit", "info")
    assert "backend cpu: ready" in info
    return info


def files_that_belong_in_the_wheel(source):
    packages = [source / "tmkit", *source.glob("backends/tmkit_*"), *source.glob("plugins/tmkit_*")]
    files = {"tmkit/include/tmkit_abi.h", "tmkit/interpret/report.html"}
    files |= {str(path.relative_to(source)) for path in source.glob("tmkit/sklearn/recipes/*")}
    for package in packages:
        files.add(f"{package.name}/py.typed")
        for path in package.rglob("*.py*"):
            name = path.relative_to(package.parent)
            if path.suffix == ".py":
                files.add(str(name))
            elif path.suffix == ".pyx":
                extension = sysconfig.get_config_var("EXT_SUFFIX")
                files |= {str(name.with_suffix(".pyi")), str(name.with_suffix(extension))}
    return files


def commit_all(source):
    """Returns a URL of the commit. It holds the litter too, which a wheel must leave out."""
    settings = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    shutil.copy(ROOT / ".gitignore", source)
    litter = [*source.rglob("*.so"), *source.rglob("__pycache__")]
    steps = (
        ["init"],
        ["add", "."],
        ["add", "--force", ".gitignore", *litter],
        ["commit", "-m", "Test"],
    )
    for arguments in steps:
        run("git", *author, *arguments, cwd=source, **settings)
    return f"git+{source.as_uri()}@{run('git', 'rev-parse', 'HEAD', cwd=source).strip()}"


@pytest.mark.long
def test_git_url_and_wheel(source, tmp_path, shared_folder):
    """One build serves both: pip keeps the wheel that it makes of a commit."""
    install_and_train(commit_all(source), tmp_path, CC=quick_compiler(tmp_path, shared_folder))
    (wheel,) = tmp_path.glob(f"cache/**/tmkit_engine-{tmkit.__version__}-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        files = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert files == files_that_belong_in_the_wheel(source)

    calls = [line.split() for line in (tmp_path / "cc.log").read_text().splitlines()]
    kernels = [call for call in calls if "-c" in call and any("kernels/" in a for a in call)]
    assert {[a for a in call if a.startswith("-O")][-1] for call in kernels} == {"-O3"}
    assert not [a for call in calls for a in call if a.endswith("=native")]

    shutil.rmtree(source)
    shutil.rmtree(tmp_path / "site")
    install_and_train(wheel, tmp_path)


@pytest.mark.long
def test_sdist_with_a_compiler_that_lacks_openmp(source, tmp_path, shared_folder):
    run(sys.executable, "-m", "build", "--sdist", "--no-isolation", "-o", tmp_path, cwd=source)
    (sdist,) = tmp_path.glob("*.tar.gz")
    shutil.rmtree(source)
    compiler = quick_compiler(tmp_path, shared_folder, NO_OPENMP)
    info = install_and_train(sdist, tmp_path, CC=compiler, OMP_NUM_THREADS="3")
    assert "OpenMP: missing" in info
    assert "threads: 3\n" in info


def test_each_library_of_a_user_has_a_minimum_and_is_installed_for_development():
    for_users = requirements.to_run(*requirements.EXTRAS.keys() - {"dev", "docs", "test"})
    assert [each for each in requirements.TO_BUILD + for_users if ">=" not in each] == []
    # Development pins its own torch, and has Triton only on Linux.
    others = {each for each in for_users if not each.startswith(("torch", "triton"))}
    assert others <= set(requirements.to_run("dev"))
