"""A generated world with PhotoBook's structure: nouns belong to a domain, other words are shared.

Most utterances name only the object, which a listener of another domain cannot understand. Some
give its colour, size or place instead, which anyone can. An adaptive speaker has to find those.
"""

from collections.abc import Iterator
from functools import cache
from random import Random

from refgame_env.data.dataset import Chain, Dataset, Mention
from refgame_env.data.shapes_gallery import COLOURS, PLACES, SIZES, ShapesGallery, Thing
from refgame_env.data.silhouettes import OBJECTS
from refgame_env.support.fingerprints import code_digest

CHAINS_PER_DOMAIN = {"train": 1200, "val": 120, "test_seen": 120, "test_unseen": 40}
_MENTIONS_PER_CHAIN = (1, 2, 3, 4)

_FIRST_FRAMES = ("do you have {} ?", "i have {}", "i see {}", "{} ?", "mine is {}")
_LATER_FRAMES = ("{} again", "{} ?", "i have {} again", "do you still have {} ?", "{}")
# Descriptions, by the share of utterances that use one of them.
_STYLES = {
    ("the {noun}", "that {noun}", "the picture of the {noun}"): 0.60,
    (
        "the {colour} one",
        "something {colour}",
        "the {size} {colour} one",
        "the {colour} thing at the {place}",
    ): 0.35,
    ("the {colour} {noun}", "the {size} {colour} {noun}", "the {noun} at the {place}"): 0.05,
}


@cache
def generate_shapes() -> Dataset:
    """The same world every time."""
    random = Random(0)
    things = [
        Thing(domain, noun, colour, random.choice(list(SIZES)), random.choice(list(PLACES)))
        for domain, objects in OBJECTS.items()
        for noun in objects
        for colour in COLOURS
    ]
    fingerprint = code_digest(__name__)
    chains = [chain for domain in OBJECTS for chain in _chains(random, things, domain)]
    gallery = ShapesGallery({thing.name: thing.figure for thing in things}, fingerprint)
    return Dataset("shapes", gallery, chains, fingerprint)


def _chains(random: Random, things: list[Thing], domain: str) -> Iterator[Chain]:
    images = [image for image, thing in enumerate(things) if thing.domain == domain]
    unseen = random.sample(images, 4)  # distractors only, outside test_unseen
    seen = [image for image in images if image not in unseen]
    for split, count in CHAINS_PER_DOMAIN.items():
        for number in range(count):
            target = random.choice(unseen if split == "test_unseen" else seen)
            mentions = []
            for place in range(random.choice(_MENTIONS_PER_CHAIN)):
                shown = _candidates(random, things, images, target)
                text = _describe(random, things[target], is_first=place == 0)
                name = f"{split}-{domain}-{number}-{place + 1}"
                mentions.append(Mention(name, text, shown, shown.index(target)))
            yield Chain(split, domain, mentions)


def _candidates(random: Random, things: list[Thing], images: list[int], target: int) -> list[int]:
    """No two share a noun or a colour: either word identifies the target, and nothing else does."""
    shown, nouns, colours = [], set(), set()
    for image in [target, *random.sample(images, len(images))]:
        thing = things[image]
        if thing.noun not in nouns and thing.colour not in colours:
            shown.append(image)
            nouns.add(thing.noun)
            colours.add(thing.colour)
    return sorted(shown)


def _describe(random: Random, thing: Thing, is_first: bool) -> str:
    [descriptions] = random.choices(list(_STYLES), list(_STYLES.values()))
    frame = random.choice(_FIRST_FRAMES if is_first else _LATER_FRAMES)
    return frame.format(random.choice(descriptions).format(**thing._asdict()))
