"""Clicking through the report in Chromium."""

import pytest
from support import read_run
from toys import HOSTILE, copy_of_run, play_run, use_odd_dataset

from refgame_experiments.report.page import write_report

expect = pytest.importorskip("playwright.sync_api").expect
pytest_plugins = ["browser"]


def test_the_explorer(visit, tmp_path, tmp_path_factory):
    run = copy_of_run(tmp_path / "run", tmp_path_factory)
    records, _ = read_run(run)
    page = visit(write_report(run).as_uri())
    page.get_by_role("link", name="Rounds").click()
    count, card = page.locator("#count"), page.locator(".round").first
    expect(count).to_have_text("200 of 200 sampled rounds")
    page.get_by_role("button", name="Next", exact=True).click()
    expect(page.locator("#page")).to_have_text("Page 2 of 25")

    assert card.locator("img").evaluate_all("all => all.map(i => i.naturalWidth)") == [96] * 6
    expect(card.locator(".steps td:first-child")).to_have_text(["0\N{EN DASH}1", "2"])
    expect(card.locator(".steps .pick")).to_have_class(["pick wrong", "pick right"])
    expect(card.locator(".target.chosen")).to_have_count(1)
    card.get_by_role("button", name="Heckler").click()
    expect(card.locator("[aria-pressed=true] .said")).to_have_text(HOSTILE)
    expect(card.locator(".steps")).to_have_count(0)

    wanted = {"speaker": "toys:Heckler", "listener": "food", "domain": "indoor"}
    for name, label in (wanted | {"outcome": "Wrong"}).items():
        page.locator(f"select[name={name}]").select_option(label=label)
    lost = [r for r in records if wanted.items() <= r.items() and r["choice"] != r["target"]]
    expect(count).to_have_text(f"{len(lost)} of 200 sampled rounds")
    expect(page.locator(".round h3")).to_have_text(["indoor round, food listener"] * len(lost))
    expect(page.locator(".play .pick.wrong")).to_have_count(len(lost))
    page.get_by_label("Words or round id").fill("no such words")
    expect(page.locator("#cards")).to_contain_text("No round")


def test_a_run_without_pictures_domains_or_traces_on_a_phone(visit, tmp_path, monkeypatch):
    use_odd_dataset(monkeypatch, rounds=3, candidates=11, has_pictures=False)
    run = play_run(tmp_path, speakers=["toys:Heckler", "copy-previous"], listener="blind", seeds=1)
    page = visit(write_report(run).as_uri())
    page.set_viewport_size({"width": 360, "height": 700})
    card = page.locator(".round").first
    expect(page.locator("#lacks-pictures")).to_be_visible()
    expect(card.locator("h3")).to_have_text("<i>all round, blind listener")
    expect(card.locator(".name")).to_contain_text(["<b>-"] * 11)
    expect(card.locator(".silence")).to_have_count(1)
    assert page.locator("b, i").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360
