"""A table of text, for the terminal, Markdown and LaTeX. Whatever a cell holds stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import rich.box
import rich.console
import rich.table
from rich.text import Text

from refgame_env.progress import printable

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
    """The first column holds names, and the others figures."""
    note: str = ""

    def print(self) -> None:
        table = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for column, name in enumerate(self.header):
            justify: rich.console.JustifyMethod = "right" if column else "left"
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
        rule = ["---", *["---:"] * (len(self.header) - 1)]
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
            rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}",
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


def _terminal(text: str) -> Text:
    return Text(printable(text))


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", printable(text))


def _latex(text: str) -> str:
    return printable(text).translate(_LATEX)
