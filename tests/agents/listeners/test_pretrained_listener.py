from typing import ClassVar

import numpy as np
import pytest
from support import entries, some_rounds, tiny_dataset, tiny_zoo

from refgame_agents import Listener, Zoo
from refgame_agents.listeners import pretrained
from refgame_agents.loading.loader import load
from refgame_agents.pretrained.dual_encoder import DualEncoder
from refgame_agents.pretrained.word_reader import WordReader
from refgame_env import Chain, Dataset, Gallery, Mention, RefgameError, Utterances, rules
from refgame_env.game.randomness import derive_seed

WIDTH = 256
NEVER_MEANT = 7
NOUNS = {"farm": [f"cow{c}" for c in "abcdefghijkl"], "sea": [f"cod{c}" for c in "abcdefghijkl"]}


def meaning(word):
    return np.random.default_rng(derive_seed(word)).normal(size=WIDTH)


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


class Additive(DualEncoder):
    """An encoder for which a picture means its id, and a text the sum of its words."""

    read: ClassVar[list] = []

    def __init__(self, name="additive", device="cpu", bfloat16=False):
        self.name, self.key, self.device = name, name, device

    def pictures(self, gallery):
        return unit(np.array([meaning(name) for name in gallery.ids]))

    def texts(self, texts):
        self.read.extend(texts)
        return unit(np.array([sum(map(meaning, text.split())) for text in texts]))


class Named(Gallery):
    picture = _compute_features = None


def world():
    """Tests show pictures that training never does, and name them by words that it never uses.

    In training, each picture also has a nickname that means nothing to the encoder.
    """
    rng, chains = np.random.default_rng(0), []
    gallery = Named([noun for nouns in NOUNS.values() for noun in nouns], "named")
    for split, size, shown in (
        ("train", 1500, range(8)),
        ("val", 50, range(8)),
        ("test_unseen", 50, range(8, 12)),
    ):
        for side, domain in enumerate(NOUNS):
            for number in range(size):
                images = 12 * side + rng.choice(shown, 4, replace=False)
                images = images[::-1] if images[0] == NEVER_MEANT else images
                noun = gallery.ids[images[0]]
                word = f"nick{noun}" if number % 2 and split != "test_unseen" else noun
                text = f"{rng.choice(['i see the', 'got a', 'the'])} {word}"
                mention = Mention(f"{split}-{domain}-{number}", text, images, 0)
                chains.append(Chain(split, domain, [mention]))
    return Dataset("named", gallery, chains, "named")


@pytest.fixture
def named(monkeypatch):
    monkeypatch.setattr(pretrained, "DualEncoder", Additive)
    return Zoo(world(), device="cpu", settings={"precision": "float64"})


def accuracy(zoo, listener, split, domain):
    rounds = rules.deal(zoo.dataset.split(split, domain), 0)
    return rules.play(zoo.speaker("human"), listener, zoo.dataset.gallery, rounds).rewards.mean()


def test_it_understands_new_words_for_new_pictures(named):
    listener = named.listener("pretrained", "farm", model="additive")
    assert accuracy(named, listener, "test_unseen", "farm") > 0.9
    assert accuracy(named, listener, "test_unseen", "sea") > 0.9
    deaf = named.listener("pretrained", "farm", model="additive", new_words=False)
    assert accuracy(named, deaf, "test_unseen", "farm") < 0.5


def test_it_learns_the_nicknames_of_its_own_domain_only(named):
    options = {"model": "additive", "epochs": 30}
    listener = named.listener("pretrained", "farm", **options)
    assert accuracy(named, listener, "val", "farm") > 0.95
    assert accuracy(named, listener, "val", "sea") < 0.8
    assert accuracy(named, named.listener("pretrained-general", **options), "val", "sea") > 0.95


def test_it_does_not_learn_to_shun_a_picture_that_training_never_meant(named):
    listener = named.listener("pretrained", "farm", model="additive", epochs=30)
    images, said = np.array([[0, 1, 2, NEVER_MEANT]]), Utterances(["i see the"])
    (scores,) = rules.listen(listener, named.dataset.gallery, images, said)
    assert scores[3] > scores[:3].mean() - 1.5


def test_the_encoder_reads_each_word_once_and_no_utterance_in_play(named, empty_home):
    def play():
        Additive.read.clear()
        zoo = Zoo(world(), device="cpu")
        for domain in NOUNS:
            accuracy(zoo, zoo.listener("pretrained", domain, model="additive"), "test_unseen", None)
        return Additive.read

    read, dataset = play(), named.dataset
    assert len(read) == len(set(read)) and "a photo of cowl" in read
    assert not {*read} & {*dataset.utterances[dataset.split("test_unseen").ids]}
    assert play() == []


def test_sums_of_words_imitate_the_encoder_on_new_texts():
    rng, words = np.random.default_rng(0), [f"w{a}{b}" for a in "abcdefghij" for b in "abcdefghij"]
    corpus = [" ".join(rng.choice(words[:80], 4)) for _ in range(300)]
    reader = WordReader(Additive(), corpus)
    for text in (rng.choice(words[80:], 4, replace=False).tolist() for _ in range(20)):
        assert unit(reader.vectors(text).sum(axis=0)) @ Additive().texts([" ".join(text)])[0] > 0.8


@pytest.mark.parametrize("corpus", [["cow"], ["cow", "cow"], ["cow", "a cow"]])
def test_the_least_corpus_gives_numbers(corpus):
    assert np.isfinite(WordReader(Additive(), corpus).vectors(["cow", "pig"])).all()


def test_with_a_real_model_the_batch_and_the_spelling_change_nothing(tiny_clip):
    zoo = tiny_zoo(precision="float64")
    listener, rounds = zoo.listener("pretrained", "farm", model=str(tiny_clip)), some_rounds(zoo, 6)
    texts = np.array(["i see the cow .", "", "zyxxy " * 40, "<unk> 🙂 牛", "eel", "pig"], object)

    def scores(rows, texts=texts):
        return rules.listen(
            listener, zoo.dataset.gallery, rounds.images[rows], Utterances(texts[rows])
        )

    whole = scores(slice(None))
    assert whole[[0, 2, 3]].std(axis=1).all() and not whole[1].any()
    for rows in [5, 1, 0], *([row] for row in range(6)):
        np.testing.assert_allclose(scores(rows), whole[rows], atol=1e-9)
    np.testing.assert_allclose(scores([0], np.array(["I see the Cow."])), whole[:1], atol=1e-9)


def test_its_key_follows_a_models_folder(tmp_path):
    def key():
        return load(Listener, "pretrained", model=tmp_path).key

    (tmp_path / "model.safetensors").write_text("one")
    before = key()
    assert key() == before
    (tmp_path / "model.safetensors").write_text("another")
    assert key() != before


@pytest.mark.parametrize("name", ["clip", "pretrained"])
def test_a_dataset_without_pictures_is_refused_before_anything_trains(name, empty_home):
    dataset = tiny_dataset()
    dataset.gallery.has_pictures = False
    for attempt in (
        lambda: Zoo(dataset).listener(name, "farm"),
        lambda: Zoo(dataset).speaker("audience-aware", "farm", listener=name),
        lambda: load(Listener, name).check_pairing(dataset.gallery, has_domain=True),
    ):
        with pytest.raises(RefgameError, match="needs pictures"):
            attempt()
    assert not entries(empty_home)
