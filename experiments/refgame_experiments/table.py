"""A table of text, for the terminal, Markdown, LaTeX and CSV. What a cell holds stays text."""

import csv
import io
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import rich.box
import rich.console
import rich.table
from tabulate import tabulate

from refgame_experiments.render import escapes

MISSING = "-"
_LONGEST_UNWRAPPED = 36
# `\fit` scales a table down, and never up, to the page.
_FLOAT = r"""\begin{table}
\centering
\ifdefined\resizebox\def\fit#1{%%
\resizebox*{!}{\ifdim\totalheight>.8\textheight.8\textheight\else\totalheight\fi}{%%
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{#1}}}\else\def\fit#1{#1}\fi
\fit{%%
%(tabular)s}
\caption{%(caption)s}
\label{tab:%(label)s}
\end{table}
"""


def number(value: float, digits: int = 1, sign: str = "") -> str:
    """Rounded twice, or two ways of summing to 58.25 would be shown as 58.2 and 58.3."""
    return f"{round(float(value), 9):{sign}z.{digits}f}"


def p_value(p: float) -> str:
    return MISSING if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


@dataclass(frozen=True)
class Table:
    """`title`, a `header` of column names, `rows` of as many cells, and a `note` to go below."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    text_columns: int = 1
    """This many columns, from the left, hold words. The others hold figures."""
    flags: Sequence[str] = ()
    """Sentences that say why the figures may mislead. Set them with `flagged`."""

    def flagged(self, flags: Sequence[str]) -> "Table":
        """A copy whose note ends with `flags`. CSV, which has no note, gets a column of them."""
        return replace(self, note=" ".join([self.note, *flags]).strip(), flags=[*flags])

    def print(self) -> None:
        table = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for name, side in zip(self.header, self._sides, strict=True):
            table.add_column(escapes.terminal(name), justify=side, overflow="fold")
        for row in self.rows:
            table.add_row(*map(escapes.terminal, row))
        console = rich.console.Console(highlight=False)
        if self.text_columns < len(self.header) or not console.is_terminal:
            console.width = 1000  # never cuts a figure short; a terminal wraps the lines itself
        console.print(escapes.terminal(self.title), style="bold")
        console.print(table)
        if self.note:
            console.print(escapes.terminal(self.note), style="bold red" if self.flags else "dim")
        console.print()

    def markdown(self) -> str:
        header, *rows = self._cells(escapes.markdown)
        lines = tabulate(rows, header, "pipe", colalign=self._sides, disable_numparse=True)
        note = f"\n{escapes.markdown(self.note)}\n" if self.note else ""
        return f"## {escapes.markdown(self.title)}\n\n{lines}\n{note}"

    def latex(self, label: str = "") -> str:
        """A float to cite as `\\ref{tab:LABEL}`. By default the label is the title's words.

        It needs the `booktabs` package. With `graphicx`, it shrinks to fit the page.
        """
        import pandas as pd  # slow to import

        header, *rows = self._cells(escapes.latex)
        columns = "".join(map(self._latex_column, range(len(header))))
        style = pd.DataFrame(rows, columns=header).style.hide()
        tabular = style.to_latex(column_format=columns, hrules=True, sparse_columns=False)
        # LaTeX numbers a table itself.
        title = re.sub(r"^(?:Table|Figure) \d+[ab]?: (.)", lambda m: m[1].upper(), self.title)
        # Punycode keeps apart titles that differ only beyond ASCII.
        words = re.findall("[a-z0-9]+", (label or title).lower().encode("punycode").decode())
        return _FLOAT % {
            "tabular": tabular.strip(),
            "caption": escapes.latex(f"{title}. {self.note}".strip()),
            "label": "-".join(words),
        }

    def csv(self) -> bytes:
        """UTF-8, with the mark that Excel needs to tell."""
        header, *rows = self._cells(escapes.spreadsheet)
        if flags := escapes.spreadsheet(" ".join(self.flags)):
            header, rows = [*header, "Flags"], [[*row, flags] for row in rows]
        text = io.StringIO()
        csv.writer(text).writerows([header, *rows])
        return text.getvalue().encode("utf-8-sig")

    def _cells(self, escape: Callable[[str], str]) -> list[list[str]]:
        return [list(map(escape, row)) for row in (self.header, *self.rows)]

    @property
    def _sides(self) -> list[Literal["left", "right"]]:
        return ["left" if n < self.text_columns else "right" for n in range(len(self.header))]

    def _latex_column(self, column: int) -> str:
        if column >= self.text_columns:
            return "r"
        is_long = any(len(row[column]) > _LONGEST_UNWRAPPED for row in self.rows)
        width = 0.35 if self.text_columns < len(self.header) else 0.55
        return rf"p{{{width}\linewidth}}" if is_long else "l"
