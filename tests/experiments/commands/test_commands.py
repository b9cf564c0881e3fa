"""The small commands, and the one line that each mistake gets."""

from argparse import ArgumentParser

import pytest
from support import QUICK_RUN, run_command

from refgame_agents.loading.catalog import LISTENERS, SPEAKERS
from refgame_agents.presets import PRESETS, preset
from refgame_agents.settings import flatten
from refgame_env import AgentError, RefgameError, load_dataset
from refgame_experiments import cli
from refgame_experiments.benchmark import run_benchmark
from refgame_experiments.config import Benchmark
from refgame_experiments.options import add_options
from refgame_experiments.pragmatics.config import Pragmatics

USER_FILES = {
    "typo.py": "def broken(:\n",
    "quits.py": "import sys\nsys.exit()\n",
    "needy.py": "import a_package_that_is_not_installed\n",
    "faulty.py": """from refgame_agents import Speaker

class Divides(Speaker):
    def speak(self, view):
        return 1 / 0

class Peeks(Speaker):
    def speak(self, view):
        return self.kit.human_utterances(view.rounds)

class QuitsWhenBuilt(Divides):
    def __init__(self, kit):
        raise SystemExit

class QuitsInPlay(Speaker):
    def speak(self, view):
        raise SystemExit(0)

class Unrelated:
    pass
""",
}

