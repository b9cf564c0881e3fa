"""Small folders of captions, features and pictures, made to order."""

import csv
import io

import numpy as np
import pytest
from PIL import Image

from refgame_env import RefgameError, load_dataset

TOPICS = ("cow", "cod", "owl")
SPLITS = ("train", "train", "val", "test")


def name(picture):
    return f"img/p{picture:03}.png"


def rows(pictures=48, each=1, columns=()):
    """Picture p is about topic p % 3. A run of 12 pictures shares a split, and 3 share rounds."""
    made = []
    for turn in range(each):
        for p in range(pictures):
            run = [p - p % 3 + (p + step) % 3 for step in (1, 2)]
            extra = {
                "domain": TOPICS[p % 3],
                "split": SPLITS[p // 12 % 4],
                "distractors": "|".join(map(name, run)),
                "chain": "game 1",
            }
            row = {"image": name(p), "utterance": f"The {TOPICS[p % 3]}, take {turn}."}
            made.append(row | {column: extra[column] for column in columns})
    return made


def as_csv(table, delimiter=","):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(table[0]), delimiter=delimiter, lineterminator="\n")
    writer.writeheader()
    writer.writerows(table)
    return text.getvalue()


def features(pictures):
    noise = np.random.default_rng(0).normal(0, 0.1, (pictures, 8))
    return (np.eye(8)[np.arange(pictures) % 3] + noise).astype(np.float32)


def pixels(picture):
    return np.random.default_rng(picture).integers(0, 256, (6, 8, 3), np.uint8)


def make(folder, content, file="captions.csv", pictures=48, draw=False, toml=None):
    """A folder with features, and pictures if `draw`. `content` is rows, text or bytes."""
    (folder / file).parent.mkdir(parents=True, exist_ok=True)
    content = as_csv(content) if isinstance(content, list) else content
    (folder / file).write_bytes(content.encode() if isinstance(content, str) else content)
    names = [name(p) for p in range(pictures)]
    np.savez(folder / "features.npz", images=names, features=features(pictures))
    if draw:
        (folder / "img").mkdir(exist_ok=True)
        for p in range(pictures):
            Image.fromarray(pixels(p)).save(folder / name(p))
    if toml:
        (folder / "refgame.toml").write_text(toml)
    return folder


def problems(folder):
    """The lines under the headline."""
    with pytest.raises(RefgameError) as raised:
        load_dataset(folder)
    return [line.strip() for line in str(raised.value).splitlines()[1:]]
