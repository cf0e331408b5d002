"""Numbers written as R writes them, for term names, level names and printed tables."""

import math
from collections.abc import Iterable


def format_numbers(values: Iterable[float], digits: int) -> list[str]:
    """R's `format`: one notation and one count of decimals for all the values, unpadded."""
    values = [value + 0.0 for value in values]  # Adding zero turns -0.0 into 0.0.
    whole_width = decimals = mantissa = exponent_width = negative = 0
    for value in values:
        if math.isfinite(value):
            significand, _, power = f"{abs(value):.{digits - 1}e}".partition("e")
            exponent = int(power)
            needed = len(significand.replace(".", "").rstrip("0")) or 1
            whole = exponent + 1
            if 0 < digits < whole < 23 and round(abs(value)) < 10**exponent:
                whole -= 1  # 99,999 rounds to 1e+05, yet takes five places written out.
            negative |= value < 0
            whole_width = max(whole_width, max(whole, 1) + (value < 0))
            decimals = max(decimals, needed - exponent - 1)
            mantissa = max(mantissa, needed - 1)
            exponent_width = max(exponent_width, len(power))
    fixed_width = whole_width + (decimals and decimals + 1)
    scientific_width = negative + 2 + (mantissa and mantissa + 1) + exponent_width
    style = f".{decimals}f" if fixed_width <= scientific_width else f".{mantissa}e"
    return [format_as(value, style) for value in values]


def format_number(value: float, digits: int = 15) -> str:
    return format_numbers([value], digits)[0]


def format_as(value: float, style: str) -> str:
    """Python's `format`, with R's words for the values that are not finite."""
    if math.isfinite(value):
        return format(value, style)
    return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
