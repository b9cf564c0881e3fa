"""Checks the rows of a captions' file, and turns them into columns."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from refgame_env.data import limits
from refgame_env.data.dataset import SPLIT_ALIASES, TEST_SPLITS
from refgame_env.data.folder.columns import Row
from refgame_env.data.folder.complaints import Complaints, counted, quoted
from refgame_env.game.utterances import to_bytes
from refgame_env.support.errors import RefgameError

_SPLITS = {name: name for name in ("train", "val", "test", *TEST_SPLITS)}
_SPLITS |= SPLIT_ALIASES | {"testing": "test", "restval": "train"}
_LONGEST_DOMAIN = 100


@dataclass
class Entries:
    """A value for each row. A column that the file does not have is None."""

    numbers: list[int]
    utterances: list[str]
    names: list[list[str]]
    """The target, then any distractors, as they were written."""
    domains: list[str] | None
    splits: list[str] | None
    dialogues: list[str]

    def rows_by_name(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for number, names in zip(self.numbers, self.names, strict=True):
            for name in names:
                rows[name].append(number)
        rows.pop("", None)
        return rows


def check_rows(
    rows: Sequence[Row], split_cell: Callable[[str], list[str]], complaints: Complaints
) -> Entries:
    numbers = [row.number for row in rows]
    entries = Entries(
        numbers,
        utterances=[_utterance(row, complaints) for row in rows],
        names=[_names(row, split_cell, complaints) for row in rows],
        domains=_labels("domain", [row.domain for row in rows], numbers, complaints),
        splits=_labels("split", [row.split for row in rows], numbers, complaints),
        dialogues=[row.chain.strip() for row in rows],
    )
    _check_counts(entries, complaints)
    if entries.domains:
        _check_domains(entries.domains, numbers, complaints)
    if entries.splits:
        entries.splits = _rename_splits(entries.splits, numbers, complaints)
    if entries.domains and entries.splits:
        _check_coverage(entries.domains, entries.splits, numbers, complaints)
    return entries


@lru_cache(maxsize=2**12)
def _label(cell: str) -> str:
    return unicodedata.normalize("NFC", " ".join(cell.split()))


def _utterance(row: Row, complaints: Complaints) -> str:
    text = unicodedata.normalize("NFC", row.utterance.strip())
    try:
        if not to_bytes(text):
            complaints.add("the utterance is empty", row.number)
    except RefgameError as error:
        complaints.add(str(error), row.number)
    return text


def _names(row: Row, split_cell: Callable[[str], list[str]], complaints: Complaints) -> list[str]:
    target, listed = row.image.strip(), row.distractors
    if not target:
        complaints.add("the image is empty", row.number)
    if not listed:
        return [target]
    names = split_cell(listed) if isinstance(listed, str) else listed
    return [target, *filter(None, map(str.strip, names))]


def _labels(
    column: str, cells: list[str], numbers: list[int], complaints: Complaints
) -> list[str] | None:
    labels = list(map(_label, cells))
    if not any(labels):
        return None
    if empty := [number for number, label in zip(numbers, labels, strict=True) if not label]:
        complaints.add(f"the {column} is empty; give every row one, or none", *empty)
    return labels


def _check_counts(entries: Entries, complaints: Complaints) -> None:
    counts = Counter(len(names) - 1 for names in entries.names if len(names) > 1)
    usual = max(counts, key=counts.__getitem__, default=0)
    for number, names in zip(entries.numbers, entries.names, strict=True):
        if len(names) > limits.CANDIDATES:
            cause = f"there are {len(names):,} candidates; the limit is {limits.CANDIDATES}"
            complaints.add(cause, number)
        elif len(names) - 1 not in (0, usual):
            cause = f"{counted(len(names) - 1, 'distractor')}, where most have {usual}"
            complaints.add(f"{cause}; all rounds need the same number", number)


def _check_domains(domains: list[str], numbers: list[int], complaints: Complaints) -> None:
    counts = Counter(filter(None, domains))
    if len(counts) > limits.DOMAINS:
        complaints.add(f"there are {len(counts):,} domains; the limit is {limits.DOMAINS}")
    usual = {name.casefold(): name for name, _ in reversed(counts.most_common())}
    for number, name in zip(numbers, domains, strict=True):
        if len(name) > _LONGEST_DOMAIN or not name.isprintable():
            cause = f"a domain's name must be at most {_LONGEST_DOMAIN} printable characters"
            complaints.add(cause, number)
        elif name and name != (other := usual[name.casefold()]):
            complaints.add(f"the domain {quoted(name)} is {quoted(other)} elsewhere", number)


def _rename_splits(splits: list[str], numbers: list[int], complaints: Complaints) -> list[str]:
    known = {s: _SPLITS.get(s.lower().replace("-", "_").replace(" ", "_"), "") for s in set(splits)}
    found = set(known.values())
    for number, split in zip(numbers, splits, strict=True):
        if split and not known[split]:
            complaints.add(f"the split {quoted(split)} is not train, val or test", number)
        elif known[split] == "test" and not found.isdisjoint(TEST_SPLITS):
            complaints.add("test could be test_seen or test_unseen, as other rows are", number)
    if "train" not in found:
        complaints.add("no row's split is train; without the column, splits are made for you")
    return [known[split] for split in splits]


def _check_coverage(
    domains: list[str], splits: list[str], numbers: list[int], complaints: Complaints
) -> None:
    """A domain's listener learns from its own rounds, and stops by its own validation rounds."""
    present = set(zip(domains, splits, strict=True))
    first = dict(zip(reversed(domains), reversed(numbers), strict=True))
    for split in sorted({"train", "val"}.intersection(splits)):
        for domain, number in first.items():
            if domain and (domain, split) not in present:
                complaints.add(f"the domain {quoted(domain)} has no {split} rows", number)
