import numpy as np
import pytest
from sighted import THINGS, use_stand_ins, world

from refgame_agents import Listener, Zoo
from refgame_agents.listeners.lay import MAX_CHARACTERS, WordList
from refgame_agents.loading.loader import load
from refgame_env import RefgameError, Utterances, rules
from refgame_experiments.runs.transfer import from_another_seed

DATASET = world()


@pytest.fixture(autouse=True)
def stand_ins(monkeypatch):
    use_stand_ins(monkeypatch)


def lay(domain="farm", seed=0, **options):
    return Zoo(DATASET, seed, device="cpu").listener("lay", domain, **options)


def scores(listener, rounds, texts):
    return rules.listen(listener, DATASET.gallery, rounds.images, Utterances(texts))


def test_it_understands_its_own_words_on_new_pictures():
    def accuracy(domain):
        rounds = rules.deal(DATASET.split("test_unseen", domain), 0)
        texts = [" ".join(name.split()[1:3]) for name in DATASET.gallery.ids[rounds.target_image]]
        return (rules.choose(scores(lay(), rounds, texts)) == rounds.target).mean()

    assert accuracy("farm") > 0.6 > 0.45 > accuracy("sea")


def test_it_ignores_other_words_and_case():
    rounds = DATASET.split("test_unseen")[[0, 0, 0, 0]]
    plain, padded, foreign, empty = scores(lay(), rounds, ["cow", "Cod, COW!", "cod", ""])
    assert plain.any() and (plain == padded).all() and not foreign.any() and not empty.any()


def test_its_words_are_drawn_from_its_domain_by_frequency():
    draws = [lay(seed=seed, words=6).known for seed in range(30)]
    assert {len(known) for known in draws} == {6} and len(set(draws)) > 20
    assert not set().union(*draws) & set(np.concatenate(THINGS["sea"]))
    assert sum("the" in known for known in draws) > 2 * sum("red" in known for known in draws)
    assert draws[3] == lay(seed=3, words=6).known < lay(seed=3, words=12).known


@pytest.mark.parametrize(
    "content",
    [
        "cow\ncafé\nice cream\n",
        "\ufeffCow\r\n\r\nCAFÉ \r\nice\xa0cream",
        "# my pupil's\ncow, cafe\u0301;ice\tcream.",
        '"cow",\n"café",\n"ice cream",\n',
        "cow,café,ice cream",
    ],
)
def test_a_word_list_reads_alike_however_it_was_saved(tmp_path, content):
    (tmp_path / "words.txt").write_bytes(content.encode())
    assert lay("sea", vocabulary=tmp_path / "words.txt").known == {"cow", "café", "ice", "cream"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no words"),
        ("café".encode("cp1252"), "UTF-8"),
        ("cow".encode("utf-16-le"), "UTF-8"),
        (b"word,age\ncow,3.1\npig,2.9\ngoat,4\n", "table"),
        pytest.param(b"a" * (MAX_CHARACTERS + 1), "may have", id="long"),
    ],
)
def test_a_bad_word_list_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "words.txt").write_bytes(content)
    with pytest.raises(RefgameError, match=cause):
        WordList(tmp_path / "words.txt")


def test_an_edited_word_list_is_another_listener(tmp_path):
    path, keys = tmp_path / "words.txt", []
    for content in "cow pig", "cow cod", "pig cow":
        path.write_text(content)
        keys.append(load(Listener, "lay", vocabulary=str(path)).key)
    assert keys[0] == keys[2] != keys[1]
    with pytest.raises(RefgameError, match="not both"):
        lay(words=3, vocabulary=path)


def test_a_saved_one_keeps_its_vocabulary(tmp_path):
    words = tmp_path / "words.txt"
    words.write_text("cow pig")
    lay(vocabulary=words).save(tmp_path / "kept")
    words.unlink()
    assert Zoo(DATASET, device="cpu").listener(tmp_path / "kept").known == {"cow", "pig"}


def test_a_word_list_is_not_its_own_transfer_listener(tmp_path):
    path = tmp_path / "words.txt"
    path.write_text("cow barn")
    assert from_another_seed(load(Listener, "lay"), 0).seed == 1
    assert from_another_seed(load(Listener, f"lay[vocabulary={path}]"), 0) is None
