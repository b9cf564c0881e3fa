"""A chat model as a listener."""

import numpy as np

from refgame_agents.base import Listener
from refgame_agents.chat.agent import ChatAgent
from refgame_agents.chat.model import Request
from refgame_agents.chat.parsing import BadReply, read_choice
from refgame_agents.chat.prompts import picture_slots
from refgame_env import ListenerView, Scores
from refgame_env.game.randomness import derive_seed

PROMPT = """\
{candidates}
Question: Which picture shows "{utterance}"?
Answer with the number."""
RECAP = 'Earlier, your partner said "{utterance}" for {target}, and your choice was {outcome}.'


class VlmListener(ChatAgent, Listener):
    """A chat model, asked for the number of a candidate. `ChatAgent` describes its options.

    The candidate that it names scores 1, and the others 0.
    """

    has_domain = False
    slots = ("{candidates}", "{utterance}", "{history}")
    implied_slots = ("{history}", "{candidates}")
    default_recap = RECAP
    samples = False

    @staticmethod
    def default_prompt(is_served: bool) -> str:
        return PROMPT

    def listen(self, view: ListenerView) -> Scores:
        requests = [self._request(view, row, text) for row, text in enumerate(view.texts)]
        replies = self.model.ask(requests)
        scores = np.zeros(view.images.shape)
        errors: list[str | None] = [None] * len(view)
        for row, (reply,) in enumerate(replies):
            try:
                scores[row, read_choice(reply, len(view.images[row]))] = 1
            except BadReply as error:
                errors[row] = str(error)
        self.failures.causes.update(filter(None, errors))
        return Scores(scores, errors=errors, replies=replies)

    def _request(self, view: ListenerView, row: int, text: str) -> Request:
        values = picture_slots(view.images[row].tolist()) | {"{utterance}": [text]}
        # A listener does not know which round this is, so its randomness comes from what it sees.
        seed = derive_seed(self.kit.seed, text, *view.image_ids[row])
        return Request(self.conversation(values, view.history[row]), [seed])
