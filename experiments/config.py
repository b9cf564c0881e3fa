"""What a benchmark is asked to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from refgame_agents.catalog import DEFAULT_CLIP


@dataclass(frozen=True)
class Benchmark:
    """The defaults are Table 3. `refgame benchmark --help` describes each field."""

    dataset: str = "photobook"
    speakers: Sequence[str] = ("baseline", "self-aware", "audience-aware")
    listener: str = "domain"
    preset: str = "default"
    seeds: int = 1
    split: str = "test_seen"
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
