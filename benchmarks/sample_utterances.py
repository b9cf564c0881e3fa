"""Print a random draw of one speaker's out-of-domain utterances from a run."""

import argparse
import random
from pathlib import Path

from refgame_experiments.runs.records import read_records
from refgame_experiments.table import Table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--speaker", default="guided")
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--pictures", action="store_true", help="also give each target's id")
    args = parser.parse_args()

    records = read_records(args.run / "rounds.jsonl")
    said = [r for r in records if r.speaker == args.speaker and r.listener != r.domain]
    rows = [
        [r.utterance, r.domain, r.listener, "yes" if r.choice == r.target else "no"]
        + [r.candidates[r.target]] * args.pictures
        for r in random.Random(0).sample(said, min(args.count, len(said)))
    ]
    header = ["Utterance", "Round", "Listener", "Understood"] + ["Picture"] * args.pictures
    print(Table(args.speaker, header, rows).markdown())


if __name__ == "__main__":
    main()
