"""Putting a match's out-of-domain utterances before the judges."""

import hashlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from numpy.typing import NDArray

from refgame_agents.kit import Kit
from refgame_agents.listeners.clip import ClipListener
from refgame_agents.pretrained.hub import ModelName
from refgame_agents.training.stages import stage_key
from refgame_env import rules
from refgame_env.game.randomness import derive_seed
from refgame_env.game.utterances import Utterances
from refgame_env.support.cache import Arrays, cached
from refgame_env.support.progress import progress
from refgame_experiments.drift.bystander import Bystander
from refgame_experiments.drift.fluency import FluencyJudge
from refgame_experiments.runs.records import Record

if TYPE_CHECKING:
    from refgame_experiments.runs.match import Match

_BATCH = 256


class Verdict(msgspec.Struct, gc=False):
    """A line of `drift.jsonl`."""

    line: int
    """The round's line in `rounds.jsonl`, counted from 0."""
    bystander_choice: int
    clip_choice: int | None
    """None outside the sample."""
    log_prob: float


class Judges:
    """One set for a whole run, so that every seed and speaker is held to the same standard."""

    def __init__(self, kit: Kit, clip_model: str, clip_rounds: int, seeds: int) -> None:
        self._kit, self._clip_rounds, self._seeds = kit, clip_rounds, seeds
        self.clip = ClipListener(kit, ModelName(clip_model)) if clip_rounds else None
        self.bystander, self.fluency = Bystander(kit), FluencyJudge(kit)
        self._image_of = {name: image for image, name in enumerate(kit.gallery.ids)}

    def judge(self, match: "Match", lines_before: int) -> list[Verdict]:
        """A verdict on each round outside its listener's domain."""
        judges = self.bystander.key, self.fluency.key, self.clip and self.clip.encoder.key
        played = hashlib.sha256(match.lines).hexdigest()
        sample = self._clip_rounds, self._seeds
        key = stage_key(self._kit, __name__, judges, played, sample, self._kit.settings.precision)
        columns = cached("verdicts", key, lambda: self._judge(match))
        rows = (columns[name].tolist() for name in ("line", "bystander", "clip", "log_prob"))
        return [
            Verdict(lines_before + line, bystander, clip if clip >= 0 else None, log_prob)
            for line, bystander, clip, log_prob in zip(*rows, strict=True)
        ]

    def _judge(self, match: "Match") -> Arrays:
        records = msgspec.json.Decoder(Record).decode_lines(match.lines)
        is_one_listener = len({record.listener for record in records}) == 1 < len(self._kit.domains)
        lines = [n for n, r in enumerate(records) if is_one_listener or r.listener != r.domain]
        records = [records[line] for line in lines]
        name = f"seed {match.seed}: {match.speaker}"
        clip = np.full(len(records), -1)
        if self.clip:
            # The same rounds for every speaker. CLIP is slow, so the seeds share the sample out.
            order = np.argsort([derive_seed(match.seed, r.listener, r.round_id) for r in records])
            sample = order[: -(-self._clip_rounds // self._seeds)]
            clip[sample] = self._choices(
                self.clip, [records[i] for i in sample], f"{name}, to clip"
            )
        return {
            "line": np.array(lines, np.int64),
            "bystander": self._choices(self.bystander, records, f"{name}, to the bystander"),
            "clip": clip,
            "log_prob": self.fluency.log_probs([record.utterance for record in records]),
        }

    def _choices(
        self, listener: rules.Listens, records: Sequence[Record], description: str
    ) -> NDArray[np.int64]:
        choices = np.empty(len(records), np.int64)
        with progress(description, len(records)) as advance:
            for start in range(0, len(records), _BATCH):
                batch = records[start : start + _BATCH]
                images = np.array([[self._image_of[name] for name in r.candidates] for r in batch])
                said = Utterances(record.utterance for record in batch)
                scores = rules.listen(listener, self._kit.gallery, images, said)
                choices[start : start + _BATCH] = rules.choose(scores)
                advance(len(batch))
        return choices
