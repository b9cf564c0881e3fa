"""Named sets of settings."""

from os import PathLike
from typing import Any

from refgame_agents.settings import (
    Captioner,
    Network,
    Settings,
    SpeakerNetwork,
    Steering,
    WordNetwork,
    override,
)
from refgame_env.data import DEFAULT_ENCODER, GENERATED
from refgame_env.support.errors import require_one_of

PRESETS = ("quick", "default", "paper")

_ADAM: dict[str, Any] = {"epochs": 100, "patience": 30, "schedule": "constant", "weight_decay": 0.0}
_ONE_CYCLE: dict[str, Any] = {"patience": 30, "schedule": "one-cycle"}
_NETWORKS = ("speaker", "listener", "simulator", "text_simulator", "contextual")

# fmt: off
_DEFAULT = Settings(
    encoder=DEFAULT_ENCODER,
    projection=256,
    precision="mixed",
    top_p=0.9,
    language_model="auto",
    captioner=Captioner(model="google/siglip2-base-patch16-224", embedding=64, hidden=128,
                        dropout=0.1, learning_rate=1e-2, batch_size=96, epochs=3,
                        weight_decay=0.05, **_ONE_CYCLE),
    speaker=SpeakerNetwork(embedding=48, hidden=128, attention=128, coverage=0.97, dropout=0.0,
                           learning_rate=7e-3, batch_size=64, epochs=3,
                           weight_decay=0.0, **_ONE_CYCLE),
    listener=WordNetwork(embedding=64, hidden=128, attention=32, dropout=0.25,
                         learning_rate=1e-2, batch_size=128, epochs=5,
                         weight_decay=0.5, **_ONE_CYCLE),
    simulator=Network(hidden=64, attention=16, dropout=0.0,
                      learning_rate=2e-2, batch_size=512, epochs=4,
                      weight_decay=0.3, **_ONE_CYCLE),
    text_simulator=WordNetwork(embedding=128, hidden=128, attention=64, dropout=0.0,
                               learning_rate=4e-3, batch_size=256, epochs=4,
                               weight_decay=0.05, **_ONE_CYCLE),
    steering=Steering(rate=0.75, steps=24),
)

_PAPER = Settings(  # Table 4 and appendix A
    encoder="torchvision/resnet152",
    projection=0,
    precision="float32",
    top_p=0.9,
    language_model="lstm",
    captioner=_DEFAULT.captioner,  # not the paper's
    speaker=SpeakerNetwork(embedding=1024, hidden=512, attention=512, coverage=1, dropout=0.3,
                           learning_rate=1e-4, batch_size=3, **_ADAM),
    listener=WordNetwork(embedding=768, hidden=512, attention=512, dropout=0.2,
                         learning_rate=1e-4, batch_size=64, **_ADAM),
    simulator=Network(hidden=1024, attention=1024, dropout=0.0, learning_rate=4e-4, batch_size=32,
                      epochs=100, patience=5, schedule="plateau", weight_decay=1e-4),
    text_simulator=_DEFAULT.text_simulator,  # not the paper's
    steering=Steering(rate=0.75, steps=24),
)
# fmt: on


def _of(*networks: str, **changes: Any) -> dict[str, Any]:
    return {f"{net}.{name}": value for net in networks for name, value in changes.items()}


def _widths(width: int) -> dict[str, Any]:
    changes = _of(*_NETWORKS, hidden=width, attention=width // 2, embedding=width // 2)
    del changes["simulator.embedding"], changes["contextual.attention"]
    return changes


_SHAPES = (
    _widths(64)
    | _of(*_NETWORKS, epochs=4, batch_size=128, learning_rate=6e-3)
    | _of("speaker", hidden=96)
    | _of("listener", epochs=3, learning_rate=1.2e-2, dropout=0.1, weight_decay=0.05)
    | _of("simulator", hidden=48, attention=16, epochs=3, batch_size=512, learning_rate=2e-2)
)
_QUICK = (
    _widths(32)
    | _of(*_NETWORKS, epochs=1, learning_rate=1e-2, dropout=0)
    | {"steering.steps": 6, "captioner.epochs": 1}
)


def preset(name: str, dataset: str | PathLike[str]) -> Settings:
    """A preset's settings. A generated world has few words, and needs smaller networks."""
    require_one_of("preset", name, PRESETS)
    if name == "paper":
        return _PAPER
    settings = override(_DEFAULT, _SHAPES if dataset in GENERATED else {})
    return override(settings, _QUICK if name == "quick" else {})
