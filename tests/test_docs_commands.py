"""The manual's commands run, page by page and in order, on fewer rounds and smaller networks."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from support import run_command

from refgame_experiments import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"
SMALLER = {
    "benchmark": ["--preset=quick", "--set=precision=float64", "--limit=30", "--seeds=1"],
    "analyze": ["--sample=10"],
    "play": ["--port=0"],
    "sweep": ["--dry-run"],  # tests/experiments/sweep/ run the jobs
}
# These need a download, the reader's own data, a saved agent, a study's answers or a sweep.
ONLY_PARSED = re.compile(
    r"benchmark(?!.* --dataset shapes)|photobook|pragmatics|pretrained|vlm"
    r"|birds|compare studies|steering\.rate=|policy\.zip|tuned|for-food"
)


def commands(page):
    lines = "".join(page.read_text("utf-8").split("```")[1::2]).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("refgame ")]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page)], ids=lambda page: page.stem
)
def test_commands_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("waitress.server.BaseWSGIServer.run", lambda server: server.close())
    shutil.copytree(ROOT / "examples", "examples")
    [speaker] = re.findall(r"```python\n([^`]*class Terse[^`]*)", TUTORIAL.read_text("utf-8"))
    Path("mine.py").write_text(speaker)
    for command in commands(page):
        assert cli._parser().parse_args(command).command
        if not ONLY_PARSED.search(" ".join(command)):
            outcome = run_command(capsys, *command, *SMALLER.get(command[0], []))
            assert outcome.status == 0, (command, outcome.err)
