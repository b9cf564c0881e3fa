"""The datasets: built-in ones by name, and a user's by its folder."""

import os
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from refgame_env.data.dataset import Dataset
from refgame_env.data.encoders import parse_encoder
from refgame_env.support.errors import RefgameError


class BuiltIn(NamedTuple):
    """A line of the table of built-in datasets."""

    loader: str
    """`module:function` in this package. It is named rather than imported, so that an edit to
    one reader does not change the cache keys of all that imports this module."""
    encoded: bool = False
    """Whether an encoder makes its features. The loader then takes `encoder` and `device`."""
    listener: str = "domain"
    """The listener that plays unless another is named."""


DATASETS = {
    "photobook": BuiltIn("photobook:load_photobook", encoded=True),
    "photobook-novel": BuiltIn("photobook_novel:load_novel", encoded=True, listener="lay"),
    "icca": BuiltIn("icca:load_icca", encoded=True, listener="adaptive"),
    "tangrams": BuiltIn("refbank:load_tangrams", encoded=True, listener="adaptive"),
    "shapes": BuiltIn("shapes:generate_shapes"),
    "shapeworld": BuiltIn("shapeworld:generate_shapeworld"),
    "colors": BuiltIn("colors:load_colors", listener="contextual"),
}
GENERATED = ("shapes", "shapeworld")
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
        loader = "refbank:load_refbank" if is_refbank(folder) else "folder.loading:load_folder"
        return resolve_name(f"{__name__}.{loader}")(folder, encoder, device)
    built_in = DATASETS[str(name)]
    load = resolve_name(f"{__name__}.{built_in.loader}")
    dataset: Dataset = load(encoder, device) if built_in.encoded else load()
    dataset.default_listener = built_in.listener
    return dataset


def is_refbank(folder: Path) -> bool:
    """Whether a folder holds recorded games in Refbank's schema, rather than captions."""
    tables = [(folder / f"{name}.csv").is_file() for name in ("trials", "messages", "choices")]
    return sum(tables) > 1 and not any(folder.glob("captions.*"))


def folder_name(folder: Path) -> str:
    """What a folder's dataset is called. A built-in's name would bring its settings with it."""
    return f"./{folder.name}" if folder.name in DATASETS else folder.name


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
