"""A made-up world of new pictures, and stand-in dual encoders that understand it.

A picture's id names what it shows, as in "red cow barn 7".
"""

import numpy as np

from refgame_agents.pretrained.dual_encoder import DualEncoder
from refgame_env import Chain, Dataset, Gallery, Mention
from refgame_env.game.randomness import derive_seed

COLOURS = ["red", "green", "blue", "yellow", "black", "white", "pink", "brown"]
_THINGS = {
    "farm": ("cow pig goat horse duck sheep", "barn gate field fence cart tree pond shed"),
    "sea": ("cod crab eel seal whale squid", "reef pier boat rock buoy net wave cave"),
}
THINGS = {domain: [words.split() for words in kinds] for domain, kinds in _THINGS.items()}
"""Each domain's animals and places."""
NEVER_SAID = "giraffe"
"""Some test pictures show one. Likewise, a few training pictures show a rare animal."""
RARE = "lion tiger bear wolf fox deer camel zebra monkey panda owl eagle swan frog snake bee"


class NamedPictures(Gallery):
    encoder = "timm/resnet50.a1_in1k"
    picture = None

    def _compute_features(self):
        return _embed("features", self.ids)[:, :32]


def world(candidates=4):
    rng, ids, chains = np.random.default_rng(0), [], []
    rare = RARE.split()
    for split, pictures, rounds in ("train", 60, 300), ("val", 12, 30), ("test_unseen", 24, 60):
        for domain, (animals, places) in THINGS.items():
            animals = [*animals, NEVER_SAID] if split == "test_unseen" else animals
            first = len(ids)
            for number in range(first, first + pictures):
                shown = [rare.pop()] if rare and number % 8 == 0 else animals
                ids.append(" ".join([*map(rng.choice, (COLOURS, shown, places)), str(number)]))
            for number in range(rounds):
                images = first + rng.choice(pictures, candidates, replace=False)
                one, other, _ = rng.permutation(ids[images[0]].split()[:3])
                text = f"the {one}" + f" with a {other}" * (number % 2)
                chains.append(Chain(split, domain, [Mention(str(len(chains)), text, images, 0)]))
    return Dataset("sighted", NamedPictures(ids, "sighted"), chains, f"sighted {candidates}")


def use_stand_ins(monkeypatch):
    """Each model has a space of its own, where a text or a picture is the sum of its words."""
    monkeypatch.setattr(DualEncoder, "pictures", lambda self, of: _embed(self.name, of.ids))
    monkeypatch.setattr(DualEncoder, "texts", lambda self, texts: _embed(self.name, texts))
    monkeypatch.setattr(DualEncoder, "words", DualEncoder.texts)
    for module in "hub", "dual_encoder":
        monkeypatch.setattr(f"refgame_agents.pretrained.{module}.revision", lambda name: "stand-in")


def _embed(model, texts):
    def meaning(word):
        return np.random.default_rng(derive_seed(model, word)).normal(size=256)

    sums = np.array([sum(map(meaning, text.split() or ["nothing"])) for text in texts], np.float32)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)
