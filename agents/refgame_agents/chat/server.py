"""A chat model behind an OpenAI-compatible server."""

import base64
import io
import json
import os
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple
from urllib.parse import urlsplit

import msgspec
from PIL import Image

from refgame_agents.chat.model import ChatModel, Request, Sampling
from refgame_agents.chat.prompts import Turn
from refgame_env import Reply
from refgame_env.data.gallery import Gallery
from refgame_env.support.errors import RefgameError
from refgame_env.support.extras import require_extra

if TYPE_CHECKING:
    from openai import OpenAI

KEY_VARIABLE = "OPENAI_API_KEY"
LONGEST_SIDE = 1024

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_FILTERED = ("content_filter", "content_policy_violation")
_SEED_LIMIT = 2**31  # some servers keep a seed in 32 bits


class ExtraBody(dict[str, Any]):
    """Fields to add to each request, from a dict or from JSON. None removes a field."""

    def __init__(self, fields: str | Mapping[str, Any]) -> None:
        text = fields if isinstance(fields, str) else json.dumps(fields)
        super().__init__(msgspec.json.decode(text, type=dict[str, Any]))
        if fixed := self.keys() & {"model", "messages", "stream", "n"}:
            raise RefgameError(f"extra_body cannot set {min(fixed)}")


class Server(NamedTuple):
    """Where to send requests, and how. It holds the name of the key's variable, never the key."""

    url: str
    key_variable: str | None
    timeout: float
    retries: int

    def check(self) -> None:
        """No message here repeats an option, since it may hold a secret."""
        require_extra("vlm with a url", "chat", "openai")
        if "@" in self.url or "?" in self.url or "#" in self.url:
            raise RefgameError(
                "vlm's url is saved with the results, so it may hold no user, password or query; "
                f"put the key in {KEY_VARIABLE}"
            )
        try:
            address = urlsplit(self.url)
            is_valid = (
                address.scheme in ("http", "https") and address.hostname and address.port != 0
            )
        except ValueError:
            is_valid = False
        if not is_valid or not self.url.isprintable() or " " in self.url:
            raise RefgameError("vlm's url must be like http://localhost:8000/v1")
        if self.key_variable and not self.key:
            raise RefgameError("key_variable must name an environment variable that holds the key")
        if not (self.key.isascii() and self.key.isprintable()):
            raise RefgameError("the API key has a character that no key has; copy it again")

    @property
    def is_on_this_machine(self) -> bool:
        return urlsplit(self.url).hostname in _THIS_MACHINE

    @property
    def is_encrypted(self) -> bool:
        return urlsplit(self.url).scheme == "https"

    @property
    def key(self) -> str:
        """The usual variable's key does not cross a network unencrypted, unless it is named."""
        is_private = self.is_encrypted or self.is_on_this_machine
        variable = self.key_variable or (KEY_VARIABLE if is_private else "")
        return os.environ.get(variable, "").strip()


class _Message(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(msgspec.Struct):
    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]
    usage: _Usage | None = None


