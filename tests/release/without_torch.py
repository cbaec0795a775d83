"""A pytest plugin for an environment without PyTorch: skips the tests that ask for it.

A test asks by importing it, or by using a part of tmkit that names the extra. Any other import of
it within tmkit still fails, which shows that the extra is optional.
"""

import re
import traceback
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.support.pages import BLOCK
from tests.support.paths import ROOT
from tmkit.base.extras import MissingLibraryError

ABSENT = {"torch", "torchtsetlin", "triton"}
REASON = "needs PyTorch"


def pytest_configure():
    if present := sorted(filter(find_spec, ABSENT)):
        raise pytest.UsageError(f"This environment must not have {' or '.join(present)}.")


def asks_for_torch(error):
    if not isinstance(error, ModuleNotFoundError) or error.name not in ABSENT:
        return False
    files = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
    importer = Path([file for file in files if "importlib" not in file][-1])
    return isinstance(error, MissingLibraryError) or importer.is_relative_to(ROOT / "tests")


def skipped(report, path):
    report.outcome, report.longrepr = "skipped", (str(path), 0, REASON)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if report.failed and asks_for_torch(report.call.excinfo.value.__cause__):
        return skipped(report, collector.path)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.excinfo and asks_for_torch(call.excinfo.value):
        return skipped(report, item.path)
    return report


def pytest_runtest_setup(item):
    """A page's examples run in a process of their own, so its code is read instead."""
    if item.originalname == "test_examples_run":
        blocks = BLOCK.finditer(item.callspec.params["page"].read_text(encoding="utf-8"))
        code = "".join(block[4] for block in blocks if block[2] == "python")
        if re.search(r"(?m)^ *(import|from) .*(torch|triton)", code):
            pytest.skip(REASON)
