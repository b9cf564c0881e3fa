"""The speakers that a run compares."""

from collections.abc import Sequence
from typing import NamedTuple

from refgame_agents.pragmatic.settings import PragmaticsSettings
from refgame_experiments.pragmatics.config import DA


class Condition(NamedTuple):
    updates: int
    captions: int
    """How many training games come with their caption. With none there is no supervised term."""
    teacher: str | None
    """The listener in the pragmatic term, if there is one."""

    @property
    def objective(self) -> str:
        return "+".join(filter(None, ["supervised" if self.captions else None, self.teacher]))

    @property
    def name(self) -> str:
        return f"{self.objective}[captions={self.captions},updates={self.updates}]"


def conditions(
    settings: PragmaticsSettings, training_games: int, teachers: Sequence[str]
) -> list[Condition]:
    """Each objective with no, few and all captions, trained briefly and, unless slow, for long."""
    short, long = settings.updates.short, settings.updates.long
    grid = (
        Condition(updates, captions, teacher)
        for updates in (short, long)
        for captions in (0, min(settings.few_captions, training_games), training_games)
        for teacher in (None, *teachers)
        if (captions or teacher) and (teacher != DA or updates == short)
    )
    return list(dict.fromkeys(grid))
