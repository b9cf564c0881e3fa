"""One seed's test rounds: the teachers hear the probes, and other listeners hear the speakers."""

from collections.abc import Iterator, Mapping, Sequence

from refgame_agents.base import Listener
from refgame_env import rules
from refgame_env.game.rounds import Rounds
from refgame_env.game.utterances import Utterances
from refgame_experiments.pragmatics import probes
from refgame_experiments.pragmatics.conditions import Condition
from refgame_experiments.pragmatics.config import DA, HELD_OUT
from refgame_experiments.pragmatics.lab import Lab
from refgame_experiments.pragmatics.worlds import TEST
from refgame_experiments.runs.records import Record, to_records


def play_seed(
    lab: Lab, seed: int, teacher_names: Sequence[str], speakers: Sequence[Condition]
) -> Iterator[Record]:
    dataset, settings = lab.world.dataset, lab.settings
    rounds = rules.deal(dataset.split(TEST), seed)

    def hear(
        listeners: Mapping[str, Listener], speaker: str, texts: Sequence[str], rounds: Rounds
    ) -> Iterator[Record]:
        said = Utterances(texts)
        for name, listener in listeners.items():
            scores = rules.listen(listener, dataset.gallery, rounds.images, said)
            yield from to_records(
                dataset, seed, speaker, name, rules.Transcript(rounds, said, scores)
            )

    teachers = {name: lab.teacher(name, seed) for name in teacher_names}
    held_out = {f"{HELD_OUT}-{n + 1}": lab.held_out(n, seed) for n in range(settings.held_out)}
    sets = probes.fixed_sets(dataset, rounds, lab.pieces, settings.random_utterances)
    yield from hear(held_out, probes.CAPTIONS, sets[probes.CAPTIONS], rounds)
    for name, texts in sets.items():
        yield from hear(teachers, name, texts, rounds)

    for condition in speakers:
        texts = rules.speak(lab.speaker(condition, seed), dataset.gallery, rounds).texts
        yield from hear(held_out, condition.name, texts, rounds)
        if DA in teachers and condition.teacher != DA:
            yield from hear({DA: teachers[DA]}, condition.name, texts, rounds)
        rows = probes.drifted_rows(texts, probes.domain_words(dataset))
        if rows and not condition.captions and condition.updates == settings.updates.short:
            name = f"{probes.DRIFTED}{condition.teacher}"
            yield from hear(teachers, name, [texts[row] for row in rows], rounds[rows])
