"""`refgame benchmark --dry-run`: how many requests a run would make of chat models."""

import msgspec

from refgame_agents.chat.model import RequestCount, counting_requests
from refgame_env import rules
from refgame_experiments.benchmark import choose_rounds, load_players, set_up
from refgame_experiments.commands.mistakes import exits_as_errors
from refgame_experiments.config import Benchmark
from refgame_experiments.runs.match import play_match
from refgame_experiments.runs.records import Record
from refgame_experiments.runs.transfer import hear_match


@exits_as_errors()
def count_requests(config: Benchmark) -> RequestCount:
    """Play the matches that have a chat model in them, with made-up replies. No run is saved."""
    first, config = set_up(config)
    players, chosen = load_players(config), choose_rounds(first.dataset, config)
    listener, recall = players.listener, config.previous != "none"
    overhearing = [other for other in players.transfer or () if other.is_costly]
    with counting_requests() as count:
        for seed in config.seed_range:
            zoo, rounds = first.with_seed(seed), rules.deal(chosen, seed)
            for speaker in players.speakers:
                if speaker.is_costly or listener.is_costly or overhearing:
                    match = play_match(zoo, speaker, listener, rounds, recall)
                    records = msgspec.json.Decoder(Record).decode_lines(match.lines)
                    for other in overhearing:
                        hear_match(zoo, other, speaker, listener, rounds, records)
    return count
