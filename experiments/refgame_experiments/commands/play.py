"""play with any speaker or listener in a browser, or run a study of a run's speakers"""

import logging
import secrets
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from refgame_experiments.commands import options

if TYPE_CHECKING:
    from refgame_experiments.play.server import Session

_FREE_PLAY_ONLY = ("dataset", "listeners", "preset", "split", "device", "overrides")
_STUDY_ONLY = ("run", "rounds", "audience", "codes")


def add_options(parser: ArgumentParser) -> None:
    option, names = parser.add_argument, "NAME,NAME,..."
    options.add_dataset(parser)
    option(
        "--speakers",
        type=options.names,
        metavar=names,
        help=f"each is {options.AGENT_NAME} (all built-ins; in a study, all of the run's)",
    )
    option(
        "--listeners",
        type=options.names,
        metavar=names,
        help="likewise (all built-ins)",
    )
    options.add_preset(parser)
    option("--seed", type=int, help="the agents' seed; in a study, it draws the rounds (0)")
    option("--split", default="val", help="where the rounds come from (%(default)s)")
    options.add_device(parser)
    options.add_overrides(parser)

    option = parser.add_argument_group("a study").add_argument
    option("--study", type=Path, metavar="DIR", help="its folder: a new one, or one to go on with")
    option("--run", type=Path, help="the run whose rounds a new study shows")
    option("--rounds", type=int, metavar="COUNT", help="for each participant (up to 60)")
    option("--audience", metavar="DOMAIN", help="show only what was said to this listener")
    option("--codes", type=Path, metavar="FILE", help="admit only these codes, one on each line")

    option = parser.add_argument_group("the server").add_argument
    option("--host", default="127.0.0.1", help="the address to listen on (%(default)s)")
    option("--port", type=int, default=8765, help="0 takes any free one (%(default)s)")
    option(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="another name or address by which browsers reach this machine; repeatable",
    )
    parser.set_defaults(default_of=parser.get_default)


def run(args: Namespace) -> None:
    from refgame_env.support.errors import RefgameError
    from refgame_env.support.extras import require_extra

    require_extra("refgame play", "play", "flask", "waitress")
    from refgame_experiments.play.server import claim, create_app, server_on

    for name in _FREE_PLAY_ONLY if args.study else _STUDY_ONLY:
        if getattr(args, name) != args.default_of(name):
            flag = "set" if name == "overrides" else name
            raise RefgameError(f"--{flag} {'has no use with' if args.study else 'needs'} --study")
    is_everywhere = args.host in ("0.0.0.0", "::", "")
    if is_everywhere and not args.allow_host:
        raise RefgameError("to listen on every address, name this machine with --allow-host NAME")

    with claim(args.host, args.port) as address, _session(args) as session:
        app = create_app(session, [args.host, *args.allow_host], args.traceback)
        server = server_on(address, app)
        name = args.allow_host[0] if is_everywhere else args.host
        name = f"[{name}]" if ":" in name else name
        print(f"open http://{name}:{server.effective_port}/ (Ctrl-C stops the server)", flush=True)
        logging.getLogger("waitress.queue").disabled = True  # it warns whenever a request waits
        server.run()


@contextmanager
def _session(args: Namespace) -> Iterator["Session"]:
    if args.study:
        from refgame_env.support.progress import note
        from refgame_experiments.play.codes import read_code_list
        from refgame_experiments.play.design import prepare_study
        from refgame_experiments.play.study import open_study
        from refgame_experiments.play.study_files import Design

        folder, source = args.study.expanduser(), args.run and str(args.run.expanduser().resolve())
        design = Design(source, args.speakers, args.rounds, args.audience, args.seed)
        listed = args.codes and read_code_list(args.codes.expanduser())
        prepare_study(folder, design)
        with open_study(folder) as study:
            if listed:
                study.admit_only(listed)
            note(study.progress())
            yield study
            note(study.progress())
    else:
        from refgame_agents import Zoo
        from refgame_experiments.play.free import FreePlay
        from refgame_experiments.play.partners import Partners

        zoo = Zoo(args.dataset, args.seed or 0, args.preset, args.device, dict(args.overrides))
        yield FreePlay(
            Partners(zoo, args.speakers, args.listeners), args.split, secrets.randbits(48)
        )
