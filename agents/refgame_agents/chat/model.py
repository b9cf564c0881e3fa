"""Asking a chat model: each distinct request once, several at a time, and through the cache."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from multiprocessing.pool import ThreadPool
from typing import Any, NamedTuple

import msgspec

from refgame_agents.chat.prompts import Conversation
from refgame_agents.pretrained.waiting import progress_if
from refgame_env import Reply
from refgame_env.data.gallery import Gallery
from refgame_env.support.cache import cached, look_up
from refgame_env.support.fingerprints import digest

STAGE = "reply"


class Sampling(NamedTuple):
    top_p: float
    """0 is greedy decoding."""
    temperature: float
    max_tokens: int


class Request(NamedTuple):
    conversation: Conversation
    seeds: Sequence[int]
    """One for each reply that is wanted."""


class ChatModel(ABC):
    """A model that answers conversations about a gallery's pictures.

    `identity` holds, as JSON can, all else that its replies depend on. `concurrency` is how many
    requests may be under way at once.
    """

    replies_per_request: int | None = None
    """The most replies that one request may ask for, if there is a limit."""

    def __init__(
        self, name: str, gallery: Gallery, sampling: Sampling, identity: object, concurrency: int
    ) -> None:
        self.name, self.gallery, self.sampling = name, gallery, sampling
        self._identity, self._concurrency = digest(identity, sampling), concurrency
        self._picture_digests: dict[int, str] = {}

    @abstractmethod
    def complete(self, request: Request) -> list[Reply]:
        """A reply for each seed. A crash or an outage raises a RefgameError."""

    def ask(self, requests: Sequence[Request]) -> list[list[Reply]]:
        """For each request, a reply for each of its seeds."""
        distinct: dict[str, Request] = {}
        keys: list[list[str]] = []
        for request in requests:
            parts = [(self.key(part), part) for part in self._parts(request)]
            keys.append([key for key, _ in parts])
            distinct.update(parts)
        replies = self._replies(distinct)
        found = [[reply for key in row for reply in replies[key]] for row in keys]
        if self.sampling.top_p == 0:
            return [row * len(request.seeds) for row, request in zip(found, requests, strict=True)]
        return found

    def key(self, request: Request) -> str:
        """By content, so that it holds for another dataset, listener or release."""
        turns = [
            (role, [part if isinstance(part, str) else [self._digest(part)] for part in parts])
            for role, parts in request.conversation
        ]
        return digest(self._identity, turns, request.seeds)

    def _parts(self, request: Request) -> list[Request]:
        conversation, seeds = request
        if self.sampling.top_p == 0:  # the seed has no effect, so equal conversations share a reply
            return [Request(conversation, [0])]
        size = self.replies_per_request or len(seeds)
        return [Request(conversation, seeds[at : at + size]) for at in range(0, len(seeds), size)]

    def _replies(self, requests: dict[str, Request]) -> dict[str, list[Reply]]:
        replies = {key: _unpack(entry) for key in requests if (entry := look_up(STAGE, key))}
        missing = [key for key in requests if key not in replies]
        if (count := _dry_run.get()) is not None:
            count.cached.update(replies)
            count.new.update(missing)
            return replies | {key: _stand_ins(key, requests[key]) for key in missing}

        def complete(key: str) -> list[dict[str, Any]]:
            named = [
                msgspec.structs.replace(reply, id=f"{key[:16]}-{number}")
                for number, reply in enumerate(self.complete(requests[key]))
            ]
            return msgspec.to_builtins(named)

        description = f"{len(missing):,} requests to {self.name}"
        is_long = len(missing) > 8 * self._concurrency
        with progress_if(is_long, description, len(missing)) as advance:

            def fetch(key: str) -> None:
                replies[key] = _unpack(cached(STAGE, key, lambda: complete(key)))
                advance(1)

            _for_each(fetch, missing, self._concurrency)
        return replies

    def _digest(self, image: int) -> str:
        if image not in self._picture_digests:
            pixels = self.gallery.picture(image)
            checksum = hashlib.sha256(pixels.tobytes()).hexdigest()
            self._picture_digests[image] = f"{pixels.shape} {checksum}"
        return self._picture_digests[image]


def _unpack(entry: object) -> list[Reply]:
    return msgspec.convert(entry, list[Reply])


def _for_each(job: Callable[[str], None], keys: list[str], concurrency: int) -> None:
    """After an error no job starts, and those under way finish, since they are paid for."""
    errors: list[Exception] = []

    def attempt(key: str) -> None:
        try:
            if not errors:
                job(key)
        except Exception as error:
            errors.append(error)

    if (threads := min(concurrency, len(keys))) > 1:
        # Unlike an executor's, these threads do not keep an interrupted program waiting.
        with ThreadPool(threads) as pool:
            pool.map(attempt, keys, chunksize=1)
    else:
        for key in keys:
            attempt(key)
    if errors:
        raise errors[0]


class RequestCount(NamedTuple):
    """The keys of the distinct requests that a dry run met."""

    new: set[str]
    cached: set[str]


_dry_run: ContextVar[RequestCount | None] = ContextVar("dry_run", default=None)


@contextmanager
def counting_requests() -> Iterator[RequestCount]:
    """Within this, no model is asked: a reply that the cache lacks is counted, and made up."""
    count = RequestCount(set(), set())
    token = _dry_run.set(count)
    try:
        yield count
    finally:
        _dry_run.reset(token)


def _stand_ins(key: str, request: Request) -> list[Reply]:
    """Both roles can read these. All differ, so what follows from them is not undercounted."""
    return [Reply(f"1\nreply {key[:16]}x{number}") for number in range(len(request.seeds))]
