"""Sizes past which input is refused, before any memory is spent on it."""

from regress.errors import DataError

MAX_FORMULA_CHARACTERS = 400_000
MAX_FORMULA_TOKENS = 100_000
MAX_NESTING = 100
MAX_TERMS = 20_000
# Pairs of terms that the crossing operators of one formula may multiply out.
MAX_CROSSINGS = 2_000_000
MAX_COLUMNS = 20_000
MAX_DEGREE = 100
MAX_SEQUENCE = 1_000_000
MAX_SPLINE_DEGREE = 10
MAX_SPLINE_COLUMNS = 1_000
MAX_REFITS = 20_000
MAX_LAGS = 1_000
MAX_EFFECTS = 100_000  # The rows of a table of slopes, means or pairs.
MAX_CLASSES = 1_000
# The coefficients of `multinom`, whose covariance has a row and a column for each.
MAX_MULTINOMIAL_COEFFICIENTS = 5_000


def check_refits(count: int) -> None:
    if count > MAX_REFITS:
        raise DataError(
            f"this would refit a model {count:,} times; the limit is {MAX_REFITS:,}. "
            "Use fewer folds, such as folds=10."
        )
