"""The cache: one checksummed file per finished stage, safe to share and to interrupt."""

import hashlib
import os
import platform
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import platformdirs
import safetensors.numpy
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from refgame_env.support.errors import RefgameError
from refgame_env.support.progress import note

Arrays = Mapping[str, NDArray[Any]]

FORMAT = 1
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cache_home() -> Path:
    home = os.environ.get("REFGAME_HOME") or platformdirs.user_cache_path("refgame")
    return Path(home).expanduser()


def cached(stage: str, key: str | None, build: Callable[[], Arrays]) -> Arrays:
    """The arrays stored for `key`, built first if need be. A key of None stores nothing.

    An entry is a safetensors file followed by its SHA-256. Of several processes that want the
    same entry, one builds it and the others wait.
    """
    if key is None:
        return build()
    path = cache_home() / f"stages-v{FORMAT}" / stage / f"{key[:32]}.entry"
    if (arrays := _read(path)) is not None:
        return arrays
    with _turn_to_build(path):
        if (arrays := _read(path)) is not None:
            return arrays
        if path.exists():
            note(f"rebuilding a damaged cache entry: {path}")
        content = safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in build().items()})
        with _writing():
            _write(path, content)
    return safetensors.numpy.load(content)


@contextmanager
def _turn_to_build(path: Path) -> Iterator[None]:
    lock = FileLock(path.with_suffix(".lock"))
    with ExitStack() as held:
        with _writing():
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                held.enter_context(lock.acquire(timeout=0))
            except Timeout:
                note(f"waiting for another run to finish a stage: {path.parent.name}")
                held.enter_context(lock.acquire(poll_interval=0.25))
            # Fails before the work, not after. It also makes NFS look at the folder afresh.
            TemporaryFile(dir=path.parent).close()
        yield


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RefgameError(
            f"cannot write to the cache in {cache_home()}: {error.strerror or error}; "
            "finished stages are kept, and REFGAME_HOME can name another folder"
        ) from error


def _write(path: Path, content: bytes) -> None:
    # Named for the machine, since some clusters' locks hold only within one.
    partial = path.with_suffix(f".{platform.node()}.partial")
    try:
        with partial.open("wb") as file:
            file.writelines([content, hashlib.sha256(content).digest()])
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _read(path: Path) -> Arrays | None:
    if not path.exists():
        return None
    with path.open("rb") as file:
        content = file.read(max(os.fstat(file.fileno()).st_size - _CHECKSUM_BYTES, 0))
        checksum = file.read()
    return safetensors.numpy.load(content) if hashlib.sha256(content).digest() == checksum else None
