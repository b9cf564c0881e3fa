"""Who hears which round from which speaker, and when."""

from random import Random

import msgspec

from refgame_experiments.play.plan import Block


class Trial(msgspec.Struct):
    round_id: str
    speaker: str
    candidates: list[str]
    """In the order shown."""


def balanced_row(size: int, number: int) -> list[int]:
    """A row of Williams's balanced Latin square.

    In `size` rows each symbol takes each place once. Each also follows every other equally often:
    in as many rows if `size` is even, and in twice as many if it is odd.
    """
    first = [(place + 1) // 2 if place % 2 else -place // 2 for place in range(size)]
    row = [(symbol + number) % size for symbol in first]
    return row[::-1] if size % 2 and number // size % 2 else row


def schedule(blocks: list[Block], number: int, random: Random) -> list[Trial]:
    """The trials of the participant who came after `number` others."""
    return [
        Trial(r.round_id, block.speakers[symbol], random.sample(r.candidates, len(r.candidates)))
        for block in random.sample(blocks, len(blocks))
        for r, symbol in zip(block.rounds, balanced_row(len(block.rounds), number), strict=True)
    ]
