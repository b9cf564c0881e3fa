"""Playing in Chromium, against the real server."""

import pytest
from toys import HOSTILE, copy_of_run, use_odd_dataset

from refgame_agents import Zoo
from refgame_experiments.play.answers import read_answers
from refgame_experiments.play.cast import Cast
from refgame_experiments.play.design import prepare_study
from refgame_experiments.play.free import FreePlay
from refgame_experiments.play.plan import Design
from refgame_experiments.play.study import Study

expect = pytest.importorskip("playwright.sync_api").expect
pytest_plugins = ["browser"]


def free_play(*speakers):
    return FreePlay(Cast(Zoo("shapes", preset="quick"), speakers, ["toys:Reader"]), "val", seed=0)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_free_play_by_keyboard_alone(visit, serve):
    page = visit(serve(free_play("toys:Heckler", "toys:Reviser")).address)
    expect(page.locator("#utterance")).to_have_text(HOSTILE)
    expect(page.locator(".target")).to_have_count(0)
    press(page, "3")
    expect(page.locator(".chosen .number")).to_have_text("3")
    page.reload()
    expect(page.locator("#tally")).to_contain_text("of 1 right")
    press(page, "Enter")
    expect(page.locator("button.tile")).to_have_count(6)

    press(page, *["Shift+Tab"] * 4, "ArrowDown", *["Tab"] * 3, "Enter")
    expect(page.locator("#utterance")).to_contain_text("the ")
    press(page, "ArrowRight", "ArrowDown", "ArrowRight", "Enter")
    expect(page.locator(".chosen .number")).to_have_text("5")
    expect(page.locator(".steps tbody tr")).to_have_count(2)

    press(page, *["Shift+Tab"] * 5, "ArrowRight")
    expect(page.locator("#words")).to_be_focused()
    page.keyboard.type("<b> 1 big small")
    press(page, "Enter")
    expect(page.locator(".words .said")).to_have_text(["<b>", "1", "big", "small"])
    expect(page.locator(".unheard")).to_have_count(2)
    expect(page.locator(".score")).to_have_count(6)
    press(page, "Enter")
    expect(page.locator("#words")).to_have_value("")


def test_many_candidates_without_pictures_on_a_phone(visit, serve, monkeypatch):
    use_odd_dataset(monkeypatch, rounds=2, candidates=11, has_pictures=False)
    page = visit(serve(free_play("toys:Reviser")).address)
    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.locator("button.tile")).to_have_count(11)
    name = page.locator("#utterance").inner_text().removeprefix("the ").replace(" ", "-")
    page.get_by_text(name, exact=True).click()
    expect(page.locator("#verdict")).to_have_text("Right")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_study_through_a_reload_a_second_tab_and_a_restart(
    visit, serve, tmp_path, tmp_path_factory
):
    def reach(tab, number):
        expect(tab.locator("#position")).to_have_text(f"Round {number} of 4")
        expect(tab.locator("#trial")).to_be_visible()
        return tab.locator("#utterance").text_content()

    run, study = copy_of_run(tmp_path / "run", tmp_path_factory), tmp_path / "study"
    prepare_study(study, Design(str(run), ["human", "toys:Heckler"], 4))
    server = serve(Study(study))
    page = visit(server.address)
    expect(page.locator("#code")).to_be_focused()
    page.keyboard.type("P7")
    press(page, "Enter")

    heard = [reach(page, 1)]
    page.wait_for_timeout(600)
    page.reload()
    assert reach(page, 1) == heard[0]
    page.locator(".tile").nth(1).dblclick()

    heard.append(reach(page, 2))
    other = visit(page.url)
    reach(other, 2)
    press(other, "3")
    reach(other, 3)
    press(page, "6")

    heard.append(reach(page, 3))
    server.stop()
    press(page, "4")
    expect(page.locator("#problem")).to_contain_text("cannot be reached")
    serve(Study(study), server.port)

    heard.append(reach(page, 4))
    press(page, "5")
    expect(page.get_by_role("heading", name="Thank you")).to_be_visible()
    other.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(other.get_by_role("heading", name="Thank you")).to_be_visible()

    answers = read_answers(study)
    assert [(a.participant, a.choice) for a in answers] == [("p7", n) for n in (1, 2, 3, 4)]
    assert [a.utterance for a in answers] == heard and heard.count(HOSTILE) == 2
    assert answers[0].response_ms >= 600
