"""How many replies and tokens of chat models lie behind a run."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import msgspec

from refgame_env import Reply
from refgame_experiments.runs.folder import TRANSFER
from refgame_experiments.runs.records import Record

if TYPE_CHECKING:
    from refgame_experiments.runs.files import Part


def usage_of(parts: Sequence["Part"]) -> dict[str, dict[str, int]]:
    """Totals for each role that has replies. A reply that serves several lines counts once."""
    distinct: dict[str, dict[object, Reply]] = {}
    for part in parts:
        for role, reply in _replies(part):
            distinct.setdefault(role, {})[reply.id or object()] = reply
    return {
        role: {
            "replies": len(replies),
            "prompt_tokens": sum(reply.prompt_tokens or 0 for reply in replies.values()),
            "completion_tokens": sum(reply.completion_tokens or 0 for reply in replies.values()),
        }
        for role, replies in distinct.items()
    }


def _replies(part: "Part") -> Iterator[tuple[str, Reply]]:
    if b'_replies":' in part.lines:  # most runs have none, and need not be decoded
        for record in msgspec.json.Decoder(Record).decode_lines(part.lines):
            yield from (("speakers", reply) for reply in record.speaker_replies)
            yield from (("listener", reply) for reply in record.listener_replies)
    for line in part.verdicts.get(TRANSFER, ()):
        yield from (("transfer", msgspec.convert(r, Reply)) for r in line.get("replies", ()))
