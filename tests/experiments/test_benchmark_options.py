"""Labels, budgets, columns and games, and what a run says of itself: its flags and provenance."""

from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import quick, read_run, tiny_dataset

from refgame_agents import Listener, Speaker
from refgame_agents.settings import flatten
from refgame_env import Chain, Dataset, Mention, RefgameError
from refgame_experiments.benchmark import run_benchmark
from refgame_experiments.config import Benchmark, named
from refgame_experiments.run import Run
from refgame_experiments.runs.flags import flags
from refgame_experiments.runs.tables import run_tables

READER = f"{__name__}:Reader"


class Reader(Listener):
    """Understands the names of its own domain's pictures."""

    def listen(self, view):
        own = self.kit.gallery.ids[self.kit.data("train", self.kit.audience).target_image]
        return [
            [name in own and name in text for name in names]
            for text, names in zip(view.texts, view.image_ids, strict=True)
        ]


class Deaf(Listener):
    def listen(self, view):
        return np.zeros(view.images.shape)


class Babbler(Speaker):
    def speak(self, view):
        return ["blah"] * len(view)


class Patchy(Speaker):
    """Says too much where the target comes first, and nothing where it comes second."""

    def speak(self, view):
        return [("a " * 99_999, "", "a")[target] for target in view.target]


def farm(splits=("train", "val", "test_seen")):
    """One domain, a column, people's outcomes and a listener of its own."""
    gallery, numbers = tiny_dataset().gallery, range(240)
    chains = [
        Chain(
            split,
            "farm",
            [Mention(f"{split}{n}", gallery.ids[n % 3] * (n % 8 > 0) + " it", [0, 1, 2], n % 3)],
        )
        for split in splits
        for n in numbers
    ]
    sizes = [("10", "9")[n % 8 > 0] for n in numbers] * len(splits)
    columns = {"size": sizes, "id": range(len(chains))}
    people = [n % 4 > 0 for n in numbers] * len(splits)
    dataset = Dataset("farm", gallery, chains, str(splits), columns=columns, human_correct=people)
    dataset.default_listener = READER
    return dataset


@pytest.fixture
def play(tmp_path, monkeypatch):
    def run(*speakers, on=None, **options):
        for module in "refgame_agents.zoo", "refgame_experiments.run":
            monkeypatch.setattr(f"{module}.load_dataset", lambda *_, **__: on or tiny_dataset())
        speakers = [name.replace("mine:", f"{__name__}:") for name in speakers]
        run_benchmark(Benchmark(speakers=speakers, preset="quick", **options), tmp_path / "run")
        return Run(tmp_path / "run")

    return run


def column(run, heading):
    table = next(run_tables(run.results))
    return [row[table.header.index(heading)] for row in table.rows]


def test_labels_name_the_rows_and_the_rounds(play):
    run = play("w/o noise (p=0)=baseline[top_p=0]", "baseline[top_p=0]")
    labelled, plain = (own for _, own in run.rounds.groupby("speaker", sort=False))
    assert column(run, "Speaker") == ["w/o noise (p=0)", "baseline[top_p=0]"]
    assert labelled["utterance"].tolist() == plain["utterance"].tolist()
    assert run.speakers == dict.fromkeys(column(run, "Speaker"), "baseline[top_p=0]")


def test_the_papers_figures_go_by_the_name_and_not_the_label(play):
    run = play("baseline=mine:Babbler", "Base=baseline")
    assert column(run, "Paper IND") == ["-", "52.3 ± 1.1"]


@quick
@given(
    st.text("ab -/é.", min_size=1).map(str.strip).filter(bool),
    st.sampled_from(["rsa", "rsa[alpha=3]", "a/b.py:C[x='=']", "rerank[source=vlm[model=a]]"]),
)
def test_any_label_comes_apart_from_any_name(label, name):
    assert named([f"{label}={name}", name]) == {label: name, name: name}
    assert named([f"{label} = {name}", name], [label, name]) == {label: name, name: name}


