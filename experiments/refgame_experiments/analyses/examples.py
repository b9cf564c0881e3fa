"""Figure 5: rounds before and after adaptation, drawn at random."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image, ImageOps

from refgame_env.data.gallery import Gallery
from refgame_env.support.errors import RefgameError
from refgame_env.support.progress import printable
from refgame_experiments.analyses import curves
from refgame_experiments.analyses.cells import noted
from refgame_experiments.analyses.conditions import Conditions
from refgame_experiments.analyses.config import NotApplicable
from refgame_experiments.analyses.frames import require_monitored, shuffled
from refgame_experiments.analyses.strategies import adapted
from refgame_experiments.render.outputs import Outputs, Plot
from refgame_experiments.render.paths import path_shortener
from refgame_experiments.render.plotting import COLOURS
from refgame_experiments.table import Table

_TITLE = "Figure 5: examples of adaptation"
_PER_OUTCOME = 2
_THUMBNAIL = (320, 240)
_WIDTH, _LINES = 60, 3
_LINE_HEIGHT, _PICTURE_HEIGHT = 0.165, 1.2  # inches


def figure5(given: Conditions) -> Outputs:
    rounds, note = given.studied
    # The listener's name is drawn into the picture, where the report could not shorten it.
    shorten = path_shortener(given.run.results)
    rounds = rounds.assign(listener=rounds["listener"].map(shorten))
    try:
        return noted(examples(rounds, given.corpus["utterance"], given.run.gallery), note)
    except RefgameError as error:
        raise NotApplicable(f"the pictures cannot be shown: {error}") from None


def examples(rounds: pd.DataFrame, human: pd.Series, gallery: Gallery) -> Outputs:
    """`human` gives what the person said, by round id. Without pictures there is only a table."""
    steered, _ = adapted(require_monitored(rounds))
    changed, scope = curves.hardest(steered[steered["changed"]])
    if changed.empty:
        raise NotApplicable("steering changed no utterance and then convinced the simulator")
    drawn = shuffled(changed).drop_duplicates("picture").groupby("correct").head(_PER_OUTCOME)
    chosen = drawn.sort_values("correct", ascending=False, kind="stable").to_dict("records")
    said = [
        {
            "Person": human[row["round_id"]],
            "Unsteered": row["trace"][0].utterance,
            "Adapted": row["utterance"],
        }
        for row in chosen
    ]
    facts = [
        (
            f"Target: {row['domain']}",
            f"Listener: {row['listener']}",
            f"{'Succeeded' if row['correct'] else 'Failed'} at step {row['steps']}",
        )
        for row in chosen
    ]
    note = (
        f"{scope} Successes and failures drawn at random from the {len(changed):,} utterances "
        f"that steering changed until the simulator chose the target, of which "
        f"{changed['correct'].mean():.0%} succeeded."
    )
    rows = [
        [fact, source, text]
        for about, texts in zip(facts, said, strict=True)
        for fact, (source, text) in zip(about, texts.items(), strict=True)
    ]
    table = Table(f"{_TITLE}, as text", ["Round", "Source", "Utterance"], rows, note, 3)
    if not gallery.has_pictures:
        return {"text": table}
    pictures = [gallery.picture(gallery.ids.tolist().index(row["picture"])) for row in chosen]
    return {"": Plot(_TITLE, _draw(pictures, facts, said), note), "text": table}


def _draw(
    pictures: list[NDArray[np.uint8]], facts: list[tuple[str, str, str]], said: list[dict[str, str]]
) -> Figure:
    """Laid out in inches from the top left, so that each example is as tall as its text."""
    wrapped = [{source: _wrap(text) for source, text in texts.items()} for texts in said]
    lines = [sum(len(text) + 0.35 for text in texts.values()) + 1.5 for texts in wrapped]
    heights = [max(count * _LINE_HEIGHT, _PICTURE_HEIGHT) + 0.2 for count in lines]
    figure = Figure(figsize=(7.2, sum(heights)))
    axes = figure.add_axes((0, 0, 1, 1), frameon=False, xticks=[], yticks=[])

    def write(x: float, y: float, text: str, **style: Any) -> None:
        axes.text(x, y, text, va="baseline", fontsize=9, parse_math=False, **style)

    top = 0.1
    for pixels, about, texts, height in zip(pictures, facts, wrapped, heights, strict=True):
        thumbnail = ImageOps.pad(
            Image.fromarray(pixels), _THUMBNAIL, color="white", centering=(0.5, 0)
        )
        extent = 0.05, 1.65, top + _PICTURE_HEIGHT, top
        axes.imshow(thumbnail, extent=extent, aspect="auto", interpolation="none")
        write(1.8, top + 0.13, _wrap(". ".join(about), lines=1)[0], weight="bold")
        y = top + 0.13 + 1.5 * _LINE_HEIGHT
        for source, text in texts.items():
            write(1.8, y, source, color="#555555")
            for line in text:
                write(2.6, y, line, color=COLOURS[0] if source == "Adapted" else "black")
                y += _LINE_HEIGHT
            y += 0.35 * _LINE_HEIGHT
        top += height
    axes.set(xlim=(0, 7.2), ylim=(sum(heights), 0))
    return figure


def _wrap(text: str, lines: int = _LINES) -> list[str]:
    return textwrap.wrap(printable(text), _WIDTH, max_lines=lines, placeholder=" …") or [
        "(nothing)"
    ]
