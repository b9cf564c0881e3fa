"""The community's ShapeWorld files: `.npz` archives of `imgs`, `labels` and `langs`."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

from refgame_env.data.dataset import Chain, Dataset, Mention
from refgame_env.data.gallery import Gallery
from refgame_env.data.shapes_gallery import pixel_features
from refgame_env.data.shapeworld import NAME
from refgame_env.game.randomness import derive
from refgame_env.support.errors import RefgameError
from refgame_env.support.fingerprints import code_digest, digest

MAX_FILE_BYTES = 2**30
"""Of one file, unpacked: about 29,000 games."""
_GAME_SHAPE = (3, 64, 64, 3)


class _Game(NamedTuple):
    name: str
    pictures: NDArray[np.uint8]
    target: int
    text: str


class _StoredGallery(Gallery):
    def __init__(self, games: Sequence[_Game], fingerprint: str) -> None:
        super().__init__([f"{game.name}{side}" for game in games for side in "abc"], fingerprint)
        self._pictures = [picture for game in games for picture in game.pictures]

    def picture(self, image: int) -> NDArray[np.uint8]:
        return self._pictures[image].copy()

    def _compute_features(self) -> NDArray[np.float32]:
        with np.errstate(invalid="ignore"):
            features = np.stack([pixel_features(picture) for picture in self._pictures])
        if len(faint := np.flatnonzero(np.isnan(features).any(axis=1))):
            raise RefgameError(f"no shape stands out in the picture {self.ids[faint[0]]}")
        return features


def read_shapeworld(
    files: Mapping[str, Sequence[Path | str]], limits: Mapping[str, int] | None = None
) -> Dataset:
    """A dataset from each split's files. `limits` keeps only the first games of some splits."""
    if not files or any(isinstance(given, str | Path) or not given for given in files.values()):
        raise RefgameError("give each split a list of files, as in {'train': ['games.npz']}")
    paths = {split: [Path(path).expanduser() for path in given] for split, given in files.items()}
    hashes = distinct_hashes(path for given in paths.values() for path in given)
    games: list[_Game] = []
    chains = []
    for split, given in paths.items():
        stored = (game for path in given for game in _read(path))
        for game in islice(stored, (limits or {}).get(split)):
            images = range(3 * len(games), 3 * len(games) + 3)
            chains.append(Chain(split, NAME, [Mention(game.name, game.text, images, game.target)]))
            games.append(game)
    source = digest(code_digest(__name__), hashes, [(c.split, c.mentions[0].name) for c in chains])
    return Dataset(NAME, _StoredGallery(games, source), chains, source)


def distinct_hashes(paths: Iterable[Path]) -> list[str]:
    """Each file's SHA-256. A game in two files could be both trained and tested on."""
    checksums: dict[str, str] = {}
    file_of: dict[int, Path] = {}
    for path in paths:
        if not path.is_file():
            raise RefgameError(f"there is no file {path}")
        with path.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
        games = _game_hashes(path, checksum)
        if repeated := games & file_of.keys():
            raise RefgameError(f"{path} holds some of the same games as {file_of[min(repeated)]}")
        if path.stem in checksums:
            raise RefgameError(
                f"two files are named {path.name}, and rounds take their file's name"
            )
        checksums[path.stem] = checksum
        file_of |= dict.fromkeys(games, path)
    return list(checksums.values())


@cache
def _game_hashes(path: Path, checksum: str) -> set[int]:
    """Of each game's pictures, in any order. `checksum` tells a rewritten file from the old."""
    return {hash(frozenset(picture.tobytes() for picture in game)) for game in _arrays(path)[0]}


def _read(path: Path) -> list[_Game]:
    pictures, labels, texts = _arrays(path)
    # The files show the target first, which a picture's index or id would then give away.
    order = derive(path.stem, np.arange(labels.size).reshape(labels.shape)).argsort(axis=1)
    rows = np.arange(len(order))[:, None]
    pictures, targets = pictures[rows, order], labels[rows, order].argmax(axis=1).tolist()
    return [
        _Game(f"{path.stem}-{row}", pictures[row], targets[row], " ".join(text.split()))
        for row, text in enumerate(texts.tolist())
    ]


def _arrays(path: Path) -> tuple[NDArray[np.uint8], NDArray[np.integer], NDArray[np.str_]]:
    def require(condition: object, problem: str) -> None:
        if not condition:
            raise RefgameError(f"{path} is not a ShapeWorld file: {problem}")

    try:
        with ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size <= MAX_FILE_BYTES:
            with np.load(path, allow_pickle=False) as arrays:
                pictures, labels, texts = (
                    np.asarray(arrays[n]) for n in ("imgs", "labels", "langs")
                )
    except Exception as error:  # damage surfaces as anything from TokenError to MemoryError
        raise RefgameError(f"cannot read {path} as a ShapeWorld file: {error}") from None
    if size > MAX_FILE_BYTES:
        raise RefgameError(f"{path} unpacks to more than {MAX_FILE_BYTES:,} bytes; split it")
    require(
        pictures.dtype == np.uint8 and pictures.shape[1:] == _GAME_SHAPE and len(pictures),
        f"imgs must be uint8 of shape (games, 3, 64, 64, 3), not {pictures.dtype} {pictures.shape}",
    )
    require(
        labels.shape == pictures.shape[:2]
        and np.sort(labels).tolist() == [[0, 0, 1]] * len(labels),
        "labels must mark one of each game's three pictures with 1, and the others with 0",
    )
    require(
        texts.shape == (len(pictures),) and texts.dtype.kind == "U" and all(np.char.strip(texts)),
        "langs must hold one text for each game",
    )
    require("".join("".join(texts).split()).isprintable(), "langs holds an unprintable character")
    require(pictures.any(axis=(2, 3, 4)).all(), "a picture is blank")
    return pictures, labels, texts
