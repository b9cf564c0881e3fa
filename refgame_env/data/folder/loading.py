"""From a folder to a dataset: read it, check all of it, then choose what it leaves out."""

from collections import Counter
from collections.abc import Mapping
from itertools import compress
from pathlib import Path

from refgame_env.data import DATASETS, is_refbank, load_dataset
from refgame_env.data.dataset import Chain, Dataset, Mention
from refgame_env.data.file_galleries import array_digest
from refgame_env.data.folder.captions import read_captions
from refgame_env.data.folder.complaints import Complaints, quoted
from refgame_env.data.folder.distractors import choose_distractors
from refgame_env.data.folder.domains import choose_domains
from refgame_env.data.folder.draft import SPLITS, TRAIN, Draft
from refgame_env.data.folder.entries import Entries, check_rows
from refgame_env.data.folder.finder import Finder
from refgame_env.data.folder.preferences import FILE, Preferences, read_preferences
from refgame_env.data.folder.splits import choose_splits
from refgame_env.data.folder.words import choose_words
from refgame_env.data.gallery import Gallery
from refgame_env.support.collector import collector_paused
from refgame_env.support.fingerprints import digest


@collector_paused()
def load_folder(folder: Path, encoder: str, device: str) -> Dataset:
    complaints = Complaints(folder)
    notes: list[str] = []
    preferences, entries, finder = _read(complaints, notes)
    given = max(map(len, entries.names))

    draft = Draft(entries, *finder.gallery(encoder, device, notes), complaints, notes)
    del entries
    candidates = given if given > 1 else preferences.candidates
    choose_domains(draft, preferences.domains)
    choose_splits(draft, candidates)
    choose_distractors(draft, candidates)
    # A built-in's name would bring that dataset's settings with it.
    name = f"./{folder.name}" if folder.name in DATASETS else folder.name
    return _finish(name, draft, preferences.words)


@collector_paused()
def load_gallery(folder: Path, encoder: str, device: str) -> Gallery:
    """The pictures alone. No rounds are chosen, so no encoder runs."""
    if is_refbank(folder):
        return load_dataset(folder, encoder, device).gallery
    *_, finder = _read(Complaints(folder), [])
    return finder.gallery(encoder, device, [])[0]


def _read(complaints: Complaints, notes: list[str]) -> tuple[Preferences, Entries, Finder]:
    preferences = read_preferences(complaints)
    rows = read_captions(preferences, complaints, notes)
    finder = Finder(complaints)
    entries = check_rows(rows, finder.split, complaints)
    del rows
    found = finder.find(entries.rows_by_name())
    _check_rounds(entries, found, complaints)
    given = max(map(len, entries.names))
    if given > 1 and preferences.candidates not in (None, given):
        cause = f"candidates is {preferences.candidates}, but the captions' rounds have {given}"
        complaints.add(cause, file=FILE)
    complaints.raise_any()
    return preferences, entries, finder


def _check_rounds(entries: Entries, found: Mapping[str, str], complaints: Complaints) -> None:
    """What shows only once it is known which names mean the same picture."""
    firsts: dict[tuple[str, str], int] = {}
    for row, (names, dialogue) in enumerate(zip(entries.names, entries.dialogues, strict=True)):
        if len(names) > 1 and len(set(shown := [found.get(n, n) for n in names])) < len(shown):
            [(twice, _)] = Counter(shown).most_common(1)
            complaints.add(f"{quoted(twice)} is a candidate twice", entries.numbers[row])
        if dialogue:
            first = firsts.setdefault((dialogue, found.get(names[0], names[0])), row)
            for column, labels in ("split", entries.splits), ("domain", entries.domains):
                if labels and labels[row] != labels[first]:
                    cause = f"the chain {quoted(dialogue)} is in more than one {column}"
                    complaints.add(cause, entries.numbers[first], entries.numbers[row])


def _finish(name: str, draft: Draft, most_words: int) -> Dataset:
    # Of the rounds themselves, so that it depends on neither the file's format nor the reader.
    arrays = map(array_digest, (draft.images, draft.chains, draft.splits, draft.domains))
    rounds = digest(draft.utterances, draft.domain_names, *arrays)
    texts = list(compress(draft.utterances, (draft.splits == TRAIN).tolist()))
    vocabulary = choose_words(texts, rounds, most_words, draft.notes)
    source = digest(rounds, len(vocabulary))
    dataset = Dataset(name, draft.gallery, _chains(draft), source, draft.notes)
    dataset.vocabulary = vocabulary
    dataset.splits = tuple(sorted(dataset.splits, key=SPLITS.index))
    return dataset


def _chains(draft: Draft) -> list[Chain]:
    """A round is named by its place among the captions."""
    chains: list[Chain] = []
    mentions: list[list[Mention]] = []
    columns = (column.tolist() for column in (draft.chains, draft.splits, draft.domains))
    rounds = zip(draft.utterances, draft.images.tolist(), *columns, strict=True)
    for number, (utterance, images, chain, split, domain) in enumerate(rounds, 1):
        if chain == len(chains):
            mentions.append([])
            chains.append(Chain(SPLITS[split], draft.domain_names[domain], mentions[chain]))
        mentions[chain].append(Mention(str(number), utterance, images, 0))
    return chains
