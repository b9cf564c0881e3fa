"""`refgame analyze` on whole runs: what it plays, what it skips, and what it leaves on disk."""

import shutil
import subprocess
import sys
from pathlib import Path

import folders
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support import entries, run_command, tiny_dataset

from refgame_agents import Listener, Speaker
from refgame_env.game.utterances import Trace, Utterances
from refgame_env.support.errors import RefgameError
from refgame_experiments.analyses import analysis
from refgame_experiments.analyses.accuracy import forecasts
from refgame_experiments.analyses.analysis import analyze
from refgame_experiments.analyses.conditions import Conditions
from refgame_experiments.analyses.config import PARTS, Analysis, NotApplicable
from refgame_experiments.analyses.frames import by_speaker, steps_of
from refgame_experiments.analyses.grid import at_each_limit
from refgame_experiments.benchmark import run_benchmark
from refgame_experiments.config import Benchmark
from refgame_experiments.render import outputs
from refgame_experiments.render.outputs import read_outputs
from refgame_experiments.run import Run
from refgame_experiments.table import Table

HOSTILE = r'=1+1 <script> [bold] 50% & _x_ $x^$ \input{f} "é" -- «猫» 😀'
TEXT_FORMATS = ".md", ".tex", ".csv"
PLUGIN = f"{__name__}:Hostile"

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")


class Hostile(Speaker):
    def speak(self, view):
        traces = [
            Trace(["The red one", HOSTILE], [0, target], np.full((2, 3), float(domain)))
            for target, domain in zip(view.target, view.rounds.domain, strict=True)
        ]
        return Utterances([HOSTILE] * len(view), traces)


class First(Listener):
    def listen(self, view):
        return np.zeros(view.images.shape)


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    """Makes a run on 2 domains, 3 candidates and no test_unseen."""
    dataset = tiny_dataset()
    for module in "refgame_agents.zoo", "refgame_experiments.run":
        monkeypatch.setattr(f"{module}.load_dataset", lambda *_, **__: dataset)

    def make(*speakers, **options):
        config = Benchmark("shapes", speakers, preset="quick", split="test_seen", **options)
        run_benchmark(config, tmp_path / "run")
        return tmp_path / "run"

    return make


@pytest.fixture
def no_pictures(monkeypatch):
    """Drawing takes most of the time, and one test is enough for it."""
    monkeypatch.setattr(outputs, "picture_of", lambda figure, **options: b"")


def saved(run):
    return {output.name: output for output in read_outputs(run / "analysis")}


def reasons(run):
    return dict(saved(run)["skipped"].table.rows)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_it_plays_what_the_run_lacks_and_explains_every_gap(tiny, home, no_pictures):
    run = tiny("audience-aware", "baseline", seeds=2, overrides={"precision": "float64"})
    analyze(run, Analysis(sample=10, grid=True))
    made, skipped = saved(run), reasons(run)
    assert sorted({name.partition("-")[0] for name in made} - {"skipped"} | set(skipped)) == sorted(
        PARTS
    )
    assert "no test_unseen" in skipped["unseen"]
    assert "--aoa" in skipped["figure8"]
    assert made["table9"].note.startswith("16 test_seen rounds with 8 targets, 2 seeds. Played")
    assert made["table13"].note.startswith("10 test_seen rounds")
    assert "10 val rounds" in made["grid"].note
    assert "Paper" not in made["table9"].table.header
    summary = Run(run).results["summary"]
    assert [cell.split()[0] for cell in made["table9"].table.rows[-1][3:]] == [
        f"{summary[speaker]['ood']['mean']:.1f}" for speaker in ("baseline", "audience-aware")
    ]

    before, stages = contents(run / "analysis"), entries(home)
    analyze(run, Analysis(sample=10, grid=True))
    assert (contents(run / "analysis"), entries(home)) == (before, stages)
    assert not (run / "earlier").exists()


def test_one_match_gives_the_grid_every_limit_on_steps(tiny):
    run = Run(tiny("human", overrides={"precision": "float64"}))
    player = Conditions(run, Analysis(), {}, None).player
    steps = steps_of(player.play("audience-aware", "domain", "val", None))
    derived = at_each_limit(steps.assign(correct=player.understood(steps, "val")), 6)[1]
    played = player.play("audience-aware[steps=1]", "domain", "val", None)
    assert steps["step"].max() > 1
    pd.testing.assert_frame_equal(*(f[["utterance", "correct"]] for f in (derived, played)))


def test_probes_can_have_the_h0_of_more_rounds_than_a_match_keeps(tiny, empty_home, monkeypatch):
    for module in "runs.match", "analyses.player":
        monkeypatch.setattr(f"refgame_experiments.{module}.ROUNDS_WITH_H0", 6)
    given = Conditions(Run(tiny("audience-aware")), Analysis(), {}, None)
    more, _ = given.gather_h0("audience-aware", 14)
    assert given.own["h0"].notna().sum() == 2 * 6
    assert more["h0"].map(len).tolist() == more["trace"].map(len).tolist()
    assert len(more) == 2 * 14


