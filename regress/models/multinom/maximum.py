"""The search for the maximum of the multinomial likelihood, and what to say if there is none."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from regress.arrays import Array
from regress.data.passes import Plan
from regress.design.classes import Classes
from regress.design.design import Design
from regress.design.held import HeldRows
from regress.design.layout import CodedTerm
from regress.design.model_data import ModelData
from regress.errors import DataError
from regress.linalg.least_squares import solve
from regress.linalg.triangle import Triangle, column_norms
from regress.models.glm.trouble import complete_separation, partial_separation
from regress.models.multiclass import class_codes, one_class
from regress.models.multinom.newton import Iterate, Piece, approach, descend
from regress.models.multinom.separation import Separation, count_suspects, find_separation
from regress.transforms.variables import ModelFrame

_MOST_REFITS = 10


class Maximum(NamedTuple):
    classes: Classes
    coefficients: Array  # A column for each class, of which the first is zero.
    kept: Array  # The columns that are not aliased.
    cov_root: Array  # A row for each coefficient of the classes after the first.
    triangle: Triangle  # Of the columns, under the user's weights.
    deviance: float
    null_deviance: float
    iterations: int
    runs_off: Array  # The way, -1 or 1, in which separation lets each of those go for ever; or 0.
    warnings: list[str]
    refusal: str | None  # Why the coefficients mean nothing, though the predictions can be scored.


@dataclass(frozen=True)
class Maximiser:
    data: ModelData
    classes: Classes
    shares: Array  # Each class's share of the total weight.
    triangle: Triangle
    tol: float

    def maximum(self) -> Maximum:
        width, weight = self.data.design.layout.width, self.data.counts.total_weight
        others = len(self.shares) - 1  # The classes besides the baseline.
        kept, to_columns = self._basis(list(range(width)))
        response = self.data.design.formula.response_label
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
            refusal=None if others else one_class(response, self.classes.names[0]),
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
        if len(terms) <= _MOST_REFITS:
            # Terms are taken out for as long as the rest still separate, to name only the cause.
            for term in terms[::-1]:
                rest = [other for other in terms if other != term]
                if rest and self._separates(rest):
                    terms = rest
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


def _piece(
    design: Design, classes: Classes, to_columns: Array, total: float, frame: ModelFrame
) -> Piece:
    codes, weights = class_codes(classes, design.formula.response_label, frame)
    weights = np.ones(frame.size) if weights is None else weights
    return Piece(design.layout.matrix(frame).times(to_columns), codes, weights / total)
