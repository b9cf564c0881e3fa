"""Refusing, before anything trains, agents that cannot play a dataset or each other."""

from collections.abc import Sequence

from refgame_agents.base import Listener, Speaker
from refgame_agents.loading.loader import AgentSpec
from refgame_env.data.gallery import Gallery


def check_pairing(
    speakers: Sequence[AgentSpec[Speaker]], listener: AgentSpec[Listener], gallery: Gallery
) -> None:
    agents: list[AgentSpec[Speaker] | AgentSpec[Listener]] = [*speakers, listener]
    for agent in agents:
        agent.check_pairing(gallery, listener.has_domain)
