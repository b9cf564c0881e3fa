"""What an analysis is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from refgame_experiments.options import Device, Option, check_options
from refgame_experiments.runs.paper import BERTSCORE_MODEL

# In the order shown, each with the module whose function of that name makes it. A part's outputs
# are called PART or PART-SOMETHING.
PARTS = {
    **dict.fromkeys(("table5", "bertscore"), "generation"),
    **dict.fromkeys(("table6", "table7", "table8", "table9", "table13"), "accuracy"),
    "figure2": "probes",
    "figure3": "vocabulary",
    **dict.fromkeys(("figure4a", "figure4b"), "strategies"),
    "figure5": "examples",
    **dict.fromkeys(("figure6", "figure7"), "vocabulary"),
    **dict.fromkeys(("figure8", "figure9"), "strategies"),
    "grid": "grid",
    "clusters": "clusters",
    **dict.fromkeys(("mentions", "unseen", "controls"), "controls"),
}
RATED_PARTS = ("figure4a", "figure8")


class NotApplicable(Exception):
    """The run cannot give an output. The message is the reason, which the output states."""


@dataclass(frozen=True)
class Analysis:
    """The options of `refgame analyze`, each described beside it."""

    only: Annotated[
        Sequence[str],
        Option(
            f"make only these, and keep the others as they are: {', '.join(PARTS)}",
            "PART,PART,...",
            adds=True,
        ),
    ] = ()
    speaker: Annotated[str, Option("which of the run's speakers the figures study", "NAME")] = (
        "audience-aware"
    )
    aoa: Annotated[Path | str | None, Option("age-of-acquisition ratings, as CSV", "FILE")] = None
    bertscore: Annotated[bool, Option("add BERTScore, which downloads a model")] = False
    bertscore_model: Annotated[str, Option("its encoder, by name or folder", "NAME")] = (
        BERTSCORE_MODEL
    )
    grid: Annotated[bool, Option("add the grid of steering rates and steps")] = False
    sample: Annotated[
        int, Option("rounds per seed for slow conditions that the run lacks", "ROUNDS", least=1)
    ] = 500
    probe_rounds: Annotated[
        int | None,
        Option("play this many for Figure 2, not the few whose h0 a run saves", "ROUNDS", least=1),
    ] = None
    play: Annotated[bool, Option("use only what the run holds")] = True
    run_plugins: Annotated[
        bool, Option("run the code of the run's plug-ins, where they have to play again")
    ] = False
    device: Device = "auto"

    def __post_init__(self) -> None:
        from refgame_env.support.errors import RefgameError, require_one_of  # too slow for --help

        check_options(self)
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
