"""Time each feature on few and on many rounds, through the command and through `env.step`.

It works on a copy of your cache without the matches, so it times play rather than training. The
first command of each feature trains whatever is lacking, and is not timed.
"""

import argparse
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from mock_chat import MockChat, completion
from processes import run_python
from speakers import through_the_environment

from refgame_agents import Zoo
from refgame_env.support.cache import cache_home
from refgame_env.support.progress import note
from refgame_experiments.run import Run
from refgame_experiments.table import Table

PLAYED = "match", "transfer", "reply", "analysis"
SINGLE_ROUNDS = 60


class Feature(NamedTuple):
    dataset: str
    speaker: str
    listener: str
    many: int
    """Rounds in the large input. The small one has a tenth."""
    options: str = "--transfer none"
    repetitions: int | None = None


def features(url: str, saved: Path) -> dict[str, Feature]:
    chat = f"vlm[model=mock,url={url}]"
    return {
        "steering": Feature("shapes", "audience-aware", "domain", 1000),
        "transfer": Feature("shapes", "baseline", "domain", 1000, "--transfer general"),
        "saved": Feature("shapes", str(saved), "general", 1000),
        "conventions": Feature("shapes", "convention", "adaptive", 1800, repetitions=6),
        "chat-speaker": Feature("shapes", chat, "general", 500),
        "chat-listener": Feature("shapes", "human", chat, 500),
        "rsa-speaker": Feature(
            "colors", "rsa", "contextual", 5000, "--transfer none --by condition"
        ),
        "rsa-listener": Feature("colors", "human", "rsa", 2000),
        "new-photos": Feature("photobook-novel", "baseline", "lay", 200),
        "guided": Feature("photobook-novel", "guided", "lay", 200),
        "icca": Feature("icca", "human", "adaptive", 240),
        "tangrams": Feature("tangrams", "human", "adaptive", 720),
    }


def through_the_command(feature: Feature, out: Path) -> list[str]:
    """For each size: the rounds played with all listeners, and the seconds."""
    command = [
        *("-m", "refgame_experiments", "benchmark", "--dataset", feature.dataset, "--out", out),
        *("--speakers", feature.speaker, "--listener", feature.listener, *feature.options.split()),
        *(("--repetitions", feature.repetitions) if feature.repetitions else ()),
    ]
    run_python(*command, "--limit", feature.many // 20)
    cells = []
    for limit in feature.many // 10, feature.many:
        cost = run_python(*command, "--limit", limit)
        cells += [f"{len(Run(out).rounds):,}", f"{cost.seconds:.1f}"]
    return cells


def through_env_step(feature: Feature) -> list[str]:
    """Milliseconds per round over a few rounds, and then over more, after a warm-up."""
    zoo = Zoo(feature.dataset)
    audience = zoo.dataset.domains[0]
    players = (
        zoo.speaker(feature.speaker, audience, feature.listener),
        zoo.listener(feature.listener, audience),
    )
    seconds = [
        through_the_environment(
            zoo, *players, count, seed, split="val", repetitions=feature.repetitions
        )
        for seed, count in enumerate((2, SINGLE_ROUNDS // 10, SINGLE_ROUNDS))
    ]
    return [f"{1000 * each:.1f}" for each in seconds[1:]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", nargs="+", choices=features("", Path()))
    only, rows = parser.parse_args().only, []
    with TemporaryDirectory() as scratch, MockChat(lambda *_: completion("1")) as server:
        home, saved = Path(scratch, "home"), Path(scratch, "saved")
        if cache_home().exists():
            shutil.copytree(cache_home(), home, ignore=shutil.ignore_patterns(*PLAYED))
        os.environ["REFGAME_HOME"] = str(home)
        Zoo("shapes").speaker("self-aware").save(saved)
        for name, feature in features(server.url, saved).items():
            if not only or name in only:
                by_command = through_the_command(feature, Path(scratch, name + "-run"))
                rows.append([name, *by_command, *through_env_step(feature)])
                note(" ".join(rows[-1]))
    header = ["Feature", "Rounds", "Seconds", "Rounds", "Seconds"]
    header += [
        f"Milliseconds by env.step, {n} rounds" for n in (SINGLE_ROUNDS // 10, SINGLE_ROUNDS)
    ]
    print(Table("Features", header, rows).markdown())


if __name__ == "__main__":
    main()
