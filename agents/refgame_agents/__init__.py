"""The zoo of speakers and listeners, and the classes that plug-ins derive from."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from refgame_agents.base import Listener, Speaker
    from refgame_agents.kit import Kit, SpeakerKit
    from refgame_agents.speakers.monitoring import Draft, MonitoringSpeaker
    from refgame_agents.zoo import Zoo

__all__ = ["Draft", "Kit", "Listener", "MonitoringSpeaker", "Speaker", "SpeakerKit", "Zoo"]

_MODULES = {
    "Draft": "speakers.monitoring",
    "Kit": "kit",
    "Listener": "base",
    "MonitoringSpeaker": "speakers.monitoring",
    "Speaker": "base",
    "SpeakerKit": "kit",
    "Zoo": "zoo",
}


def __getattr__(name: str) -> Any:
    # Imported on use, so that reading the presets or the catalog does not import torch.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
