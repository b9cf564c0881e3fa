"""Plot success on new photos against choices seen, the listener's vocabulary and rounds played."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from common import panels, parser, save
from matplotlib.axes import Axes

from refgame_experiments.benchmark import run_benchmark
from refgame_experiments.config import Benchmark
from refgame_experiments.render.plotting import COLOURS
from refgame_experiments.run import Run
from refgame_experiments.table import Table

CONTROLS = Path(__file__).with_name("novel_controls.py")
COMMON_WORDS, TOLD_DOMAIN = (
    f"common-words={CONTROLS}:CommonWords",
    f"told-domain={CONTROLS}:ToldDomain",
)
UNADAPTED = ["common-words", "baseline", "human"]
TRANSFER = "guided, heard by another seed"
COLOUR_OF = dict(zip(["guided", *UNADAPTED, TRANSFER, "online"], COLOURS, strict=False))
WINDOWS = (0, 30, 60, 120, 250, 500)

Curves = dict[str, dict[int, float]]


def ood(figures: dict[str, Any]) -> float:
    return figures["ood"]["mean"]


def by_choices(config: Benchmark, budgets: list[int], out: Path) -> Curves:
    names = {0: "told-domain"} | {budget: f"guided[choices={budget}]" for budget in budgets}
    speakers = ["human", "baseline", COMMON_WORDS, TOLD_DOMAIN, *map(names.get, budgets)]
    summary = run_benchmark(replace(config, speakers=speakers), out / "choices")["summary"]
    return {
        "guided": {x: ood(summary[name]) for x, name in names.items()},
        TRANSFER: {x: ood(summary[name]["transfer"]["another seed"]) for x, name in names.items()},
    } | {name: dict.fromkeys(names, ood(summary[name])) for name in UNADAPTED}


def by_words(config: Benchmark, sizes: list[int], out: Path) -> Curves:
    speakers = ["guided", COMMON_WORDS, "baseline", "human"]
    curves: Curves = {}
    for size in sizes:
        own = replace(config, speakers=speakers, listener=f"lay[words={size}]", transfer=["none"])
        for name, figures in run_benchmark(own, out / f"words-{size}")["summary"].items():
            curves.setdefault(name, {})[size] = ood(figures)
    return curves


def by_round(run: Run) -> Curves:
    """Pooled over the rounds from the window before to each of `WINDOWS`."""
    rounds = run.rounds[run.rounds["speaker"] == "online"]
    played = 1 + rounds.groupby(["seed", "listener"], observed=True).cumcount()
    window = pd.cut(played, WINDOWS, labels=WINDOWS[1:])
    success = 100 * rounds[~rounds["inside"]].groupby(window, observed=True)["correct"].mean()
    return {"online": success.to_dict()}


def draw(axes: Axes, label: str, curves: Curves) -> None:
    xs = list(next(iter(curves.values())))
    for name, curve in curves.items():
        style = "-" if len(set(curve.values())) == 1 else "o-"
        axes.plot(list(curve.values()), style, color=COLOUR_OF[name], markersize=4, label=name)
    axes.set_xticks(range(len(xs)), [f"{x:,}" for x in xs])
    axes.set_xlabel(label)
    rows = [[name, *(f"{y:.1f}" for y in curve.values())] for name, curve in curves.items()]
    print(Table(label, ["Speaker", *map(str, xs)], rows).markdown())


def main() -> None:
    arguments = parser(__doc__, limit=200)
    arguments.set_defaults(dataset="photobook-novel", split="test_unseen")
    arguments.add_argument("--budgets", type=int, nargs="+", default=[125, 500, 2000, 8000])
    arguments.add_argument("--words", type=int, nargs="+", default=[25, 50, 100, 200, 400])
    arguments.add_argument("--online", type=Path, help="a run with `online`, for a third panel")
    args = arguments.parse_args()

    config = Benchmark(
        args.dataset, preset=args.preset, seeds=args.seeds, split=args.split, limit=args.limit
    )
    config, out = replace(config, listener="lay"), args.out / "novel-curves"
    plots = {
        "Choices seen": by_choices(config, args.budgets, out),
        "Words that the listener knows": by_words(config, args.words, out),
    }
    if args.online:
        plots["Rounds played, to the end of each window"] = by_round(Run(args.online))
    figure, all_axes = panels(len(plots))
    for axes, (label, curves) in zip(all_axes, plots.items(), strict=True):
        draw(axes, label, curves)
    all_axes[0].set_ylabel("Out-of-domain accuracy (%)")
    lines = {line.get_label(): line for axes in all_axes for line in axes.lines}
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=6, frameon=False)
    save(figure, args.out / "novel-curves.png")


if __name__ == "__main__":
    main()
