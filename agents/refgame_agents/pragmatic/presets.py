"""The presets of `refgame pragmatics`."""

from refgame_agents.pragmatic.settings import (
    GameCounts,
    ListenerSettings,
    Pictures,
    PragmaticsSettings,
    SpeakerSettings,
    Updates,
)
from refgame_agents.settings import override

# fmt: off
_DEFAULT = PragmaticsSettings(
    pictures=Pictures(train=480, val=120, test=360, listener=2400),
    games=GameCounts(train=8000, val=500, test=1000, listener=8000),
    listener=ListenerSettings(hidden=64, learning_rate=1e-2, batch_size=64, epochs=4, patience=4,
                              schedule="one-cycle", weight_decay=0),
    ensemble=5,
    held_out=3,
    speaker=SpeakerSettings(hidden=128, max_tokens=6, learning_rate=6e-3, temperature=1,
                            pragmatic_weight=1, captions_per_update=64, games_per_update=16),
    few_captions=64,
    updates=Updates(short=200, long=600),
    random_utterances=200,
)
# fmt: on

_QUICK = {
    "pictures.train": 48,
    "pictures.val": 24,
    "pictures.test": 24,
    "pictures.listener": 480,
    "games.val": 100,
    "games.test": 100,
    "listener.epochs": 1,
    "ensemble": 2,
    "held_out": 1,
    "speaker.captions_per_update": 32,
    "speaker.games_per_update": 4,
    "speaker.games_without_captions": 2,
    "speaker.warm_up": 0.8,
    "speaker.learning_rate": 1e-2,
    "updates.short": 70,
    "updates.long": 70,
    "random_utterances": 20,
}

PRESETS = {"quick": override(_DEFAULT, _QUICK), "default": _DEFAULT}
