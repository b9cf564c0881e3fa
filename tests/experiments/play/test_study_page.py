"""A study in Chromium, against the real server."""

from functools import partial

import pytest
from person import both_widths, press, ready
from toys import HOSTILE, copy_of_run

from refgame_experiments.play.design import prepare_study
from refgame_experiments.play.study import Choice, Study, Visit
from refgame_experiments.play.study_files import Design, read_answers, read_participants

expect = pytest.importorskip("playwright.sync_api").expect
pytest_plugins = ["browser"]


@pytest.fixture
def visit(visit):
    return partial(visit, speed=8)


@pytest.fixture
def study(tmp_path, tmp_path_factory):
    run = copy_of_run(tmp_path / "run", tmp_path_factory)
    prepare_study(tmp_path / "study", Design(str(run), ["human", "toys:Heckler"], 4))
    return tmp_path / "study"


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def enter(page, code):
    page.get_by_label("Your participant code").fill(code)
    click(page, "Start")


def reach(page, number):
    expect(page.locator("#position")).to_have_text(f"Round {number} of 4")
    expect(page.locator("#trial")).to_be_visible()
    return ready(page).locator("#utterance").text_content()


def begin(page):
    enter(page, "p7")
    click(page, "Begin")
    reach(page, 1)
    return page


def test_a_study_through_a_reload_a_second_tab_and_a_restart(visit, serve, study):
    server = serve(Study(study))
    page = visit(server.address)
    expect(page.locator("#code")).to_be_focused()
    page.keyboard.type("P7")
    press(page, "Enter", "Enter")

    heard = [reach(page, 1)]
    page.wait_for_timeout(600)
    page.reload()
    assert reach(page, 1) == heard[0]
    page.locator(".tile").nth(1).dblclick()

    heard.append(reach(page, 2))
    other = visit(page.url, "phone")
    click(other, "Go on")
    reach(other, 2)
    press(other, "3")
    reach(other, 3)
    press(page, "6")

    heard.append(reach(page, 3))
    server.stop()
    press(page, "4")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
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


@both_widths
def test_no_click_meant_for_one_screen_lands_on_the_next(visit, serve, study, screen):
    page = visit(serve(Study(study)).address, screen, speed=1)
    page.get_by_label("Your participant code").fill("p7")
    page.get_by_role("button", name="Start").dblclick(delay=60)
    expect(ready(page).locator("#confirmation")).to_be_visible()
    assert not read_participants(study)

    # Timed inside the page, as a busy machine could put a second between Playwright's clicks.
    page.evaluate("""() => new Promise((done) => {
        const trial = document.getElementById("trial");
        new MutationObserver((_, observer) => {
            if (trial.hidden) return;
            observer.disconnect();
            const click = () => trial.querySelector(".tile").click();
            for (const delay of [0, 150, 300, 450, 600]) setTimeout(click, delay);
            setTimeout(done, 650);
        }).observe(trial, { attributes: true });
        document.getElementById("go").click();
    })""")
    reach(page, 1)
    assert not read_answers(study)
    page.locator(".tile").nth(2).click(click_count=3, delay=60)
    reach(page, 2)
    assert [answer.choice for answer in read_answers(study)] == [2]


@both_widths
def test_a_code_is_confirmed_as_new_begun_or_finished(visit, serve, study, screen):
    session = Study(study)
    for code, count in ("anna-17", 1), ("done", 4):
        session.join(Visit(code))
        for position in range(count):
            session.answer(Choice(code, position, 0, 900))
    page = visit(serve(session).address, screen)
    for code, status in ("b" * 64, "is a new code"), ("Done", "done has finished"):
        enter(page, code)
        expect(page.get_by_role("heading")).to_contain_text(status)
        assert page.evaluate("document.body.scrollWidth") == page.viewport_size["width"]
        click(page, "Go back")

    enter(page, "anna17")
    click(page, "Use anna-17")
    expect(page.locator("#confirmation")).to_contain_text("answered 1 of 4")
    click(page, "Go on")
    reach(page, 2)
    expect(page.locator("header").get_by_text("anna-17")).to_be_in_viewport(ratio=1)
    assert [line.participant for line in read_participants(study)] == ["anna-17", "done"]

    session.admit_only(["bo-1"])
    page.goto(page.url.replace("anna-17", "bo1"))
    expect(page.get_by_role("alert")).to_contain_text("not on the study's list")
    expect(page.get_by_role("alert")).to_contain_text("Did you mean bo-1?")


@pytest.mark.parametrize("screen", ["laptop", "phone", "sideways"])
def test_an_answer_is_kept_through_a_stall_and_an_outage(visit, serve, study, screen):
    def expect_notice(tab, text):
        expect(tab.get_by_role("alert")).to_contain_text(text)
        expect(tab.get_by_role("alert")).to_be_in_viewport(ratio=1)

    server = serve(Study(study))
    page = begin(visit(server.address, screen))
    for part in [page.locator("#utterance"), *page.locator(".tile").all()]:
        expect(part).to_be_in_viewport(ratio=0.99)
    page.evaluate("navigator.serviceWorker.ready")
    server.is_answering.clear()
    page.locator(".tile").nth(5).click()
    expect_notice(page, "Your answer is kept")
    server.is_answering.set()
    reach(page, 2)

    server.stop()
    page.locator(".tile").nth(4).click()
    page.reload()
    expect_notice(page, "cannot be reached")
    page.close()
    serve(Study(study), server.port)
    page = visit(server.address, screen)
    enter(page, "p7")
    expect(page.locator("#confirmation")).to_contain_text("answered 2 of 4")
    assert [answer.choice for answer in read_answers(study)] == [5, 4]
