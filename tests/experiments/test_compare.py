"""`refgame compare`, and runs that are merged, damaged or old."""

import csv
import json
import shutil
from collections import defaultdict
from math import nan
from pathlib import Path
from statistics import fmean

import msgspec
import pytest
from support import QUICK_RUN, read_run, run_command
from toys import SPEAKERS, play_run

from refgame_agents import Speaker
from refgame_agents.settings import flatten
from refgame_env.support.errors import RefgameError
from refgame_experiments import cli
from refgame_experiments.comparison import compare
from refgame_experiments.play.study_files import ANSWERS, Answer
from refgame_experiments.run import Run
from refgame_experiments.statistics import Estimate

# Made by the first release. Never regenerate it: it stands for the runs that users already have.
FORMAT_1_RUN = Path(__file__).parents[1] / "fixtures" / "format_1_run"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    options = {
        "three": ("--speakers=human,copy-previous,baseline", "--limit=100"),
        "fewer": ("--speakers=human", "--limit=40"),
        "val": ("--speakers=human", "--limit=10", "--split=val"),
    }
    for name, own in options.items():
        assert cli.main([*QUICK_RUN, *own, "--transfer=none", f"--out={folder / name}"]) == 0
    return folder


def column(table, heading):
    return [row[table.header.index(heading)] for row in table.rows]


def test_differences_are_those_of_the_runs_own_figures(runs):
    _, results = read_run(runs / "three")
    tables, summary = compare([runs / "three"]), results["summary"]
    assert len(tables["differences"].rows) == 6
    for first, second, scope, count, *_, difference, _ in tables["differences"].rows:
        gap = summary[first][scope.lower()]["mean"] - summary[second][scope.lower()]["mean"]
        assert float(difference.split()[0]) == pytest.approx(gap, abs=0.051)
        assert count == {"IND": "100", "OOD": "400"}[scope]
    for speaker, scope, *_, accuracy in tables["accuracy"].rows:
        figure = summary[speaker][scope.lower()]
        assert accuracy == Estimate(figure["mean"], *figure["interval"]).text()


def test_runs_pair_on_the_rounds_that_both_played(runs):
    rows = compare([runs / "three", runs / "fewer"], ["human"])["differences"].rows
    assert [row[2:4] + row[-2:] for row in rows] == [
        ["IND", "40", "+0.0", "1.000"],
        ["OOD", "160", "+0.0", "1.000"],
    ]


def altered(run, folder, records=list, **results):
    """A copy of a run, with its records and its results changed."""
    folder.mkdir()
    old_records, old_results = read_run(run)
    lines = msgspec.json.Encoder().encode_lines(records(old_records))
    (folder / "rounds.jsonl").write_bytes(lines)
    (folder / "results.json").write_text(json.dumps(old_results | results))
    return folder


def test_rounds_that_only_share_an_id_are_not_paired(runs, tmp_path):
    def with_other_distractors(records):
        for r in records:
            r["candidates"][r["target"] - 1] = "another picture"
        return records

    run, hashes = runs / "fewer", {"rounds": "other", "gallery": "other"}
    with pytest.raises(RefgameError, match="no two speakers played a round in common"):
        compare([run, altered(run, tmp_path / "edited", with_other_distractors)])
    mine = {"dataset": "/mine", "split": "val"}
    with pytest.raises(RefgameError, match="different datasets"):
        compare([run, altered(run, tmp_path / "other", benchmark=mine, data_hashes=hashes)])
    moved = altered(run, tmp_path / "moved", benchmark=mine)
    later_release = altered(run, tmp_path / "later", data_hashes=hashes)
    for same in moved, later_release:
        assert compare([run, same])["differences"].rows[0][3] == "40"


def test_a_difference_says_how_many_seeds_are_shared(runs, tmp_path):
    def twice(records):
        return records + [r | {"seed": 1} for r in records]

    tables = compare([runs / "fewer", altered(runs / "fewer", tmp_path / "two", twice)])
    seeds = {
        name: [row[table.header.index("Seeds")] for row in table.rows]
        for name, table in tables.items()
    }
    assert seeds == {"accuracy": ["1", "1", "2", "2"], "differences": ["1", "1"]}
    assert "With one seed" in tables["differences"].note


