"""Tables 6 to 9 and 13: how well listeners understand, and how well simulators foresee it."""

from collections.abc import Iterator

import pandas as pd

from refgame_experiments import statistics
from refgame_experiments.analyses.cells import (
    INTERVALS,
    PAPER,
    beside_paper,
    noted,
    reported,
    share,
)
from refgame_experiments.analyses.conditions import Conditions
from refgame_experiments.analyses.config import NotApplicable
from refgame_experiments.analyses.frames import by_speaker, groups, round_key
from refgame_experiments.render.outputs import Outputs
from refgame_experiments.runs import paper
from refgame_experiments.table import Table

_MEAN = "mean"
_COLUMNS = {"human": "Human", "baseline": "Baseline"}
_ADAPTED = "Adapted"
# The paper's Table 6 pools a listener's rounds, where its Table 9 averages over domains: food's
# rows of Table 13 give 17.74 pooled and 17.08 averaged, and those tables have 17.72 and 17.06.
_BY_LISTENER = ("seed", "listener")


def table6(given: Conditions) -> Outputs:
    rounds, note = given.gather(["human"])
    return noted(listener_table(rounds, given.theirs(paper.TABLE_6)), note)


def table7(given: Conditions) -> Outputs:
    if given.own["domain"].nunique() == 1:
        raise NotApplicable("the rounds have one domain")
    rounds, note = given.gather(["baseline"])
    return noted(matrix_table(rounds, given.theirs(paper.TABLE_7)), note)


def table8(given: Conditions) -> Outputs:
    rounds, note = given.gather(["audience-aware", "baseline"])
    audience, general = forecasts(*by_speaker(rounds).values()), None
    if given.obstacle:
        note += f" Left out: self-aware ({given.obstacle})."
    else:
        unsteered, more = given.gather(["self-aware[steps=0]"], listener="general")
        general = forecasts(unsteered, unsteered)
        note = more if more.startswith(note) else f"{note} First row: {more}"
    return noted(simulator_table(general, audience, given.theirs(paper.TABLE_8)), note)


def table9(given: Conditions) -> Outputs:
    rounds, note = given.gather(["human", "baseline", "audience-aware"], enough=["audience-aware"])
    return noted(adaptation_table(rounds, given.theirs(paper.TABLE_9)), note)


def table13(given: Conditions) -> Outputs:
    rounds, note = given.gather(["human", "baseline", "listener-stop"], enough=["listener-stop"])
    return noted(listener_stop_table(rounds, given.theirs(paper.TABLE_13)), note)


def listener_table(human: pd.DataFrame, theirs: paper.Reported) -> Table:
    """Table 6."""
    theirs = _with_mean(theirs)
    rows = [
        [
            *(scope, listener, statistics.percentage(rounds, cells=_BY_LISTENER).text()),
            reported(theirs.get(listener), f"{scope} Accuracy"),
            _mrr(rounds),
            reported(theirs.get(listener), f"{scope} MRR"),
        ]
        for scope, listener, rounds in _by_scope_and_listener(human)
    ]
    return beside_paper(
        "Table 6: listeners' accuracy and mean reciprocal rank (%) on people's utterances",
        ["Rounds", "Listener", "Accuracy", PAPER, "MRR", PAPER],
        rows,
        f"Each of a listener's rounds weighs the same, whatever its domain. {INTERVALS}",
        text_columns=2,
    )


def matrix_table(baseline: pd.DataFrame, theirs: paper.Reported) -> Table:
    """Table 7."""
    domains, rows = list(groups(baseline, "domain")), []
    for listener, heard in groups(baseline, "listener").items():
        rows.append([listener, *(share(heard[heard["domain"] == domain]) for domain in domains)])
        if listener in theirs:
            rows.append(["(paper)", *(reported(theirs[listener], domain) for domain in domains)])
    title = "Table 7: accuracy (%) on the baseline's utterances, by the round's domain"
    return Table(title, ["Listener", *domains], rows, INTERVALS)


def adaptation_table(rounds: pd.DataFrame, theirs: paper.Reported) -> Table:
    """Table 9, from the rounds of `human`, `baseline` and one speaker that adapts."""
    theirs = _with_mean(theirs)
    rows = [
        [scope, listener, *_cells(heard, theirs.get(listener), f"{scope} ")]
        for scope, listener, heard in _by_scope_and_listener(rounds)
    ]
    title = "Table 9: accuracy (%) with audience-aware adaptation"
    note = f"Each domain weighs the same. {INTERVALS}"
    note += " The paper's means are those of its rows." * bool(theirs)
    return beside_paper(title, ["Rounds", "Listener", *_header(rounds)], rows, note, 2)


