"""The datasets: built-in ones by name, and a user's by its folder."""

import os
from pathlib import Path
from pkgutil import resolve_name

from refgame_env.data.dataset import Dataset
from refgame_env.data.encoders import parse_encoder
from refgame_env.support.errors import RefgameError

# Named rather than imported: a dataset's fingerprints speak for its reader, so an edit to one
# reader need not change the cache keys of all that imports this module.
GENERATED = {
    "shapes": "refgame_env.data.shapes:generate_shapes",
    "shapeworld": "refgame_env.data.shapeworld:generate_shapeworld",
}
_PHOTOBOOK = "refgame_env.data.photobook:load_photobook"
_FOLDER = "refgame_env.data.folder.loading:load_folder"

DATASETS = ("photobook", *GENERATED)
DEFAULT_ENCODER = "timm/resnet50.a1_in1k"


def load_dataset(
    name: str | os.PathLike[str], encoder: str = DEFAULT_ENCODER, device: str = "auto"
) -> Dataset:
    """Load a dataset. `encoder` runs on `device` when photos' features are first needed.

    A string that names a built-in dataset means that one. Anything else is a folder.
    """
    folder = dataset_folder(name)
    parse_encoder(encoder)
    if folder:
        return resolve_name(_FOLDER)(folder, encoder, device)
    if name == "photobook":
        return resolve_name(_PHOTOBOOK)(encoder, device)
    return resolve_name(GENERATED[str(name)])()


def dataset_folder(name: str | os.PathLike[str]) -> Path | None:
    """The absolute path of the folder that `name` means, or None if it is a built-in dataset."""
    if name in DATASETS:
        return None
    folder = Path(name).expanduser()
    if name and folder.is_dir():
        return folder.resolve()
    if folder.is_file():
        raise RefgameError(f"{name} is a file; a dataset is a folder, such as {folder.parent}")
    raise RefgameError(
        f"unknown dataset {os.fspath(name)!r}; choose from {', '.join(DATASETS)}, or give a folder"
    )
