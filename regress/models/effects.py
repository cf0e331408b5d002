"""The verbs that say what a column does in a model: `slopes`, `means`, `pairs` and their like."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.errors import check_choice, checks_keywords
from regress.inference.estimates import Estimates
from regress.inference.event_study import event_study
from regress.inference.means import MarginalMeans
from regress.inference.reference import Response
from regress.inference.slopes import average_slopes
from regress.models.inferential import InferentialFit
from regress.models.prediction import check_level

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Names = str | Sequence[str] | None


class FitWithEffects(InferentialFit):
    """A fit with one linear predictor, which a link may turn into a mean."""

    @checks_keywords
    def slopes(
        self, variables: Names = None, by: Names = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Find the average effect of each column on the mean, through every term that uses it.

        A number gets its slope. A factor, a number that is 0 or 1, and a number that is used as a
        factor get differences from their first level. This is `avg_slopes` of R's marginaleffects.

        Parameters
        ----------
        variables : str or list, optional
            Columns of the data. By default, all that the terms use.
        by : str or list, optional
            Columns within whose values the rows are averaged apart.
        level : float, default 0.95
            The coverage of the intervals.

        Returns
        -------
        DataFrame
            Under broom's headings. The rows used are averaged with the fit's weights.

        Examples
        --------
        >>> curved = lm("price ~ ns(age, 3) + livingArea", houses)
        >>> curved.slopes("age")["estimate"].round().tolist()
        [-944.0]
        """
        check_level(level)
        data = self._data.with_rows_checked("slopes()")
        named = None if variables is None else _listed(variables)
        return average_slopes(data, self._estimates(), self._response, named, _listed(by), level)

    @checks_keywords
    def means(
        self, factor: Names, by: Names = None, level: float = 0.95, type: str = "link"
    ) -> pd.DataFrame:
        """Find the mean at each level, with the other factors balanced, as R's emmeans does.

        Parameters
        ----------
        factor : str or list
            A column that the model uses as a factor, or several.
        by : str or list, optional
            Other such columns, within whose levels the means are listed.
        level : float, default 0.95
            The coverage of the intervals.
        type : {"link", "response"}
            For a `glm`, "response" takes the means and their bounds back through the link.

        Returns
        -------
        DataFrame
            Numbers are held at their means. A mean that rests on an empty cell is NaN.

        Examples
        --------
        >>> fit.means("heating")["estimate"].round(-3).tolist()
        [219000.0, 198000.0, 201000.0]
        """
        return self._marginal_means(factor, by, level, type).means(level, type == "response")

    @checks_keywords
    def pairs(
        self, factor: Names, by: Names = None, level: float = 0.95, type: str = "link"
    ) -> pd.DataFrame:
        """Compare each pair of `means`, with Tukey's allowance for making so many comparisons.

        Parameters
        ----------
        factor, by, level
            As for `means`.
        type : {"link", "response"}
            For a `glm` with a log or a logit link, "response" gives ratios of means or of odds.

        Returns
        -------
        DataFrame
            The p-values and the intervals hold for all the pairs together, within each `by`.

        Examples
        --------
        >>> fit.pairs("heating")["contrast"].tolist()[:2]
        ['hot air - hot water/steam', 'hot air - electric']
        """
        return self._marginal_means(factor, by, level, type).pairs(level, type == "response")

    @checks_keywords
    def plot_event_study(
        self, term: str | None = None, level: float = 0.95, ax: "Axes | None" = None
    ) -> "Figure":
        """Draw the coefficients of an `i()` term against its levels, as fixest's `iplot` does.

        Parameters
        ----------
        term : str, optional
            The term, if the formula has several.
        level : float, default 0.95
            The coverage of each interval.
        ax : matplotlib Axes, optional
            Where to draw.

        Returns
        -------
        matplotlib Figure

        Examples
        --------
        >>> figure = lm("price ~ i(bedrooms, age, ref = 3) | bedrooms", houses).plot_event_study()
        """
        from regress.report.figures import draw_event_study

        check_level(level)
        return draw_event_study(event_study(self._design, self._estimates(), term, level), ax)

    def _marginal_means(self, factor: Names, by: Names, level: float, type: str) -> MarginalMeans:
        check_level(level)
        check_choice("type", type, ("link", "response"))
        data = self._data.with_rows_checked("a marginal mean")
        estimates = self._estimates_for_means()
        return MarginalMeans.of(data, estimates, self._response, _listed(factor), _listed(by))

    def _estimates_for_means(self) -> Estimates:
        return self._estimates()

    @property
    def _response(self) -> Response:
        fit = self._detached
        return Response(
            fit._link_name, fit._mean, fit._mean_and_bounds, fit._mean_derivatives, fit._observe
        )

    def _mean_derivatives(self, linear: Array) -> tuple[Array, Array]:
        """The first and the second derivative of the mean by the linear predictor."""
        return np.ones_like(linear), np.zeros_like(linear)

    @property
    def _link_name(self) -> str:
        return "identity"


def _listed(names: Names) -> list[str]:
    listed = [] if names is None else [names] if isinstance(names, str) else list(names)
    if not all(isinstance(name, str) for name in listed):
        raise TypeError("name the columns, as text.")
    return list(dict.fromkeys(listed))
