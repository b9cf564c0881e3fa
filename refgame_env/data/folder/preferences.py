"""A folder's optional `refgame.toml`, which settles what the reader would otherwise choose."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from refgame_env.data import limits
from refgame_env.data.diagnostics import Diagnostics

FILE = "refgame.toml"


class Preferences(Struct, frozen=True, forbid_unknown_fields=True):
    captions: str | list[str] = []
    """The files of captions, relative to the folder."""
    encoding: str | None = None
    candidates: Annotated[int, Meta(ge=2, le=limits.CANDIDATES)] | None = None
    domains: Annotated[int, Meta(ge=1, le=limits.DOMAINS)] | None = None
    words: Annotated[int, Meta(ge=1)] = 10_000
    """The vocabulary is bounded because a speaker's training time grows with captions x words."""


def read_preferences(diagnostics: Diagnostics) -> Preferences:
    path = diagnostics.path / FILE
    if not path.is_file():
        return Preferences()
    try:
        return msgspec.toml.decode(path.read_text("utf-8-sig"), type=Preferences)
    except (msgspec.DecodeError, UnicodeError) as error:
        keys = ", ".join(Preferences.__struct_fields__)
        raise diagnostics.fatal(f"{error}; it is UTF-8, with the keys {keys}", file=FILE) from None
