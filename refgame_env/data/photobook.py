"""PhotoBook (Haber et al. 2019), in the chains and splits of Takmaz et al. 2020 and 2023."""

import json
import pickle
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from refgame_env.data.dataset import Chain, Dataset, Mention
from refgame_env.data.download import Source
from refgame_env.data.file_galleries import DownloadedGallery
from refgame_env.data.gallery import Gallery
from refgame_env.support.fingerprints import code_digest, digest

SOURCE = Source(
    "photobook",
    "https://raw.githubusercontent.com/nicofirst1/speaker-adaptation/"
    "165c740c29a8c54f274909408c9c45c3e33e311d/dataset",
)
DOMAINS = ("appliances", "food", "indoor", "outdoor", "vehicles")
SPLITS = ("train", "val", "test_seen", "test_unseen")


class PhotoGallery(DownloadedGallery):
    """The COCO photos that the rounds use, by their COCO ids."""

    def __init__(self, encoder: str, device: str) -> None:
        photos = [name for name in SOURCE.checksums if name.endswith(".jpg")]
        files = {str(int(Path(name).stem.rpartition("_")[2])): name for name in photos}
        super().__init__(SOURCE, files, encoder, device)


def load_photobook(encoder: str, device: str) -> Dataset:
    gallery = PhotoGallery(encoder, device)
    source = digest(SOURCE.checksums, code_digest(__name__))
    return Dataset("photobook", gallery, read_chains(gallery), source)


def read_chains(gallery: Gallery) -> Iterator[Chain]:
    parts = list(product(SPLITS, DOMAINS))
    paths = SOURCE.fetch(
        [
            f"chains-domain-specific/{domain}/{split}_text_{kind}"
            for split, domain in parts
            for kind in ("utterances.pickle", "chains.json")
        ]
    )
    index = {image_id: image for image, image_id in enumerate(gallery.ids)}
    for (split, domain), utterances, chains in zip(parts, paths[::2], paths[1::2], strict=True):
        with utterances.open("rb") as file:
            records = _DataUnpickler(file).load()
        for chain in json.loads(chains.read_bytes()):
            mentions = []
            for key in chain["utterances"]:
                record = records[tuple(key)]
                name, text = "-".join(map(str, key)), " ".join(record["utterance"])
                images = [index[image_id] for image_id in record["image_set"]]
                mentions.append(Mention(name, text, images, record["target"][0]))
            yield Chain(split, domain, mentions)


class _DataUnpickler(pickle.Unpickler):
    """Reads plain data, and refuses any pickle that would run code."""

    def find_class(self, module: str, name: str) -> type:
        if (module, name) == ("collections", "defaultdict"):
            return defaultdict
        raise pickle.UnpicklingError(f"{module}.{name} has no place in PhotoBook's files")
