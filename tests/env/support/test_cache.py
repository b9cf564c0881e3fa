"""The cache survives damage and failed writes, and follows what each stage depends on."""

import errno
import importlib
import os
import subprocess
import sys

import numpy as np
import pytest
from support import entries, tiny_zoo

from refgame_env.support import fingerprints
from refgame_env.support.cache import cached, look_up
from refgame_env.support.errors import RefgameError

DAMAGE = {
    "truncated": lambda stored: stored[:-40],
    "bit flipped": lambda stored: stored[:200] + bytes([stored[200] ^ 1]) + stored[201:],
    "empty": lambda stored: b"",
}


def numbers():
    return {"numbers": np.arange(100.0)}


def never():
    pytest.fail("this should have come from the cache")


def test_arrays_come_back_as_they_were(empty_home):
    arrays = {"strided": np.arange(12).reshape(3, 4).T, "one": np.array(True), "no": np.zeros(0)}
    for found in cached("stage", "key", lambda: arrays), cached("stage", "key", never):
        assert found.keys() == arrays.keys()
        for name, array in arrays.items():
            np.testing.assert_array_equal(found[name], array, strict=True)


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_noticed_and_rebuilt(empty_home, capsys, damage):
    cached("stage", "key", numbers)
    [path] = entries(empty_home)
    intact = path.read_bytes()
    path.write_bytes(DAMAGE[damage](intact))
    np.testing.assert_equal(cached("stage", "key", numbers), numbers())
    assert "damaged cache entry" in capsys.readouterr().err
    assert path.read_bytes() == intact


def test_a_failed_write_loses_nothing_and_leaves_no_half_entry(empty_home, monkeypatch):
    def fill_the_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    cached("stage", "earlier", numbers)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_the_disk)
        with pytest.raises(RefgameError, match=r"cannot write to the cache in .*: No space"):
            cached("stage", "later", numbers)
    kept = [path.name for path in empty_home.glob("*/stage/*") if path.suffix != ".lock"]
    assert kept == ["earlier.entry"]
    np.testing.assert_equal(cached("stage", "earlier", never), numbers())
    np.testing.assert_equal(cached("stage", "later", numbers), numbers())


def test_a_cache_that_cannot_be_written_says_so_before_the_work(empty_home):
    empty_home.write_text("a file, since permissions do not bind root")
    with pytest.raises(RefgameError, match=r"cannot write to the cache .* REFGAME_HOME"):
        cached("stage", "key", never)


def test_a_stages_own_error_is_not_blamed_on_the_cache_and_frees_the_entry(empty_home):
    with pytest.raises(FileNotFoundError):
        cached("stage", "key", (empty_home / "missing").read_bytes)
    np.testing.assert_equal(cached("stage", "key", numbers), numbers())


@pytest.mark.parametrize(
    ("change", "rebuilt"),
    [
        ({"steering.steps": 2}, set()),
        ({"simulator.hidden": 8}, {"simulator"}),
        ({"listener.hidden": 8}, {"listener", "simulator"}),
        ({"top_p": 0.5}, {"practice", "simulator"}),
        ({"speaker.epochs": 7}, {"speaker", "practice", "simulator"}),
        ({"seed": 1}, {"speaker", "listener", "practice", "simulator"}),
    ],
    ids=lambda value: "+".join(sorted(value)),
)
def test_a_change_rebuilds_what_depends_on_it_and_no_more(empty_home, change, rebuilt):
    tiny_zoo().speaker("audience-aware", audience="sea")
    before = set(entries(empty_home))
    tiny_zoo(**change).speaker("audience-aware", audience="sea")
    assert {path.parent.name for path in set(entries(empty_home)) - before} == rebuilt


def test_plain_values_come_back_as_they_were(empty_home):
    value = {"lines": b"\0a", "facts": {"curve": [0.5, None], "name": "naïve"}, "count": 3}
    assert cached("stage", "key", lambda: value) == cached("stage", "key", never) == value
    assert look_up("stage", "key") == value and look_up("stage", "other") is None


def test_a_module_edited_before_its_lazy_import_stores_nothing(empty_home, tmp_path, monkeypatch):
    (tmp_path / "late").mkdir()
    for name in "__init__", "stage":
        (tmp_path / "late" / f"{name}.py").write_text("VALUE = 1")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(fingerprints, "SOURCES", fingerprints.read_sources("late"))
    (tmp_path / "late/stage.py").write_text("VALUE = 2")
    os.utime(tmp_path / "late/stage.py", (0, 0))
    assert cached("stage", "key", lambda: importlib.import_module("late.stage").VALUE) == 2
    assert not entries(empty_home)


def test_without_flock_a_dead_holder_on_another_host_is_outwaited(tmp_path, monkeypatch, capsys):
    program = """
import errno, fcntl, os, socket, sys
def flock(*arguments):
    raise OSError(errno.ENOSYS, "Function not implemented")
fcntl.flock, socket.gethostname = flock, lambda: sys.argv[1]
from refgame_env.support import cache, locks
locks.LEASE_SECONDS = 0.5
print(cache.cached("stage", "key", lambda: os._exit(0) if sys.argv[1] == "dying" else "built"))
"""
    monkeypatch.setenv("REFGAME_HOME", str(tmp_path))
    for host in "dying", "next":
        command = [sys.executable, "-c", program, host]
        ran = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    assert ran.stdout == "built\n" and "key.lock" in ran.stderr
