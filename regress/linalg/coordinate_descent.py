"""The lasso and the elastic net, by scikit-learn's coordinate descent.

The descent finds which slopes are not zero, and their signs. With those known the slopes solve a
linear system, which gives the digits that the descent would take long to reach. A result counts
only once every column, screened out or not, meets the conditions for the minimum.

The *score* of a column is minus the derivative of the loss by its slope.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy

from regress.arrays import Array
from regress.errors import DataError, import_extra
from regress.linalg.triangle import column_norms

_TOLERANCE = 1e-11
_MAX_ROUNDS = 20  # After this many rounds of descent, the slopes come in one at a time.
_FEW_COLUMNS = 100  # So few are not worth screening.
RUN = 10  # The penalties that share one screening.
# Sweeps of the descent for each penalty of a run, and between two attempts to finish one.
_SWEEPS, _MORE_SWEEPS = 30, 3


@contextmanager
def quietly() -> Iterator[None]:
    """The descent is cut short on purpose. The filters are global, so this goes around threads."""
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Objective did not converge|Linear regression models with"
        )
        yield


class Lasso:
    """Minimises |xb|^2 / 2 - b'c plus the penalty, where c is called the products."""

    def __init__(self, x: Array, alpha: float) -> None:
        self.alpha = alpha
        # The lasso alone cannot choose among copies of a column, so they share one slope equally.
        self.copies = _Copies.among(x) if alpha == 1 else None
        self.x = x if self.copies is None else x[:, self.copies.distinct]
        self.norms = column_norms(self.x)
        is_narrow = len(self.norms) <= max(2 * len(x), _FEW_COLUMNS)
        self.gram = np.dot(self.x.T, self.x) if is_narrow else None

    def path(self, products: Array, size: float, penalties: Array) -> Array:
        """A column of slopes for each falling penalty. `size` is the length of the response."""
        products = products if self.copies is None else products[self.copies.distinct]
        return self._shared(self._walk(np.zeros(len(products)), products, size, penalties))

    def near(self, slopes: Array, products: Array, size: float, penalty: float) -> Array:
        """The slopes at one penalty, starting from some that are close."""
        if (copies := self.copies) is not None:
            slopes = np.bincount(copies.groups, slopes * copies.signs)
            products = products[copies.distinct]
        return self._shared(self._walk(slopes, products, size, np.array([penalty])))[:, 0]

    def _walk(self, slopes: Array, products: Array, size: float, penalties: Array) -> Array:
        """Solve runs of penalties among the likeliest columns, and keep what holds for all."""
        if self.gram is not None and len(products) <= _FEW_COLUMNS:
            return _WorkingSet(self.gram, products, size, self.alpha).solve(slopes, penalties)
        scores = self._scores(products, slopes[:, None], np.flatnonzero(slopes))[:, 0]
        found, done, at = np.zeros((len(slopes), len(penalties))), 0, np.flatnonzero(slopes)
        while done < len(penalties):
            run, at = slice(done, done + RUN), widened_working_set(at, scores)
            problem = _WorkingSet(self._gram_of(at), products[at], size, self.alpha)
            found[at, run] = problem.solve(slopes[at], penalties[run])
            all_scores = self._scores(products, found[:, run], at)
            bounds = self.alpha * penalties[run] + _TOLERANCE * size * self.norms[:, None]
            count, is_whole = count_optimal(all_scores, bounds, at)
            last = count - 1 if is_whole else count
            slopes, scores, done = found[:, done + last], all_scores[:, last], done + count
            at = np.flatnonzero(slopes) if is_whole else at
        return found

    def _gram_of(self, at: Array) -> Array:
        if self.gram is not None:
            return np.asarray(self.gram[at].take(at, axis=1))
        chosen = self.x.take(at, axis=1)
        return np.asarray(np.dot(chosen.T, chosen))

    def _scores(self, products: Array, slopes: Array, used: Array) -> Array:
        """How fast the loss falls along each column, at slopes that are zero but for the `used`."""
        if self.gram is not None:
            return np.asarray(products[:, None] - np.dot(self.gram[used].T, slopes[used]))
        fitted = np.dot(self.x.take(used, axis=1), slopes[used])
        return np.asarray(products - np.dot(fitted.T, self.x)).T

    def _shared(self, slopes: Array) -> Array:
        if self.copies is None:
            return slopes
        _, groups, signs = self.copies
        return np.asarray(slopes[groups] * (signs / np.bincount(groups)[groups])[:, None])