def test_a_table_never_mixes_the_runs_networks_with_others(tiny):
    run = tiny("baseline", "audience-aware")
    results = (run / "results.json").read_text()
    (run / "results.json").write_text(results.replace('"hidden": 32', '"hidden": 16'))
    [table] = analyze(run, Analysis(only=["table9"]))
    assert "All played anew" in table.note


def test_every_output_carries_the_runs_flags(tmp_path, capsys):
    run_benchmark(Benchmark("shapes", [PLUGIN], "blind", limit=40), tmp_path)
    options = "--no-play", "--speaker", PLUGIN, "--only=figure4b,table5"
    assert run_command(capsys, "analyze", tmp_path, *options).out.count("NEAR CHANCE") >= 2
    texts = [path for path in (tmp_path / "analysis").iterdir() if path.suffix in TEXT_FORMATS]
    assert len(texts) == 6
    assert all("NEAR CHANCE" in path.read_text("utf-8") for path in texts)
    top = np.array(Image.open(tmp_path / "analysis" / "figure4b.png"))[:40, :, :3]
    assert (top == (0xB4, 0x43, 0x0A)).all(axis=-1).any()
    assert r"\label{tab:figure4b-tests}" in (tmp_path / "analysis/figure4b-tests.tex").read_text()


def test_a_labelled_speaker_is_found_by_its_name_or_its_label(tiny):
    run = Run(tiny("Ours=audience-aware", "baseline=human"))
    for speaker in "Ours", "audience-aware":
        given = Conditions(run, Analysis(speaker=speaker, play=False), {}, None)
        assert given.studied.rounds["h0"].notna().all()
    with pytest.raises(NotApplicable, match="the run lacks the rounds"):
        given.gather(["baseline"])


def test_games_are_analysed_round_by_round(tiny, no_pictures):
    run = tiny("audience-aware", "baseline", repetitions=2)
    analyze(run, Analysis(only=["table7", "table8", "table9", "grid"]))
    assert list(saved(run)) == ["table7", "table8", "table9", "skipped"]
    assert "anew" not in saved(run)["table9"].note
    held = by_speaker(Conditions(Run(run), Analysis(), {}, None).own)
    assert len(forecasts(*held.values())) <= len(held["baseline"])


def test_a_plug_in_listener_runs_only_on_request(tiny):
    run = tiny("copy-previous", listener=f"{__name__}:First")
    analyze(run, Analysis(only=["table6"]))
    assert "--run-plugins" in reasons(run)["table6"]
    analyze(run, Analysis(only=["table6"], run_plugins=True))
    assert list(saved(run)) == ["table6"]
    assert not list((run / "analysis").glob("skipped.*"))


def test_a_dataset_that_has_changed_is_not_used(tiny):
    run = tiny("copy-previous", listener="blind")
    Run(run).dataset.round_names[-1] = "renamed"
    analyze(run, Analysis(only=["table5", "table6", "mentions"]))
    assert list(saved(run)) == ["mentions", "skipped"]
    assert all("no longer holds" in reason for reason in reasons(run).values())


def test_an_example_never_shows_a_picture_that_the_players_did_not_see(tmp_path, no_pictures):
    data, run = folders.make(tmp_path / "data", folders.rows(), draw=True), tmp_path / "run"
    run_benchmark(Benchmark(str(data), [PLUGIN], "blind"), run)
    options = Analysis(["figure5"], PLUGIN, play=False)
    assert [output.name for output in analyze(run, options)] == ["figure5", "figure5-text"]
    shutil.rmtree(run / "analysis")
    Image.fromarray(folders.pixels(99)).save(data / folders.name(0))
    analyze(run, options)
    assert "have changed since the run" in reasons(run)["figure5"]


def test_a_rerun_loses_nothing_and_a_killed_one_changes_nothing(tiny, monkeypatch):
    run = tiny("human", listener="blind")
    analyze(run, Analysis(only=["mentions"]))
    (run / "analysis" / "notes.txt").write_text("mine")
    analyze(run, Analysis(only=["table6"]))
    assert list(saved(run)) == ["table6", "mentions"]
    assert not (run / "earlier").exists()

    (run / "analysis" / "table6.tex").write_text("edited")
    before, write = contents(run / "analysis"), Path.write_bytes
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", lambda path, data: write(path, data[:9]) and sys.exit())
        with pytest.raises(SystemExit):
            analyze(run, Analysis(only=["table6"]))
    assert contents(run / "analysis") == before

    analyze(run, Analysis(only=["table6"]))
    assert contents(run / "earlier" / "analysis-1") == before
    assert (run / "analysis" / "notes.txt").read_text() == "mine"
    assert "tabular" in (run / "analysis" / "table6.tex").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--only=table1", "unknown part 'table1'"),
        ("--only=figure8", "add --aoa"),
        ("--aoa=missing.csv", "cannot read the ratings"),
        ("--speaker=nobody", "unknown speaker"),
        ("--sample=0", "at least 1"),
        ("--device=abacus", "unknown device"),
    ],
)
def test_a_mistake_gets_one_line_before_any_work(tmp_path, capsys, arguments, message):
    shutil.copy(
        Path(__file__).parents[2] / "fixtures/format_1_results.json", tmp_path / "results.json"
    )
    status, _, err = run_command(capsys, "analyze", tmp_path, arguments)
    assert (status, err.count("\n")) == (2, 1)
    assert message in err
    assert [path.name for path in tmp_path.iterdir()] == ["results.json"]


