"""A round's outcome is the same however it is played."""

import numpy as np
import pytest
from support import play_episode, some_rounds

from refgame_agents import Listener, Speaker
from refgame_agents.loading.catalog import LISTENERS, NEED_A_DOWNLOAD, SPEAKERS
from refgame_agents.loading.loader import load
from refgame_env import Utterances, rules, shapes_v0
from refgame_experiments.runs.match import play_match
from refgame_experiments.runs.records import read_records

ROUNDS = 20
SHUFFLED = np.random.default_rng(0).permutation(ROUNDS)
BATCHES = [SHUFFLED, SHUFFLED[:7], *([row] for row in SHUFFLED[7:13])]
VARIANTS = ["baseline[top_p=0]", "baseline[mismatched_attention=true]"]
TESTED_APART = ("ppo", *NEED_A_DOWNLOAD)  # `ppo` is slow to train


@pytest.mark.parametrize("name", [*(n for n in SPEAKERS if n not in TESTED_APART), *VARIANTS])
def test_batch_size_and_order_change_nothing_for_a_speaker(zoo, name):
    speaker, rounds = zoo.speaker(name, audience="food"), some_rounds(zoo, ROUNDS)
    whole = rules.speak(speaker, zoo.dataset.gallery, rounds)
    assert len(set(whole.texts)) > 1
    for rows in BATCHES:
        part = rules.speak(speaker, zoo.dataset.gallery, rounds[rows])
        assert part.texts == [whole.texts[row] for row in rows]
        if whole.traces:
            assert [t.texts for t in part.traces] == [whole.traces[row].texts for row in rows]


@pytest.mark.parametrize("name", [name for name in LISTENERS if name not in TESTED_APART])
def test_batch_size_and_order_change_nothing_for_a_listener(zoo, name):
    listener, rounds = zoo.listener(name, audience="food"), some_rounds(zoo, ROUNDS)
    texts = zoo.dataset.utterances[rounds.ids]
    texts[SHUFFLED[7:9]] = "", "zyxxy " * 40  # the extremes of padding

    def scores(rows):
        said = Utterances(texts[rows])
        return rules.listen(listener, zoo.dataset.gallery, rounds.images[rows], said)

    whole = scores(slice(None))
    for rows in BATCHES:
        np.testing.assert_allclose(scores(rows), whole[rows], atol=1e-9)


@pytest.mark.parametrize("name", ["human", "baseline", "audience-aware"])
def test_rollouts_give_the_benchmarks_transcripts(zoo, name, tmp_path):
    dataset = zoo.dataset
    rounds = rules.deal(dataset.split("test_unseen", "indoor"), zoo.seed)
    match = play_match(zoo, load(Speaker, name), load(Listener, "domain"), rounds)
    (tmp_path / "rounds.jsonl").write_bytes(match.lines)
    expected = {
        r.round_id: (r.candidates, r.target, r.utterance, r.choice, r.choice == r.target)
        for r in read_records(tmp_path / "rounds.jsonl")
        if r.listener == "food"
    }

    env = shapes_v0.parallel_env(split="test_unseen", domain="indoor", rounds_per_episode="all")
    episode = play_episode(env, zoo.speaker(name, audience="food"), zoo.listener("food"), zoo.seed)
    played = {
        dataset.round_names[shown["round"].item()]: (
            dataset.gallery.ids[shown["images"]].tolist(),
            shown["target"].item(),
            *outcome,
        )
        for shown, *outcome in episode
    }
    assert len(played) == len(rounds)
    assert played == expected
