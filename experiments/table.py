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
    }
)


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
            table.add_column(_terminal(name), justify=justify)
        for row in self.rows:
            table.add_row(*map(_terminal, row))
        # Wide enough never to cut a figure short; a narrow terminal wraps the lines itself.
        console = rich.console.Console(width=1000, highlight=False)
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
        """Needs the `booktabs` package."""
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in (self.header, *self.rows))
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\begin{{tabular}}{{{''.join(map(self._latex_column, range(len(self.header))))}}}",
            r"\toprule",
            header,
            r"\midrule",
            *rows,
            r"\bottomrule",
            r"\end{tabular}",
            rf"\caption{{{_latex(f'{self.title}. {self.note}'.strip())}}}",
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
        return r"p{0.35\linewidth}" if is_long else "l"


def _terminal(text: str) -> Text:
    return Text(printable(text))


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", printable(text))


def _spreadsheet(text: str) -> str:
    """An apostrophe keeps what would start a formula as text."""
    text = printable(text)
    is_formula = re.match(r"\s*[=+@-].", text) and not re.fullmatch(r"[+-][\d.,]+%?", text)
    return f"'{text}" if is_formula else text


def _latex(text: str) -> str:
    return printable(text).translate(_LATEX)
