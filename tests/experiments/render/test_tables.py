"""Tables: old runs keep rendering, and names stay text."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.text import Text
from support import QUICK_RUN, quick, read_run, run_command

from refgame_agents import Speaker
from refgame_experiments.runs.tables import run_tables
from refgame_experiments.table import Table

# Made by a real run. Never regenerate it: it stands for the results that users already have.
FORMAT_1 = Path(__file__).parents[2] / "fixtures" / "format_1_results.json"


class Named(Speaker):
    def __init__(self, kit, label):
        self.label = label

    def speak(self, view):
        return [self.label] * len(view)


def test_a_format_1_run_still_renders(capsys):
    results = json.loads(FORMAT_1.read_bytes())
    headline, *others = run_tables(results)
    assert results["format"] == 1
    assert headline.header[:3] == ["Speaker", "IND", "OOD"]
    assert [row[:3] for row in headline.rows] == [
        [name, f"{figures['ind']['mean']:.1f}", f"{figures['ood']['mean']:.1f}"]
        for name, figures in results["summary"].items()
    ]
    assert others
    for table in headline, *others:
        table.print()
        for text in capsys.readouterr().out, table.markdown(), table.latex():
            assert all(cell in text for row in table.rows for cell in row)


def test_a_terminal_wraps_words_within_their_column_and_never_a_figure(capsys, monkeypatch):
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "30"}.items():
        monkeypatch.setenv(name, value)
    Table("", ["Source", "Utterance"], [["Adapted", "tree " * 30]], text_columns=2).print()
    shown = Text.from_ansi(capsys.readouterr().out).plain
    assert (max(map(len, shown.splitlines())), shown.count("tree")) == (30, 30)
    Table("", ["Speaker", *"ABC"], [["human", *["83.1 [81.0, 85.2]"] * 3]]).print()
    assert capsys.readouterr().out.count("83.1 [81.0, 85.2]") == 3


def test_only_table_3_shows_the_papers_figures():
    results = json.loads(FORMAT_1.read_bytes())
    assert "Paper" not in next(run_tables(results)).markdown()
    results["benchmark"]["dataset"] = "photobook"
    assert " 71.8 ± " in next(run_tables(results)).markdown()


@pytest.mark.filterwarnings("ignore:Glyph 27")
def test_a_hostile_name_stays_text(tmp_path, capsys):
    name = __name__ + ":Named[label='[red]a|b[/red] <i> $x_1^$ \\\\input{f} 5% & \x1bc :smile:']"
    arguments = "--speakers", name, "--listener=blind", "--limit=5", "--out", tmp_path
    status, out, err = run_command(capsys, *QUICK_RUN, *arguments)
    assert status == 0, err
    assert {record["speaker"] for record in read_run(tmp_path)[0]} == {name}
    assert "[red]a|b[/red] <i>" in out
    assert ":smile:" in out
    assert r"\[red\]a\|b\[/red\] \<i\> \$x\_1" in (tmp_path / "tables.md").read_text("utf-8")
    assert r"\textbackslash{}input\{f\} 5\% \&" in (tmp_path / "tables.tex").read_text("utf-8")
    assert "\x1bc" not in out
    assert "\x1bc" not in err


@quick
@given(st.text('\\|&%$#_{}~^<>[]*`\n\r\x1ba -1"猫') | st.text())
def test_no_cell_can_break_out_of_its_place(text):
    table, plain = (Table(t, [t, "b"], [[t, "1"]], f"{t}.") for t in (text, "a"))

    def markdown_structure(table):
        return re.findall(r"[|\n\r`*_<>\[\]\\]", re.sub(r"\\.", "", table.markdown()))

    def latex_structure(table):
        beyond = r"\{\\ifdefined\\Umathchar\{[^ -~]+\}\\else\\texttt\{[U+\dA-F ]+\}\\fi\}"
        escapes = r"""\\text\w+\{"?\}|\\[&%$#_{}]|\{[][*]\}|\$(\\pm|-)\$|(?<=[-',])\{\}"""
        bare = re.sub(f"{beyond}|{escapes}", "", table.latex().replace(r"p{0.35\linewidth}", "l"))
        return re.findall(r"[\\&%$#_{}~^\n\r\[*]", bare)

    assert markdown_structure(table) == markdown_structure(plain)
    assert latex_structure(table) == latex_structure(plain)


@pytest.mark.parametrize(
    ("cell", "written"),
    [
        ("=1+1", "'=1+1"),
        ("-1+A1", "'-1+A1"),
        ("-0.5", "-0.5"),
        ("+3 [-1.5, +7]", '"+3 [-1.5, +7]"'),
    ],
)
def test_a_spreadsheet_gets_formulas_as_text_and_figures_as_they_are(cell, written):
    assert Table("", ["a"], [[cell]]).csv().decode("utf-8-sig").splitlines()[1] == written
