"""`refgame benchmark`: what a run writes, and what its options do."""

from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image
from support import QUICK_RUN, entries, read_run, run_command

from refgame_env import SpeakerView, rules
from refgame_experiments import cli

SPEAKERS = ["human", "baseline", "audience-aware"]
FILES = {"rounds.jsonl", "results.json", "h0.safetensors", "tables.md", "tables.tex", "heatmap.png"}
LIMIT = 53  # uneven over the domains, so that a mean of cells differs from a pooled one
MAIN_RUN = *QUICK_RUN, f"--speakers={','.join(SPEAKERS)}", f"--limit={LIMIT}"
CHEAP_RUN = *QUICK_RUN, "--speakers=copy-previous", "--listener=blind", "--limit=20"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    assert cli.main([*MAIN_RUN, f"--out={out}"]) == 0
    return out


@pytest.fixture
def benchmark_into(capsys):
    def run(out, *arguments):
        outcome = run_command(capsys, *arguments, "--out", out)
        assert outcome.status == 0, outcome.err
        return outcome

    return run


def cells(records, counts=lambda record: record["choice"] == record["target"]):
    outcomes = defaultdict(list)
    for record in records:
        outcomes[record["listener"], record["domain"]].append(counts(record))
    return {cell: 100 * fmean(values) for cell, values in outcomes.items()}


def assert_averages(figures, matrix):
    ind = fmean(value for (listener, domain), value in matrix.items() if listener == domain)
    ood = fmean(value for (listener, domain), value in matrix.items() if listener != domain)
    assert [figures["ind"]["mean"], figures["ood"]["mean"]] == pytest.approx([ind, ood])


def contents(folder):
    return {name: (folder / name).read_bytes() for name in FILES}


def test_a_run_writes_its_files_and_says_how_it_was_made(folder):
    assert {path.name for path in folder.glob("[!.]*")} == {*FILES, "transfer.jsonl"}
    _, results = read_run(folder)
    assert (results["format"], results["rounds"]) == (1, LIMIT)
    assert results["benchmark"]["speakers"] == list(results["summary"]) == SPEAKERS
    assert results["settings"]["precision"] == "float64"
    assert results["versions"].keys() >= {"python", "refgame", "torch"}
    assert results["data_hashes"].keys() == {"rounds", "gallery"}
    assert [match["speaker"] for match in results["timings"]["matches"]] == SPEAKERS
    assert "| human (oracle) " in (folder / "tables.md").read_text("utf-8")
    assert "human (oracle) &" in (folder / "tables.tex").read_text("utf-8")
    with Image.open(folder / "heatmap.png") as picture:
        assert len(np.unique(picture)) > 10


def test_each_record_tells_its_round(folder, zoo):
    dataset, (records, _) = zoo.dataset, read_run(folder)
    rows = {name: row for row, name in enumerate(dataset.round_names)}
    assert len(records) == len(SPEAKERS) * 5 * LIMIT
    for record in records:
        row = rows[record["round_id"]]
        dealt = rules.deal(dataset.rounds[row], record["seed"])
        assert dataset.round_splits[row] == "test_seen"
        assert record["domain"] == dataset.domains[dealt.domain[0]]
        assert record["candidates"] == dataset.gallery.ids[dealt.images[0]].tolist()
        assert (record["target"], record["mention"]) == (dealt.target[0], dealt.mention[0])
        assert record["choice"] == np.argmax(record["scores"])
        if record["speaker"] == "audience-aware":
            assert record["steps"] == len(record["trace"]) - 1
            assert record["utterance"] == record["trace"][-1]["utterance"]
        else:
            assert (record["steps"], record["trace"]) == (0, [])
        if record["speaker"] == "human":
            assert record["utterance"] == dataset.utterances[row]


