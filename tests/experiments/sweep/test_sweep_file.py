"""A sweep's file gives the grid that it describes, or one line that names the key at fault."""

import subprocess
import sys
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import quick, run_command

from refgame_env.support.errors import RefgameError
from refgame_experiments.config import Benchmark
from refgame_experiments.sweep.file import read_sweep
from refgame_experiments.sweep.grid import Point

EXAMPLE = Path(__file__).parents[3] / "examples/steering.toml"
HUNDRED = list(range(1, 101))
MISTAKES = {
    "": "it is empty",
    "seeds = ": "not valid TOML",
    "format = 2": "format: this refgame reads format 1",
    "speaker = 'rsa'": "unknown key 'speaker'",
    "seeds = 0": "seeds: ",
    "seeds = [0, 1]": "seeds: give a count",
    "limit = 'ten'": "limit: Expected `int",
    "speakers = 'rsa,rsa'": "speakers: the speaker rsa is named twice",
    "dataset = 'nowhere'": "dataset: unknown dataset 'nowhere'",
    "parallel = 0": "parallel: Expected `int` >= 1",
    "top_p = 0.5": "top_p: a setting belongs under [set] or [grid]",
    "grid = 3": "grid: write it as a table",
    "[set]\nseeds = 2": "set.seeds: seeds belongs above the first [table]",
    "[set]\nsteering.rat = 2": "set.steering.rat: unknown setting",
    "[set]\nsteering.rate = 1\n'steering.rate' = 2": "steering.rate is given twice",
    "[set]\ntop_p = 1\n[grid]\ntop_p = [0]": "grid.top_p: it is also given outside",
    "[grid]\ntop_p = [0, 0.5, 2]": "grid.top_p: top_p cannot be 2",
    "[grid]\ntop_p = [1, 1.0]": "grid.top_p: 1.0 is listed twice",
    "[grid]\ntop_p = 0.5": "grid.top_p: give a list",
    "[grid]\ntop_p = []": "grid.top_p: give a list",
    "[grid]\npreset = ['quick', 'slow']": "grid.preset: unknown preset 'slow'",
    "[grid]\nencoder = ['resnet']": "grid.encoder: unknown encoder",
    "[grid]\nseed = [0, 1]": "grid.seed: every point plays all seeds",
    "[grid]\ncolour = [1]": "grid.colour: unknown option or setting",
    f"seeds = 2\n[grid]\nlimit = {HUNDRED}\nsteering.steps = {HUNDRED}": "20,000 jobs; the limit",
    "[slurm]\nwrap = 'touch it'": "slurm.wrap: unknown option",
    '[slurm]\ncomment = "a\\ntouch it"': "slurm.comment: give one line",
    "[slurm]\nmem = 1.5": "slurm.mem: give text or a whole number",
    "# " + "long " * 2**18: "at most 1,048,576 bytes",
}


def read(folder, text, encoding="utf-8"):
    (folder / "grid.toml").write_bytes(text.encode(encoding))
    return read_sweep(folder / "grid.toml")


def test_the_grid_is_every_combination(tmp_path):
    sweep = read(
        tmp_path,
        """seeds = 3
        first-seed = 1
        [set]
        speaker.hidden = 16
        [grid]
        speakers = ["human, rsa[alpha=3,top_p=0]", ["baseline"]]
        listener = ["domain", "general"]
        "listener.hidden" = [8, 12]
        [slurm]
        time = 02:00:00
        cpus-per-task = 4
        """,
    )
    speakers = ["human", "rsa[alpha=3,top_p=0]"], ["baseline"]
    assert [point.config for point in sweep.points] == [
        Benchmark(
            speakers=names,
            listener=listener,
            seeds=3,
            first_seed=1,
            overrides={"speaker.hidden": 16, "listener.hidden": width},
        )
        for names, listener, width in product(speakers, ("domain", "general"), (8, 12))
    ]
    assert sweep.points[-1].name == "speakers=baseline,listener=general,listener.hidden=12"
    assert sweep.slurm == {"time": "02:00:00", "cpus_per_task": "4"}


def test_paths_are_relative_to_a_file_saved_on_windows(tmp_path):
    (tmp_path / "fotos").mkdir()
    sweep = read(tmp_path, "dataset = 'fotos'\r\nout = 'résultats'\r\n", "utf-8-sig")
    assert [point.config.dataset for point in sweep.points] == [str(tmp_path / "fotos")]
    assert (sweep.out, sweep.slurm) == (tmp_path / "résultats", None)
    with pytest.raises(RefgameError, match="must be UTF-8"):
        read(tmp_path, "seeds = 2", "utf-16")


@pytest.mark.parametrize("text", MISTAKES, ids=lambda text: MISTAKES[text])
def test_a_mistake_is_named(tmp_path, capsys, text):
    (tmp_path / "grid.toml").write_text(text)
    status, _, err = run_command(capsys, "sweep", tmp_path / "grid.toml")
    assert status == 2 and err.startswith("refgame: grid.toml: ") and err.count("\n") == 1
    assert MISTAKES[text] in err
    assert [path.name for path in tmp_path.iterdir()] == ["grid.toml"]


@quick
@given(
    st.sets(
        st.text("aA./\\ é\n", max_size=4) | st.text("ab", max_size=3).map(("a" * 300).__add__),
        max_size=12,
    )
)
def test_points_get_distinct_and_harmless_folder_names(texts):
    names = [Point({"listener": text}, Benchmark()).name for text in texts]
    assert len({name.lower().rstrip(". ") for name in names}) == len(texts)
    assert all(n.isascii() and Path(n).name == n and len(n) < 100 for n in names)


def test_a_dry_run_of_the_example_lists_its_points_without_torch():
    program = "import sys, refgame_experiments.cli as c; c.main(); print('torch' in sys.modules)"
    command = [sys.executable, "-c", program, "sweep", EXAMPLE, "--dry-run"]
    lines = subprocess.check_output(command, text=True).splitlines()
    assert (lines[0], lines[-1]) == ("Jobs for this machine: 9", "False")
    assert sum(line.startswith("steering.rate=") for line in lines) == 3
