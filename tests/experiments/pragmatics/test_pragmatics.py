"""`refgame pragmatics`, with tiny random models in place of the pretrained one."""

import io
import math
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from support import entries, play_episode, read_run, run_command

from refgame_agents.pragmatic.nets import SpeakerNet
from refgame_agents.pragmatic.shortcuts import RecentUtterances, last_position_only
from refgame_agents.pragmatic.straight_through import GumbelNoise, RelaxedUtterances, relax
from refgame_agents.pretrained.dual_encoder import DualEncoder
from refgame_env import ReferenceParallelEnv, Utterances, load_dataset, rules
from refgame_experiments.comparison import compare
from refgame_experiments.pragmatics.conditions import Condition
from refgame_experiments.pragmatics.config import HELD_OUT, Pragmatics
from refgame_experiments.pragmatics.experiment import open_lab, run_pragmatics
from refgame_experiments.pragmatics.uncertainty import calibration_error, uncertainty_columns
from refgame_experiments.pragmatics.worlds import TEACHER
from refgame_experiments.render.outputs import read_outputs
from refgame_experiments.statistics import Estimate

TINY = {
    "pictures.train": 48,
    "pictures.val": 24,
    "pictures.test": 24,
    "pictures.listener": 96,
    "games.train": 300,
    "games.val": 30,
    "games.test": 40,
    "games.listener": 2400,
    "listener.batch_size": 32,
    "listener.epochs": 1,
    "ensemble": 2,
    "held_out": 1,
    "speaker.captions_per_update": 16,
    "speaker.games_per_update": 8,
    "few_captions": 300,
    "updates.short": 2,
    "updates.long": 3,
}
SIZE = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
VISION = SIZE | {"image_size": 32, "patch_size": 16}


@pytest.fixture(scope="module")
def siglip(tmp_path_factory):
    import sentencepiece
    import transformers as hf

    folder, trained = tmp_path_factory.mktemp("siglip"), io.BytesIO()
    corpus = [
        *load_dataset("shapeworld").utterances[:300],
        "a quick dog jumps over my vast fez box",
    ]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(corpus),
        model_writer=trained,
        model_type="bpe",
        vocab_size=110,
        character_coverage=1,
        minloglevel=2,
    )
    (folder / "spiece.model").write_bytes(trained.getvalue())
    tokenizer = hf.SiglipTokenizer(str(folder / "spiece.model"), model_input_names=["input_ids"])
    config = hf.SiglipConfig(text_config=SIZE | {"vocab_size": 110}, vision_config=VISION)
    pictures = hf.SiglipImageProcessor(size={"height": 32, "width": 32})
    return save_model(hf.SiglipModel, config, hf.SiglipProcessor(pictures, tokenizer), folder)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    import transformers as hf

    letters = [chr(code) + end for code in range(97, 123) for end in ("", "</w>")]
    vocabulary = {t: i for i, t in enumerate([*letters, "<|startoftext|>", "<|endoftext|>"])}
    text = SIZE | {"vocab_size": 54, "bos_token_id": 52, "eos_token_id": 53}
    processor = hf.CLIPProcessor(
        hf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32),
        hf.CLIPTokenizer(vocab=vocabulary, merges=[]),
    )
    config = hf.CLIPConfig(text_config=text, vision_config=VISION)
    return save_model(hf.CLIPModel, config, processor, tmp_path_factory.mktemp("clip"))


