"""Section 4: fine-grained domains, clustered by their vocabulary."""

from collections import Counter
from itertools import combinations, cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.cluster import hierarchy
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.metrics import adjusted_rand_score

from refgame_experiments.analyses.conditions import Conditions
from refgame_experiments.analyses.config import NotApplicable
from refgame_experiments.analyses.frames import groups
from refgame_experiments.analyses.words import words_of
from refgame_experiments.render.outputs import Outputs, Plot
from refgame_experiments.render.plotting import literal, panels
from refgame_experiments.table import Table

_MOST_GROUPS = 36


def clusters(given: Conditions) -> Outputs:
    return vocabulary_clusters(given.corpus)


def fine_domains(corpus: pd.DataFrame) -> pd.Series:
    """A number for each round, shared by a domain's rounds whose candidates overlap.

    Three shared pictures link two rounds: PhotoBook's fine-grained domains share up to two. With
    few candidates, or too many to list their triples, one does.
    """
    rounds = list(zip(corpus["domain"].tolist(), corpus["candidates"], strict=True))
    shared = 3 if 6 <= len(rounds[0][1]) <= 10 else 1
    linked = hierarchy.DisjointSet(dict.fromkeys(rounds))
    first_with: dict[object, object] = {}
    for domain, candidates in list(linked):
        for pictures in combinations(candidates, shared):
            other = first_with.setdefault((domain, pictures), (domain, candidates))
            linked.merge((domain, candidates), other)
    return pd.Series(pd.factorize(pd.Series([linked[r] for r in rounds]))[0], corpus.index)


def vocabulary_clusters(corpus: pd.DataFrame) -> Outputs:
    fine, kind = fine_domains(corpus), "groups of pictures that are shown together"
    is_scattered = fine.value_counts(normalize=True).head(_MOST_GROUPS).sum() < 0.5
    if is_scattered or fine.nunique() == corpus["domain"].nunique():
        fine, kind = corpus["domain"], "domains, as their pictures form no finer groups"
    members = corpus.groupby(fine)
    largest = members.size().nlargest(_MOST_GROUPS).index.sort_values()
    rounds = {group: members.get_group(group) for group in largest}
    counts = pd.DataFrame({g: _content_words(said) for g, said in rounds.items()}).fillna(0).T
    counts = counts[counts.sum(axis=1) > 0]
    if len(counts) < 3:
        raise NotApplicable("the pictures fall into fewer than three groups")
    shares = counts.div(counts.sum(axis=1), axis=0)
    domains = [rounds[group]["domain"].iloc[0] for group in shares.index]
    marks = [", ".join(row.nlargest(2).index) for _, row in (shares - shares.mean()).iterrows()]

    tree = hierarchy.linkage(shares.to_numpy(), "ward", optimal_ordering=True)
    names = sorted(set(domains))
    cut = hierarchy.fcluster(tree, len(names), "maxclust")
    order = hierarchy.leaves_list(tree)
    chosen = f"The {len(shares)} largest of {members.ngroups:,}" * (members.ngroups > len(shares))
    note = (
        f"{chosen or len(shares)} {kind}, "
        "each named by its most distinctive words. Ward's method on the relative "
        "frequencies of people's words in all splits, without English stop words."
    )
    if 1 < len(names) < len(shares):
        note += (
            f" Cut into {len(names)} clusters, the tree agrees with the dataset's domains with an "
            f"adjusted Rand index of {adjusted_rand_score(domains, cut):.2f}."
        )
    title = "Section 4: fine-grained domains, clustered by vocabulary"
    plot = Plot(title, _draw(tree, marks, domains), note)
    sizes = [len(rounds[group]) for group in shares.index]
    rows = [[marks[n], domains[n], str(cut[n]), f"{sizes[n]:,}"] for n in order]
    header = ["Group", "Domain", "Cluster", "Utterances"]
    return {"": plot, "values": Table(f"{plot.title}, in numbers", header, rows, note, 2)}


def _draw(tree: NDArray[np.float64], marks: list[str], domains: list[str]) -> Figure:
    figure, [axes] = panels(size=(6, 0.18 * len(marks) + 1.1))
    drawn = hierarchy.dendrogram(tree, no_plot=True)
    for places, heights in zip(drawn["icoord"], drawn["dcoord"], strict=True):
        axes.plot(heights, np.array(places) / 10 - 0.5, color="#555555", linewidth=1)
    leaves = pd.DataFrame({"mark": marks, "domain": domains}).iloc[drawn["leaves"]].reset_index()
    dots = {
        literal(domain): axes.scatter([0] * len(rows), rows.index, 36, marker=marker, zorder=3)
        for (domain, rows), marker in zip(groups(leaves, "domain").items(), cycle("osD^v"))
    }
    figure.legend(dots.values(), dots, title="Domain", loc="outside right center", frameon=False)
    axes.set_yticks(leaves.index, leaves["mark"], fontsize=9)
    axes.set(xlabel="Ward's distance", ylim=(len(leaves) - 0.4, -0.6))
    axes.margins(x=0.025)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(False)
    return figure


def _content_words(said: pd.DataFrame) -> Counter[str]:
    words = (word for text in said["utterance"].tolist() for word in words_of(text))
    return Counter(word for word in words if word.isalpha() and word not in ENGLISH_STOP_WORDS)