def widened_working_set(chosen: Array, scores: Array) -> Array:
    """The chosen columns, and those among the others whose scores are largest."""
    strengths = abs(scores)
    strengths[chosen] = np.inf
    count = min(len(chosen) + max(len(chosen) * 2 // 3, 70), len(scores))
    return np.sort(np.argpartition(strengths, -count)[-count:])


def count_optimal(scores: Array, bounds: Array, working: Array) -> tuple[int, bool]:
    """How many solutions, from the first, were right to leave the other columns out; and if all."""
    is_wrong = abs(scores) > bounds
    is_wrong[working] = False
    wrong = np.flatnonzero(is_wrong.any(axis=0))
    return (int(wrong[0]), False) if len(wrong) else (scores.shape[1], True)


class _WorkingSet:
    """The same problem among a few columns, of which `gram` has the cross-products."""

    def __init__(self, gram: Array, products: Array, size: float, alpha: float) -> None:
        self.gram, self.products, self.size, self.alpha = gram, products, size, alpha
        self.norms = np.sqrt(gram.diagonal())

    def solve(self, slopes: Array, penalties: Array) -> Array:
        if len(penalties) == 1:
            return self._finished(slopes.copy(), penalties[0])[:, None]
        found = self._descend(slopes, penalties, _SWEEPS)
        if self.alpha == 1:
            self._solve_stretches(found, penalties)
        for at in np.flatnonzero(self._violations(found, penalties)[1].any(axis=0)):
            found[:, at] = self._finished(found[:, at].copy(), penalties[at])
        return found

    def _solve_stretches(self, found: Array, penalties: Array) -> None:
        """While the lasso's signs stay the same, one factorisation serves every penalty."""
        signs = np.sign(found)
        changes = np.flatnonzero((signs[:, 1:] != signs[:, :-1]).any(axis=0)) + 1
        for start, stop in pairwise([0, *changes.tolist(), len(penalties)]):
            if stop - start > 1 and len(active := signs[:, start].nonzero()[0]):
                own = signs[active, start, None]
                right = self.products[active, None] - own * penalties[start:stop]
                _, exact, failed = scipy.linalg.lapack.dposv(self.gram[active][:, active], right)
                if not failed:
                    holds = (exact * own > 0).all(axis=0)
                    found[active, start:stop] = np.where(holds, exact, found[active, start:stop])

    def _finished(self, slopes: Array, penalty: float) -> Array:
        penalties = np.array([penalty])
        for attempt in range(_MAX_ROUNDS + 10 * len(slopes)):
            self._solve_with_signs(slopes, penalty)
            scores, excess = self._violations(slopes[:, None], penalties)
            if not excess.any():
                return slopes
            # The descent's own test can overlook a slight violation, so the worst is mended here.
            worst = int(excess.argmax())
            if not slopes[worst]:
                curvature = self.gram[worst, worst] + (1 - self.alpha) * penalty
                slopes[worst] = np.sign(scores[worst, 0]) * excess[worst, 0] / curvature
            if attempt < _MAX_ROUNDS:
                slopes = self._descend(slopes, penalties, sweeps=_MORE_SWEEPS)[:, 0]
        raise DataError("the lasso did not converge. Take out nearly collinear terms.")

    def _descend(self, slopes: Array, penalties: Array, sweeps: int) -> Array:
        solvers = import_extra("sklearn.linear_model", "lasso")
        sklearn = import_extra("sklearn", "lasso")
        with sklearn.config_context(skip_parameter_validation=True):
            # Given the cross-products, it reads only the shape of X and the length of y.
            _, found, _ = solvers.enet_path(
                X=self.gram[:1],
                y=np.array([self.size]),
                precompute=self.gram,
                Xy=np.ascontiguousarray(self.products),
                l1_ratio=self.alpha,
                alphas=penalties,
                coef_init=slopes.copy(),
                max_iter=sweeps,
                tol=1e-13,
                check_input=False,
            )
        return np.asarray(found)

    def _solve_with_signs(self, slopes: Array, penalty: float) -> None:
        """Move the slopes to the best with their signs. One that reaches zero first stays there."""
        ridge = (1 - self.alpha) * penalty
        while len(active := slopes.nonzero()[0]):
            system, own = self.gram[active].take(active, axis=1), slopes[active]
            signs = np.sign(own)
            scores = self.products[active] - system @ own - ridge * own
            # The slight excess carries the factorisation past collinear columns.
            system.flat[:: len(active) + 1] = system.diagonal() * (1 + 1e-13) + ridge
            _, step, failed = scipy.linalg.lapack.dposv(
                system.T, scores - self.alpha * penalty * signs, overwrite_a=True
            )
            if failed:
                return
            if not len(crossing := ((own + step) * signs < 0).nonzero()[0]):
                slopes[active] += step
                return
            room = -own[crossing] / step[crossing]
            slopes[active] += room.min() * step
            slopes[active[crossing[room.argmin()]]] = 0

    def _violations(self, slopes: Array, penalties: Array) -> tuple[Array, Array]:
        """The score of each slope, and how far it is from the condition for the minimum.

        That is for the penalty to balance it or, if the slope is zero, to outweigh it.
        """
        scores = self.products[:, None] - self.gram @ slopes - (1 - self.alpha) * penalties * slopes
        strength = self.alpha * penalties
        excess = abs(scores - strength * np.sign(slopes)) - strength * (slopes == 0)
        rounding = _TOLERANCE * self.size + 1e-14 * (self.norms @ abs(slopes))
        return scores, np.where(excess <= self.norms[:, None] * rounding, 0, excess)


class _Copies(NamedTuple):
    """Groups of columns that are equal but for their signs."""

    distinct: Array  # One column of each group.
    groups: Array
    signs: Array

    @staticmethod
    def among(x: Array) -> "_Copies | None":
        keys, norms = abs(np.cos(np.arange(len(x)) ** 2.0) @ x), column_norms(x)
        order, copy_of, signs = np.argsort(keys), np.arange(len(keys)), np.ones(len(keys))
        # Copies have the same key, and so are neighbours in this order.
        for at in np.flatnonzero(np.diff(keys[order]) < 1e-10 * norms[order[1:]]):
            first, other = copy_of[order[at]], order[at + 1]
            sign = np.sign(x[:, first] @ x[:, other])
            if np.linalg.norm(x[:, first] - sign * x[:, other]) < 1e-11 * norms[other]:
                copy_of[other], signs[other] = first, sign
        distinct, groups = np.unique(copy_of, return_inverse=True)
        return _Copies(distinct, groups, signs) if len(distinct) < len(keys) else None
