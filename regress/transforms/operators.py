"""R's arithmetic, comparisons and logic, where they differ from NumPy's."""

from functools import reduce

import numpy as np

from regress.arrays import Array
from regress.data.columns import Column, Days, Factor, as_factor, is_missing, logical
from regress.data.intake import read_column
from regress.data.levels import alphabetical
from regress.errors import DataError, FormulaError, first_few
from regress.limits import MAX_SEQUENCE
from regress.transforms.dates import parse_dates
from regress.transforms.values import Value, missing_in, numbers, words


def power(base: Array, exponent: Array) -> Array:
    is_square = exponent.shape == (1,) and exponent[0] == 2
    return np.asarray(base * base if is_square else np.power(base, exponent))


def log(x: Array, base: float | None = None) -> Array:
    """The usual bases have functions of their own, which are exact for powers of the base."""
    if base is None:
        return np.asarray(np.log(x))
    if base in (2, 10):
        return np.asarray(np.log2(x) if base == 2 else np.log10(x))
    return np.asarray(np.log(x) / np.log(base))


def round_to(x: Array, digits: float = 0) -> Array:
    """Round as R does. 0.15 gives 0.1, as it is stored a little low; a true tie goes to even."""
    if not digits:
        return np.asarray(np.rint(x))
    scale = np.float64(10.0) ** round(digits)
    floor = np.floor(x * scale)
    down, up = floor / scale, np.ceil(x * scale) / scale
    goes_down = (x - down < up - x) | ((x - down == up - x) & (floor % 2 == 0))
    return np.where(abs(x * scale) < 1e15, np.where(goes_down, down, up), x)


def extreme(pick: np.ufunc, skipping_pick: np.ufunc, *columns: Array, na_rm: bool = False) -> Array:
    return reduce(skipping_pick if na_rm else pick, columns)


def compare(test: np.ufunc, left: Column, right: Column) -> Factor:
    kinds = {side.kind if isinstance(side, Factor) else "number" for side in (left, right)}
    if kinds in ({"ordered", "number"}, {"ordered", "logical"}):
        _check_labels_are_numbers(*sorted([left, right], key=_is_labels))
    if "ordered" in kinds or kinds <= {"text", "character", "factor"}:
        left, right = _ranks(as_factor(left), as_factor(right), test in (np.equal, np.not_equal))
    else:
        left, right = _comparable(left, right), _comparable(right, left)
    return logical(test(left, right), np.isnan(left) | np.isnan(right))


def _check_labels_are_numbers(number: Column, ordered: Column) -> None:
    """A number is matched to a label as text, and never stands for a label's position."""
    labels = as_factor(ordered).levels
    if not set(as_factor(number).present()) <= set(labels):
        try:
            _comparable(ordered, number)
        except DataError:
            raise DataError(
                f"ordered labels such as {first_few(labels, 3)} cannot be compared with a number. "
                "Compare them with a label in quotes, or their positions with as.numeric()."
            ) from None


def is_in(x: Column, table: Column) -> Factor:
    if isinstance(x, Factor) and _is_labels(table):
        wanted = set(words(table))
        found = x.per_row([name in wanted for name in x.levels], False, bool)
    else:
        found = np.isin(_comparable(x, table), _comparable(table, x))
    return logical(found | is_missing(x) if is_missing(table).any() else found)


def both(left: Factor, right: Factor) -> Factor:
    false = (left.codes == 0) | (right.codes == 0)
    return logical(~false, ~false & ((left.codes < 0) | (right.codes < 0)))


def either(left: Factor, right: Factor) -> Factor:
    return negate(both(negate(left), negate(right)))


def negate(x: Factor) -> Factor:
    return logical(x.codes == 0, x.codes < 0)


def is_na(x: Value) -> Factor:
    return logical(missing_in(x))


def if_else(test: Factor, yes: Column, no: Column) -> Column:
    if _is_labels(yes) or _is_labels(no):
        first = as_factor(yes)
        second = as_factor(no).with_levels_first(first.levels)
        codes = np.where(test.codes < 0, -1, np.where(test.codes > 0, first.codes, second.codes))
        return Factor(codes, second.levels, "factor", "alphabetical")
    chosen = np.where(test.codes < 0, np.nan, np.where(test.codes > 0, numbers(yes), numbers(no)))
    is_logical = isinstance(yes, Factor) and isinstance(no, Factor)
    return logical(chosen == 1, np.isnan(chosen)) if is_logical else chosen


def concatenate(*parts: Column) -> Column:
    if not any(map(_is_labels, parts)):
        return np.concatenate([numbers(part) for part in parts])
    factors = [as_factor(part) for part in parts]
    entries = [factor.per_row(factor.levels, None, object) for factor in factors]
    return read_column("c()", np.concatenate(entries))


def sequence(
    from_: float = 1.0,
    to: float | None = None,
    by: float | None = None,
    length_out: int | None = None,
) -> Array:
    if length_out is None:
        from_, to = (1.0, from_) if to is None else (from_, to)
        by = (1.0 if to >= from_ else -1.0) if by is None else by
        if not by or (to - from_) / by < 0:
            raise FormulaError("these steps never reach the end of the sequence.")
        length_out = int(min((to - from_) / by + 1e-10, MAX_SEQUENCE)) + 1
    if length_out > MAX_SEQUENCE:
        raise FormulaError(f"a sequence may have at most {MAX_SEQUENCE:,} values.")
    if by is None and to is not None:
        return np.linspace(from_, to, length_out)
    steps = from_ + np.arange(length_out) * (1.0 if by is None else by)
    return steps if to is None else np.clip(steps, min(from_, to), max(from_, to))


def _is_labels(value: Column) -> bool:
    return isinstance(value, Factor) and value.kind != "logical"


def _comparable(value: Column, other: Column) -> Array:
    """A value as numbers, to be compared with `other`. R compares them as text, so "9" > 10."""
    if not isinstance(value, Factor) or value.kind == "logical":
        return numbers(value)
    if isinstance(other, Days):
        return np.asarray(parse_dates(value, getattr(other, "zone", None)))
    try:
        return value.per_row([float(name) for name in value.levels], np.nan, np.float64)
    except ValueError:
        shown = first_few(value.levels, 3)
        raise DataError(f"text such as {shown} cannot be compared with a number.") from None


def _ranks(left: Factor, right: Factor, for_equality: bool) -> tuple[Array, Array]:
    """Number the levels of both sides in one order, so that they can be compared as numbers."""
    ordered = next((side for side in (left, right) if side.kind == "ordered"), None)
    names = list(dict.fromkeys([*(ordered.levels if ordered else ()), *left.levels, *right.levels]))
    if for_equality:
        pass  # Any order will do.
    elif ordered is None and "factor" in (left.kind, right.kind):
        raise DataError("an unordered factor has no greater and less. Use ordered(), or %in%.")
    elif ordered is None or ordered.order in ("alphabetical", "numeric"):
        names.sort(key=float if ordered and ordered.order == "numeric" else alphabetical)
    elif len(names) > len(ordered.levels) or ordered.order == "extended":
        message = f"{names[-1]!r} has no place in the order of the training levels."
        if names[-1] == "NA":
            message += " To rank filled gaps too, compare as.numeric() of it."
        raise DataError(message)
    rank = {name: at for at, name in enumerate(names)}
    sides = [side.per_row([rank[n] for n in side.levels], np.nan, float) for side in (left, right)]
    return sides[0], sides[1]
