"""Clicking through the report in Chromium."""

import shlex
import shutil

import folders
import pytest
from support import read_run, run_command
from toys import HOSTILE, copy_of_run, play_run, use_odd_dataset

from refgame_agents import Speaker
from refgame_experiments.render.outputs import Plot, save_outputs
from refgame_experiments.render.plotting import panels
from refgame_experiments.report.page import write_report
from refgame_experiments.table import Table

expect = pytest.importorskip("playwright.sync_api").expect
pytest_plugins = ["browser"]
on_each_screen = pytest.mark.parametrize("screen", ["laptop", "phone"])

SENTENCES = ["that one", "a red hat", "Red sports car.", "the dog's car", "红色的汽车"]
# Of the elements given, those that reach past the right edge of their card.
CROPPED = """all => all.filter(e => e.getBoundingClientRect().right >
    e.closest(".card").getBoundingClientRect().right).map(e => e.outerHTML.slice(0, 80))"""


class Rotating(Speaker):
    def speak(self, view):
        return [SENTENCES[row % len(SENTENCES)] for row in range(len(view))]


class Rambler(Speaker):
    def speak(self, view):
        return ["word " * 2000 if row % 2 else "it" for row in range(len(view))]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """The address of the toy run's report, with a wide figure and two wide tables."""
    run = copy_of_run(tmp_path_factory.mktemp("report") / "run", tmp_path_factory)

    def wide(columns):
        header = ["Rounds", "Listener", *(f"Condition {n}" for n in range(columns))]
        rows = [["OOD", "appliances", *["100.0 [96.1, 100.0]"] * columns]] * 3
        return Table(f"{columns} columns", header, rows, text_columns=2)

    (run / "analysis").mkdir()
    outputs = {"plot": Plot("Wide", panels(3)[0]), "ten": wide(10), "thirty": wide(30)}
    save_outputs(outputs, run / "analysis")
    return write_report(run).as_uri()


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
    expect(page.locator("#matrices, select[name=domain], select[name=listener]")).to_have_count(0)


@on_each_screen
def test_a_figure_is_whole_and_a_tables_labels_stay_in_view(visit, report, screen):
    page = visit(report, screen)
    assert page.locator("img.plot").evaluate_all(CROPPED) == []
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    if screen == "phone":
        page.locator("#analysis").get_by_label("Enlarge").check()
        assert page.locator("#analysis img").bounding_box()["width"] > 1000

    card = page.locator("figure", has_text="10 columns")
    expect(card.get_by_text("Scroll the table")).to_be_visible()
    labels = [card.get_by_text(text).first for text in ("OOD", "appliances")]
    before = [label.bounding_box()["x"] for label in labels]
    assert card.locator(".scroll").evaluate("box => (box.scrollLeft = 9999, box.scrollLeft)") > 100
    assert [label.bounding_box()["x"] for label in labels] == pytest.approx(before, abs=1)
    assert card.locator("td:last-child").evaluate_all(CROPPED) == []


def test_everything_fits_on_paper(visit, report):
    page = visit(report)
    page.set_viewport_size({"width": 718, "height": 1000})  # A4, less a centimetre each side
    page.emulate_media(media="print")
    assert page.locator("figure :is(table, td, small, img)").evaluate_all(CROPPED) == []
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.get_by_text("steering.rate")).to_be_visible()


@on_each_screen
def test_the_page_explains_its_terms(visit, report, screen):
    page = visit(report, screen)
    expect(page.locator("main > header")).to_contain_text("Takmaz et al. 2023")
    page.get_by_role("navigation").get_by_role("link", name="Terms").click()
    defined = set(page.locator("#terms dt").all_inner_texts())
    assert {"human", "toys:Reviser", "toys:Reader", "h0", "Choices seen", "IND and OOD"} <= defined
    assert "Drift" not in defined


