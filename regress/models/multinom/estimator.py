"""`multinom`, and the steps from the rows to its fit."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from regress.arrays import Array
from regress.data import blas
from regress.data.passes import Plan, through
from regress.design.classes import Classes
from regress.design.covariance_choice import CovarianceChoice
from regress.design.design import Design
from regress.design.held import HeldRows
from regress.design.layout import CodedTerm
from regress.design.model_data import ModelData
from regress.design.options import Options
from regress.errors import DataError, check_tolerance, checks_keywords
from regress.limits import MAX_MULTINOMIAL_COEFFICIENTS
from regress.linalg.factorise import Problem, factorise
from regress.linalg.least_squares import solve
from regress.linalg.triangle import Triangle, column_norms
from regress.models.estimator import Estimator
from regress.models.fit import fit_model
from regress.models.glm.trouble import complete_separation, partial_separation
from regress.models.multiclass import class_codes, learn_classes, one_class
from regress.models.multinom.fit import Maximum, MultinomialFit
from regress.models.multinom.newton import Iterate, Piece, approach, descend
from regress.models.multinom.separation import Separation, count_suspects, find_separation
from regress.transforms.variables import ModelFrame

_MOST_REFITS = 10


@checks_keywords
def multinom(
    formula: Any,
    data: Any = None,
    *,
    weights: Any = None,
    subset: Any = None,
    missing: str = "drop",
    time: str | None = None,
    unit: str | None = None,
    vcov: str | None = None,
    cluster: Any = None,
    lags: int | None = None,
    contrasts: Mapping[str, str] | None = None,
    env: Mapping[str, Any] | None = None,
    tol: float = 1e-7,
) -> MultinomialFit:
    """Fit a logistic regression for any number of classes, as R's `nnet::multinom` does.

    Parameters
    ----------
    formula, data
        As for `lm`. The response is text, a factor or whole numbers, and its first class is the
        baseline.
    weights, subset, missing, time, unit, vcov, cluster, lags, contrasts, env, tol
        As for `lm`. A weight counts as that many rows.

    Returns
    -------
    MultinomialFit
        It predicts the probability of each class or, with `type="class"`, the likeliest.

    Examples
    --------
    >>> multinom("heating ~ age", houses).predict({"age": 100}).round(2)
       hot air  hot water/steam  electric
    0     0.47             0.46      0.07
    """
    covariance = CovarianceChoice.of(vcov, cluster, lags)
    options = Options.of(weights, subset, contrasts, env, missing, time, unit, covariance)
    return fit_model(Multinomial(tol), formula, data, options)


@dataclass(frozen=True)
class Multinomial(Estimator[MultinomialFit]):
    tol: float = 1e-7
    name = "multinom"

    def __post_init__(self) -> None:
        check_tolerance(self.tol)

    @property
    def default_metric(self) -> str:
        return "log_loss"

    @property
    def is_multiclass(self) -> bool:
        return True

    def arguments(self) -> list[str]:
        return []

    def fit(self, data: ModelData) -> MultinomialFit:
        design, (classes, shares) = data.design, learn_classes(data)
        if (count := design.layout.width * (len(shares) - 1)) > MAX_MULTINOMIAL_COEFFICIENTS:
            raise DataError(
                f"this model has {count:,} coefficients; the limit is "
                f'{MAX_MULTINOMIAL_COEFFICIENTS:,}. Use ridge(family="multinomial").'
            )
        plan = factorise(design.layout.width, data.counts.complete, design.has_intercept)
        (triangle,) = data.run(through(partial(_columns, design), plan))
        with blas.single_threaded():
            search = _Search(data, classes, shares, triangle, self.tol)
            return MultinomialFit(data, self, search.maximum())

    def restore(self, data: ModelData, numbers: dict[str, Any]) -> MultinomialFit:
        classes, width = Classes(**numbers["classes"]), data.design.layout.width
        count, kept = len(classes.names), np.array(numbers["kept"], np.intp)
        arrays: dict[str, Any] = {
            "classes": classes,
            "coefficients": np.reshape(numbers["coefficients"], (width, count)),
            "kept": kept,
            "runs_off": np.array(numbers["runs_off"]),
            "cov_root": np.reshape(
                numbers["cov_root"], (width * (count - 1), len(kept) * (count - 1))
            ),
            "triangle": Triangle.restore(numbers["triangle"], width + 1),
        }
        maximum = Maximum(*map(numbers.__getitem__, Maximum._fields))._replace(**arrays)
        return MultinomialFit(data, self, maximum)._with_saved_covariance(numbers)


@dataclass(frozen=True)
class _Search:
    data: ModelData
    classes: Classes
    shares: Array
    triangle: Triangle
    tol: float

    def maximum(self) -> Maximum:
        width, weight = self.data.design.layout.width, self.data.counts.total_weight
        others, (kept, to_columns) = len(self.shares) - 1, self._basis(list(range(width)))
        null = Maximum(
            classes=self.classes,
            coefficients=np.zeros((width, others + 1)),
            kept=kept,
            cov_root=np.zeros((width * others, 0)),
            triangle=self.triangle,
            deviance=2 * weight * self._null_loss,
            null_deviance=2 * weight * self._null_loss,
            iterations=0,
            runs_off=np.zeros(width * others),
            warnings=[],
            refusal=None
            if others
            else one_class(self.data.design.formula.response_label, self.classes.names[0]),
        )
        if not (others and len(kept)):
            return null
        best, separation = self._maximise(to_columns)
        values, vectors = np.linalg.eigh(best.curvature)
        root = vectors / np.sqrt(np.maximum(values, 1e-18 * values[-1] + 1e-300) * weight)
        found = null._replace(
            coefficients=to_columns @ (best.coefficients + (0 if separation else best.step)),
            cov_root=(to_columns @ root.reshape(others, len(kept), -1)).reshape(-1, len(root)),
            deviance=2 * weight * best.loss,
            iterations=best.iteration,
        )
        return self._separated(found, separation, to_columns) if separation else found

    @property
    def _null_loss(self) -> float:
        if not self.data.design.has_intercept:
            return math.log(len(self.shares))
        return -float(self.shares @ np.log(self.shares))

    def _basis(self, columns: list[int]) -> tuple[Array, Array]:
        """Which of these columns are not aliased, and what takes them to orthonormal ones."""
        solution = solve(self.triangle.select(columns), self.tol)
        to_columns = np.zeros((self.data.design.layout.width, solution.rank))
        to_columns[columns] = solution.inverse * math.sqrt(self.data.counts.total_weight)
        return solution.kept, to_columns

    def _maximise(self, to_columns: Array) -> tuple[Iterate, Separation | None]:
        design, start = self.data.design, np.zeros((to_columns.shape[1], len(self.shares)))
        if design.has_intercept:
            start[0] = np.log(self.shares / self.shares[0]) / to_columns[0, 0]
        convert = partial(_piece, design, self.classes, to_columns, self.data.counts.total_weight)
        return HeldRows(self.data, convert, len(start) + 2).run(
            _settle(start, self.data.counts.weighted, 1e-11 * self._null_loss)
        )

    def _separated(self, found: Maximum, separation: Separation, to_columns: Array) -> Maximum:
        """The fit with the warning that a separation calls for, or the reason to refuse it."""
        layout = self.data.design.layout
        norms = column_norms(self.triangle.root[:, :-1])[:, None]
        freedom = np.linalg.norm(to_columns @ separation.free, axis=0) * norms
        is_unbounded = freedom > 1e-6 * freedom.max()
        direction = to_columns @ separation.direction * norms
        speeds = abs(direction).max(axis=1)
        terms = [term for term, span in layout.spans.items() if term and is_unbounded[span].any()]
        terms.sort(key=lambda term: -speeds[layout.spans[term]].max())
        if not separation.is_complete:
            names = [
                f"{self.classes.names[k]}:{layout.names[j]}" for k, j in np.argwhere(is_unbounded.T)
            ]
            sides = np.sign(direction) * (is_unbounded & (abs(direction) > 1e-6 * speeds.max()))
            return found._replace(
                warnings=[partial_separation(terms, names)], runs_off=sides.T[1:].ravel()
            )
        for term in terms[::-1] if len(terms) <= _MOST_REFITS else []:
            rest = [other for other in terms if other != term]
            terms = rest if rest and self._separates(rest) else terms
        return found._replace(refusal=complete_separation(terms, 'ridge(family="multinomial")'))

    def _separates(self, terms: list[CodedTerm]) -> bool:
        layout = self.data.design.layout
        columns = sorted(layout.columns_of([(), *terms] if () in layout.spans else terms))
        separation = self._maximise(self._basis(columns)[1])[1]
        return separation is not None and separation.is_complete


def _settle(start: Array, size: int, floor: float) -> Plan[tuple[Iterate, Separation | None]]:
    """Go on until no row is still moving, or until those that are prove to be separated."""
    current = yield from approach(start, size)
    for tolerance in (1e-12, 1e-24):
        current = yield from descend(current, tolerance, floor)
        suspects, moving = yield from count_suspects(current)
        separation = (yield from find_separation(current)) if suspects else None
        if separation or not moving:
            return current, separation
    raise DataError(
        "the likelihood is flat to the last digit in some direction, because the rows that decide "
        'it are fitted almost perfectly. Take out a term, or use ridge(family="multinomial").'
    )


def _columns(design: Design, frame: ModelFrame) -> Problem:
    return Problem(design.layout.matrix(frame).beside(np.zeros(frame.size)), frame.weights)


def _piece(
    design: Design, classes: Classes, to_columns: Array, total: float, frame: ModelFrame
) -> Piece:
    codes, weights = class_codes(classes, design.formula.response_label, frame)
    weights = np.ones(frame.size) if weights is None else weights
    return Piece(design.layout.matrix(frame).times(to_columns), codes, weights / total)
