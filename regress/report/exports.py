"""A table with a footer, as text, HTML, Markdown and LaTeX, with the user's text escaped."""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass

from regress.report.text import one_line, width_of
from regress.report.wrapping import LINE_WIDTH, groups_that_fit, wrap, wrap_each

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
_PADDING, _GAP = 2, 2  # What tabulate adds to a heading, and puts between columns.
_NARROWEST_NAMES, _NARROWEST_TEXT = 24, 14
_CELL = re.compile(r'<(t[dh])(?: style="text-align: (\w+);")?>([^<]*)')
_MARKDOWN_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


@dataclass(frozen=True)
class Grid:
    headings: list[str]
    rows: list[list[str]]
    alignment: list[str]
    footer: list[str]

    def text(self) -> str:
        """Long cells wrap, and columns that still do not fit go on below."""
        columns = [list(map(one_line, each)) for each in zip(self.headings, *self.rows)]
        widths = _fitted_widths(columns)
        wrapped = [
            ["\n".join(wrap(cell, width, indent="" if at else "  ")) for cell in column]
            for at, (column, width) in enumerate(zip(columns, widths))
        ]
        room, blocks = LINE_WIDTH - widths[0] - _PADDING, []
        for group in groups_that_fit([width + _PADDING + _GAP for width in widths[1:]], room):
            shown = [0, *[at + 1 for at in group]]
            headings, *rows = map(list, zip(*[wrapped[at] for at in shown]))
            part = Grid(headings, rows, [self.alignment[at] for at in shown], [])
            blocks.append(part._grid("simple", str))
        return "\n\n".join([*blocks, "\n".join(wrap_each(map(one_line, self.footer)))])

    def html(self) -> str:
        notes = "<br>\n".join(map(_html, self.footer))
        # These classes stop Jupyter from reading $...$ as mathematics.
        opening = '<div class="tex2jax_ignore mathjax_ignore">'
        # Each cell carries its own style, since a page may have none and Jupyter aligns right.
        table = _CELL.sub(_styled, self._grid("unsafehtml", _html))
        return f"{opening}\n{table}\n<p>{notes}</p>\n</div>"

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


def _fitted_widths(columns: list[list[str]]) -> list[int]:
    """The widest column gives way first. No number is broken, though a long name may be."""
    widths = [max(map(width_of, column)) for column in columns]
    words = [max([0, *map(width_of, " ".join(column).split())]) for column in columns]
    narrowest = [_NARROWEST_NAMES, *[min(max(word, _NARROWEST_TEXT), 30) for word in words[1:]]]
    widths = [min(width, LINE_WIDTH) for width in widths]
    while sum(widths) + (_PADDING + _GAP) * len(widths) - _GAP > LINE_WIDTH:
        loose = [at for at, width in enumerate(widths) if width > narrowest[at]]
        if not loose:
            break
        widths[max(loose, key=lambda at: widths[at] - narrowest[at])] -= 1
    return widths


def _styled(cell: re.Match[str]) -> str:
    tag, alignment, text = cell.groups()
    style = f"text-align: {alignment or 'left'}; padding: 0.2em 0.6em"
    if len(text.strip()) <= _NARROWEST_NAMES:
        style += "; white-space: nowrap"
    return f'<{tag} style="{style}">{text}'


def _html(text: str) -> str:
    return html.escape(one_line(text))


def _markdown(text: str) -> str:
    escaped = re.sub(r"[\\`*_{}\[\]#|~^$!]", r"\\\g<0>", one_line(text))
    return re.sub("[&<>]", lambda match: _MARKDOWN_ENTITIES[match[0]], escaped)


def _latex(text: str) -> str:
    return one_line(text).translate(_LATEX)
