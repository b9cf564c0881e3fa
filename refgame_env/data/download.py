"""Built-in datasets' files: found in a folder or downloaded, and checked against their hashes."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from uuid import uuid4

from refgame_env.support.cache import cache_home
from refgame_env.support.errors import RefgameError
from refgame_env.support.progress import progress


@dataclass
class Source:
    """Where the files of one built-in dataset come from.

    Args:
        name: The files are listed in `NAME.sha256` beside this module, as `sha256sum` prints
            them. `REFGAME_NAME_SOURCE` can name a folder or URL with a copy of them.
        upstream: The URL that the listed paths are relative to.
    """

    name: str
    upstream: str

    @property
    def variable(self) -> str:
        return f"REFGAME_{self.name.upper()}_SOURCE"

    @cached_property
    def checksums(self) -> dict[str, str]:
        """The SHA-256 of each file, by its path."""
        lines = files("refgame_env.data").joinpath(f"{self.name}.sha256").read_text().splitlines()
        return {name: checksum for checksum, name in (line.split(maxsplit=1) for line in lines)}

    def fetch(self, names: Sequence[str]) -> list[Path]:
        """Local, verified copies of some of the files."""
        place = os.environ.get(self.variable) or self.upstream
        is_url = place.startswith(("http://", "https://"))
        folder = cache_home() / self.name if is_url else Path(place).expanduser()
        lacking = [name for name in names if not self._is_intact(folder, name)]
        if lacking and is_url:
            self._download(place.rstrip("/"), folder, lacking)
        elif lacking:
            path = folder / lacking[0]
            problem = "does not match its checksum" if os.access(path, os.R_OK) else "is missing"
            raise RefgameError(f"the {self.name} file {path} {problem}; {self._ways_out}")
        return [folder / name for name in names]

    @property
    def _ways_out(self) -> str:
        return (
            f"set {self.variable} to a folder or URL with a copy of {self.upstream}, "
            "or use --dataset shapes"
        )

    def _is_intact(self, folder: Path, name: str) -> bool:
        try:
            return hashlib.sha256((folder / name).read_bytes()).hexdigest() == self.checksums[name]
        except OSError:
            return False

    def _download(self, url: str, folder: Path, names: Sequence[str]) -> None:
        from refgame_env.data.connection import Connection, DownloadError  # slow to import

        with (
            Connection() as connection,
            progress(f"downloading {len(names)} {self.name} files", len(names)) as advance,
        ):
            for name in names:
                try:
                    _save(folder / name, connection.get(f"{url}/{name}", self.checksums[name]))
                except DownloadError as error:
                    raise RefgameError(
                        f"cannot download {url}/{name}: {error}. Finished files are kept, and a "
                        f"rerun resumes; or {self._ways_out}"
                    ) from error
                advance(1)


def _save(path: Path, content: bytes) -> None:
    # Not `tempfile`, whose files only their owner can read: a cache may be shared.
    partial = path.with_name(f"{uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise RefgameError(
            f"cannot write {path}: {error.strerror}. Finished files are kept, and a rerun "
            "resumes; REFGAME_HOME can name another folder"
        ) from error
