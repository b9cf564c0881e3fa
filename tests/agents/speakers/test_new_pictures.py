"""Every built-in speaker with the pretrained language model, in a made-up world."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from sighted import COLOURS, NEVER_SAID, THINGS, NamedPictures, use_stand_ins, world
from support import tiny_dataset

from refgame_agents import Zoo
from refgame_agents.models.speaker import with_end, words_before
from refgame_agents.pretrained import everyday
from refgame_env import Chain, Dataset, Mention, RefgameError, SpeakerView, Utterances, rules
from refgame_env.game.vocabulary import PAD, count_words

DATASET = world()
ROUNDS = rules.deal(DATASET.split("test_unseen"), 0)
VIEW = SpeakerView(DATASET.gallery, ROUNDS)
SETTINGS = {"precision": "float64", "captioner.hidden": 24, "captioner.embedding": 16}
SETTINGS |= {"captioner.batch_size": 24, "steering.steps": 8, "listener.epochs": 2}


@pytest.fixture(autouse=True)
def stand_ins(monkeypatch):
    use_stand_ins(monkeypatch)


@pytest.fixture(scope="module")
def sighted(home):
    return Zoo(DATASET, device="cpu", settings=SETTINGS)


@pytest.fixture
def few_words(tmp_path):
    """A listener that knows places, and no colour or animal."""
    path = tmp_path / "places.txt"
    path.write_text(" ".join(place for _, places in THINGS.values() for place in places))
    return f"lay[vocabulary={path}]"


def success(speaker, listener):
    return rules.play(speaker, listener, DATASET.gallery, ROUNDS).rewards.mean()


def test_it_is_the_default_only_where_the_tests_show_new_photos(sighted, zoo):
    assert sighted.settings.language_model == "pretrained"
    assert (
        zoo.settings.language_model
        == Zoo(
            DATASET, preset="default", settings={"language_model": "lstm"}
        ).settings.language_model
        == "lstm"
    )
    mention = Mention("round", "a cow", [0, 1], 0)
    chains = [Chain(split, "farm", [mention]) for split in ("train", "val", "test_seen")]
    assert Zoo(Dataset("seen", DATASET.gallery, chains, "seen")).settings.language_model == "lstm"


def test_what_it_cannot_do_is_refused(sighted, monkeypatch):
    with pytest.raises(RefgameError, match="needs language_model=lstm"):
        sighted.speaker("baseline[mismatched_attention=true]")
    features_only = tiny_dataset()
    monkeypatch.setattr(features_only.gallery, "has_pictures", False)
    with pytest.raises(RefgameError, match="pretrained needs pictures"):
        Zoo(features_only, settings={"language_model": "pretrained"})


def test_it_describes_new_pictures_truly_even_in_words_that_no_caption_has(sighted):
    said = sighted.speaker("baseline").speak(VIEW)
    shown = DATASET.gallery.ids[ROUNDS.target_image]
    content = [(w, id) for text, id in zip(said, shown, strict=True) for w in text.split()]
    true = [word in id.split() for word, id in content if word not in ("the", "with", "a")]
    assert np.mean(true) > 0.9 and len(true) > len(said)
    assert NEVER_SAID not in DATASET.vocabulary.words and count_words(said)[NEVER_SAID]


def test_it_takes_any_number_of_candidates(sighted):
    speaker, fewer = sighted.speaker("guided[choices=50]", "farm", "lay"), world(candidates=2)
    rounds = fewer.split("test_unseen")
    view = SpeakerView(DATASET.gallery, rounds[:10])
    assert all(speaker.speak(view)) and all(sighted.speaker("rsa").speak(view))


def test_captions_in_another_language_get_no_english_words():
    chains = [
        Chain(split, "ferme", [Mention(str(n), "une vache rouge", [n, n + 1], 0)])
        for n, split in enumerate(["train", "train", "val", "test_unseen"])
    ]
    zoo = Zoo(Dataset("ferme", DATASET.gallery, chains, "ferme"), device="cpu", settings=SETTINGS)
    assert not set(zoo.language_model.vocabulary.words) & set(everyday.WORDS)
    assert all(zoo.speaker("online").speak(VIEW[:3]))


def test_word_by_word_it_agrees_with_its_scores(sighted):
    model = sighted.language_model
    plan = model.encode(VIEW[:3])
    tokens = model.tokens(["the red cow with the red barn", "", "giraffe giraffe"])
    decoder, total = model.decoder(plan), 0
    for before, word in zip(words_before(with_end(tokens)).T, with_end(tokens).T, strict=True):
        log_probs = decoder.advance(before).log_softmax(dim=1)
        total += log_probs[range(3), word].where(word != PAD, 0)
    torch.testing.assert_close(total, model.score(plan, tokens))


@pytest.mark.parametrize(
    "name",
    [
        "audience-aware",
        "rsa[literal=simulator]",
        "rerank[drafts=8]",
        "guided[choices=200]",
        "ppo[rounds=6144,learning_rate=0.01]",
    ],
)
def test_speakers_adapt_to_a_listener_of_few_words(sighted, few_words, name):
    listener, speaker = (
        sighted.listener(few_words, "farm"),
        sighted.speaker(name, "farm", few_words),
    )
    assert success(speaker, listener) > success(sighted.speaker("baseline"), listener) + 0.08
    alone = [
        text
        for view in VIEW[:4].batches(1)
        for text in rules.speak(speaker, view.gallery, view.rounds).texts
    ]
    assert alone == list(
        rules.speak(pickle.loads(pickle.dumps(speaker)), VIEW.gallery, ROUNDS).texts[:4]
    )


@pytest.mark.parametrize("name", ["self-aware", "rsa"])
def test_speakers_that_know_no_listener_are_understood(sighted, name):
    assert success(sighted.speaker(name, listener="clip"), sighted.listener("clip")) > 0.75


def test_guided_finds_the_words_that_its_listener_knows(sighted, few_words):
    speaker = sighted.speaker("guided[choices=600]", "farm", few_words)
    chances = speaker.guides[0].lexicon.weights[:, 0]
    believed = {sighted.language_model.vocabulary.words[i] for i in (chances > 0.5).nonzero()}
    known = sighted.listener(few_words, "farm").known
    assert len(known - believed) <= 3 and believed - known <= {"the", "with", "a"}
    assert speaker.kit.choices_seen == {"train": 600}


def test_the_common_words_control_keeps_to_words_of_every_domain(sighted):
    control = f"{Path(__file__).parents[3]}/benchmarks/novel_controls.py:CommonWords"
    said = set(count_words(sighted.speaker(control, "farm", "lay").speak(VIEW)))
    assert set(COLOURS) & said and said <= {*COLOURS, "the", "with", "a"}


def test_a_word_is_shunned_below_its_own_usual_fit(sighted):
    model = sighted.language_model.copy()
    h0, [[cow]] = model.encode(VIEW).h0, model.tokens(["cow"])
    before, _ = model.net.word_logits(h0, model.net.counts)
    model.net.usual_fits[cow] += 100
    after, _ = model.net.word_logits(h0, model.net.counts)
    assert (after < before).nonzero()[:, 1].tolist() == [cow] * len(VIEW)


def test_online_learns_them_in_play_and_forgets_on_reset(sighted, few_words):
    speaker, listener = sighted.speaker("online"), sighted.listener(few_words, "farm")
    at_first, practice = speaker.speak(VIEW), speaker.kit.data("train")
    assert not speaker.kit.choices_seen

    def places_said():
        return sum(map(count_words(speaker.speak(VIEW)).__getitem__, listener.known))

    before = places_said()
    for view in speaker.kit.view(practice[practice.keys.argsort()[:200]]).batches(10):
        played = rules.play(speaker, listener, view.gallery, view.rounds)
        speaker.observe(view, played.utterances, played.choices)
    chances, tokens = speaker.belief.chances()[0], speaker.decoding.model.tokens
    assert (
        chances[tokens(sorted(listener.known))].mean() > 0.8 > 0.3 > chances[tokens(COLOURS)].mean()
    )
    assert places_said() > before
    speaker.reset()
    assert speaker.speak(VIEW) == at_first


def test_a_domains_name_gives_the_listener_that_a_speaker_adapts_to():
    dataset = world()
    dataset.default_listener = "lay"
    zoo = Zoo(dataset, device="cpu", settings=SETTINGS)
    listener = zoo.listener("sea")
    assert listener is zoo.listener("lay", "sea")
    assert zoo.listener("sea[seed=1]", words=3) is zoo.listener("lay[seed=1,words=3]", "sea")

    rounds = rules.deal(dataset.split("val"), 0)
    texts = dataset.utterances[rounds.ids].tolist()
    heard = rules.listen(listener, dataset.gallery, rounds.images, Utterances(texts))
    asked = zoo.speaker("baseline", audience="sea").kit.ask(rounds, texts)
    assert np.array_equal(asked, rules.choose(heard))


def test_no_test_photo_or_caption_reaches_training(sighted):
    other = world()
    tested = other.split("test_unseen")
    other.utterances[tested.ids] = "a unicorn on a rainbow"
    ids = list(other.gallery.ids)
    for image in np.unique(tested.images):
        ids[image] = f"purple unicorn rainbow {image}"
    other.gallery = NamedPictures(ids, "other test photos")

    zoos = sighted, Zoo(other, device="cpu", settings=SETTINGS)
    ours, theirs = (zoo.speaker("guided", "sea", "lay[words=8]", choices=64) for zoo in zoos)
    models = ours.kit.language_model, theirs.kit.language_model
    assert not torch.equal(*(model.features for model in models))
    torch.testing.assert_close(*(model.net.state_dict() for model in models), rtol=0, atol=0)
    assert torch.equal(ours.guides[0].lexicon.weights, theirs.guides[0].lexicon.weights)
