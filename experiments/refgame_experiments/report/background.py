"""What a reader needs beside the figures: who played, what the terms mean, and how to repeat it."""

import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

from refgame_agents.loading.names import parse_name
from refgame_experiments.config import Benchmark
from refgame_experiments.render import glossary
from refgame_experiments.render.paths import map_texts
from refgame_experiments.run import Run

_NOT_BUILT_IN = "A plug-in or a saved agent, and not one of refgame's own."


def agents(run: Run) -> dict[str, dict[str, str]]:
    """By role and label, what each of the run's agents does."""

    def described(label: str, name: str, known: Mapping[str, str]) -> str:
        source, options = parse_name(name)
        changed = " Its options may change that." * bool(
            source in known and options.keys() - {"seed"}
        )
        return f"{name}. " * (label != name) + known.get(source, _NOT_BUILT_IN) + changed

    transfer = [name for name in run.config.transfer or () if name != "none"]
    listeners = [run.results["benchmark"]["listener"], *transfer]
    return {
        "Speakers": {
            label: described(label, name, glossary.SPEAKERS) for label, name in run.speakers.items()
        },
        "Listeners": {name: described(name, name, glossary.LISTENERS) for name in listeners},
    }


def terms(text: str) -> dict[str, str]:
    """The meaning of each term that `text` uses."""
    return {
        name: meaning
        for name, (pattern, meaning) in glossary.TERMS.items()
        if re.search(rf"\b(?:{pattern})(?!\w)", text, re.IGNORECASE)
    }


def below_chance(results: Mapping[str, Any]) -> str:
    """The likely reason, if the run is on unseen targets and a speaker scores below chance."""
    means = [(own["ind"] or own["overall"])["mean"] for own in results["summary"].values()]
    is_unseen = results["benchmark"]["split"] == "test_unseen"
    return glossary.BELOW_CHANCE if is_unseen and min(means) < 100 / results["candidates"] else ""


def provenance(results: Mapping[str, Any]) -> dict[str, str]:
    precision = results["settings"]["precision"]
    trained = "bfloat16" if results["trained_in_bfloat16"] else "float32"
    if "stages" in results:  # cached networks may have been trained on several machines
        trained = ", ".join(sorted({stage["precision"] for stage in results["stages"]}))
    return {
        "Device": results["device"],
        "Training precision": trained or "no network was trained",
        "Playing precision": "float32" if precision == "mixed" else precision,
    }


def command(results: Mapping[str, Any], shorten: Callable[[str], str]) -> str:
    """What plays the run again, given what its `results.json` holds."""
    words, defaults = ["refgame", "benchmark"], asdict(Benchmark()) | {"dataset": None}
    if "people" in results:  # recorded games have other speakers by default
        del defaults["speakers"]
    for name, given in results["benchmark"].items():
        flag, value = f"--{name.replace('_', '-')}", map_texts(shorten, given)
        if map_texts(str, given) == map_texts(str, defaults.get(name)):  # tuples become lists
            continue
        if name == "dataset" and value != given:  # a folder may have a built-in's name
            value = f"./{value}"
        if isinstance(value, dict):
            words += [word for pair in value.items() for word in ("--set", "{}={}".format(*pair))]
        elif isinstance(value, list):
            words += [flag, ",".join(value) or "none"]
        else:
            words += [flag] if value is True else [flag, str(value)]
    return shlex.join(words)
