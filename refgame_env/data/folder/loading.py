"""From a folder to a dataset: read it, check all of it, then choose what it leaves out."""

from collections import defaultdict
from itertools import compress
from pathlib import Path

import numpy as np

from refgame_env.data import folder_name, is_refbank, load_dataset
from refgame_env.data.dataset import Chain, Dataset, Mention
from refgame_env.data.diagnostics import Diagnostics, quoted
from refgame_env.data.file_galleries import array_digest
from refgame_env.data.folder.captions import Caption
from refgame_env.data.folder.checks import check_captions
from refgame_env.data.folder.distractors import choose_distractors
from refgame_env.data.folder.domains import choose_domains
from refgame_env.data.folder.given_splits import split_by_folders
from refgame_env.data.folder.layouts import read_captions
from refgame_env.data.folder.lookup import PictureFinder
from refgame_env.data.folder.preferences import FILE, Preferences, read_preferences
from refgame_env.data.folder.rounds import SPLITS, TRAIN, FolderRounds
from refgame_env.data.folder.splits import choose_splits
from refgame_env.data.gallery import Gallery
from refgame_env.game.vocabulary import SPECIALS, Vocabulary
from refgame_env.support.collector import collector_paused
from refgame_env.support.fingerprints import digest


@collector_paused()
def load_folder(folder: Path, encoder: str, device: str) -> Dataset:
    diagnostics = Diagnostics(folder)
    preferences, captions, finder = _read(diagnostics)
    rounds = FolderRounds(captions, finder.gallery(encoder, device), diagnostics)
    del captions, finder
    given = rounds.images.shape[1]
    candidates = given if given > 1 else preferences.candidates
    wants_domains = len(rounds.domain_names) > 1 or (preferences.domains or 1) > 1
    choose_domains(rounds, preferences.domains)
    choose_splits(rounds, candidates)
    choose_distractors(rounds, candidates)
    if rounds.gallery.encoder:
        needed = " and ".join(rounds.features_chose)
        use = (
            f"They chose the {needed}" if needed else "No choice needed them, so none was made yet"
        )
        diagnostics.notes.append(f"Features are computed from the pictures by {encoder}. {use}.")
    if rounds.extras:
        diagnostics.notes.append(f"Columns for --by: {', '.join(map(quoted, rounds.extras))}.")
    dataset = _dataset(folder_name(folder), rounds, preferences.words)
    if dataset.tests_on_new_photos:  # where the paper's listener is near chance
        dataset.default_listener = "pretrained"
    elif not (rounds.gallery.has_pictures or wants_domains):
        # It understands people better, but has no domain, so it gives no IND and OOD.
        dataset.default_listener = "contextual"
    return dataset


@collector_paused()
def load_gallery(folder: Path, encoder: str, device: str) -> Gallery:
    """The pictures alone. No rounds are chosen, so no encoder runs."""
    if is_refbank(folder):
        return load_dataset(folder, encoder, device).gallery
    *_, finder = _read(Diagnostics(folder))
    return finder.gallery(encoder, device)


def _read(diagnostics: Diagnostics) -> tuple[Preferences, list[Caption], PictureFinder]:
    preferences, finder = read_preferences(diagnostics), PictureFinder(diagnostics)
    captions = read_captions(preferences, finder, diagnostics)
    places = defaultdict(list)
    for caption in captions:
        for name in filter(None, caption.pictures):
            places[name].append(caption.place)
    ids = finder.find(places)
    for caption in captions:
        caption.pictures = [ids.get(name, name) for name in caption.pictures]
    split_by_folders(captions, diagnostics)

    check_captions(captions, diagnostics)
    given = max(len(caption.pictures) for caption in captions)
    if given > 1 and preferences.candidates not in (None, given):
        cause = f"candidates is {preferences.candidates}, but the captions' rounds have {given}"
        diagnostics.problem(cause, file=FILE)
    diagnostics.raise_problems()
    return preferences, captions, finder


def _dataset(name: str, rounds: FolderRounds, most_words: int) -> Dataset:
    notes = rounds.diagnostics.notes
    texts = compress(rounds.utterances, (rounds.splits == TRAIN).tolist())
    words = Vocabulary.from_corpus(texts).words[len(SPECIALS) :]
    vocabulary = Vocabulary(words[:most_words])
    if len(words) > most_words:
        notes.append(
            f"The networks know the {most_words:,} commonest of train's {len(words):,} words, and "
            f"read the others as <unk>. Utterances stay whole. To change that, set words in {FILE}."
        )
    # Of the rounds themselves, so that it depends on neither the file's format nor the reader.
    arrays = map(array_digest, (rounds.images, rounds.chains, rounds.splits, rounds.domains))
    source = digest(digest(rounds.utterances, rounds.domain_names, *arrays), len(vocabulary))
    by_chain = np.argsort(rounds.chains, kind="stable").tolist()
    columns = {name: [cells[row] for row in by_chain] for name, cells in rounds.extras.items()}
    dataset = Dataset(name, rounds.gallery, _chains(rounds), source, notes, columns=columns)
    dataset.vocabulary = vocabulary
    dataset.splits = tuple(sorted(dataset.splits, key=SPLITS.index))
    return dataset


def _chains(rounds: FolderRounds) -> list[Chain]:
    """A round is named by its place among the captions."""
    chains: list[Chain] = []
    mentions: list[list[Mention]] = []
    columns = (column.tolist() for column in (rounds.chains, rounds.splits, rounds.domains))
    rows = zip(rounds.utterances, rounds.images.tolist(), *columns, strict=True)
    for number, (utterance, images, chain, split, domain) in enumerate(rows, 1):
        if chain == len(chains):
            mentions.append([])
            chains.append(Chain(SPLITS[split], rounds.domain_names[domain], mentions[chain]))
        mentions[chain].append(Mention(str(number), utterance, images, 0))
    return chains
