"""The cache: one checksummed file per finished stage, safe to share and to interrupt."""

import hashlib
import os
import platform
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TypeVar

import numpy as np
import platformdirs
from msgspec import msgpack
from numpy.typing import NDArray

from refgame_env.support.errors import RefgameError
from refgame_env.support.fingerprints import edited_module
from refgame_env.support.locks import locked
from refgame_env.support.progress import note

Arrays = Mapping[str, NDArray[Any]]
Result = TypeVar("Result")

FORMAT = 2
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cache_home() -> Path:
    home = os.environ.get("REFGAME_HOME") or platformdirs.user_cache_path("refgame")
    return Path(home).expanduser()


def cached(stage: str, key: str | None, build: Callable[[], Result]) -> Result:
    """The result stored for `key`, built first if need be. A key of None stores nothing.

    A result is made of dicts, lists, strings, bytes, numbers and NumPy arrays. Of several
    processes that want the same one, one builds it and the others wait.
    """
    if key is None:
        return build()
    edited_module()  # notes what is imported by now, to which later edits do no harm
    path = _path(stage, key)
    if (content := _read(path)) is None:
        with _turn_to_build(path):
            if (content := _read(path)) is None:
                if path.exists():
                    note(f"rebuilding a damaged cache entry: {path}")
                content = memoryview(msgpack.encode(build(), enc_hook=_pack_array))
                if module := edited_module():
                    note(f"{module} was edited during this run, so nothing more is cached")
                else:
                    _write(path, content)
    return msgpack.decode(content, ext_hook=_unpack_array)


def look_up(stage: str, key: str) -> Any:
    """The result stored for `key`, or None."""
    content = _read(_path(stage, key))
    return None if content is None else msgpack.decode(content, ext_hook=_unpack_array)


def _path(stage: str, key: str) -> Path:
    return cache_home() / f"stages-v{FORMAT}" / stage / f"{key[:32]}.entry"


def _pack_array(array: NDArray[Any] | np.generic) -> msgpack.Ext:
    if not isinstance(array, np.ndarray | np.generic) or array.dtype.hasobject:
        raise TypeError(f"the cache cannot hold {array!r:.60}")
    return msgpack.Ext(0, msgpack.encode([array.dtype.str, array.shape, array.tobytes()]))


def _unpack_array(code: int, packed: memoryview) -> NDArray[Any]:
    dtype, shape, values = msgpack.decode(packed, type=tuple[str, list[int], memoryview])
    return np.frombuffer(values, dtype).reshape(shape).copy()


@contextmanager
def _turn_to_build(path: Path) -> Iterator[None]:
    with ExitStack() as held:
        with _writing():
            path.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(locked(path.with_suffix(".lock")))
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


@_writing()
def _write(path: Path, content: memoryview) -> None:
    """An entry is its content, then the SHA-256 of that."""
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


def _read(path: Path) -> memoryview | None:
    try:
        entry = memoryview(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    content, checksum = entry[:-_CHECKSUM_BYTES], entry[-_CHECKSUM_BYTES:]
    if hashlib.sha256(content).digest() != checksum:
        return None
    with suppress(OSError):  # a shared cache may be read-only
        os.utime(path)  # pruning goes by the time of last use
    return content
