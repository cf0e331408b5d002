"""The binomial and Poisson families: their paths, and those of their folds."""

from dataclasses import replace
from functools import partial

import numpy as np

from regress.arrays import Array
from regress.caching import cached_property
from regress.data.parts import Folds
from regress.data.passes import Plan, ask, together
from regress.linalg.standardise import Scales
from regress.models.penalised.descent import Descent, Dimensions
from regress.models.penalised.families import CanonicalFamily
from regress.models.penalised.loss import (
    HeldOut,
    Loss,
    Path,
    approach,
    training_weights,
)
from regress.models.penalised.rows import PenalisedRows, Piece
from regress.models.penalised.walks import guesses, walk

# A fit ends when the linear predictor of a typical row has less than this still to move.
_FINAL, _ALONG_PATH, _IN_FOLDS = 1e-10, 1e-6, 1e-4
_RUN = 10


class Reweighted(Loss):
    def __init__(self, rows: PenalisedRows, family: CanonicalFamily, alpha: float) -> None:
        self._rows, self._family, self._alpha = rows, family, alpha
        self._whole = rows.held.run(self._descent(None, rows.standardised.scales))
        self.is_degenerate = self._whole.is_degenerate
        # On many rows, several penalties share each pass. On few, each starts from the one before.
        self._is_tall = rows.size > 20 * rows.width and rows.size * rows.width > 2e5
        self._roots: list[Array] = []  # The curvature of each run of the last path, if tall.
        self._shifted = np.zeros((rows.width, 0))  # That path's coefficients.

    def grid(self) -> Array:
        rows, whole = self._rows, self._whole
        scores = rows.held.run(whole.standardised_scores(self._null[:, None]))
        curvature = float(self._family.variance(np.array(whole.mean)))
        return rows.standardised.penalties(self._alpha, rows.size, scores, curvature)

    def path(self, penalties: Array) -> Path:
        plan = (
            self._in_runs(penalties)
            if self._is_tall
            else walk(self._whole, self._null, penalties, _ALONG_PATH)
        )
        self._shifted = self._rows.held.run(plan)
        return Path.of(penalties, self._rows.unshifted(self._shifted).T, self._whole.scales)

    def minimum(self, penalty: float) -> tuple[Array, float]:
        if (path := self.tuned_path) is None:
            path = self.path(approach(self.grid(), penalty) if self._alpha else np.array([penalty]))
        start = self._shifted[:, [int(np.argmax(path.penalties == penalty))]]
        plan = self._whole.descend(start, np.array([penalty]), None, _FINAL)
        coefficients = self._rows.held.run(plan)[0]
        error = self._rows.held.run(_errors(self._family, None, coefficients)).errors[0]
        return self._rows.unshifted(coefficients)[:, 0], float(error)

    def held_out(self, penalties: Array) -> list[HeldOut]:
        self.tuned_path = self.path(penalties)
        plans = {f: self._descent(f, own) for f, own in self._rows.scales_by_fold().items()}
        descents = self._rows.held.run(together(plans)) if plans else {}
        usable = {fold: each for fold, each in descents.items() if not each.is_degenerate}
        scoring = {fold: self._fold(each, penalties) for fold, each in usable.items()}
        if self._is_tall and usable:
            return list(self._rows.held.run(together(scoring)).values())
        # Each fold's curvature is then as large as the rows, so they take turns.
        return list(map(self._rows.held.run, scoring.values()))

    def _in_runs(self, penalties: Array) -> Plan[Array]:
        found, self._roots = self._null[:, None], []
        for at in range(0, len(penalties), _RUN):
            start = guesses(found, penalties[: at + _RUN], at)
            curvature = yield from self._whole.curvature(start[:, len(start.T) // 2])
            self._roots.append(curvature.root)
            run, _ = yield from self._whole.descend(
                start, penalties[at : at + _RUN], curvature, _ALONG_PATH
            )
            found = np.hstack([found[:, :at], run])
        return found

    def _fold(self, descent: Descent, penalties: Array) -> Plan[HeldOut]:
        """With many rows, a fold's fits are close to those of all the rows, and start from them."""
        if self._is_tall:
            found = descent.without_constant_columns(self._shifted)
            for at, root in zip(range(0, len(penalties), _RUN), self._roots):
                run, curvature = slice(at, at + _RUN), descent.curvature_of(root)
                found[:, run], _ = yield from descent.descend(
                    found[:, run], penalties[run], curvature, _IN_FOLDS
                )
        else:
            found = yield from walk(descent, descent.start(), penalties, _IN_FOLDS)
        return (yield from _errors(self._family, descent.fold, found))

    @cached_property
    def _null(self) -> Array:
        """The best coefficients whose slopes are zero. Beside an offset, they take some steps."""
        empty = np.arange(0)
        descent = replace(self._whole, scales=Scales(varying=empty, units=empty, deviations=empty))
        plan = descent.descend(descent.start()[:, None], np.ones(1), None, _FINAL)
        return self._rows.held.run(plan)[0][:, 0]

    def _descent(self, fold: int | None, scales: Scales) -> Plan["Descent"]:
        rows = self._rows
        weight, response, offset = yield from ask(partial(_totals, rows.folds, fold), np.add)
        return Descent(
            family=self._family,
            alpha=self._alpha,
            dimensions=Dimensions(rows.folds, rows.size, rows.width, rows.has_intercept),
            fold=fold,
            scales=scales,
            weight=weight,
            mean=response / weight,
            mean_offset=offset / weight,
        )


def _totals(folds: Folds, fold: int | None, piece: Piece) -> Array:
    weights = training_weights(folds, fold, piece.weights, piece.parts)
    # Summed alike, so that the mean of a response that is always 1 is exactly 1.
    return np.array([weights.sum(), (weights * piece.y).sum(), (weights * piece.offset).sum()])


def _errors(family: CanonicalFamily, fold: int | None, coefficients: Array) -> Plan[HeldOut]:
    """The mean error of each column of coefficients, in one fold or in all the rows."""

    def sums(piece: Piece) -> Array:
        piece = piece if fold is None else piece.in_fold(fold)
        losses = family.losses_and_means(piece.y, piece.linear(coefficients))[0]
        return np.append(piece.weights.sum(), family.error(piece.y, losses) @ piece.weights)

    found = yield from ask(sums, np.add)
    return HeldOut(float(found[0]), found[1:] / found[0])
