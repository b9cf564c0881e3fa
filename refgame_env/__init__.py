"""The reference game: its data, rules and environments. Importing this does not import torch.

The stable-baselines3 environments do, and so are imported from `refgame_env.sb3`.
"""

import gymnasium
import pettingzoo

from refgame_env import colors_v0, photobook_v0, shapes_v0, shapeworld_v0
from refgame_env.data import load_dataset
from refgame_env.data.dataset import Chain, Dataset, Mention
from refgame_env.data.gallery import Gallery
from refgame_env.envs.equal_spaces import EqualSpaces
from refgame_env.envs.multi_agent import ReferenceAECEnv, ReferenceParallelEnv
from refgame_env.envs.observations import listener_view, speaker_view
from refgame_env.envs.options import Options
from refgame_env.envs.single_agent import ListenerEnv, SpeakerEnv
from refgame_env.envs.vector import ListenerVectorEnv, SpeakerVectorEnv
from refgame_env.game.driver import Game
from refgame_env.game.players import AgentError
from refgame_env.game.rounds import Rounds
from refgame_env.game.utterances import NO_CHOICE, Reply, Scores, Utterances
from refgame_env.game.views import Exchange, History, ListenerView, SpeakerView
from refgame_env.game.vocabulary import Vocabulary
from refgame_env.rules import Transcript
from refgame_env.support.errors import RefgameError

__all__ = [
    "NO_CHOICE",
    "AgentError",
    "Chain",
    "Dataset",
    "EqualSpaces",
    "Exchange",
    "Gallery",
    "Game",
    "History",
    "ListenerEnv",
    "ListenerVectorEnv",
    "ListenerView",
    "Mention",
    "Options",
    "ReferenceAECEnv",
    "ReferenceParallelEnv",
    "RefgameError",
    "Reply",
    "Rounds",
    "Scores",
    "SpeakerEnv",
    "SpeakerVectorEnv",
    "SpeakerView",
    "Transcript",
    "Utterances",
    "Vocabulary",
    "colors_v0",
    "listener_view",
    "load_dataset",
    "photobook_v0",
    "shapes_v0",
    "shapeworld_v0",
    "speaker_view",
]

for _name in ("colors", "photobook", "shapes", "shapeworld"):
    pettingzoo.register("parallel", f"refgame/{_name}-v0", f"refgame_env.{_name}_v0:parallel_env")
    pettingzoo.register("aec", f"refgame/{_name}-v0", f"refgame_env.{_name}_v0:env")
for _role in ("Speaker", "Listener"):
    gymnasium.register(
        f"refgame/{_role}-v0",
        entry_point=f"refgame_env:{_role}Env",
        vector_entry_point=f"refgame_env:{_role}VectorEnv",
    )
