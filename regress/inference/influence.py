"""What each row contributes to a fit: its residuals, its leverage and its influence."""

from typing import NamedTuple

import numpy as np

from regress.arrays import Array
from regress.design.matrix import Matrix
from regress.linalg.least_squares import Solution


class WorkingRows(NamedTuple):
    """Rows in the fit's last least-squares problem. A row's score is weight * residual * row."""

    matrix: Matrix
    weights: Array
    residuals: Array
    linear: Array  # The linear predictor.
    pearson: Array  # The Pearson residuals.
    deviance: Array  # The deviance residuals.
    absorbed_leverage: Array | None = None  # What any absorbed effects add to each row's own.


class Influence(NamedTuple):
    weights: Array
    leverage: Array
    std_residual: Array
    student_residual: Array
    cooks_distance: Array
    std_pearson: Array


def measure_influence(
    rows: WorkingRows, solution: Solution, dispersion: float, total_deviance: float | None
) -> Influence:
    """`total_deviance` is given if the dispersion is estimated, to do so without each row."""
    leverage = rows.matrix.squared_norms(solution.inverse) * rows.weights
    if rows.absorbed_leverage is not None:
        leverage += rows.absorbed_leverage
    leverage[leverage > 1 - 1e-12] = 1
    # A row that determines its own fitted value says nothing about the error.
    free = np.where(leverage < 1, 1 - leverage, np.nan)
    deviance, pearson = rows.deviance, rows.pearson
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = np.where(rows.weights > 0, np.sqrt(dispersion * free), np.nan)
        student = np.sign(deviance) * np.sqrt(deviance**2 + leverage * pearson**2 / free)
        if total_deviance is not None:
            student /= np.sqrt((total_deviance - deviance**2 / free) / (solution.df_residual - 1))
        student[np.isnan(spread)] = np.nan
        cooks = (pearson / free) ** 2 * leverage / (dispersion * solution.full_rank)
        return Influence(
            rows.weights, leverage, deviance / spread, student, cooks, pearson / spread
        )
