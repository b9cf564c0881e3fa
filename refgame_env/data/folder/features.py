"""Precomputed features: `features.npz`, with the arrays `images` [N] and `features` [N, D]."""

import zipfile
import zlib
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from refgame_env.data import limits
from refgame_env.data.folder.complaints import Complaints, quoted
from refgame_env.data.folder.names import tidy

FILE = "features.npz"

_RECIPE = f'np.savez("{FILE}", images=list_of_names, features=matrix)'
_OTHER_SUFFIXES = ("npy", "pt", "pkl", "h5", "safetensors", "csv")


def read_features(complaints: Complaints) -> dict[str, NDArray[np.float32]] | None:
    """Each picture's features by its tidy name, or None if the folder has none."""
    path = complaints.folder / FILE
    if not path.is_file():
        for other in (path.with_suffix(f".{suffix}") for suffix in _OTHER_SUFFIXES):
            if other.is_file():
                cause = f"this file is not read; move it away, or save its features by {_RECIPE}"
                complaints.add(cause, file=other.name)
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size <= limits.FEATURES_BYTES:
            with np.load(path, allow_pickle=False) as arrays:
                names, features = np.asarray(arrays["images"]), np.asarray(arrays["features"])
            names = np.strings.decode(names) if names.dtype.kind == "S" else names
    except (KeyError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise complaints.fatal(f"{error}; save it by {_RECIPE}", file=FILE) from None
    if size > limits.FEATURES_BYTES:
        cause = f"it holds {size:,} bytes; the limit is {limits.FEATURES_BYTES:,}"
        raise complaints.fatal(cause, file=FILE)
    is_matrix = features.ndim == 2 and features.shape[1] > 1 and features.dtype.kind in "biuf"
    if not is_matrix or names.shape != features.shape[:1] or names.dtype.kind not in "Uiu":
        raise complaints.fatal(
            "images must be N names, and features N rows of 2 or more numbers; they are "
            f"{names.dtype} {names.shape} and {features.dtype} {features.shape}",
            file=FILE,
        )
    tidied = [tidy(str(name)) for name in names.tolist()]
    for name, count in Counter(tidied).items():
        if count > 1:
            complaints.add(f"{quoted(name)} is there {count} times", file=FILE)
    with np.errstate(over="ignore"):  # what overflows is reported as not finite
        return dict(zip(tidied, features.astype(np.float32, copy=False), strict=True))
