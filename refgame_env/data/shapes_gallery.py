"""The pictures of the generated worlds, and features computed from their pixels."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from refgame_env.data.gallery import Gallery
from refgame_env.data.silhouettes import OBJECTS, Stroke, silhouette

Colour = tuple[int, int, int]

SIDE = 96
BACKGROUND = (250, 248, 243)
COLOURS = {
    "red": (214, 48, 49),
    "orange": (245, 140, 30),
    "yellow": (236, 205, 30),
    "green": (46, 160, 67),
    "blue": (40, 105, 215),
    "purple": (145, 70, 190),
    "pink": (245, 140, 190),
    "black": (40, 40, 45),
}
SIZES = {"small": 32, "big": 54}
PLACES = {"left": (0, 0.5), "right": (1, 0.5), "top": (0.5, 0), "bottom": (0.5, 1)}
_MARGIN = 4


class Figure(NamedTuple):
    """Strokes in one colour, in a square of `size` pixels with its corner at (`left`, `top`)."""

    strokes: Sequence[Stroke]
    colour: Colour
    size: int
    left: int
    top: int
    degrees: float = 0


class Thing(NamedTuple):
    """What one picture of the shapes world shows."""

    domain: str
    noun: str
    colour: str
    size: str
    place: str

    @property
    def name(self) -> str:
        return f"{self.size}-{self.colour}-{self.noun}-{self.place}"

    @property
    def figure(self) -> Figure:
        size = SIZES[self.size]
        left, top = (_MARGIN + int(at * (SIDE - size - 2 * _MARGIN)) for at in PLACES[self.place])
        return Figure(OBJECTS[self.domain][self.noun], COLOURS[self.colour], size, left, top)


class ShapesGallery(Gallery):
    """Square pictures of one figure each, by id. They are drawn when asked for."""

    def __init__(
        self,
        figures: Mapping[str, Figure],
        fingerprint: str,
        side: int = SIDE,
        background: Colour = BACKGROUND,
    ) -> None:
        super().__init__(list(figures), fingerprint)
        self._figures, self._side, self._background = list(figures.values()), side, background

    def picture(self, image: int) -> NDArray[np.uint8]:
        strokes, colour, size, left, top, degrees = self._figures[image]
        canvas = Image.new("RGB", (self._side, self._side), self._background)
        canvas.paste(
            colour, (left, top, left + size, top + size), silhouette(strokes, size, degrees)
        )
        return np.array(canvas)

    def _compute_features(self) -> NDArray[np.float32]:
        return np.stack([pixel_features(self.picture(image)) for image in range(len(self))])


def pixel_features(picture: NDArray[np.uint8]) -> NDArray[np.float32]:
    """A cropped 8 x 8 silhouette, a 4 x 4 x 4 colour histogram and a 4 x 4 layout."""
    ink = np.abs(picture.astype(int) - picture[0, 0]).sum(axis=2) > 90
    mask = Image.fromarray(ink.astype(np.uint8) * 255)
    outline = mask.crop(mask.getbbox()).resize((8, 8), Image.Resampling.BOX)
    layout = mask.resize((4, 4), Image.Resampling.BOX)
    histogram = np.bincount(picture[ink] // 64 @ [16, 4, 1], minlength=64)
    parts = [np.asarray(part, np.float32).ravel() for part in (outline, histogram, layout)]
    return np.concatenate([part / np.linalg.norm(part) for part in parts])