MISTAKES = {
    "--dataset=shape": "choose from photobook, ",
    "--preset=fast": "choose from quick, default, paper",
    "--split=test": "test_seen",
    "--device=tpu": "choose from auto",
    "--previous=own": "choose from human, none",
    "--seeds=0": "--seeds must be an integer of at least 1",
    "--seeds=many": "--seeds",
    "--limit=-1": "--limit must be an integer of at least 1",
    "--colour": "--colour",
    "--set=steps": "NAME=VALUE",
    "--set=steps=3": "steering.steps",
    "--set=top_p=2": "top_p cannot be '2'",
    "--out=typo.py": "it is a file",
    "--listener=baseline": "unknown listener 'baseline'",
    "--listener=faulty.py:Divides": "not a subclass of refgame_agents.Listener",
    "--speakers=,": "at least one speaker",
    "--speakers=basline": "choose from human, baseline",
    "--speakers=human,human": "named twice",
    "--speakers=baseline[top_p]": "name=value",
    "--speakers=baseline[alpha=1]": "its options are: top_p",
    "--speakers=baseline[top_p=high]": "top_p cannot be 'high'",
    "--speakers=absent.py:Mine": "there is no file absent.py",
    "--speakers=absent:Mine": "there is no module 'absent'",
    "--speakers=faulty.py": "file.py:Class",
    "--speakers=faulty.py:Absent": "defines no class 'Absent'",
    "--speakers=faulty.py:Unrelated": "not a subclass of refgame_agents.Speaker",
    "--speakers=faulty.py:Divides": "faulty.py, line 5: ZeroDivisionError",
    "--speakers=faulty.py:Peeks": "faulty.py, line 9: test_seen rounds are for reporting",
    "--speakers=quits.py:Mine": "quits.py, line 2: sys.exit",
    "--speakers=faulty.py:QuitsWhenBuilt": "faulty.py, line 13: sys.exit",
    "--speakers=faulty.py:QuitsInPlay": "faulty.py, line 17: ",
    "--speakers=a=human,a=baseline": "the speaker a is named twice",
    "--transfer=nobody": "unknown listener 'nobody'",
    "--transfer=none,blind": "listeners or none",
    "--choices=0": "--choices must be an integer of at least 1",
    "--by=colour": "unknown column 'colour'; choose from domain, mention",
    "--speakers=typo.py:Mine": "typo.py, line 1: SyntaxError",
    "--speakers=needy.py:Mine": "needy.py, line 1: ModuleNotFoundError",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name, text in USER_FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def rows(output):
    return [line.split() for line in output.splitlines()]


@pytest.mark.parametrize(("argument", "advice"), MISTAKES.items(), ids=list(MISTAKES))
def test_a_mistake_gets_one_line_and_a_non_zero_exit(folder, capsys, argument, advice):
    status, out, err = run_command(capsys, *QUICK_RUN, "--listener=blind", argument)
    assert (status, out) == (2, "")
    [line] = err.splitlines()
    assert line.startswith("refgame: ")
    assert advice in line
    assert not list(folder.rglob("results.json"))


@pytest.mark.parametrize(
    "command", ["", "train", "check", "data --dataset=x", "settings --dataset=x"]
)
def test_other_commands_mistakes_get_one_line_too(capsys, command):
    status, out, err = run_command(capsys, *command.split())
    assert (status, out, len(err.splitlines())) == (2, "", 1)


@pytest.mark.parametrize(
    ("command", "option"),
    [("analyze run", "only"), ("pragmatics", "listeners"), ("compare run", "speakers")],
)
def test_every_list_of_names_is_split_alike(command, option):
    args = cli._parser().parse_args([*command.split(), f"--{option}=a[x=1,y=2], b,"])
    assert getattr(args, option) == ["a[x=1,y=2]", "b"]


def test_traceback_shows_the_whole_error(folder, capsys):
    arguments = "--listener=blind", "--speakers=faulty.py:Divides", "--traceback"
    with pytest.raises(AgentError) as raised:
        run_command(capsys, *QUICK_RUN, *arguments)
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize(
    "command",
    [
        "check quits.py:Mine",
        "check faulty.py:QuitsWhenBuilt",
        "check faulty.py:QuitsInPlay",
        "play --dataset=shapes --port=0 --speakers=quits.py:Mine",
    ],
)
def test_a_plugin_that_exits_is_an_error_in_every_command(folder, capsys, command):
    status, out, err = run_command(capsys, *command.split())
    assert status in (1, 2) and "sys.exit" in out + err


def test_a_plugin_that_exits_does_not_end_the_callers_program(folder):
    with pytest.raises(RefgameError, match=r"quits\.py, line 2"):
        run_benchmark(Benchmark("shapes", ["quits.py:Mine"]), "out")


def test_the_documented_fields_keep_their_places():
    fields = "dataset speakers listener preset seeds split limit previous device drift clip_model"
    fields += " clip_rounds overrides first_seed"
    assert list(vars(Benchmark()))[:14] == fields.split()
    fields = "preset seeds first_seed clip_seeds clip_model files listeners device overrides"
    assert list(vars(Pragmatics())) == fields.split()


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_every_option_has_help(command):
    parser = ArgumentParser()
    add_options(parser, cli.COMMANDS[command])
    assert all(action.help.partition(" (")[0] for action in parser._actions)


def test_data_counts_each_domains_rounds(capsys):
    dataset = load_dataset("shapes")
    status, out, _ = run_command(capsys, "data", "--dataset=shapes")
    assert status == 0
    for domain in dataset.domains:
        sizes = [len(dataset.split(split, domain)) for split in dataset.splits]
        statistics, by_split = (row for row in rows(out) if row[:1] == [domain])
        assert (statistics[2], statistics[4]) == (f"{sum(sizes):,}", "48")
        assert by_split[1:] == [f"{size:,}" for size in sizes]


def test_settings_lists_every_setting_in_every_preset(capsys):
    status, out, _ = run_command(capsys, "settings")
    assert status == 0
    presets = [flatten(preset(name, "photobook")) for name in PRESETS]
    for name in presets[0]:
        assert [name, *(str(values[name]) for values in presets)] in rows(out)


def test_list_describes_every_built_in(capsys):
    status, out, _ = run_command(capsys, "list")
    assert status == 0
    assert {row[0] for row in rows(out) if len(row) > 2} >= {*SPEAKERS, *LISTENERS}
    assert "An oracle." in " ".join(out.split())
