"""What an analysis is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from refgame_experiments.runs.paper import BERTSCORE_MODEL

# In the order shown. A part's outputs are called PART or PART-SOMETHING.
PARTS = (
    *("table5", "bertscore", "table6", "table7", "table8", "table9", "table13"),
    *("figure2", "figure3", "figure4a", "figure4b", "figure5"),
    *("figure6", "figure7", "figure8", "figure9"),
    *("grid", "clusters", "mentions", "unseen", "controls"),
)
RATED_PARTS = ("figure4a", "figure8")


class NotApplicable(Exception):
    """The run cannot give an output. The message is the reason, which the output states."""


@dataclass(frozen=True)
class Analysis:
    """`refgame analyze --help` describes each field."""

    only: Sequence[str] = ()
    speaker: str = "audience-aware"
    aoa: Path | str | None = None
    bertscore: bool = False
    bertscore_model: str = BERTSCORE_MODEL
    grid: bool = False
    sample: int = 500
    probe_rounds: int | None = None
    play: bool = True
    run_plugins: bool = False
    device: str = "auto"

    def __post_init__(self) -> None:
        from refgame_env.support.errors import (  # too slow for --help
            RefgameError,
            require_integer,
            require_one_of,
        )

        require_integer("--sample", self.sample, least=1)
        if self.probe_rounds is not None:
            require_integer("--probe-rounds", self.probe_rounds, least=1)
        for part in self.only:
            require_one_of("part", part, PARTS)
            if part in RATED_PARTS and not self.aoa:
                raise RefgameError(f"{part} needs ratings: add --aoa FILE")

    @property
    def parts(self) -> list[str]:
        """The parts to make."""
        asked = {"bertscore": self.bertscore, "grid": self.grid}
        asked |= dict.fromkeys(RATED_PARTS, bool(self.aoa) and not self.only)
        return [part for part in PARTS if part in self.only or asked.get(part, not self.only)]
