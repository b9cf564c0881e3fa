"""The poster's experiment: train what is lacking, play the test games, save it all."""

from pathlib import Path
from time import perf_counter
from typing import Any

import msgspec

from refgame_agents.pragmatic.presets import PRESETS
from refgame_agents.settings import override
from refgame_env.support.errors import require_integer, require_one_of
from refgame_experiments.pragmatics.conditions import conditions
from refgame_experiments.pragmatics.config import DA, TEACHERS, Pragmatics
from refgame_experiments.pragmatics.lab import Lab
from refgame_experiments.pragmatics.playing import play_seed
from refgame_experiments.pragmatics.plots import plots
from refgame_experiments.pragmatics.probes import domain_words
from refgame_experiments.pragmatics.summary import Summary, summarize
from refgame_experiments.pragmatics.tables import tables
from refgame_experiments.pragmatics.worlds import TEST, FileWorld, GeneratedWorld
from refgame_experiments.render.outputs import save_outputs
from refgame_experiments.run import FORMAT
from refgame_experiments.runs.files import provenance, save_tables
from refgame_experiments.runs.folder import RESULTS, prepare_folder, publishing
from refgame_experiments.runs.records import ROUNDS, read_records


def open_lab(config: Pragmatics) -> Lab:
    """Checks `config`, and trains nothing yet."""
    require_one_of("preset", config.preset, PRESETS)
    for name, least in ("seeds", 1), ("first_seed", 0), ("clip_seeds", 0):
        require_integer(f"--{name.replace('_', '-')}", getattr(config, name), least)
    for name in config.teachers if config.listeners is None else config.listeners or [""]:
        require_one_of("listener", name, TEACHERS)
    settings = override(PRESETS[config.preset], config.overrides)
    world = (
        GeneratedWorld(settings)
        if config.files is None
        else FileWorld(settings, Path(config.files))
    )
    return Lab(world, settings, config.clip_model, config.device)


def run_pragmatics(config: Pragmatics, out: Path | str) -> Summary:
    """Write a run into the folder `out`."""
    started, out, lab = perf_counter(), Path(out).expanduser(), open_lab(config)
    prepare_folder(out)
    dataset, teachers = lab.world.dataset, config.teachers
    if DA in teachers:
        lab.teacher(DA, config.first_seed)  # a model that cannot load fails before any training

    everyone = conditions(lab.settings, len(dataset.split("train")), teachers)
    quick_to_train = [condition for condition in everyone if condition.teacher != DA]
    lines = []
    for number in range(config.seeds):
        speakers = everyone if number < config.clip_seeds else quick_to_train
        records = play_seed(lab, config.first_seed + number, teachers, speakers)
        lines.append(msgspec.json.Encoder().encode_lines(records))

    with publishing(out) as folder:
        (folder / ROUNDS).write_bytes(b"".join(lines))
        summary = summarize(
            read_records(folder / ROUNDS),
            teachers,
            everyone if config.clip_seeds else quick_to_train,
            domain_words(dataset),
            generated=config.files is None,
        )
        results = _describe(config, lab) | {"timings": {"seconds": perf_counter() - started}}
        _save(summary, results, config.clip_model, folder)
    return summary


def _describe(config: Pragmatics, lab: Lab) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "pragmatics": config,
        "settings": lab.settings,
        **provenance(lab.workbench, "transformers"),
        "data_hashes": lab.world.hashes,
        "rounds": len(lab.world.dataset.split(TEST)),
        "vocabulary": len(lab.pieces),
    }


def _save(summary: Summary, results: dict[str, Any], model: str, folder: Path) -> None:
    made = tables(summary, model)
    save_outputs(made | plots(summary), folder)
    save_tables(made.values(), folder, labels=made)
    content = msgspec.json.encode(results | {"summary": summary}, enc_hook=float)  # NumPy floats
    (folder / RESULTS).write_bytes(msgspec.json.format(content, indent=1) + b"\n")
