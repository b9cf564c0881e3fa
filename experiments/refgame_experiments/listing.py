"""`refgame list`: the built-in agents, described by their own docstrings."""

import inspect

from rich.console import Console
from rich.table import Table
from rich.text import Text

from refgame_agents import Listener, Speaker
from refgame_agents.loading.catalog import LISTENERS, SPEAKERS
from refgame_agents.loading.loader import load


def print_zoo() -> None:
    table = Table(box=None, show_header=False, pad_edge=False)
    table.add_column(no_wrap=True)
    speakers = {name: load(Speaker, name).cls for name in SPEAKERS}
    listeners = {name: load(Listener, name).cls for name in LISTENERS}
    for title, classes in ("Speakers", speakers), ("Listeners", listeners):
        table.add_row(Text(title, style="bold"))
        for name, cls in classes.items():
            table.add_row(f"  {name}", _describe(cls))
        table.add_row()
    Console().print(table)


def _describe(cls: type) -> Text:
    description = Text((inspect.getdoc(cls) or "").partition("\n")[0])
    if getattr(cls, "oracle", False):
        description.append(" An oracle.")
    _, *options = inspect.signature(cls).parameters.values()
    if options:
        listed = (o.name if o.default is None else f"{o.name}={o.default}" for o in options)
        description.append(f"\nOptions: {', '.join(listed)}", style="dim")
    return description
