"""Transfer listeners hear exactly what the scored one heard, and every reader of a run has them."""

import json
from statistics import fmean

import numpy as np
import pytest
from support import QUICK_RUN, entries, read_run, run_command, tiny_dataset

from refgame_agents import Listener, Speaker, Zoo
from refgame_agents.loading.loader import load
from refgame_env import RefgameError, Scores, rules
from refgame_experiments.benchmark import run_benchmark
from refgame_experiments.config import Benchmark
from refgame_experiments.run import Run
from refgame_experiments.runs.flags import flags
from refgame_experiments.runs.transfer import from_another_seed


class Rambler(Speaker):
    """Fails the rounds whose target comes first."""

    def speak(self, view):
        return ["cow " * (99_999 if target == 0 else 1) for target in view.target]


class Refuser(Listener):
    has_domain = False

    def listen(self, view):
        return Scores(np.zeros(view.images.shape), errors=["no"] * len(view))


class Memorizer(Listener):
    """Takes an utterance to mean whatever it meant before in this game."""

    has_domain = False

    def reset(self):
        self.meant = {}

    def listen(self, view):
        return view.images == np.array([[self.meant.get(text, -1)] for text in view.texts])

    def observe(self, view, targets, choices):
        self.meant |= zip(view.texts, view.images[np.arange(len(view)), targets], strict=True)


class Namer(Speaker):
    def speak(self, view):
        return [f"number {image}" for image in view.rounds.target_image]


@pytest.fixture
def play(tmp_path, monkeypatch):
    monkeypatch.setattr("refgame_agents.zoo.load_dataset", lambda *_, **__: tiny_dataset())

    def run(*speakers, **options):
        run_benchmark(Benchmark(speakers=speakers, preset="quick", **options), tmp_path / "run")
        return Run(tmp_path / "run")

    return run


def heard(folder):
    return [json.loads(line) for line in (folder / "transfer.jsonl").read_bytes().splitlines()]


@pytest.mark.parametrize(
    ("scored", "other"),
    [("domain", "domain[seed=5]"), ("domain", "general[seed=5]"), ("general", "domain[seed=5]")],
)
def test_each_line_has_the_choice_that_the_listener_makes_alone(play, scored, other):
    run = play("human", "baseline", listener=scored, transfer=[other], seeds=2)
    zoo, records = Zoo(tiny_dataset(), 5, "quick"), read_run(run.folder)[0]
    gallery, lines = zoo.dataset.gallery, heard(run.folder)
    assert [(line["line"], line["listener"]) for line in lines] == [
        (number, other) for number in range(len(records))
    ]
    for line, record in zip(lines, records, strict=True):
        domain = record["listener" if scored == "domain" else "domain"]
        listener = zoo.listener(other.partition("[")[0], domain)
        images = [list(gallery.ids).index(name) for name in record["candidates"]]
        scores = rules.listen(listener, gallery, [images], [record["utterance"]])
        assert line["choice"] == rules.choose(scores)[0]
    right = [line["choice"] == r["target"] for line, r in zip(lines, records, strict=True)]
    assert run.transfer[other]["correct"].tolist() == right
    humans = [ok for ok, r in zip(right, records, strict=True) if r["speaker"] == "human"]
    figure = run.results["summary"]["human"]["transfer"][other]["overall"]
    assert figure["mean"] == pytest.approx(100 * fmean(humans))


def test_the_default_reuses_the_runs_own_seeds_and_changes_no_round(play, empty_home):
    alone = play("human", seeds=3, transfer=["none"])
    assert not (alone.folder / "transfer.jsonl").exists() and not alone.transfer
    records, trained = read_run(alone.folder)[0], entries(empty_home, "listener")
    run = play("human", seeds=3)
    assert (read_run(run.folder)[0], entries(empty_home, "listener")) == (records, trained)
    pairs = {(records[line["line"]]["seed"], line["listener"]) for line in heard(run.folder)}
    assert pairs == {(0, "domain[seed=1]"), (1, "domain[seed=0]"), (2, "domain[seed=1]")}
    assert list(run.transfer) == ["another seed"]
    play("human", seeds=3, transfer=[])
    assert not (run.folder / "transfer.jsonl").exists()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("own", [None, *range(4)])
def test_the_default_is_never_one_that_a_speaker_can_ask(seed, own):
    scored = load(Listener, "domain" if own is None else f"domain[seed={own}]")
    other = from_another_seed(scored, seed)
    assert other.cls is scored.cls and other.seed not in (seed, own, None)


@pytest.mark.parametrize("name", ["clip", f"{__name__}:Refuser"])
def test_plugins_and_untrained_listeners_have_no_default(name):
    assert from_another_seed(load(Listener, name), 0) is None


def test_a_listener_that_speakers_can_ask_is_flagged(play):
    run = play("human", seeds=2, transfer=["domain[seed=1]", "general[seed=7]"])
    [flag] = [flag for flag in flags(run.results) if "transfer" in flag]
    assert flag.endswith(": domain[seed=1] (seed 1).")


def test_a_speakers_failure_stands_and_the_scored_listeners_does_not(play):
    run = play(f"{__name__}:Rambler", listener=f"{__name__}:Refuser", transfer=["blind"])
    assert run.rounds["failed"].all()
    for line, record in zip(heard(run.folder), read_run(run.folder)[0], strict=True):
        assert (line["choice"] is None) == ("error" in line) == (record["target"] == 0)
    assert 0 < run.transfer["blind"]["failed"].mean() < 1


def test_in_games_it_learns_from_its_own_feedback(play):
    name = f"{__name__}:Memorizer"
    run = play(f"{__name__}:Namer", listener="blind", transfer=[name], repetitions=3)
    by_repetition = run.transfer[name].groupby("repetition")["correct"].mean().tolist()
    assert by_repetition[0] < 0.7 and by_repetition[1:] == [1, 1]


def test_a_damaged_file_is_named(play):
    folder = play("human").folder
    lines = (folder / "transfer.jsonl").read_bytes().splitlines(keepends=True)
    for content in b"".join(lines[:-1]), b"{", b"{}":
        (folder / "transfer.jsonl").write_bytes(content)
        with pytest.raises(RefgameError, match=r"transfer\.jsonl"):
            _ = Run(folder).transfer


def test_the_main_table_shows_it_with_intervals(tmp_path, capsys):
    out = run_command(capsys, *QUICK_RUN, "--speakers=human", "--limit=30", "--out", tmp_path).out
    figure = read_run(tmp_path)[1]["summary"]["human"]["transfer"]["another seed"]["ood"]
    assert "Transfer IND" in out
    assert "{:.1f} [{:.1f}, {:.1f}]".format(figure["mean"], *figure["interval"]) in out
