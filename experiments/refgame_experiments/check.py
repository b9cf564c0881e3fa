"""`refgame check`: try an agent on a few rounds, and explain what is wrong with it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from refgame_agents import Listener, Speaker, Zoo
from refgame_agents.loading.loader import load, role_of
from refgame_env import ReferenceParallelEnv, rules
from refgame_env.game.players import learns
from refgame_env.game.rounds import Rounds
from refgame_env.game.utterances import Utterances
from refgame_env.support.errors import RefgameError
from refgame_experiments.benchmark import choose_rounds
from refgame_experiments.commands.mistakes import explain
from refgame_experiments.config import Benchmark

_ROUNDS = 10  # not the number of candidates, so that swapped axes show
_USE_ROUND_RANDOMNESS = "draw randomness from view.rng(row) or view.uniform(count)"


def check_agent(name: str, dataset: str, preset: str) -> bool:
    """Print each check as it passes, and stop at the first that fails."""
    # In float64, rounding cannot make a round's outcome differ between batches.
    zoo = Zoo(dataset, preset=preset, settings={"precision": "float64"})
    chosen = choose_rounds(zoo.dataset, Benchmark(split="val", limit=_ROUNDS))
    rounds = rules.deal(chosen.without_games()[:_ROUNDS], 0)
    try:
        checks = _check_speaker if role_of(name) is Speaker else _check_listener
        for passed in checks(zoo, name, rounds):
            print(f"ok    {passed}")
    except (Exception, SystemExit) as error:
        if not (explanation := explain(error)):
            raise
        print(f"FAIL  {explanation}")
        return False
    return True


def _check_speaker(zoo: Zoo, name: str, rounds: Rounds) -> Iterator[str]:
    gallery, domain = zoo.dataset.gallery, zoo.dataset.domains[0]
    speaker = zoo.speaker(name, audience=domain)
    yield "it is a Speaker, and builds from a kit"

    def answer(rows: Any) -> np.ndarray:
        speaker.reset()
        said = rules.speak(speaker, gallery, rounds[rows])
        _require_no_failure(said.errors)
        return np.array(said.texts, object)

    if learns(speaker):
        played = rules.play(speaker, zoo.listener(domain), gallery, rounds)
        _require_no_failure(played.utterances.errors)
        speaker.reset()
        yield "it speaks, observes and resets, one round at a time"
    else:
        yield from _check_batches(len(rounds), answer, np.equal, "utterance", _USE_ROUND_RANDOMNESS)
    rules.speak(speaker, gallery, rounds[0].without_previous())
    yield "it speaks without a previous mention"
    yield from _check_games(zoo, speaker, zoo.listener("blind"), rounds)


def _check_listener(zoo: Zoo, name: str, rounds: Rounds) -> Iterator[str]:
    gallery, texts = zoo.dataset.gallery, zoo.dataset.utterances[rounds.ids]
    listener = zoo.asked_listener(zoo.listener_spec(load(Listener, name), zoo.dataset.domains[0]))
    listener.reset()
    yield "it is a Listener, and builds from a kit"

    def answer(rows: Any) -> np.ndarray:
        return rules.listen(listener, gallery, rounds.images[rows], Utterances(texts[rows]))

    def agree(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.isclose(one, other, rtol=1e-3, atol=1e-4, equal_nan=True).all(axis=1)

    yield from _check_batches(len(rounds), answer, agree, "scores", "turn dropout off with .eval()")
    first = answer(slice(None))
    if np.isnan(first).all():
        _require_no_failure(rules.play(zoo.speaker("human"), listener, gallery, rounds).errors)
    if learns(listener):
        rules.play(zoo.speaker("human"), listener, gallery, rounds)
        listener.reset()
        if not agree(first, answer(slice(None))).all():
            raise RefgameError("it scores differently after reset(), which must undo observe()")
        yield "it listens, observes and resets, one round at a time"
    listener = load(Listener, name).build(listener.kit)
    listener.reset()
    if not agree(first, answer(slice(None))).all():
        raise RefgameError("built again from the same kit, it scores differently; use kit.seed")
    yield "it is the same when built again"
    for text in "", "Zyxxy naïve <b>50%</b> 🙂":
        try:
            rules.listen(listener, gallery, rounds.images[:1], Utterances([text]))
        except RefgameError as error:
            raise RefgameError(f"on the utterance {text!r}: {explain(error)}") from error
    yield "it scores an empty utterance, and unknown words"
    yield from _check_games(zoo, zoo.speaker("human"), listener, rounds)


def _check_batches(
    count: int,
    answer: Callable[[Any], np.ndarray],
    agree: Callable[[np.ndarray, np.ndarray], np.ndarray],
    what: str,
    cure_for_chance: str,
) -> Iterator[str]:
    rows = np.arange(count)
    first = answer(rows)
    yield f"it gives {count} rounds their {what} in the right form"

    def compare(second: np.ndarray, problem: str) -> None:
        for row in np.flatnonzero(~agree(first, second))[:1]:
            one, other = (np.asarray(answers[row]).tolist() for answers in (first, second))
            raise RefgameError(f"{problem}. Round {row} got {one!r:.70}, then {other!r:.70}")

    compare(answer(rows), f"the same batch gets another answer when repeated; {cure_for_chance}")
    yield "it is repeatable"
    cure = "treat each row alone: no statistics, noise or padding shared across the batch"
    compare(answer(rows[::-1])[::-1], f"the answer depends on the order of the batch; {cure}")
    alone = np.concatenate([answer([row]) for row in rows])
    compare(alone, f"the answer depends on the other rounds in the batch; {cure}")
    yield "the batch's order and size change nothing"


def _require_no_failure(errors: Sequence[str | None] | None) -> None:
    for row, error in enumerate(errors or ()):
        if error:
            raise RefgameError(f"it fails round {row}, which would be lost: {error}")


def _check_games(zoo: Zoo, speaker: Speaker, listener: Listener, rounds: Rounds) -> Iterator[str]:
    rules.play(speaker, listener, zoo.dataset.gallery, rules.deal(rules.repeat(rounds[0], 2), 0))
    yield "it plays a repeated game"
    env = ReferenceParallelEnv(
        zoo.dataset, split="val", rounds_per_episode=2, observation="indices"
    )
    players: dict[str, Speaker | Listener] = {"speaker_0": speaker, "listener_0": listener}
    observations, _ = env.reset(seed=0)
    while env.agents:
        observations, *_ = env.step({n: players[n].act(observations[n]) for n in env.agents})
    yield "it acts in an environment"
