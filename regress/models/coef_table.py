"""`coef_table`: the coefficients of several fits, side by side."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from regress.design.layout import term_label
from regress.errors import DataError, checks_keywords, did_you_mean
from regress.models.fit import Fit, require_fit
from regress.models.inferential import InferentialFit
from regress.models.prediction import check_level
from regress.numerals import style_for
from regress.report.exports import Exportable, Grid
from regress.report.scores import shown_name
from regress.report.text import LEGEND, STARS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ERRORS = "Std. errors"
_COLUMNS = ["estimate", "std.error", "statistic", "p.value", "conf.low", "conf.high"]


@checks_keywords
def coef_table(
    fits: Any,
    *,
    keep: str | Sequence[str] | None = None,
    drop: str | Sequence[str] | None = None,
    rename: Mapping[str, str] | None = None,
    stars: bool | Sequence[float] = True,
    digits: int = 3,
    level: float = 0.95,
) -> "CoefTable":
    """Put fits side by side, each with its own standard errors, as R's modelsummary does.

    Parameters
    ----------
    fits : list or dict
        The fits, perhaps by name.
    keep, drop : str or list, optional
        Names of coefficients or of terms. The rows that are kept come in that order. `drop` also
        takes the rows below those, such as "AIC".
    rename : dict, optional
        A label for each of some coefficients. Those of different fits may share one.
    stars : bool or list, default True
        Whether to mark small p-values as R does; or the p-values that each earn one more star,
        such as [0.1, 0.05, 0.01].
    digits : int, default 3
        The significant digits of a standard error. Its estimate gets the same decimals.
    level : float, default 0.95
        The coverage of the Wald intervals in `estimates` and `plot()`.

    Returns
    -------
    CoefTable

    Examples
    --------
    >>> table = coef_table([fit, fit.update(vcov="HC1")], keep="livingArea").table
    >>> table.iloc[:2].to_numpy().tolist()
    [['111.17***', '111.17***'], ['(2.76)', '(3.59)']]
    """
    check_level(level)
    if not (isinstance(digits, int) and 1 <= digits <= 15):
        raise ValueError(f"digits must be a whole number from 1 to 15; got {digits!r}.")
    if not isinstance(fits, Mapping):
        listed = fits if isinstance(fits, list | tuple) else [fits]
        fits = {f"({number})": fit for number, fit in enumerate(listed, 1)}
    if not fits:
        raise ValueError("there are no fits to show.")
    rows = pd.concat([_rows(name, fit, level) for name, fit in fits.items()], ignore_index=True)
    # An interaction is one row, in whichever order each fit names its parts.
    parts = [
        tuple(sorted(name.split(":"))) if ":" in term else name
        for name, term in zip(rows["term"], rows["whole_term"])
    ]
    first_names = dict(zip(parts[::-1], rows["term"][::-1]))
    rows = every = rows.assign(term=[first_names[key] for key in parts])
    if keep is not None:
        rows = pd.concat([every[:0], *[every[_named(name, every)] for name in _listed(keep)]])
        rows = rows[~rows.index.duplicated()]
    below = _rows_below(fits)
    for name in [] if drop is None else _listed(drop):
        if name in below and name not in set(every["term"]):
            del below[name]
        else:
            rows = rows[~_named(name, every)[rows.index]]
    for name in rename or {}:
        _named(name, every[["term"]])
    rows = rows.assign(term=[(rename or {}).get(name, name) for name in rows["term"]])
    if (twice := rows[["model", "term"]].duplicated()).any():
        raise DataError(f"two coefficients of one fit are named {rows['term'][twice].iloc[0]!r}.")
    estimates = rows[["model", "term", *_COLUMNS]].reset_index(drop=True)
    marks = _marks(stars)
    footer = ["Standard errors are in parentheses."]
    if marks:
        key = ", ".join(f"{mark} p <= {limit:g}" for limit, mark in marks.items())
        footer.append(LEGEND if marks is STARS else f"Stars: {key}")
    return CoefTable(_cells(list(fits), estimates, below, marks, digits), estimates, footer, level)


@dataclass(frozen=True, repr=False, eq=False)
class CoefTable(Exportable):
    """What `coef_table` returns. It prints as a table.

    Attributes
    ----------
    table : DataFrame
        The printed cells, as text.
    estimates : DataFrame
        The numbers, with a row for each model and coefficient.
    footer : list of str

    Examples
    --------
    >>> coef_table([fit]).estimates.shape
    (4, 8)
    """

    table: pd.DataFrame
    estimates: pd.DataFrame
    footer: list[str]
    _level: float

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """Draw each coefficient but the intercept, with its interval.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw.

        Returns
        -------
        matplotlib Figure

        Examples
        --------
        >>> figure = coef_table([fit], keep="heating").plot()
        """
        from regress.report.figures import draw_intervals

        is_slope = ~self.estimates["term"].str.endswith("(Intercept)")
        return draw_intervals(
            self.estimates[is_slope] if is_slope.any() else self.estimates, self._level, ax
        )

    @property
    def _layout(self) -> Grid:
        headings = ["", *map(shown_name, self.table.columns)]
        rows = [[name, *row] for name, row in zip(self.table.index, self.table.to_numpy().tolist())]
        footer = self.footer
        if len(headings) > 2 and rows and rows[-1][0] == _ERRORS and len(set(rows[-1][1:])) == 1:
            footer = [f"Standard errors: {rows.pop()[1]}.", *footer]  # Once is enough.
        return Grid(headings, rows, ["left", *["center"] * self.table.shape[1]], footer)


def _listed(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _rows(name: Hashable, fit: Fit, level: float) -> pd.DataFrame:
    layout, labels = require_fit(fit, "coef_table")._design.layout, fit._coefficient_labels()
    columns: dict[str, Any] = {"estimate": fit._shown_coefficients.ravel()}
    if isinstance(fit, InferentialFit):
        columns = fit._estimates().table(level)
    table = pd.DataFrame(columns).reindex(columns=_COLUMNS)
    terms = [term_label(term) for term, span in layout.spans.items() for _ in span]
    return table.assign(
        model=pd.Series([name] * len(table), dtype=object),
        term=[":".join(map(str, each)) for each in zip(*labels.values())],
        column=labels["term"],
        whole_term=terms * (len(table) // max(len(terms), 1)),
    )


def _named(name: str, rows: pd.DataFrame) -> "pd.Series[bool]":
    names = rows.filter(["term", "column", "whole_term"])
    if not (found := (names == name).any(axis=1)).any():
        hint = did_you_mean(name, names.to_numpy().ravel())
        raise DataError(f"no row of the table is named {name!r}.{hint}")
    return found


def _marks(stars: Any) -> Mapping[float, str]:
    """The mark for each limit on the p-value, from the smallest."""
    if isinstance(stars, bool | np.bool_):
        return STARS if stars else {}
    is_list = isinstance(stars, list | tuple)
    if not (is_list and all(isinstance(each, float) and 0 < each < 1 for each in stars)):
        raise ValueError("stars takes True, False or a list of p-values, as in [0.1, 0.05, 0.01].")
    limits = sorted(set(stars))
    return {limit: "*" * (len(limits) - at) for at, limit in enumerate(limits)}


def _rows_below(fits: Mapping[Hashable, Fit]) -> dict[str, list[str]]:
    """The figures about each whole fit, by their titles."""
    has_responses = len({fit._design.formula.response_label for fit in fits.values()}) > 1
    figures = [
        ({"Response": fit._design.formula.response_label} if has_responses else {})
        | {"Num. obs.": f"{fit.nobs:,}"}
        | fit._table_rows()
        for fit in fits.values()
    ]
    titles = sorted(
        dict.fromkeys(title for each in figures for title in each),
        key=lambda title: (title == _ERRORS, title.startswith("Absorbed: ")),
    )
    return {title: [_figure(each.get(title, "")) for each in figures] for title in titles}


def _cells(
    models: list[Hashable],
    estimates: pd.DataFrame,
    below: dict[str, list[str]],
    marks: Mapping[float, str],
    digits: int,
) -> pd.DataFrame:
    places = {term: 2 * at for at, term in enumerate(dict.fromkeys(estimates["term"]))}
    cells = np.full((2 * len(places), len(models)), "", object)
    columns = {name: at for at, name in enumerate(models)}
    for model, term, estimate, error, _, p_value, *_ in estimates.itertuples(index=False):
        style = style_for(error if error > 0 else abs(estimate), digits)
        mark = next((mark for limit, mark in marks.items() if p_value <= limit), "")
        row, column = places[term], columns[model]
        cells[row, column] = "NA" if math.isnan(estimate) else format(estimate, style) + mark
        cells[row + 1, column] = "" if math.isnan(error) else f"({error:{style}})"
    index = [*[label for term in places for label in (term, "")], *below]
    headings = pd.Index(models, tupleize_cols=False)
    return pd.DataFrame([*cells.tolist(), *below.values()], index, headings)


def _figure(value: float | str) -> str:
    if isinstance(value, str):
        return value
    if math.isnan(value):
        return ""
    if 0 < abs(value) < 0.001:
        return f"{value:.2g}"
    return f"{value:.3f}" if abs(value) < 10 else f"{value:.{int(abs(value) < 1e5)}f}"
