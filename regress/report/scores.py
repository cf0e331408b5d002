"""A table of scores as text, HTML, Markdown and LaTeX, with the user's text escaped."""

import html
import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from regress.report.text import one_line

_LATEX = str.maketrans(
    {mark: "\\" + mark for mark in "&%$#_{}"}
    | {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\\": r"\textbackslash{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
    # After the end of a row, a bracket or a star would be read as an option of `\\`.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
)
_MARKDOWN_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


@dataclass(frozen=True)
class ScoreTable:
    table: pd.DataFrame
    best: str
    footer: list[str]

    def text(self) -> str:
        return "\n".join([self._grid("simple", str), "", *map(one_line, self.footer)])

    def html(self) -> str:
        notes = "<br>\n".join(map(_html, self.footer))
        # These classes stop Jupyter from reading $...$ as mathematics.
        opening = '<div class="tex2jax_ignore mathjax_ignore">'
        return f"{opening}\n{self._grid('unsafehtml', _html)}\n<p>{notes}</p>\n</div>"

    def markdown(self) -> str:
        notes = "  \n".join(map(_markdown, self.footer))
        return f"{self._grid('pipe', _markdown)}\n\n{notes}"

    def latex(self) -> str:
        return "\n\n".join([self._grid("latex_raw", _latex), *map(_latex, self.footer)])

    def _grid(self, style: str, escape: Callable[[str], str]) -> str:
        from tabulate import tabulate

        scores = self.table.drop(columns="SE", errors="ignore").to_numpy().ravel().tolist()
        number_style = _number_style(scores)
        rows = []
        for name, row in zip(self.table.index, self.table.to_numpy().tolist()):
            cells = [format(score, number_style) for score in row]
            mark = escape("<- best") if name == self.best else ""
            rows.append([escape(shown_name(name)), *cells, mark])
        headings = ["Model", *self.table.columns, ""]
        alignment = ["left", *["right"] * self.table.shape[1], "left"]
        return tabulate(rows, headings, style, disable_numparse=True, colalign=alignment)


def shown_name(name: object) -> str:
    return one_line(" ".join(str(name).split()))


def _number_style(scores: list[float]) -> str:
    """Three decimals, or as many as give the typical score three digits."""
    sizes = sorted(abs(score) for score in scores if score and math.isfinite(score)) or [1.0]
    # A perfect fit's rounding error should not decide how the other scores look.
    smallest = min(size for size in sizes if size >= 1e-4 * sizes[len(sizes) // 2])
    decimals = max(3, 2 - math.floor(math.log10(smallest)))
    return f".{decimals}f" if decimals <= 12 else ".3e"


def _html(text: str) -> str:
    return html.escape(one_line(text))


def _markdown(text: str) -> str:
    escaped = re.sub(r"[\\`*_{}\[\]#|~^$!]", r"\\\g<0>", one_line(text))
    return re.sub("[&<>]", lambda match: _MARKDOWN_ENTITIES[match[0]], escaped)


def _latex(text: str) -> str:
    return one_line(text).translate(_LATEX)
