"""The command that serves a page to play on."""

import logging
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from refgame_experiments.options import (
    AGENT_NAME,
    Dataset,
    Device,
    Option,
    Overrides,
    Preset,
    Traceback,
)

if TYPE_CHECKING:
    from refgame_experiments.play.server import Session

_STUDY, _SERVER = "a study", "the server"


@dataclass(frozen=True)
class FreePlayOptions:
    """The options that a study has no use for."""

    dataset: Dataset = "photobook"
    listeners: Annotated[Sequence[str] | None, Option("named as speakers are (all built-ins)")] = (
        None
    )
    preset: Preset = "default"
    split: Annotated[str | None, Option("where the rounds come from (val, if any)", "NAME")] = None
    repetitions: Annotated[
        int | None, Option("play repeated games: each picture is the target this often", "COUNT")
    ] = None
    device: Device = "auto"
    overrides: Overrides = field(default_factory=dict)


@dataclass(frozen=True)
class StudyOptions:
    """`--study`, and the options that need it."""

    study: Annotated[
        Path | None, Option("its folder: a new one, or one to go on with", "DIR", group=_STUDY)
    ] = None
    run: Annotated[Path | None, Option("the run whose rounds a new study shows", group=_STUDY)] = (
        None
    )
    rounds: Annotated[
        int | None, Option("for each participant (up to 60)", "COUNT", group=_STUDY)
    ] = None
    audience: Annotated[
        str | None, Option("show only what was said to this listener", "DOMAIN", group=_STUDY)
    ] = None
    codes: Annotated[
        Path | None, Option("admit only these codes, one on each line", "FILE", group=_STUDY)
    ] = None


def play(
    free: FreePlayOptions,
    options: StudyOptions,
    speakers: Annotated[
        Sequence[str] | None,
        Option(f"each is {AGENT_NAME} (all built-ins; in a study, all of the run's)"),
    ] = None,
    seed: Annotated[
        int | None, Option("the agents' seed; in a study, it draws the rounds (0)")
    ] = None,
    host: Annotated[str, Option("the address to listen on", group=_SERVER)] = "127.0.0.1",
    port: Annotated[int, Option("0 takes any free one", group=_SERVER)] = 8765,
    allow_host: Annotated[
        Sequence[str],
        Option("another name by which browsers reach it", "NAME", group=_SERVER, adds=True),
    ] = (),
    traceback: Traceback = False,
) -> None:
    """play with any speaker or listener in a browser, or run a study of a run's speakers"""
    from refgame_env.support.errors import RefgameError
    from refgame_env.support.extras import require_extra

    require_extra("refgame play", "play", "flask", "waitress")
    from refgame_experiments.play.server import claim, create_app, server_on

    study = options.study
    unused = free if study else options
    for name, default in vars(type(unused)()).items():
        if getattr(unused, name) != default:
            flag = "set" if name == "overrides" else name
            raise RefgameError(f"--{flag} {'has no use with' if study else 'needs'} --study")
    is_everywhere = host in ("0.0.0.0", "::", "")
    if is_everywhere and not allow_host:
        raise RefgameError("to listen on every address, name this machine with --allow-host NAME")

    opening = _study(study, options, speakers, seed) if study else _free_play(free, speakers, seed)
    with claim(host, port) as address, opening as session:
        server = server_on(address, create_app(session, [host, *allow_host], traceback))
        name = allow_host[0] if is_everywhere else host
        name = f"[{name}]" if ":" in name else name
        print(
            f"open http://{name}:{address.getsockname()[1]}/ (Ctrl-C stops the server)", flush=True
        )
        logging.getLogger("waitress.queue").disabled = True  # it warns whenever a request waits
        server.run()


@contextmanager
def _study(
    folder: Path, options: StudyOptions, speakers: Sequence[str] | None, seed: int | None
) -> Iterator["Session"]:
    from refgame_env.support.progress import note
    from refgame_experiments.play.codes import read_code_list
    from refgame_experiments.play.design import prepare_study
    from refgame_experiments.play.study import open_study
    from refgame_experiments.play.study_files import Design

    listed = read_code_list(options.codes.expanduser()) if options.codes else None
    run = str(options.run.expanduser().resolve()) if options.run else None
    names = None if speakers is None else list(speakers)
    prepare_study(folder.expanduser(), Design(run, names, options.rounds, options.audience, seed))
    with open_study(folder.expanduser()) as study:
        if listed:
            study.admit_only(listed)
        note(study.progress())
        yield study
        note(study.progress())


@contextmanager
def _free_play(
    options: FreePlayOptions, speakers: Sequence[str] | None, seed: int | None
) -> Iterator["Session"]:
    from refgame_agents import Zoo
    from refgame_experiments.play.free import FreePlay
    from refgame_experiments.play.partners import Partners

    zoo = Zoo(options.dataset, seed or 0, options.preset, options.device, options.overrides)
    partners = Partners(zoo, speakers, options.listeners, options.repetitions)
    split = options.split or ("val" if "val" in zoo.dataset.splits else zoo.dataset.splits[0])
    yield FreePlay(partners, split, secrets.randbits(48), options.repetitions)
