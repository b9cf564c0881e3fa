"""How time and memory grow with a folder's size: a generated folder, and a tenth of it.

    python benchmarks/folder_scale.py [--captions 450000] [--pictures 3000] [--keep DIR]

Each command runs in a process of its own, on a cache that starts empty. Other options go to
`refgame benchmark`. Needs Linux or macOS.
"""

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from processes import run_python

from refgame_experiments.table import Table

WORDS, TOPICS, FEATURES = 30_000, 40, 2048


def generate(folder: Path, captions: int, pictures: int) -> None:
    """Only the required columns, so that domains, splits and distractors are all chosen.

    A caption is a topic's word among Zipfian ones. Features are given, since the encoder's time
    is the same for each picture and would hide the rest.
    """
    random = np.random.default_rng(0)
    (folder / "pictures").mkdir(parents=True)
    names = [f"pictures/{number:06}.jpg" for number in range(pictures)]
    for name in names:
        coarse = Image.fromarray(random.integers(0, 256, (12, 16, 3), np.uint8))
        coarse.resize((640, 480), Image.Resampling.BILINEAR).save(folder / name)
    topic = random.integers(TOPICS, size=pictures)
    centres, noise = (random.standard_normal((n, FEATURES), np.float32) for n in (TOPICS, pictures))
    np.savez(folder / "features.npz", images=names, features=centres[topic] + noise)

    letters = random.choice(list("abcdefghijklmnopqrstuvwxyz"), (WORDS, 10))
    words = np.array(["".join(row[: random.integers(3, 11)]) for row in letters], object)
    weights = 1 / np.arange(1, WORDS + 1)
    lengths = 4 + random.poisson(5, captions)
    stream = words[random.choice(WORDS, lengths.sum(), p=weights / weights.sum())]
    with (folder / "captions.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "utterance"])
        for row, said in enumerate(np.split(stream, lengths.cumsum()[:-1])):
            picture = row % pictures
            text = " ".join([*said, words[100 + topic[picture]]])
            writer.writerow([names[picture], f"{text.capitalize()}."])


def measure(home: Path, *arguments: object) -> tuple[float, float, float]:
    """A command's seconds on the clock and on the processor, and its peak memory in GB."""
    cost = run_python(
        "-m", "refgame_experiments", *arguments, variables={"REFGAME_HOME": str(home)}
    )
    return cost.seconds, cost.processor_seconds, cost.gigabytes


def run(place: Path, captions: int, pictures: int, options: list[str]) -> dict[str, tuple]:
    folder, home = place / "folder", place / "cache"
    generate(folder, captions, pictures)
    benchmark = "benchmark", "--dataset", folder, "--preset=quick", "--out", place / "run"
    return {
        "data": measure(home, "data", "--dataset", folder),
        "data, again": measure(home, "data", "--dataset", folder),
        "benchmark --preset quick": measure(home, *benchmark, *options),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--captions", type=int, default=450_000)
    parser.add_argument("--pictures", type=int, default=3000)
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave what is made")
    args, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        tenth, whole = (
            run(Path(args.keep or scratch, name), args.captions // n, args.pictures // n, options)
            for name, n in (("tenth", 10), ("whole", 1))
        )
    rows = [
        [command, what, f"{small:.2f}", f"{large:.2f}", f"{large / small:.1f}"]
        for command in whole
        for what, small, large in zip(
            ("clock, s", "processor, s", "memory, GB"), tenth[command], whole[command], strict=True
        )
    ]
    title = f"{args.captions:,} captions of {args.pictures:,} pictures"
    Table(title, ["Command", "Measure", "A tenth", "Whole", "Ratio"], rows, text_columns=2).print()


if __name__ == "__main__":
    main()
