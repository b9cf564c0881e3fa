"""The measures of games by repetition, in every place that shows them."""

import json
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import quick, run_command, tiny_dataset

from refgame_agents import Speaker
from refgame_env import Chain, Dataset, Mention, RefgameError
from refgame_experiments.benchmark import check_against, run_benchmark
from refgame_experiments.comparison import compare
from refgame_experiments.config import Benchmark
from refgame_experiments.data_table import data_tables
from refgame_experiments.report.page import write_report
from refgame_experiments.run import Run
from refgame_experiments.runs.curves import repetition_curves
from refgame_experiments.runs.files import as_part, merged_results
from refgame_experiments.runs.messages import content_lemmas, measure_messages, word_novelty
from refgame_experiments.runs.tables import run_tables

ADJECTIVES = ["red", "tall", "wet", "old"]
WORDY = f"{__name__}:Wordy"


class Wordy(Speaker):
    """Says a word less at each mention, down from five."""

    def speak(self, view):
        names = view.image_ids[np.arange(len(view)), view.target]
        mentions = view.rounds.mention
        return ["very " * (5 - n) + name for name, n in zip(names, mentions, strict=True)]


def recorded():
    """Four pairs go from "the red cow" to "red cow" to "red", each with its own adjective."""
    gallery, chains = tiny_dataset().gallery, []
    for split, word in product(("train", "test_seen"), ADJECTIVES):
        forms = f"the {word} {{}}", f"{word} {{}}", word
        mentions = [
            Mention(f"{split}-{word}-{n}-{image}", form.format(gallery.ids[image]), [0, 1], image)
            for (n, form), image in product(enumerate(forms), (0, 1))
        ]
        chains.append(Chain(split, "all", mentions))
    facts = {"repetition": [1, 1, 2, 2, 3, 3] * 8, "human_correct": [0, 1, 1, 1, 1, None] * 8}
    return Dataset("shapes", gallery, chains, "recorded", **facts)


@pytest.fixture
def play(monkeypatch, tmp_path):
    monkeypatch.setattr("refgame_env.data.shapes.generate_shapes", recorded)

    def play(folder="run", **changes):
        options = {"speakers": ["human", WORDY], "listener": "toys:Reader"} | changes
        run_benchmark(Benchmark("shapes", preset="quick", **options), tmp_path / folder)
        return Run(tmp_path / folder)

    return play


def means(curve, measure):
    return [figures[measure] and round(figures[measure]["mean"], 1) for figures in curve.values()]


@pytest.mark.parametrize(
    ("previous", "text", "rate"),
    [
        ("the man with two red dogs", "a red dog!", 0),
        ("man with red dog", "man with blue dog", 25),
        ("red dog", "dog red", 50),
        ("dog", "it's the big wet dogs", 300),
        ("the", "dog", 100),
        ("A", "A", 0),
        ("dog", "", 0),
    ],
)
def test_word_novelty(previous, text, rate):
    assert word_novelty(text, previous) == rate


TEXTS = st.lists(st.sampled_from([*ADJECTIVES, "the"]), max_size=5).map(" ".join)


@quick
@given(TEXTS, TEXTS)
def test_novelty_is_an_edit_distance_in_which_deleting_is_free(text, previous):
    @cache
    def distance(new, old):
        if not new or not old:
            return len(new)
        replaced = distance(new[1:], old[1:]) + (new[0] != old[0])
        return min(replaced, distance(new[1:], old) + 1, distance(new, old[1:]))

    new, old = content_lemmas(text), content_lemmas(previous)
    rate = 100 * distance(new, old) / len(old) if old else 100 * bool(new)
    assert word_novelty(text, previous) == rate


@quick
@given(st.lists(TEXTS, min_size=12, max_size=12))
def test_likeness_is_the_mean_cosine_with_ones_own_and_with_other_pairs(texts):
    def cosine(*two):
        one, other = (set(content_lemmas(text)) for text in two)
        return 100 * len(one & other) / max(len(one) * len(other), 1) ** 0.5

    said = dict(zip(product(range(3), (1, 2), "ab"), texts, strict=True))
    rounds = pd.DataFrame(list(said), columns=["game", "repetition", "picture"])
    same = {"seed": 0, "speaker": "", "listener": "", "failed": False}
    measured = measure_messages(rounds.assign(utterance=texts, mention=rounds.repetition, **same))
    for row in measured.query("repetition == 2").itertuples():
        cosines = [cosine(row.utterance, said[game, 1, row.picture]) for game in range(3)]
        assert row.within == pytest.approx(cosines.pop(row.game))
        assert row.across == pytest.approx(np.mean(cosines), abs=1e-9)
    assert measured.query("repetition == 1")[["novelty", "within", "across"]].isna().all(axis=None)


def test_a_failed_speaker_has_no_message_and_leaves_none_to_compare_with():
    rounds = pd.DataFrame({"utterance": ["red cow", "", "cow", "cow"], "mention": [1, 2, 3, 4]})
    same = dict.fromkeys(["seed", "speaker", "listener", "game", "picture"], 0)
    failed = [False, True, False, True]  # in the last, the listener failed
    measured = measure_messages(rounds.assign(repetition=rounds.mention, failed=failed, **same))
    np.testing.assert_array_equal(measured["words"], [2, np.nan, 1, 1])
    np.testing.assert_array_equal(measured["within"], [np.nan, np.nan, np.nan, 100])


