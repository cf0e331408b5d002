"""Numbers written as R writes them, for term names, level names and printed tables."""

import math
from collections.abc import Iterable


def format_numbers(values: Iterable[float], digits: int) -> list[str]:
    """R's `format`: one notation and one count of decimals for all the values, unpadded."""
    values = [value + 0.0 for value in values]  # Adding zero turns -0.0 into 0.0.
    finite = list(filter(math.isfinite, values))
    mantissa = decimals = 0
    rounded = f"%.{digits - 1}e"
    for text in map(rounded.__mod__, map(abs, finite)):
        needed = len(text[2 : digits + 1].rstrip("0"))
        exponent = int(text[text.index("e") + 1 :])
        if needed > mantissa:
            mantissa = needed
        if needed - exponent > decimals:
            decimals = needed - exponent
    # The widest number in either notation is the lowest or the highest.
    low, high = (min(finite), max(finite)) if finite else (0.0, 0.0)
    fixed, scientific = f"%.{decimals}f", f"%.{mantissa}e"
    fixed_width = max(len(fixed % low), len(fixed % high))
    is_fixed = fixed_width <= max(len(scientific % low), len(scientific % high))
    style = fixed if is_fixed else scientific
    if len(finite) == len(values):
        return list(map(style.__mod__, values))
    return [format_as(value, style[1:]) for value in values]


def format_number(value: float, digits: int = 15) -> str:
    return format_numbers([value], digits)[0]


def format_as(value: float, style: str) -> str:
    """Python's `format`, with R's words for the values that are not finite."""
    if math.isfinite(value):
        return format(value, style)
    return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-Inf"


def style_for(size: float, digits: int) -> str:
    """The format that shows this many digits of a number of this size."""
    if not 0 < size < math.inf:
        return ".0f"
    if not 1e-6 < size < 1e12:
        return f".{digits}e"
    return f".{max(digits - 1 - math.floor(math.log10(size)), 0)}f"
