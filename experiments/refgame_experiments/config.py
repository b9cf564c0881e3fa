"""What a benchmark is asked to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from refgame_agents.loading.catalog import DEFAULT_CLIP


@dataclass(frozen=True)
class Benchmark:
    """The defaults are Table 3. `refgame benchmark --help` describes each field."""

    dataset: str = "photobook"
    speakers: Sequence[str] = ("baseline", "self-aware", "audience-aware")
    listener: str = "domain"
    preset: str = "default"
    seeds: int = 1
    split: str | None = None
    """None is the dataset's first test split."""
    limit: int | None = None
    previous: str = "human"
    device: str = "auto"
    drift: bool = False
    clip_model: str = DEFAULT_CLIP
    clip_rounds: int = 2000
    overrides: Mapping[str, Any] = field(default_factory=dict)
    first_seed: int = 0

    @property
    def seed_range(self) -> range:
        return range(self.first_seed, self.first_seed + self.seeds)


def check_config(config: Benchmark) -> None:
    from refgame_env.support.errors import (  # too slow for --help
        RefgameError,
        require_integer,
        require_one_of,
    )

    require_one_of("source of previous mentions", config.previous, ("human", "none"))
    require_integer("--seeds", config.seeds, least=1)
    require_integer("--first-seed", config.first_seed, least=0)
    require_integer("--clip-rounds", config.clip_rounds, least=0)
    if config.limit is not None:
        require_integer("--limit", config.limit, least=1)
    if not config.speakers or isinstance(config.speakers, str):
        raise RefgameError("name at least one speaker, in a list")
    for speaker in config.speakers:
        if config.speakers.count(speaker) > 1:
            raise RefgameError(f"the speaker {speaker} is named twice")
