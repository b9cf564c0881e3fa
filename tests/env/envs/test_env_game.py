"""What the environments promise, in all their forms."""

import copy
import pickle
import subprocess
import sys
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import given
from hypothesis import strategies as st
from support import quick

import refgame_env as rg
from refgame_env import RefgameError, listener_view, rules, shapes_v0, speaker_view
from refgame_env.envs.observations import read_texts
from refgame_env.game.vocabulary import MAX_TEXT_BYTES
from refgame_env.sb3 import ListenerVecEnv

SPEAKER, LISTENER = "speaker_0", "listener_0"
SHAPES = rg.load_dataset("shapes")


class Greys(rg.Gallery):
    def picture(self, image):
        return np.full((5 + image, 9, 3), 50 * image, np.uint8)

    def _compute_features(self):
        return np.arange(10, dtype=np.float32).reshape(5, 2)


def tiny_dataset():
    """Unlike the built-in ones: 12 rounds of 3 candidates, one domain and 2 features."""
    chains = [
        rg.Chain(
            "train",
            "grey",
            [
                rg.Mention(f"{n}-{i}", f"shade {n} take {i}", [n, n + 1, (n + 2) % 5], 0)
                for i in range(3)
            ],
        )
        for n in range(4)
    ]
    return rg.Dataset("tiny", Greys(list("abcde"), "greys"), chains, "tiny")


TINY = tiny_dataset()


class Rambler:
    def speak(self, view):
        return [f"é {key}" for key in view.rounds.keys]


class Hasher:
    """Its choice depends on the whole text and on the candidates' order."""

    def listen(self, view):
        sums = np.array([sum(text.encode()) for text in view.texts])
        return np.sin(sums[:, None] * (1 + view.images + np.arange(view.images.shape[1])))


class Deaf:
    def listen(self, view):
        return np.zeros(view.images.shape)


def same_rounds(ours, theirs):
    return all(np.array_equal(column, vars(theirs)[name]) for name, column in vars(ours).items())


