"""Runs the command line in this process."""

import shlex
from pathlib import Path

from tmkit.cli import main
from tmkit.sklearn import load


class Run:
    """Runs a command that must succeed, and returns its lines of results."""

    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, line):
        status, printed = main(shlex.split(line)), self.capsys.readouterr()
        assert status == 0, printed.err
        self.stderr = printed.err
        return printed.out.splitlines()


def refusal(line, capsys):
    """The message of a command that must fail with no results and no change on disk."""

    def files():
        return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}

    before = files()
    status, printed = main(shlex.split(line)), capsys.readouterr()
    assert (status, printed.out, files()) == (1, "", before)
    assert printed.err.splitlines()[-1].startswith("tmkit: error: ")
    return printed.err


def saved_machine(path):
    """Of the estimator that `tmkit train` saved."""
    return load(path).machine_