def test_a_path_with_an_equals_sign_is_no_label(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rate=4").mkdir()
    (tmp_path / "rate=4/mine.py").touch()
    names = ["rate=4/mine.py:Mine[k=1]", "rate=4"]
    assert named([*names, f"A={names[0]}"]) == {n: n for n in names} | {"A": names[0]}


def test_choices_are_one_budget_and_a_plugins_are_unknown(play):
    run = play("audience-aware", "lookup", "guided", "baseline", "mine:Babbler", choices=24)
    seen = [own["choices_seen"] for own in run.results["summary"].values()]
    assert [sum(counts.values()) for counts in seen[:4]] == [24, 24, 24, 0]
    assert column(run, "Choices seen")[3:] == ["0", "unknown"]
    assert run.zoo(0).settings.choices == 24


def test_one_domain_broken_down_by_a_column(play):
    run = play("human", on=farm(), by="size", seeds=2)
    records, results = read_run(run.folder)
    assert results["benchmark"]["listener"] == READER
    headline, by_size = run_tables(results)
    assert headline.header[:2] == ["Speaker", "Accuracy"] and "OOD" not in headline.markdown()
    assert "People scored 75.0" in headline.note
    hard = fmean(r["choice"] == r["target"] for r in records if r["utterance"] == " it")
    assert [(row[1], row[2], float(row[3].split()[0])) for row in by_size.rows] == [
        ("9", "210", 100),
        ("10", "30", round(100 * hard, 1)),
    ]
    assert [row[-1] for row in by_size.rows] == ["85.7", "0.0"]
    assert run.column("size").tolist() == [
        "10" if r["utterance"] == " it" else "9" for r in records
    ]


def test_a_column_with_too_many_values_or_of_other_rounds_is_refused(play):
    with pytest.raises(RefgameError, match="up to 100 values, and id has 240"):
        play("human", on=farm(), by="id")
    run = play("human", on=farm(), limit=5)
    run.dataset = farm(["train"])
    with pytest.raises(RefgameError, match="has changed"):
        run.column("size")


def test_limit_takes_whole_games_which_are_broken_down_by_repetition(play):
    run = play("human", listener=READER, repetitions=2, limit=14)
    games = run.rounds.groupby(["listener", "game"], observed=True)["repetition"].agg(list)
    assert games.tolist() == [[1, 1, 1, 2, 2, 2]] * 4
    assert list(run.results["summary"]["human"]["by"]["repetition"]) == ["1", "2"]


def test_a_speaker_near_chance_is_flagged_only_if_the_listener_understands_people(play):
    found = flags(play("human", "mine:Babbler", on=farm()).results)
    [flag] = [flag for flag in found if "NEAR CHANCE" in flag]
    assert "understands people" in flag and "Babbler" in flag and "human" not in flag
    found = flags(play("mine:Babbler", on=farm(), listener=f"{__name__}:Deaf").results)
    assert ["on people's utterances in validation rounds" in flag for flag in found] == [True]


def test_chance_outside_the_listeners_domain_is_no_cause_for_a_flag(play):
    results = play("human", listener=READER, seeds=3).results
    assert results["summary"]["human"]["ood"]["mean"] < 45
    assert "NEAR CHANCE" not in " ".join(flags(results))


def test_without_validation_rounds_the_listener_is_judged_on_those_played(play):
    run = play("human", on=farm(["test_seen"]), listener=f"{__name__}:Deaf")
    assert "NEAR CHANCE on people's utterances in test_seen rounds" in flags(run.results)[0]


def test_every_table_carries_the_failed_and_empty_shares(play):
    run = play("Patchy=mine:Patchy", listener=READER, by="domain")
    targets = [record["target"] for record in read_run(run.folder)[0]]
    failed, empty = (100 * targets.count(place) / len(targets) for place in (0, 1))
    assert column(run, "Failed (%)") + column(run, "Empty (%)") == [f"{failed:.1f}", f"{empty:.1f}"]
    tables = list(run_tables(run.results))
    for name in "tables.md", "tables.tex":
        text = (run.folder / name).read_text("utf-8")
        assert text.count(f"count as lost: Patchy ({int(failed)}") == len(tables) > 3
        assert text.count("Empty utterances: Patchy") == len(tables)


def test_cached_results_say_what_made_them_and_keep_their_curves(play, empty_home, monkeypatch):
    first = play("audience-aware", device="cpu")
    names = {stage["name"] for stage in first.stages}
    assert names >= {"speaker", "listener/sea", "listener/sea[seed=1]", "simulator/sea"}
    assert all(stage["curve"]["loss"] for stage in first.stages)
    stages = first.stages

    monkeypatch.setattr("refgame_agents.zoo.resolve_device", lambda name: torch.device("meta"))
    again = play("audience-aware", device="cuda:1").results
    assert (again["benchmark"]["device"], again["device"]) == ("cuda:1", "cpu")
    assert again["stages"] == stages


def test_a_run_of_the_first_release_keeps_its_settings_and_its_lstm():
    run = Run(Path(__file__).parents[1] / "fixtures/format_1_run")
    stored, settings = run.results["settings"], run.zoo(0).settings
    assert "language_model" not in stored and run.config.overrides["language_model"] == "lstm"
    assert flatten(settings).items() >= flatten(stored).items()
    assert settings.speaker.coverage == 1
    assert (run.transfer, run.stages) == ({}, [])