class Silent(Speaker):
    def speak(self, view):
        return [""] * len(view)


class Rambler(Speaker):
    def speak(self, view):
        return ["word " * 2000 if row % 4 == 0 else "it" for row in range(len(view))]


def test_every_table_and_export_carries_the_runs_flags(tmp_path, capsys):
    speakers = ["human", f"{__name__}:Silent"]
    run = play_run(tmp_path / "run", speakers=speakers, listener="blind", seeds=1)
    out = run_command(capsys, "compare", run, "--out", tmp_path / "out").out
    exports = [path.read_text("utf-8") for path in (tmp_path / "out").glob("*.[mtc]*")]
    assert len(exports) == 6
    for text in *exports, *out.split("Paired differences"):
        assert "NEAR CHANCE" in text and "Silent (100" in text


def test_failed_rounds_are_counted_and_flagged_where_their_speaker_is_shown(tmp_path):
    speakers = [*SPEAKERS[:2], f"{__name__}:Rambler"]
    tables = compare([play_run(tmp_path, speakers=speakers, listener="blind", seeds=1)])
    assert column(tables["accuracy"], "Failed (%)") == ["0.0", "0.0", "25.0"]
    assert "Rambler (25" in tables["differences"].note
    assert "Rambler" not in compare([tmp_path], speakers[:2])["differences"].note


def test_transfer_and_columns_are_compared_as_the_run_summarises_them(tmp_path, capsys):
    options = {"transfer": ["blind"], "by": "mention", "speakers": SPEAKERS[:2]}
    summary = read_run(play_run(tmp_path, **options))[1]["summary"]
    tables = compare([tmp_path], by=["mention"])
    for suffix, figures in {
        "transfer": lambda speaker, group: summary[speaker]["transfer"][group],
        "by-mention": lambda speaker, group: summary[speaker]["by"]["mention"][group],
    }.items():
        for speaker, group, scope, *_, accuracy in tables[f"accuracy-{suffix}"].rows:
            figure = figures(speaker, group)[scope.lower()]
            assert accuracy == Estimate(figure["mean"], *figure["interval"] or [nan] * 2).text()
        for *pair, group, scope in (row[:4] for row in tables[f"differences-{suffix}"].rows):
            assert pair == SPEAKERS[1::-1] and figures(pair[0], group)[scope.lower()]
    assert column(tables["differences-transfer"], "Difference [95% CI]") == ["+0.0"] * 2
    assert "by mention" in run_command(capsys, "compare", tmp_path, "--by=mention").out


