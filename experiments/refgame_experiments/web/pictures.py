"""Pictures in the form that a page holds them."""

import base64
import io

from PIL import Image

from refgame_env.data.gallery import Gallery
from refgame_env.support.errors import RefgameError

PLAYING_SIDE = 640
_LARGEST_LOSSLESS = 100
"""A page enlarges pictures this small, and would enlarge the marks of compression with them."""


def webp(picture: Image.Image, side: int, quality: int = 85) -> bytes:
    """Shrinks `picture` to fit a square."""
    is_small = max(picture.size) <= _LARGEST_LOSSLESS
    picture.thumbnail((side, side))
    content = io.BytesIO()
    picture.save(content, "webp", quality=quality, lossless=is_small, method=2)
    return content.getvalue()


def data_url(content: bytes, kind: str = "webp") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


class Album:
    """A gallery's pictures by id, each shrunk to fit a square of `side` pixels."""

    def __init__(self, gallery: Gallery, side: int, quality: int = 85) -> None:
        self._gallery, self._side, self._quality = gallery, side, quality
        self._images = {name: image for image, name in enumerate(gallery.ids)}

    def webp(self, name: str) -> bytes:
        if name not in self._images:
            raise RefgameError(f"the dataset no longer has the picture {name}")
        pixels = self._gallery.picture(self._images[name])
        return webp(Image.fromarray(pixels), self._side, self._quality)
