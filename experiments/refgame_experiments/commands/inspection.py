"""The commands that describe what there is: datasets, settings and agents."""

import inspect
from typing import TYPE_CHECKING, Annotated

from refgame_agents.loading.catalog import LISTENERS, SPEAKERS
from refgame_experiments.options import AGENT_NAME, Dataset, Device, Option, Preset

if TYPE_CHECKING:
    from rich.text import Text


def data(
    dataset: Dataset = "photobook",
    encoder: Annotated[
        str | None,
        Option("compares pictures, to choose domains or distractors (the default's)", "NAME"),
    ] = None,
    device: Device = "auto",
) -> None:
    """check a dataset and describe it, as in Table 1"""
    from refgame_env.data import DEFAULT_ENCODER, load_dataset
    from refgame_env.support.progress import printable
    from refgame_experiments.data_table import data_tables

    loaded = load_dataset(dataset, encoder or DEFAULT_ENCODER, device)
    for table in data_tables(loaded):
        table.print()
    for note in loaded.notes:
        print(printable(note))


def settings(dataset: Dataset = "photobook") -> None:
    """list every setting, with its value in each preset"""
    from refgame_agents.presets import PRESETS, preset
    from refgame_agents.settings import flatten
    from refgame_env.data import dataset_folder
    from refgame_experiments.table import Table

    columns = [flatten(preset(name, dataset_folder(dataset) or dataset)) for name in PRESETS]
    rows = [[name, *(str(column[name]) for column in columns)] for name in columns[0]]
    Table(f"Settings for {dataset}", ["Setting", *PRESETS], rows).print()


def check(
    name: Annotated[str, Option(AGENT_NAME, "NAME")],
    dataset: Dataset = "shapes",
    preset: Preset = "quick",
) -> int:
    """try an agent on a few rounds"""
    from refgame_experiments.check import check_agent

    return 0 if check_agent(name, dataset, preset) else 1


def list_agents() -> None:
    """describe the built-in speakers and listeners"""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from refgame_agents import Listener, Speaker
    from refgame_agents.loading.loader import load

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


def _describe(cls: type) -> "Text":
    """The first line of an agent's docstring, and its options."""
    from rich.text import Text

    description = Text((inspect.getdoc(cls) or "").partition("\n")[0])
    if getattr(cls, "oracle", False):
        description.append(" An oracle.")
    _, *options = inspect.signature(cls).parameters.values()
    if options:
        listed = (o.name if o.default is None else f"{o.name}={o.default}" for o in options)
        description.append(f"\nOptions: {', '.join(listed)}", style="dim")
    return description
