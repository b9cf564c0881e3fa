"""What the gain of `guided` is made of: out-of-domain accuracy under each control."""

from collections import defaultdict

import numpy as np
from common import outside, parser, scoring_rounds, wins
from variants import SameSimulatorRerank, SameSimulatorRsa, WithholdingSpeaker, is_withheld

from refgame_agents import Zoo
from refgame_agents.guidance.decoding import BEAMS, GUIDANCE
from refgame_env import rules
from refgame_experiments.drift.bystander import Bystander
from refgame_experiments.table import Table

SPEAKERS = {
    "baseline": ("baseline", {}),
    "lookup": ("lookup", {}),
    "guided": ("guided", {}),
    "guided, sense=0": ("guided", {"sense": 0}),
    "guided, targets withheld": (WithholdingSpeaker, {}),
    "ppo, as many choices": ("ppo", {}),
    f"rerank, same simulator, {BEAMS} drafts": (SameSimulatorRerank, {"drafts": BEAMS}),
    "rerank, same simulator, 32 drafts": (SameSimulatorRerank, {"drafts": 32}),
    "rsa, same simulator and weight, greedy": (
        SameSimulatorRsa,
        {"literal": "simulator", "alpha": GUIDANCE, "top_p": 0},
    ),
}
COLUMNS = ("Its listener", "On withheld targets", "Same domain, other seed", "Bystander")


def main() -> None:
    args = parser(__doc__, limit=1000).parse_args()
    cells: dict[tuple[str, str], list[float]] = defaultdict(list)
    for seed in range(args.seeds):
        zoo, other = (Zoo(args.dataset, s, args.preset) for s in (seed, seed + 1))
        every_round, bystander = scoring_rounds(zoo, args), zoo.listener(Bystander)
        for domain in zoo.dataset.domains:
            rounds = every_round[outside(zoo, every_round, domain)]
            for label, (name, options) in SPEAKERS.items():
                if name == "ppo":
                    options = {"rounds": len(zoo.dataset.split("train"))}
                speaker = zoo.speaker(name, domain, **options)
                said = rules.speak(speaker, zoo.dataset.gallery, rounds)
                listeners = zoo.listener(domain), other.listener(domain), bystander
                own, *others = (wins(zoo, listener, rounds, said) for listener in listeners)
                for column, won in zip(
                    COLUMNS, (own, own[is_withheld(rounds.target_image)], *others), strict=True
                ):
                    cells[label, column].extend(won)
    rows = [[label, *(f"{np.mean(cells[label, c]):.1f}" for c in COLUMNS)] for label in SPEAKERS]
    print(Table("Out-of-domain accuracy (%)", ["Speaker", *COLUMNS], rows).markdown())


if __name__ == "__main__":
    main()
