import os

import pytest


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)  # which would take most of the time
    return tmp_path / "model.tmk"
