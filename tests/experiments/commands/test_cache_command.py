"""`refgame cache` shows what is there, and prunes only what can be rebuilt for free."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import run_command

from refgame_env.support.cache import FORMAT, cached

NOW, REPLIES = f"stages-v{FORMAT}", "reply"
DAYS_UNUSED = {
    f"{NOW}/match/fresh.entry": 1,
    f"{NOW}/match/stale.entry": 40,
    f"{NOW}/match/stale.lock": 40,
    f"{NOW}/match/being-written.host.partial": 0,
    f"{NOW}/match/abandoned.host.partial": 2,
    f"{NOW}/speaker/net.entry": 5,
    f"{NOW}/{REPLIES}/paid.entry": 400,
    "stages-v1/match/earlier.entry": 0,
    "stages-v99/match/later.entry": 1,
    "photobook/images/photo.jpg": 400,
    "mine/diary/monday.entry": 400,
}


@pytest.fixture
def removed_by(empty_home, capsys):
    for name, days in DAYS_UNUSED.items():
        path = empty_home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(100_000))
        os.utime(path, (time.time() - days * 86400,) * 2)

    def run(*options):
        assert run_command(capsys, "cache", *options).status == 0
        gone = (name for name in DAYS_UNUSED if not (empty_home / name).exists())
        return {name.rpartition("/")[2].partition(".")[0] for name in gone}

    return run


@pytest.mark.parametrize(
    ("options", "gone"),
    [
        ("", ""),
        ("--prune", "stale abandoned earlier"),
        ("--prune --older-than=3", "stale abandoned earlier net"),
        ("--prune --older-than=0", "stale abandoned earlier net fresh later"),
        ("--prune --older-than=0 --only=speaker", "net"),
        (f"--prune --only={REPLIES}", "paid"),
    ],
)
def test_what_is_pruned(removed_by, options, gone):
    assert removed_by(*options.split()) == set(gone.split())


def test_the_table_adds_up_each_stage(removed_by, capsys):
    rows = [line.split()[:3] for line in run_command(capsys, "cache").out.splitlines()]
    for row in ["match", "4", "0.4"], ["photobook/", "1", "0.1"], ["Total", "10", "1.0"]:
        assert row in rows


@pytest.mark.parametrize(
    "options", ["--older-than=3", "--prune --older-than=-1", "--prune --only=.."]
)
def test_a_mistake_removes_nothing(removed_by, capsys, options):
    assert run_command(capsys, "cache", *options.split()).status == 2
    assert removed_by() == set()


def test_an_empty_cache_is_shown_and_not_made(empty_home, capsys):
    assert "Total" in run_command(capsys, "cache", "--prune").out
    assert not empty_home.exists()


def test_pruning_never_harms_a_run(empty_home, capsys):
    def work():
        return [cached("match", f"{n % 3}", lambda n=n: np.array(n % 3)) for n in range(150)]

    with ThreadPoolExecutor() as pool:
        working = pool.submit(work)
        while not working.done():
            assert run_command(capsys, "cache", "--prune", "--older-than=0").status == 0
    assert working.result() == [0, 1, 2] * 50
