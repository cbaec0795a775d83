"""The manual's pages: their examples run and print what they show, and their links hold."""

import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.pages import BLOCK, has_examples
from tests.support.paths import ROOT
from tests.support.processes import run_forked

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def name_of(page):
    return str(page.relative_to(ROOT))


def run_page(page, folder):
    script = folder / "examples_of_the_page.py"
    script.write_text(
        f"import pathlib, runpy\nrunpy.run_path({str(ROOT / 'tests/support/pages.py')!r})"
        f"['check'](pathlib.Path({str(page)!r}))"
    )
    return run_forked(script)


@pytest.mark.parametrize("page", list(filter(has_examples, PAGES)), ids=name_of)
def test_examples_run(page, tmp_path):
    text = page.read_text(encoding="utf-8")
    blocks = list(BLOCK.finditer(text))
    assert text.count("```python") == [block[2] for block in blocks].count("python")
    commands = "".join(block[4] for block in blocks if block[2] == "console")
    assert len(re.findall(r"(?m)^ *\$ tmkit ", text)) == len(re.findall(r"(?m)^\$ tm", commands))
    done = run_page(page, tmp_path)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "example",
    [
        "python\n1 / 0",
        "console\n$ tmkit fly\n...",
        "console\n$ tmkit --version\ntmkit 0",
    ],
)
def test_a_broken_example_fails_at_its_line(example, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```python\nimport os\n```\nText.\n```{example}\n```\n")
    done = run_page(page, tmp_path)
    assert done.returncode != 0
    assert 'page.md", line 6' in done.stderr


@pytest.mark.parametrize(
    ("ending", "complaint"),
    [
        ("```output\n3\n```", "line 4 is out of date"),
        ("![A plot](pictures/plot.png)", "draws pictures/plot.png"),
    ],
)
def test_what_a_page_shows_must_come_from_its_examples(ending, complaint, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```python\nprint(1 + 1)\n```\n{ending}\n")
    assert complaint in run_page(page, tmp_path).stderr


def prose_of(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose_of(target).lower(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
            assert anchor in anchors, file


def test_the_manual_stays_short():
    """Options, flags and the contracts of functions belong in the source, which the site reads."""
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in PAGES) <= 35_000


def test_the_installed_command_runs():
    command = Path(sysconfig.get_path("scripts"), "tmkit")
    assert subprocess.check_output([command, "--version"]).startswith(b"tmkit ")


def test_the_demo_prints_the_model_of_the_readme(tmp_path):
    command = [sys.executable, "-W", "error", ROOT / "docs/demo.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    shown = next(block[4] for block in BLOCK.finditer(readme) if block[2] == "output")
    assert shown.removesuffix("...\n") in done.stdout
    assert float(re.search(r"([\d.]+)% right", done.stdout)[1]) > 90
