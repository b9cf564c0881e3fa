"""PhotoBook's files: found in a folder or downloaded, and always checked against their hashes."""

import hashlib
import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from importlib.resources import files
from pathlib import Path

from refgame_env.support.cache import cache_home
from refgame_env.support.errors import RefgameError
from refgame_env.support.progress import progress

SOURCE_VARIABLE = "REFGAME_PHOTOBOOK_SOURCE"
COMMIT = "165c740c29a8c54f274909408c9c45c3e33e311d"
UPSTREAM = f"https://raw.githubusercontent.com/nicofirst1/speaker-adaptation/{COMMIT}/dataset"

_WAYS_OUT = (
    f"set {SOURCE_VARIABLE} to a folder or URL with a copy of upstream's dataset/ folder, "
    "or use --dataset shapes"
)
_PAUSES_BEFORE_ATTEMPTS = (0, 0.5, 2)
_CONNECT_TIMEOUT, _READ_TIMEOUT = 2, 15
_PARALLEL_DOWNLOADS = 8


@cache
def checksums() -> dict[str, str]:
    """The SHA-256 of each upstream file, by its path below `dataset/`."""
    lines = files("refgame_env.data").joinpath("photobook.sha256").read_text().splitlines()
    return {name: checksum for checksum, name in map(str.split, lines)}


def fetch(names: Sequence[str]) -> list[Path]:
    """Local, verified copies of upstream files."""
    source = os.environ.get(SOURCE_VARIABLE) or UPSTREAM
    is_url = source.startswith(("http://", "https://"))
    folder = cache_home() / "photobook" if is_url else Path(source).expanduser()
    lacking = [name for name in names if not _is_intact(folder, name)]
    if lacking and not is_url:
        path = folder / lacking[0]
        problem = "does not match its checksum" if path.exists() else "is missing"
        raise RefgameError(f"PhotoBook's file {path} {problem}; {_WAYS_OUT}")
    if lacking:
        download = partial(_download, source.rstrip("/"), folder)
        with progress(f"downloading {len(lacking)} PhotoBook files", len(lacking)) as advance:
            download(lacking[0])  # alone, so that a dead network fails once
            with ThreadPoolExecutor(_PARALLEL_DOWNLOADS) as pool:
                for _ in pool.map(download, lacking[1:]):
                    advance(1)
    return [folder / name for name in names]


def _is_intact(folder: Path, name: str) -> bool:
    path = folder / name
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == checksums()[name]


def _download(source: str, folder: Path, name: str) -> None:
    import pooch
    import requests

    pooch.get_logger().setLevel("WARNING")
    url, path = f"{source}/{name}", folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    downloader = pooch.HTTPDownloader(timeout=(_CONNECT_TIMEOUT, _READ_TIMEOUT), chunk_size=2**16)
    # pooch's own retries would also wait out every time-out of a machine with no network.
    for pause in _PAUSES_BEFORE_ATTEMPTS:
        time.sleep(pause)
        try:
            pooch.retrieve(url, checksums()[name], path.name, path.parent, downloader=downloader)
            return
        except requests.Timeout:
            problem = "the server did not answer"
            break
        except requests.HTTPError as error:
            problem = f"the server answered {error.response.status_code}"
        except requests.RequestException:
            problem = "the connection failed"
        except ValueError:
            problem = "it does not match its checksum"
    raise RefgameError(f"cannot download {url}: {problem}; {_WAYS_OUT}")
