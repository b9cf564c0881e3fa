"""Reading picture files, in whatever mode and orientation they were saved."""

import hashlib
import io
import os
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from refgame_env.data import limits
from refgame_env.support.cache import Arrays, cached
from refgame_env.support.errors import RefgameError
from refgame_env.support.extras import require_extra
from refgame_env.support.fingerprints import code_digest, digest
from refgame_env.support.progress import progress

SUFFIXES = (
    *(".avif", ".bmp", ".gif", ".jpeg", ".jpg", ".png"),
    *(".ppm", ".svg", ".tif", ".tiff", ".webp"),
)

_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF")
_SVG_SIDE, _SVG_MARGIN = 336, 16
_MOST_THREADS = 4  # each may hold a few copies of a very large picture
_TOO_MANY_PIXELS = f"has more pixels than the limit, {limits.PICTURE_PIXELS:,}"


class BrokenPictures(Exception):
    def __init__(self, causes: dict[int, str]) -> None:
        self.causes = causes
        """By place among the paths. Each continues a sentence that begins with the picture."""


def read_picture(path: Path) -> NDArray[np.uint8]:
    """[height, width, 3] the picture as a viewer shows it: upright, on white."""
    if (size := path.stat().st_size) > limits.PICTURE_BYTES:
        raise RefgameError(f"has {size:,} bytes; the limit is {limits.PICTURE_BYTES:,}")
    if _is_svg(path):
        return _draw_svg(path)
    with Image.open(path, formats=_FORMATS) as file:
        if file.width * file.height > limits.PICTURE_PIXELS:
            raise RefgameError(_TOO_MANY_PIXELS)
        if max(file.size) > limits.PICTURE_ASPECT * min(file.size):
            raise RefgameError(f"is too thin; the limit is {limits.PICTURE_ASPECT} to 1")
        picture = ImageOps.exif_transpose(file)
    if picture.mode.startswith(("I", "F")):
        picture = _to_eight_bits(picture)
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return np.array(picture.convert("RGB"))


def stamp(path: Path) -> tuple[str, int, int, int]:
    """Changes whenever the file does, even if its time of modification is put back."""
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def hash_pictures(paths: Sequence[Path]) -> NDArray[np.uint8]:
    """[N, 32] the SHA-256 of each picture's pixels. No file is read if none has changed."""

    def build() -> Arrays:
        if any(map(_is_svg, paths)):
            require_extra("drawing SVG files", "svg", "resvg_py")
        results = []
        with (
            warnings.catch_warnings(action="ignore"),
            progress("checking pictures", len(paths)) as advance,
            ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as pool,
        ):
            for result in pool.map(_hash_or_cause, paths):
                results.append(result)
                advance(1)
        hashes = [result for result in results if isinstance(result, bytes)]
        if len(hashes) < len(paths):
            raise BrokenPictures({i: r for i, r in enumerate(results) if isinstance(r, str)})
        return {"hashes": np.frombuffer(b"".join(hashes), np.uint8).reshape(-1, 32)}

    key = digest(code_digest(__name__), list(map(stamp, paths)))
    return cached("pictures", key, build)["hashes"]


def _hash_or_cause(path: Path) -> bytes | str:
    try:
        pixels = read_picture(path)
    except RefgameError as error:
        return str(error)
    except Image.DecompressionBombError:
        return _TOO_MANY_PIXELS
    except UnidentifiedImageError:
        return f"is not a picture in one of the formats {', '.join(_FORMATS)}"
    except Exception as error:  # each of Pillow's decoders fails in its own way
        return f"cannot be read ({error})"
    hashed = hashlib.sha256(repr(pixels.shape).encode())
    hashed.update(pixels.data)
    return hashed.digest()


def _is_svg(path: Path) -> bool:
    return path.suffix.lower() == ".svg"


def _draw_svg(path: Path) -> NDArray[np.uint8]:
    """On a square with a margin, since encoders crop a picture to its middle."""
    require_extra("drawing SVG files", "svg", "resvg_py")
    from resvg_py import svg_to_bytes

    side = _SVG_SIDE - 2 * _SVG_MARGIN
    drawn = svg_to_bytes(
        svg_path=str(path),
        background="white",
        width=side,
        height=side,
        dpi=96,
        skip_system_fonts=b"<text" not in path.read_bytes(),  # they are slow to load
    )
    picture = ImageOps.pad(
        Image.open(io.BytesIO(drawn)).convert("RGB"), (side, side), color="white"
    )
    return np.array(ImageOps.expand(picture, _SVG_MARGIN, "white"))


def _to_eight_bits(picture: Image.Image) -> Image.Image:
    """Pillow would clip 16-bit grey to white."""
    if not picture.mode.startswith("I;16"):
        raise RefgameError("has pixels of an unknown range; save it as a PNG of 8 or 16 bits")
    return Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
