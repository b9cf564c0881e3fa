"""A round as text or as a picture: the candidates, the utterance, the target and the choice."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont, ImageOps

from refgame_env.data.dataset import Dataset
from refgame_env.game.state import State
from refgame_env.game.utterances import NO_CHOICE
from refgame_env.support.errors import RefgameError
from refgame_env.support.progress import printable

_PAPER, _BUBBLE, _EDGE = (255, 255, 255), (238, 242, 249), (226, 226, 222)
_INK, _FAINT = (30, 35, 45), (115, 122, 135)
_TARGET, _RIGHT, _WRONG = (45, 100, 210), (30, 145, 80), (210, 60, 55)

# Pillow does not smooth edges, so a frame is drawn at twice its size and then reduced.
_SCALE = 2
_TILE, _GAP, _MARGIN, _HEADER, _FOOTER = (_SCALE * n for n in (144, 16, 24, 116, 36))
_COLUMNS = (4, 8)  # the fewest that a frame has room for, and the most in one row


class Scene(NamedTuple):
    """One round. `utterance` and `choice` are None until their player has acted."""

    title: str
    images: list[int]
    target: int
    utterance: str | None
    choice: int | None

    @classmethod
    def of(cls, dataset: Dataset, state: State, row: int) -> "Scene":
        rounds, said = state.rounds, state.utterances
        domain, mention = dataset.domains[rounds.domain[row]], rounds.mention[row]
        stage = f"mention {mention}"
        if rounds.repetition is not None:
            stage = f"repetition {rounds.repetition[row]}"
        return cls(
            title=printable(f"{dataset.name} · {domain} · {stage}"),
            images=rounds.images[row].tolist(),
            target=int(rounds.target[row]),
            utterance=None if said is None else printable(said.texts[row]),
            choice=None if state.choices is None else int(state.choices[row]),
        )

    @property
    def verdict(self) -> str:
        if self.choice is None:
            return "speaker's turn" if self.utterance is None else "listener's turn"
        if self.choice == NO_CHOICE:
            return "failed"
        return "correct" if self.choice == self.target else "wrong"

    def label(self, place: int) -> str:
        marks = {"target": self.target, "choice": self.choice}
        return " + ".join(name for name, marked in marks.items() if marked == place)


def render(
    mode: str | None, dataset: Dataset, state: State | None, row: int = 0
) -> NDArray[np.uint8] | str | None:
    if mode is None:
        raise RefgameError('to render, make the environment with render_mode="ansi" or "rgb_array"')
    if state is None:
        raise RefgameError("there is nothing to render yet; call reset() first")
    scene = Scene.of(dataset, state, row)
    if mode == "rgb_array":
        return draw(dataset, scene)
    if mode == "ansi":
        return describe(dataset, scene)
    print(describe(dataset, scene))
    return None


def describe(dataset: Dataset, scene: Scene) -> str:
    names = [printable(name) for name in dataset.gallery.ids[scene.images]]
    width = max(map(len, names))
    lines = [f"{scene.title} · {scene.verdict}"]
    lines += [f"  {i}  {name:{width}}  {scene.label(i)}".rstrip() for i, name in enumerate(names)]
    if scene.utterance is not None:
        lines.append(f'speaker: "{scene.utterance}"')
    return "\n".join(lines) + "\n"


def draw(dataset: Dataset, scene: Scene) -> NDArray[np.uint8]:
    """[height, width, 3] pixels. Every frame of a dataset has the same size, as videos need."""
    count = len(scene.images)
    rows = -(-count // _COLUMNS[1])
    columns = -(-count // rows)
    width = 2 * _MARGIN + max(columns, _COLUMNS[0]) * (_TILE + _GAP) - _GAP
    frame = Image.new("RGB", (width, _HEADER + rows * (_TILE + _FOOTER) + _MARGIN // 2), _PAPER)
    verdict_colour = {"correct": _RIGHT, "wrong": _WRONG}.get(scene.verdict, _FAINT)
    _draw_header(frame, scene, verdict_colour)

    indent = (width - columns * (_TILE + _GAP) + _GAP) // 2
    for place, image in enumerate(scene.images):
        row, column = divmod(place, columns)
        corner = (indent + column * (_TILE + _GAP), _HEADER + row * (_TILE + _FOOTER))
        colour = {scene.target: _TARGET, scene.choice: verdict_colour}.get(place)
        _draw_tile(frame, corner, dataset.gallery.picture(image), scene.label(place), colour)
    return np.array(frame.reduce(_SCALE))


def _draw_header(frame: Image.Image, scene: Scene, verdict_colour: tuple[int, ...]) -> None:
    pen, left, right = ImageDraw.Draw(frame), _MARGIN, frame.width - _MARGIN
    pen.text((left, _MARGIN), scene.title, _FAINT, _font(14), anchor="lm")
    pen.text((right, _MARGIN), scene.verdict, verdict_colour, _font(14), anchor="rm")

    top, bottom = 44 * _SCALE, _HEADER - 18 * _SCALE
    pen.rounded_rectangle((left, top, right, bottom), 14 * _SCALE, _BUBBLE)
    text = "…" if scene.utterance is None else f"“{_legible(scene.utterance)}”"
    text, font = _fit(text, right - left - 2 * _GAP)
    pen.text((frame.width / 2, (top + bottom) / 2), text, _INK, font, anchor="mm")


def _draw_tile(
    frame: Image.Image,
    corner: tuple[int, int],
    picture: NDArray[np.uint8],
    label: str,
    colour: tuple[int, ...] | None,
) -> None:
    (left, top), radius = corner, 12 * _SCALE
    mask = Image.new("L", (_TILE, _TILE))
    ImageDraw.Draw(mask).rounded_rectangle((0, 0, _TILE - 1, _TILE - 1), radius, 255)
    # Padded, not cropped: the utterance may be about something at the edge.
    tile = ImageOps.pad(Image.fromarray(picture), mask.size, Image.Resampling.LANCZOS, _BUBBLE)
    frame.paste(tile, corner, mask)

    pen, box = ImageDraw.Draw(frame), (left, top, left + _TILE - 1, top + _TILE - 1)
    pen.rounded_rectangle(box, radius, outline=colour or _EDGE, width=_SCALE * (4 if colour else 1))
    pen.text((left + _TILE / 2, top + _TILE + _FOOTER / 2), label, colour, _font(15), anchor="mm")


def _legible(text: str) -> str:
    """Pillow's own font has few letters outside ASCII, and would draw the rest as boxes."""
    return text.encode("ascii", "backslashreplace").decode()


def _fit(text: str, width: int) -> tuple[str, ImageFont.FreeTypeFont]:
    """The text in the largest type that fits on one line, cut short if none does."""
    for size in (22, 18, 14):
        font = _font(size)
        if font.getlength(text) <= width:
            return text, font
    while (length := font.getlength(f"{text}…”")) > width:
        text = text[: min(len(text) - 1, int(len(text) * width / length))]
    return f"{text}…”", font


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    font = ImageFont.load_default(size * _SCALE)
    assert isinstance(font, ImageFont.FreeTypeFont), "Pillow was built without FreeType"
    return font
