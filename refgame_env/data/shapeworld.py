"""Classic ShapeWorld: three candidates, one coloured shape each, the shortest unique description.

A picture's id begins with the two words that are true of it, as in `red-circle-train-7`.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import cycle, islice, product
from random import Random
from typing import NamedTuple

from refgame_env.data.dataset import Chain, Dataset, Mention
from refgame_env.data.shapes_gallery import Figure, ShapesGallery
from refgame_env.data.silhouettes import centred
from refgame_env.support.errors import RefgameError
from refgame_env.support.fingerprints import code_digest, digest

NAME = "shapeworld"
COLOURS = {
    "red": (255, 0, 0),
    "blue": (0, 0, 255),
    "green": (0, 128, 0),
    "yellow": (255, 255, 0),
    "white": (255, 255, 255),
    "gray": (128, 128, 128),
}
# The outline, the range of its length in pixels, and the range of its length over its width.
SHAPES = {
    "circle": ("ellipse", (8, 16), (1, 1)),
    "square": ("rectangle", (7, 11), (1, 1)),
    "rectangle": ("rectangle", (8, 12), (1.6, 2.8)),
    "ellipse": ("ellipse", (13, 18), (1.4, 2.1)),
}
KINDS = tuple(product(COLOURS, SHAPES))
_SIDE, _FIGURE_SIDE, _MARGIN, _BLACK = 64, 20, 2, (0, 0, 0)


class Counts(NamedTuple):
    train: int
    val: int
    test: int


_PICTURES, _GAMES = Counts(480, 120, 360), Counts(8000, 500, 1000)


@lru_cache(maxsize=4)
def generate_shapeworld(
    pictures: Counts = _PICTURES, games: Counts = _GAMES, seed: int = 0
) -> Dataset:
    """Games drawn from three separate pools of pictures.

    `test_seen` has new games on the training pool, and `test_unseen` the test pool's games.
    """
    if min(pictures) < len(KINDS) or min(games) < 1:
        raise RefgameError(f"each split needs a game, and at least {len(KINDS)} pictures")
    figures: dict[str, Figure] = {}
    pools = {}
    for pool, count in zip(Counts._fields, pictures, strict=True):
        random = Random(f"{seed} {pool} pictures")
        pools[pool] = range(len(figures), len(figures) + count)
        for number, (colour, shape) in enumerate(islice(cycle(KINDS), count)):
            figures[f"{colour}-{shape}-{pool}-{seed}.{number}"] = _figure(random, colour, shape)
    ids = list(figures)
    chains = [
        *_games("train", games.train, pools["train"], ids, seed),
        *_games("val", games.val, pools["val"], ids, seed),
        *_games("test_seen", games.test, pools["train"], ids, seed),
        *_games("test_unseen", games.test, pools["test"], ids, seed),
    ]
    drawn = digest(code_digest(__name__), pictures, seed)
    return Dataset(NAME, ShapesGallery(figures, drawn, _SIDE, _BLACK), chains, digest(drawn, games))


def referents(utterance: str, candidates: Sequence[str]) -> list[int]:
    """The places of the ids that all its colour and shape words are true of. Others are ignored."""
    words = {word for word in utterance.split() if word in COLOURS or word in SHAPES}
    return [place for place, name in enumerate(candidates) if words.issubset(_kind(name))]


def _kind(name: str) -> list[str]:
    return name.split("-")[:2]


def _figure(random: Random, colour: str, shape: str) -> Figure:
    outline, lengths, ratios = SHAPES[shape]
    length = random.uniform(*lengths) * 100 / _FIGURE_SIDE
    stroke = centred(outline, length, length / random.uniform(*ratios))
    left, top = (random.randint(_MARGIN, _SIDE - _FIGURE_SIDE - _MARGIN) for _ in range(2))
    return Figure([stroke], COLOURS[colour], _FIGURE_SIDE, left, top, random.uniform(0, 180))


def _games(split: str, count: int, pool: range, ids: list[str], seed: int) -> Iterator[Chain]:
    random = Random(f"{seed} {split} games")
    for number in range(count):
        text = None
        while text is None:
            shown, target = random.sample(pool, 3), random.randrange(3)
            text = _shortest_description([ids[image] for image in shown], target)
        yield Chain(split, NAME, [Mention(f"{split}-{number}", text, shown, target)])


def _shortest_description(candidates: Sequence[str], target: int) -> str | None:
    """None if a distractor has the target's colour and shape."""
    colour, shape = _kind(candidates[target])
    descriptions = shape, f"{colour} shape", f"{colour} {shape}"
    return next((text for text in descriptions if referents(text, candidates) == [target]), None)
