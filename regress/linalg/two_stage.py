"""Two-stage least squares, from the triangle of the columns [X Z y]."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regress.arrays import Array
from regress.errors import DataError
from regress.linalg.least_squares import Solution, solve
from regress.linalg.triangle import Triangle, back_substitute, column_norms, householder


class Regression(NamedTuple):
    """A regression among combinations of the columns [X Z y], and some of its own to test."""

    combination: Array  # A column for each predictor, and a last one for the response.
    solution: Solution
    first_tested: int

    @property
    def tested(self) -> Array:
        return np.asarray(self.solution.kept[self.solution.kept >= self.first_tested])

    @property
    def residual_combination(self) -> Array:
        return np.asarray(self.combination @ np.append(-self.solution.coefficients, 1))


class TwoStages(NamedTuple):
    triangle: Triangle  # Of [X Z y], where Z has the instruments that are not among X.
    tol: float
    ordinary: Solution  # That of least squares on X, which shows the columns that are aliased.
    endogenous: list[int]  # Without any that are aliased.
    exogenous: list[int]  # These, and the instruments, are independent.
    instruments: list[int]
    first_stage: Array  # Each column of X as predicted from the exogenous ones and Z.
    solution: Solution

    @staticmethod
    def of(triangle: Triangle, width: int, endogenous: list[int], tol: float) -> "TwoStages":
        own, whole = list(range(width)), triangle.root.shape[1]
        ordinary = solve(triangle.select(own), tol)
        given = [at for at in range(whole - 1) if at not in endogenous]
        basis = [given[at] for at in solve(triangle.select(given), tol).kept]
        exogenous, instruments = [a for a in basis if a < width], [a for a in basis if a >= width]
        endogenous = [at for at in endogenous if at in ordinary.kept]

        # The first rows of this triangle hold the projections of X and y, and the others the rest.
        root, rank = triangle.select([*basis, *own]).root, len(basis)
        left_out = np.hypot(column_norms(root[rank:, rank:]), ordinary.triangle.absorbed_norms)
        projected = householder(root[:rank, rank:].T.copy())
        solution = solve(Triangle(projected, triangle.size, triangle.absorbed_rank, left_out), tol)
        if solution.rank < ordinary.rank:
            raise _too_few(len(endogenous), len(instruments), whole - 1 - width)
        first_stage = np.zeros((whole, width))
        first_stage[basis] = back_substitute(root[:rank, :rank], root[:rank, rank:-1])
        # The residuals are those of the actual columns, and not of their projections.
        residuals = ordinary.triangle.root @ np.append(-solution.coefficients, 1)
        solution = replace(
            solution, rss=float(residuals @ residuals) if solution.df_residual else 0
        )
        return TwoStages(
            triangle, tol, ordinary, endogenous, exogenous, instruments, first_stage, solution
        )

    @property
    def residual_combination(self) -> Array:
        combination = np.zeros(len(self.first_stage))
        combination[: self.first_stage.shape[1]], combination[-1] = -self.solution.coefficients, 1
        return combination

    def on_instruments(self, response: Array) -> Regression:
        """The regression of a combination of the columns on all that is exogenous."""
        predictors = self.columns([*self.exogenous, *self.instruments])
        return self._regression(np.column_stack([predictors, response]), len(self.exogenous))

    def with_controls(self) -> Regression:
        """Least squares with the first stages' predictions added, which Wu and Hausman test."""
        predictors = self.columns(self.ordinary.kept.tolist())
        combination = np.hstack(
            [predictors, self.first_stage[:, self.endogenous], self.columns([-1])]
        )
        return self._regression(combination, self.ordinary.rank)

    def weakest_combination(self) -> float:
        """The least first-stage F of any combination of the endogenous columns, given the others.

        Each may be well predicted by itself, while the instruments cannot tell them apart.
        """
        start, stop = len(self.exogenous), len(self.exogenous) + len(self.instruments)
        root = self.triangle.select([*self.exogenous, *self.instruments, *self.endogenous]).root
        basis = np.linalg.qr(root[start:, stop:-1])[0]
        share = np.linalg.svd(basis[: stop - start], compute_uv=False)[-1] ** 2
        df = self.triangle.size - self.triangle.absorbed_rank - stop
        spare = len(self.instruments) - len(self.endogenous)
        return float(share / (1 - share) * df / (spare + 1)) if share < 1 else np.inf

    def columns(self, positions: list[int]) -> Array:
        return np.asarray(np.eye(len(self.first_stage))[:, positions])

    def _regression(self, combination: Array, first_tested: int) -> Regression:
        root, size, absorbed_rank = self.triangle[:3]
        combined = householder((root @ combination).T.copy())
        norms = np.broadcast_to(self.triangle.absorbed_norms, len(combination)) @ abs(combination)
        solution = solve(Triangle(combined, size, absorbed_rank, norms), self.tol)
        return Regression(combination, solution, first_tested)


def _too_few(endogenous: int, instruments: int, given: int) -> DataError:
    if instruments >= endogenous:
        return DataError(
            "there are too few instruments: once the other predictors and any effects are allowed "
            "for, they predict nothing of some endogenous column, or the same of two."
        )
    columns = "column" if endogenous == 1 else "columns"
    message = f"there are too few instruments: {instruments} for {endogenous} endogenous {columns}."
    if instruments < given:
        message += (
            f" Of the {given} given, the others are absorbed by the effects or collinear with the "
            "predictors or with one another."
        )
    return DataError(message)
