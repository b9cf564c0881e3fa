"""What `refgame pragmatics` is asked to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from refgame_agents.loading.catalog import DEFAULT_CLIP

DS, ENSEMBLE, DA = TEACHERS = "ds", "ensemble", "da"
HELD_OUT = "held-out"
"""Begins the name of each listener that scores speakers and teaches none."""


@dataclass(frozen=True)
class Pragmatics:
    """`refgame pragmatics --help` describes each field."""

    preset: str = "default"
    seeds: int = 1
    first_seed: int = 0
    clip_seeds: int = 1
    clip_model: str = DEFAULT_CLIP
    files: str | None = None
    listeners: Sequence[str] | None = None
    device: str = "auto"
    overrides: Mapping[str, Any] = field(default_factory=dict)

    @property
    def teachers(self) -> Sequence[str]:
        """In files each game brings three new pictures, too many to embed without being asked."""
        if self.listeners is None:
            return TEACHERS if self.files is None else (DS, ENSEMBLE)
        return [name for name in TEACHERS if name in self.listeners]
