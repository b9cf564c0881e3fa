"""Every setting of the paper's agents. The values are in `presets`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from refgame_env.support.errors import RefgameError, require_one_of

Count = Annotated[int, Meta(ge=0)]
Size = Annotated[int, Meta(ge=1)]
Width = Annotated[int, Meta(ge=2, le=16384)]
Rate = Annotated[float, Meta(gt=0, le=1e6)]
Weight = Annotated[float, Meta(ge=0, le=1e6)]
Share = Annotated[float, Meta(ge=0, le=1)]
Tree = TypeVar("Tree", bound=Struct)


class Training(Struct, frozen=True, kw_only=True):
    learning_rate: Rate
    batch_size: Size
    epochs: Size
    patience: Size
    """Stop after this many epochs without a better validation score. The best epoch is kept."""
    schedule: Literal["constant", "one-cycle", "plateau"]
    weight_decay: Weight


class Network(Training, frozen=True):
    hidden: Width
    attention: Width
    dropout: Annotated[float, Meta(ge=0, lt=1)]


class WordNetwork(Network, frozen=True):
    embedding: Width


class SpeakerNetwork(WordNetwork, frozen=True):
    coverage: Share = 1.0
    """It says only the commonest words: enough for this share of people's, and at least 1,024."""


class Captioner(Training, frozen=True):
    """The network of `language_model=pretrained`."""

    model: str
    """The CLIP-family model that it sees through."""
    embedding: Width
    hidden: Width
    dropout: Annotated[float, Meta(ge=0, lt=1)]


class ContextualNetwork(Training, frozen=True):
    embedding: Width
    hidden: Width
    dropout: Annotated[float, Meta(ge=0, lt=1)]


class Steering(Struct, frozen=True):
    rate: Rate
    steps: Count
    """At most this many updates of h0, so one more utterance than that."""


class Settings(Struct, frozen=True, kw_only=True):
    encoder: str
    projection: Count
    """Wider image features are cut to this width by a fixed random rotation. 0 keeps them whole."""
    precision: Literal["mixed", "bfloat16", "float32", "float64"]
    top_p: Share
    """The nucleus that the speaker samples from. 0 is greedy decoding."""
    choices: Size | None = None
    """How many of a listener's choices a speaker may learn from. None leaves it to each speaker."""
    language_model: Literal["auto", "lstm", "pretrained"]
    """What speakers speak with. "auto" is "pretrained" where the tests show new photos."""
    speaker: SpeakerNetwork
    captioner: Captioner
    listener: WordNetwork
    simulator: Network
    """Its embeddings share a layer with h0, so they are `speaker.hidden` wide."""
    text_simulator: WordNetwork
    """With `language_model=pretrained`, every simulator trains by these settings."""
    contextual: ContextualNetwork = ContextualNetwork(
        embedding=64,
        hidden=96,
        dropout=0.25,
        learning_rate=6e-3,
        batch_size=128,
        epochs=14,
        patience=30,
        schedule="one-cycle",
        weight_decay=0.05,
    )
    """Its defaults are here, since the settings that 0.2.0 stored lack it."""
    steering: Steering


def flatten(settings: Struct) -> dict[str, Any]:
    """Each single setting under its dotted name, such as `steering.rate`."""
    flat = {}
    for name, value in msgspec.to_builtins(settings).items():
        group = {f"{name}.{k}": v for k, v in value.items()} if isinstance(value, dict) else None
        flat.update(group or {name: value})
    return flat


def override(settings: Tree, changes: Mapping[str, Any]) -> Tree:
    """Settings with some changed by dotted name. Values may be strings, as typed in a shell."""
    for name, value in changes.items():
        require_one_of("setting", name, flatten(settings))
        tree = msgspec.to_builtins(settings)
        group, _, field = name.rpartition(".")
        (tree[group] if group else tree)[field] = None if value in ("none", "None") else value
        try:
            settings = msgspec.convert(tree, type(settings), strict=False)
        except msgspec.ValidationError as error:
            problem = str(error).partition(" - at")[0]
            raise RefgameError(f"{name} cannot be {value!r}: {problem}") from None
    return settings
