"""A summary is data; its `lines` lay it out as R does."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import pandas as pd

from regress.arrays import Array
from regress.numerals import format_as, format_number, format_numbers
from regress.report.text import (
    Printout,
    coefficient_table,
    general,
    left_aligned,
    named_values,
    one_line,
    p_values,
    right_aligned,
    significant,
    width_of,
    with_na,
)
from regress.report.wrapping import LINE_WIDTH, groups_that_fit, shorten, wrap_each

QUARTILE_NAMES = ["Min", "1Q", "Median", "3Q", "Max"]

Item = TypeVar("Item")
_SHOWN_OF_LONG_TERM = 5


class Residuals(NamedTuple):
    """Their quartiles or, for a very small sample, each one under its row's label."""

    names: list[str]
    values: list[float]


class FTest(NamedTuple):
    value: float
    numerator_df: int
    denominator_df: int
    p_value: float


class Omissions(NamedTuple):
    """What a printout must own up to: rows dropped, gaps filled and coefficients not shown."""

    dropped: int
    filled: dict[str, int]
    long_terms: dict[str, range]  # Only the first few coefficients of these are printed.

    def shown(self, values: Sequence[Item]) -> list[Item]:
        hidden = {at for span in self.long_terms.values() for at in span[_SHOWN_OF_LONG_TERM:]}
        return [value for at, value in enumerate(values) if at not in hidden]

    def hidden_lines(self) -> list[str]:
        return [
            f"(tidy() has {len(span) - _SHOWN_OF_LONG_TERM} more coefficients of {one_line(term)})"
            for term, span in self.long_terms.items()
        ]

    def missing_lines(self) -> list[str]:
        lines = []
        if self.dropped:
            observations = "observations" if self.dropped > 1 else "observation"
            lines.append(f"  ({self.dropped} {observations} deleted due to missingness)")
        if total := sum(self.filled.values()):
            worst = sorted(self.filled, key=lambda name: -self.filled[name])
            listed = [f"{self.filled[name]} in {one_line(name)}" for name in worst[:3]]
            more = f", and others in {len(worst) - 3} more" * (len(worst) > 3)
            values = "values" if total > 1 else "value"
            lines.append(f"  ({total} missing {values} imputed: {', '.join(listed)}{more})")
        return lines


@dataclass(frozen=True, repr=False, eq=False)
class Summary(Printout):
    call: str
    names: Sequence[str]
    headings: Sequence[str]
    table: Array  # A row for each name, under the headings.
    omissions: Omissions
    notes: list[str]

    @property
    def coefficients(self) -> pd.DataFrame:
        """The printed table of estimates; as in R, without the aliased ones."""
        frame = pd.DataFrame(self.table, list(self.names), list(self.headings), copy=True)
        return frame.dropna(subset=self.headings[0])

    def _coefficient_lines(self) -> list[str]:
        if not self.names:
            return ["No Coefficients"]
        rows, shown = self.table.tolist(), self.omissions.shown
        aliased = sum(math.isnan(row[0]) for row in rows)
        title = f" ({aliased} not defined because of singularities)" if aliased else ""
        table = coefficient_table(shown(self.names), self.headings, shown(rows))
        return ["Coefficients:" + title, *table, *self.omissions.hidden_lines()]


@dataclass(frozen=True, repr=False, eq=False)
class LinearSummary(Summary):
    residuals: Residuals
    size: int
    is_weighted: bool
    sigma: float
    df_residual: int
    r_squared: float
    adj_r_squared: float
    f_statistic: FTest | None
    ending: list[str]

    def lines(self) -> list[str]:
        title = "Weighted Residuals:" if self.is_weighted else "Residuals:"
        lines = ["", "Call:", self.call, "", title]
        lines += [*self._residual_lines(), "", *self._coefficient_lines(), "", *self.notes]
        lines.append(
            f"Residual standard error: {significant(self.sigma)} "
            f"on {self.df_residual} degrees of freedom"
        )
        lines += self.omissions.missing_lines()
        if self.f_statistic or self.r_squared:
            lines.append(
                f"Multiple R-squared:  {general(self.r_squared)},\t"
                f"Adjusted R-squared:  {general(self.adj_r_squared)} "
            )
        if test := self.f_statistic:
            p_value = p_values([test.p_value], 4)[0].replace("NaN", "NA")
            lines.append(
                f"F-statistic: {general(test.value)} on {test.numerator_df} and "
                f"{test.denominator_df} DF,  p-value: {p_value}"
            )
        return [*lines, *self.ending, ""]

    def _residual_lines(self) -> list[str]:
        names, values = self.residuals
        if not self.df_residual:
            return [f"ALL {self.size} residuals are 0: no residual degrees of freedom!"]
        if self.df_residual > 5 and (largest := max(map(abs, values))):
            # Digits that are negligible beside the largest residual would only widen the line.
            decimals = math.floor(max(0, 5 - math.log10(largest)) + 0.5)
            values = [round(value, decimals) for value in values]
        return named_values(names, format_numbers(values, 4))


