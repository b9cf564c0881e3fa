"""What the paper leaves out: first against later mentions, unseen targets, and controls."""

import pandas as pd

from refgame_experiments.analyses.cells import INTERVALS, gain, noted, share
from refgame_experiments.analyses.conditions import Conditions
from refgame_experiments.analyses.config import NotApplicable
from refgame_experiments.analyses.frames import by_speaker, groups
from refgame_experiments.render.glossary import BELOW_CHANCE
from refgame_experiments.render.outputs import Outputs
from refgame_experiments.table import MISSING, Table

CONTROLLED = "audience-aware"
CONTROLS = {
    "baseline": "no steering",
    "baseline[top_p=0]": "greedy decoding",
    "baseline[mismatched_attention=true]": "sampling as the authors' code does",
    "noise": "random steps in place of gradients",
    "copy-previous": "the previous mention again",
    "lookup": "the training utterance that worked best for the target",
}


def mentions(given: Conditions) -> Outputs:
    return noted(mentions_table(given.with_oracles_marked()), given.describe(given.own))


def unseen(given: Conditions) -> Outputs:
    speakers = ["human", "baseline", "self-aware", "audience-aware"]
    rounds, note = given.gather(speakers, split="test_unseen", enough=["baseline"])
    return noted(unseen_table(rounds, given.run.results["candidates"]), note)


def controls(given: Conditions) -> Outputs:
    speakers = [CONTROLLED, *CONTROLS]
    rounds, note = given.gather(speakers, enough=speakers[:2])
    blind = None if given.obstacle else given.gather(["human"], listener="blind").rounds
    return noted(controls_table(rounds, blind), note)


def mentions_table(rounds: pd.DataFrame) -> Table:
    if (rounds["mention"] == 1).all():
        raise NotApplicable("no target is mentioned twice")
    rows = []
    for scope, within in groups(rounds, "scope").items():
        for speaker, said in by_speaker(within).items():
            first, later = said[said["mention"] == 1], said[said["mention"] > 1]
            rows.append([scope, speaker, share(first), share(later), gain(later, first)])
    repeats = (rounds["mention"] > 1).mean()
    return Table(
        "Accuracy (%) on first and later mentions of a target",
        ["Rounds", "Speaker", "First", "Later", "Later less first"],
        rows,
        f"{repeats:.0%} of the rounds are later mentions. {INTERVALS}",
        text_columns=2,
    )


def unseen_table(rounds: pd.DataFrame, candidates: int) -> Table:
    scopes = list(groups(rounds, "scope"))
    rows = [
        [speaker, *(share(said[said["scope"] == scope], pooled=True) for scope in scopes)]
        for speaker, said in by_speaker(rounds).items()
    ]
    note = f"Each round weighs the same. Chance is {100 / candidates:.1f}. {INTERVALS}"
    inside = rounds[rounds["scope"] != "OOD"].groupby("speaker", observed=True)["correct"].mean()
    if (inside < 1 / candidates).any():
        note += f" {BELOW_CHANCE}"
    return Table("Accuracy (%) on unseen targets", ["Speaker", *scopes], rows, note)


def controls_table(rounds: pd.DataFrame, blind: pd.DataFrame | None) -> Table:
    """`blind` holds the rounds of the listener that ignores the words, if it played."""
    speakers, rows = by_speaker(rounds), []
    for scope, within in groups(rounds, "scope").items():
        played = by_speaker(within)
        for speaker, said in played.items():
            gap = MISSING if speaker == CONTROLLED else gain(said, played[CONTROLLED])
            rows.append([scope, speaker, share(said), gap])
    if blind is not None:
        same = blind[blind["round_id"].isin(rounds["round_id"])]
        rows.append(["All", "any, to the blind listener", share(same), MISSING])
    key = "; ".join(f"{name}: {what}" for name, what in CONTROLS.items() if name in speakers)
    return Table(
        "Accuracy (%) of the controls",
        ["Rounds", "Speaker", "Accuracy", f"Less {CONTROLLED}"],
        rows,
        f"{key}. {INTERVALS}",
        text_columns=2,
    )
