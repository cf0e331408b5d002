"""What a fit of classes adds: it names the likeliest one, and shows how often that is right."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data.block import WEIGHTS, Block, Rows
from regress.data.levels import alphabetical
from regress.data.passes import add_by_key, ask, through
from regress.data.sources import open_rows
from regress.data.table import Table
from regress.design.classes import Classes, as_classes
from regress.design.options import Options
from regress.errors import DataError, NotApplicableError, checks_keywords
from regress.inference.roc import Roc
from regress.models.fit import Fit
from regress.models.prediction import FOR_SCORING, PredictOptions, Predictor, Results
from regress.transforms.values import Basis
from regress.transforms.variables import ModelFrame

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Classifier(Fit):
    """A fit that may be of classes, depending on its family."""

    _classes: Classes | None = None

    @checks_keywords
    def confusion(
        self, data: Any = None, *, threshold: float | None = None, weights: Any = None
    ) -> pd.DataFrame:
        """Count the rows of each class by the class that is predicted for them.

        Parameters
        ----------
        data : table, optional
            Rows with the response; by default, those used. As in a comparison, every complete row
            is predicted, even if it has an unseen level.
        threshold : float, optional
            As for `predict`.
        weights : str or array, optional
            How much each row counts. By default that is once, or once for each of its trials.

        Returns
        -------
        DataFrame
            The actual classes down, and the predicted ones across.

        Examples
        --------
        >>> glm("centralAir ~ log(price) + age", houses).confusion()
        predicted  Yes   No
        actual
        Yes        291  344
        No         158  935
        """
        options = replace(FOR_SCORING, type="class", threshold=threshold)
        classes = self._checked_classes("confusion()", options)
        count = partial(self._detached._count_predictions, options)
        found = self._scored_rows(data, weights).run(
            through(self._design.variables.frame, ask(count, add_by_key))
        )
        if not any(counts.any() for counts in found.values()):
            raise DataError("none of these rows has both a response and a prediction.")
        others = [name for name in found if name not in classes.names and found[name].any()]
        actual = classes._replace(names=[*classes.names, *sorted(others, key=alphabetical)])
        table = np.array([found.get(name, np.zeros(len(classes.names))) for name in actual.names])
        return pd.DataFrame(
            table.astype(np.int64) if (table == np.rint(table)).all() else table,
            index=pd.Index(actual.labels.tolist(), name="actual"),
            columns=pd.Index(classes.labels.tolist(), name="predicted"),
        )

    @checks_keywords
    def plot_roc(
        self,
        data: Any = None,
        *,
        weights: Any = None,
        ax: "Axes | None" = None,
        label: str | None = None,
    ) -> "Figure":
        """Draw the share of positives found against the share of false alarms, at every threshold.

        Parameters
        ----------
        data, weights
            As for `confusion`.
        ax : matplotlib Axes, optional
            Where to draw. Curves that it already holds stay in the legend.
        label : str, optional
            The model's name in the legend.

        Returns
        -------
        matplotlib Figure
            The positives are the second class. With more than two, each class gets a curve against
            all the others.

        Examples
        --------
        >>> figure = glm("centralAir ~ log(price) + age", houses).plot_roc()
        """
        from regress.report.figures import draw_roc

        names = self._checked_classes("plot_roc()", FOR_SCORING).names
        plan = ask(self._detached._scores_by_class, list.__add__)
        pieces = self._scored_rows(data, weights).run(through(self._design.variables.frame, plan))
        scores, positives, totals = np.concatenate(pieces, axis=-1)
        curves = {
            name: Roc.of(score, positive, total - positive)
            for name, score, positive, total in zip(
                names[-len(scores) :], scores, positives, totals
            )
            if positive.any() and (total - positive).any()
        }
        if not curves:
            raise DataError("a ROC curve needs complete rows of at least two classes.")
        drawn = {name: (roc.false_alarms, roc.hits, roc.area) for name, roc in curves.items()}
        if label is not None:
            is_one = len(scores) == 1
            drawn = {label if is_one else f"{label}: {name}": each for name, each in drawn.items()}
        return draw_roc(self._design.formula.response_label, drawn, ax)

    def _results(self, options: PredictOptions) -> Results:
        if options.type != "class":
            return super()._results(options)
        return Results(labels=self._checked_classes('type="class"', options).labels)

    def _predict_table(self, options: PredictOptions, table: Table) -> Array:
        values = super()._predict_table(options, table)
        if options.type != "class":
            return values
        return np.where(np.isnan(values[:1]), np.nan, _likeliest(values, options.threshold))

    def _predictor(self, member: int) -> Predictor:
        names = self._classes.names if self._classes else ()
        return super()._predictor(member)._replace(classes=names)

    def _checked_classes(self, purpose: str, options: PredictOptions) -> Classes:
        if self._classes is None:
            raise NotApplicableError(f"{purpose} needs a binomial or a multinomial fit.")
        if options.threshold is not None and len(self._classes.names) > 2:
            raise ValueError("threshold= chooses between two classes, and this fit has more.")
        return self._classes

    def _scored_rows(self, data: Any, weights: Any) -> Rows:
        variables = self._design.variables
        if data is not None:
            rows = variables.open(open_rows(data))
        else:
            rows = self._data.with_rows_checked("this call without data").training_rows()
            if self._data.options.weights is not None:
                rows = rows.where(_has_weight).with_column(WEIGHTS, _ones)
        return Options(weights, env=self._data.options.env, timing=variables.timing).apply(rows)

    def _actual(self, frame: ModelFrame) -> dict[str, Array]:
        """For each class that these rows have, how much of it is in each row."""
        assert self._classes is not None
        label, names = self._design.formula.response_label, self._classes.names
        response, weights = frame.values[label], 1.0 if frame.weights is None else frame.weights
        if self._estimator.is_multiclass:
            factor = as_classes(label, response).with_levels_first(names)
            return {name: (factor.codes == at) * weights for at, name in enumerate(factor.levels)}
        shares, trials = self._observe(frame)
        if not isinstance(response, Basis) and np.all(weights == 1) and shares.dot(1 - shares):
            raise DataError(f"{label} holds shares. Give their numbers of trials as weights=.")
        successes = shares * (1.0 if trials is None else trials)
        if isinstance(response, Basis):  # Undo the rounding of the division by the trials.
            successes = successes.round(9)
        return {names[0]: (1.0 if trials is None else trials) - successes, names[1]: successes}

    def _count_predictions(self, options: PredictOptions, frame: ModelFrame) -> dict[str, Array]:
        assert self._classes is not None
        predicted = _likeliest(self._predict(options, frame).values, options.threshold)
        count = len(self._classes.names)
        return {
            name: np.bincount(predicted, own, count) for name, own in self._actual(frame).items()
        }

    def _ranking(self, frame: ModelFrame) -> Array:
        return self._predict(FOR_SCORING, frame).values

    def _scores_by_class(self, frame: ModelFrame) -> list[Array]:
        """For each class with a curve: its probability, its weight and the whole row's weight."""
        assert self._classes is not None
        scores, actual = self._ranking(frame), self._actual(frame)
        scores = scores[-1:] if len(scores) == 2 else scores
        positives = [actual[name] for name in self._classes.names[-len(scores) :]]
        return [np.array([scores, positives, [sum(actual.values())] * len(scores)])]


def _likeliest(probabilities: Array, threshold: float | None) -> Array:
    """The position of each row's class, from a row for every class or for the second of two."""
    if len(probabilities) > 2:
        return np.asarray(probabilities.argmax(axis=0))
    return np.asarray(probabilities[-1] > (0.5 if threshold is None else threshold), np.intp)


def _has_weight(block: Block) -> Array:
    return np.asarray(block.columns[WEIGHTS]) > 0


def _ones(block: Block) -> Array:
    return np.ones(block.size)
