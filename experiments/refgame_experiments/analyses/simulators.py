"""Table 8: how often a simulator foresees its listener's choice."""

import pandas as pd

from refgame_experiments.analyses.cells import INTERVALS, PAPER, beside_paper, reported, share
from refgame_experiments.analyses.frames import groups
from refgame_experiments.runs import paper
from refgame_experiments.table import Table


def forecasts(monitored: pd.DataFrame, unsteered: pd.DataFrame) -> pd.DataFrame:
    """The rounds of `unsteered` that say what `monitored` first planned.

    `foreseen` is whether the simulator, judging that plan, named the listener's choice.
    """
    place = ["seed", "listener", "round_id"]
    plans = monitored[place].assign(
        utterance=[trace[0].utterance for trace in monitored["trace"]],
        forecast=[trace[0].simulator_choice for trace in monitored["trace"]],
    )
    both = unsteered.merge(plans, on=[*place, "utterance"])
    return both.assign(foreseen=both["forecast"] == both["choice"])


def simulator_table(
    general: pd.DataFrame | None, audience: pd.DataFrame, theirs: paper.Reported
) -> Table:
    """From the `forecasts` of the general listener's simulator, if any, and of the audiences'."""
    rows = [] if general is None else [["self-aware", "All", *_cells(general, theirs, "general")]]
    for scope, rounds in groups(audience, "scope").items():
        rows.append(["audience-aware", scope, *_cells(rounds, theirs, scope)])
    return beside_paper(
        "Table 8: rounds (%) in which the simulator foresees the listener's choice",
        ["Simulator", "Rounds", "Avg", PAPER, "Pos", PAPER, "Neg", PAPER],
        rows,
        "On unsteered utterances. Pos: the listener is right. Neg: it is wrong. The self-aware "
        f"simulator is held against the general listener. {INTERVALS}",
        text_columns=2,
    )


def _cells(rounds: pd.DataFrame, theirs: paper.Reported, row: str) -> list[str]:
    subsets = {"Avg": rounds, "Pos": rounds[rounds["correct"]], "Neg": rounds[~rounds["correct"]]}
    return [
        cell
        for name, subset in subsets.items()
        for cell in (share(subset, "foreseen"), reported(theirs.get(row), name))
    ]