@dataclass(frozen=True, repr=False, eq=False)
class GeneralizedSummary(Summary):
    family: str
    dispersion: float
    null_deviance: float
    df_null: int
    deviance: float
    df_residual: int
    aic: float
    iterations: int
    theta: tuple[float, float, float] | None  # With its error, and twice the log-likelihood.

    def lines(self) -> list[str]:
        deviances = right_aligned(format_numbers([self.null_deviance, self.deviance], 5))
        degrees = right_aligned([str(self.df_null), str(self.df_residual)])
        return [
            *["", "Call:", self.call, "", *_paragraph(self.notes)],
            *self._coefficient_lines(),
            "",
            f"(Dispersion parameter for {self.family} family taken to be "
            f"{format_number(self.dispersion, 7)})",
            "",
            f"    Null deviance: {deviances[0]}  on {degrees[0]}  degrees of freedom",
            f"Residual deviance: {deviances[1]}  on {degrees[1]}  degrees of freedom",
            *self.omissions.missing_lines(),
            f"AIC: {with_na([self.aic], 5)[0]}",
            "",
            f"Number of Fisher Scoring iterations: {self.iterations}",
            "",
            *self._theta_lines(),
        ]

    def _theta_lines(self) -> list[str]:
        if self.theta is None:
            return []
        theta, error, doubled = self.theta
        # The error is shown to three digits, and theta to the same place.
        places = max(2 - math.floor(math.log10(error)), 0) if 0 < error < math.inf else 0
        return [
            "",
            f"              Theta:  {format_as(theta, f'.{places}f')} ",
            f"          Std. Err.:  {format_as(error, f'.{places}f')} ",
            "",
            f" 2 x log-likelihood:  {decimals(round(doubled, 3), max(places, 3))} ",
        ]


@dataclass(frozen=True, repr=False, eq=False)
class CoefficientSummary(Summary):
    """For a model without standard errors. As in glmnet, a zero is shown as a dot."""

    def lines(self) -> list[str]:
        shown = self.omissions.shown
        values = shown(self.table[:, 0].tolist())
        cells = [format_number(value, 4) if value else "." for value in values]
        columns = left_aligned(["", *shown(self.names)]), right_aligned([*self.headings, *cells])
        table = [*map(" ".join, zip(*columns)), *self.omissions.hidden_lines()]
        ending = [*self.notes, *self.omissions.missing_lines(), ""]
        return ["", "Call:", self.call, "", "Coefficients:", *table, "", *ending]


@dataclass(frozen=True, repr=False)
class Display(Printout):
    """The short summary of R's arm package."""

    call: str
    names: Sequence[str]
    estimates: Sequence[float]
    errors: Sequence[float]
    digits: int
    footer: list[str]

    def lines(self) -> list[str]:
        numbers = [*self.estimates, *self.errors]
        cells = right_aligned([decimals(value, self.digits) for value in numbers])
        columns = [
            left_aligned(["", *self.names]),
            left_aligned(["coef.est", *cells[: len(self.names)]]),
            left_aligned(["coef.se", *cells[len(self.names) :]]),
        ]
        return [*wrap_each([self.call]), *map(" ".join, zip(*columns)), "---", *self.footer]


@dataclass(frozen=True, repr=False)
class FitPrintout(Printout):
    """R's `print` of a linear model."""

    call: str
    names: Sequence[str]
    coefficients: Sequence[float]
    omissions: Omissions

    def lines(self) -> list[str]:
        return [
            "",
            "Call:",
            self.call,
            "",
            *_printed_coefficients(self.names, self.coefficients, self.omissions),
            "",
        ]


@dataclass(frozen=True, repr=False)
class GeneralizedPrintout(Printout):
    """R's `print` of a `glm`."""

    summary: GeneralizedSummary

    def lines(self) -> list[str]:
        fit = self.summary
        return [
            *["", f"Call:  {fit.call}", "", *_paragraph(fit.notes)],
            *_printed_coefficients(fit.names, fit.table[:, 0].tolist(), fit.omissions),
            "",
            f"Degrees of Freedom: {fit.df_null} Total (i.e. Null);  {fit.df_residual} Residual",
            *fit.omissions.missing_lines(),
            f"Null Deviance:\t    {significant(fit.null_deviance)} ",
            f"Residual Deviance: {significant(fit.deviance)} \t"
            f"AIC: {significant(fit.aic).replace('NaN', 'NA')}",
        ]


def _paragraph(lines: list[str]) -> list[str]:
    return [*lines, ""] if lines else []


def decimals(value: float, digits: int) -> str:
    return format_as(round(value, digits) + 0.0, f".{digits}f")


def _printed_coefficients(
    names: Sequence[str], values: Sequence[float], omissions: Omissions
) -> list[str]:
    if not names:
        return ["No coefficients"]
    shown = [shorten(one_line(name), LINE_WIDTH - 2) for name in omissions.shown(names)]
    cells = with_na(omissions.shown(values), 4)
    width, table = max(map(width_of, [*shown, *cells])), []
    for group in groups_that_fit([width + 2] * len(cells), LINE_WIDTH):
        own = slice(group.start, group.stop)
        table += named_values(shown[own], [cell.rjust(width) for cell in cells[own]], gap=2)
    return ["Coefficients:", *table, *omissions.hidden_lines()]
