"""A chat model as a speaker."""

from refgame_agents.base import Speaker
from refgame_agents.chat.agent import NEEDS_A_DOMAIN, ChatAgent
from refgame_agents.chat.model import Request
from refgame_agents.chat.parsing import BadReply, read_utterance
from refgame_agents.chat.prompts import Conversation, label, picture_slots
from refgame_agents.models.decoding import draft_keys
from refgame_env import Reply, SpeakerView, Utterances
from refgame_env.support.errors import RefgameError

CAPTION_PROMPT = "What is in this picture? Answer in a few words."
CONTRAST_PROMPT = """\
We are playing a reference game. Your partner sees the same pictures as you, in another order, \
and must find the target from your message.
{history}
The target: {target}
The other pictures: {distractors}
Reply with only your message, in one short sentence or less."""
RECAP = """\
The target: {target}
{assistant}{utterance}
{user}Your partner's choice was {outcome}."""


class VlmSpeaker(ChatAgent, Speaker):
    """A chat model, prompted to describe the target. docs/chat-models.md has the prompts' slots.

    Args:
        kit: The agent's kit.
        model: A name on the Hugging Face Hub or a folder. With `url`, the server's name for it.
        prompt: What the model is asked in each round. By default, a served model sees all the
            candidates, and a local one only the target.
        prompt_file: The prompt, in a UTF-8 file.
        top_p: The nucleus to sample from, by default the setting `top_p`. 0 decodes greedily.
        temperature: Divides the logits. 0 also decodes greedily.
        max_tokens: A reply is cut after this many of the model's tokens.
        split_pictures: Whether a local model also reads each picture in tiles, if it can.
        url: An OpenAI-compatible server's base URL. Without it, the model runs in this process.
        recap: How each earlier round of a game is told, to fill the prompt's `{history}`. By
            default, the speaker's earlier messages are the assistant's turns.
        recap_file: The recap, in a UTF-8 file.
        history: How many of a game's latest rounds are told. By default, all.
        concurrency: How many requests the server may get at once.
        timeout: How many seconds the server may stay silent before a request is sent again.
        retries: How often a request is sent again before the run stops.
        key_variable: The environment variable that holds the key, if not OPENAI_API_KEY.
        extra_body: Fields to add to each request, as a dict or JSON. None removes a field.
    """

    slots = (
        *("{target}", "{distractors}", "{candidates}", "{target_label}"),
        *("{previous}", "{audience}", "{history}"),
    )
    implied_slots = ("{history}", "{target}")
    default_recap = RECAP
    samples = True

    @staticmethod
    def default_prompt(is_served: bool) -> str:
        """The models that run on a laptop can describe one picture, but not one among several."""
        return CONTRAST_PROMPT if is_served else CAPTION_PROMPT

    def speak(self, view: SpeakerView) -> Utterances:
        return self._utterances([reply for (reply,) in self._ask(view, 1)])

    def drafts(self, view: SpeakerView, count: int) -> list[Utterances]:
        """`count` utterances for each round. The first has the randomness that `speak` uses."""
        return [self._utterances(replies) for replies in self._ask(view, count)]

    def _ask(self, view: SpeakerView, count: int) -> list[list[Reply]]:
        seeds = draft_keys(view.rounds.keys, count).tolist()
        return self.model.ask([Request(self._round(view, row), s) for row, s in enumerate(seeds)])

    def _round(self, view: SpeakerView, row: int) -> Conversation:
        target, previous = int(view.target[row]), view.rounds.previous[row]
        values = picture_slots(view.images[row].tolist(), target)
        values |= {"{target_label}": [label(target)], "{previous}": [previous] if previous else []}
        if "{audience}" in self.prompt.slots:
            if self.kit.audience is None:
                raise RefgameError(NEEDS_A_DOMAIN)
            values["{audience}"] = [self.kit.audience]
        return self.conversation(values, view.history[row])

    def _utterances(self, replies: list[Reply]) -> Utterances:
        texts: list[str] = [""] * len(replies)
        errors: list[str | None] = [None] * len(replies)
        for row, reply in enumerate(replies):
            try:
                texts[row] = read_utterance(reply)
            except BadReply as error:
                errors[row] = str(error)
        utterances = Utterances(texts, errors=errors, replies=[[reply] for reply in replies])
        self.failures.causes.update(filter(None, utterances.errors or ()))
        return utterances
