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
from regress.report.text import LEGEND
from regress.report.text import stars as stars_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLUMNS = ["estimate", "std.error", "statistic", "p.value", "conf.low", "conf.high"]


@checks_keywords
def coef_table(
    fits: Any,
    *,
    keep: str | Sequence[str] | None = None,
    drop: str | Sequence[str] | None = None,
    rename: Mapping[str, str] | None = None,
    stars: bool = True,
    digits: int = 3,
    level: float = 0.95,
) -> "CoefTable":
    """Put fits side by side, each with its own standard errors, as R's modelsummary does.

    Parameters
    ----------
    fits : list or dict
        The fits, perhaps by name.
    keep, drop : str or list, optional
        Names of coefficients or of terms. The rows that are kept come in that order.
    rename : dict, optional
        A label for each of some coefficients. Those of different fits may share one.
    stars : bool, default True
        Whether to mark small p-values.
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
    for name in [] if drop is None else _listed(drop):
        rows = rows[~_named(name, every)[rows.index]]
    for name in rename or {}:
        _named(name, every[["term"]])
    rows = rows.assign(term=[(rename or {}).get(name, name) for name in rows["term"]])
    if (twice := rows[["model", "term"]].duplicated()).any():
        raise DataError(f"two coefficients of one fit are named {rows['term'][twice].iloc[0]!r}.")
    estimates = rows[["model", "term", *_COLUMNS]].reset_index(drop=True)
    table = _cells(fits, estimates, stars, digits)
    return CoefTable(
        table, estimates, ["Standard errors are in parentheses.", *[LEGEND] * stars], level
    )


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
        return Grid(headings, rows, ["left", *["center"] * self.table.shape[1]], self.footer)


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


def _cells(
    fits: Mapping[Hashable, Fit], estimates: pd.DataFrame, stars: bool, digits: int
) -> pd.DataFrame:
    places = {term: 2 * at for at, term in enumerate(dict.fromkeys(estimates["term"]))}
    has_responses = len({fit._design.formula.response_label for fit in fits.values()}) > 1
    below = [
        ({"Response": fit._design.formula.response_label} if has_responses else {})
        | {"Num. obs.": f"{fit.nobs:,}"}
        | fit._table_rows()
        for fit in fits.values()
    ]
    titles = sorted(
        dict.fromkeys(title for each in below for title in each),
        key=lambda title: (title == "Std. errors", title.startswith("Absorbed: ")),
    )
    cells, columns = (
        np.full((2 * len(places), len(fits)), "", object),
        {name: at for at, name in enumerate(fits)},
    )
    for model, term, estimate, error, _, p_value, *_ in estimates.itertuples(index=False):
        style = style_for(error if error > 0 else abs(estimate), digits)
        mark = stars_of(p_value).strip() if stars else ""
        row, column = places[term], columns[model]
        cells[row, column] = "NA" if math.isnan(estimate) else format(estimate, style) + mark
        cells[row + 1, column] = "" if math.isnan(error) else f"({error:{style}})"
    figures = [[_figure(each.get(title, "")) for each in below] for title in titles]
    index = [*[label for term in places for label in (term, "")], *titles]
    return pd.DataFrame(
        [*cells.tolist(), *figures], index, pd.Index(list(fits), tupleize_cols=False)
    )


def _figure(value: float | str) -> str:
    if isinstance(value, str):
        return value
    if math.isnan(value):
        return ""
    if 0 < abs(value) < 0.001:
        return f"{value:.2g}"
    return f"{value:.3f}" if abs(value) < 10 else f"{value:.{int(abs(value) < 1e5)}f}"
