"""Keeping text as text in the terminal, Markdown, a spreadsheet and LaTeX."""

import re

from rich.text import Text

from refgame_env.support.progress import printable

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
# What pdfLaTeX cannot set without more packages. pylatexenc would write commands that need them.
_BEYOND_PDFLATEX = re.compile(
    r"(?:[«»ÐÞðþĄąĐđĘęĦħĮįĸĿŀŉŊŋŦŧŲų]|[^ -ž\u2013\u2014\u2018\u2019“”…€])+"
)
_SIGNED_FIGURE = re.compile(r"[+-][\d.,]+%?( \[[+-]?[\d.]+, [+-]?[\d.]+\])?")


def terminal(text: str) -> Text:
    return Text(printable(text))


def markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", printable(text))


def spreadsheet(text: str) -> str:
    """An apostrophe keeps what would start a formula as text."""
    text = printable(text)
    is_formula = re.match(r"\s*[=+@-].", text) and not _SIGNED_FIGURE.fullmatch(text)
    return f"'{text}" if is_formula else text


def latex(text: str) -> str:
    text = re.sub(r"(?<![\w-])-(?=\d)", "$-$", printable(text).translate(_LATEX))
    text = re.sub(r"([-',])(?=\1)", r"\1{}", text)  # or the pair would make a ligature
    return _BEYOND_PDFLATEX.sub(_for_unicode_engines, text)


def _for_unicode_engines(match: re.Match[str]) -> str:
    """XeLaTeX and LuaLaTeX get the characters, and pdfLaTeX their code points."""
    points = " ".join(f"U+{ord(character):04X}" for character in match[0])
    return rf"{{\ifdefined\Umathchar{{{match[0]}}}\else\texttt{{{points}}}\fi}}"
