"""A stage of training: its cache key, its randomness, and the one way to load or run it."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

import msgspec
import torch
from torch import nn

from refgame_env.game.randomness import derive_seed
from refgame_env.support.cache import cached
from refgame_env.support.errors import RefgameError
from refgame_env.support.fingerprints import SOURCES, code_digest, digest

if TYPE_CHECKING:
    from refgame_agents.kit import Kit

Net = TypeVar("Net", bound=nn.Module)


class Curve(TypedDict):
    """Each epoch's mean loss and validation `measure`, and the epoch kept, from 0.

    `validation` is empty where it would have cost a listener's choices.
    """

    loss: list[float]
    validation: list[float]
    measure: str
    chosen_epoch: int


class Stage(TypedDict):
    """How a network was trained, which may have been on another machine."""

    device: str
    precision: str
    curve: Curve | None


def stage_key(kit: "Kit", module: str, *inputs: object) -> str | None:
    """Covers `module` and all that it imports, the JSON-like `inputs`, the data and the seed.

    A plug-in can change anything that its kit gave it. So its keys also cover its own code and
    every setting, and without a fingerprint they are None. So are a saved agent's.
    """
    if kit.saved:
        return None
    if kit.plug_in:
        if kit.plug_in.key is None:
            return None
        inputs = *inputs, kit.plug_in.key, kit.settings
    return digest(
        code_digest(module if module in SOURCES else type(kit).__module__),
        msgspec.to_builtins(inputs),
        dict(kit.workbench.dataset.fingerprints),
        kit.seed,
        kit.settings.projection,
        kit.settings.precision in ("mixed", "bfloat16"),
    )


@torch.inference_mode(False)  # a plug-in may first ask for a network from within that mode
def load_or_train(
    kit: "Kit", name: str, key: str | None, make: Callable[[], Net], train: Callable[[Net], Any]
) -> Net:
    """The network `make()` after `train(net)`, frozen, from the cache if it holds `key`.

    `name`, such as "listener/food", seeds the training. `train` may return a `Curve`. Cached or
    not, the kit ends up with the same count of choices and the same record of stages.
    """
    bench, seen_before = kit.workbench, kit.choices_seen.copy()

    def build() -> dict[str, Any]:
        with seeded(kit, name):
            net = make().to(bench.device)
            curve: Any = train(net)
        kit.stages[name] = Stage(
            device=str(bench.device),
            precision="bfloat16" if bench.trains_in_bfloat16 else "float32",
            curve=curve if isinstance(curve, dict) and "chosen_epoch" in curve else None,  # type: ignore[typeddict-item]
        )
        return {
            "weights": {part: values.cpu().numpy() for part, values in net.state_dict().items()},
            "choices": dict(kit.choices_seen - seen_before),
            "simulators": sorted(kit.simulators_counted),
            "stages": kit.stages,
        }

    if kit.saved:
        weights = kit.saved.weights_of(name)
        # Named for the folder, or they would replace the run's own stages in its results.
        folder, stages = kit.saved.folder.name, kit.saved.description.stages
        kit.stages.update({f"{stage} ({folder})": stages[stage] for stage in stages})
    else:
        trained = cached(name.partition("/")[0], key, build)
        weights = trained["weights"]
        kit.count_choices(seen_before + Counter(trained["choices"]) - kit.choices_seen)
        kit.simulators_counted.update(trained["simulators"])
        kit.stages.update(trained["stages"])
    with seeded(kit, name):
        net = kit.networks[name] = make()
    try:
        net.load_state_dict({part: torch.tensor(values) for part, values in weights.items()})
    except RuntimeError as error:
        raise RefgameError(f"the weights of {name!r} do not fit its settings: {error}") from None
    return net.to(bench.device, bench.dtype).eval().requires_grad_(False)


@contextmanager
def seeded(kit: "Kit", name: str) -> Iterator[None]:
    """Lend torch's generators to initialisation and dropout, and hand them back unchanged."""
    device = kit.workbench.device
    devices = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(devices, device_type=device.type), torch.enable_grad():
        seed_all = torch.manual_seed if devices else torch.default_generator.manual_seed
        seed_all(derive_seed(kit.seed, name))
        yield
