"""The site builds with no warning, and its reference has all that users are promised."""

import json
import subprocess
import sys

import pytest

from tests.support import reference_names
from tests.support.api_snapshot import SLOTS, built_in
from tests.support.paths import ROOT


@pytest.mark.long
def test_the_site_builds_with_a_whole_reference_and_a_search_index(tmp_path):
    command = [sys.executable, "-m", "sphinx", "--quiet", "--fail-on-warning", "docs", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert reference_names.missing(tmp_path) == []

    script = (tmp_path / "searchindex.js").read_text(encoding="utf-8")
    index = json.loads(script.removeprefix("Search.setIndex(").removesuffix(")"))
    found = {index["docnames"][page] for page in index["terms"]["max_included_liter"]}
    assert {"reference/options", "reference/python/sklearn"} <= found


def test_every_type_and_option_says_what_it_is():
    silent = []
    for slot in SLOTS:
        for name, component in built_in(slot).items():
            fields = component.Options.model_fields
            silent += [f"{slot} {name}"] * (not component.__doc__)
            silent += [f"{slot} {name}.{key}" for key in fields if not fields[key].description]
    assert silent == []
