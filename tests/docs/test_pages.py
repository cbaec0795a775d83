"""Runs the examples of each page as printed: in order, in one process, in an empty folder.

A `python` block is run. A block with `title="name"` is first saved under that name, and in a
`console` block each `$ tmkit` line is run and must print the lines below it.
"""

import re
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import pytest

from tests.support.paths import ROOT
from tests.support.processes import run_forked

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^( *)```(\w*)([^\n]*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (tmkit .*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
CONSOLE = str(ROOT / "tests/support/docs_console.py")


def script_of(text):
    """Each statement is on the same line as in the page, so that a traceback points there."""
    lines = [""] * (text.count("\n") + 1)
    for block in BLOCK.finditer(text):
        _, language, attributes, body = block.groups()
        body, fence = textwrap.dedent(body), text.count("\n", 0, block.start())
        if title := re.search(r'title="(.+)"', attributes):
            lines[fence] = f"__import__('pathlib').Path({title[1]!r}).write_text({body!r})"
        if language == "python":
            lines[fence + 1 : fence + 1 + body.count("\n")] = body.split("\n")[:-1]
        for command in COMMAND.finditer(body) if language == "console" else ():
            number = fence + 1 + body.count("\n", 0, command.start())
            lines[number] = f"__import__('runpy').run_path({CONSOLE!r})['check']{command.groups()}"
    return "\n".join(lines)


def run_page(text, folder):
    script = folder / "examples_of_the_page.py"
    script.write_text(script_of(text), encoding="utf-8")
    return run_forked(script)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    text = page.read_text(encoding="utf-8")
    assert text.count("```python") == [block[2] for block in BLOCK.finditer(text)].count("python")
    assert len(re.findall(r"^ *\$ tmkit ", text, re.MULTILINE)) == script_of(text).count(CONSOLE)
    done = run_page(text, tmp_path)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "example", ["python\n1 / 0", "console\n$ tmkit fly\n...", "console\n$ tmkit --version\ntmkit 0"]
)
def test_a_broken_example_fails_at_its_line(example, tmp_path):
    done = run_page(f"```python\nimport os\n```\nText.\n```{example}\n```\n", tmp_path)
    assert done.returncode != 0
    assert 'examples_of_the_page.py", line 6' in done.stderr


def prose_of(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose_of(target).lower(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
            assert anchor in anchors, file


def test_the_installed_command_runs():
    command = Path(sysconfig.get_path("scripts"), "tmkit")
    assert subprocess.check_output([command, "--version"]).startswith(b"tmkit ")


def test_demo(tmp_path):
    command = [sys.executable, "-W", "error", ROOT / "docs/demo.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert float(re.search(r"Accuracy.*: ([\d.]+)%", done.stdout)[1]) >= 95
    assert re.findall(r"^IF .+ THEN (\d)$", done.stdout, re.MULTILINE) == list("0123456789")
