"""Agents that need no training, and runs made with them, for the tests of the two pages."""

import json
import re
import shutil
from functools import cache

import numpy as np

from refgame_agents import Listener, Speaker
from refgame_env import Chain, Dataset, Gallery, Mention
from refgame_env.game.utterances import Trace, Utterances
from refgame_env.support.errors import RefgameError
from refgame_experiments.benchmark import run_benchmark
from refgame_experiments.config import Benchmark

HOSTILE = "</script><script>alert(1)</script><img src=x onerror=alert(2)> <!-- {{7*7}} 50% & _x_"
SPEAKERS = ["human", "toys:Reviser", "toys:Heckler"]


def target_ids(view):
    return view.image_ids[np.arange(len(view)), view.target]


class Reviser(Speaker):
    """Plans the same vague words twice, and then names the target."""

    def speak(self, view):
        texts = [f"the {name.replace('-', ' ')}" for name in target_ids(view)]
        traces = [
            Trace(["the thing", "the thing", text], [int(t == 0), int(t == 0), t], np.zeros((3, 2)))
            for text, t in zip(texts, view.target.tolist(), strict=True)
        ]
        return Utterances(texts, traces)


class Heckler(Speaker):
    def speak(self, view):
        return [HOSTILE] * len(view)


class Scorekeeper(Speaker):
    """Learns while playing: says how often it has been understood."""

    def reset(self):
        self.outcomes = []

    def speak(self, view):
        return [f"{sum(self.outcomes)} of {len(self.outcomes)}"] * len(view)

    def observe(self, view, utterances, choices):
        self.outcomes += (choices == view.target).tolist()


class Broken(Speaker):
    def speak(self, view):
        return 1 / 0


class Reader(Listener):
    """Counts the words that an utterance shares with each picture's id."""

    def listen(self, view):
        return [
            [len(set(re.findall(r"\w+", text)) & set(name.split("-"))) for name in names]
            for text, names in zip(view.texts, view.image_ids, strict=True)
        ]


def play_run(folder, **changes):
    given = {"speakers": SPEAKERS, "listener": "toys:Reader", "seeds": 2, "limit": 20} | changes
    run_benchmark(Benchmark("shapes", preset="quick", split="val", **given), folder)
    return folder


def copy_of_run(folder, tmp_path_factory):
    """20 rounds of shapes, 2 seeds, 5 listeners and the three SPEAKERS."""
    return shutil.copytree(_shared_run(tmp_path_factory.getbasetemp() / "toy-run"), folder)


_shared_run = cache(play_run)


class _Noise(Gallery):
    def picture(self, image):
        if not self.has_pictures:
            raise RefgameError("this dataset has features alone")
        return np.random.default_rng(image).integers(0, 256, (110, 120, 3), np.uint8)

    def _compute_features(self):
        return np.zeros((len(self), 2), np.float32)


def use_odd_dataset(monkeypatch, rounds, candidates, has_pictures):
    """Stands in for shapes: one domain, hostile names, and new pictures in every round."""
    gallery = _Noise([f"<b>-{number}" for number in range(rounds * candidates)], "noise")
    gallery.has_pictures = has_pictures
    sets = np.arange(len(gallery)).reshape(rounds, candidates).tolist()
    chains = [
        Chain(split, "<i>all", [Mention(f"{split}<{images[0]}>", f"b {images[0]}", images, 0)])
        for split in ("train", "val")
        for images in sets
    ]
    dataset = Dataset("shapes", gallery, chains, f"odd {rounds} {candidates}")
    monkeypatch.setattr("refgame_env.data.shapes.generate_shapes", lambda: dataset)


def embedded_sample(page):
    text = page.read_text(encoding="utf-8")
    return json.loads(re.search(r'id="sample">(.*?)</script>', text, re.DOTALL)[1])
