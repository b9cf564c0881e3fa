"""A saved agent: a folder with `agent.json` and `weights.safetensors`, and no pickle.

It holds the agent's name, options and settings, and the weights of each stage of its training.
Loading builds the same class again, and each stage finds its weights there.
"""

import hashlib
import inspect
import os
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec
import numpy as np
import safetensors.numpy

from refgame_agents.loading.catalog import LISTENERS, SPEAKERS
from refgame_agents.settings import flatten
from refgame_env.data.dataset import Dataset
from refgame_env.support.cache import Arrays
from refgame_env.support.errors import RefgameError
from refgame_env.support.fingerprints import digest

if TYPE_CHECKING:
    from refgame_agents.kit import Kit
    from refgame_agents.loading.loader import AgentSpec

FORMAT = 1
DESCRIPTION, WEIGHTS = "agent.json", "weights.safetensors"


class Description(msgspec.Struct, kw_only=True):
    """What `agent.json` holds."""

    format: int
    refgame: str
    role: Literal["speaker", "listener"]
    name: str
    options: dict[str, Any]
    files: list[str]
    """The options that name files, of which the folder has copies."""
    audience: str | None
    listener: str | None
    """The listener that a speaker was made for, as the names of its stages have it."""
    seed: int
    settings: dict[str, Any]
    dataset: dict[str, Any]
    choices_seen: dict[str, int]
    stages: dict[str, Any]
    weights_sha256: str


class SavedAgent:
    """The agent in `folder`, read and checked against its checksum."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            text, weights = (folder / DESCRIPTION).read_bytes(), (folder / WEIGHTS).read_bytes()
            if msgspec.json.decode(text, type=dict)["format"] != FORMAT:
                raise RefgameError(
                    f"{folder} is not in format {FORMAT}; upgrade refgame to load it"
                )
            self.description = about = msgspec.json.decode(text, type=Description)
            copies = {name: folder / Path(str(about.options[name])).name for name in about.files}
            self.checksum = _sha256(b"".join([text, *map(Path.read_bytes, copies.values())]))
        except KeyError as error:
            raise RefgameError(f"{folder / DESCRIPTION} is damaged: it lacks {error}") from None
        except (OSError, msgspec.DecodeError) as error:
            raise RefgameError(f"the saved agent in {folder} is damaged: {error}") from None
        if _sha256(weights) != about.weights_sha256:
            raise RefgameError(f"{folder / WEIGHTS} is damaged, or belongs to another agent")
        self.options = about.options | {name: str(path) for name, path in copies.items()}
        self._weights = safetensors.numpy.load(weights)

    def weights_of(self, stage: str) -> Arrays:
        found = {
            name.rpartition("/")[2]: values
            for name, values in self._weights.items()
            if name.rpartition("/")[0] == stage
        }
        if not found:
            raise RefgameError(f"these options need a {stage!r}, which {self.folder} does not hold")
        return found

    def require_readable(self, dataset: Dataset) -> None:
        """Token ids and picture indices mean nothing in another dataset."""
        then, now = self.description.dataset, _describe(dataset)
        for aspect in "domains", "candidates", "training rounds", "pictures", "encoder", "features":
            if then.get(aspect) != now[aspect] and not _are_close(then.get(aspect), now[aspect]):
                raise RefgameError(
                    f"{self.folder} was trained on {then.get('name')}, and cannot read this "
                    f"dataset, which differs in its {aspect}"
                )


def find_saved(name: str) -> SavedAgent | None:
    """The agent that `name` is the folder of, unless it is a built-in's name."""
    try:
        folder = Path(name).expanduser()
        has_a_part = (folder / DESCRIPTION).is_file() or (folder / WEIGHTS).is_file()
        is_saved = has_a_part and name not in SPEAKERS | LISTENERS
    except (OSError, RuntimeError):  # not a name that a folder can have
        return None
    return SavedAgent(folder) if is_saved else None


def require_as_trained(kit: "Kit", *options: str) -> None:
    """Refuse a change to those of a saved agent's `options` that decided its weights."""
    if kit.agent and (saved := kit.agent.saved):
        for option in options:
            if kit.agent.given_options.get(option) != saved.options.get(option):
                raise RefgameError(f"{saved.folder} is already trained, so its {option} is fixed")


