"""The reference game: its data, rules and environments. Importing this does not import torch.

The stable-baselines3 environments do, and so are imported from `refgame_env.sb3`.
"""

from refgame_env import photobook_v0, shapes_v0, shapeworld_v0
from refgame_env.data import load_dataset
from refgame_env.data.dataset import Chain, Dataset, Mention
from refgame_env.data.gallery import Gallery
from refgame_env.envs.equal_spaces import EqualSpaces
from refgame_env.envs.multi_agent import ReferenceAECEnv, ReferenceParallelEnv
from refgame_env.envs.observations import listener_view, speaker_view
from refgame_env.envs.options import Options
from refgame_env.envs.registry import register_environments
from refgame_env.envs.single_agent import ListenerEnv, SpeakerEnv
from refgame_env.envs.vector import ListenerVectorEnv, SpeakerVectorEnv
from refgame_env.game.rounds import Rounds
from refgame_env.game.utterances import Utterances
from refgame_env.game.views import ListenerView, SpeakerView
from refgame_env.game.vocabulary import Vocabulary
from refgame_env.rules import Transcript
from refgame_env.support.errors import RefgameError

__all__ = [
    "Chain",
    "Dataset",
    "EqualSpaces",
    "Gallery",
    "ListenerEnv",
    "ListenerVectorEnv",
    "ListenerView",
    "Mention",
    "Options",
    "ReferenceAECEnv",
    "ReferenceParallelEnv",
    "RefgameError",
    "Rounds",
    "SpeakerEnv",
    "SpeakerVectorEnv",
    "SpeakerView",
    "Transcript",
    "Utterances",
    "Vocabulary",
    "listener_view",
    "load_dataset",
    "photobook_v0",
    "shapes_v0",
    "shapeworld_v0",
    "speaker_view",
]

register_environments()
