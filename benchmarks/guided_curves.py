"""Plot `guided`'s success against naturalness and against choices seen, beside other speakers."""

from typing import Any

from common import panels, parser, save

from refgame_env import load_dataset
from refgame_experiments.benchmark import run_benchmark
from refgame_experiments.config import Benchmark

GUIDANCE = (0, 2, 4, 8, 12, 24, 48)
PERPLEXITY_TICKS = (5, 10, 20, 50, 100, 200)


def main() -> None:
    arguments = parser(__doc__, limit=1000)
    arguments.add_argument("--budgets", type=float, nargs="+", default=[1 / 32, 1 / 8, 1, 8])
    others = ["human", "baseline", "audience-aware", "rsa", "rerank", "ppo", "lookup"]
    arguments.add_argument("--others", nargs="+", default=others)
    args = arguments.parse_args()

    training_rounds = len(load_dataset(args.dataset).split("train"))
    by_guidance = {f"guided[guidance={weight}]": weight for weight in GUIDANCE}
    by_budget = [f"guided[choices={round(share * training_rounds)}]" for share in args.budgets]
    config = Benchmark(
        args.dataset,
        [*args.others, *by_guidance, *by_budget],
        preset=args.preset,
        seeds=args.seeds,
        split=args.split,
        limit=args.limit,
        drift=True,
        clip_rounds=0,
    )
    summary = run_benchmark(config, args.out / "guided-curves")["summary"]

    def place(speaker: str) -> dict[str, Any]:
        figures = summary[speaker]
        return {
            "bystander": figures["drift"]["bystander"]["mean"],
            "perplexity": figures["drift"]["perplexity"]["mean"],
            "choices": figures["choices_seen"].get("train", 0),
            "ood": figures["ood"]["mean"],
        }

    figure, all_axes = panels(3)
    labels = {
        "bystander": "Bystander's accuracy (%)",
        "perplexity": "Perplexity",
        "choices": "Choices seen on training rounds",
    }
    for axes, (measure, label) in zip(all_axes, labels.items(), strict=True):
        curve = {name: place(name) for name in (by_budget if measure == "choices" else by_guidance)}
        xs, ys = ([point[key] for point in curve.values()] for key in (measure, "ood"))
        axes.plot(xs, ys, "o-", color="black", markersize=4, label="guided")
        for name, x, y in zip(curve, xs, ys, strict=True):
            if name in by_guidance:
                offset = 7, 4 if by_guidance[name] == max(GUIDANCE) else -3
                axes.annotate(
                    str(by_guidance[name]), (x, y), offset, textcoords="offset points", size=8
                )
        for name, marker in zip(args.others, "*sD^vPX" * 9, strict=False):
            axes.plot(
                place(name)[measure],
                place(name)["ood"],
                marker,
                markersize=7,
                alpha=0.85,
                label=name,
            )
        axes.set_xlabel(label)
    all_axes[0].set_ylabel("Out-of-domain accuracy (%)")
    all_axes[1].set_xscale("log")
    all_axes[1].set_xticks(PERPLEXITY_TICKS, map(str, PERPLEXITY_TICKS))
    all_axes[1].minorticks_off()
    all_axes[2].set_xscale("symlog", linthresh=1000, linscale=0.5)
    all_axes[2].set_xticks([0, 1e3, 1e4, 1e5], ["0", "1,000", "10,000", "100,000"])
    all_axes[2].set_xlim(left=-300)
    all_axes[2].legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    save(figure, args.out / "guided-curves.png")


if __name__ == "__main__":
    main()
