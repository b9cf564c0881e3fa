"""What `refgame pragmatics` is asked to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from refgame_agents.loading.catalog import DEFAULT_CLIP
from refgame_experiments import options
from refgame_experiments.options import Option

DS, ENSEMBLE, DA = TEACHERS = "ds", "ensemble", "da"
HELD_OUT = "held-out"
"""Begins the name of each listener that scores speakers and teaches none."""


@dataclass(frozen=True)
class Pragmatics:
    """The options of `refgame pragmatics`, each described beside it."""

    preset: Annotated[str, Option("quick or default", "NAME")] = "default"
    seeds: options.Seeds = 1
    first_seed: options.FirstSeed = 0
    clip_seeds: Annotated[
        int,
        Option("how many seeds train speakers through the pretrained model", "COUNT", least=0),
    ] = 1
    clip_model: Annotated[
        str, Option("the domain-agnostic listener, and everyone's vocabulary", "NAME")
    ] = DEFAULT_CLIP
    files: Annotated[
        str | None, Option("play a folder of .npz files, not generated games", "DIR")
    ] = None
    listeners: Annotated[
        Sequence[str] | None, Option("the teachers (ds,ensemble,da; with --files, ds,ensemble)")
    ] = None
    device: options.Device = "auto"
    overrides: Annotated[
        Mapping[str, Any],
        Option("change one setting; repeatable. docs/pragmatics.md lists them", flag="--set"),
    ] = field(default_factory=dict)

    @property
    def teachers(self) -> Sequence[str]:
        """In files each game brings three new pictures, too many to embed without being asked."""
        if self.listeners is None:
            return TEACHERS if self.files is None else (DS, ENSEMBLE)
        return [name for name in TEACHERS if name in self.listeners]
