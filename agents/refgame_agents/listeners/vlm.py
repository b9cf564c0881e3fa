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
    """A chat model, asked for the number of a candidate. That one scores 1, and the others 0.

    A reply that names no single candidate loses the round. docs/chat-models.md has the prompts'
    slots.

    Args:
        kit: The agent's kit.
        model: A name on the Hugging Face Hub or a folder. With `url`, the server's name for it.
        prompt: What the model is asked in each round. It must have `{utterance}`.
        prompt_file: The prompt, in a UTF-8 file.
        top_p: The nucleus to sample from. 0, the default, decodes greedily.
        temperature: Divides the logits. 0 also decodes greedily.
        max_tokens: A reply is cut after this many of the model's tokens.
        split_pictures: Whether a local model also reads each picture in tiles, if it can.
        url: An OpenAI-compatible server's base URL. Without it, the model runs in this process.
        recap: How each earlier round of a game is told, to fill the prompt's `{history}`. By
            default, with its utterance, its target and whether the choice was right.
        recap_file: The recap, in a UTF-8 file.
        history: How many of a game's latest rounds are told. By default, all.
        concurrency: How many requests the server may get at once.
        timeout: How many seconds the server may stay silent before a request is sent again.
        retries: How often a request is sent again before the run stops.
        key_variable: The environment variable that holds the key, if not OPENAI_API_KEY.
        extra_body: Fields to add to each request, as a dict or JSON. None removes a field.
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
