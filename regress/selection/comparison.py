"""The result of `compare` and `cross_validate`: the table, the best model and the footer."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.errors import DataError, first_few
from regress.report.scores import ScoreTable
from regress.selection.metrics import Metric
from regress.selection.scales import common_scale
from regress.selection.scoring import Scored
from regress.selection.training import Training

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """What `compare` and `cross_validate` return. It prints as a table with a footer.

    Attributes
    ----------
    table : DataFrame
        The scores, with a row for each model.
    best
        The name of the model with the best validation score.
    fits : dict
        Each model's fit to the training rows, by name.
    metric : str
        What the scores are.
    footer : list of str
        The rows used, and whatever was done to keep the comparison fair.

    Examples
    --------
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

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """Draw each model's errors, with the best one shaded.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw.

        Returns
        -------
        matplotlib Figure

        Examples
        --------
        >>> figure = compare(["price ~ 1", "price ~ livingArea"], houses).plot()
        """
        from regress.report.figures import draw_comparison

        return draw_comparison(self.table, self.best, self.metric, ax)

    def __repr__(self) -> str:
        return self._layout.text()

    def _repr_html_(self) -> str:
        return self.to_html()

    @property
    def _layout(self) -> ScoreTable:
        return ScoreTable(self.table, self.best, self.footer)


def conclude(
    training: Training,
    metric: Metric,
    scores: dict[str, Array],
    *,
    method: str,
    notes: list[str],
    dropped: int,
    held_out: Scored,
) -> Comparison:
    """Choose the best model by `method`, and write the footer, starting with these notes."""
    names = [candidate.name for candidate in training.candidates]
    ranking = -scores["Validation"] if metric.higher_is_better else scores["Validation"]
    if np.isnan(ranking).all():
        raise DataError(f"{metric.label} is undefined on the validation rows.")
    # Of models that differ only by rounding, the first is chosen.
    lowest = np.nanmin(ranking)
    best = names[int(np.argmax(ranking <= lowest + 1e-12 * abs(lowest)))]
    scale = common_scale(training.candidates)[0]
    footer = [f"{metric.label} of {scale}; the best is chosen by {method}.", *notes]
    footer += _events(training, dropped, held_out)
    table = pd.DataFrame(scores, index=pd.Index(names, tupleize_cols=False))
    return Comparison(table, best, dict(zip(names, training.fits)), metric.label, footer)


def _events(training: Training, dropped: int, held_out: Scored) -> Iterator[str]:
    candidates = training.candidates
    scale, inverses = common_scale(candidates)
    yield from dict.fromkeys(f"{fit._outcome}." for fit in training.fits if fit._outcome)
    if dropped:
        yield f"Dropped for all models: {_rows(dropped)} with missing values."
    if filled := [
        each.name for each, fit in zip(candidates, training.fits) if fit._design.variables.filled
    ]:
        yield f"Gaps were filled from each training part: {first_few(filled)}."
    if candidates[0].options.weights is not None:
        yield "Errors are weighted."
    if held_out.unseen:
        yield f"Unseen levels were averaged in {_rows(held_out.unseen)}."
    if held_out.of_new_class:
        yield f"A class that training lacked got probability 0 in {_rows(held_out.of_new_class)}."
    if transformed := [each.name for each, inverse in zip(candidates, inverses) if inverse]:
        yield f"Back-transformed to the scale of {scale}: {first_few(transformed)}."
    counts = zip(candidates, held_out.undetermined.tolist())
    if aliased := [f"{_rows(count)} of {each.name!r}" for each, count in counts if count]:
        yield f"Aliased terms: the minimum-norm solution scored {', '.join(aliased)}."
    if calls := sorted(held_out.beyond_range):
        yield f"Some held-out rows lie beyond the boundary knots of {', '.join(calls)}."
    if searched := [each.name for each in candidates if each.formula.history]:
        yield f"Terms were chosen again in each training part: {first_few(searched)}."


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