def save_model(kind, config, processor, folder):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        kind(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


def tiny(model, **changes):
    typed = {name: str(value) for name, value in (TINY | changes).items()}
    return Pragmatics(clip_model=model, device="cpu", overrides=typed)


def arguments(config):
    changes = (f"--set={name}={value}" for name, value in config.overrides.items())
    return "pragmatics", "--device=cpu", f"--clip-model={config.clip_model}", *changes


@pytest.fixture(scope="module")
def lab(siglip):
    return open_lab(tiny(siglip))


@pytest.fixture(scope="module")
def run(siglip, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    run_pragmatics(replace(tiny(siglip), seeds=2), folder)
    return folder


def test_gumbel_noise_samples_from_the_softmax():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        chances = torch.tensor([0.6, 0.3, 0.1])
        drawn = (chances.log() + GumbelNoise(3, torch.device("cpu"))(10_000)).argmax(dim=1)
    assert (drawn.bincount() / 10_000).tolist() == pytest.approx(chances.tolist(), abs=0.02)


def test_a_draft_has_the_textbook_straight_through_gradient():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        pictures = torch.randint(256, (9, 3, 16, 16, 3), dtype=torch.uint8)
        draft = SpeakerNet(4, 0, 16, 5).draft(pictures, GumbelNoise(4, torch.device("cpu")), 1)
        table, weights = torch.randn(4, 7), torch.randn(9, 6, 7)
    assert len(draft.places[0].bincount().unique()) > 1, "the utterances differ in length"
    assert torch.equal(draft.relaxed.argmax(dim=1), draft.tokens[draft.places])
    assert torch.equal(draft.embed(table), table[draft.tokens])

    hard = torch.nn.functional.one_hot(draft.tokens[draft.places], 4)
    textbook = (hard + draft.relaxed - draft.relaxed.detach()) @ table
    [expected] = torch.autograd.grad((textbook * weights[draft.places]).sum(), draft.relaxed)
    [found] = torch.autograd.grad((draft.embed(table) * weights).sum(), draft.relaxed)
    assert torch.allclose(found, expected, atol=1e-6)


def test_only_long_gradients_are_clipped():
    logits = torch.zeros(2, 2, requires_grad=True)
    (relax(logits * 1, 1, 0.5)[:, 0] * torch.tensor([1, 100])).sum().backward()
    assert logits.grad.norm(dim=1).tolist() == pytest.approx([math.sqrt(2) / 4, 0.5])


@pytest.mark.parametrize(
    ("model", "name"), [("siglip", "ds"), ("siglip", "ensemble"), ("siglip", "da"), ("clip", "da")]
)
def test_a_listener_teaches_as_it_listens(model, name, request):
    lab = open_lab(tiny(request.getfixturevalue(model), **{"speaker.max_tokens": 16}))
    texts, images = ["red ellipse", "square", ""], np.arange(9).reshape(3, 3)
    listener, tokens = lab.teacher(name), torch.tensor(lab.pieces.encode(texts))
    relaxed = torch.zeros(3, len(lab.pieces), requires_grad=True)
    draft = RelaxedUtterances(tokens, (torch.arange(3), torch.zeros(3, dtype=torch.long)), relaxed)

    taught = listener.teach(torch.tensor(images), draft)
    heard = rules.listen(listener, lab.world.dataset.gallery, images, Utterances(texts))
    assert np.allclose(taught.detach(), heard, atol=1e-4)
    assert np.allclose(np.exp(heard).sum(axis=1), 1, atol=1e-5)
    taught[:, 0].sum().backward()
    assert relaxed.grad.abs().amax(dim=1).min() > 0


@pytest.mark.parametrize("name", ["siglip", "clip"])
def test_the_text_encoders_shortcuts_change_no_embedding_and_no_gradient(name, request):
    model = DualEncoder(request.getfixturevalue(name), torch.device("cpu"), False).model
    recent, random = RecentUtterances(), torch.Generator().manual_seed(0)

    def encode(tokens, weights):
        embedded = []
        embedding = model.text_model.embeddings.token_embedding
        with embedding.register_forward_hook(
            lambda *call: embedded.append(call[2].requires_grad_())
        ):
            meanings = model.get_text_features(input_ids=tokens).pooler_output
        return meanings, torch.autograd.grad((meanings * weights).sum(), embedded)

    for rows in [5, 6, 5], [6, 7, 5], [7, 7, 7]:  # new, partly known, and known
        tokens = torch.tensor([[9, word, 8, 53] for word in rows])
        weights = torch.randn(encode(tokens, 1)[0].shape, generator=random)
        with last_position_only(model), recent.recalled(tokens):
            found = encode(tokens, weights)
        torch.testing.assert_close(found, encode(tokens, weights))


def test_da_embeds_the_validation_pictures_when_it_meets_them(lab, siglip):
    dataset, encoder = lab.world.dataset, DualEncoder(siglip, torch.device("cpu"), False)
    fits = encoder.pictures(dataset.gallery) @ encoder.texts(["square"])[0]
    for split in "test_unseen", "val", "train":
        images = dataset.split(split).images[:5]
        heard = rules.listen(lab.teacher("da"), dataset.gallery, images, Utterances(["square"] * 5))
        expected = (torch.tensor(fits[images]) * encoder.model.logit_scale.exp()).log_softmax(dim=1)
        assert np.allclose(heard, expected, atol=0.02)


def test_a_speaker_learns_from_captions_and_from_a_listener_alone(lab):
    dataset = lab.world.dataset
    rounds = rules.deal(dataset.split("train"), 0)
    pupil = lab.speaker(Condition(80, 0, "ds"))
    assert rules.play(pupil, lab.teacher("ds"), dataset.gallery, rounds).rewards.mean() > 0.5

    env = ReferenceParallelEnv(dataset, split="test_unseen", rounds_per_episode="all")
    speaker = lab.speaker(Condition(80, 300, None))
    _, said, _, rewards = zip(*play_episode(env, speaker, lab.held_out(0)), strict=True)
    assert np.mean(rewards) > 0.6
    assert set(" ".join(said).split()) <= set(dataset.vocabulary.words)


@pytest.mark.parametrize(("captions", "games"), [(300, [8]), (0, [2] * 4)])
def test_only_speakers_with_captions_warm_up(siglip, captions, games, monkeypatch):
    lab = open_lab(tiny(siglip, **{"speaker.warm_up": 0.75, "speaker.games_without_captions": 2}))
    teacher, taught = lab.teacher("ds"), []
    teach = teacher.teach
    monkeypatch.setattr(teacher, "teach", lambda *game: taught.append(len(game[0])) or teach(*game))
    lab.speaker(Condition(4, captions, "ds"))
    assert taught == games


def test_speakers_teachers_and_held_out_listeners_share_no_picture(lab):
    roles = (TEACHER, 0), (TEACHER, 1), (HELD_OUT, 0)
    galleries = [d.gallery for d in (lab.world.dataset, *(lab.world.lessons(*r, 0) for r in roles))]
    pictures = [g.picture(image).tobytes() for g in galleries for image in range(len(g))]
    assert len(set(pictures)) == len(pictures)


def test_uncertainty_by_hand():
    columns = uncertainty_columns([[5, 5, 5], [0, -99, -99], [0, 0, -99]])
    assert columns["entropy"] == pytest.approx([1, 0, math.log(2, 3)])
    assert columns["confidence"] == pytest.approx([1 / 3, 1, 1 / 2])
    rounds = pd.DataFrame({"confidence": [1, 0.9, 0.4, 0.4], "correct": [1, 0, 1, 0]})
    assert calibration_error(rounds) == pytest.approx((45 + 10) / 2)


def test_a_run_compares_every_objective_and_no_teacher_scores_its_pupil(run):
    records, _ = read_run(run)
    seeds, listeners = defaultdict(set), defaultdict(set)
    for record in records:
        seeds[record["speaker"]].add(record["seed"])
        listeners[record["speaker"]].add(record["listener"])
        assert all("-test-" in picture for picture in record["candidates"])
    for teacher in "ds", "ensemble", "da":
        for name in Condition(2, 0, teacher).name, Condition(2, 300, teacher).name:
            assert seeds[name] == ({0} if teacher == "da" else {0, 1})
            assert listeners[name] == {"held-out-1", "da"} - {teacher}
    assert Condition(3, 300, "ds").name in seeds and Condition(3, 300, "da").name not in seeds
    for name in "random-tokens", "unrelated-english", "drifted-by-ds":
        assert listeners[name] == {"ds", "ensemble", "da"}
    assert {record["target"] for record in records} == {0, 1, 2}


def test_the_results_follow_from_the_saved_rounds(run, lab):
    records, results = read_run(run)
    assert results["format"] == 1 and "benchmark" not in results
    accuracy = {}
    for score in results["summary"]["speakers"]:
        own = [
            r for r in records if (r["speaker"], r["listener"]) == (score["speaker"], "held-out-1")
        ]
        accuracy[score["speaker"]] = 100 * np.mean([r["choice"] == r["target"] for r in own])
        assert score["held_out"][0] == pytest.approx(accuracy[score["speaker"]])
        if words := " ".join(r["utterance"] for r in own if r["seed"] == 0).split():
            known = np.mean([word in lab.world.dataset.vocabulary.words for word in words])
            if len(score["held_out_by_seed"]) == 1:
                assert score["in_domain"][0] == pytest.approx(100 * known)
    assert results["summary"]["speakers"][0]["truth"][0] == 100
    paired = [contrast for contrast in results["summary"]["contrasts"] if contrast["seeds"] == 2]
    assert len(paired) == 4
    for contrast in paired:
        first, second = (accuracy[Condition(*contrast[arm]).name] for arm in ("first", "second"))
        assert contrast["held_out"][0] == pytest.approx(first - second)
    for name in "listeners", "utterances", "contrasts", "speakers":  # each scaled to the page
        assert (run / f"{name}.tex").read_bytes() in (run / "tables.tex").read_bytes()
    for output in read_outputs(run):
        assert (run / f"{output.name}.{'csv' if output.table else 'pdf'}").exists()


def test_compare_agrees_with_the_runs_own_figures(run):
    summary = read_run(run)[1]["summary"]
    names = [Condition(2, 300, teacher).name for teacher in (None, "ds", "ensemble", "da")]
    tables = compare([run], names, against=names[0])
    scores = {s["speaker"]: Estimate(*s["held_out"]).text() for s in summary["speakers"]}
    assert {row[0]: row[-1] for row in tables["accuracy"].rows} == {n: scores[n] for n in names}
    gaps = {
        Condition(*c["first"]).name: Estimate(c["held_out"][0], np.nan, np.nan).text(sign="+")
        for c in summary["contrasts"]
        if Condition(*c["second"]).name == names[0]
    }
    assert {row[0]: row[-2].split()[0] for row in tables["differences"].rows} == gaps


def test_a_rerun_trains_and_embeds_nothing(run, siglip, home, capsys):
    before = entries(home)
    outcome = run_command(capsys, *arguments(tiny(siglip)), "--seeds=2", f"--out={run}")
    assert outcome.status == 0 and "supervised+da" in outcome.out
    assert "already holds these results" in outcome.err and "training" not in outcome.err
    assert entries(home) == before


def test_files_are_dealt_out_so_that_nobody_shares_one(siglip, tmp_path, capsys):
    world = load_dataset("shapeworld")
    for number in range(5):
        rounds = world.split("train")[12 * number : 12 * number + 12]
        np.savez(
            tmp_path / f"games-{number}.npz",
            imgs=[[world.gallery.picture(image) for image in row] for row in rounds.images],
            labels=np.eye(3)[rounds.target],
            langs=world.utterances[rounds.ids].tolist(),
        )
    (tmp_path / "._games-0.npz").write_bytes(b"what macOS adds to an archive")
    command = *arguments(tiny(siglip, **{"updates.long": 2})), f"--files={tmp_path}"
    assert run_command(capsys, *command, f"--out={tmp_path / 'run'}").status == 0
    records, results = read_run(tmp_path / "run")
    assert [[*files] for files in results["data_hashes"].values()] == [
        [f"games-{number}.npz"] for number in range(5)
    ]
    assert {record["round_id"].rpartition("-")[0] for record in records} == {"games-4"}
    assert {record["listener"] for record in records} == {"ds", "ensemble", "held-out-1"}
    assert {score["truth"] for score in results["summary"]["speakers"]} == {None}


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("--preset=paper", "choose from quick, default"),
        ("--seeds=0", "--seeds must be"),
        ("--listeners=ds,clip", "unknown listener 'clip'"),
        ("--set=updates.longer=9", "unknown setting"),
        ("--set=pictures.test=3", "pictures.test cannot be"),
        ("--set=speaker.max_tokens=1", "raise speaker.max_tokens"),
        ("--files=.", "at least 5 .npz files"),
        ("--clip-model=.", "cannot load"),
    ],
)
def test_mistakes_are_refused_before_any_work(
    option, complaint, siglip, capsys, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    outcome = run_command(capsys, *arguments(tiny(siglip)), option)
    assert outcome.status == 2 and complaint in outcome.err
    assert outcome.err.count("\n") == 1 and not list(tmp_path.iterdir())