@pytest.mark.parametrize("speaker", SPEAKERS)
def test_the_summary_follows_from_the_records(folder, speaker):
    records, results = read_run(folder)
    own, figures = [r for r in records if r["speaker"] == speaker], results["summary"][speaker]
    matrix = {(a, b): c["mean"] for a, row in figures["matrix"].items() for b, c in row.items()}
    assert matrix == pytest.approx(cells(own))
    assert_averages(figures, cells(own))
    assert_averages(figures["first_mentions"], cells(r for r in own if r["mention"] == 1))
    assert_averages(figures["later_mentions"], cells(r for r in own if r["mention"] > 1))
    pooled = 100 * fmean(r["choice"] == r["target"] for r in own)
    assert figures["pooled"]["overall"]["mean"] == pytest.approx(pooled)
    if speaker == "audience-aware":
        assert_averages(figures["steered"], cells(own, lambda r: r["steps"] > 0))
        changed = cells(own, lambda r: r["utterance"] != r["trace"][0]["utterance"])
        assert_averages(figures["changed"], changed)


def test_the_summary_counts_the_choices_that_each_speaker_learned_from(folder, zoo):
    seen = {name: row["choices_seen"] for name, row in read_run(folder)[1]["summary"].items()}
    once_each = {split: len(zoo.dataset.split(split)) for split in ("train", "val")}
    assert seen == {"human": {}, "baseline": {}, "audience-aware": once_each}


def test_each_saved_h0_gives_the_utterance_of_the_line_that_it_points_at(folder, zoo):
    records, _ = read_run(folder)
    saved = safetensors.numpy.load_file(folder / "h0.safetensors")
    lines, steps, h0 = (saved.pop(f"0/audience-aware/{name}") for name in ("line", "step", "h0"))
    assert not saved
    places = [(line, step) for line, r in enumerate(records) for step in range(len(r["trace"]))]
    assert list(zip(lines, steps, strict=True)) == places
    assert steps.max() > 0

    rows = {name: row for row, name in enumerate(zoo.dataset.round_names)}
    rounds = rules.deal(zoo.dataset.rounds[[rows[records[line]["round_id"]] for line in lines]], 0)
    model = zoo.language_model
    plan = model.encode(SpeakerView(zoo.dataset.gallery, rounds))
    said = model.texts(model.sample(plan._replace(h0=plan.h0.new_tensor(h0)), rounds.keys))
    assert said == [records[line]["trace"][step]["utterance"] for line, step in places]


def test_limit_draws_the_same_rounds_for_everyone_evenly_over_the_domains(folder):
    played = defaultdict(list)
    for record in read_run(folder)[0]:
        played[record["speaker"], record["listener"]].append((record["round_id"], record["domain"]))
    first, *others = played.values()
    assert all(other == first for other in others)
    assert sorted(Counter(domain for _, domain in set(first)).values()) == [10, 10, 11, 11, 11]


def test_adding_a_speaker_plays_that_speaker_only(folder, home, tmp_path, benchmark_into):
    before = set(entries(home))
    speakers = ",".join([*SPEAKERS, "baseline[top_p=0.123]"])
    outcome = benchmark_into(tmp_path, *MAIN_RUN, "--speakers", speakers)
    assert {path.parent.name for path in set(entries(home)) - before} == {"match", "transfer"}
    assert (tmp_path / "rounds.jsonl").read_bytes().startswith(contents(folder)["rounds.jsonl"])
    assert "baseline[top_p=0.123]" in outcome.out


def test_a_changed_setting_is_not_served_the_old_result(folder, tmp_path, benchmark_into):
    benchmark_into(tmp_path, *MAIN_RUN, "--speakers=audience-aware", "--set=steering.steps=0")
    assert {record["steps"] for record in read_run(tmp_path)[0]} == {0}


def test_previous_none_withholds_the_previous_mention(tmp_path, benchmark_into):
    benchmark_into(tmp_path, *CHEAP_RUN)
    assert all(bool(r["utterance"]) == (r["mention"] > 1) for r in read_run(tmp_path)[0])
    outcome = benchmark_into(tmp_path, *CHEAP_RUN, "--previous=none")
    records, _ = read_run(tmp_path)
    assert {record["utterance"] for record in records} == {""}
    assert max(record["mention"] for record in records) > 1
    assert "previous mention withheld" in outcome.out


