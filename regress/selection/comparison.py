"""The result of `compare` and `cross_validate`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from regress.report.scores import ScoreTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """`table` has a row for each model, `best` names the one chosen, and `fits` holds them all.

    >>> result = compare(["price ~ 1", "price ~ livingArea"], houses)
    >>> result.best, list(result.table), result.fits[result.best].nobs
    ('price ~ livingArea', ['Training', 'Validation', 'Test'], 1037)
    """

    table: pd.DataFrame
    best: Any
    fits: dict[Any, Any]
    metric: str
    footer: list[str]

    def to_markdown(self) -> str:
        """The table and its footer in Markdown.

        >>> compare(["price ~ 1"], houses).to_markdown().startswith("| Model")
        True
        """
        return self._scores.markdown()

    def to_latex(self) -> str:
        r"""The table and its footer in LaTeX.

        >>> compare(["price ~ 1"], houses).to_latex().startswith(r"\begin{tabular}")
        True
        """
        return self._scores.latex()

    def to_html(self) -> str:
        """The table and its footer in HTML.

        >>> "<table>" in compare(["price ~ 1"], houses).to_html()
        True
        """
        return self._scores.html()

    def plot(self, ax: Any = None) -> "Figure":
        """Each model's errors, with the best one shaded.

        >>> figure = compare(["price ~ 1", "price ~ livingArea"], houses).plot()
        """
        from regress.report.figures import draw_comparison

        return draw_comparison(self.table, self.best, self.metric, ax)

    def __repr__(self) -> str:
        return self._scores.text()

    def _repr_html_(self) -> str:
        return self.to_html()

    @property
    def _scores(self) -> ScoreTable:
        return ScoreTable(self.table, self.best, self.footer)
