"""Pages that hold their own style and script, and the values that `rounds.js` draws in them."""

import base64
import hashlib
import math
from collections.abc import Iterable
from importlib.resources import files
from itertools import groupby
from typing import Any

import jinja2
from markupsafe import Markup

templates = jinja2.Environment(
    loader=jinja2.FunctionLoader(lambda path: read_source(path)),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}


def render_page(template: str, style: str, scripts: list[str], **values: Any) -> str:
    script = "\n".join(map(read_source, ["web/rounds.js", *scripts]))
    return templates.get_template(template).render(
        style=Markup(read_source("web/theme.css") + read_source(style)),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **values,
    )


def embedded_size(value: object) -> int:
    """The bytes that a template's `value | tojson` takes."""
    return len(templates.call_filter("tojson", value).encode())


def shown_steps(steps: Iterable[tuple[str, int]]) -> list[tuple[str, int, int]]:
    """Each monitoring step's utterance and simulator choice, with how many in a row were alike."""
    return [(text, int(choice), len(list(alike))) for (text, choice), alike in groupby(steps)]


def shown_scores(scores: Iterable[float | None]) -> list[float | None]:
    """Four digits of each. None stands for an infinite score, which JSON cannot hold."""
    return [float(f"{s:.4g}") if s is not None and math.isfinite(s) else None for s in scores]


def read_source(path: str) -> str:
    """A template, style or script, by its path below `refgame_experiments/`."""
    return files("refgame_experiments").joinpath(path).read_text(encoding="utf-8")
