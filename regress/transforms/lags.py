"""The formula functions that look back in time.

Each has a function that lists the lags which it needs, and is then given its input as it was at
each of them.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from regress.arrays import Array
from regress.errors import FormulaError
from regress.limits import MAX_LAGS
from regress.transforms.values import Basis, Value, number_list, numbers

Lags = Sequence[int]


def lag_list(value: Value) -> list[int]:
    given = number_list(value)
    if min(given) < 0:
        raise FormulaError("a negative lag would look into the future, which a forecast cannot.")
    if len(given) > MAX_LAGS or not all(each.is_integer() for each in given):
        raise FormulaError(
            f"this needs whole numbers of periods, and at most {MAX_LAGS:,} of them."
        )
    return list(map(int, given))


def lags_of_lag(k: Lags = (1,)) -> Lags:
    return k


def lag(earlier: Iterator[Value], k: Lags = (1,)) -> Value:
    return next(earlier) if len(k) == 1 else _named(list(map(numbers, earlier)), k)


def lags_of_diff(k: Lags = (1,)) -> Lags:
    return [0, *k]


def diff(earlier: Iterator[Value], k: Lags = (1,)) -> Value:
    now = numbers(next(earlier))
    return _named([now - numbers(then) for then in earlier], k)


def lags_of_past_mean(k: Lags = (1,)) -> Lags:
    if not 1 <= min(k) <= max(k) <= MAX_LAGS:
        raise FormulaError(f"a mean is over 1 to {MAX_LAGS:,} periods.")
    return range(1, max(k) + 1)


def past_mean(earlier: Iterator[Value], k: Lags = (1,)) -> Value:
    means, total = {}, np.zeros(1)
    for count, value in enumerate(earlier, 1):
        total = total + numbers(value)
        if count in k:
            means[count] = total / count
    return _named([means[count] for count in k], k)


def _named(columns: list[Array], k: Lags) -> Value:
    return columns[0] if len(k) == 1 else Basis(np.array(columns), tuple(map(str, k)))
