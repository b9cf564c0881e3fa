"""Checks that a folder's captions make rounds that can be played."""

from collections import Counter
from collections.abc import Sequence

from refgame_env.data import limits
from refgame_env.data.dataset import TEST_SPLITS
from refgame_env.data.diagnostics import Diagnostics, counted, quoted
from refgame_env.data.folder.captions import Caption
from refgame_env.data.folder.rounds import split_named
from refgame_env.game.utterances import to_bytes
from refgame_env.support.errors import RefgameError

_LONGEST_DOMAIN = 100


def check_captions(captions: Sequence[Caption], diagnostics: Diagnostics) -> None:
    _check_rounds(captions, diagnostics)
    for column in "domain", "split":
        empty = [caption.place for caption in captions if not getattr(caption, column)]
        if 0 < len(empty) < len(captions):
            diagnostics.problem(f"the {column} is empty; give every row one, or none", *empty)
    _check_splits(captions, diagnostics)
    _check_domains(captions, diagnostics)
    _check_chains(captions, diagnostics)


def _check_rounds(captions: Sequence[Caption], diagnostics: Diagnostics) -> None:
    sizes = Counter(len(caption.pictures) for caption in captions if len(caption.pictures) > 1)
    usual = max(sizes, key=sizes.__getitem__, default=1)
    for caption in captions:
        place, size = caption.place, len(caption.pictures)
        try:
            if not to_bytes(caption.utterance):
                diagnostics.problem("the utterance is empty", place)
        except RefgameError as error:
            diagnostics.problem(str(error), place)
        if not caption.pictures[0]:
            diagnostics.problem("the image is empty", place)
        if size > limits.CANDIDATES:
            cause = f"there are {size:,} candidates; the limit is {limits.CANDIDATES}"
            diagnostics.problem(cause, place)
        elif size not in (1, usual):
            cause = f"{counted(size - 1, 'distractor')}, where most have {usual - 1}"
            diagnostics.problem(f"{cause}; all rounds need the same number", place)
        elif size > 1 and len(set(caption.pictures)) < size:
            [(twice, _)] = Counter(caption.pictures).most_common(1)
            diagnostics.problem(f"{quoted(twice)} is a candidate twice", place)


def _check_splits(captions: Sequence[Caption], diagnostics: Diagnostics) -> None:
    found = {split_named(caption.split) for caption in captions}
    for caption in captions:
        if caption.split and not split_named(caption.split):
            cause = f"the split {quoted(caption.split)} is not train, val or test"
            diagnostics.problem(cause, caption.place)
        elif split_named(caption.split) == "test" and not found.isdisjoint(TEST_SPLITS):
            cause = "test could be test_seen or test_unseen, as other rows are"
            diagnostics.problem(cause, caption.place)
    if found == {"val"}:
        diagnostics.problem("every row's split is val; without the column, splits are made for you")


def _check_domains(captions: Sequence[Caption], diagnostics: Diagnostics) -> None:
    counts = Counter(caption.domain for caption in captions if caption.domain)
    if len(counts) > limits.DOMAINS:
        diagnostics.problem(f"there are {len(counts):,} domains; the limit is {limits.DOMAINS}")
    usual = {name.casefold(): name for name, _ in reversed(counts.most_common())}
    for caption in captions:
        name = caption.domain
        if len(name) > _LONGEST_DOMAIN or not name.isprintable():
            cause = f"a domain's name must be at most {_LONGEST_DOMAIN} printable characters"
            diagnostics.problem(cause, caption.place)
        elif name and name != (other := usual[name.casefold()]):
            cause = f"the domain {quoted(name)} is {quoted(other)} elsewhere"
            diagnostics.problem(cause, caption.place)
    # A domain's listener learns from its own rounds, and stops by its own validation rounds.
    present = {(caption.domain, split_named(caption.split)) for caption in captions}
    first = {caption.domain: caption.place for caption in reversed(captions)}
    for split in sorted({"train", "val"}.intersection(split for _, split in present)):
        for name in counts:
            if (name, split) not in present:
                diagnostics.problem(f"the domain {quoted(name)} has no {split} rows", first[name])


def _check_chains(captions: Sequence[Caption], diagnostics: Diagnostics) -> None:
    firsts: dict[tuple[str, str], Caption] = {}
    for caption in filter(lambda caption: caption.chain, captions):
        first = firsts.setdefault((caption.chain, caption.pictures[0]), caption)
        splits = split_named(first.split), split_named(caption.split)
        for column, (one, other) in ("split", splits), ("domain", (first.domain, caption.domain)):
            if one != other:
                cause = f"the chain {quoted(caption.chain)} is in more than one {column}"
                diagnostics.problem(cause, first.place, caption.place)
