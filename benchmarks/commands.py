"""Time the commands as a user runs them, from an empty cache, and each stage of the benchmark."""

import argparse
import re
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from processes import run_python

from refgame_env.data.photobook import SOURCE
from refgame_experiments.table import Table

STAGES = {
    "Encoding pictures": "encoding",
    "Training the speaker": "training the speaker",
    "Training listeners": r"training the \S+ listener",
    "Drafting for simulators": "describing",
    "Training simulators": r"training the \S+ simulator",
    "Playing": " speaks to | hears ",
}


def stage_seconds(log: str) -> Counter[str]:
    seconds: Counter[str] = Counter()
    for line, taken in re.findall(r"^(.*): ([\d.]+) s$", log, re.MULTILINE):
        seconds.update(
            {name: float(taken) for name, said in STAGES.items() if re.search(said, line)}
        )
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="photobook")
    dataset = parser.parse_args().dataset
    with TemporaryDirectory() as scratch:
        run, refgame = Path(scratch, "run"), ("-m", "refgame_experiments")
        benchmark = *refgame, "benchmark", "--dataset", dataset, "--out", run
        commands = {
            "import refgame_env": ("-c", "import refgame_env"),
            "refgame --help": (*refgame, "--help"),
            "refgame benchmark": benchmark,
            "refgame benchmark, again": benchmark,
            "refgame analyze": (*refgame, "analyze", run),
            "refgame compare": (*refgame, "compare", run),
            "refgame report": (*refgame, "report", run),
        }
        home = {"REFGAME_HOME": str(Path(scratch, "home"))}
        if dataset == "photobook":  # fetched into the usual cache, so that no download is timed
            first = Path(next(iter(SOURCE.checksums)))
            home[SOURCE.variable] = str(
                SOURCE.fetch(list(SOURCE.checksums))[0].parents[len(first.parts) - 1]
            )
        costs = {name: run_python(*words, variables=home) for name, words in commands.items()}
    rows = [[name, f"{c.seconds:.2f}", f"{c.gigabytes:.2f}"] for name, c in costs.items()]
    print(Table("Commands", ["Command", "Seconds", "GB"], rows).markdown())
    rows = [[name, f"{s:.1f}"] for name, s in stage_seconds(costs["refgame benchmark"].err).items()]
    print(Table("Stages of the benchmark", ["Stage", "Seconds"], rows).markdown())


if __name__ == "__main__":
    main()
