"""A table of text, for the terminal, Markdown, LaTeX and CSV. What a cell holds stays text."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import rich.box
import rich.console
import rich.table

from refgame_experiments.render import escapes

MISSING = "-"
_LONGEST_UNWRAPPED = 36
# Scales a table down, and never up, to the page.
_FIT = (
    r"\ifdefined\resizebox\def\fit#1{%",
    r"\resizebox*{!}{\ifdim\totalheight>.8\textheight.8\textheight\else\totalheight\fi}{%",
    r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{#1}}}\else\def\fit#1{#1}\fi",
    r"\fit{%",
)


def number(value: float, digits: int = 1, sign: str = "") -> str:
    """Rounded twice, or two ways of summing to 58.25 would be shown as 58.2 and 58.3."""
    return f"{round(float(value), 9):{sign}z.{digits}f}"


def p_value(p: float) -> str:
    return MISSING if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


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
            table.add_column(escapes.terminal(name), justify=justify, overflow="fold")
        for row in self.rows:
            table.add_row(*map(escapes.terminal, row))
        console = rich.console.Console(highlight=False)
        if self.text_columns < len(self.header) or not console.is_terminal:
            console.width = 1000  # never cuts a figure short; a terminal wraps the lines itself
        console.print(escapes.terminal(self.title), style="bold")
        console.print(table)
        if self.note:
            console.print(escapes.terminal(self.note), style="dim")
        console.print()

    def markdown(self) -> str:
        rule = ["---"] * self.text_columns + ["---:"] * (len(self.header) - self.text_columns)
        header, *rows = (
            [escapes.markdown(cell) for cell in row] for row in (self.header, *self.rows)
        )
        lines = "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))
        note = f"\n{escapes.markdown(self.note)}\n" if self.note else ""
        return f"## {escapes.markdown(self.title)}\n\n{lines}{note}"

    def latex(self) -> str:
        """Needs the `booktabs` package. With `graphicx`, it shrinks to fit the page."""
        header, *rows = (
            " & ".join(map(escapes.latex, row)) + r" \\" for row in (self.header, *self.rows)
        )
        # LaTeX numbers a table itself.
        title = re.sub(r"^(?:Table|Figure) \d+[ab]?: (.)", lambda m: m[1].upper(), self.title)
        caption = escapes.latex(f"{title}. {self.note}".strip())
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
            rf"\caption{{{caption}}}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def csv(self) -> bytes:
        """UTF-8, with the mark that Excel needs to tell."""
        text = io.StringIO()
        csv.writer(text).writerows(
            map(escapes.spreadsheet, row) for row in (self.header, *self.rows)
        )
        return text.getvalue().encode("utf-8-sig")

    def _latex_column(self, column: int) -> str:
        if column >= self.text_columns:
            return "r"
        is_long = any(len(row[column]) > _LONGEST_UNWRAPPED for row in self.rows)
        width = 0.35 if self.text_columns < len(self.header) else 0.55
        return rf"p{{{width}\linewidth}}" if is_long else "l"
