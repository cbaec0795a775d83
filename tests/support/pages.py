"""Runs the examples of a page as printed: in order, in one process, in an empty folder.

A `python` block is run, and must print the `output` block after it, if there is one. A block with
`title="name"` is first saved under that name. In a `console` block each `$ tmkit` line is run, and
must print the lines below it. In either, `...` stands for any text.

`python -m tests.support.pages PAGE...` rewrites the outputs that differ, and the page's pictures.
"""

import ast
import doctest
import io
import re
import shlex
import shutil
import sys
import tempfile
import textwrap
import warnings
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

BLOCK = re.compile(r"^( *)```([\w{}-]*)([^\n]*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (tmkit .*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
TITLE = re.compile(r'title="(.+)"')
PICTURE = re.compile(r"!\[[^]]*\]\((pictures/[^)]+)\)")


@dataclass
class Output:
    """What the page shows from `start` up to `end`, and what was really printed."""

    start: int
    end: int
    printed: str

    def differs(self, text):
        shown = text[self.start : self.end]
        return not doctest.OutputChecker().check_output(shown, self.printed, doctest.ELLIPSIS)


def has_examples(page):
    return bool(re.search("```(python|console)", page.read_text(encoding="utf-8")))


def files_of(page):
    blocks = BLOCK.finditer(page.read_text(encoding="utf-8"))
    return {title[1]: block[4] for block in blocks if (title := TITLE.search(block[3]))}


def run(page):
    """Yields an `Output` for each one that the page shows. Files go into the current folder."""
    text, names, printed = page.read_text(encoding="utf-8"), {"__name__": "__main__"}, None
    for block in BLOCK.finditer(text):
        _, language, attributes, body = block.groups()
        if title := TITLE.search(attributes):
            Path(title[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(title[1]).write_text(textwrap.dedent(body), encoding="utf-8")
        if language == "output":
            assert printed is not None, f"{place(page, text, block.start())} follows no example"
            yield Output(*block.span(4), printed)
        printed = None
        if language == "python":
            tree = ast.parse(textwrap.dedent(body))
            ast.increment_lineno(tree, text.count("\n", 0, block.start(4)))
            with redirect_stdout(io.StringIO()) as stream:
                exec(compile(tree, page, "exec"), names)
            printed = _trimmed(stream.getvalue())
        for command in COMMAND.finditer(body) if language == "console" else ():
            start, end = (block.start(4) + offset for offset in command.span(2))
            status, said = _run_command(command[1])
            failure = f"{place(page, text, start - 1)} ends with status {status}:\n{said}"
            assert bool(status) == ("tmkit: error: " in command[2]), failure
            yield Output(start, end, said)


def _run_command(line):
    """In this process, which so loads pandas only once."""
    from tmkit.cli import main

    stream = io.StringIO()
    with redirect_stdout(stream), redirect_stderr(stream), warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        try:
            status = main(shlex.split(line)[1:])
        except SystemExit as stop:
            status = stop.code
    return status, _trimmed(stream.getvalue())


def _trimmed(printed):
    return re.sub(r" +$", "", printed, flags=re.MULTILINE)


def place(page, text, offset):
    return f'File "{page}", line {text.count(chr(10), 0, offset) + 1}'


def check(page):
    text = page.read_text(encoding="utf-8")
    for output in run(page):
        where = place(page, text, output.start - 1)
        assert not output.differs(text), f"{where} is out of date. It prints:\n{output.printed}"
    for picture in PICTURE.findall(text):
        assert Path(Path(picture).name).exists(), f"No example of {page} draws {picture}"


def rewrite(page):
    text = page.read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for output in [each for each in run(page) if each.differs(text)][::-1]:
            text = text[: output.start] + output.printed + text[output.end :]
        for picture in PICTURE.findall(text):
            shutil.copy(Path(picture).name, page.parent / picture)
    page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        rewrite(Path(name).resolve())
