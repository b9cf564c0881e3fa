"""From observations back to views, so that one batched agent serves every environment.

An observation is a flat dict of arrays, with scalars as shape (1,); a vector environment's has a
leading axis of B rows. Views are rebuilt from image indices and bytes alone, so an agent never
reads another encoder's features or another vocabulary's token ids.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refgame_env.data.gallery import Gallery
from refgame_env.game.rounds import Rounds
from refgame_env.game.utterances import Utterances
from refgame_env.game.views import ListenerView, SpeakerView
from refgame_env.support.errors import RefgameError

Observation = dict[str, NDArray[Any]]


def speaker_view(gallery: Gallery, observation: Mapping[str, Any]) -> SpeakerView:
    """The view of one observation (one row) or of a batched one (B rows)."""
    _require(observation, "previous_bytes", "speaker")

    def column(name: str) -> NDArray[np.int64]:
        return np.array(observation[name], np.int64).reshape(-1)

    rounds = Rounds(
        ids=column("round"),
        images=_images(gallery, observation),
        target=column("target"),
        domain=column("domain"),
        mention=column("mention"),
        previous=np.array(read_texts(observation["previous_bytes"]), object),
        keys=column("key"),
    )
    return SpeakerView(gallery, rounds)


def listener_view(gallery: Gallery, observation: Mapping[str, Any]) -> ListenerView:
    """The view of one observation (one row) or of a batched one (B rows)."""
    _require(observation, "utterance_bytes", "listener")
    utterances = Utterances(read_texts(observation["utterance_bytes"]))
    return ListenerView(gallery, _images(gallery, observation), utterances)


def read_texts(padded: NDArray[Any]) -> list[str]:
    """The texts in UTF-8 bytes [width] or [B, width] that are padded with zeros."""
    rows = np.ascontiguousarray(padded, np.uint8)
    return [text.decode() for text in rows.view(f"S{rows.shape[-1]}").reshape(-1).tolist()]


def _images(gallery: Gallery, observation: Mapping[str, Any]) -> NDArray[np.int64]:
    gallery.require_tag(np.ravel(observation["gallery"])[0])
    return np.array(observation["images"], np.int64, ndmin=2)


def _require(observation: Mapping[str, Any], key: str, role: str) -> None:
    if not isinstance(observation, Mapping) or key not in observation:
        raise RefgameError(f"this is not a {role}'s observation: it has no {key!r}")
