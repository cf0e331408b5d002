"""A table with a footer, as text, HTML, Markdown and LaTeX, with the user's text escaped."""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass

from regress.report.text import one_line

_GREEK = """alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma
tau upsilon phi chi psi omega Gamma Delta Theta Lambda Pi Sigma Phi Psi Omega"""
_LATEX = str.maketrans(
    {mark: "\\" + mark for mark in "&%$#_{}"}
    | {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\\": r"\textbackslash{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
    # After the end of a row, a bracket or a star would be read as an option of `\\`.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
    # pdflatex has no Greek letters in text.
    | {
        letter: f"$\\{name}$"
        for letter, name in zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΠΣΦΨΩ", _GREEK.split())
    }
)
_MARKDOWN_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


@dataclass(frozen=True)
class Grid:
    headings: list[str]
    rows: list[list[str]]
    alignment: list[str]
    footer: list[str]

    def text(self) -> str:
        return "\n".join([self._grid("simple", one_line), "", *map(one_line, self.footer)])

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

        headings, *rows = (list(map(escape, row)) for row in [self.headings, *self.rows])
        return tabulate(rows, headings, style, disable_numparse=True, colalign=self.alignment)


class Exportable:
    """A result that prints as a grid, and can be written out for a document."""

    @property
    def _layout(self) -> Grid:
        raise NotImplementedError

    def to_markdown(self) -> str:
        """Write the table and its footer in Markdown.

        Returns
        -------
        str

        Examples
        --------
        >>> compare(["price ~ 1"], houses).to_markdown().startswith("| Model")
        True
        """
        return self._layout.markdown()

    def to_latex(self) -> str:
        r"""Write the table and its footer in LaTeX.

        Returns
        -------
        str

        Examples
        --------
        >>> compare(["price ~ 1"], houses).to_latex().startswith(r"\begin{tabular}")
        True
        """
        return self._layout.latex()

    def to_html(self) -> str:
        """Write the table and its footer in HTML.

        Returns
        -------
        str

        Examples
        --------
        >>> "<table>" in compare(["price ~ 1"], houses).to_html()
        True
        """
        return self._layout.html()

    def __repr__(self) -> str:
        return self._layout.text()

    def _repr_html_(self) -> str:
        return self.to_html()


def _html(text: str) -> str:
    return html.escape(one_line(text))


def _markdown(text: str) -> str:
    escaped = re.sub(r"[\\`*_{}\[\]#|~^$!]", r"\\\g<0>", one_line(text))
    return re.sub("[&<>]", lambda match: _MARKDOWN_ENTITIES[match[0]], escaped)


def _latex(text: str) -> str:
    return one_line(text).translate(_LATEX)