class ServedModel(ChatModel):
    """The `openai` client keeps the connections, and retries as the server asks."""

    replies_per_request = 1  # many servers ignore `n`

    def __init__(
        self,
        name: str,
        gallery: Gallery,
        sampling: Sampling,
        server: Server,
        extra_body: Mapping[str, Any],
        concurrency: int,
    ) -> None:
        server.check()
        self.server = server._replace(url=server.url.rstrip("/").removesuffix("/chat/completions"))
        self.extra_body = dict(extra_body)
        identity = self.server.url, name, self.extra_body, LONGEST_SIDE
        super().__init__(name, gallery, sampling, identity, concurrency)

    def __getstate__(self) -> dict[str, Any]:
        """The client holds the key and open connections, so a copy makes its own."""
        return {name: value for name, value in vars(self).items() if name != "_client"}

    @cached_property
    def _client(self) -> "OpenAI":
        from openai import DefaultHttpxClient, OpenAI

        # A proxy named in the environment would read the key, and has a localhost of its own.
        is_direct = self.server.is_on_this_machine and not self.server.is_encrypted
        return OpenAI(
            base_url=self.server.url,
            api_key=self.server.key or "none",  # the client insists on one
            timeout=self.server.timeout,
            max_retries=self.server.retries,
            http_client=DefaultHttpxClient(trust_env=False) if is_direct else None,
        )

    def complete(self, request: Request) -> list[Reply]:
        import openai

        try:
            # `post` leaves the fields to the caller, and a redirect would lead away from `url`.
            response = self._client.post(
                "/chat/completions",
                body=self._body(request),
                cast_to=str,
                options={"follow_redirects": False},
            )
        except openai.APITimeoutError:
            problem = f"did not answer within timeout={self.server.timeout:g} seconds"
        except openai.APIConnectionError as error:
            problem = f"cannot be reached ({error.__cause__})"
        except openai.AuthenticationError:  # its message may quote a part of the key
            problem = f"answered 401: it wants {self._key_advice()}"
        except openai.APIStatusError as error:
            if error.code in _FILTERED:
                return [Reply(self._hide_key(error.message), finish_reason="content_filter")]
            problem = f"answered {error.status_code}: {self._excerpt(error.response.text)}"
        else:
            try:
                return [self._read(response)]
            except (json.JSONDecodeError, msgspec.ValidationError):
                problem = f"answered with no chat completion: {self._excerpt(response)}"
        # Raised out here, so that no traceback shows the server's words with the key in them.
        raise RefgameError(
            f"{self.server.url} {problem}; finished replies are kept, and a rerun resumes"
        )

    def _body(self, request: Request) -> dict[str, Any]:
        top_p, temperature, max_tokens = self.sampling
        body = {
            "model": self.name,
            "messages": [self._message(turn) for turn in request.conversation],
            "max_tokens": max_tokens,
            "temperature": temperature if top_p else 0,
            "top_p": top_p or None,
            "seed": request.seeds[0] % _SEED_LIMIT,
        }
        return {field: v for field, v in (body | self.extra_body).items() if v is not None}

    def _message(self, turn: Turn) -> dict[str, Any]:
        if all(isinstance(part, str) for part in turn.parts):
            return {"role": turn.role, "content": "".join(map(str, turn.parts))}
        content = [
            {"type": "text", "text": part}
            if isinstance(part, str)
            else {"type": "image_url", "image_url": {"url": _data_url(self.gallery, part)}}
            for part in turn.parts
        ]
        return {"role": turn.role, "content": content}

    def _read(self, response: str) -> Reply:
        completion = msgspec.convert(json.loads(response), _Completion)
        choice, usage = completion.choices[0], completion.usage or _Usage()
        if choice.finish_reason == "error":  # how gateways report a provider's outage
            raise msgspec.ValidationError
        text = choice.message.refusal or choice.message.content or ""
        return Reply(
            self._hide_key(text.encode(errors="replace").decode()),  # it may end in half an emoji
            usage.prompt_tokens,
            usage.completion_tokens,
            "refusal" if choice.message.refusal else choice.finish_reason,
        )

    def _key_advice(self) -> str:
        if self.server.key:
            return f"another key than the one in {self.server.key_variable or KEY_VARIABLE}"
        return f"a key. Set {KEY_VARIABLE}; for http to another machine, also give key_variable"

    def _excerpt(self, response: str) -> str:
        return " ".join(self._hide_key(response).split())[:300]

    def _hide_key(self, text: str) -> str:
        """A server may repeat what it was sent. A key as short as "none" is a placeholder."""
        key = self.server.key
        return text.replace(key, "[key]") if len(key) >= 8 else text


@lru_cache(maxsize=512)
def _data_url(gallery: Gallery, image: int) -> str:
    """PNG keeps flat colours exact, and JPEG keeps photos small."""
    picture, file = Image.fromarray(gallery.picture(image)), io.BytesIO()
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    kind = "png" if picture.getcolors(maxcolors=4096) else "jpeg"
    picture.save(file, kind, quality=90)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
