"""Each analysis, on made-up rounds whose answer is known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from support import quick, tiny_dataset

from refgame_experiments.analyses import accuracy, generation, strategies, vocabulary
from refgame_experiments.analyses.clusters import fine_domains, vocabulary_clusters
from refgame_experiments.analyses.config import NotApplicable
from refgame_experiments.analyses.controls import mentions_table, unseen_table
from refgame_experiments.analyses.frames import add_h0, corpus_of, rounds_of, steps_of
from refgame_experiments.analyses.probes import probing
from refgame_experiments.analyses.words import owners_of_words, with_domain_words
from refgame_experiments.runs import paper
from refgame_experiments.runs.records import Record, Step

DOMAINS = ("food", "indoor")


def record(number, listener="food", domain="food", plans=(), **changes):
    """The target is the first of three candidates, and is chosen. `plans` make a trace."""
    fields = {
        "seed": 0,
        "speaker": "baseline",
        "round_id": f"{domain}{number}",
        "mention": 1,
        "candidates": [f"{domain}{number % 50}", "x", "y"],
        "target": 0,
        "choice": 0,
        "utterance": plans[-1] if plans else "it",
        "steps": max(len(plans) - 1, 0),
        "scores": [1.0, 0.0, 0.0],
        "trace": [Step(text, 0) for text in plans],
    }
    return Record(listener=listener, domain=domain, **fields | changes)


def means(table):
    """By the cells that name a row, and then by column: each figure without its interval."""
    names = table.text_columns
    return {
        " ".join(row[:names]): {
            column: float(cell.split()[0].replace(",", ""))
            for column, cell in zip(table.header[names:], row[names:], strict=True)
            if cell[-1] in "0123456789]" and cell[0] != "<"
        }
        for row in table.rows
    }


@quick
@given(st.lists(st.integers(0, 3).map(float), min_size=2, max_size=7), st.data())
def test_the_rank_is_the_targets_place_in_a_stable_sort(scores, data):
    target = data.draw(st.integers(0, len(scores) - 1))
    order = np.argsort(np.negative(scores), stable=True).tolist()
    played = record(
        0, candidates=["x"] * len(scores), scores=scores, target=target, choice=order[0]
    )
    assert rounds_of([played], True)["rank"].item() == order.index(target) + 1


def test_table_6_weighs_listeners_equally_and_puts_the_paper_beside_its_rows():
    records = [record(n) for n in range(9)] + [record(9, choice=1, scores=[0.0, 1.0, -1.0])]
    records += [record(n, "indoor", "indoor", choice=2, scores=[None, 0.0, None]) for n in (0, 1)]
    table = accuracy.listener_table(rounds_of(records, True), paper.TABLE_6)
    found = means(table)
    assert [found["IND food"][name] for name in ("Accuracy", "MRR")] == [90, 95]
    assert [found["IND indoor"][name] for name in ("Accuracy", "MRR")] == [0, 33.3]
    assert found["IND mean"]["Accuracy"] == 45
    assert table.rows[0][3::2] == ["85.40", "91.20"]
    assert table.rows[-1][3] == "83.08"  # as section 5.2 has it
    assert "Paper" not in accuracy.listener_table(rounds_of(records, True), {}).header


def test_a_failed_round_adds_nothing_to_the_mrr():
    failed = record(1, choice=None, scores=[None] * 3, error="speaker: too long")
    table = accuracy.listener_table(rounds_of([record(0), failed], True), {})
    assert means(table) == {"IND food": {"Accuracy": 50, "MRR": 50}}


def test_table_6_pools_a_listeners_rounds_and_table_9_averages_its_domains():
    records = [record(n, domain="indoor") for n in range(9)]
    records.append(record(9, domain="outdoor", choice=1, scores=[0.0, 1.0, -1.0]))
    rounds = rounds_of(records, True)
    assert means(accuracy.listener_table(rounds, {})) == {"OOD food": {"Accuracy": 90, "MRR": 95}}
    assert means(accuracy.adaptation_table(rounds, {})) == {"OOD food": {"Baseline": 50}}


def test_a_few_rounds_without_a_mistake_leave_the_mrr_in_doubt():
    [row] = accuracy.listener_table(rounds_of(map(record, range(10)), True), {}).rows
    assert row[-1] == row[-2] != "100.0 [100.0, 100.0]"


def test_table_8_compares_the_first_plan_with_the_choice_that_it_gets():
    choices = [(0, 0), (0, 0), (0, 0), (0, 1), (1, 1), (2, 1)]  # the listener's, the simulator's
    heard = [record(n, choice=c, utterance="first") for n, (c, _) in enumerate(choices)]
    steered = [
        record(n, trace=[Step("first", s), Step("b", 0)]) for n, (_, s) in enumerate(choices)
    ]
    heard.append(record(9, utterance="not what was planned"))
    steered.append(record(9, trace=[Step("first", 2)]))
    both = accuracy.forecasts(rounds_of(steered, True), rounds_of(heard, True))
    assert means(accuracy.simulator_table(None, both, {})) == {
        "audience-aware IND": {"Avg": 66.7, "Pos": 75, "Neg": 50}
    }


def test_mentions_are_told_apart():
    records = [record(n, mention=1 + n % 2, choice=int(n % 4 == 0)) for n in range(40)]
    assert means(mentions_table(rounds_of(records, False)))["All baseline"] == {
        "First": 50,
        "Later": 100,
        "Later less first": 50,
    }
    with pytest.raises(NotApplicable, match="twice"):
        mentions_table(rounds_of(records[::2], False))


def test_accuracy_below_chance_on_unseen_targets_is_explained():
    def note(choice):
        return unseen_table(rounds_of([record(n, choice=choice) for n in range(9)], True), 3).note

    assert "only as wrong answers" in note(choice=1)
    assert "wrong answers" not in note(choice=0)


def test_references_are_the_whole_chain_and_case_does_not_count():
    corpus = corpus_of(tiny_dataset())
    name = "val-farm-0-2"
    records = [
        record(0, listener, round_id=name, utterance="I see the COW") for listener in DOMAINS
    ]
    said = generation.with_references(rounds_of(records, True), corpus)
    assert said["references"].tolist() == [["i see the cow", "cow again"]]
    scores = generation.with_scores(said)[["BLEU-4", "ROUGE-L"]].to_numpy()
    assert scores == pytest.approx(100)


@pytest.mark.parametrize("length", [5, 12], ids=["with a brevity penalty", "without"])
def test_bleu_is_the_corpus_score_and_its_spread_the_jackknifes(length):
    random = np.random.default_rng(0)

    def sentence(most):
        return " ".join(random.choice(list("abc"), random.integers(most // 2, most + 1)))

    texts, chains = zip(*((sentence(length), [sentence(9)]) for _ in range(60)), strict=True)

    def bleu(rows):
        pairs = {row: chains[row] for row in rows}, {row: [texts[row]] for row in rows}
        return 100 * Bleu(2).compute_score(*pairs, verbose=0)[0][1]

    said = pd.DataFrame({"speaker": "s", "seed": 0, "utterance": texts, "references": chains})
    values = generation.with_scores(said)["BLEU-2"]
    assert values.mean() == pytest.approx(bleu(range(60)))
    left_out = [bleu([row for row in range(60) if row != gone]) for gone in range(60)]
    assert values.sem() == pytest.approx(np.sqrt(59 * np.var(left_out)), rel=0.05)


def test_probes_find_what_is_in_h0_and_nothing_else():
    """Step 0 holds the image's domain. Step 1 holds the listener's in its place."""
    places = [(n, listener, domain) for n in range(60) for listener in (0, 1) for domain in (0, 1)]
    records = [record(n, DOMAINS[a], DOMAINS[b], plans=("a", "b")) for n, a, b in places]
    noise = np.random.default_rng(0).normal(size=(60, 2, 6))
    h0 = [[[9 * side, *noise[n, b]] for side in (b, a)] for n, a, b in places]
    rounds = rounds_of(records, True)
    line, step = np.divmod(np.arange(2 * len(places)), 2)
    add_h0(rounds, {"line": line, "step": step, "h0": np.concatenate(h0)})
    found = means(probing(rounds)["values"])
    assert (found["0"]["Image domain"], found["0"]["Listener domain"]) == (100, 50)
    assert (found["1"]["Image domain"], found["1"]["Listener domain"]) == (50, 100)


def test_equal_samples_do_not_take_fewer_utterances_for_more_variety():
    words = np.random.default_rng(0).integers(300, size=(2000, 2))
    plans = [[f"w{word}" for word in row[: 1 + (n < 250)]] for n, row in enumerate(words)]
    steps = steps_of(rounds_of([record(n, plans=texts) for n, texts in enumerate(plans)], False))
    first, second = means(vocabulary.variety(steps, vocabulary.PER_UTTERANCE)["values"]).values()
    assert first["All utterances of a step"] == round(len(set(words[:, 0])) / 2000, 3)
    assert second["All utterances of a step"] > 4 * first["All utterances of a step"]
    equal = "Samples of 50 utterances"
    assert second[equal] == pytest.approx(first[equal], abs=0.04)


def test_a_word_belongs_to_a_domain_only_if_no_other_has_it():
    owners = owners_of_words(corpus_of(tiny_dataset()))
    assert (owners["cow"], owners["eel"], "again" in owners) == ("farm", "sea", False)
    said = rounds_of([record(0, "sea", "farm", utterance=t) for t in ("Cow pig eel!", "")], True)
    counted = with_domain_words(said, owners)[["image_words", "listener_words"]]
    np.testing.assert_equal(counted.to_numpy(), [[50, 25], [np.nan, np.nan]])


def test_a_change_over_steps_is_not_the_mere_survival_of_some_rounds():
    rounds = rounds_of([record(n, plans=["a"] * (1 + n % 2)) for n in range(80)], False)
    steps = steps_of(rounds).assign(age=lambda steps: 4.0 + 2 * (steps.index % 2))
    found = means(strategies.over_steps(steps, "", "")["values"])
    assert (found["0"]["Age"], found["1"]["Age"], found["1"]["Change in age"]) == (5, 6, 0)


def test_figure_4_tests_the_utterances_that_steering_made_convincing():
    records = [record(n, plans="ab", choice=int(n > 2)) for n in range(6)]
    records += [record(6, plans="a"), record(7, steps=1, trace=[Step("a", 1), Step("b", 2)])]
    said, _ = strategies.adapted(rounds_of(records, False).assign(age=[1, 2, 3, 3, 4, 5, 9, 9]))
    found = means(strategies.by_outcome(said, "", "", paper.SUCCESS_T)["tests"])["Age All"]
    # The difference is -2, and its standard error the root of 2/3.
    assert list(found.values()) == [2, 4, -2, -2.45, 0.07, -28.88]


def test_parts_of_speech():
    tags = map(
        vocabulary.part_of_speech, ["the", "red", "dog", "has", "london", "with", "it", "?", ":)"]
    )
    assert ", ".join(tags) == (
        "Determiner, Adjective, Noun, Verb, Proper noun, Preposition, Pronoun, Punctuation, "
        "Punctuation"
    )


def test_groups_that_share_words_are_clustered_together():
    said = {"a": ["the cat dog", "the cat hen"], "b": ["the bus car", "the bus van"]}
    rows = [(d, text) for d, texts in said.items() for text in texts]
    corpus = pd.DataFrame(rows, columns=["domain", "utterance"])
    corpus["candidates"] = [tuple(range(4 * n, 4 * n + 6)) for n in range(4)]  # two in common
    assert "4 groups" in (note := vocabulary_clusters(corpus)[""].note)
    assert note.endswith("index of 1.00.")


def test_photobook_has_27_fine_grained_domains_of_12_photos(photobook):
    corpus = corpus_of(photobook)
    photos = corpus.groupby(fine_domains(corpus))["candidates"].agg(lambda c: len(set().union(*c)))
    assert photos.tolist() == [12] * 27