@on_each_screen
def test_filters_combine_and_survive_back_a_reload_and_a_link(visit, report, screen, tmp_path):
    page = visit(report, screen)
    chosen = {"listener": "food", "outcome": "Correct", "utterance": "Revised"}
    for name, label in chosen.items():
        page.locator(f"select[name={name}]").select_option(label=label)
    page.get_by_label("Words or round id").fill("the")
    page.get_by_role("button", name="Next", exact=True).click()
    count, cards = page.locator("#count").inner_text(), page.locator("#cards").inner_text()
    assert 8 < int(count.split()[0]) <= 40 and "Heckler" not in cards

    def check(page):
        expect(page.locator("#count")).to_have_text(count)
        expect(page.locator("#cards")).to_have_text(cards, use_inner_text=True)
        expect(page.locator("select[name=outcome]")).to_have_value("Correct")

    check(visit(page.get_by_role("link", name="Link to this view").get_attribute("href"), screen))
    page.get_by_role("link", name="Setup").click()
    page.reload()
    check(page)
    page.goto("about:blank")
    page.go_back()
    check(page)
    page.locator("select[name=outcome]").select_option(label="Wrong")
    page.go_back()  # to before the click on Setup
    check(page)


def test_a_failed_round_shows_its_error_and_no_choice(visit, tmp_path):
    run = play_run(tmp_path, speakers=[f"{__name__}:Rambler"], listener="blind", seeds=1, limit=6)
    page = visit(write_report(run).as_uri())
    page.locator("select[name=outcome]").select_option(label="Failed")
    expect(page.locator(".round .error")).to_contain_text(["speaker:"] * 3)
    expect(page.locator(".round :is(.chosen, .score)")).to_have_count(0)


def test_a_link_from_another_report_shows_everything(visit, report):
    page = visit(f"{report}?speaker=nobody&page=999&outcome=")
    expect(page.locator("#count")).to_have_text("200 of 200 sampled rounds")
    expect(page.locator("select[name=speaker] option:checked")).to_have_text("All")


@on_each_screen
def test_search_finds_whole_words_in_any_order(visit, tmp_path, screen):
    run = play_run(tmp_path, speakers=[f"{__name__}:Rotating"], listener="blind", seeds=1, limit=5)
    page = visit(write_report(run).as_uri(), screen)
    found = {"hat": [1], "car, RED": [2], "car": [2, 3], "dog": [3], "汽车": [4], "ca": []}
    for words, places in found.items():
        page.get_by_label("Words or round id").fill(words)
        said = page.locator(".play .said").all_inner_texts()
        assert sorted(said) == sorted(SENTENCES[place] for place in places)


@on_each_screen
def test_setup_gives_a_command_that_works_and_no_path(visit, tmp_path, capsys, monkeypatch, screen):
    home = tmp_path / "Secret Name"
    data = folders.make(home / "shapes", folders.rows(), draw=True)
    plug_in = shutil.copy(__file__, home / "mine.py")
    options = "--listener=blind", "--set=top_p=0.5", "--limit=4", "--out", tmp_path / "run"
    speakers = f"--speakers={plug_in}:Rotating,human"
    assert run_command(capsys, "benchmark", "--dataset", data, speakers, *options).status == 0
    skipped = Table("Skipped", ["Reason"], [[f"{data}/a.png is gone; see {tmp_path}/log"]])
    (tmp_path / "run" / "analysis").mkdir()
    save_outputs({"skipped": skipped}, tmp_path / "run" / "analysis")
    path = write_report(tmp_path / "run")
    assert not any(secret in path.read_text("utf-8") for secret in ("Secret", tmp_path.name))

    page = visit(path.as_uri(), screen)
    setup = page.locator("#setup")
    expect(setup).to_contain_text("Devicecpu")
    expect(setup).to_contain_text("Training precision")
    setup.get_by_role("button", name="Copy").click()
    expect(setup.get_by_role("button")).to_have_text("Copied")
    _, *arguments = shlex.split(page.evaluate("String(getSelection())"))
    monkeypatch.chdir(home)
    assert run_command(capsys, *arguments, "--out=again").status == 0
    before, again = (read_run(run)[1] for run in (tmp_path / "run", home / "again"))
    assert [again[key] for key in ("settings", "data_hashes", "rounds")] == [
        before[key] for key in ("settings", "data_hashes", "rounds")
    ]