def save_agent(agent: Any, folder: Path) -> None:
    kit: Kit = agent.kit
    spec = kit.agent
    if spec is None or spec.cls is not type(agent) or not spec.is_built_in:
        raise RefgameError("only built-in agents can be saved; a plug-in keeps its own weights")
    if any(a.given_options.get("url") for a in (spec, *_agents_within(spec))):
        raise RefgameError("an agent behind a server has nothing here to save")
    if getattr(agent, "oracle", False):
        raise RefgameError(f"{spec.name} is an oracle, which needs more than it has learned")
    role, names = ("speaker", SPEAKERS) if hasattr(agent, "speak") else ("listener", LISTENERS)
    place = f"{spec.cls.__module__}:{spec.cls.__name__}"
    options, files = _options_of(spec)
    weights = safetensors.numpy.save(
        {
            f"{stage}/{name}": (values.float() if values.is_floating_point() else values)
            .contiguous()
            .numpy(force=True)
            for stage, net in kit.networks.items()
            for name, values in net.state_dict().items()
        }
    )
    seen: Mapping[str, int] = (role == "speaker" and spec.choices_seen_by(agent)) or {}
    description = Description(
        format=FORMAT,
        refgame=version("refgame"),
        role=role,  # type: ignore[arg-type]
        name=next(name for name, target in names.items() if target == place),
        options=options | {name: name + path.suffix for name, path in files.items()},
        files=list(files),
        audience=kit.audience,
        listener=getattr(kit, "listener_name", None),
        seed=kit.seed,
        settings=flatten(kit.settings),
        dataset=_describe(kit.workbench.dataset),
        choices_seen={split: count for split, count in seen.items() if split != "playing"},
        stages=kit.stages,
        weights_sha256=_sha256(weights),
    )
    text = msgspec.json.format(msgspec.json.encode(description), indent=1) + b"\n"
    contents = {name + path.suffix: path.read_bytes() for name, path in files.items()}
    _write(folder, contents | {WEIGHTS: weights, DESCRIPTION: text})


def _agents_within(spec: "AgentSpec[Any]") -> Iterator["AgentSpec[Any]"]:
    for inner in spec.inner_agents:
        yield inner
        yield from _agents_within(inner)


def _options_of(spec: "AgentSpec[Any]") -> tuple[dict[str, Any], dict[str, Path]]:
    """All its options, and those of them that name files.

    Defaults are written out, since a later release may change them.
    """
    parameters = inspect.signature(spec.cls).parameters.values()
    options = {p.name: p.default for p in parameters if isinstance(p.default, int | float | str)}
    options |= spec.given_options
    for inner in _agents_within(spec):
        if inner.saved:
            raise RefgameError(f"to be saved, {spec.name} cannot build on a saved agent")
        for name in inner.cls.file_options:
            if inner.options.get(name):
                raise RefgameError(
                    f"to be saved within {spec.short_name}, {inner.short_name} cannot take a file "
                    f"as its {name}"
                )
    for name, value in options.items():
        if isinstance(value, type):
            raise RefgameError(f"to be saved, {spec.name} needs a built-in's name as its {name}")
        options[name] = str(value) if isinstance(value, str | os.PathLike) else value
    paths = {k: v for k, v in options.items() if isinstance(v, str) and k in spec.cls.file_options}
    return options, {name: Path(path).expanduser() for name, path in paths.items()}


def _describe(dataset: Dataset) -> dict[str, Any]:
    rounds, gallery = dataset.split("train"), dataset.gallery
    training = rounds.images.tolist(), rounds.target.tolist(), list(dataset.utterances[rounds.ids])
    # Features that no encoder makes are compared by a few sums, as rounding differs by machine.
    parts = [] if gallery.encoder else np.array_split(gallery.features, min(4, len(gallery)))
    return {
        "name": Path(dataset.name).name,
        "domains": list(dataset.domains),
        "candidates": dataset.candidate_count,
        "training rounds": digest(training),
        "pictures": digest(gallery.ids.tolist()),
        "encoder": gallery.encoder,
        "features": [float(np.abs(part).sum(dtype=np.float64)) for part in parts],
    }


def _are_close(then: Any, now: Any) -> bool:
    are_numbers = all(isinstance(v, list) and all(type(x) is float for x in v) for v in (then, now))
    return are_numbers and len(then) == len(now) and np.allclose(then, now, rtol=1e-4)


def _write(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Adds the files that the folder lacks, in order, unless any that it has is different."""
    try:
        present = [name for name in contents if (folder / name).exists()]
        different = [name for name in present if (folder / name).read_bytes() != contents[name]]
        if DESCRIPTION in different:
            raise RefgameError(f"{folder} holds another saved agent; remove it, or name a new one")
        if different:
            raise RefgameError(f"saving would overwrite {folder / different[0]}; name a new folder")
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in contents.items():
            if name not in present:
                partial = folder / f".{name}.partial"
                partial.write_bytes(content)
                partial.replace(folder / name)
    except OSError as error:
        raise RefgameError(f"cannot save to {folder}: {error.strerror or error}") from error


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
