"""Write a built-in dataset out as a folder of pictures with a captions.csv.

python examples/export_folder.py shapes my-shapes
refgame data --dataset my-shapes
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from PIL import Image

from refgame_env import load_dataset

parser = argparse.ArgumentParser(description="Write a built-in dataset out as a folder.")
parser.add_argument("dataset", nargs="?", default="shapes")
parser.add_argument("folder", nargs="?", type=Path, default="my-shapes", help="a new folder")
parser.add_argument("--features", action="store_true", help="also save the dataset's features")
args = parser.parse_args()
if args.folder.exists():
    parser.error(f"{args.folder} exists already")

dataset = load_dataset(args.dataset)
gallery, rounds = dataset.gallery, dataset.rounds
names = np.array([f"pictures/{image_id}.png" for image_id in gallery.ids])
(args.folder / "pictures").mkdir(parents=True)
for image, name in enumerate(names):
    Image.fromarray(gallery.picture(image)).save(args.folder / name, compress_level=1)
if args.features:
    np.savez(args.folder / "features.npz", images=names, features=gallery.features)

chains = np.cumsum(rounds.mention == 1)  # a dataset stores each chain's mentions in a row
with (args.folder / "captions.csv").open("w", encoding="utf-8", newline="") as file:
    writer = csv.writer(file)
    writer.writerow(["image", "utterance", "domain", "split", "chain", "distractors"])
    for row, (images, target) in enumerate(zip(rounds.images, rounds.target, strict=True)):
        labels = dataset.domains[rounds.domain[row]], dataset.round_splits[row], chains[row]
        distractors = "|".join(names[np.delete(images, target)])
        writer.writerow([names[images[target]], dataset.utterances[row], *labels, distractors])
print(f"wrote {len(rounds):,} captions and {len(gallery):,} pictures to {args.folder}")