def test_a_run_has_its_measures_beside_peoples_in_its_files(play):
    run = play(transfer=["elimination"], by="mention")
    people, replayed = run.results["people"], run.results["summary"]["human"]["by"]["repetition"]
    assert means(people, "overall") == [50, 100, 100]
    for curve in people, replayed:
        assert means(curve, "words") == [3, 2, 1]
        assert means(curve, "novelty") == [None, 0, 0]
        assert means(curve, "within") == [None, 100, 70.7]
        assert means(curve, "across") == [None, 50, 0]
    tables = {table.title: table for table in run_tables(run.results)}
    assert tables["Accuracy (%) by repetition"].header[-2:] == ["elimination", "People"]
    assert [row[0] for row in tables["Messages by repetition"].rows[::3]] == [
        *("human", WORDY, "People")
    ]
    assert "Messages by repetition" in (run.folder / "tables.tex").read_text()
    assert (run.folder / "repetitions.png").read_bytes().startswith(b"\x89PNG")
    page = write_report(run.folder).read_text()
    assert all(text in page for text in ('alt="Games by repetition"', "<dt>Novelty</dt>"))

    assert data_tables(run.dataset)[-1].rows[2][2].startswith("1.0")
    assert "people" not in play("made", repetitions=2).results  # nobody played those games


def test_intervals_resample_whole_games(play, monkeypatch):
    dataset = recorded()
    dataset.utterances[-6:] += " and so on"
    monkeypatch.setattr("refgame_env.data.shapes.generate_shapes", lambda: dataset)
    words = play().results["people"]["1"]["words"]
    reach = 3.182446 * np.std([3, 3, 3, 6], ddof=1) / 2  # Student's, over four games
    assert words["interval"] == pytest.approx([3.75 - reach, 3.75 + reach])


def test_an_interval_of_likeness_stays_within_100_and_one_of_novelty_need_not(play, monkeypatch):
    dataset = recorded()
    dataset.utterances[-4:-2] = "one two three four five six"
    monkeypatch.setattr("refgame_env.data.shapes.generate_shapes", lambda: dataset)
    second = play().results["people"]["2"]
    assert second["within"]["mean"] == pytest.approx(75)
    assert second["within"]["interval"] == [0, 100] and second["novelty"]["interval"][1] > 100


def test_the_curves_say_who_listened_and_do_not_magnify_a_measure_that_stays_at_0(play):
    plot = repetition_curves(play().results)
    [novelty] = [axes for axes in plot.figure.axes if axes.get_title() == "Novelty (%)"]
    assert novelty.get_ylim() == (0, 5)
    assert "each speaker with the toys:Reader listener" in plot.note


def test_after_a_swap_the_messages_begin_again_and_people_stay_as_they_played(play):
    run = play(swap_after=1)
    curve = run.results["summary"][WORDY]["by"]["repetition"]
    assert means(curve, "words") == [5, 5, 4] and means(curve, "novelty") == [None, None, 0]
    assert means(run.results["people"], "novelty") == [None, 0, 0]
    assert "new partners after repetition 1" in next(run_tables(run.results)).note
    assert "--swap-after 1" in write_report(run.folder).read_text()
    with pytest.raises(RefgameError, match="less than the games' last repetition, 3"):
        play(swap_after=3)


def test_a_swap_needs_games(capsys, tmp_path):
    arguments = "benchmark", "--dataset=shapes", "--swap-after=1", "--out", tmp_path
    assert "only in games" in run_command(capsys, *arguments).err


def test_compare_pairs_the_measures_by_game(play):
    tables = compare([play().folder])
    assert {"accuracy-by-repetition", "differences-in-novelty"} <= tables.keys()
    assert [row[-2] for row in tables["differences-in-words"].rows] == ["+2.0"] * 3
    assert [row[0] for row in tables["messages"].rows[::3]] == ["human", WORDY, "People"]
    both = compare([play().folder, play("swapped", swap_after=2).folder], [WORDY])
    assert [row[-2] for row in both["differences-in-words"].rows] == ["+0.0", "+0.0", "+2.0"]
    assert len(both["messages"].rows) == 9


def test_seeds_that_were_played_apart_merge_into_the_same_measures(play):
    runs = [play(str(seed), first_seed=seed) for seed in range(2)]
    merged = json.loads(json.dumps(merged_results(runs, list(map(as_part, runs)))))
    whole = play(seeds=2).results
    assert (merged["summary"], merged["people"]) == (whole["summary"], whole["people"])


def test_recorded_games_are_replayed_by_default(tmp_path):
    for table in "trials", "messages":
        (tmp_path / f"{table}.csv").touch()
    assert {Benchmark(name).speakers for name in ("icca", "tangrams", str(tmp_path))} == {
        ("human",)
    }
    papers = list(Benchmark().speakers)
    assert Benchmark("icca", papers).speakers == papers == list(Benchmark("shapes").speakers)


def test_speakers_of_recorded_games_do_not_share_their_listeners_eyes():
    dataset = tiny_dataset()
    dataset.default_listener, dataset.tests_on_new_photos = "adaptive", True
    configs = (Benchmark("shapes", names) for names in (["human"], ["human", "convention"]))
    listeners = [check_against(dataset, config).listener for config in configs]
    assert listeners == ["adaptive", "adaptive[base=clip]"]
