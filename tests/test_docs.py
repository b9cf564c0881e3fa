"""The manual's programs and the scripts behind its figures run."""

import re
import runpy
import sys
from pathlib import Path

import pytest

from refgame_experiments.render.glossary import TERMS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SMALL = "--dataset=shapes --preset=quick --split=val --limit=40"
SCRIPTS = {
    "speakers.py --single=2 --speakers baseline guided": "Milliseconds per round",
    "conventions.py": "The second message",
    "game_length.py": "CPU milliseconds per round",
    "ppo_curve.py --rounds=512": "ppo-curve.png",
    "online_curves.py --seeds=1 --rounds=2": "online-curves.png",
    "guided_curves.py --budgets 0.01 --others baseline": "guided-curves.png",
}


def blocks(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page) and page.stem != "environments"],
    ids=lambda p: p.stem,
)
def test_code_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for block in blocks(page):
        names = {"__name__": "__main__"}
        exec(block, names)
        assert any("refgame" in str(getattr(v, "__module__", v)) for v in names.values())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}


@pytest.mark.parametrize("command", SCRIPTS, ids=lambda command: command.split()[0])
def test_scripts_run(command, tmp_path, monkeypatch, capsys):
    script, *arguments = f"{command} {SMALL}".split()
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    monkeypatch.setattr(sys, "argv", [script, *arguments])
    runpy.run_path(str(ROOT / "benchmarks" / script), run_name="__main__")
    assert SCRIPTS[command] in capsys.readouterr().out


def test_the_glossary_defines_terms_as_the_report_does():
    page = (ROOT / "docs" / "glossary.md").read_text(encoding="utf-8")
    assert [term for term, (_, meaning) in TERMS.items() if f"{term} | {meaning}" not in page] == []


def test_a_feature_is_timed_through_the_environment(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    script = runpy.run_path(str(ROOT / "benchmarks" / "features.py"))
    milliseconds = script["through_env_step"](script["features"]("", ROOT)["conventions"])
    assert len(milliseconds) == 2 and all(float(each) > 0 for each in milliseconds)