def test_games_are_paired_round_by_round_and_resampled_whole(tmp_path):
    run = play_run(tmp_path / "games", listener="blind", seeds=1, repetitions=2, limit=36)
    records, table = read_run(run)[0], compare([run], SPEAKERS[:2])["differences"]
    assert column(table, "Paired") == [str(len(records) // len(SPEAKERS))]
    assert column(table, "Games") == [str(len({record["game"] for record in records}))]
    assert "whole games" in table.note
    with pytest.raises(RefgameError, match="no two speakers played a round in common"):
        compare([run, play_run(tmp_path / "rounds", listener="blind", seeds=1)], ["human"])


def test_saving_into_a_runs_folder_disturbs_nothing(runs, capsys, tmp_path):
    run = shutil.copytree(runs / "three", tmp_path / "run")
    (run / "report.html").write_text("mine")
    assert run_command(capsys, "compare", run, "--against=human", "--out", run).status == 0
    with (run / "differences.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["Speaker"], row["Against"]) for row in csv.DictReader(file)]
    assert rows == [("copy-previous", "human")] * 2 + [("baseline", "human")] * 2
    assert (run / "report.html").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fewer", "nothing to compare"),
        ("fewer val", "no two speakers played a round in common"),
        ("three --against=nobody", "unknown speaker 'nobody'"),
        ("three --speakers=human,nobody", "unknown speaker 'nobody'"),
        ("missing", "not a run's folder"),
    ],
)
def test_what_cannot_be_compared_gets_one_line(runs, capsys, monkeypatch, arguments, message):
    monkeypatch.chdir(runs)
    status, _, err = run_command(capsys, "compare", *arguments.split())
    assert status == 2
    assert message in err


def save_study(folder, is_right=lambda *_: True, people=8, time=lambda *_: 900.0):
    """Each participant hears 20 rounds, half from each speaker."""
    answers = [
        Answer(
            *(1, f"p{person}", place, 0, "ab"[(person + place) % 2], "food", "indoor", str(place)),
            *([f"picture {place}", "other"], 0, int(not is_right(person, place)), "it"),
            time(person, place),
        )
        for person in range(people)
        for place in reversed(range(20))
    ]
    folder.mkdir()
    (folder / ANSWERS).write_bytes(msgspec.json.Encoder().encode_lines(answers))
    return folder


def study(folder, is_right):
    [row] = compare([save_study(folder, is_right)])["differences"].rows
    return row[3], row[-2].split()[0], row[-1]


def test_a_study_can_be_read_before_its_square_is_full(tmp_path):
    with pytest.raises(RefgameError, match="nobody has answered"):
        compare([save_study(tmp_path / "none", people=0)])
    [table] = compare([save_study(tmp_path / "one", people=1)]).values()
    assert [row[:3] for row in table.rows] == [["a", "all", "10"], ["b", "all", "10"]]
    assert "With one participant" in table.note


def test_a_break_within_a_round_does_not_decide_the_response_times(tmp_path):
    def time(person, place):
        is_at_lunch = (person, place) == (0, 0)
        return 3_600_000 if is_at_lunch else 3000 if (person + place) % 2 else 2000

    [row] = compare([save_study(tmp_path / "study", time=time)])["response-times"].rows
    assert row[:2] == ["b", "a"]
    assert 30 < float(row[-2].split()[0]) < 50


def test_two_participants_get_a_sane_interval_or_none_and_the_weighting_is_stated(tmp_path):
    def time(person, place):  # each is much quicker with another speaker
        return 300 * (1 + place % 3) * (8 if place % 2 else 1) * (1 + 3 * person)

    tables = compare([save_study(tmp_path / "two", lambda _, place: place < 4, 2, time)])
    [row] = tables["response-times"].rows
    assert "[" not in row[-2] and "No interval" in tables["response-times"].note
    assert all("Each round weighs the same" in table.note for table in tables.values())
    assert column(tables["accuracy"], "Correct") == ["4", "4"]


def test_a_gain_that_few_participants_show_is_not_significant(tmp_path):
    def heard_b(person, place):
        return (person + place) % 2

    two = study(tmp_path / "two", lambda person, place: heard_b(person, place) and person < 2)
    everyone = study(
        tmp_path / "all", lambda p, place: heard_b(p, place) and (p + place // 2) % 5 < 2
    )
    assert two[:2] == ("20", "+25.0")
    assert float(two[2]) > 0.05
    assert everyone[2] == "<0.001"


def test_a_run_of_the_first_release_opens_whole():
    run, (records, results) = Run(FORMAT_1_RUN), read_run(FORMAT_1_RUN)
    assert [msgspec.to_builtins(record) for record in run.records()] == records
    assert run.config.speakers == results["benchmark"]["speakers"]
    assert flatten(run.zoo(0).settings).items() >= flatten(results["settings"]).items()
    assert set(run.rounds["round_id"]) <= set(run.dataset.round_names)
    shown = defaultdict(list)
    for speaker, *_, accuracy in compare([FORMAT_1_RUN])["accuracy"].rows:
        shown[speaker].append(float(accuracy.split()[0]))
    for speaker, figures in results["summary"].items():
        stored = fmean([figures["ind"]["mean"], figures["ood"]["mean"]])
        assert fmean(shown[speaker]) == pytest.approx(stored, abs=0.051)


def test_a_damaged_or_newer_run_is_refused_with_the_cause(tmp_path, capsys):
    run = shutil.copytree(FORMAT_1_RUN, tmp_path / "run")
    (run / "rounds.jsonl").write_bytes((run / "rounds.jsonl").read_bytes()[:-20])
    assert "is damaged" in run_command(capsys, "compare", run).err
    (run / "results.json").write_text(json.dumps({"format": 99}))
    assert "upgrade refgame" in run_command(capsys, "compare", run).err
