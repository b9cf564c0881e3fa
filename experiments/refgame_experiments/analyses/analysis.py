"""From a run's folder to `RUN/analysis`. A finished part is cached, like any stage."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path

from matplotlib import rcParams

from refgame_env.support import hub
from refgame_env.support.cache import cached, look_up
from refgame_env.support.errors import RefgameError, require_one_of
from refgame_env.support.extras import require_extra
from refgame_env.support.fingerprints import SOURCES, digest
from refgame_env.support.progress import console, note, progress
from refgame_experiments.analyses.conditions import Conditions
from refgame_experiments.analyses.config import PARTS, RATED_PARTS, Analysis, NotApplicable
from refgame_experiments.analyses.publishing import Files, publish
from refgame_experiments.commands.process import tune_process
from refgame_experiments.render.outputs import SavedOutput, read_outputs, render_outputs
from refgame_experiments.render.paths import path_shortener
from refgame_experiments.run import Run
from refgame_experiments.runs.flags import flags
from refgame_experiments.runs.folder import ANALYSIS, H0, RESULTS, prepare_folder
from refgame_experiments.runs.records import ROUNDS

_OPTIONS = {"bertscore": "--bertscore", "grid": "--grid"} | dict.fromkeys(RATED_PARTS, "--aoa FILE")
_MANY_PARTS, _LARGE_RUN_BYTES = 8, 10_000_000


def analyze(folder: Path | str, options: Analysis | None = None) -> list[SavedOutput]:
    """Write `folder/analysis`, and return the outputs that were asked for, as its index has them.

    The last is `skipped`, if any part is missing from the folder.
    """
    options = options or Analysis()
    require_extra("analyze", "analysis", "pycocoevalcap", "simplemma", "sklearn", "textblob")
    if "bertscore" in options.parts:
        require_extra("BERTScore", "bertscore", "bert_score", "transformers")
    if options.device not in ("auto", "cpu"):
        from refgame_env.support.devices import resolve_device  # imports torch

        resolve_device(options.device)
    run = Run(folder, options.device)
    maker = _Maker(run, options)
    prepare_folder(run.folder)
    read_outputs(run.folder / ANALYSIS)  # a damaged index should fail now

    made: dict[str, Files] = {}
    reasons = {part: f"it needs {flag}" for part, flag in _OPTIONS.items() if not options.only}
    # BERTScore first, so that a model that cannot be had wastes no time.
    if "bertscore" in options.parts:
        maker.prepare("bertscore")
    _prepare_side_by_side(run, options, maker.lacking())
    for part in options.parts:
        try:
            made[part] = maker.files(part)
        except NotApplicable as reason:
            reasons[part] = str(reason)
            note(f"skipped {part}: {reason}")
    return publish(run, {part: made[part] for part in PARTS if part in made}, reasons)


def _prepare_side_by_side(run: Run, options: Analysis, parts: list[str]) -> None:
    """Most parts can use only one core, so two processes cache a large run's, one from each end."""
    if len(parts) < _MANY_PARTS or (run.folder / ROUNDS).stat().st_size < _LARGE_RUN_BYTES:
        return
    import joblib

    threads = int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or joblib.cpu_count(True))
    if threads < 2:
        return
    jobs = (
        joblib.delayed(_prepare)(run.folder.absolute(), options, p) for p in (parts, parts[::-1])
    )
    with (
        progress(f"making {len(parts)} parts in two processes", None),
        joblib.parallel_config("loky", n_jobs=2, inner_max_num_threads=threads // 2),
    ):
        joblib.Parallel()(jobs)


def _prepare(folder: Path, options: Analysis, parts: list[str]) -> None:
    tune_process()
    console.quiet = True  # two processes' bars would overwrite each other
    maker = _Maker(Run(folder, options.device), options)
    for part in parts:
        maker.prepare(part)


class _Maker:
    def __init__(self, run: Run, options: Analysis) -> None:
        self._run, self._options = run, options
        speakers = dict.fromkeys([*run.speakers, *run.speakers.values(), Analysis.speaker])
        require_one_of("speaker", options.speaker, speakers)
        self._ratings: Mapping[str, float] = {}
        if options.aoa:
            from refgame_experiments.analyses.ratings import read_ratings

            self._ratings = read_ratings(options.aoa)

    def files(self, part: str) -> Files:
        return cached("analysis", self._key(part), lambda: self._make(part))

    def prepare(self, part: str) -> None:
        """Put a part in the cache, if it can be cached and made. `files` says why not."""
        if self._key(part):
            with suppress(NotApplicable):
                self.files(part)

    def lacking(self) -> list[str]:
        """The parts that the cache could hold, and does not."""
        keys = {part: self._key(part) for part in self._options.parts}
        return [part for part, key in keys.items() if key and look_up("analysis", key) is None]

    def _make(self, part: str) -> dict[str, bytes]:
        # Only now, as their libraries are slow to import.
        module = import_module(f"{__package__}.{PARTS[part]}")
        outputs = getattr(module, part)(self._conditions)
        results = self._run.results
        speakers = [self._conditions.label] if part.startswith("figure") else None
        # They are drawn into figures, where the report could not shorten a path.
        sentences = list(map(path_shortener(results), flags(results, speakers)))
        named = {
            f"{part}-{suffix}" if suffix else part: output.flagged(sentences)
            for suffix, output in outputs.items()
        }
        return render_outputs(named)

    @cached_property
    def _conditions(self) -> Conditions:
        return Conditions(self._run, self._options, self._ratings, self._dataset_problem)

    @cached_property
    def _dataset_problem(self) -> str | None:
        try:
            _ = self._run.dataset
        except RefgameError as error:  # the parts that need it will say so
            return str(error).partition("\n")[0]
        return None

    def _key(self, part: str) -> str | None:
        """None, so that nothing is cached, if a plug-in or a local model may change the part."""
        options, model = self._options, self._options.bertscore_model
        if options.run_plugins or (part == "bertscore" and Path(model).exists()):
            return None
        weights = part == "bertscore" and (model, hub.revision(model))
        own = {"bertscore": weights, "figure2": options.probe_rounds}
        return digest(part, self._inputs, own.get(part), part in RATED_PARTS and self._ratings)

    @cached_property
    def _inputs(self) -> str:
        """Covers the run, the dataset, the shared options, matplotlibrc, and all of our code."""
        contents = hashlib.sha256(b"".join(SOURCES[module].text for module in sorted(SOURCES)))
        for name in RESULTS, ROUNDS, H0:
            if (path := self._run.folder / name).exists():
                with path.open("rb") as file:
                    contents.update(hashlib.file_digest(file, "sha256").digest())
        data = self._dataset_problem or dict(self._run.dataset.fingerprints)
        style = {name: str(rcParams[name]) for name in rcParams if name != "backend"}
        shared = self._options.speaker, self._options.sample, self._options.play
        return digest(contents.hexdigest(), data, shared, style)
