"""Every file that tmkit writes is whole or not there, and no more readable than the old one."""

import errno
import os
import stat
import struct
import sys

import pandas as pd
import pytest

import tmkit
from tests.support.machines import small_machine
from tmkit import export, interpret
from tmkit.base.files import replace_file, replacing
from tmkit.cli.output import write_table
from tmkit.cli.saving import save_partial

WRITERS = {
    "model.tmk": lambda machine, path: machine.save(path),
    "model.c": export.to_c,
    "model.onnx": export.to_onnx,
    "report.html": interpret.report,
    "predictions.csv": lambda _, path: write_table(pd.DataFrame({"a": [1]}), path),
}
ACCESS_LIST = "system.posix_acl_access"


@pytest.fixture(autouse=True)
def _open_umask():
    previous = os.umask(0o022)
    yield
    os.umask(previous)


@pytest.fixture
def old(tmp_path):
    (path := tmp_path / "file").write_bytes(b"old")
    return path


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("name", WRITERS)
def test_a_failure_leaves_the_old_file_and_no_readable_copy(name, tmp_path, monkeypatch):
    (path := tmp_path / name).write_bytes(b"old")
    path.chmod(0o600)
    seen = []

    def full(descriptor):
        seen.extend(map(mode, tmp_path.iterdir()))
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match=f"No space.*{name}"):
            WRITERS[name](small_machine()[0], path)
    assert seen == [0o600, 0o600]
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")


@pytest.mark.parametrize("name", WRITERS)
def test_a_pipe_is_never_replaced(name, tmp_path):
    os.mkfifo(path := tmp_path / name)
    with pytest.raises(tmkit.TmkitError, match="not a regular file"):
        WRITERS[name](small_machine()[0], path)
    assert path.is_fifo()


@pytest.mark.parametrize("wanted", [0o600, 0o640, 0o666, 0o400], ids=oct)
def test_it_is_private_until_it_has_the_old_mode(old, wanted):
    old.chmod(wanted)
    with replacing(old) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o600
        file.write(b"new")
    assert (mode(old), old.read_bytes()) == (wanted, b"new")


def test_a_new_file_follows_the_umask(tmp_path):
    replace_file(tmp_path / "new", b"")
    assert mode(tmp_path / "new") == 0o644


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a file of another group")
def test_the_groups_rights_never_pass_to_another_group(old, monkeypatch):
    os.chown(old, 1234, 5678)
    old.chmod(0o640)
    replace_file(old, b"new")
    assert (old.stat().st_uid, old.stat().st_gid, mode(old)) == (1234, 5678, 0o640)

    def refuse(*arguments):
        raise PermissionError

    monkeypatch.setattr(os, "fchown", refuse)
    replace_file(old, b"newer")
    assert (old.stat().st_gid, mode(old)) == (os.getegid(), 0o600)


@pytest.mark.skipif(sys.platform != "linux", reason="access lists are Linux's")
def test_access_lists_are_neither_gained_nor_lost(old):
    # The owner, user 1234, no group, the mask and no others.
    entries = (0x01, 6, -1), (0x02, 4, 1234), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)
    one_reader = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *each) for each in entries)
    old.chmod(0o640)
    try:
        os.setxattr(old.parent, "system.posix_acl_default", one_reader)
    except OSError:
        pytest.skip("this file system has no access lists")
    replace_file(old, b"new")
    assert ACCESS_LIST not in os.listxattr(old)
    os.removexattr(old.parent, "system.posix_acl_default")
    os.setxattr(old, ACCESS_LIST, one_reader)
    replace_file(old, b"newer")
    assert os.getxattr(old, ACCESS_LIST) == one_reader


@pytest.mark.parametrize(("mode", "wanted"), [(0o640, 0o600), (0o644, 0o644)])
def test_a_partly_trained_model_is_as_private_as_the_one_that_it_spares(mode, wanted, tmp_path):
    (spared := tmp_path / "model.tmk").touch()
    spared.chmod(mode)
    usual = os.umask(0o022)
    try:
        save_partial(small_machine()[0], spared)
    finally:
        assert os.umask(usual) == 0o022
    assert stat.S_IMODE((tmp_path / "model.partial1.tmk").stat().st_mode) == wanted
