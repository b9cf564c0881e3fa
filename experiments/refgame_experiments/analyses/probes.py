"""Figure 2: what a linear classifier can read from h0 as it is steered."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from refgame_experiments import statistics
from refgame_experiments.analyses import curves
from refgame_experiments.analyses.cells import noted
from refgame_experiments.analyses.conditions import Conditions
from refgame_experiments.analyses.config import NotApplicable
from refgame_experiments.analyses.frames import groups, require_monitored, shuffled
from refgame_experiments.render.outputs import Outputs, Plot
from refgame_experiments.render.plotting import legend_above, panels
from refgame_experiments.runs import paper

_TRAINING_SHARE = 0.7
# The column to predict, and whether the probe is trained afresh at each step.
_PROBES = {
    "Image domain": ("domain", False),
    "Listener domain": ("listener", True),
    "Image domain, retrained": ("domain", True),
}


def figure2(given: Conditions) -> Outputs:
    rounds, note = given.studied
    rounds = require_monitored(rounds)
    if limit := given.options.probe_rounds:
        rounds, note = given.gather_h0(given.speaker, limit)
    return noted(probing(rounds, paper.PROBES if given.studies_the_papers_speaker else ""), note)


def probing(rounds: pd.DataFrame, remark: str = "") -> Outputs:
    states = _states(rounds)
    classes = states[["domain", "listener"]].nunique()
    if classes["domain"] < 2:
        raise NotApplicable("the rounds have one domain, so there is nothing to predict")
    probes = {name: probe for name, probe in _PROBES.items() if classes[probe[0]] > 1}
    tested = curves.by_step(states[~states["trains"]])
    states = states[states["step"].isin(list(tested))]

    figure, [axes] = panels(size=(5.2, 3.3))
    columns = {}
    for name, (label, is_retrained) in probes.items():
        seeds = groups(states, "seed").values()
        answers = pd.concat([_answers(seed, label, is_retrained) for seed in seeds])
        answers = answers.dropna(subset="right")
        balanced = partial(statistics.percentage, column="right", cells=("seed", label))
        columns[name] = curves.curve(groups(answers, "step"), balanced)
        curves.draw(axes, columns[name], name)
    curves.level(axes, 100 / classes["domain"], "Chance")
    axes.set(ylim=(0, 103), ylabel="Probe's accuracy (%)")
    legend_above(figure, columns=2)
    plot = Plot(
        "Figure 2: probing h0 for the image's domain and the listener's",
        figure,
        f"Logistic regression, trained on {_TRAINING_SHARE:.0%} of the "
        f"{states['round_id'].nunique():,} rounds whose h0 was saved and tested on the others; "
        "each domain weighs the same. The image probe is trained at step 0, unless retrained. "
        f"{curves.SURVIVORS} {curves.BANDS} {remark}".strip(),
    )
    return {"": plot, "values": curves.values_table(plot, tested, columns, digits=1)}


def _states(rounds: pd.DataFrame) -> pd.DataFrame:
    """A row for each saved h0. A round is on one side of the split for all of its listeners."""
    saved = rounds[rounds["h0"].notna()]
    if saved.empty:
        raise NotApplicable("the run saved no h0")
    names = shuffled(saved.drop_duplicates("round_id"))["round_id"]
    trains = saved["round_id"].isin(names.iloc[: round(_TRAINING_SHARE * len(names))])
    states = saved.assign(trains=trains, h0=saved["h0"].map(list)).explode("h0")
    return states.assign(step=states.groupby(level=0).cumcount()).reset_index(drop=True)


def _answers(states: pd.DataFrame, label: str, is_retrained: bool) -> pd.DataFrame:
    """One seed's test rows, and whether the probe is `right`; NaN if it could not be trained."""
    answers = states[~states["trains"]].assign(right=np.nan)
    probe = None
    for step, rows in groups(states, "step").items():
        if is_retrained or step == 0:
            probe = _fit(rows[rows["trains"]], label)
        if probe and len(test := rows[~rows["trains"]]):
            right = probe.predict(np.stack(test["h0"].tolist())) == test[label].to_numpy(str)
            answers.loc[test.index, "right"] = right.astype(float)
    return answers


def _fit(rows: pd.DataFrame, label: str) -> Pipeline | None:
    if rows[label].nunique() < 2:
        return None
    probe = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))
    return probe.fit(np.stack(rows["h0"].tolist()), rows[label].to_numpy(str))
