"""A seeded sample of a run, drawn in one pass and in memory that does not grow with the run."""

import hashlib
import heapq
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, zip_longest

from refgame_experiments.runs.records import Record

Situation = dict[str, Record]
"""One round with one seed's listener, as each speaker played it."""


def sample_situations(records: Iterable[Record], per_cell: int, seed: int) -> list[Situation]:
    """Up to `per_cell` from each cell of the listener-by-domain matrix.

    The cells take turns, so the start of the list is an even sample too.
    """
    luckiest: dict[tuple[str, str], list[bytes]] = defaultdict(list)
    kept: dict[bytes, Situation] = {}
    for record in records:
        name = f"{seed}/{record.seed}/{record.listener}/{record.round_id}"
        if record.game is not None:  # a game can use one round of its dataset many times
            name += f"/{record.game}/{record.repetition}/{record.candidates[record.target]}"
        lot = _lot(name)
        if lot not in kept:
            heap = luckiest[record.listener, record.domain]
            if len(heap) < per_cell:
                heapq.heappush(heap, lot)
            elif lot > heap[0]:
                del kept[heapq.heapreplace(heap, lot)]
            else:
                continue
            kept[lot] = {}
        kept[lot][record.speaker] = record

    cells = [sorted(luckiest[cell], reverse=True) for cell in _by_diagonals(luckiest)]
    return [kept[lot] for lot in chain.from_iterable(zip_longest(*cells)) if lot]


def _by_diagonals(cells: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """In this order, even part of a turn is spread over the listeners and over the domains."""
    cells = list(cells)
    rows = {name: row for row, name in enumerate(sorted({listener for listener, _ in cells}))}
    columns = {name: column for column, name in enumerate(sorted({domain for _, domain in cells}))}
    # The main diagonal comes last, or a short sample would be mostly in-domain.
    return sorted(cells, key=lambda c: ((columns[c[1]] - rows[c[0]] - 1) % len(columns), c))


def _lot(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=12).digest()