def test_bertscore_is_100_for_a_reference_and_0_for_silence(tiny, tmp_path):
    transformers = pytest.importorskip("transformers")
    pytest.importorskip("bert_score")
    run, model = tiny("copy-previous", listener="blind"), tmp_path / "encoder"
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *tiny_dataset().vocabulary.words]
    vocabulary = {word: index for index, word in enumerate(words)}
    transformers.BertTokenizer(vocabulary, model_max_length=32).save_pretrained(model)
    transformers.BertModel(
        transformers.BertConfig(
            vocab_size=len(words), hidden_size=8, num_hidden_layers=1, num_attention_heads=1
        )
    ).save_pretrained(model)
    [table] = analyze(run, Analysis(["bertscore"], bertscore_model=str(model), play=False))
    # Half of the rounds are first mentions, where nothing is said.
    assert [cell.split()[0] for cell in table.table.rows[0]] == ["copy-previous", *["50.0"] * 3]


def test_bertscore_offers_no_checkpoints_code_a_run(tiny, tmp_path, monkeypatch):
    pytest.importorskip("bert_score")
    run, model, questions = tiny("copy-previous", listener="blind"), tmp_path / "own", []
    model.mkdir()
    (model / "config.json").write_text('{"model_type": "own", "auto_map": {"AutoConfig": "a.B"}}')
    monkeypatch.setattr("builtins.input", lambda question: questions.append(question) or "no")
    with pytest.raises(RefgameError, match="custom code"):
        analyze(run, Analysis(["bertscore"], bertscore_model=str(model), play=False))
    assert not questions


def test_bertscore_is_made_again_for_a_new_revision_of_its_model(tiny, monkeypatch):
    pytest.importorskip("bert_score")
    run, made = tiny("copy-previous", listener="blind"), []
    monkeypatch.setattr(
        "refgame_experiments.analyses.generation.bertscore",
        lambda _: made.append(1) or {"": Table("BERTScore", ["Speaker"], [["a"]])},
    )
    for commit in "aab":
        monkeypatch.setattr("refgame_env.support.hub.revision", lambda _, commit=commit: commit)
        analyze(run, Analysis(["bertscore"], bertscore_model="made/up", play=False))
    assert len(made) == 2


def test_every_figure_is_drawn_and_hostile_words_stay_text(tmp_path, capsys):
    run_benchmark(Benchmark("shapes", [PLUGIN], "blind", limit=150), tmp_path)
    (tmp_path / "aoa.csv").write_text("Word,AoA\nred,3\nbold,8\n")
    options = "--no-play", "--speaker", PLUGIN, "--aoa", tmp_path / "aoa.csv"
    status, out, err = run_command(capsys, "analyze", tmp_path, *options)
    folder = tmp_path / "analysis"
    assert status == 0, err
    assert HOSTILE in out
    assert "'=1+1" in (folder / "figure5-text.csv").read_text("utf-8")
    assert r"\<script\>" in (folder / "figure5-text.md").read_text("utf-8")
    drawn = {path.stem for path in folder.glob("*.pdf") if path.read_bytes().startswith(b"%PDF")}
    assert drawn == {part for part in PARTS if part.startswith("figure")} | {"clusters"}

    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    tables = "".join(rf"\input{{{path.name}}}\clearpage" for path in folder.glob("*.tex"))
    (folder / "all.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{tables}"
        r"\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "all.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert "Overfull" not in done.stdout
    assert "too large" not in done.stdout


def test_two_processes_make_what_one_would(tmp_path, monkeypatch):
    config = Benchmark("shapes", preset="quick", split="val", limit=40, transfer=["none"])
    run_benchmark(config, tmp_path / "one")
    shutil.copytree(tmp_path / "one", tmp_path / "two")
    options = Analysis(only=["table5", "table7", "mentions", "figure2"], play=False)

    def tables(name):
        monkeypatch.setenv("REFGAME_HOME", str(tmp_path / f"{name}-cache"))
        analyze(tmp_path / name, options)
        return {file.name: file.read_bytes() for file in (tmp_path / name).glob("analysis/*.csv")}

    alone = tables("one")
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr(analysis, "_MANY_PARTS", 2)
    monkeypatch.setattr(analysis, "_LARGE_RUN_BYTES", 0)
    monkeypatch.setattr(analysis._Maker, "_make", None)  # here, but not in the other processes
    assert len(alone) >= 4
    assert tables("two") == alone
