"""What `refgame data` prints: Table 1, the splits, and how people did."""

from collections import Counter

import numpy as np

from refgame_env.data.dataset import Dataset
from refgame_env.game.vocabulary import count_words
from refgame_experiments.runs.messages import peoples_games
from refgame_experiments.runs.summary import people_by_repetition
from refgame_experiments.runs.tables import PEOPLE, messages_table
from refgame_experiments.table import MISSING, Table, number


def data_tables(dataset: Dataset) -> list[Table]:
    members = {name: dataset.rounds.domain == index for index, name in enumerate(dataset.domains)}
    words = {name: set(count_words(dataset.utterances[rows])) for name, rows in members.items()}
    spread = Counter(word for own in words.values() for word in own)
    groups = [
        (name, rows, len(words[name]), _distinctness(name, words, spread))
        for name, rows in members.items()
    ]
    if len(groups) > 1:
        groups.append(("all", np.ones(len(dataset.rounds), bool), len(spread), ("-", "-")))
    in_split = [dataset.round_splits == split for split in dataset.splits]
    statistics, sizes = [], []
    for name, rows, word_count, distinctness in groups:
        counts = rows.sum(), word_count, len(np.unique(dataset.rounds.images[rows]))
        statistics.append([name, f"{rows.mean():.1%}", *(f"{n:,}" for n in counts), *distinctness])
        sizes.append([name, *(f"{(rows & split).sum():,}" for split in in_split)])
    return [
        Table(
            f"Table 1: the domains of {dataset.name}",
            ["Domain", "Share", "Utterances", "Words", "Images", "Specific", "Overlap"],
            statistics,
            "Specific: words in no other domain. Overlap: the largest Jaccard index with another.",
        ),
        Table(
            "Rounds by split",
            ["Domain", *dataset.splits],
            sizes,
            f"A round has {dataset.candidate_count} candidates.",
        ),
        *_people_tables(dataset),
    ]


def _people_tables(dataset: Dataset) -> list[Table]:
    """How people did in all recorded rounds: by repetition in games, and otherwise by split."""
    if (correct := dataset.human_correct) is None:
        return []
    note = "Words are counted between spaces."
    if (repetition := dataset.rounds.repetition) is None:
        heading, parts = "Split", {name: dataset.round_splits == name for name in dataset.splits}
    else:
        heading = "Repetition"
        parts = {str(n): repetition == n for n in np.unique(repetition)}
        note = f"Over all {len(dataset.game_names):,} games, of every split. {note}"
    words = np.array([len(text.split()) for text in dataset.utterances])
    rows = []
    for name, part in (parts | {"all": np.ones(len(words), bool)}).items():
        known = correct[part & ~np.isnan(correct)]
        accuracy = number(100 * known.mean()) if len(known) else MISSING
        rows.append([name, f"{part.sum():,}", accuracy, number(words[part].mean())])
    header = [heading, "Rounds", "Accuracy", "Words"]
    tables = [Table(f"People, by {heading.lower()}", header, rows, note)]
    if repetition is not None:
        curve = people_by_repetition(peoples_games(dataset, dataset.rounds))
        tables.append(messages_table([(PEOPLE, curve)]))
    return tables


def _distinctness(domain: str, words: dict[str, set[str]], spread: Counter[str]) -> tuple[str, str]:
    """`spread` counts the domains that have each word."""
    own = words[domain]
    if len(words) == 1 or not own:
        return "-", "-"
    shared = {name: len(own & theirs) for name, theirs in words.items() if name != domain}
    overlap, nearest = max((n / (len(own) + len(words[d]) - n), d) for d, n in shared.items())
    specific = sum(spread[word] == 1 for word in own)
    return f"{specific / len(own):.1%}", f"{overlap:.1%} ({nearest})"
