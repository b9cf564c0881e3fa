"""Who learns from which games: speakers, their teachers and the held-out listeners share none."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from refgame_agents.pragmatic.settings import PragmaticsSettings
from refgame_env.data.dataset import Dataset
from refgame_env.data.shapeworld import KINDS, Counts, generate_shapeworld
from refgame_env.data.shapeworld_files import distinct_hashes, read_shapeworld
from refgame_env.game.randomness import derive_seed
from refgame_env.support.errors import RefgameError
from refgame_experiments.pragmatics.config import HELD_OUT

TEST = "test_unseen"
TEACHER = "teacher"
_LEARNERS = ("speaker", TEACHER, HELD_OUT)
_LISTENERS_VALIDATION_PICTURES = 240


class World(Protocol):
    dataset: Dataset
    """The speakers' training games, and the test games that everyone is scored on."""
    hashes: Mapping[str, object]
    """What identifies the data."""

    def lessons(self, role: str, number: int, seed: int) -> Dataset:
        """One listener's training and validation games."""


class GeneratedWorld:
    """Every listener has pictures of its own."""

    def __init__(self, settings: PragmaticsSettings) -> None:
        pictures, games = self._pictures, self._games = settings.pictures, settings.games
        self.dataset = generate_shapeworld(
            Counts(pictures.train, pictures.val, pictures.test),
            Counts(games.train, games.val, games.test),
        )
        self.hashes: Mapping[str, object] = dict(self.dataset.fingerprints)

    def lessons(self, role: str, number: int, seed: int) -> Dataset:
        pictures = Counts(self._pictures.listener, _LISTENERS_VALIDATION_PICTURES, len(KINDS))
        games = Counts(self._games.listener, self._games.val, 1)
        return generate_shapeworld(pictures, games, derive_seed(seed, role, number))


class FileWorld:
    """In name order, the last file tests, the one before validates, and the rest are dealt out."""

    def __init__(self, settings: PragmaticsSettings, folder: Path) -> None:
        paths = sorted(folder.expanduser().glob("[!.]*.npz"))  # macOS leaves ._NAME.npz files
        if len(paths) < len(_LEARNERS) + 2:
            raise RefgameError(
                f"--files needs a folder of at least 5 .npz files, and {folder} has {len(paths)}: "
                "one each for speakers, teachers, held-out listeners, validation and the test"
            )
        sha256 = dict(zip(paths, distinct_hashes(paths), strict=True))
        *training, val, test = paths
        files = {role: training[i :: len(_LEARNERS)] for i, role in enumerate(_LEARNERS)}
        self.hashes: Mapping[str, object] = {
            role: {path.name: sha256[path] for path in given}
            for role, given in (files | {"val": [val], TEST: [test]}).items()
        }
        games = settings.games
        self.dataset = read_shapeworld(
            {"train": files["speaker"], "val": [val], TEST: [test]},
            {"train": games.train, "val": games.val, TEST: games.test},
        )
        self._lessons = {
            role: read_shapeworld(
                {"train": files[role], "val": [val]},
                {"train": games.listener, "val": games.val},
            )
            for role in (TEACHER, HELD_OUT)
        }

    def lessons(self, role: str, number: int, seed: int) -> Dataset:
        return self._lessons[role]
