"""The `adaptive` listener, the `convention` speaker and the `elimination` control."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sighted import use_stand_ins, world
from support import quick, tiny_zoo

from refgame_agents import Listener, Speaker, Zoo
from refgame_agents.listeners.adaptive import REPETITIONS_RECALLED
from refgame_agents.loading.loader import load
from refgame_agents.pretrained.sentence_encoder import SentenceEncoder
from refgame_env import Utterances, rules
from refgame_env.game.views import Exchange, History, ListenerView, SpeakerView
from refgame_experiments.runs.match import play_match

IMAGES = (0, 1, 2)
NAMES = ("blicket", "wug", "dax")


class Namer:
    """Has a made-up name for each picture."""

    def speak(self, view):
        return [f"{NAMES[image % 3]}{'xyz'[image // 3]}" for image in view.rounds.target_image]


class Stubborn:
    """Always picks the picture that comes first in the gallery."""

    def listen(self, view):
        return -view.images


class Costly(Listener):
    has_domain, costly = False, True
    heard = 0

    def listen(self, view):
        self.heard += len(view)
        return np.zeros(view.images.shape)


@pytest.fixture(scope="module")
def adaptive(home):
    return tiny_zoo().listener("adaptive")


@pytest.fixture(scope="module")
def seeing(home):
    with pytest.MonkeyPatch.context() as patch:
        use_stand_ins(patch)
        yield Zoo(world(), device="cpu", settings={"precision": "float64"})


def games(zoo, repetitions, count=4):
    limit = count * repetitions * zoo.dataset.candidate_count
    return rules.deal(rules.repeat(zoo.dataset.split("val"), repetitions, limit), 0)


def by_repetition(played, values):
    repetition = played.rounds.repetition
    return [np.mean(np.array(values)[repetition == n]) for n in np.unique(repetition)]


def lengths(played):
    return [len(text.split()) for text in played.utterances.texts]


def history_of(exchanges):
    history = History()
    for exchange in exchanges:
        history = history.after(exchange)
    return history


def hear(listener, text, exchanges, repetition):
    said, history = Utterances([text]), [history_of(exchanges)]
    view = ListenerView(
        listener.kit.gallery, np.array([IMAGES]), said, history, np.array([repetition])
    )
    return listener.listen(view).values[0]


def named(repetition, names=NAMES):
    return [Exchange(IMAGES, names[target], target, 0, repetition) for target in IMAGES]


def test_adaptive_learns_made_up_names_and_forgets_them_with_a_new_partner(adaptive):
    rounds = rules.swap_partner(games(tiny_zoo(), 4, count=8), after=2)
    played = rules.play(Namer(), adaptive, adaptive.kit.gallery, rounds)
    first, second, third, fourth = by_repetition(played, played.rewards)
    assert first == third < 0.6 and second == fourth == 1


def test_adaptive_follows_a_name_that_is_cut_short_misspelt_or_changed(adaptive):
    long = named(1, ["a tall blicket again", "a wug upside down", "the dax with a hat"])
    assert [hear(adaptive, text, long, 2).argmax() for text in ("blickett", "wug", "hat")] == [
        0,
        1,
        2,
    ]
    assert hear(adaptive, "dax", [*named(1), *named(2, NAMES[::-1])], 3).argmax() == 0


@quick
@given(st.lists(st.tuples(st.sampled_from(NAMES), *[st.sampled_from(IMAGES)] * 2), max_size=2))
def test_adaptive_scores_the_same_whichever_pictures_have_had_their_turn(adaptive, turns):
    for now, over in (1, []), (3, [*named(1), *named(2)]):
        so_far = [Exchange(IMAGES, *turn, now) for turn in turns]
        np.testing.assert_array_equal(
            hear(adaptive, "wug", [*over, *so_far], now), hear(adaptive, "wug", over, now)
        )


def test_adaptive_has_no_bias_against_the_last_targets_of_the_repetition_before(adaptive):
    np.testing.assert_allclose(*(hear(adaptive, "it", named(1)[::way], 2) for way in (1, -1)))


def test_only_the_control_gains_from_counting_turns(adaptive):
    class Mumbler:
        def speak(self, view):
            return ["that one"] * len(view)

    zoo = tiny_zoo()
    ours, control = (
        rules.play(Mumbler(), listener, zoo.dataset.gallery, games(zoo, 40, count=8)).rewards
        for listener in (adaptive, zoo.listener("elimination"))
    )
    assert ours.mean() == pytest.approx(1 / 3)
    assert control.mean() == pytest.approx((1 / 3 + 1 / 2 + 1) / 3, abs=0.04)
    assert control[2::3].all()


def test_the_control_counts_turns_afresh_if_a_study_numbers_its_repetitions_anew():
    gallery, history = tiny_zoo().dataset.gallery, history_of([*named(1), *named(2), named(1)[0]])
    view = ListenerView(gallery, np.array([IMAGES]), Utterances([""]), [history], np.array([1]))
    assert tiny_zoo().listener("elimination").listen(view).tolist() == [[-1, 0, 0]]


def test_with_no_memory_adaptive_chooses_as_its_base_and_studies_no_history(monkeypatch):
    zoo = tiny_zoo()
    listener = zoo.listener("adaptive[memory=0]")
    monkeypatch.setattr(listener, "read", None)
    ours, bases = (
        rules.play(Namer(), who, zoo.dataset.gallery, games(zoo, 3)).choices
        for who in (listener, listener.base)
    )
    assert ours.tolist() == bases.tolist()


def test_adaptive_recalls_a_bounded_past(adaptive):
    past = [exchange for n in range(1, 30) for exchange in named(n)]
    recent = past[-len(IMAGES) * REPETITIONS_RECALLED :]
    np.testing.assert_array_equal(
        hear(adaptive, "wug", past, 30), hear(adaptive, "wug", recent, 30)
    )


def test_a_costly_base_hears_each_round_once():
    zoo = tiny_zoo()
    listener = zoo.listener("adaptive", base=Costly)
    played = rules.play(Namer(), listener, zoo.dataset.gallery, games(zoo, 3))
    assert listener.base.heard == len(played.rounds) and played.rewards[-6:].all()


def test_adaptive_plays_the_same_alone_in_a_batch_saved_and_pickled(adaptive, tmp_path):
    zoo = tiny_zoo()
    rounds = games(zoo, 3)
    whole = rules.play(Namer(), adaptive, zoo.dataset.gallery, rounds).scores
    adaptive.save(tmp_path / "kept")
    for twin in adaptive, zoo.listener(tmp_path / "kept"), pickle.loads(pickle.dumps(adaptive)):
        alone = rules.play(Namer(), twin, zoo.dataset.gallery, rounds[9:18]).scores
        np.testing.assert_allclose(alone, whole[9:18], atol=1e-4)


def test_corpus_knows_what_people_called_each_picture():
    zoo = tiny_zoo()
    scores = rules.listen(
        zoo.listener("corpus"), zoo.dataset.gallery, [IMAGES] * 2, ["hens", "a pig"]
    )
    assert scores.argmax(axis=1).tolist() == [2, 1]


def test_the_ensemble_understands_new_pictures_and_is_not_the_base_for_made_games(seeing):
    rounds = rules.deal(seeing.dataset.split("test_unseen"), 0)
    names = seeing.dataset.gallery.ids[rounds.target_image].tolist()
    ensemble = seeing.listener("clip-ensemble")
    scores = rules.listen(ensemble, seeing.dataset.gallery, rounds.images, names)
    assert (scores.argmax(axis=1) == rounds.target).all()
    assert type(seeing.listener("adaptive[meanings=false]").base) is type(seeing.listener("clip"))


def test_a_sentence_means_the_same_whatever_it_is_padded_to(tmp_path):
    import torch
    import transformers as hf

    words = {word: n for n, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *NAMES])}
    size = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    hf.BertModel(hf.BertConfig(vocab_size=8, intermediate_size=8, **size)).save_pretrained(tmp_path)
    hf.BertTokenizer(vocab=words).save_pretrained(tmp_path)
    encoder = SentenceEncoder(str(tmp_path), torch.device("cpu"))
    alone, together = encoder.texts(["wug"]), encoder.texts(["WUG", "dax " * 9])
    np.testing.assert_allclose(alone[0], together[0], atol=1e-5)
    assert together[0] @ together[1] < 0.999 < together[0] @ together[0]


def test_convention_shortens_what_works_and_begins_again_with_a_new_partner(seeing):
    speaker, listener = (
        seeing.speaker("convention"),
        seeing.listener("adaptive[meanings=false]"),
    )
    rounds = rules.swap_partner(games(seeing, 6), after=5)
    played = rules.play(speaker, listener, seeing.dataset.gallery, rounds)
    words = by_repetition(played, lengths(played))
    assert words[4] < words[0] / 2 and words[5] == words[0]
    assert by_repetition(played, played.rewards)[4] == 1


def test_convention_adds_words_after_a_miss_and_only_drops_them_after_a_success(seeing):
    speaker = seeing.speaker("convention[longest=4]")
    played = rules.play(speaker, Stubborn(), seeing.dataset.gallery, games(seeing, 8, count=1))
    for image in played.rounds.images[0]:
        rows = np.flatnonzero(played.rounds.target_image == image)
        first, second, *_, last = (played.utterances.texts[row].split() for row in rows)
        if played.rewards[rows].all():
            assert set(last) <= set(second) < set(first)
        else:
            assert len(first) < len(second) and len(last) <= 4 + 5
            assert set(second) - {f"{first[-1]},", *first}


def test_convention_says_the_same_whichever_pictures_have_had_their_turn(seeing):
    speaker, gallery = seeing.speaker("convention"), seeing.dataset.gallery
    rounds = games(seeing, 2, count=1)
    texts = rules.speak(speaker, gallery, rounds[:4]).texts

    def turn(row, repetition, miss=0):
        target = int(rounds.target[row])
        return Exchange(tuple(rounds.images[row]), texts[row], target, target - miss, repetition)

    for over in [], *([turn(row, 1, miss) for row in range(4)] for miss in (0, 1)):
        so_far = [turn(row, 1 + bool(over)) for row in range(3)]
        histories = [history_of([*over, *so_far[:count]]) for count in range(4)]
        assert len(set(speaker.speak(SpeakerView(gallery, rounds[[3] * 4], histories)))) == 1


def test_convention_never_asks_its_listener(zoo):
    rounds = games(zoo, 2)
    match = play_match(zoo, load(Speaker, "convention"), load(Listener, "elimination"), rounds)
    assert match.facts["choices_seen"] == {"playing": len(rounds)}