def test_each_seed_has_its_own_models_and_deals(tmp_path, benchmark_into):
    arguments = "--speakers=human", "--listener=general", "--limit=20", "--seeds=2"
    outcome = benchmark_into(tmp_path, *QUICK_RUN, *arguments)
    records, results = read_run(tmp_path)
    seeds = [[record for record in records if record["seed"] == seed] for seed in (0, 1)]
    for field, is_same in ("round_id", True), ("candidates", False), ("scores", False):
        assert ([r[field] for r in seeds[0]] == [r[field] for r in seeds[1]]) == is_same
    values = [fmean(cells(own).values()) for own in seeds]
    figure = results["summary"]["human"]["overall"]
    assert figure["seeds"] == pytest.approx(values)
    assert [figure["mean"], figure["sd"]] == pytest.approx([fmean(values), stdev(values)])
    assert f"{fmean(values):.1f} ± {stdev(values):.1f}" in outcome.out


def test_a_listener_without_a_domain_gets_one_row_and_no_ind_or_ood(tmp_path, benchmark_into):
    outcome = benchmark_into(tmp_path, *CHEAP_RUN)
    records, results = read_run(tmp_path)
    figures = results["summary"]["copy-previous"]
    assert len(records) == 20
    assert (list(figures["matrix"]), figures["ind"], figures["ood"]) == (["blind"], None, None)
    assert "IND" not in outcome.out


def test_a_single_round_still_makes_a_whole_run(tmp_path, benchmark_into):
    benchmark_into(tmp_path, *MAIN_RUN, "--limit=1", "--split=test_unseen")
    assert len(read_run(tmp_path)[0]) == len(SPEAKERS) * 5
    assert "pooled over rounds" in (tmp_path / "tables.md").read_text("utf-8")


def test_earlier_results_are_never_overwritten(tmp_path, benchmark_into):
    (tmp_path / "results.json").write_text("someone else's")
    (tmp_path / "notes.txt").write_text("mine")
    benchmark_into(tmp_path, *CHEAP_RUN)
    assert (tmp_path / "earlier/1/results.json").read_text() == "someone else's"
    first = contents(tmp_path)

    assert "already holds these results" in benchmark_into(tmp_path, *CHEAP_RUN).err
    assert contents(tmp_path) == first

    assert str(tmp_path / "earlier/2") in benchmark_into(tmp_path, *CHEAP_RUN, "--limit=5").err
    assert contents(tmp_path / "earlier/2") == first
    assert read_run(tmp_path)[1]["rounds"] == 5
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_run_that_cannot_write_leaves_the_earlier_one(
    tmp_path, benchmark_into, monkeypatch, capsys
):
    def full_disk(*arguments, **options):
        raise OSError("No space left on device")

    benchmark_into(tmp_path, *CHEAP_RUN)
    before = contents(tmp_path)
    monkeypatch.setattr(Path, "write_text", full_disk)
    status, _, err = run_command(capsys, *CHEAP_RUN, "--limit=5", "--out", tmp_path)
    assert status == 2
    assert err.splitlines()[-1] == f"refgame: cannot write to {tmp_path}: No space left on device"
    assert contents(tmp_path) == before


def test_a_listener_near_chance_is_flagged_and_a_good_one_is_not(tmp_path, benchmark_into):
    assert "NEAR CHANCE" in benchmark_into(tmp_path, *CHEAP_RUN).out
    assert "NEAR CHANCE" in (tmp_path / "tables.md").read_text("utf-8")
    trained = "benchmark", "--dataset=shapes", "--speakers=human", "--limit=5"
    assert "NEAR CHANCE" not in benchmark_into(tmp_path, *trained).out
    rows = read_run(tmp_path)[1]["validation"]
    assert [row["accuracy"] > 90 for row in rows] == [True] * 5


def test_empty_utterances_are_counted(tmp_path, benchmark_into):
    assert "Empty (%)" in benchmark_into(tmp_path, *CHEAP_RUN).out
    records, results = read_run(tmp_path)
    share = 100 * fmean(record["utterance"] == "" for record in records)
    assert 0 < results["summary"]["copy-previous"]["empty"]["mean"] == pytest.approx(share)
