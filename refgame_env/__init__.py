"""The reference game: its data, rules and environments. Importing this does not import torch.

The stable-baselines3 environments do, and so are imported from `refgame_env.sb3`.
"""

from refgame_env import photobook_v0, shapes_v0, shapeworld_v0
from refgame_env.data import load_dataset
from refgame_env.dataset import Chain, Dataset, Mention
from refgame_env.equal_spaces import EqualSpaces
from refgame_env.errors import RefgameError
from refgame_env.gallery import Gallery
from refgame_env.multi_agent import ReferenceAECEnv, ReferenceParallelEnv
from refgame_env.observations import listener_view, speaker_view
from refgame_env.options import Options
from refgame_env.registry import register_environments
from refgame_env.rounds import Rounds
from refgame_env.rules import Transcript
from refgame_env.single_agent import ListenerEnv, SpeakerEnv
from refgame_env.utterances import Utterances
from refgame_env.vector import ListenerVectorEnv, SpeakerVectorEnv
from refgame_env.views import ListenerView, SpeakerView
from refgame_env.vocabulary import Vocabulary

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
