"""Free play in Chromium, against the real server."""

from functools import partial

import pytest
from person import both_widths, press, ready
from support import tiny_zoo
from toys import HOSTILE, use_odd_dataset

from refgame_agents import Zoo
from refgame_experiments.play.free import FreePlay
from refgame_experiments.play.partners import Partners

expect = pytest.importorskip("playwright.sync_api").expect
pytest_plugins = ["browser"]


@pytest.fixture
def visit(visit):
    return partial(visit, speed=8)


def free_play(*speakers, repetitions=None):
    return FreePlay(
        Partners(Zoo("shapes", preset="quick"), speakers, ["toys:Reader"]), "val", 0, repetitions
    )


def switch_to_speak(page):
    ready(page).get_by_text("Speak", exact=True).click()
    expect(page.locator("#words")).to_be_focused()


def pictures(page):
    return page.locator(".tile img").evaluate_all("all => all.map(image => image.src)")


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
    expect(page.locator(".score")).to_have_count(6)
    press(page, "Enter")
    expect(page.locator("#words")).to_have_value("")


def test_many_candidates_without_pictures_on_a_phone(visit, serve, monkeypatch):
    use_odd_dataset(monkeypatch, rounds=2, candidates=11, has_pictures=False)
    page = visit(serve(free_play("toys:Reviser")).address, "phone")
    expect(page.locator("button.tile")).to_have_count(11)
    name = page.locator("#utterance").inner_text().removeprefix("the ").replace(" ", "-")
    page.get_by_text(name, exact=True).tap()
    expect(page.locator("#verdict")).to_have_text("Right")
    assert page.evaluate("document.documentElement.scrollWidth") == 390


@both_widths
def test_speaking_to_the_first_partner_on_offer(visit, serve, screen):
    page = visit(serve(FreePlay(Partners(tiny_zoo()), "val", 0)).address, screen)
    expect(page.locator("[name=speaker]")).to_have_value("baseline")
    expect(page.locator("#speaker-field")).to_contain_text("does not adapt")
    expect(page.locator("#terms > p:visible b")).to_have_text(
        ["speaker", "target", "listener", "domain"]
    )
    switch_to_speak(page)
    dealt = pictures(page)

    page.keyboard.type("   ")
    press(page, "Enter")
    expect(page.get_by_role("alert")).to_contain_text("Type a few words")
    expect(page.locator("#tally")).to_be_empty()

    page.keyboard.type("cow zebra")
    press(page, "Enter")
    zebra = page.locator(".words tr", has_text="zebra")
    expect(zebra).to_contain_text("unknown")
    expect(zebra.locator(".pull")).to_be_visible()  # as it does move the scores

    ready(page).keyboard.type(" and a pig")
    expect(page.locator("#words")).to_have_value("   cow zebra and a pig")
    press(page, "Enter")
    expect(page.locator(".words tr")).to_have_count(5)
    expect(page.locator("#tally")).to_contain_text("of 1 right")
    assert pictures(page) == dealt


@both_widths
def test_a_restart_begins_a_new_game_and_says_why(visit, serve, screen):
    server = serve(free_play("toys:Heckler"))
    page = ready(visit(server.address, screen))
    server.stop()
    page.locator(".tile").first.click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")

    for speakers in ["toys:Reviser", "toys:Heckler"], ["toys:Reviser"]:
        server = serve(free_play(*speakers), server.port)
        page.locator(".tile").first.click()
        ready(page)
        expect(page.get_by_role("alert")).to_contain_text("restarted")
        expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
        expect(page.locator("[name=speaker]")).to_have_value(speakers[-1])
        expect(page.locator("button.tile")).to_have_count(6)
        server.stop()


@both_widths
def test_a_changed_menu_takes_effect(visit, serve, screen):
    server = serve(free_play("toys:Heckler", "toys:Reviser"))
    page = ready(visit(server.address, screen))
    page.locator("[name=speaker]").select_option("toys:Reviser")
    page.locator(".tile").first.click()
    page.locator("[name=domain]").select_option("food")
    expect(page.locator("#pending")).to_be_visible()
    page.get_by_text("Next round", exact=True).click()
    expect(page.locator("#utterance")).to_contain_text("the ")
    expect(page.locator("[name=domain]")).to_have_value("food")
    expect(page.locator("#pending")).to_be_hidden()

    server.is_answering.clear()
    page.locator("[name=domain]").select_option("indoor")
    page.get_by_role("button", name="New game").click()
    page.locator("[name=domain]").evaluate("menu => menu.value = 'vehicles'")
    page.get_by_text("Speak", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("Waiting for the server")
    server.is_answering.set()
    expect(page.locator("#words")).to_be_focused()
    expect(page.locator("[name=domain]")).to_have_value("vehicles")


@both_widths
def test_a_move_from_a_stale_tab_is_explained(visit, serve, screen):
    address = serve(free_play("toys:Reviser")).address
    stale, other = ready(visit(address, screen)), visit(address, screen)
    other.locator(".tile").nth(1).click()
    expect(other.locator("#verdict")).to_be_visible()
    stale.locator(".tile").nth(4).click()
    expect(stale.get_by_role("alert")).to_contain_text("another tab")
    expect(stale.get_by_role("alert")).to_be_in_viewport(ratio=1)
    expect(stale.locator(".chosen .number")).to_have_text("2")


@both_widths
def test_a_doubled_key_or_click_makes_one_move(visit, serve, screen):
    page = visit(serve(free_play("toys:Reviser")).address, screen, speed=1)
    press(page, "ArrowRight", "Enter")
    page.keyboard.press("Enter")
    expect(ready(page).locator("#verdict")).to_be_visible()
    page.get_by_text("Next round", exact=True).click()
    box = ready(page).locator("button.tile").first.bounding_box()
    page.mouse.move(box["x"] + 40, box["y"] + 40)
    page.mouse.down(click_count=2)  # the second half of a very slow double click
    page.mouse.up(click_count=2)
    expect(ready(page).locator("button.tile")).to_have_count(6)


@pytest.mark.parametrize(("screen", "role"), [("laptop", "speak"), ("phone", "listen")])
def test_a_whole_repeated_game(visit, serve, screen, role):
    partners = Partners(tiny_zoo(), ["toys:Heckler"], ["toys:Reader"])
    page = visit(serve(FreePlay(partners, "val", 0, repetitions=2)).address, screen)
    if role == "speak":
        switch_to_speak(page)
    dealt = sorted(pictures(ready(page)))
    for number in range(6):
        place = f"Round {number + 1} of 6 · repetition {number // 3 + 1}"
        expect(page.locator("#place")).to_have_text(place)
        assert sorted(pictures(page)) == dealt
        if role == "speak":
            page.keyboard.type("the big one" if number < 3 else "big")
        press(page, "Enter" if role == "speak" else "1")
        expect(ready(page).locator("#verdict")).to_be_visible()
        if number < 5:
            press(page, "Enter")

    said = ["the big one", "big"] if role == "speak" else [HOSTILE] * 2
    expect(page.locator(".named .said")).to_have_text(said * 3)
    words = [f"{len(text.split())}.0" for text in said]
    expect(page.locator(".repetitions td:last-child")).to_have_text(words)
    assert page.evaluate("document.body.scrollWidth") == page.viewport_size["width"]
    page.get_by_text("Next game").click()
    expect(page.locator("#place")).to_contain_text("Round 1 of 6")
    expect(page.locator("#names")).to_be_hidden()
