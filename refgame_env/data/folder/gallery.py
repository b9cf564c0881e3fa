"""The pictures that a folder's captions name."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from refgame_env.data.encoders import encode_gallery
from refgame_env.data.folder.pictures import read_picture, stamp
from refgame_env.data.gallery import Gallery
from refgame_env.support.cache import cached
from refgame_env.support.errors import RefgameError
from refgame_env.support.fingerprints import code_digest, digest


class FolderGallery(Gallery):
    def __init__(
        self,
        ids: Sequence[str],
        paths: Sequence[Path],
        hashes: NDArray[np.uint8],
        features: NDArray[np.float32] | None,
        encoder: str,
        device: str,
    ) -> None:
        """`paths` and their pixels' `hashes` are empty if there are only `features`."""
        self.has_pictures = bool(paths)
        self._paths, self._stamps = paths, list(map(stamp, paths))
        self._given, self._encoder, self._device = features, encoder, device
        self.encoder = encoder if features is None else None
        source = (encoder, code_digest(__name__)) if features is None else array_digest(features)
        self.contents = digest(ids, array_digest(hashes))
        """Of the pictures alone, so a later release has the same for the same pictures."""
        super().__init__(ids, digest(self.contents, source))

        first: dict[bytes, int] = {}
        contents = hashes if self.has_pictures else self.features
        self.originals = np.array(
            [first.setdefault(hashlib.sha256(row).digest(), i) for i, row in enumerate(contents)]
        )
        """[N] for each picture, the first that is the same but for its name."""

    def picture(self, image: int) -> NDArray[np.uint8]:
        if not self.has_pictures:
            raise RefgameError("this needs pictures, but the dataset's folder has only features")
        path = self._paths[image]
        if stamp(path) != self._stamps[image]:
            raise RefgameError(f"{path} has changed since the dataset was loaded; load it again")
        return read_picture(path)

    def _compute_features(self) -> NDArray[np.float32]:
        if self._given is not None:
            return self._given

        def encode() -> dict[str, NDArray[np.float32]]:
            return {"features": encode_gallery(self, self._encoder, self._device)}

        return cached("features", self.fingerprint, encode)["features"]


def array_digest(array: NDArray[np.number]) -> str:
    return digest(array.shape, hashlib.sha256(np.ascontiguousarray(array).ravel().data).hexdigest())
