"""Every setting of `refgame pragmatics`. The values are in `presets`."""

from typing import Annotated

from msgspec import Meta, Struct

from refgame_agents.settings import Rate, Size, Training, Weight, Width

Pool = Annotated[int, Meta(ge=24, le=10**5)]
Amount = Annotated[int, Meta(ge=1, le=10**5)]
Batch = Annotated[int, Meta(ge=2, le=1024)]
Members = Annotated[int, Meta(ge=1, le=100)]


class Pictures(Struct, frozen=True):
    """The generated pools: the speakers' three, and the one that each listener has to itself."""

    train: Pool
    val: Pool
    test: Pool
    listener: Pool


class GameCounts(Struct, frozen=True):
    """Games generated from each pool, or the most that are read from files."""

    train: Amount
    val: Amount
    test: Amount
    listener: Amount


class ListenerSettings(Training, frozen=True):
    hidden: Width


class SpeakerSettings(Struct, frozen=True):
    hidden: Annotated[int, Meta(ge=8, le=4096, multiple_of=8)]
    max_tokens: Annotated[int, Meta(ge=1, le=32)]
    learning_rate: Rate
    temperature: Rate
    """Of the softmax through which the gradient passes. It does not change what is sampled."""
    pragmatic_weight: Weight
    captions_per_update: Batch
    games_per_update: Batch
    games_without_captions: Batch | None = None
    """`games_per_update` for a speaker that has no captions, if that is to differ."""
    warm_up: Annotated[float, Meta(ge=0, lt=1)] = 0
    """The share of its updates that a speaker with captions takes before it meets its teacher."""


class Updates(Struct, frozen=True):
    short: Amount
    """Every objective is trained for this many."""
    long: Amount
    """Those without the domain-agnostic listener are also trained, afresh, for this many."""


class PragmaticsSettings(Struct, frozen=True, kw_only=True):
    pictures: Pictures
    games: GameCounts
    listener: ListenerSettings
    ensemble: Members
    held_out: Members
    speaker: SpeakerSettings
    few_captions: Size
    updates: Updates
    random_utterances: Amount
