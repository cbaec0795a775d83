"""Runs a `$ tmkit` line of the docs inside its page's process, which loads pandas only once."""

import doctest
import io
import shlex
import warnings
from contextlib import redirect_stderr, redirect_stdout


def check(command, shown):
    """`shown` must be what a terminal would show, where `...` stands for any text."""
    from tmkit.cli import main

    printed = io.StringIO()
    with redirect_stdout(printed), redirect_stderr(printed), warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        try:
            status = main(shlex.split(command)[1:])
        except SystemExit as stop:
            status = stop.code
    real = printed.getvalue()
    assert bool(status) == ("tmkit: error: " in shown), f"$ {command}\n{real}"
    if not doctest.OutputChecker().check_output(shown, real, doctest.ELLIPSIS):
        raise AssertionError(f"The page is out of date. The output is now:\n$ {command}\n{real}")
