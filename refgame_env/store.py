"""The cache: one checksummed file per finished stage, safe to share and to interrupt."""

import hashlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import safetensors.numpy
from filelock import FileLock
from numpy.typing import NDArray

from refgame_env.progress import note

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
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if (arrays := _read(path)) is not None:
            return arrays
        if path.exists():
            note(f"rebuilding a damaged cache entry: {path}")
        content = safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in build().items()})
        partial = path.with_suffix(".partial")
        partial.write_bytes(content + hashlib.sha256(content).digest())
        partial.replace(path)
    return safetensors.numpy.load(content)


def _read(path: Path) -> Arrays | None:
    if not path.exists():
        return None
    stored = path.read_bytes()
    content, checksum = stored[:-_CHECKSUM_BYTES], stored[-_CHECKSUM_BYTES:]
    return safetensors.numpy.load(content) if hashlib.sha256(content).digest() == checksum else None
