"""A table of text, for the terminal, Markdown, LaTeX and CSV. What a cell holds stays text."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass

import rich.box
import rich.console
import rich.table
from rich.text import Text

from refgame_env.progress import printable

_LONGEST_UNWRAPPED = 36
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "±": r"$\pm$",
        "`": r"\textasciigrave{}",
        '"': r'\texttt{"}',  # the default text font has only a closing quote in its place
    }
)
# What pdfLaTeX cannot set without more packages.
_BEYOND_PDFLATEX = re.compile(
    r"(?:[«»ÐÞðþĄąĐđĘęĦħĮįĸĿŀŉŊŋŦŧŲų]|[^ -ž\u2013\u2014\u2018\u2019“”…€])+"
)
# Scales a table down, and never up, to the page.
_FIT = (
    r"\ifdefined\resizebox\def\fit#1{%",
    r"\resizebox*{!}{\ifdim\totalheight>.8\textheight.8\textheight\else\totalheight\fi}{%",
    r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{#1}}}\else\def\fit#1{#1}\fi",
    r"\fit{%",
)
_SIGNED_FIGURE = re.compile(r"[+-][\d.,]+%?( \[[+-]?[\d.]+, [+-]?[\d.]+\])?")


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    text_columns: int = 1
    """This many columns, from the left, hold words. The others hold figures."""

    def print(self) -> None:
        table = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for column, name in enumerate(self.header):
            justify: rich.console.JustifyMethod = "left" if column < self.text_columns else "right"
            table.add_column(_terminal(name), justify=justify, overflow="fold")
        for row in self.rows:
            table.add_row(*map(_terminal, row))
        console = rich.console.Console(highlight=False)
        if self.text_columns < len(self.header) or not console.is_terminal:
            console.width = 1000  # never cuts a figure short; a terminal wraps the lines itself
        console.print(_terminal(self.title), style="bold")
        console.print(table)
        if self.note:
            console.print(_terminal(self.note), style="dim")
        console.print()

    def markdown(self) -> str:
        rule = ["---"] * self.text_columns + ["---:"] * (len(self.header) - self.text_columns)
        header, *rows = ([_markdown(cell) for cell in row] for row in (self.header, *self.rows))
        lines = "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))
        note = f"\n{_markdown(self.note)}\n" if self.note else ""
        return f"## {_markdown(self.title)}\n\n{lines}{note}"

    def latex(self) -> str:
        """Needs the `booktabs` package. With `graphicx`, it shrinks to fit the page."""
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in (self.header, *self.rows))
        # LaTeX numbers a table itself.
        title = re.sub(r"^(?:Table|Figure) \d+[ab]?: (.)", lambda m: m[1].upper(), self.title)
        lines = [
            r"\begin{table}",
            r"\centering",
            *_FIT,
            rf"\begin{{tabular}}{{{''.join(map(self._latex_column, range(len(self.header))))}}}",
            r"\toprule",
            header,
            r"\midrule",
            *rows,
            r"\bottomrule",
            r"\end{tabular}}",
            rf"\caption{{{_latex(f'{title}. {self.note}'.strip())}}}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def csv(self) -> bytes:
        """UTF-8, with the mark that Excel needs to tell."""
        text = io.StringIO()
        csv.writer(text).writerows(map(_spreadsheet, row) for row in (self.header, *self.rows))
        return text.getvalue().encode("utf-8-sig")

    def _latex_column(self, column: int) -> str:
        if column >= self.text_columns:
            return "r"
        is_long = any(len(row[column]) > _LONGEST_UNWRAPPED for row in self.rows)
        width = 0.35 if self.text_columns < len(self.header) else 0.55
        return rf"p{{{width}\linewidth}}" if is_long else "l"


def _terminal(text: str) -> Text:
    return Text(printable(text))


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", printable(text))


def _spreadsheet(text: str) -> str:
    """An apostrophe keeps what would start a formula as text."""
    text = printable(text)
    is_formula = re.match(r"\s*[=+@-].", text) and not _SIGNED_FIGURE.fullmatch(text)
    return f"'{text}" if is_formula else text


def _latex(text: str) -> str:
    text = re.sub(r"(?<![\w-])-(?=\d)", "$-$", printable(text).translate(_LATEX))
    text = re.sub(r"([-',])(?=\1)", r"\1{}", text)  # or the pair would make a ligature
    return _BEYOND_PDFLATEX.sub(_for_unicode_engines, text)


def _for_unicode_engines(match: re.Match[str]) -> str:
    """XeLaTeX and LuaLaTeX get the characters, and pdfLaTeX their code points."""
    points = " ".join(f"U+{ord(character):04X}" for character in match[0])
    return rf"{{\ifdefined\Umathchar{{{match[0]}}}\else\texttt{{{points}}}\fi}}"
