"""The objects of the shapes world: six to a domain, each drawn on a 100 x 100 grid."""

import math
from collections.abc import Sequence

from PIL import Image, ImageDraw

Stroke = tuple[str, tuple[float, ...], int]
_INK, _HOLE = 255, 0
_SCALE = 2


def _box(*corners: float, fill: int = _INK) -> Stroke:
    return "rectangle", corners, fill


def _oval(*corners: float, fill: int = _INK) -> Stroke:
    return "ellipse", corners, fill


def _outline(*points: float) -> Stroke:
    return "polygon", points, _INK


def _disc(x: float, y: float, radius: float, fill: int = _INK) -> Stroke:
    return _oval(x - radius, y - radius, x + radius, y + radius, fill=fill)


def _around(count: int, *radii: float) -> list[tuple[float, float]]:
    """Points around the centre, clockwise from the top, at each radius in turn."""
    polar = [(radii[i % len(radii)], math.tau * i / count) for i in range(count)]
    return [(50 + r * math.sin(angle), 50 - r * math.cos(angle)) for r, angle in polar]


# fmt: off
OBJECTS: dict[str, dict[str, list[Stroke]]] = {
    "appliances": {
        "lamp": [_outline(32, 0, 68, 0, 86, 44, 14, 44), _box(45, 44, 55, 90),
                 _box(26, 88, 74, 100)],
        "television": [_box(0, 12, 100, 76), _box(10, 22, 90, 66, fill=_HOLE),
                       _box(43, 76, 57, 86), _box(24, 84, 76, 92)],
        "fridge": [_box(22, 0, 78, 32), _box(22, 38, 78, 100), _box(29, 10, 35, 25, fill=_HOLE),
                   _box(29, 46, 35, 70, fill=_HOLE)],
        "kettle": [_disc(74, 52, 26), _disc(74, 52, 16, _HOLE), _disc(47, 16, 7),
                   _outline(30, 22, 66, 22, 78, 92, 16, 92, 20, 62, 0, 32, 10, 30, 25, 45)],
        "washer": [_box(8, 0, 92, 100), _disc(50, 60, 29, _HOLE), _disc(50, 60, 17),
                   _box(18, 9, 54, 19, fill=_HOLE), _disc(76, 14, 6, _HOLE)],
        "plug": [_box(28, 0, 38, 28), _box(62, 0, 72, 28), _box(45, 70, 55, 100),
                 _outline(14, 26, 86, 26, 82, 56, 62, 76, 38, 76, 18, 56)],
    },
    "food": {
        "apple": [_oval(4, 24, 66, 100), _oval(34, 24, 96, 100),
                  _outline(45, 32, 52, 0, 62, 3, 54, 32)],
        "banana": [_oval(0, -20, 100, 84), _oval(-12, -50, 112, 54, fill=_HOLE),
                   _box(0, 22, 9, 38)],
        "carrot": [_outline(0, 100, 50, 18, 82, 50), _outline(62, 36, 72, 0, 84, 4),
                   _outline(64, 38, 96, 16, 100, 28)],
        "mushroom": [_oval(0, 4, 100, 100), _box(0, 54, 100, 100, fill=_HOLE),
                     _box(36, 52, 64, 98), _disc(32, 32, 7, _HOLE), _disc(64, 27, 8, _HOLE)],
        "donut": [_disc(50, 50, 50), _disc(50, 50, 19, _HOLE)],
        "cherries": [_disc(22, 76, 22), _disc(78, 78, 22), _outline(18, 58, 54, 0, 62, 3, 26, 60),
                     _outline(74, 58, 54, 0, 62, 0, 82, 58)],
    },
    "indoor": {
        "chair": [_box(18, 0, 30, 100), _box(18, 50, 82, 63), _box(70, 60, 82, 100)],
        "table": [_box(0, 22, 100, 37), _box(10, 36, 22, 82), _box(78, 36, 90, 82)],
        "bed": [_box(0, 20, 10, 82), _box(0, 50, 100, 70), _box(90, 40, 100, 82),
                _oval(13, 34, 40, 48)],
        "key": [_disc(22, 50, 22), _disc(22, 50, 10, _HOLE), _box(40, 44, 100, 56),
                _box(70, 54, 79, 72), _box(88, 54, 97, 76)],
        "ladder": [_box(22, 0, 32, 100), _box(68, 0, 78, 100),
                   *(_box(22, y, 78, y + 8) for y in (12, 35, 58, 81))],
        "hourglass": [_box(16, 0, 84, 9), _box(16, 91, 84, 100),
                      _outline(22, 8, 78, 8, 55, 50, 78, 92, 22, 92, 45, 50)],
    },
    "outdoor": {
        "tree": [_outline(50, 0, 78, 42, 64, 42, 92, 80, 8, 80, 36, 42, 22, 42),
                 _box(42, 80, 58, 100)],
        "cloud": [_disc(20, 58, 20), _disc(48, 44, 27), _disc(80, 58, 20), _box(20, 58, 80, 78)],
        "moon": [_disc(56, 50, 50), _disc(82, 44, 44, _HOLE)],
        "mountain": [_outline(0, 88, 36, 10, 60, 58, 74, 38, 100, 88)],
        "star": [_outline(*(value for point in _around(10, 50, 21) for value in point))],
        "flower": [*(_disc(x, y, 18) for x, y in _around(5, 32)), _disc(50, 50, 22),
                   _disc(50, 50, 11, _HOLE)],
    },
    "vehicles": {
        "car": [_outline(0, 68, 0, 48, 20, 44, 32, 24, 66, 24, 80, 44, 100, 50, 100, 68),
                _disc(24, 69, 12), _disc(76, 69, 12), _box(37, 31, 62, 44, fill=_HOLE)],
        "boat": [_outline(0, 74, 100, 74, 82, 98, 18, 98), _outline(46, 0, 46, 68, 88, 68),
                 _outline(40, 20, 40, 68, 12, 68)],
        "rocket": [_outline(50, 0, 68, 28, 68, 66, 86, 100, 60, 86, 40, 86, 14, 100, 32, 66,
                            32, 28), _disc(50, 38, 8, _HOLE)],
        "truck": [_box(0, 16, 62, 68), _outline(66, 34, 88, 34, 100, 52, 100, 68, 66, 68),
                  _disc(20, 73, 12), _disc(80, 73, 12)],
        "plane": [_oval(42, 0, 58, 96), _outline(50, 24, 100, 56, 100, 66, 50, 52, 0, 66, 0, 56),
                  _outline(50, 78, 72, 100, 28, 100)],
        "scooter": [_disc(14, 86, 14), _disc(86, 86, 14), _box(14, 72, 80, 82),
                    _outline(62, 4, 71, 4, 90, 86, 81, 86), _box(48, 0, 80, 9)],
    },
}
# fmt: on


def centred(kind: str, width: float, height: float) -> Stroke:
    """A `rectangle` or an `ellipse` in the middle of the grid."""
    return kind, (50 - width / 2, 50 - height / 2, 50 + width / 2, 50 + height / 2), _INK


def silhouette(strokes: Sequence[Stroke], size: int, degrees: float) -> Image.Image:
    """The strokes, turned about the grid's centre, as an anti-aliased square mask."""
    mask = Image.new("L", (100 * _SCALE, 100 * _SCALE))
    pen = ImageDraw.Draw(mask)
    for kind, coordinates, fill in strokes:
        getattr(pen, kind)([value * _SCALE for value in coordinates], fill=fill)
    return mask.rotate(degrees).resize((size, size), Image.Resampling.BOX)