def listener_stop_table(rounds: pd.DataFrame, theirs: paper.Reported) -> Table:
    """Table 13: the paper's one listener by domain if `theirs` is given, then every listener."""
    rows, note = [], f"Adapted is listener-stop, an oracle. {INTERVALS}"
    if theirs:
        listener = paper.TABLE_13_LISTENER
        note += f" The paper names no listener; its figures fit the {listener} listener alone."
        for domain, heard in groups(rounds[rounds["listener"] == listener], "domain").items():
            rows.append([domain, listener, *_cells(heard, theirs.get(domain))])
    rows += [
        [scope, listener, *_cells(heard, None)]
        for scope, listener, heard in _by_scope_and_listener(rounds)
    ]
    title = "Table 13: accuracy (%) when steering stops as soon as the listener itself is right"
    return beside_paper(title, ["Rounds", "Listener", *_header(rounds)], rows, note, 2)


def forecasts(monitored: pd.DataFrame, unsteered: pd.DataFrame) -> pd.DataFrame:
    """The rounds of `unsteered` that say what `monitored` first planned.

    `foreseen` is whether the simulator, judging that plan, named the listener's choice.
    """
    place = round_key(monitored)
    plans = monitored[place].assign(
        utterance=[trace[0].utterance for trace in monitored["trace"]],
        forecast=[trace[0].simulator_choice for trace in monitored["trace"]],
    )
    both = unsteered[~unsteered["failed"]].merge(plans, on=[*place, "utterance"])
    return both.assign(foreseen=both["forecast"] == both["choice"])


def simulator_table(
    general: pd.DataFrame | None, audience: pd.DataFrame, theirs: paper.Reported
) -> Table:
    """From the `forecasts` of the general listener's simulator, if any, and of the audiences'."""
    rows = (
        [] if general is None else [["self-aware", "All", *_foreseen(general, theirs, "general")]]
    )
    for scope, rounds in groups(audience, "scope").items():
        rows.append(["audience-aware", scope, *_foreseen(rounds, theirs, scope)])
    return beside_paper(
        "Table 8: rounds (%) in which the simulator foresees the listener's choice",
        ["Simulator", "Rounds", "Avg", PAPER, "Pos", PAPER, "Neg", PAPER],
        rows,
        "On unsteered utterances. Pos: the listener is right. Neg: it is wrong. The self-aware "
        f"simulator is held against the general listener. {INTERVALS}",
        text_columns=2,
    )


def _mrr(rounds: pd.DataFrame) -> str:
    if rounds["correct"].all():  # no spread to go by, but MRR is at least the accuracy
        return statistics.percentage(rounds, cells=_BY_LISTENER).text()
    ranked = rounds.assign(reciprocal=100 / rounds["rank"])
    mrr = statistics.mean(ranked, "reciprocal", _BY_LISTENER)
    return mrr._replace(low=max(mrr.low, 0), high=min(mrr.high, 100)).text()


def _by_scope_and_listener(rounds: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    for scope, within in groups(rounds, "scope").items():
        listeners = groups(within, "listener")
        yield from ((scope, listener, heard) for listener, heard in listeners.items())
        if len(listeners) > 1:
            yield scope, _MEAN, within


def _header(rounds: pd.DataFrame) -> list[str]:
    return [name for s in by_speaker(rounds) for name in (_COLUMNS.get(s, _ADAPTED), PAPER)]


def _cells(rounds: pd.DataFrame, theirs: dict[str, float] | None, prefix: str = "") -> list[str]:
    return [
        cell
        for speaker, said in by_speaker(rounds).items()
        for cell in (share(said), reported(theirs, prefix + _COLUMNS.get(speaker, _ADAPTED)))
    ]


def _with_mean(theirs: paper.Reported) -> paper.Reported:
    means = pd.DataFrame(theirs).mean(axis=1)
    return theirs and theirs | {_MEAN: {str(column): mean for column, mean in means.items()}}


def _foreseen(rounds: pd.DataFrame, theirs: paper.Reported, row: str) -> list[str]:
    subsets = {"Avg": rounds, "Pos": rounds[rounds["correct"]], "Neg": rounds[~rounds["correct"]]}
    return [
        cell
        for name, subset in subsets.items()
        for cell in (share(subset, "foreseen"), reported(theirs.get(row), name))
    ]