@quick
@given(seed=st.integers(0, 2**64), count=st.integers(1, 300), length=st.integers(1, 5))
def test_each_pass_is_one_deal_of_the_split(seed, count, length):
    env = rg.SpeakerVectorEnv(TINY, num_envs=count, listener=Deaf(), rounds_per_episode=length)
    seen = [env.reset(seed=seed)[0]]
    seen += [env.step([""] * count)[0] for _ in range(600 // count)]
    stacked = {key: np.concatenate([o[key] for o in seen]) for key in seen[0]}
    stream = speaker_view(TINY.gallery, stacked).rounds
    for visit in range(len(stream) // 12):
        dealt = stream[12 * visit : 12 * visit + 12]
        assert same_rounds(dealt[dealt.ids.argsort()], rules.deal(TINY.rounds, seed, visit))


def test_previous_mentions_can_be_left_out():
    env = rg.SpeakerVectorEnv(TINY, num_envs=12, listener=Deaf(), previous="none")
    assert read_texts(env.reset(seed=0)[0]["previous_bytes"]) == [""] * 12


def test_an_abandoned_walk_is_followed_by_a_whole_one():
    env = rg.SpeakerEnv(TINY, listener=Deaf(), rounds_per_episode="all")
    env.reset(seed=3)
    env.step("")
    for visit in (1, 2):
        keys = [env.reset()[0]["key"]] + [env.step("")[0]["key"] for _ in range(12)]
        assert set(np.concatenate(keys)) == set(rules.deal(TINY.rounds, 3, visit).keys)


def test_truncation_skips_no_round():
    env = rg.ReferenceParallelEnv(TINY, max_cycles=2)
    ids = []
    for episode in range(12):
        ids.append(env.reset(seed=None if episode else 0)[0][SPEAKER]["round"].item())
        env.step({SPEAKER: ""})
        seen, _, terminated, truncated, _ = env.step({LISTENER: 0})
        assert truncated[SPEAKER] and not terminated[SPEAKER] and not env.agents
        assert seen[SPEAKER]["my_turn"] == seen[LISTENER]["my_turn"] == 0
    assert sorted(ids) == list(range(12))


def test_unseeded_games_differ():
    keys = {shapes_v0.parallel_env().reset()[0][SPEAKER]["key"].item() for _ in range(3)}
    assert len(keys) == 3


def test_the_listener_sees_nothing_that_depends_on_the_target():
    other = tiny_dataset()
    rounds = other.rounds
    other.rounds = replace(
        rounds, target=rounds.target + 1, previous=rounds.previous + "x", mention=rounds.mention + 1
    )
    histories = []
    for dataset in (TINY, other):
        env = rg.ReferenceParallelEnv(dataset, rounds_per_episode=4)
        steps = [env.reset(seed=0)] + [env.step({SPEAKER: "a", LISTENER: 1}) for _ in range(8)]
        histories.append([(step[0][LISTENER], step[-1][LISTENER]) for step in steps])
    assert data_equivalence(*histories, exact=True)
    seen, info = histories[0][2]
    assert set(seen) == {
        "my_turn",
        "gallery",
        "images",
        "features",
        "utterance_bytes",
        "utterance_tokens",
    }
    assert not seen["utterance_bytes"].any(), "the last round's words are gone"
    assert info == {}


@quick
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=256))
def test_any_text_reaches_the_listener_whole(text):
    env = shapes_v0.parallel_env(split="val")
    env.reset(seed=0)
    seen = env.step({SPEAKER: text})[0][LISTENER]
    assert seen in env.observation_space(LISTENER)
    assert listener_view(SHAPES.gallery, seen).texts == [text]
    assert np.array_equal(seen["utterance_tokens"], SHAPES.vocabulary.encode([text], 30)[0])


def test_a_text_longer_than_the_tokens_is_whole_in_the_bytes():
    text = "red " * (MAX_TEXT_BYTES // 4)
    speaker = type("Long", (), {"speak": lambda self, view: [text] * len(view)})()
    for env in (
        rg.ListenerEnv(SHAPES, speaker=speaker),
        rg.ListenerVectorEnv(SHAPES, speaker=speaker, num_envs=1),
    ):
        seen, _ = env.reset(seed=0)
        assert read_texts(seen["utterance_bytes"]) == [text]
        assert (seen["utterance_tokens"] == SHAPES.vocabulary.words.index("red")).all()


@quick
@given(st.lists(st.integers(0, 8) | st.integers(0, len(SHAPES.vocabulary) - 1), max_size=30))
def test_token_ids_are_the_same_action_as_their_text(ids):
    env = shapes_v0.parallel_env(split="val")
    results = []
    for action in (ids, np.array(ids, np.uint8), SHAPES.vocabulary.say(ids)[0]):
        env.reset(seed=0)
        results.append(env.step({SPEAKER: action}))
    assert all(data_equivalence(result, results[0], exact=True) for result in results)


@quick
@given(seed=st.integers(0, 99), choices=st.lists(st.integers(0, 2), min_size=1, max_size=20))
def test_the_repeated_game_remembers_its_episode_and_no_other(seed, choices):
    env = rg.ReferenceParallelEnv(TINY, previous="own", rounds_per_episode=len(choices))
    for episode_seed in (seed, None):
        seen = env.reset(seed=episode_seed)[0][SPEAKER]
        assert seen["last_choice"] == (choices[-1] if episode_seed is None else -1)
        said = {}
        for number, choice in enumerate(choices):
            assert seen in env.observation_space(SPEAKER)
            rounds = speaker_view(TINY.gallery, seen).rounds
            earlier = said.setdefault(rounds.target_image[0], [""])
            assert (rounds.previous[0], rounds.mention[0]) == (earlier[-1], len(earlier))
            earlier.append(f"take {number}")
            env.step({SPEAKER: earlier[-1]})
            seen = env.step({LISTENER: choice})[0][SPEAKER]
            assert (seen["last_choice"], seen["last_round"]) == (choice, rounds.ids[0])
        assert not env.agents


def test_each_episode_of_a_batch_has_its_own_memory():
    env = rg.SpeakerVectorEnv(
        TINY, num_envs=3, listener=Deaf(), previous="own", rounds_per_episode=20
    )
    env.reset(seed=0)
    heard = [read_texts(env.step(["a", "b", "c"])[0]["previous_bytes"]) for _ in range(19)]
    assert [set(own) - {""} for own in zip(*heard, strict=True)] == [{"a"}, {"b"}, {"c"}]


@pytest.mark.parametrize("kind", ["features", "indices", "pixels"])
def test_observations_fit_their_spaces_and_share_no_memory(kind):
    env = rg.ReferenceParallelEnv(TINY, observation=kind, picture_size=8, rounds_per_episode=2)
    steps = [env.reset(seed=0)] + [env.step({SPEAKER: "shade", LISTENER: 2}) for _ in range(4)]
    arrays = []
    for agent, seen in (item for step in steps for item in step[0].items()):
        assert seen in env.observation_space(agent)
        arrays += seen.values()
        if kind == "features":
            assert np.array_equal(seen[kind], TINY.gallery.features[seen["images"]])
        elif kind == "pixels":
            assert seen[kind].shape == (3, 8, 8, 3)
            assert np.array_equal(seen[kind][:, 4, 4, 0], 50 * seen["images"])
    assert all(array.flags.writeable for array in arrays)
    assert not any(np.shares_memory(a, b) for a, b in combinations(arrays, 2))


def test_a_black_box_listener_is_asked_once_per_batch():
    asked = []

    def ask(rounds, texts):
        asked.append(texts)
        choices = rounds.target.copy()
        rounds.target[:] = 9  # its copy, not the game's
        return choices

    env = rg.SpeakerVectorEnv(TINY, num_envs=4, listener=ask)
    env.reset(seed=0)
    rewards = env.step(TINY.vocabulary.encode(["take 1"] * 4))[1]
    assert rewards.tolist() == [1] * 4
    assert asked == [["take 1"] * 4]


def test_a_black_box_listener_can_fail_a_round():
    env = rg.SpeakerEnv(TINY, listener=lambda rounds, texts: [rg.NO_CHOICE], render_mode="ansi")
    env.reset()
    seen, reward, *_ = env.step("")
    assert (reward, seen["last_choice"]) == (0, -1)
    assert "failed" in env.render()


def test_tokens_that_nobody_reads_are_not_decoded(monkeypatch):
    env = rg.SpeakerVectorEnv(TINY, num_envs=4, listener=Deaf())
    seen, _ = env.reset(seed=0)
    monkeypatch.delattr(rg.Vocabulary, "say")
    assert np.array_equal(env.step(env.action_space.sample())[1], seen["target"][:, 0] == 0)


def test_the_default_speaker_is_the_dataset():
    seen, _ = rg.ListenerVectorEnv(TINY, num_envs=12).reset(seed=0)
    assert sorted(read_texts(seen["utterance_bytes"])) == sorted(TINY.utterances)


def test_a_speaker_that_learns_is_shown_each_choice():
    events = []

    class Learner(Rambler):
        def reset(self):
            events.append("reset")

        def observe(self, view, utterances, choices):
            assert utterances.texts == self.speak(view)
            events.append(choices.tolist())

    env = rg.ListenerVectorEnv(TINY, speaker=Learner(), num_envs=2, rounds_per_episode=2)
    env.reset(seed=0)
    env.step([0, 1])
    env.step([2, 2])
    assert events == ["reset", [0, 1], [2, 2], "reset"]


GAMES = {
    "parallel": (rg.ReferenceParallelEnv, {}, {SPEAKER: "take", LISTENER: 1}),
    "equal": (
        lambda *args, **options: rg.EqualSpaces(rg.ReferenceParallelEnv(*args, **options)),
        {},
        {SPEAKER: "take", LISTENER: 1},
    ),
    "speaker": (rg.SpeakerEnv, {"listener": Hasher()}, [5, 6]),
    "listener": (rg.ListenerEnv, {}, 1),
    "vector": (rg.SpeakerVectorEnv, {"listener": Hasher(), "num_envs": 100}, ["take"] * 100),
    "sb3": (ListenerVecEnv, {"num_envs": 100}, [1] * 100),
}


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize(
    "episode",
    [{"rounds_per_episode": 50}, {"rounds_per_episode": 50, "previous": "own"}, {"repetitions": 9}],
)
@pytest.mark.parametrize("name", GAMES)
def test_a_copy_made_mid_game_plays_on_alike(name, episode, duplicate):
    make, options, action = GAMES[name]
    env = make(TINY, **episode, **options)
    env.reset()
    for _ in range(5):
        env.step(action)
    twin = duplicate(env)
    futures = [[game.step(action) for _ in range(8)] for game in (env, twin)]
    assert data_equivalence(*futures, exact=True)


def test_an_aec_game_pickles_between_turns():
    env = rg.ReferenceAECEnv(TINY)
    env.reset()
    env.step("shade 2")
    twin = pickle.loads(pickle.dumps(env))
    assert twin.agent_selection == LISTENER
    assert data_equivalence(twin.last(), env.last(), exact=True)


def refusal(call, *args, **kwargs):
    with pytest.raises(RefgameError) as raised:
        call(*args, **kwargs)
    assert "\n" not in str(raised.value)
    return str(raised.value)


BAD_UTTERANCES = [None, 3, b"a", "a\0", "\ud800", "é" * 513, ["a"], [1.5], [-1], [999], [1] * 31]
BAD_UTTERANCES += [[[1], [1, 2]], np.ones((2, 30), int), np.ones(30), [2**70]]
BAD_CHOICES = [None, "1", 1.0, True, -1, 3, np.int64(3), [0, 1], [], np.eye(3), 2**70]


def test_a_bad_action_changes_nothing_and_an_idle_one_is_ignored():
    env, twin = (rg.ReferenceParallelEnv(TINY, max_cycles=2) for _ in range(2))
    assert "reset()" in refusal(env.step, {SPEAKER: ""})
    env.reset(seed=0)
    twin.reset(seed=0)
    assert "seed" in refusal(env.reset, seed=-1)
    for agent, idle, good, bad in (
        (SPEAKER, LISTENER, "take", BAD_UTTERANCES),
        (LISTENER, SPEAKER, 1, BAD_CHOICES),
    ):
        for action in bad:
            refusal(env.step, {agent: action})
        assert agent in refusal(env.step, {idle: good})
        assert agent in refusal(env.step, good)
        assert data_equivalence(env.step({agent: good, idle: object()}), twin.step({agent: good}))
    assert "reset()" in refusal(env.step, {SPEAKER: ""})


def test_a_bad_batch_or_a_bad_answer_changes_nothing():
    answers = [[0, 0], [0, 0], [0], [0, 7], [0.5, 0.5]]
    env, twin = (
        rg.SpeakerVectorEnv(
            TINY, num_envs=2, listener=lambda *_: answers.pop(), rounds_per_episode=3
        )
        for _ in range(2)
    )
    env.reset(seed=0)
    twin.reset(seed=0)
    for action in ("ab", ["a"], ["a", 1], [1, 2], np.ones((3, 30), int), [[1], [999]], None):
        refusal(env.step, action)
    for _ in range(3):
        refusal(env.step, ["a", "b"])
    assert data_equivalence(env.step(["a", "b"]), twin.step(["a", "b"]))


@pytest.mark.parametrize(
    "options",
    [
        {"split": "exam"},
        {"split": None},
        {"split": ["train", "val"]},
        {"domain": "space"},
        {"rounds_per_episode": 0},
        {"rounds_per_episode": "many"},
        {"repetitions": 0},
        {"repetitions": 2, "rounds_per_episode": 3},
        {"max_cycles": 1.5},
        {"previous": None},
        {"observation": "text"},
        {"picture_size": 0},
        {"render_mode": "svg"},
        {"encoder": "timm/resnet18"},
    ],
)
def test_a_bad_option_is_named(options):
    assert next(iter(options)) in refusal(shapes_v0.parallel_env, **options)


def test_other_mistakes_are_explained():
    assert "split" in refusal(shapes_v0.env, spilt="val")
    assert "listen(view)" in refusal(rg.SpeakerEnv, TINY)
    assert "listen(view)" in refusal(rg.SpeakerEnv, TINY, listener=Deaf)
    assert "speak(view)" in refusal(rg.ListenerEnv, TINY, speaker=Deaf())
    assert "num_envs" in refusal(rg.ListenerVectorEnv, TINY, num_envs=0)
    assert "divide" in refusal(rg.ListenerVectorEnv, TINY, num_envs=5, rounds_per_episode="all")
    some = {"reset_mask": np.array([True, False])}
    assert "together" in refusal(rg.ListenerVectorEnv(TINY, num_envs=2).reset, options=some)
    assert "render_mode" in refusal(rg.ListenerEnv(TINY).render)
    assert "reset()" in refusal(rg.ListenerEnv(TINY, render_mode="ansi").render)
    assert "parallel_env" in refusal(rg.EqualSpaces, rg.ReferenceAECEnv(TINY))
    seen, _ = shapes_v0.parallel_env().reset(seed=0)
    assert "speaker's" in refusal(speaker_view, SHAPES.gallery, seen[LISTENER])
    assert "different datasets" in refusal(listener_view, TINY.gallery, seen[LISTENER])


def test_text_frames_show_the_round_just_played_and_no_control_characters():
    env = rg.ReferenceParallelEnv(TINY, render_mode="ansi", rounds_per_episode=2)
    seen = env.reset(seed=0)[0][SPEAKER]
    target = seen["target"].item()
    env.step({SPEAKER: "é\x1b[2J\r\n\x9b\u202e"})
    env.step({LISTENER: (target + 1) % 3})
    title, *candidates, said, _ = env.render().split("\n")
    assert title.endswith("wrong")
    assert [line.split()[1] for line in candidates] == list(TINY.gallery.ids[seen["images"]])
    assert candidates[target].endswith("target")
    assert candidates[(target + 1) % 3].endswith("choice")
    assert said == r'speaker: "é\x1b[2J\r\n\x9b\u202e"'


@pytest.mark.parametrize("dataset", [SHAPES, TINY])
def test_picture_frames_keep_their_size_and_follow_the_game(dataset):
    env = rg.ReferenceParallelEnv(dataset, render_mode="rgb_array")
    env.reset(seed=0)
    frames = [env.render()]
    for _ in range(2):
        env.step({SPEAKER: "long 猫 " * 100, LISTENER: 0})
        frames.append(env.render())
    assert len({frame.shape for frame in frames}) == 1
    assert len({frame.tobytes() for frame in frames}) == 3


def test_playing_does_not_import_torch():
    program = "import sys, refgame_env as r; r.shapes_v0.env(); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
