"""The result of `compare` and `cross_validate`: the table, the best model and the footer."""

import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.errors import DataError, checks_keywords, first_few
from regress.report.exports import Exportable, Grid
from regress.report.scores import score_grid
from regress.selection.metrics import Metric, Validation
from regress.selection.scales import common_scale
from regress.selection.scoring import Scored
from regress.selection.training import Training

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Exportable):
    """What `compare` and `cross_validate` return. It prints as a table with a footer.

    Attributes
    ----------
    table : DataFrame
        The scores, with a row for each model.
    best
        The name of the model with the best validation score.
    fits : dict
        Each model's fit to the training rows, by name, unless that failed.
    differences : DataFrame
        Each model's validation score less the best one's, and the paired standard error of that.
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
    differences: pd.DataFrame
    _standard_errors: Array  # Of the validation scores.

    @checks_keywords
    def plot(
        self, ax: "Axes | None" = None, *, x: Any = None, xlabel: str | None = None
    ) -> "Figure":
        """Draw each model's errors, with the best one marked.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw.
        x : list, dict or Series, optional
            A number for each model, such as its degree, in order or by name. The errors are then
            drawn as curves along it, with a band of one standard error around the validation's.
        xlabel : str, optional
            What those numbers are.

        Returns
        -------
        matplotlib Figure

        Examples
        --------
        >>> models = [f"price ~ poly(age, {degree})" for degree in range(1, 6)]
        >>> figure = cross_validate(models, houses).plot(x=range(1, 6), xlabel="Degree")
        """
        from regress.report.comparisons import draw_comparison, draw_error_curves

        if x is None:
            return draw_comparison(self.table, self.best, self.metric, ax)
        label = xlabel or getattr(x, "name", None) or "x"
        places = self._number_for_each(x)
        return draw_error_curves(
            self.table, self._standard_errors, self.best, places, (label, self.metric), ax
        )

    def _number_for_each(self, x: Any) -> Array:
        is_named = (
            isinstance(x, Mapping)
            or isinstance(x, pd.Series)
            and set(x.index) >= set(self.table.index)
        )
        values = (
            [x.get(name) for name in self.table.index]
            if is_named
            else list(x if np.iterable(x) else [x])
        )
        if len(values) != len(self.table) or not all(
            isinstance(v, Real) and np.isfinite(float(v)) for v in values
        ):
            raise ValueError(f"x needs a number for each of the {len(self.table)} models.")
        return np.array(values, np.float64)

    @property
    def _layout(self) -> Grid:
        return score_grid(self.table, self.best, self.footer)


def conclude(
    training: Training,
    metric: Metric,
    scores: dict[str, Array],
    validation: Validation,
    *,
    method: str,
    notes: list[str],
    dropped: int,
    held_out: Scored,
    is_shuffled: bool,
) -> Comparison:
    """Choose the best model by `method`, and write the footer, starting with these notes."""
    names = [candidate.name for candidate in training.candidates]
    table = pd.DataFrame(scores, index=pd.Index(names, tupleize_cols=False))
    training.note_failures(metric.failures)
    has_failed = np.isin(np.arange(len(names)), list(training.failures))
    if has_failed.any():
        table[has_failed] = np.nan
    found = np.where(has_failed, np.nan, validation.scores)
    ranking = -found if metric.higher_is_better else found
    if np.isnan(ranking).all():
        raise DataError(f"{metric.label} is undefined on the validation rows.")
    # Of models that differ only by rounding, the first is chosen.
    rounding = 1e-12 * abs(np.nanmin(ranking))
    best = int(np.argmax(ranking <= np.nanmin(ranking) + rounding))
    with np.errstate(invalid="ignore"):
        gaps, errors = (
            found - found[best],
            np.where(has_failed, np.nan, validation.paired_errors(best)),
        )
    scale = common_scale(training.candidates)[0]
    footer = [f"{metric.label} of {scale}; the best is chosen by {method}.", *notes]
    is_close = np.isfinite(gaps) & (abs(gaps) <= errors + rounding)
    if close := [names[at] for at in np.flatnonzero(is_close) if at != best]:
        footer.append(f"Within one paired standard error of the best: {first_few(close, 20)}.")
    timings = (candidate.options.timing for candidate in training.candidates)
    if is_shuffled and (timing := next(filter(None, timings), None)):
        footer.append(
            "Later rows helped to predict earlier ones. "
            f"To score a forecast, pass time={timing.time!r} here too."
        )
    footer += _events(training, dropped, held_out)
    return Comparison(
        table=table,
        best=names[best],
        fits={names[index]: fit for index, fit in training.fits.items()},
        metric=metric.label,
        footer=footer,
        differences=pd.DataFrame({"Difference": gaps, "SE": errors}, index=table.index),
        _standard_errors=validation.standard_errors,
    )


def _events(training: Training, dropped: int, held_out: Scored) -> Iterator[str]:
    candidates = training.candidates
    scale, inverses = common_scale(candidates)
    yield from dict.fromkeys(f"{fit._outcome}." for fit in training.fits.values() if fit._outcome)
    for index, error in sorted(training.failures.items()):
        cause = "" if isinstance(error, DataError) else f"{type(error).__name__}: "
        reason = textwrap.shorten(
            cause + str(error).partition("\n    ")[0], 300, placeholder=" ..."
        )
        yield f"{candidates[index].name!r} failed: {reason}"
    if dropped:
        yield f"Dropped for all models: {_rows(dropped)} with missing values."
    if filled := [
        candidates[index].name
        for index, fit in training.fits.items()
        if fit._design.variables.filled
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
