"""The parts other than section 7's figures: which rounds each hands to which pure function."""

import pandas as pd

from refgame_experiments.analyses import accuracy, generation, omissions, simulators
from refgame_experiments.analyses.cells import noted
from refgame_experiments.analyses.clusters import vocabulary_clusters
from refgame_experiments.analyses.conditions import Conditions, Gathered
from refgame_experiments.analyses.config import NotApplicable
from refgame_experiments.analyses.frames import by_speaker, shuffled, steps_of
from refgame_experiments.analyses.grid import RATE_FACTORS, steering_grid
from refgame_experiments.render.outputs import Outputs
from refgame_experiments.runs import paper


def table5(given: Conditions) -> Outputs:
    said, note = _generated(given)
    scored = generation.with_scores(said)
    speakers, outputs = by_speaker(scored), Outputs()
    if "baseline" in speakers:
        outputs[""] = generation.generation_table(speakers["baseline"], given.theirs(paper.TABLE_5))
    if set(speakers) != {"baseline"}:
        outputs["speakers"] = generation.speakers_table(scored)
    return noted(outputs, note)


def bertscore(given: Conditions) -> Outputs:
    from refgame_experiments.analyses import bertscore  # needs an extra of its own

    model = given.options.bertscore_model
    scorer = bertscore.load_scorer(model, given.options.device)
    said, note = _generated(given, given.options.sample)
    scored = bertscore.with_bertscore(said, scorer)
    theirs = given.theirs(paper.BERTSCORE) if model == paper.BERTSCORE_MODEL else {}
    return noted(bertscore.bertscore_table(scored, model, scorer.num_layers, theirs), note)


def table6(given: Conditions) -> Outputs:
    rounds, note = given.gather(["human"])
    return noted(accuracy.listener_table(rounds, given.theirs(paper.TABLE_6)), note)


def table7(given: Conditions) -> Outputs:
    rounds, note = given.gather(["baseline"])
    return noted(accuracy.matrix_table(rounds, given.theirs(paper.TABLE_7)), note)


def table8(given: Conditions) -> Outputs:
    rounds, note = given.gather(["audience-aware", "baseline"])
    audience, general = simulators.forecasts(*by_speaker(rounds).values()), None
    if given.obstacle:
        note += f" Left out: self-aware ({given.obstacle})."
    else:
        unsteered, more = given.gather(["self-aware[steps=0]"], listener="general")
        general = simulators.forecasts(unsteered, unsteered)
        note = more if more.startswith(note) else f"{note} First row: {more}"
    return noted(simulators.simulator_table(general, audience, given.theirs(paper.TABLE_8)), note)


def table9(given: Conditions) -> Outputs:
    rounds, note = given.gather(["human", "baseline", "audience-aware"], enough=["audience-aware"])
    return noted(accuracy.adaptation_table(rounds, given.theirs(paper.TABLE_9)), note)


def table13(given: Conditions) -> Outputs:
    rounds, note = given.gather(["human", "baseline", "listener-stop"], enough=["listener-stop"])
    return noted(accuracy.listener_stop_table(rounds, given.theirs(paper.TABLE_13)), note)


def grid(given: Conditions) -> Outputs:
    config, heard = given.run.config, {}
    most = config.overrides["steering.steps"]
    if most == 0:
        raise NotApplicable("the run allows no steering steps")
    for factor in RATE_FACTORS:
        rate = float(f"{config.overrides['steering.rate'] * factor:.6g}")
        speaker = f"audience-aware[rate={rate}]"
        rounds = given.player.play(speaker, config.listener, "val", given.options.sample)
        steps = steps_of(rounds)
        heard[rate] = steps.assign(correct=given.player.understood(steps, "val"))
    note = f"audience-aware, {given.describe(rounds, 'val')}"
    return noted(steering_grid(heard, most, given.theirs(paper.GRID_R)), note)


def clusters(given: Conditions) -> Outputs:
    return vocabulary_clusters(given.corpus)


def mentions(given: Conditions) -> Outputs:
    return noted(omissions.mentions_table(_with_oracles_marked(given)), given.describe(given.own))


def unseen(given: Conditions) -> Outputs:
    speakers = ["human", "baseline", "self-aware", "audience-aware"]
    rounds, note = given.gather(speakers, split="test_unseen", enough=["baseline"])
    return noted(omissions.unseen_table(rounds, given.run.results["candidates"]), note)


def controls(given: Conditions) -> Outputs:
    speakers = [omissions.CONTROLLED, *omissions.CONTROLS]
    rounds, note = given.gather(speakers, enough=speakers[:2])
    blind = None if given.obstacle else given.gather(["human"], listener="blind").rounds
    return noted(omissions.controls_table(rounds, blind), note)


def _with_oracles_marked(given: Conditions) -> pd.DataFrame:
    summary = given.run.results["summary"]
    marks = {name: f"{name} (oracle)" for name, figures in summary.items() if figures["oracle"]}
    return given.own.assign(speaker=given.own["speaker"].cat.rename_categories(marks))


def _generated(given: Conditions, limit: int | None = None) -> Gathered:
    """The baseline's utterances and the run's own, in at most `limit` rounds."""
    rounds, remark = _with_oracles_marked(given)[given.own["speaker"] != "human"], ""
    if "baseline" not in given.run.config.speakers and (rounds.empty or not given.obstacle):
        baseline, note = given.gather(["baseline"])
        rounds, remark = pd.concat([baseline, rounds], ignore_index=True), f" Baseline: {note}"
    chosen = shuffled(rounds.drop_duplicates("round_id"))["round_id"].iloc[:limit]
    said = generation.with_references(rounds[rounds["round_id"].isin(chosen)], given.corpus)
    return Gathered(said, given.describe(said) + remark)
