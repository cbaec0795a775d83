"""What users are promised stays as it is, and all of it is in the docs."""

import pkgutil
import re

import pytest

import tmkit
from tests.support import abi_snapshot, api_snapshot
from tests.support.api_snapshot import MODULES, SNAPSHOT, breaks
from tests.support.paths import ROOT

RECORDED = abi_snapshot.parse(SNAPSHOT.read_text())


@pytest.fixture(scope="module")
def facts():
    return api_snapshot.describe()


def test_nothing_that_users_rely_on_has_changed(facts):
    assert breaks(RECORDED, facts) == []


def test_additions_are_recorded(facts):
    assert facts == RECORDED, "Make it private, or promise it: python -m tests.support.api_snapshot"


@pytest.mark.parametrize(
    ("signature", "broken"),
    [
        ("(x, y=None, *, epochs=1, shuffle=True, **options)", False),
        ("(x=None, y=None, epochs=1, **options)", False),
        ("(x, y=None, *, epochs=2, **options)", True),
        ("(x, y=None, *, epochs=1, shuffle, **options)", True),
        ("(x, weights=None, y=None, *, epochs=1, **options)", True),
        ("(x, *, y=None, epochs=1, **options)", True),
        ("(x, y, *, epochs=1, **options)", True),
        ("(X, y=None, *, epochs=1, **options)", True),
        ("(x, y=None, *, epochs=1)", True),
        ("attribute", True),
    ],
)
def test_the_snapshot_tells_growth_of_a_signature_from_a_break(signature, broken):
    before = {"fit": "(x, y=None, *, epochs=1, **options)"}
    assert bool(breaks(before, {"fit": signature})) == broken


def test_the_docs_say_of_every_module_whether_it_is_promised():
    page = (ROOT / "docs/reference/stability.md").read_text(encoding="utf-8")
    promised, internal = page.split("## What can change")
    found = {f"tmkit.{m.name}" for m in pkgutil.iter_modules(tmkit.__path__) if m.name[0] != "_"}
    public = {*MODULES, "tmkit.plugin"} - {"tmkit"}
    assert set(re.findall(r"`(tmkit[._]\w+)`", promised)) == public
    assert set(re.findall(r"`(tmkit\.\w+)`", internal)) == found - public
